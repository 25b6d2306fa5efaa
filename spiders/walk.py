"""The walk of the built-in spiders: every page under a listed URL, by links and sitemaps."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler import meta
from crawler.extensions.run import lifecycle_of
from crawler.extract.encoding import is_html
from crawler.extract.page import Page
from crawler.extract.url_lists import BadLine
from crawler.frontier.recent import Recent
from crawler.frontier.visit import Visit, current_visit
from crawler.outcomes import Skip
from crawler.store.entries import Listing
from crawler.store.runs import Mode
from crawler.terminal import count
from crawler.web.challenge import Kind
from crawler.web.logins import split_login
from crawler.web.scope import Scope, looks_like_a_file
from crawler.web.sitemaps import Sitemap
from crawler.web.urls import absolute, host_of, origin_of, request_key, source_of
from spiders.arguments import WalkArguments

logger = logging.getLogger(__name__)

# Listed URLs go first, as they settle the scope. Sitemaps are next, as they may save requests.
_LISTED_PRIORITY, _SITEMAP_PRIORITY = 20, 10
_DEEPEST_INDEX = 3
_MOST_BAD_LINES_TOLD = 20
_ENTRIES_AT_ONCE = 1000


class Walk(Spider):
    """A subclass says in `read` what a page yields."""

    state: dict[str, Any]

    def __init__(self, name: str | None = None, **arguments: object) -> None:
        super().__init__(name)
        self.arguments = {key: str(value) for key, value in arguments.items()}
        self._given = WalkArguments.read(self.arguments)
        self.pages_per_source = self._given.max_pages
        self._recent: Recent[str] = Recent()
        self._scoped_sources: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        if crawler.settings["RUN_MODE"] != Mode.PROBE:
            spider._given.check_listed()
        return spider

    def read(self, page: Page, response: Response) -> Iterable[Any]:
        raise NotImplementedError

    def wants_type(self, media_type: str) -> bool:
        return not media_type or is_html(media_type)

    def follows_redirect(self, request: Request) -> bool:
        if meta.SCOPE not in request.meta or meta.SITEMAP in request.meta:
            return True
        return self._follows(request.url, request.meta[meta.SCOPE])

    async def start(self) -> AsyncIterator[Request]:
        bad = 0
        for line in self._given.listed():
            if isinstance(line, BadLine):
                bad += 1
                level = logging.WARNING if bad <= _MOST_BAD_LINES_TOLD else logging.DEBUG
                logger.log(level, "%s", line.message)
                continue
            url, login = split_login(line)
            if login is not None:
                self.state.setdefault("logins", {})[origin_of(url)] = login
            errback = self._listed_url_failed if self._given.follow else None
            yield self._request(url, {}, errback=errback, priority=_LISTED_PRIORITY)
        if bad:
            note = (
                f"{count(bad, 'line')} of {self._given.urls} held no http(s) URL, as logged above."
            )
            lifecycle_of(self.crawler).notes.append(note)

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        visit = _visit()
        if visit.page is None:
            visit.skipped = Skip.TYPE.because((visit.body and visit.body.media_type) or "unknown")
        elif visit.judgement.kind is not Kind.SHELL:
            yield from self.read(visit.page, response)
        if not self._given.follow:
            return
        # Only a listed URL has no scope yet. Its scope is where it ended up.
        if (scope := response.meta.get(meta.SCOPE)) is None:
            yield from self._enter(scope := response.url, visit)
        for url in visit.page.links if visit.page else ():
            if request := self._link(url, scope):
                yield request

    async def read_sitemap(self, response: Response) -> AsyncIterator[Request]:
        visit, scope = _visit(), response.meta[meta.SCOPE]
        nesting = response.meta[meta.NESTING]
        sitemap = Sitemap(response.body, response.url)
        for number, entry in enumerate(sitemap, 1):
            if entry.is_sitemap:
                if nesting < _DEEPEST_INDEX:
                    yield self._sitemap(entry.url, scope, nesting + 1)
            elif self._follows(entry.url, scope):
                if entry.lastmod:
                    key = request_key("GET", entry.url)
                    visit.listings.append(Listing(_source(scope), key, entry.lastmod))
                if request := self._link(entry.url, scope):
                    yield request
            if number % _ENTRIES_AT_ONCE == 0:
                await asyncio.sleep(0)
        if sitemap.problem:
            logger.warning("Sitemap %s was read only in part: %s", response.url, sitemap.problem)
            visit.invalid = sitemap.problem

    def _listed_url_failed(self, failure: Failure) -> Iterator[Request]:
        """A folder with no index page may still have pages in the sitemap."""
        visit = _visit()
        if visit.permission.verdict == "disallowed" or (
            visit.response and visit.response.status < 500
        ):
            yield from self._enter(visit.request.url, visit)

    def _enter(self, scope: str, visit: Visit) -> Iterator[Request]:
        self._scopes.add(scope)
        if _source(scope) in self._scoped_sources:
            # Requests carry only their own scope, so a source's others must outlive the process.
            self.state.setdefault("scopes", []).append(scope)
        self._scoped_sources.add(_source(scope))
        origin = origin_of(scope)
        named = [url for text in visit.permission.sitemaps if (url := absolute(text, f"{origin}/"))]
        for url in named:
            yield self._sitemap(url, scope, 0)
        if not named:
            yield self._sitemap(f"{origin}/sitemap.xml", scope, 0, guessed=True)

    @cached_property
    def _scopes(self) -> Scope:
        scopes = Scope()
        for url in self.state.get("scopes", ()):
            scopes.add(url)
        return scopes

    def _follows(self, url: str, scope: str) -> bool:
        inside = url in _directory(scope) or (
            url in self._scopes and _source(url) == _source(scope)
        )
        return inside and not self._given.narrows_out(url) and not looks_like_a_file(url)

    def _link(self, url: str, scope: str) -> Request | None:
        """Most links are known already, and are dropped before a Request is built."""
        if url in self._recent or not self._follows(url, scope):
            return None
        try:
            request = self._request(url, {meta.SCOPE: scope})
        except ValueError:
            return None
        self._recent.add(url)
        return request

    def _sitemap(self, url: str, scope: str, nesting: int, *, guessed: bool = False) -> Request:
        flags = {
            meta.SCOPE: scope,
            meta.SITEMAP: True,
            meta.NESTING: nesting,
            meta.GUESSED: guessed,
        }
        # A crawl that is cut short should not spend its requests on a thousand sitemaps first.
        limits = ("CLOSESPIDER_PAGECOUNT", "CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_TIMEOUT")
        limited = self._given.max_pages or any(self.settings.getfloat(name) for name in limits)
        priority = -_SITEMAP_PRIORITY if limited else _SITEMAP_PRIORITY
        return self._request(url, flags, callback=self.read_sitemap, priority=priority)

    def _request(self, url: str, flags: dict[str, Any], **options: Any) -> Request:
        request = Request(url, meta=flags, **options)
        if (logins := self.state.get("logins")) and (login := logins.get(origin_of(url))):
            request.headers["Authorization"] = login
        return request


def _visit() -> Visit:
    visit = current_visit()
    assert visit is not None, "a callback runs within its visit"
    return visit


def _source(url: str) -> str:
    return source_of(host_of(url))


@lru_cache(maxsize=4096)
def _directory(url: str) -> Scope:
    scope = Scope()
    scope.add(url)
    return scope
