"""Makes a page `invalid` when its callback, or a pipeline on one of its items, raises."""

from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

from crawler.frontier.visit import current_visit


class ErrorsMiddleware:
    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls()
        crawler.signals.connect(middleware.spider_error, signals.spider_error)
        crawler.signals.connect(middleware.item_error, signals.item_error)
        return middleware

    def spider_error(self, failure: Failure) -> None:
        _note("the callback", failure)

    def item_error(self, failure: Failure) -> None:
        _note("a pipeline", failure)


def _note(who: str, failure: Failure) -> None:
    if (visit := current_visit()) is not None:
        error = failure.value
        visit.invalid = visit.invalid or f"{who} raised {type(error).__name__}: {error}"
        visit.raised = True
