"""Scrapy's DOWNLOADER: it has no queue, since the scheduler hands out only what is due."""

from collections import deque

from scrapy import Request
from scrapy.crawler import Crawler

from crawler.frontier.middleware_chain import joined
from crawler.run.scheduler import frontier_of
from crawler.scrapy_internals.engine import QueuelessDownloader


class UnpacedDownloader(QueuelessDownloader):
    """Reads CONCURRENT_REQUESTS. Delays and the limit for each host are the scheduler's."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        for hook in ("process_request", "process_response"):
            self.middleware.methods[hook] = deque(joined(self.middleware.methods[hook], hook))

    def needs_backout(self) -> bool:
        if not super().needs_backout():
            return False
        # A page in the browser holds no slot, or its own requests might never get one.
        visits = frontier_of(self.crawler).open
        drawn = sum(request in visits and visits[request].in_browser for request in self.active)
        return len(self.active) - drawn >= self.total_concurrency

    def as_sent(self, request: Request) -> Request:
        visit = frontier_of(self.crawler).open.get(request)
        return (visit and visit.download.on_wire) or request
