"""What the downloader middlewares learn about one attempt at a request."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from scrapy import Request
from scrapy.http import Response

from crawler.base.outcomes import Outcome
from crawler.downloader.errors import DownloadError
from crawler.downloader.wire import Wire
from crawler.extract.page import Page
from crawler.extract.readings import Readings
from crawler.redaction.redact import redact_url
from crawler.rules.cache.requesters import UNSEEN, Requester
from crawler.rules.challenges.detection import PageKind, PageVerdict
from crawler.rules.robots.rsl import UNSTATED, Licensing
from crawler.rules.robots.usage_signals import Usage
from crawler.store.archive.readings import StoredReadings
from crawler.store.archive.warc import Capture, RenderedFrom
from crawler.store.values.entries import LastResponse


@dataclass(frozen=True, slots=True)
class Retry:
    """Has the scheduler queue the same request again."""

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
    imported: bool = False


@dataclass(frozen=True, slots=True)
class Body:
    """A body once its Content-Encoding is undone."""

    content_hash: str
    length: int
    media_type: str
    encoding: str | None


@dataclass(slots=True)
class KeptReadings:
    """What is read from a body, to be archived for the next time that it is the same."""

    values: Readings
    stamp: str
    """Stands for the body, its URL and the code that reads it."""
    record: str | None
    """The exchange that they came from, if they are from an earlier visit."""
    text: str | None = None
    """That of the page's document, as it is stored."""


@dataclass(eq=False, slots=True)
class Download:
    """The second part of a visit. Only the downloader middlewares and the frontier write to it.

    The fields are in the order in which they are set. Each comment names the module in
    `middlewares/` that sets those below it.
    """

    # admission
    task: asyncio.Task[Any] | None = None
    # cookies
    keeps_cookies: bool = True
    """Whether the cookies that its response sets may change the session."""
    # replay
    requester: Requester = UNSEEN
    last_response: LastResponse | None = None
    """The last good answer to this very requester."""
    conditional: bool = False
    unchanged: bool = False
    """The body is the archive's, after a 304 or by a sitemap's `lastmod`."""
    # render
    rendered: RenderedFrom | None = None
    # addresses
    wire: Wire | None = None
    proxied: bool = False
    # api_keys
    on_wire: Request | None = None
    """What is really sent, if that has keys in it."""
    # archive, or replay where the archive answers
    captured: Capture | None = None
    receipt: Receipt | None = None
    error: DownloadError | None = None
    # readings
    stored_readings: StoredReadings | None = None
    readings: KeptReadings | None = None
    # decoding
    body: Body | None = None
    page: Page | None = None
    # secret_echoes
    screened: bool = False
    """The captured response has been searched for secrets."""
    archived_body: bytes | None = None
    """The body as the archive has it, if secrets were taken out of it there."""
    # licenses, or the scheduler where the licence that robots.txt names keeps it from being sent
    licensing: Licensing = UNSTATED
    licenses: Sequence[str] = ()
    """The URLs of those that the response states for people to read."""
    # usage
    usage: Usage = field(default_factory=Usage)
    directives: Sequence[str] = ()
    """Of its robots meta tags and X-Robots-Tag."""
    withheld: str | None = None
    """Why neither its body nor an item of it may be kept."""
    # challenge, stand_ins, challenge_redirects
    judgement: PageVerdict = field(default_factory=lambda: PageVerdict(PageKind.PAGE))
    stand_in_ends: Outcome | None = None
    """For a stand-in, the URL's outcome if it gives nothing better."""
    worth_a_look: bool = False
    """Many pages redirect to where this one does."""
    # throttle
    asked: float | None = None
    """The wait that Retry-After asked for."""
    # retry, and any other through `Visit.again`
    retry: Retry | None = None
    final: bool = True
    """False for an answer that does not stand as the site's last word, such as a 503."""

    # How the downloader ended, which the frontier notes. At most one is set.
    response: Response | None = None
    exception: BaseException | None = None
    follow_up: Request | None = None
    """The target of a redirect."""

    @property
    def capture(self) -> Capture | None:
        """The exchange, as far as it may be archived."""
        whole = self.captured
        if whole is None or self.withheld is None or whole.refers_to:
            return whole
        return whole.without_body(whole.note or self.withheld)

    @property
    def license_urls(self) -> list[str]:
        """Sorted, so that a page which only reorders them has not changed."""
        return sorted({*map(redact_url, self.licenses), *self.licensing.urls})

    @property
    def challenged(self) -> bool:
        return self.judgement.kind is PageKind.CHALLENGE
