"""A site whose detail pages are listed in its sitemaps or feeds."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler.base import meta
from crawler.base_spiders.declared import DeclaredSpider
from crawler.base_spiders.sitemap_reading import SitemapReading
from crawler.frontier.visit import fail_source, this_visit
from crawler.rules.scope import looks_like_a_file
from crawler.store.values.permission import Verdict
from crawler.urls.normalization import host_of
from crawler.urls.public_suffixes import source_of

_LIKE_A_SITEMAP = re.compile(r"sitemap|\.(?:xml|gz|rss|atom|rdf)$|/(?:feed|rss|atom)/?$", re.I)


class SitemapSpider(DeclaredSpider, SitemapReading):
    """A start URL is a sitemap, a feed, or any page of a site whose sitemaps are to be found."""

    needs_items = True

    def check_declaration(self) -> None:
        super().check_declaration()
        if self.record is None and not self.overrides("parse_detail", "read"):
            self.without_record()

    async def start(self) -> AsyncIterator[Any]:
        for url in self.start_urls:
            if _LIKE_A_SITEMAP.search(urlsplit(url).path):
                yield self.sitemap_request(url, url)
            else:
                yield Request(url, errback=self._start_failed, meta={meta.EXPECT: None})

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:
        if this_visit().download.page is None and not response.url.endswith("/robots.txt"):
            async for request in self.read_sitemap(response):
                yield request
        else:
            for request in self.sitemap_requests(response.url):
                yield request

    def wants_listed(self, url: str, scope: str) -> bool:
        # Sitemaps on a CDN, and feeds on a feed service, rightly list another site's pages.
        sites = {source_of(host_of(scope)), this_visit().host.id.source}
        own = self.detail_urls is not None or source_of(host_of(url)) in sites
        return own and not looks_like_a_file(url)

    def listed_request(self, url: str, scope: str) -> Request | None:
        return self.detail_request(url)

    def sitemap_request(self, url: str, scope: str, flags: dict[str, Any] | None = None) -> Request:
        return super().sitemap_request(url, scope, flags).replace(errback=self._sitemap_failed)

    def not_a_sitemap(self, response: Response) -> None:
        fail_source(f"{response.url} is not a sitemap")

    def _start_failed(self, failure: Failure) -> Iterator[Request]:
        visit = this_visit()
        if visit.permission.verdict == Verdict.DISALLOWED or visit.download.response is not None:
            yield from self.sitemap_requests(visit.request.url)

    def _sitemap_failed(self, failure: Failure) -> None:
        """One sitemap may stand for thousands of pages, so it is never the one forgiven."""
        if why := this_visit().failure:
            fail_source(f"the sitemap {this_visit().request.url} could not be read: {why}")
