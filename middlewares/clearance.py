"""Ends the requests that the scheduler did not clear: by a ban, robots.txt, a cap and so on."""

import asyncio

from scrapy import Request

from crawler.frontier.visit import visit_of


class ClearanceMiddleware:
    """They come through the downloader all the same, so that their errbacks are called."""

    def process_request(self, request: Request) -> None:
        visit = visit_of(request)
        visit.task = asyncio.current_task()
        if visit.dismissal is not None:
            raise visit.dismissal
