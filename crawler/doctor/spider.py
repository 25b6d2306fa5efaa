"""Asks a site for one page, a sitemap or two and a 304, one after another."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from crawler.base import meta
from crawler.base.outcomes import Outcome, Reason
from crawler.doctor.evidence import ProbeResponse, SiteEvidence, SitemapFile
from crawler.frontier.visit import Visit, this_visit
from crawler.rules.challenges.detection import PageKind
from crawler.rules.robots.usage_signals import reservation
from crawler.store.values.entries import CommitEntry
from crawler.urls.normalization import absolute, origin_of

_MAX_REQUESTS, _MAX_SITEMAPS = 6, 2
# At a longer Crawl-delay, one sitemap is all that is worth the wait.
_BRISK = 3.0
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class DoctorSpider(Spider):
    """Makes at most six requests, and notes what they bring in a `SiteEvidence`."""

    name = "doctor"

    def __init__(self, seen: SiteEvidence) -> None:
        super().__init__()
        self._seen = seen
        self._revisit: Request | None = None
        self._asked: set[str] = set()

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self._seen.url, self._page, errback=_noted)

    def observe(self, visit: Visit, entry: CommitEntry) -> None:
        """Sees every visit when it is over, whether or not it reached a callback."""
        seen = self._seen
        seen.requests += visit.online
        if visit.queued.page is None:
            return
        redirect = visit.download.follow_up
        if visit.queued.page.start:
            if redirect is not None:
                seen.target = redirect.url
            else:
                seen.page = _answer(visit, entry)
        elif not visit.for_sitemap:
            seen.revisit = _answer(visit, entry)
        elif redirect is None and entry.outcome not in (Outcome.OK, Outcome.UNCHANGED):
            guessed = meta.GUESSED in visit.request.meta
            self._keep(SitemapFile(visit.requested_url, problem=entry.reason, guessed=guessed))

    def _page(self, response: Response) -> Iterator[Request]:
        seen, visit = self._seen, this_visit()
        conditions = {
            condition: value
            for name, condition in _CONDITIONS.items()
            if (value := response.headers.get(name))
        }
        if conditions and not visit.download.unchanged:
            self._revisit = Request(
                response.url,
                _noted,
                errback=_noted,
                headers=conditions,
                meta={"dont_redirect": True},
                dont_filter=True,
            )
        if (
            visit.download.page is None
            and (own := seen.read_sitemap(response.url, response.body)).kind
        ):
            self._asked.add(own.url)
            self._keep(own)
        else:
            named = (absolute(text, response.url) for text in visit.permission.sitemaps)
            seen.unread = list(dict.fromkeys(filter(None, named)))
        yield from self._next()

    def _sitemap(self, response: Response) -> Iterator[Request]:
        url, guessed = this_visit().requested_url, meta.GUESSED in response.meta
        self._keep(self._seen.read_sitemap(url, response.body, guessed=guessed))
        yield from self._next()

    def _no_sitemap(self, failure: Any) -> Iterator[Request]:
        visit = this_visit()
        # After a refusal or an error, the host is asked for nothing more.
        if not visit.online or (
            visit.download.response and visit.download.response.status in (404, 410)
        ):
            yield from self._next()

    def _keep(self, file: SitemapFile) -> None:
        seen = self._seen
        seen.sitemaps.append(file)
        read = {each.url for each in seen.sitemaps}
        seen.unread = [u for u in dict.fromkeys([*file.children, *seen.unread]) if u not in read]

    def _next(self) -> Iterator[Request]:
        seen, visit = self._seen, this_visit()
        slow = visit.host.crawl_delay > _BRISK
        # The visit in hand has not been counted yet.
        if seen.requests + visit.online >= _MAX_REQUESTS or (slow and self._asked):
            return
        url = next((url for url in seen.unread if url not in self._asked), None)
        flags: dict[str, Any] = {meta.SITEMAP: True, "redirect_ttl": 2}
        if url is None and not self._asked:
            url, flags[meta.GUESSED] = f"{origin_of(seen.final_url)}/sitemap.xml", True
        if url is not None and len(self._asked) < _MAX_SITEMAPS:
            self._asked.add(url)
            yield Request(url, self._sitemap, errback=self._no_sitemap, meta=flags)
        elif self._revisit is not None:
            yield self._revisit


def _noted(result: Any) -> None:
    """Does nothing, since `DoctorSpider.observe` sees every response and error."""


def _answer(visit: Visit, entry: CommitEntry) -> ProbeResponse:
    response = visit.download.response
    headers = {
        name.decode("latin-1").lower(): [value.decode("latin-1") for value in values]
        for name, values in (response.headers.items() if response else ())
    }
    return ProbeResponse(
        visit.request.url,
        entry.outcome or Outcome.PENDING,
        entry.reason or Reason(str(visit.download.error or "")),
        entry.status,
        headers,
        visit.download.body.media_type if visit.download.body else "",
        visit.download.page,
        is_shell=response is not None and visit.download.judgement.kind is PageKind.SHELL,
        usage=visit.download.usage
        if visit.download.body
        else reservation(visit.permission.reserved).merge(visit.download.licensing.usage),
        nofollow="nofollow" in visit.download.directives,
        latency=visit.request.meta.get("download_latency"),
        licensing=visit.download.licensing,
        licenses=visit.download.license_urls,
    )
