"""Scrapy's cookie jars, as plain values and checked against the bundled suffix list."""

from collections.abc import Iterable
from http.cookiejar import Cookie, DefaultCookiePolicy
from typing import Any

from scrapy import Request
from scrapy.downloadermiddlewares import cookies
from scrapy.http.cookies import CookieJar

from crawler.web.sources import is_public_suffix
from crawler.web.urls import host_of


def _new_jar() -> CookieJar:
    """RFC 6265 section 5.4: a cookie with no `Domain` goes to its own host, not to subdomains."""
    return CookieJar(
        DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
    )


class Jars(cookies.CookiesMiddleware):
    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self.jars.default_factory = _new_jar

    def saved(self) -> dict[str, list[Any]]:
        """By name, so that the cookies of several workers can be merged."""
        return {
            ascii((key, cookie.domain, cookie.path, cookie.name)): [key, vars(cookie)]
            for key, jar in self.jars.items()
            for cookie in jar
        }

    def restore(self, saved: dict[str, list[Any]]) -> None:
        self.jars.clear()
        for key, values in saved.values():
            self.jars[key].set_cookie(Cookie(**{name.lstrip("_"): v for name, v in values.items()}))

    def _process_cookies(
        self, cookies: Iterable[Cookie], *, jar: CookieJar, request: Request
    ) -> None:
        """Scrapy's own check downloads the suffix list at the first cookie."""
        for cookie in cookies:
            domain = cookie.domain.removeprefix(".")
            # RFC 6265 section 5.3 step 5: a public suffix may be a cookie's host, not its domain.
            if cookie.domain_specified and is_public_suffix(domain):
                if domain != host_of(request.url):
                    continue
                cookie.domain = domain if "." in domain else f"{domain}.local"
            jar.set_cookie_if_ok(cookie, request)
