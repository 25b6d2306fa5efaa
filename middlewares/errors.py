"""Makes a page `invalid` when its callback, or a pipeline on one of its items, raises."""

from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

from crawler.conf.config import Config, config_of
from crawler.frontier.visit import current_visit


class ErrorsMiddleware:
    """A spider middleware that records an exception as the reason why its page is `invalid`.

    It listens to the `spider_error` and `item_error` signals. With MASK, the exception's text is
    masked too.
    """

    def __init__(self, config: Config) -> None:
        self._mask = config.masking

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = cls(config_of(crawler))
        crawler.signals.connect(middleware.spider_error, signals.spider_error)
        crawler.signals.connect(middleware.item_error, signals.item_error)
        return middleware

    def spider_error(self, failure: Failure) -> None:
        self._note("the callback", failure)

    def item_error(self, failure: Failure) -> None:
        self._note("a pipeline", failure)

    def _note(self, who: str, failure: Failure) -> None:
        if (visit := current_visit()) is not None:
            error = failure.value
            said = self._mask.reason(str(error), visit.request.url) if self._mask else error
            visit.result.invalidate(f"{who} raised {type(error).__name__}: {said}", raised=True)
