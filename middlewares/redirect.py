"""Follows redirects, without taking credentials to another host and without going in circles."""

from typing import Any

from scrapy import Request
from scrapy.downloadermiddlewares import redirect
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.python import to_bytes

from crawler.frontier.visit import Dismissed, visit_of
from crawler.outcomes import Outcome
from crawler.web.credentials import is_secret_header
from crawler.web.urls import absolute, host_of

_REDIRECTS = (301, 302, 303, 307, 308)
# A site may send us back to where we were once, to set a cookie.
_MOST_VISITS = 2
# A full page that moves on after a while is a slide show or a session's time-out.
_TIME_TO_READ, _A_NOTICE = 10, 200


class _Careful(redirect.BaseRedirectMiddleware):
    def _redirect(self, redirected: Request, request: Request, reason: Any) -> Request:
        chain = [*request.meta.get("redirect_urls", []), request.url]
        if chain.count(redirected.url) >= _MOST_VISITS:
            raise Dismissed(Outcome.FAILED, "a redirect loop")
        if host_of(redirected.url) != host_of(request.url):
            for name in [name for name in redirected.headers if _is_credential(name)]:
                del redirected.headers[name]
            for key in ("http_user", "http_pass"):
                redirected.meta.pop(key, None)
        try:
            return super()._redirect(redirected, request, reason)
        except IgnoreRequest:
            raise Dismissed(Outcome.FAILED, "too many redirects") from None


class RedirectMiddleware(_Careful, redirect.RedirectMiddleware):
    def process_request(self, request: Request) -> None:
        """DEFAULT_REQUEST_HEADERS have been put back by now, credentials included."""
        visit = visit_of(request)
        moved = host_of(visit.requested_url) != host_of(request.url)
        if moved or (visit.for_robots and not visit.host.listed):
            for name in self.crawler.settings.getdict("DEFAULT_REQUEST_HEADERS"):
                if _is_credential(to_bytes(name).title()):
                    request.headers.pop(name, None)

    def process_response(  # type: ignore[override]
        self, request: Request, response: Response
    ) -> Request | Response:
        if response.status not in _REDIRECTS:
            return response
        try:
            result = super().process_response(request, response)
        except ValueError:
            result = None
        location = (response.headers.get("Location") or b"").decode("latin-1")
        followable = result is not None and absolute(location, request.url)
        if result is None or (location and not followable):
            raise Dismissed(Outcome.FAILED, "a redirect to no http(s) URL")
        return result


class MetaRefreshMiddleware(_Careful, redirect.MetaRefreshMiddleware):
    """Reads the page's one tree. A page that only reloads itself is a page, not a redirect."""

    def process_response(  # type: ignore[override]
        self, request: Request, response: Response
    ) -> Request | Response:
        page = visit_of(request).page
        if page is None or response.status != 200 or request.meta.get("dont_redirect"):
            return response
        if page.refresh is None:
            return response
        delay, url = page.refresh
        meant_to_be_read = delay > _TIME_TO_READ and len(page.visible_text) > _A_NOTICE
        if meant_to_be_read or delay >= self._maxdelay or url == absolute(request.url):
            return response
        redirected = self._redirect_request_using_get(request, response, url)
        return self._redirect(redirected, request, "meta refresh")


def _is_credential(name: bytes) -> bool:
    return name != b"Proxy-Authorization" and is_secret_header(name.decode("latin-1"))
