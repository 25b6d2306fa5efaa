"""Finds a site's sitemaps, and reads them through their indexes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from crawler.base import meta
from crawler.frontier.visit import this_visit
from crawler.rules.sitemaps.parser import Sitemap
from crawler.store.values.entries import Listing
from crawler.urls.normalization import absolute, host_of, origin_of, request_key
from crawler.urls.public_suffixes import source_of

logger = logging.getLogger(__name__)

# Ahead of pages, as a sitemap may save their requests.
_PRIORITY = 10
_DEEPEST_INDEX = 3
_ENTRIES_AT_ONCE = 1000
_LIMITS = ("CLOSESPIDER_PAGECOUNT", "CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_TIMEOUT")


class SitemapReading(Spider):
    """`scope` is the start URL on whose behalf a sitemap is read."""

    pages_per_source: int | None = None

    def wants_listed(self, url: str, scope: str) -> bool:
        raise NotImplementedError

    def listed_request(self, url: str, scope: str) -> Request | None:
        raise NotImplementedError

    def sitemap_requests(self, scope: str) -> Iterator[Request]:
        """Those that the current page's robots.txt names, or else the usual place."""
        root = f"{origin_of(scope)}/"
        named = [url for text in this_visit().permission.sitemaps if (url := absolute(text, root))]
        for url in named:
            yield self.sitemap_request(url, scope)
        if not named:
            yield self.sitemap_request(f"{root}sitemap.xml", scope, {meta.GUESSED: True})

    def sitemap_request(self, url: str, scope: str, flags: dict[str, Any] | None = None) -> Request:
        # A crawl that is cut short should not spend its requests on a thousand sitemaps first.
        limited = self.pages_per_source or any(self.settings.getfloat(name) for name in _LIMITS)
        return Request(
            url,
            self.read_sitemap,
            meta={meta.SCOPE: scope, meta.SITEMAP: True, **(flags or {})},
            priority=-_PRIORITY if limited else _PRIORITY,
        )

    async def read_sitemap(self, response: Response) -> AsyncIterator[Request]:
        visit, scope = this_visit(), response.meta.get(meta.SCOPE, response.url)
        nesting = response.meta.get(meta.NESTING, 0)
        sitemap = Sitemap(response.body, response.url)
        for number, entry in enumerate(sitemap, 1):
            if entry.is_sitemap:
                if nesting < _DEEPEST_INDEX:
                    yield self.sitemap_request(entry.url, scope, {meta.NESTING: nesting + 1})
            elif self.wants_listed(entry.url, scope):
                if entry.lastmod:
                    source, key = source_of(host_of(entry.url)), request_key("GET", entry.url)
                    visit.result.listings.append(Listing(source, key, entry.lastmod))
                if request := self.listed_request(entry.url, scope):
                    yield request
            if number % _ENTRIES_AT_ONCE == 0:
                await asyncio.sleep(0)
        if sitemap.kind is None:
            self.not_a_sitemap(response)
        elif sitemap.problem:
            logger.warning("Sitemap %s was read only in part: %s", response.url, sitemap.problem)
            visit.result.invalidate(sitemap.problem)

    def not_a_sitemap(self, response: Response) -> None:
        """Many sites answer any unknown path with a page, so a guess may well get one."""
        if not response.meta.get(meta.GUESSED):
            this_visit().result.invalid = "it is not a sitemap"
