"""Scrapy's cookies, kept across resumes."""

import sys
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawler.extensions.run import lifecycle_of

if TYPE_CHECKING:
    from crawler.cookies import Jars


class CookiesMiddleware:
    """Scrapy's own is slow to import and to run, so it is left out until there is a cookie."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._jars: Jars | None = None
        self._restore(lifecycle_of(crawler).session.keep("cookies", self._saved, self._restore))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return cls(crawler)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Spiders find it by Scrapy's class, with `crawler.get_downloader_middleware`."""
        scrapys = sys.modules.get("scrapy.downloadermiddlewares.cookies")
        return getattr(scrapys, "CookiesMiddleware", type(self))

    @property
    def jars(self) -> Any:
        """As on Scrapy's, where some spiders look for them."""
        return self._opened().jars

    def process_request(self, request: Request) -> None:
        if self._jars or request.cookies or b"Cookie" in request.headers:
            self._opened().process_request(request)

    def process_response(self, request: Request, response: Response) -> Response:
        if b"Set-Cookie" in response.headers:
            self._opened().process_response(request, response)
        return response

    def _opened(self) -> "Jars":
        if self._jars is None:
            from crawler.cookies import Jars

            self._jars = Jars.from_crawler(self._crawler)
        return self._jars

    def _saved(self) -> dict[str, list[Any]]:
        return self._jars.saved() if self._jars else {}

    def _restore(self, saved: dict[str, list[Any]] | None) -> None:
        if saved or self._jars:
            self._opened().restore(saved or {})
