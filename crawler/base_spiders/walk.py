"""The walk of the built-in spiders: every page under a listed URL, by links and sitemaps."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cached_property
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler.base import meta
from crawler.base.outcomes import Outcome, Reason, Skip
from crawler.base.terminal import count
from crawler.base_spiders.sitemap_reading import SitemapReading
from crawler.base_spiders.walk_arguments import WalkArguments
from crawler.base_spiders.walk_links import LinkJudge
from crawler.base_spiders.walk_scopes import WalkScopes, source_of_url
from crawler.conf.config import config_of
from crawler.extract.html.encoding import is_html, may_be_xhtml
from crawler.extract.page import Page
from crawler.extract.text_files import TextFile
from crawler.frontier.recent_set import RecentSet
from crawler.frontier.visit import Visit, this_visit
from crawler.inputs.url_lists import BadLine
from crawler.rules.links.roles import PageLinks, carries
from crawler.rules.links.samples import Kind
from crawler.rules.redirect_pages import onward_links
from crawler.rules.scope import ENTRIES, directory, looks_like_a_file, scope_of
from crawler.rules.sitemaps.parser import Sitemap
from crawler.rules.sitemaps.script_menus import links_in_menu, menu_scripts
from crawler.rules.text_types import may_be_prose
from crawler.run.lifecycle import lifecycle_of
from crawler.store.runs.jobs import Mode
from crawler.store.values.entries import WalkReach
from crawler.store.values.permission import Verdict
from crawler.urls.normalization import origin_of
from crawler.urls.userinfo import split_login

logger = logging.getLogger(__name__)

# Listed URLs go first, as they settle the scope.
_LISTED_PRIORITY = 20
# What may be no page goes last, when the pages have shown what the site is like.
_DOUBTED_PRIORITY = -5
_MIN_GUESSES = 2
_SITEMAP_ROOT = re.compile(rb"<(?:urlset|sitemapindex|rss|feed|rdf:RDF)[\s>]")
_MAX_BAD_LINES_TOLD = 20
_LINES_AT_ONCE = 200


class Walk(SitemapReading):
    """A subclass says in `read` what a page yields."""

    state: dict[str, Any]
    own_arguments: tuple[str, ...] = ()
    one_link_outside = False
    """Whether pages on the host are also fetched that lie just outside the directory."""
    follows_switches = True
    """Whether a link that only chooses a language or a currency may be a page in its own right."""

    def __init__(self, name: str | None = None, **arguments: object) -> None:
        super().__init__(name)
        self.arguments = {key: str(value) for key, value in arguments.items()}
        self._given = WalkArguments.read(self.arguments, self.own_arguments)
        self.pages_per_source = self._given.max_pages
        self.render = self.arguments.get("render", getattr(self, "render", False))
        self._recent: RecentSet[str] = RecentSet()
        self._mapped: set[str] = set()
        self._late: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        if crawler.settings["RUN_MODE"] != Mode.PROBE:
            spider._given.check_listed()
        crawler.signals.connect(spider._warn_of_narrow_scopes, signals.spider_idle)
        return spider

    def read(self, page: Page, response: Response) -> Iterable[Any]:
        raise NotImplementedError

    def as_text(self, response: Response) -> TextFile | None:
        """A response that is not HTML, if it is to be read all the same."""
        return None

    def read_text(self, file: TextFile, response: Response) -> Iterable[Any]:
        raise NotImplementedError

    def wants_file(self, url: str) -> bool:
        """Whether a link that is spelt like a file is wanted as such."""
        return False

    def narrows_out(self, url: str, scope: str) -> bool:
        return self._given.narrows_out(url)

    def scope_of_listed(self, hops: list[str], links: list[str]) -> str:
        return scope_of(hops, links)

    def wants_type(self, media_type: str) -> bool:
        return not media_type or is_html(media_type)

    def wants_body(self, request: Request, media_type: str) -> bool:
        """Whether a large body of this type is worth its download."""
        if _is_spelt_like_a_file(request):
            return is_html(media_type)
        may_be_a_sitemap = meta.SCOPE not in request.meta or meta.NESTING in request.meta
        lists = may_be_a_sitemap and (
            media_type.endswith(("xml", "feed+json")) or "sitemap" in request.url
        )
        return lists or may_be_xhtml(media_type) or self.wants_type(media_type)

    @property
    def walk_reach(self) -> WalkReach | None:
        """Has the store queue the dataset's pages that no link leads to, for `unlinked_request`."""
        if not self._given.follow:
            return None
        return WalkReach.ONE_LINK_OUTSIDE if self.one_link_outside else WalkReach.SCOPE

    def unlinked_request(self, url: str, scope: str, outside: bool) -> Request:
        flags = {meta.SCOPE: scope, meta.UNLINKED: True, meta.EDGE: outside}
        flags |= self.link_judge.about(url)
        if self.narrows_out(url, scope):
            flags[meta.SKIP] = Skip.SCOPE.because("left out by `allow` or `deny`")
        return self.as_the_user(Request(url, meta=flags))

    def follows_redirect(self, request: Request) -> bool:
        if meta.SITEMAP in request.meta:
            return True
        url, scope = request.url, request.meta.get(meta.SCOPE)
        self.link_judge.judge_target(request)
        if scope is None:
            return True
        request.meta[meta.EDGE] = not (inside := self._scopes.is_inside(url, scope))
        return (inside or self._is_at_the_edge(url, scope)) and not self.narrows_out(url, scope)

    async def start(self) -> AsyncIterator[Request]:
        read = 0
        stamp, session = self._given.stamp(), lifecycle_of(self.crawler).session
        # A request costs twenty times a line, so a resume passes over those that it has stored.
        then, stored = session.keep("list", lambda: (stamp, max(read, stored))) or (None, 0)
        stored = stored if stamp and then == stamp else 0
        for read, url in enumerate(self.listed_urls()):
            if read >= stored:
                errback = self._listed_url_failed if self._given.follow else None
                yield self.as_the_user(Request(url, errback=errback, priority=_LISTED_PRIORITY))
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
        page: Page | TextFile | None = visit.download.page
        if page is None and not _is_spelt_like_a_file(visit.request):
            page = self.as_text(response)
        if page is None:
            kind = visit.download.body.media_type if visit.download.body else "unknown"
            visit.result.skip(visit.result.skipped or Skip.TYPE.because(kind))
        return page

    def items_of(self, page: Page | TextFile, response: Response) -> Iterable[Any]:
        if not isinstance(page, Page):
            return self.read_text(page, response)
        if not is_listed(this_visit()) and (reason := self.link_judge.why_no_page(page, response)):
            this_visit().result.skip(reason)
            return ()
        return () if onward_links(page, runs_scripts=False) else self.read(page, response)

    def links_of(self, page: Page | TextFile) -> tuple[list[str], PageLinks]:
        """The page's links, and what tells their roles."""
        visit = this_visit()
        if not isinstance(page, Page):
            return list(page.links), PageLinks(visit.url)
        download = visit.download
        is_given_one = download.response is not None and b"Set-Cookie" in download.response.headers
        in_session = is_given_one or b"Cookie" in visit.request.headers
        links = PageLinks(
            visit.url, page, noindex="noindex" in download.directives, in_session=in_session
        )
        routes = page.routes if visit.renders else []
        return [*page.links, *onward_links(page, runs_scripts=False), *routes], links

    def is_a_dead_end(self) -> bool:
        """Whether the current page says that its links are not to be followed, and is obeyed."""
        said = "nofollow" in this_visit().download.directives
        return said and config_of(self.crawler).obeys_nofollow

    def is_a_sitemap(self, response: Response) -> bool:
        """Whether a listed URL, or an entry that could have been a page, is a sitemap or a feed."""
        if meta.NESTING not in response.meta:
            # With follow=0, a list of pages is not to grow by a feed that has slipped into it.
            is_meant = self._given.follow or self._given.urls is None
            if not (is_meant and is_listed(this_visit())):
                return False
        if this_visit().download.page and not _SITEMAP_ROOT.search(response.body, 0, 1024):
            return False
        kind = Sitemap(response.body, response.url).kind
        return kind is not None and (kind != "text" or not may_be_prose(response.url))

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any] | AsyncIterator[Any]:
        if not self.is_a_sitemap(response):
            return self._parse_page(response)
        if (scope := response.meta.get(meta.SCOPE)) is None:
            self._scopes.add(scope := response.url + ENTRIES)
            this_visit().result.scope = scope
        return self.read_sitemap(response, scope)

    def read_menu(self, response: Response) -> Iterator[Request]:
        urls = links_in_menu(response.body, response.url)
        yield from self._follow(urls, response.meta[meta.SCOPE], PageLinks())

    def wants_listed(self, url: str, scope: str) -> bool:
        self._mapped.add(source_of_url(scope))
        inside = scope.endswith(ENTRIES) or self._scopes.is_inside(url, scope)
        return inside and not self.narrows_out(url, scope)

    def listed_request(self, url: str, scope: str) -> Request | None:
        return None if url in self._recent else self._link(url, scope, {})

    def page_or_sitemap_request(self, url: str, scope: str) -> Request | None:
        return self._link(url, scope, {}) if self.wants_listed(url, scope) else None

    def takes_page_for_sitemap(self, url: str, scope: str, *, is_entry: bool) -> bool:
        return self.wants_listed(url, scope)

    def usual_places(self, scope: str) -> list[str]:
        """With the guess at its own folder, they are not more than the pages that are known of."""
        page = this_visit().download.page
        known = 1 + sum(link in directory(scope) for link in (page.links if page else ()))
        return super().usual_places(scope)[: max(known, _MIN_GUESSES) - _is_below_the_root(scope)]

    def sitemap_request(self, url: str, scope: str, flags: dict[str, Any] | None = None) -> Request:
        request = super().sitemap_request(url, scope, flags)
        request.dont_filter = scope in self._late
        if looks_like_a_file(url) and meta.NESTING not in request.meta:
            self._recent.add(url)
        return self.as_the_user(request)

    def _parse_page(self, response: Response) -> Iterator[Any]:
        visit = this_visit()
        if (page := self.readable(response)) is not None:
            yield from self.items_of(page, response)
        urls, links = self.links_of(page) if page else ([], PageLinks())
        # Only a listed URL has no scope yet.
        if (scope := response.meta.get(meta.SCOPE)) is None and self._given.follow:
            hops = [*(hop.url for hop in visit.queued.chain), response.url]
            yield from self._enter(scope := self.scope_of_listed(hops, urls))
            if not self.one_link_outside:
                self._scopes.watch(scope, urls)
        if scope is None or (response.meta.get(meta.EDGE) and response.url not in self._scopes):
            return
        if isinstance(page, Page):
            named = (url for url in page.sitemaps if url not in self._recent)
            yield from (self.sitemap_request(url, scope, {meta.GUESSED: True}) for url in named)
        if visit.result.skipped is None or Reason(visit.result.skipped).kind is not Skip.ACTION:
            yield from self._follow(urls, scope, links)

    def _listed_url_failed(self, failure: Failure) -> Iterator[Request]:
        """A folder with no index page may still have pages in the sitemap."""
        visit = this_visit()
        answered = visit.download.response is not None and visit.download.response.status < 500
        is_missing = visit.download.stand_in_ends is Outcome.GONE
        if answered or is_missing or visit.permission.verdict == Verdict.DISALLOWED:
            hops = [*(hop.url for hop in visit.queued.chain), visit.request.url]
            yield from self._enter(scope_of(hops))

    def _enter(self, scope: str) -> Iterator[Request]:
        visit, source = this_visit(), source_of_url(scope)
        if source in self._mapped and scope not in self._scopes:
            # Its sitemaps were read before a retry or a redirect brought this folder in.
            self._mapped.remove(source)
            self._late.add(scope)
        self._scopes.add(scope)
        visit.result.scope = scope
        yield from self.sitemap_requests(scope)
        guessed: dict[str, Any] = {meta.GUESSED: True}
        if _is_below_the_root(scope) and not any(
            u in directory(scope) for u in self.named_sitemaps(scope)
        ):
            kind = Kind(Skip.TYPE.value, "sitemap.xml", "in a folder", 1)
            yield self.sitemap_request(
                f"{scope}sitemap.xml", scope, guessed | {meta.SAMPLE: list(kind)}
            )
        for url in menu_scripts(visit.download.page) if visit.download.page else ():
            if url in directory(f"{origin_of(scope)}/"):
                yield self.sitemap_request(url, scope, guessed).replace(callback=self.read_menu)

    def _warn_of_narrow_scopes(self) -> None:
        lifecycle_of(self.crawler).notes.extend(self._scopes.warnings())

    @cached_property
    def _scopes(self) -> WalkScopes:
        return WalkScopes(self.state)

    @cached_property
    def link_judge(self) -> LinkJudge:
        return LinkJudge(
            config_of(self.crawler).skip_actions, self.follows_switches, self.wants_file
        )

    def _is_at_the_edge(self, url: str, scope: str) -> bool:
        if scope.endswith(ENTRIES):
            return True
        return self.one_link_outside and url in directory(f"{origin_of(scope)}/")

    def _follow(self, urls: Iterable[str], scope: str, links: PageLinks) -> Iterator[Request]:
        # A translation's links lead to more of it.
        switch, closed = this_visit().request.meta.get(meta.SWITCH), self.is_a_dead_end()
        for url in urls:
            if url in self._recent or self.narrows_out(url, scope):
                continue
            at_the_edge = self.one_link_outside and self._is_at_the_edge(url, scope)
            if not (at_the_edge or self._scopes.is_inside(url, scope)):
                continue
            marks = self.link_judge.about(url, links)
            if switch and carries(url, switch):
                marks |= {meta.SWITCH: switch, "dont_merge_cookies": True}
            if closed and meta.SKIP not in marks:
                marks = {meta.SKIP: Skip.NOFOLLOW.value}
            if request := self._link(url, scope, marks):
                yield request

    def _link(self, url: str, scope: str, marks: dict[str, Any]) -> Request | None:
        flags = {meta.SCOPE: scope, **marks}
        if not self._scopes.is_inside(url, scope):
            flags[meta.EDGE] = True
        try:
            request = Request(url, meta=flags, priority=_DOUBTED_PRIORITY * (meta.SAMPLE in flags))
        except ValueError:
            return None
        # Most links are known already, and are dropped by this before a Request is built. One that
        # is skipped here may yet be an ordinary link on another page.
        if meta.SKIP not in flags:
            self._recent.add(url)
        if not marks:
            self._scopes.found_page(scope)
        return self.as_the_user(request)

    def as_the_user(self, request: Request) -> Request:
        """With what the list of URLs gives for its site, such as a login."""
        if (logins := self.state.get("logins")) and (login := logins.get(origin_of(request.url))):
            request.headers["Authorization"] = login
        return request


def is_listed(visit: Visit) -> bool:
    """Whether it is a listed URL, or what one redirected to."""
    return visit.queued.page is not None and visit.queued.page.start


def _is_spelt_like_a_file(request: Request) -> bool:
    return bool(request.meta.get(meta.SAMPLE, [None])[0] == Skip.TYPE)


def _is_below_the_root(scope: str) -> bool:
    return scope != f"{origin_of(scope)}/"
