"""Scrapy's DOWNLOADER: it has no queue, since the scheduler hands out only what is due."""

from scrapy import Request

from crawler.run.scheduler import frontier_of
from crawler.scrapy_internals.engine import QueuelessDownloader


class UnpacedDownloader(QueuelessDownloader):
    """Reads CONCURRENT_REQUESTS. Delays and the limit for each host are the scheduler's."""

    def needs_backout(self) -> bool:
        if not super().needs_backout():
            return False
        # A page in the browser holds no slot, or its own requests might never get one.
        visits = frontier_of(self.crawler).open
        rendered = sum(request in visits and visits[request].in_browser for request in self.active)
        return len(self.active) - rendered >= self.total_concurrency

    def as_sent(self, request: Request) -> Request:
        visit = frontier_of(self.crawler).open.get(request)
        return (visit and visit.download.on_wire) or request
