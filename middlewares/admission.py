"""Ends the requests that the scheduler did not clear: by a ban, robots.txt, a cap and so on."""

import asyncio

from pydispatch.dispatcher import getAllReceivers
from scrapy import Request, signals
from scrapy.http import Response
from scrapy.robotstxt import ProtegoRobotParser
from scrapy.utils.defer import deferred_from_coro

from crawler.base import meta
from crawler.base.outcomes import Outcome
from crawler.frontier.visit import DOWNLOADING
from crawler.middlewares.base import Middleware


class AdmissionMiddleware(Middleware):
    """Raises `RequestSkipped` for a request that `frontier.robots_and_limits` has turned down.

    Such requests come through the downloader all the same, so that their errbacks are called. It is
    the first middleware, and reads no setting. It also keeps Scrapy's `robotstxt/` stats, and sends
    `robots_parsed`.
    """

    def process_request(self, request: Request) -> None:
        visit = self.visit_of(request)
        visit.download.task = asyncio.current_task()
        DOWNLOADING.set(visit)
        if visit.skip_error is not None:
            if visit.skip_error.outcome is Outcome.DISALLOWED:
                self.crawler.stats.inc_value("robotstxt/forbidden")
            raise visit.skip_error

    def process_response(self, request: Request, response: Response) -> Response:
        is_robots = self._count(
            request, "response_count", f"response_status_count/{response.status}"
        )
        if is_robots and any(getAllReceivers(self.crawler, signals.robots_parsed)):
            parser = ProtegoRobotParser.from_crawler(self.crawler, response.body)
            send = self.crawler.signals.send_catch_log_async
            deferred_from_coro(send(signals.robots_parsed, robotparser=parser, request=request))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._count(request, f"exception_count/{type(exception)}")

    def _count(self, request: Request, *keys: str) -> bool:
        is_robots = meta.ROBOTS in request.meta and meta.TDMREP not in request.meta
        for key in ("request_count", *keys) if is_robots else ():
            self.crawler.stats.inc_value(f"robotstxt/{key}")
        return is_robots
