"""Scrapy's HTTP authentication, which here never follows a redirect to another host."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import httpauth

from crawler.run.scheduler import frontier_of
from crawler.scrapy_internals.middlewares import auth_domain
from crawler.urls.normalization import host_of


class HttpAuthMiddleware(httpauth.HttpAuthMiddleware):
    """Reads the HTTPAUTH_* settings and `meta["http_user"]`, as Scrapy's does."""

    crawler: Crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        middleware.crawler = crawler
        return middleware

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        visit = frontier_of(self.crawler).visit_of(request)
        earlier = request.meta.get("redirect_urls") or [visit.requested_url]
        # With HTTPAUTH_DOMAIN set, the user has said which hosts may have the password.
        if auth_domain(self) or host_of(earlier[0]) == host_of(request.url):
            super().process_request(request)
