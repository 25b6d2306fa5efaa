"""Scrapy's cookie jars, kept across resumes and checked against the bundled suffix list."""

import time
from collections.abc import Iterable
from http.cookiejar import Cookie, DefaultCookiePolicy
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from crawler.base import meta
from crawler.base_spiders.walk import Walk, is_listed
from crawler.frontier.download import Retry
from crawler.frontier.visit import Visit
from crawler.rules.links.cookies import leads_back, may_last
from crawler.run.lifecycle import lifecycle_of
from crawler.run.scheduler import frontier_of
from crawler.scrapy_internals import middlewares
from crawler.urls.normalization import host_of, location_url, origin_of
from crawler.urls.public_suffixes import is_public_suffix, source_of


def _new_jar() -> CookieJar:
    """RFC 6265 section 5.4: a cookie with no `Domain` goes to its own host, not to subdomains."""
    return CookieJar(
        DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
    )


class CookiesMiddleware(middlewares.HookedCookiesMiddleware):
    """Reads COOKIES_ENABLED and COOKIES_DEBUG. The jars are saved with the run's session.

    In a walk only the listed URLs may set what lasts, so that no link changes the currency or the
    language of the pages that come after it. What a link's redirects set goes along with them. If
    they end at another page, that page is asked for again without it. A link that only sends us
    back may have changed the session on the server, so the listed URL is asked for a new one.
    """

    _setters: dict[str, str]
    """By source, the listed URL that began its session."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        self = super().from_crawler(crawler)
        self.jars.default_factory = _new_jar
        self._restore(lifecycle_of(crawler).session.keep("cookies", self._saved, self._restore))
        self._setters = lifecycle_of(crawler).session.keep("setters", lambda: self._setters) or {}
        return self

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        # Scrapy's is slow even with nothing to do.
        if self.jars or request.cookies or b"Cookie" in request.headers:
            super().process_request(request)
        if isinstance(self.crawler.spider, Walk):
            visit = frontier_of(self.crawler).visit_of(request)
            visit.download.keeps_cookies = visit.queued.page is None or is_listed(visit)
        if meta.COOKIES in request.meta:
            _add_passing_cookies(request)

    async def process_response(  # type: ignore[override]
        self, request: Request, response: Response
    ) -> Request | Response:
        if self._setters and b"Cookie" in request.headers and _sends_back(request, response):
            visit = frontier_of(self.crawler).visit_of(request)
            if visit.online and not visit.download.keeps_cookies:
                await self._begin_anew(visit)
                request.meta.pop(meta.COOKIES, None)
                return response
        if b"Set-Cookie" not in response.headers and meta.COOKIES not in request.meta:
            return response
        visit = frontier_of(self.crawler).visit_of(request)
        if visit.download.keeps_cookies or request.meta.get("dont_merge_cookies"):
            super().process_response(request, response)
            if isinstance(self.crawler.spider, Walk) and is_listed(visit):
                self._setters.setdefault(visit.host.id.source, visit.requested_url)
            return response
        jar, passing = self.jars[request.meta.get("cookiejar")], request.meta.get(meta.COOKIES, [])
        cookies = list(jar.make_cookies(response, request))
        if 300 <= response.status < 400:
            request.meta[meta.COOKIES] = [*passing, *map(vars, cookies)]
            return response
        came_back = any(hop.url == request.url for hop in visit.queued.chain)
        if passing and not came_back and visit.queued.request is not None:
            del visit.queued.request.meta[meta.COOKIES]
            visit.download.final = False
            return visit.again(Retry(time.time(), None, charged=False))
        source = visit.host.id.source
        held = {c.name: c.value or "" for c in jar if source_of(c.domain.lstrip(".")) == source}
        for some, needed in ((map(_cookie, passing), True), (cookies, False)):
            kept = [
                c for c in some if may_last(c.name, c.value or "", held, request.url, needed=needed)
            ]
            self.store_cookies(kept, jar, request)
        return response

    async def _begin_anew(self, visit: Visit) -> None:
        """Cookies that the listed URL does not set again are put back."""
        source, jar = visit.host.id.source, self.jars[None]
        if (url := self._setters.get(source)) is None:
            return
        old = [cookie for cookie in jar if source_of(cookie.domain.lstrip(".")) == source]
        for cookie in old:
            jar.clear(cookie.domain, cookie.path, cookie.name)
        login = {"Authorization": visit.request.headers.getlist("Authorization")}
        asked = Request(url, headers=login if origin_of(url) == origin_of(visit.url) else None)
        await frontier_of(self.crawler).fetch_for_download(visit, asked)
        new = {(cookie.domain, cookie.path, cookie.name) for cookie in jar}
        for cookie in old:
            if (cookie.domain, cookie.path, cookie.name) not in new:
                jar.set_cookie(cookie)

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
            self.jars[key].set_cookie(_cookie(values))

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


def _sends_back(request: Request, response: Response) -> bool:
    location = response.headers.get("Location") if response.status in (302, 303, 307) else None
    referer = (request.headers.get("Referer") or b"").decode("latin-1")
    target = location and location_url(location, request.url)
    return bool(target and leads_back(request.url, target, referer))


def _cookie(values: dict[str, Any]) -> Cookie:
    return Cookie(**{name.lstrip("_"): value for name, value in values.items()})


def _add_passing_cookies(request: Request) -> None:
    """They take the place of lasting ones of the same name."""
    jar, bare = _new_jar(), Request(request.url)
    for values in request.meta[meta.COOKIES]:
        jar.set_cookie(_cookie(values))
    jar.add_cookie_header(bare)
    lines = (each.headers.get("Cookie") or b"" for each in (request, bare))
    pairs = {pair.partition(b"=")[0]: pair for line in lines for pair in line.split(b"; ") if pair}
    if pairs:
        request.headers["Cookie"] = b"; ".join(pairs.values())
