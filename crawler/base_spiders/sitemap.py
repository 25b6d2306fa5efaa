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
from crawler.rules.scope import folder_of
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
        return self.detail_urls is not None or source_of(host_of(url)) in sites

    def listed_request(self, url: str, scope: str) -> Request | None:
        return self.detail_request(url)

    def named_sitemaps(self, scope: str) -> list[str]:
        page = this_visit().download.page
        return list(dict.fromkeys(super().named_sitemaps(scope) + (page.sitemaps if page else [])))

    def usual_places(self, scope: str) -> list[str]:
        # With several named, one that is dead has lost pages whatever is found elsewhere.
        if len(self.named_sitemaps(scope)) > 1:
            return []
        return list(dict.fromkeys([*super().usual_places(scope), f"{folder_of(scope)}sitemap.xml"]))

    def sitemap_lost(self, why: str) -> None:
        """One sitemap may stand for thousands of pages, so it is never the one forgiven."""
        fail_source(why)

    def _start_failed(self, failure: Failure) -> Iterator[Request]:
        visit = this_visit()
        if visit.permission.verdict == Verdict.DISALLOWED or visit.download.response is not None:
            yield from self.sitemap_requests(visit.request.url)
