"""Notes what a spider meant to get and to drop, so that the gates do not hold it against it."""

from collections.abc import AsyncIterator
from typing import Any

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.conf.scrapy_components import users_components
from crawler.frontier.engine_hooks import InvalidItem
from crawler.frontier.visit import Visit, current_visit
from crawler.middlewares.base import Middleware


class IntentMiddleware(Middleware):
    """The outermost spider middleware. It sees what is left of a callback's output.

    An incremental crawl drops what it has had before, in a pipeline or in a spider middleware. A
    pipeline also drops what a broken selector has left empty, and that must still fail the gates.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._statuses = crawler.settings.getlist("HTTPERROR_ALLOWED_CODES")
        self._allows_all = crawler.settings.getbool("HTTPERROR_ALLOW_ALL")
        self._has_filters = bool(users_components(crawler.settings, "SPIDER_MIDDLEWARES"))
        crawler.signals.connect(self._dropped, signals.item_dropped)

    async def process_spider_output(
        self, response: Response, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        visit, left = current_visit(), 0
        async for output in result:
            left += 1
            yield output
        if visit is None:
            return
        if self._has_filters:
            visit.result.passed_over += max(visit.result.yielded - left, 0)
        if not 200 <= response.status < 300:
            visit.result.status_is_meant = self._is_meant(visit, response, gave_output=left > 0)

    def _is_meant(self, visit: Visit, response: Response, *, gave_output: bool) -> bool:
        """A spider that takes every status has not thereby said that an outage is a good page."""
        given = visit.request.meta
        own = getattr(self.crawler.spider, "handle_httpstatus_list", self._statuses)
        if str(response.status) in map(str, given.get("handle_httpstatus_list", own)):
            return True
        return gave_output and bool(given.get("handle_httpstatus_all") or self._allows_all)

    def _dropped(self, item: Any, exception: Exception) -> None:
        if (visit := current_visit()) is not None and not isinstance(exception, InvalidItem):
            visit.result.dropped += 1
            visit.result.passed_over += _is_sound(item, visit)


def _is_sound(item: Any, visit: Visit) -> bool:
    """Whether it lacks no value, or comes from the very bytes that the page gave last time."""
    known, body = visit.known, visit.download.body
    if known and body and known.content_hash == body.content_hash:
        return True
    if not ItemAdapter.is_item(item):
        return False
    adapter = ItemAdapter(item)
    return all(adapter.get(name) not in (None, "", []) for name in adapter.field_names())
