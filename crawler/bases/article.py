"""A site's articles, from a paged list or a feed, with no selectors for their text."""

from collections.abc import AsyncIterator
from datetime import date, datetime
from typing import Any

from scrapy import Request
from scrapy.http import Response, TextResponse

from crawler.bases.listing import ListingSpider
from crawler.bases.sitemap_reading import SitemapReading
from crawler.extract.documents import Document
from crawler.extract.records import Record, read_record
from crawler.extract.selectors import css, json_ld
from crawler.frontier.visit import this_visit
from crawler.web.challenge import Kind
from crawler.web.scope import looks_like_a_file
from crawler.web.secrets import redact_url

_TYPES = ("NewsArticle", "Article", "BlogPosting")


class Article(Document):
    author: str | None
    published: datetime | date | None


def _stated(path: str, *selectors: str) -> Any:
    found = css(*selectors, first=True)
    for kind in _TYPES:
        found |= json_ld(path, type=kind)
    return found


class _Byline(Record):
    author: str | None = _stated(
        "author.name || author[0].name", "meta[name=author]", "[rel=author]"
    )
    at: datetime | None = _stated(
        "datePublished", "meta[property='article:published_time']", "article time"
    )
    on: date | None = _stated(
        "datePublished", "meta[property='article:published_time']", "article time"
    )


class ArticleSpider(ListingSpider, SitemapReading):
    """Yields an Article for each detail page, or the `record` if one is declared."""

    trust_lastmod = True
    needs_items = True

    def without_record(self) -> None:
        """It needs none."""

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:  # type: ignore[override]
        if this_visit().page is None:
            async for request in self.read_sitemap(response):
                yield request
        else:
            for output in super().parse(response, **kwargs):
                yield output

    def read(self, response: Response, node: Any = None, **values: Any) -> Any:
        visit = this_visit()
        if self.record is not None or visit.page is None or not isinstance(response, TextResponse):
            return super().read(response, node, **values)
        if visit.judgement.kind is Kind.SHELL:
            return None
        # What the page does not state plainly is left out. That is no fault of the article.
        byline = read_record(_Byline, response.selector, self.site_of(response))
        document = Document.of(visit.page, redact_url(response.url))
        stated = {"author": byline.author, "published": byline.at or byline.on}
        return Article(**{**dict(document), **stated, **values})

    def wants_listed(self, url: str, scope: str) -> bool:
        return not looks_like_a_file(url)

    def listed_request(self, url: str, scope: str) -> Request | None:
        return self.detail_request(url)
