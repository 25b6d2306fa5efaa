"""Ends the requests that the scheduler did not clear: by a ban, robots.txt, a cap and so on."""

import asyncio

from scrapy import Request

from crawler.middlewares.base import Middleware


class ClearanceMiddleware(Middleware):
    """They come through the downloader all the same, so that their errbacks are called."""

    def process_request(self, request: Request) -> None:
        visit = self.visit_of(request)
        visit.download.task = asyncio.current_task()
        if visit.dismissal is not None:
            raise visit.dismissal
