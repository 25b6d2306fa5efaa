"""With a PURPOSE, keeps a shell and its data from the archive until the drawn page is judged."""

from copy import copy
from dataclasses import replace
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawler import meta
from crawler.config import config_of
from crawler.extensions.run import lifecycle_of
from crawler.frontier.scheduler import frontier_of
from crawler.frontier.settle import entry_for
from crawler.frontier.visit import Visit, visit_of
from crawler.outcomes import Skip
from crawler.store.entries import Entry


class EscrowMiddleware:
    """A script may add the refusal, and by then these would have been committed."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._held: dict[str, list[Visit]] = {}
        """By the shell's record."""
        lifecycle_of(crawler).observers.append(self._release)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not config_of(crawler).purpose:
            raise NotConfigured
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if visit.captured is None or visit.receipt is None or visit.withheld:
            return response
        if visit.is_to_be_drawn(response):
            held = self._held.setdefault(visit.receipt.record, [])
        elif (shell := request.meta.get(meta.FOR_BROWSER)) in self._held:
            held = self._held[shell]
        else:
            if shell:
                visit.withheld = Skip.USAGE.because("it came after its page was judged")
            return response
        held.append(twin := copy(visit))
        twin.response, twin.page, visit.capture = response, None, None
        return response

    def _release(self, drawn: Visit, entry: Entry) -> None:
        if drawn.shell is None:
            return
        reason = entry.reason or ""
        refusal = drawn.permission.withheld or (reason if reason.startswith(Skip.USAGE) else None)
        for visit in self._held.pop(drawn.shell.record, ()):
            links = drawn.permission.links if visit.renders else ()
            visit.withheld = refusal
            visit.permission = replace(visit.permission, withheld=refusal, links=links)
            exchange = entry_for(visit, has_baseline=False).exchange
            frontier_of(self._crawler).buffer.add(Entry(visit.host.id, exchange=exchange))
