"""Scrapy's cookie jars, kept across resumes and checked against the bundled suffix list."""

from collections.abc import Iterable
from http.cookiejar import Cookie, DefaultCookiePolicy
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from crawler.base_spiders.walk import Walk, is_listed
from crawler.rules.links.cookies import may_last
from crawler.run.lifecycle import lifecycle_of
from crawler.run.scheduler import frontier_of
from crawler.scrapy_internals import middlewares
from crawler.urls.normalization import host_of, location_url
from crawler.urls.public_suffixes import is_public_suffix, source_of


def _new_jar() -> CookieJar:
    """RFC 6265 section 5.4: a cookie with no `Domain` goes to its own host, not to subdomains."""
    return CookieJar(
        DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
    )


class CookiesMiddleware(middlewares.HookedCookiesMiddleware):
    """Reads COOKIES_ENABLED and COOKIES_DEBUG. The jars are saved with the run's session.

    In a walk only the listed URLs may set what lasts, so that no link changes the currency or the
    language of the pages that come after it.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        self = super().from_crawler(crawler)
        self.jars.default_factory = _new_jar
        self._restore(lifecycle_of(crawler).session.keep("cookies", self._saved, self._restore))
        return self

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        if isinstance(self.crawler.spider, Walk):
            visit = frontier_of(self.crawler).visit_of(request)
            visit.download.keeps_cookies = visit.queued.page is None or is_listed(visit)
        # Scrapy's is slow even with nothing to do.
        if self.jars or request.cookies or b"Cookie" in request.headers:
            super().process_request(request)

    def process_response(  # type: ignore[override]
        self, request: Request, response: Response
    ) -> Response:
        if b"Set-Cookie" not in response.headers or request.meta.get("dont_merge_cookies"):
            return response
        visit = frontier_of(self.crawler).visit_of(request)
        if visit.download.keeps_cookies:
            super().process_response(request, response)
            return response
        jar = self.jars[request.meta.get("cookiejar")]
        source = visit.host.id.source
        held = {c.name: c.value or "" for c in jar if source_of(c.domain.lstrip(".")) == source}
        location = response.headers.get("Location") if 300 <= response.status < 400 else None
        target = location and location_url(location, request.url)
        way = [*(hop.url for hop in visit.queued.chain), request.url]
        cookies = jar.make_cookies(response, request)
        kept = [c for c in cookies if may_last(c.name, c.value or "", held, way, target or None)]
        self.store_cookies(kept, jar, request)
        return response

    def _saved(self) -> dict[str, list[Any]]:
        """By name, so that the cookies of several workers can be merged."""
        return {
            ascii((key, cookie.domain, cookie.path, cookie.name)): [key, vars(cookie)]
            for key, jar in self.jars.items()
            for cookie in jar
        }

    def _restore(self, saved: dict[str, list[Any]] | None) -> None:
        self.jars.clear()
        for key, values in (saved or {}).values():
            self.jars[key].set_cookie(Cookie(**{name.lstrip("_"): v for name, v in values.items()}))

    def store_cookies(self, cookies: Iterable[Cookie], jar: CookieJar, request: Request) -> None:
        """Scrapy's own check downloads the suffix list at the first cookie."""
        for cookie in cookies:
            domain = cookie.domain.removeprefix(".")
            # RFC 6265 section 5.3 step 5: a public suffix may be a cookie's host, not its domain.
            if cookie.domain_specified and is_public_suffix(domain):
                if domain != host_of(request.url):
                    continue
                cookie.domain = domain if "." in domain else f"{domain}.local"
            jar.set_cookie_if_ok(cookie, request)
