"""What our downloader middlewares share: the way to the frontier, and to a request's visit."""

from functools import cached_property
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from crawler.frontier.frontier import Frontier
from crawler.frontier.visit import Visit
from crawler.run.scheduler import frontier_of


class Middleware:
    """A middleware that is built from the crawler alone."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @cached_property
    def frontier(self) -> Frontier:
        """It exists from when the spider is opened, which is after middlewares are built."""
        return frontier_of(self.crawler)

    def visit_of(self, request: Request) -> Visit:
        return self.frontier.visit_of(request)
