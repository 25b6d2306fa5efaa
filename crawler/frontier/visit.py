"""One attempt at a request, from the scheduler to the commit.

A visit has three parts, which are filled in one after another: the request as the scheduler
admitted it (`Visit` itself), the `Download`, and the `Result`. `visit_outcome` turns them into the
one entry that is committed.
"""

from __future__ import annotations

import asyncio
import json
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler.base import meta
from crawler.base.outcomes import Outcome, Reason, Skip
from crawler.extract.readings import Readings
from crawler.frontier.download import Download, Retry
from crawler.frontier.parse_slots import ParseSlot
from crawler.frontier.queue_entry import QueueEntry, Shell
from crawler.frontier.render_requests import rendered_key
from crawler.frontier.request_serializer import is_sitemap, variant_of
from crawler.frontier.result import Result
from crawler.rules.changes.discontinued import says_discontinued
from crawler.rules.stand_ins.memory import is_in_grace
from crawler.store.archive.keys import Lookup, archive_key, lookup_for
from crawler.store.values.entries import LastResponse
from crawler.store.values.permission import Permission
from crawler.store.values.queued import IndexedExchange
from crawler.urls.normalization import route_of

if TYPE_CHECKING:
    from crawler.frontier.host import Host

OUR_CHOICE = (Skip.MAX_PAGES, Skip.NOT_ARCHIVED, Skip.DENIED, Skip.FORGOTTEN)


class RequestSkipped(IgnoreRequest):
    """Ends a URL with this outcome. Errbacks see it as any other IgnoreRequest."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome
        self.reason = Reason(reason)


@dataclass(eq=False)
class Visit:
    """A request that the scheduler has handed out. Only the frontier writes these fields.

    A downloader middleware finds it with `Middleware.visit_of(request)`, and a callback or a
    pipeline with `current_visit()`. `permission` alone is amended later, by what the page or its
    archived copy says.
    """

    queued: QueueEntry
    host: Host
    request: Request
    began_at: float
    permission: Permission
    variant: bytes = field(init=False)

    skip_error: RequestSkipped | None = None
    on_record: bool = False
    """The archive answers, and no request is sent."""
    replayed: bool = False
    """It answers with the newest archived response, however old: `reparse` or the HTTP cache."""
    renders: bool = False
    """The page is to be rendered, which takes two visits: one to fetch it, and one for the browser.
    """
    shell: Shell | None = field(init=False)
    """In the second of those, the HTML as the site sent it, before any script has run."""

    download: Download = field(default_factory=Download)
    result: Result = field(default_factory=Result)

    parse_slot: ParseSlot | None = None
    awaits_downloads: bool = False
    lends_slot: int = 0
    """How many out-of-band requests a downloader middleware awaits for it."""
    has_landed: bool = False
    task: asyncio.Task[Any] | None = None
    """The one in which its callback or a pipeline last ran."""
    abandoned: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.variant = variant_of(self.request)
        self.shell = self.queued.shell

    @property
    def online(self) -> bool:
        """Whether a request is really sent to the site."""
        return self.skip_error is None and not self.on_record and self.shell is None

    @property
    def in_browser(self) -> bool:
        """It sends nothing itself, and waits for out-of-band requests that need the slots."""
        return self.skip_error is None and not self.on_record and self.shell is not None

    @property
    def archive_key(self) -> bytes:
        return self._stored_key(archive_key(*self._asked))

    def lookup(self, *, offline: bool) -> Lookup:
        found = lookup_for(*self._asked, offline=offline)
        return replace(
            found,
            unredacted=self._stored_key(found.unredacted),
            format1=self._stored_key(found.format1),
        )

    def _stored_key(self, key: bytes) -> bytes:
        return key if self.shell is None else rendered_key(key, self.request)

    @property
    def _asked(self) -> tuple[str, str, bytes, str]:
        request = self.request
        content_type = (request.headers.get("Content-Type") or b"").decode("latin-1")
        return request.method, request.url, request.body, content_type

    @property
    def for_robots(self) -> bool:
        return meta.ROBOTS in self.request.meta

    @property
    def for_terms(self) -> bool:
        """Whether it is for robots.txt, tdmrep.json or a licence."""
        return self.for_robots or meta.LICENSE in self.request.meta

    @property
    def for_sitemap(self) -> bool:
        return is_sitemap(self.request)

    @property
    def is_content(self) -> bool:
        """Whether usage signals apply to it. They do not to the files that speak to crawlers."""
        return not (self.for_terms or self.for_sitemap or meta.CERTIFICATE in self.request.meta)

    @property
    def is_unproven_sample(self) -> bool:
        """Whether it is a link that may be no page at all, and has never given an item."""
        page, given = self.queued.page, self.request.meta
        if page is None or not page.counted or page.confirmed_at is not None:
            return False
        return meta.SAMPLE in given or "=" in given.get(meta.SWITCH, "")

    @property
    def earlier_answer(self) -> tuple[str, float, bool] | None:
        """In a run that has begun again: the record, its time, and whether a 304 brought it."""
        page = self.queued.page
        if page is None or page.replay is None or not self.queued.trusts_archive:
            return None
        found = json.loads(page.replay).get(self.archive_key.hex())
        return tuple(found) if found else None

    @property
    def says_its_record_is_gone(self) -> bool:
        page, html = self.queued.page, self.download.page
        may_be_gone = page and page.had_record and not self.has_the_same_body
        return bool(may_be_gone and html and says_discontinued(html))

    @property
    def has_the_same_body(self) -> bool:
        """As the last good answer to this request."""
        known, body = self.known, self.download.body
        return bool(known and body and known.content_hash == body.content_hash)

    @property
    def has_recent_items(self) -> bool:
        """Whether the dataset has a version of the page that a stand-in is not to replace."""
        page = self.queued.page
        if page is None or not page.confirmed_at:
            return False
        return is_in_grace(self.began_at - page.confirmed_at, page.missed_runs)

    @property
    def url(self) -> str:
        """The page's own. It has a fragment only if that chooses what the browser renders."""
        url = self.request.url
        return url.partition("#")[0] + (route_of(url) if self.renders else "")

    @property
    def failure(self) -> str | None:
        """For an errback: what went wrong, unless it is only a limit or a ban of ours."""
        if (
            isinstance(self.download.exception, RequestSkipped)
            and self.download.exception.reason.kind in OUR_CHOICE
        ):
            return None
        return (
            f"HTTP {self.download.response.status}"
            if self.download.response
            else str(self.download.error or self.download.exception)
        )

    @property
    def requested_url(self) -> str:
        return self.queued.chain[0].url if self.queued.chain else self.request.url

    @property
    def known(self) -> LastResponse | None:
        """The last good answer to this very request, if the archive still has it."""
        known = self.queued.page.known if self.queued.page else None
        usable = known and known.variant == self.variant and self.queued.trusts_archive
        return known if usable and self.request.method == "GET" and not self.shell else None

    @property
    def known_exchange(self) -> IndexedExchange | None:
        """Where the archive had the page's last good answer when the page was queued."""
        return self.queued.page.known_exchange if self.queued.page else None

    def is_to_be_rendered(self, response: Response) -> bool:
        has_page = (
            self.download.page is not None and bool(response.body) and 200 <= response.status < 300
        )
        return self.renders and self.shell is None and has_page

    def release(self) -> None:
        """Lets go of its large parts, and of what refers back to it, once it is finished.

        Timers and open connections hold on to it through their context, and a cycle would wait for
        the garbage collector. Either would keep hundreds of bodies in memory.
        """
        download = self.download
        download.page = download.captured = download.wire = None
        download.readings = download.stored_readings = download.task = self.task = None
        if self.queued.page is not None:
            download.response = download.exception = download.archived_body = None
            self.result = Result()
        elif download.retry is None:
            # Whoever awaits it has yet to read its response.
            self.queued.out_of_band = None

    def again(self, retry: Retry) -> Request:
        """For a middleware to return. The scheduler queues the queue entry's own request again."""
        self.download.retry = retry
        return self.request


# Scrapy gives a pipeline nothing but the item, so the visit goes with the task's context.
CURRENT: ContextVar[Visit | None] = ContextVar("visit", default=None)
DOWNLOADING: ContextVar[Visit | None] = ContextVar("download", default=None)
"""The visit that the downloader middlewares are at work on."""


def this_visit() -> Visit:
    """For callbacks and errbacks, which always run within one."""
    if (visit := current_visit()) is None:
        raise RuntimeError("this works only within a callback or an errback of a running crawl")
    return visit


def fail_source(reason: str) -> None:
    """Fails the source of the current page, however well its other pages go."""
    this_visit().result.objection = reason


def current_visit() -> Visit | None:
    """The page whose callback, or whose item, is being run."""
    visit = CURRENT.get()
    return None if visit is None or visit.done.is_set() else visit


def current_readings() -> Readings:
    """Those that are kept for the current page's next visit, or else a set that nobody keeps."""
    kept = visit.download.readings if (visit := current_visit()) else None
    return kept.values if kept else Readings()
