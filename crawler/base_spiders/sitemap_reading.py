"""Finds a site's sitemaps, and reads them through their indexes."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler.base import meta
from crawler.base.outcomes import Skip
from crawler.frontier.visit import this_visit
from crawler.rules.links.samples import Kind, file_kind
from crawler.rules.scope import file_name, looks_binary, looks_like_a_file
from crawler.rules.sitemaps.parser import Sitemap, SitemapEntry
from crawler.store.values.entries import Listing
from crawler.urls.normalization import absolute, host_of, origin_of, request_key
from crawler.urls.public_suffixes import source_of

logger = logging.getLogger(__name__)

# Ahead of pages, as a sitemap may save their requests.
_PRIORITY = 10
_DEEPEST_INDEX = 3
_ENTRIES_AT_ONCE = 1000
_LIMITS = ("CLOSESPIDER_PAGECOUNT", "CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_TIMEOUT")
_USUAL_NAMES = ("sitemap.xml", "sitemap_index.xml")
_XML_FILE = re.compile(r"\.xml(?:\.gz)?$")
_LIST_FILE = re.compile(r"\.(?:xml|gz|txt|rss|atom|rdf)$")


class SitemapReading(Spider):
    """`scope` is the start URL, or its folder, on whose behalf a sitemap is read."""

    pages_per_source: int | None = None

    def wants_listed(self, url: str, scope: str) -> bool:
        raise NotImplementedError

    def listed_request(self, url: str, scope: str) -> Request | None:
        raise NotImplementedError

    def page_or_sitemap_request(self, url: str, scope: str) -> Request | None:
        """For an entry that may be either, if the spider has a callback that can read both."""
        return None

    def named_sitemaps(self, scope: str) -> list[str]:
        """Those that the current page's robots.txt names."""
        texts = this_visit().permission.sitemaps
        return [url for text in texts if (url := absolute(text, f"{origin_of(scope)}/"))]

    def usual_places(self, scope: str) -> list[str]:
        return [f"{origin_of(scope)}/{name}" for name in _USUAL_NAMES]

    def sitemap_requests(self, scope: str) -> Iterator[Request]:
        """The named ones. The usual places are tried in turn if there is none, or one is dead."""
        named = self.named_sitemaps(scope)
        places = [url for url in self.usual_places(scope) if url not in named]
        for url in named:
            yield self.sitemap_request(url, scope, {meta.FALLBACKS: places})
        if not named:
            yield from self._guess(places, scope)

    def sitemap_request(self, url: str, scope: str, flags: dict[str, Any] | None = None) -> Request:
        # A crawl that is cut short should not spend its requests on a thousand sitemaps first.
        limited = self.pages_per_source or any(self.settings.getfloat(name) for name in _LIMITS)
        return Request(
            url,
            self.read_sitemap,
            errback=self._sitemap_failed,
            meta={meta.SCOPE: scope, meta.SITEMAP: True, **(flags or {})},
            priority=-_PRIORITY if limited else _PRIORITY,
        )

    async def read_sitemap(
        self, response: Response, scope: str | None = None
    ) -> AsyncIterator[Request]:
        visit, scope = this_visit(), scope or response.meta.get(meta.SCOPE, response.url)
        nesting = response.meta.get(meta.NESTING, 0)
        sitemap = Sitemap(response.body, response.url)
        for number, entry in enumerate(sitemap, 1):
            if request := self._entry_request(entry, scope, nesting):
                yield request
            if number % _ENTRIES_AT_ONCE == 0:
                await asyncio.sleep(0)
        if sitemap.kind is None:
            for request in self._after_no_sitemap(response, scope):
                yield request
        elif sitemap.problem:
            logger.warning("Sitemap %s was read only in part: %s", response.url, sitemap.problem)
            visit.result.invalidate(sitemap.problem)

    def sitemap_lost(self, why: str) -> None:
        """A sitemap cannot be read, and no other place is left to try."""

    def _entry_request(self, entry: SitemapEntry, scope: str, nesting: int) -> Request | None:
        """Sites put sitemaps in a `urlset`, and pages in an index."""
        url, name, visit = entry.url, file_name(entry.url), this_visit()
        if entry.lastmod and self.wants_listed(url, scope):
            listing = Listing(source_of(host_of(url)), request_key("GET", url), entry.lastmod)
            visit.result.listings.append(listing)
        if not (entry.is_sitemap or _XML_FILE.search(name)) or nesting >= _DEEPEST_INDEX:
            wanted = not entry.is_sitemap and self.wants_listed(url, scope)
            request = self.listed_request(url, scope) if wanted else None
            # The site's word that it is a page outweighs any spelling but that of a picture.
            if request and looks_binary(url) and (kind := file_kind(url, beside_pages=True)):
                request.meta[meta.SAMPLE] = list(kind)
            return request
        flags: dict[str, Any] = {meta.NESTING: nesting + 1}
        if not (
            "sitemap" in url.split("/", 3)[3].lower()
            or (entry.is_sitemap and _LIST_FILE.search(name))
        ):
            if request := self.page_or_sitemap_request(url, scope):
                request.meta.update(flags)
                return request
            if not self.wants_listed(url, scope):
                flags[meta.SAMPLE] = list(Kind(Skip.TYPE.value, "sitemap", visit.request.url, 3))
        if not entry.is_sitemap:
            flags[meta.GUESSED] = True
        return self.sitemap_request(url, scope, flags)

    def _after_no_sitemap(self, response: Response, scope: str) -> Iterator[Request]:
        """Many sites answer any unknown path with a page, so a guess may well get one."""
        visit, given = this_visit(), response.meta
        is_entry = meta.NESTING in given
        # What a guess was redirected to, or the site itself names, is a page in its own right.
        is_named = is_entry or bool(visit.queued.chain) or not looks_like_a_file(response.url)
        is_a_page = visit.download.page is not None and is_named
        if is_a_page and self.takes_page_for_sitemap(response.url, scope, is_entry=is_entry):
            yield from filter(None, [self.listed_request(response.url, scope)])
        if given.get(meta.GUESSED) or (is_a_page and "sitemap" not in visit.requested_url):
            visit.result.skip(Skip.TYPE.because("it is not a sitemap"))
        else:
            visit.result.invalidate("it is not a sitemap")
        yield from self._guess(places := given.get(meta.FALLBACKS, []), scope)
        if not places and (visit.result.invalid or not is_entry):
            self.sitemap_lost(f"{response.url} is not a sitemap")

    def takes_page_for_sitemap(self, url: str, scope: str, *, is_entry: bool) -> bool:
        return is_entry and self.wants_listed(url, scope)

    def _sitemap_failed(self, failure: Failure) -> Iterator[Request]:
        visit = this_visit()
        given, response = visit.request.meta, visit.download.response
        places = given.get(meta.FALLBACKS, [])
        is_absent = response is not None and response.status in (403, 404, 410)
        # A site that fails or refuses one guess is not troubled with another.
        if places and visit.failure and (is_absent or not given.get(meta.GUESSED)):
            yield from self._guess(places, given[meta.SCOPE])
        optional = meta.NESTING in given and given.get(meta.GUESSED)
        if visit.failure and not (optional or (places and is_absent)):
            self.sitemap_lost(f"the sitemap {visit.request.url} could not be read: {visit.failure}")

    def _guess(self, places: Sequence[str], scope: str) -> Iterator[Request]:
        if places:
            flags = {meta.GUESSED: True, meta.FALLBACKS: list(places[1:])}
            yield self.sitemap_request(places[0], scope, flags)
