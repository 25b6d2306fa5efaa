"""The private parts of Scrapy's redirect, HTTP authentication and cookie middlewares."""

from collections.abc import Iterable
from http.cookiejar import Cookie

from scrapy import Request
from scrapy.downloadermiddlewares import cookies
from scrapy.downloadermiddlewares.httpauth import HttpAuthMiddleware
from scrapy.downloadermiddlewares.redirect import BaseRedirectMiddleware
from scrapy.http import Response
from scrapy.http.cookies import CookieJar


def meta_refresh(
    middleware: BaseRedirectMiddleware, request: Request, response: Response, url: str
) -> Request:
    """The GET that follows a meta refresh. Raises IgnoreRequest past REDIRECT_MAX_TIMES."""
    redirected = middleware._redirect_request_using_get(request, response, url)
    return middleware._redirect(redirected, request, "meta refresh")


def auth_domain(middleware: HttpAuthMiddleware) -> str | None:
    """From HTTPAUTH_DOMAIN, or from the spider's `http_auth_domain`."""
    return middleware._domain


class HookedCookiesMiddleware(cookies.CookiesMiddleware):
    """Scrapy's, with a public method in the place of its check of a cookie's domain."""

    def store_cookies(self, cookies: Iterable[Cookie], jar: CookieJar, request: Request) -> None:
        raise NotImplementedError

    def _process_cookies(
        self, cookies: Iterable[Cookie], *, jar: CookieJar, request: Request
    ) -> None:
        self.store_cookies(cookies, jar, request)
