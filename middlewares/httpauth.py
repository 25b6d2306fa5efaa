"""Scrapy's HTTP authentication, which here never follows a redirect to another host."""

from scrapy import Request
from scrapy.downloadermiddlewares import httpauth

from crawler.frontier.visit import visit_of
from crawler.web.urls import host_of


class HttpAuthMiddleware(httpauth.HttpAuthMiddleware):
    def process_request(self, request: Request) -> None:  # type: ignore[override]
        earlier = request.meta.get("redirect_urls") or [visit_of(request).requested_url]
        # With HTTPAUTH_DOMAIN set, the user has said which hosts may have the password.
        if self._domain or host_of(earlier[0]) == host_of(request.url):
            super().process_request(request)
