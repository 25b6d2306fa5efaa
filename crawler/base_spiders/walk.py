"""The walk of the built-in spiders: every page under a listed URL, by links and sitemaps."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler.base import meta
from crawler.base.outcomes import Skip
from crawler.base.terminal import count
from crawler.base_spiders.sitemap_reading import SitemapReading
from crawler.base_spiders.walk_arguments import WalkArguments
from crawler.extract.html.encoding import is_html
from crawler.extract.page import Page
from crawler.extract.text_files import TextFile
from crawler.frontier.recent_set import RecentSet
from crawler.frontier.visit import this_visit
from crawler.inputs.url_lists import BadLine
from crawler.rules.scope import Scope, looks_like_a_file
from crawler.run.lifecycle import lifecycle_of
from crawler.store.runs.jobs import Mode
from crawler.store.values.permission import Verdict
from crawler.urls.normalization import host_of, origin_of
from crawler.urls.public_suffixes import source_of
from crawler.urls.userinfo import split_login

logger = logging.getLogger(__name__)

# Listed URLs go first, as they settle the scope.
_LISTED_PRIORITY = 20
_MAX_BAD_LINES_TOLD = 20
_LINES_AT_ONCE = 200


class Walk(SitemapReading):
    """A subclass says in `read` what a page yields."""

    state: dict[str, Any]
    own_arguments: tuple[str, ...] = ()
    one_link_outside = False
    """Whether pages on the host are also fetched that lie just outside the directory."""

    def __init__(self, name: str | None = None, **arguments: object) -> None:
        super().__init__(name)
        self.arguments = {key: str(value) for key, value in arguments.items()}
        self._given = WalkArguments.read(self.arguments, self.own_arguments)
        self.pages_per_source = self._given.max_pages
        self.render = self.arguments.get("render", getattr(self, "render", False))
        self._recent: RecentSet[str] = RecentSet()
        self._first_scopes: dict[str, str] = {}
        self._mapped: set[str] = set()
        self._late: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        if crawler.settings["RUN_MODE"] != Mode.PROBE:
            spider._given.check_listed()
        return spider

    def read(self, page: Page, response: Response) -> Iterable[Any]:
        raise NotImplementedError

    def as_text(self, response: Response) -> TextFile | None:
        """A response that is not HTML, if it is to be read all the same."""
        return None

    def read_text(self, file: TextFile, response: Response) -> Iterable[Any]:
        raise NotImplementedError

    def wants_file(self, url: str) -> bool:
        """Whether to follow a link that does not look like one to HTML."""
        return False

    def wants_type(self, media_type: str) -> bool:
        return not media_type or is_html(media_type)

    def follows_redirect(self, request: Request) -> bool:
        if meta.SCOPE not in request.meta or meta.SITEMAP in request.meta:
            return True
        url, scope = request.url, request.meta[meta.SCOPE]
        if inside := self._is_inside(url, scope):
            request.meta.pop(meta.EDGE, None)
        else:
            request.meta[meta.EDGE] = True
        return (inside or self._is_at_the_edge(url, scope)) and self._is_wanted(url)

    async def start(self) -> AsyncIterator[Request]:
        read = 0
        stamp, session = self._given.stamp(), lifecycle_of(self.crawler).session
        # A request costs twenty times a line, so a resume passes over those that it has stored.
        then, stored = session.keep("list", lambda: (stamp, max(read, stored))) or (None, 0)
        stored = stored if stamp and then == stamp else 0
        for read, url in enumerate(self.listed_urls()):
            if read >= stored:
                errback = self._listed_url_failed if self._given.follow else None
                yield self._logged_in(Request(url, errback=errback, priority=_LISTED_PRIORITY))
            elif read % _LINES_AT_ONCE == 0:
                await asyncio.sleep(0)

    def listed_urls(self) -> Iterator[str]:
        """Reports the bad lines, and keeps the logins."""
        bad = 0
        for line in self._given.listed():
            if isinstance(line, BadLine):
                bad += 1
                level = logging.WARNING if bad <= _MAX_BAD_LINES_TOLD else logging.DEBUG
                logger.log(level, "%s", line.message)
                continue
            url, login = split_login(line)
            if login is not None:
                self.state.setdefault("logins", {})[origin_of(url)] = login
            yield url
        if bad:
            note = (
                f"{count(bad, 'line')} of {self._given.urls} held no http(s) URL, as logged above."
            )
            lifecycle_of(self.crawler).notes.append(note)

    def readable(self, response: Response) -> Page | TextFile | None:
        visit = this_visit()
        page = visit.download.page or self.as_text(response)
        if page is None:
            kind = visit.download.body.media_type if visit.download.body else "unknown"
            visit.result.skip(visit.result.skipped or Skip.TYPE.because(kind))
        return page

    def items_of(self, page: Page | TextFile, response: Response) -> Iterable[Any]:
        return (
            self.read(page, response) if isinstance(page, Page) else self.read_text(page, response)
        )

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        if (page := self.readable(response)) is not None:
            yield from self.items_of(page, response)
        # Only a listed URL has no scope yet. Its scope is where it ended up.
        if (scope := response.meta.get(meta.SCOPE)) is None and self._given.follow:
            yield from self._enter(scope := response.url)
        if scope is None or page is None or response.meta.get(meta.EDGE):
            return
        for url in page.links:
            if url not in self._recent and (request := self._link(url, scope)):
                yield request

    def wants_listed(self, url: str, scope: str) -> bool:
        self._mapped.add(_source(scope))
        return self._is_inside(url, scope) and self._is_wanted(url)

    def listed_request(self, url: str, scope: str) -> Request | None:
        return None if url in self._recent else self._link(url, scope)

    def sitemap_request(self, url: str, scope: str, flags: dict[str, Any] | None = None) -> Request:
        request = super().sitemap_request(url, scope, flags)
        request.dont_filter = scope in self._late
        return self._logged_in(request)

    def _listed_url_failed(self, failure: Failure) -> Iterator[Request]:
        """A folder with no index page may still have pages in the sitemap."""
        visit = this_visit()
        answered = visit.download.response is not None and visit.download.response.status < 500
        if answered or visit.permission.verdict == Verdict.DISALLOWED:
            yield from self._enter(visit.request.url)

    def _enter(self, scope: str) -> Iterator[Request]:
        if _source(scope) in self._mapped and scope not in self._scopes:
            # Its sitemaps were read before a retry or a redirect brought this folder in.
            self._mapped.remove(_source(scope))
            self._late.add(scope)
        self._scopes.add(scope)
        if (first := self._first_scopes.setdefault(_source(scope), scope)) != scope:
            # A request carries only its own scope, so a source's others must outlive the process.
            self.state.setdefault("scopes", set()).update((first, scope))
        yield from self.sitemap_requests(scope)

    @cached_property
    def _scopes(self) -> Scope:
        scopes = Scope()
        for url in self.state.get("scopes", ()):
            scopes.add(url)
        return scopes

    def _is_inside(self, url: str, scope: str) -> bool:
        return url in _directory(scope) or (url in self._scopes and _source(url) == _source(scope))

    def _is_at_the_edge(self, url: str, scope: str) -> bool:
        return self.one_link_outside and url in _directory(f"{origin_of(scope)}/")

    def _is_wanted(self, url: str) -> bool:
        return not self._given.narrows_out(url) and (
            not looks_like_a_file(url) or self.wants_file(url)
        )

    def _link(self, url: str, scope: str) -> Request | None:
        inside = self._is_inside(url, scope)
        if not (inside or self._is_at_the_edge(url, scope)) or not self._is_wanted(url):
            return None
        try:
            request = Request(url, meta={meta.SCOPE: scope} | ({} if inside else {meta.EDGE: True}))
        except ValueError:
            return None
        # Most links are known already, and are dropped by this before a Request is built.
        self._recent.add(url)
        return self._logged_in(request)

    def _logged_in(self, request: Request) -> Request:
        if (logins := self.state.get("logins")) and (login := logins.get(origin_of(request.url))):
            request.headers["Authorization"] = login
        return request


def _source(url: str) -> str:
    return source_of(host_of(url))


@lru_cache(maxsize=4096)
def _directory(url: str) -> Scope:
    scope = Scope()
    scope.add(url)
    return scope
