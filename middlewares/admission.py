"""Ends the requests that the scheduler did not clear: by a ban, robots.txt, a cap and so on."""

import asyncio

from scrapy import Request

from crawler.middlewares.base import Middleware


class AdmissionMiddleware(Middleware):
    """Raises `RequestSkipped` for a request that `frontier.robots_and_limits` has turned down.

    Such requests come through the downloader all the same, so that their errbacks are called. It is
    the first middleware, and reads no setting.
    """

    def process_request(self, request: Request) -> None:
        visit = self.visit_of(request)
        visit.download.task = asyncio.current_task()
        if visit.skip_error is not None:
            raise visit.skip_error
