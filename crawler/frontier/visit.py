"""One attempt at a request, from the scheduler to the journal."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler import meta
from crawler.extract.page import Page
from crawler.frontier.requests import is_sitemap, variant_of
from crawler.frontier.ticket import Shell, Ticket
from crawler.frontier.turns import Turn
from crawler.outcomes import Outcome, Skip
from crawler.policy.values import Content
from crawler.rendering.steps import rendered_key
from crawler.store.archive_keys import Lookup, archive_key, lookup_for
from crawler.store.entries import Item, Known, Lead, Listing
from crawler.store.permission import Permission
from crawler.store.warc import Capture, Drawn
from crawler.transport.faults import Trouble
from crawler.transport.wire import Wire
from crawler.web.challenge import Judgement, Kind
from crawler.web.requesters import UNSEEN, Requester
from crawler.web.usage import Usage

if TYPE_CHECKING:
    from crawler.frontier.host import Host

OUR_CHOICE = (Skip.MAX_PAGES, Skip.NOT_ARCHIVED, Skip.DENIED, Skip.FORGOTTEN)


class Dismissed(IgnoreRequest):
    """Ends a URL with this outcome. Errbacks see it as any other IgnoreRequest."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Retry:
    not_before: float
    reason: str | None
    charged: bool = True
    """False where the fault was not the site's, so that the URL keeps all its attempts."""


@dataclass(frozen=True, slots=True)
class Receipt:
    """Where a response's body is in the archive."""

    record: str
    fetched_at: float
    checked_at: float
    user_agent: str


@dataclass(frozen=True, slots=True)
class Body:
    """A body once its Content-Encoding is undone."""

    content_hash: str
    length: int
    media_type: str
    encoding: str | None


@dataclass(eq=False)
class Visit:
    """The middlewares and pipelines each add what they see. It is committed as a whole."""

    ticket: Ticket
    host: Host
    request: Request
    began_at: float
    permission: Permission
    variant: bytes = field(init=False)

    # Decided by the scheduler.
    dismissal: Dismissed | None = None
    on_record: bool = False
    """The archive answers, and no request is sent."""
    replayed: bool = False
    """It answers with the site's last word, whatever the site may say today."""
    renders: bool = False
    """The page is to be rendered, which takes two visits: one to fetch it, and one to draw it."""
    shell: Shell | None = field(init=False)
    """In the second of those, what the first one got."""

    # From the downloader middlewares.
    task: asyncio.Task[Any] | None = None
    turn: Turn | None = None
    wire: Wire | None = None
    on_wire: Request | None = None
    """What is really sent, if that has keys in it."""
    proxied: bool = False
    drawn: Drawn | None = None
    captured: Capture | None = None
    screened: bool = False
    """The captured response has been searched for secrets."""
    archived_body: bytes | None = None
    """The body as the archive has it, if secrets were taken out of it there."""
    receipt: Receipt | None = None
    requester: Requester = UNSEEN
    conditional: bool = False
    unchanged: bool = False
    body: Body | None = None
    page: Page | None = None
    usage: Usage = field(default_factory=Usage)
    directives: Sequence[str] = ()
    """Of its robots meta tags and X-Robots-Tag."""
    withheld: str | None = None
    """Why neither its body nor an item of it may be kept."""
    trouble: Trouble | None = None
    judgement: Judgement = field(default_factory=lambda: Judgement(Kind.PAGE))
    worth_a_look: bool = False
    """Many pages redirect to where this one does."""
    asked: float | None = None
    """The wait that Retry-After asked for."""
    retry: Retry | None = None
    final: bool = True

    # From the engine, the spider and the pipelines.
    response: Response | None = None
    error: BaseException | None = None
    follow_up: Request | None = None
    skipped: str | None = None
    invalid: str | None = None
    faults: list[tuple[object, str]] = field(default_factory=list)
    """Items that the spider knows to be invalid, each with the reason."""
    objection: str | None = None
    """Why the whole source fails."""
    raised: bool = False
    items: list[Item] = field(default_factory=list)
    leads: list[Lead] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    content: Content | None = None
    """For the crawl policy."""
    provenance: dict[str, Any] | None = None
    awaits_downloads: bool = False
    abandoned: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.variant = variant_of(self.request)
        self.shell = self.ticket.shell

    @property
    def capture(self) -> Capture | None:
        """The exchange, as far as it may be archived."""
        whole = self.captured
        if whole is None or self.withheld is None or whole.refers_to:
            return whole
        return whole.without_body(whole.note or self.withheld)

    @capture.setter
    def capture(self, capture: Capture | None) -> None:
        self.captured = capture

    @property
    def online(self) -> bool:
        return self.dismissal is None and not self.on_record and self.shell is None

    @property
    def in_browser(self) -> bool:
        """It sends nothing itself, and waits for errands that need the slots."""
        return self.dismissal is None and not self.on_record and self.shell is not None

    @property
    def archive_key(self) -> bytes:
        return self._filed(archive_key(*self._asked))

    def lookup(self, *, offline: bool) -> Lookup:
        found = lookup_for(*self._asked, offline=offline)
        return replace(
            found, url_key=self._filed(found.url_key), format1=self._filed(found.format1)
        )

    def _filed(self, key: bytes) -> bytes:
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
    def for_sitemap(self) -> bool:
        return is_sitemap(self.request)

    @property
    def is_content(self) -> bool:
        """Whether usage signals apply to it. They do not to the files that speak to crawlers."""
        return not (self.for_robots or self.for_sitemap)

    @property
    def challenged(self) -> bool:
        return self.judgement.kind is Kind.CHALLENGE

    @property
    def failure(self) -> str | None:
        """For an errback: what went wrong, unless it is only a limit or a ban of ours."""
        if isinstance(self.error, Dismissed) and self.error.reason.startswith(OUR_CHOICE):
            return None
        return f"HTTP {self.response.status}" if self.response else str(self.trouble or self.error)

    @property
    def requested_url(self) -> str:
        return self.ticket.chain[0].url if self.ticket.chain else self.request.url

    @property
    def known(self) -> Known | None:
        """The last good answer to this very request, if the archive still has it."""
        known = self.ticket.page.known if self.ticket.page else None
        usable = known and known.variant == self.variant and self.ticket.trusts_archive
        return known if usable and self.request.method == "GET" and not self.shell else None

    @cached_property
    def repeats(self) -> Counter[bytes]:
        """How often this page has given each dont_filter request."""
        return Counter()

    @cached_property
    def masked_alike(self) -> dict[bytes, dict[bytes, int]]:
        """By the digest of a masked item, the place of each item that came to that."""
        return {}

    def is_to_be_drawn(self, response: Response) -> bool:
        has_page = self.page is not None and bool(response.body) and 200 <= response.status < 300
        return self.renders and self.shell is None and has_page

    def again(self, retry: Retry) -> Request:
        """For a middleware to return. The scheduler queues the ticket's own request again."""
        self.retry = retry
        return self.request


OPEN: dict[Request, Visit] = {}
CURRENT: ContextVar[Visit | None] = ContextVar("visit", default=None)


def visit_of(request: Request) -> Visit:
    try:
        return OPEN[request]
    except KeyError:
        raise IgnoreRequest(
            "this request did not pass the scheduler: use engine.crawl or engine.download_async"
        ) from None


def this_visit() -> Visit:
    """For callbacks and errbacks, which always run within one."""
    if (visit := current_visit()) is None:
        raise RuntimeError("this works only within a callback or an errback of a running crawl")
    return visit


def fail_source(reason: str) -> None:
    """Fails the source of the current page, however well its other pages go."""
    this_visit().objection = reason


def current_visit() -> Visit | None:
    """The page whose callback, or whose item, is being run."""
    visit = CURRENT.get()
    return None if visit is None or visit.done.is_set() else visit
