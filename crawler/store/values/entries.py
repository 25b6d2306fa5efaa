"""The values that go into the store and come out of it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self
from zlib import crc32

from crawler.base.dataclass_values import values_of
from crawler.base.outcomes import Cause, Outcome, Reason, Skip
from crawler.rules.cache.requesters import Requester
from crawler.rules.throttling.host_delay import Pace
from crawler.rules.throttling.ip_backoff import IpBackoff
from crawler.store.values.permission import Permission
from crawler.urls.normalization import salted

PROVISIONAL_TRAP = "trap "
"""How the doubt begins of a page that was cut, and so never fetched."""
PROVISIONAL_STAND_IN = "stand-in "
"""How the doubt begins of a short page, which may prove to stand in for many."""
UNLINKED = "unlinked"
"""The handler of a page that was queued only because it is in the dataset."""


class HostId(NamedTuple):
    source: str
    name: str


@dataclass(slots=True)
class HostRecord:
    """What is known of a host from run to run, and to every job."""

    pace: Pace = field(default_factory=Pace)
    address: str | None = None
    answered: bool = False
    site_memory: str | None = None
    lastmod_lied_at: float | None = None
    session_names: list[str] = field(default_factory=list)
    stand_ins: dict[str, tuple[str, float]] = field(default_factory=dict)
    """By fingerprint: what kind of stand-in it is, and when that was proved."""

    def to_json(self) -> str:
        return json.dumps(self, default=values_of)

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        return cls(**{**values, "pace": Pace(**values["pace"])})


@dataclass(frozen=True, slots=True)
class RobotsCopy:
    host: HostId
    origin: str
    fetched_at: float
    record: str
    body: bytes | None
    """None where the site has no rules."""


@dataclass(slots=True)
class DiscoveredRequest:
    """A request that may be new to the run. The store decides."""

    host: HostId
    key: bytes
    url_key: bytes
    url: str
    request: str | None
    handler: str = ""
    """Stands for the callback and its arguments."""
    priority: int = 0
    depth: int = 0
    counted: bool = True
    start: bool = False
    listed: bool = False
    forced: bool = False
    volatile: bool = False
    parent: int | None = None
    linked_from: str | None = None
    """The source whose page gave it, if that is another one."""
    reopens: bool = False
    """A redirect back to an earlier URL of its own chain."""
    came_by: tuple[str, ...] = ()
    """The URLs that redirected to it."""
    skipped: str | None = None
    again: bool = False
    """It is to be fetched though the run has had it, unless it is still queued."""
    not_before: float = 0.0
    lineage: str | None = None
    serialize: Callable[[], tuple[str, bool]] | None = None
    """Gives `request` and `volatile`. It is put off, as a spider may yet change what it yielded."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request and its response, as WARC records."""

    record: str
    source: str
    key: bytes
    variant: bytes
    url: str
    at: float
    status: int
    final: bool
    challenged: bool
    latency: float | None
    gap: float
    asked: float | None
    refers_to: str | None
    ended: tuple[Outcome, str] | None
    """What became of the page, where the body is not whole and so cannot be read again."""
    permission: Permission
    user_agent: str
    data: bytes
    requester: Requester


class ItemState(StrEnum):
    HELD = "held"
    INVALID = "invalid"
    PUBLISHED = "published"
    COPY = "copy"
    """Published, but another member of its group is the one exported."""
    SUPERSEDED = "superseded"
    """Published, but its own run has since fetched the page again."""


RELEASED = (ItemState.PUBLISHED, ItemState.COPY, ItemState.SUPERSEDED)


class Dedupe(StrEnum):
    """Which documents count as one."""

    COPIES = "copies"
    """Those that are equal, or canonical, or near copies on different sources."""
    NEAR = "near"
    """Near copies on one source too."""
    NONE = "none"


@dataclass(frozen=True, slots=True)
class Sketch:
    """What a document's duplicates are found by."""

    corpus: str
    """Only documents of one corpus are compared."""
    digest: bytes
    """Of its normal text."""
    claim: bytes
    """Of its canonical URL, or else its own."""
    signature: bytes
    dedupe: Dedupe = Dedupe.COPIES


@dataclass(frozen=True, slots=True)
class Item:
    identity: bytes
    sketch: Sketch | None
    rank: int
    valid: bool
    checked_at: float
    fields_hash: bytes
    digest: bytes
    data: bytes
    keyless: bool = False
    """The commit numbers it among the run's equal items from its URL, so that each is kept."""
    group: bytes | None = None
    """Of an item from start(), which a resume gives again; or of products that agree."""
    citation: bytes | None = None
    """A digest of its URL and its terms of use."""
    family: bytes | None = None
    """Of a product, what its key would make its identity. `identity` is then only its address."""
    own_page: bytes | None = None
    """Of a product from a catalogue, the key of its own page, to which it is to belong."""


FROM_A_CATALOGUE = 2**61
"""Added to the rank of such a product."""


def keyed_rank(url: str, place: int) -> int:
    """The shortest URL comes first, then always the same of those, then the page's first row."""
    return (
        min(len(url), 2**16) << 44 | crc32(ascii(url).encode()) >> 8 << 20 | min(place, 2**20 - 1)
    )


def keyed_identity(source: str, key: str) -> bytes:
    return hashlib.blake2b(f"key of {source}:{key}".encode(), digest_size=16).digest()


def keyless_identity(url_key: bytes, fields_hash: bytes, number: int = 0) -> bytes:
    """Of an item with no key: its page, its fields, and how many equal ones came before it."""
    page = salted(url_key, number) if number else url_key
    return hashlib.blake2b(f"{page.hex()}:{fields_hash.hex()}".encode(), digest_size=16).digest()


def line_digest(line: bytes) -> bytes:
    return hashlib.blake2b(line, digest_size=16).digest()


@dataclass(frozen=True, slots=True)
class LastResponse:
    """A URL's last good response."""

    variant: bytes
    record: str
    etag: bytes | None
    last_modified: bytes | None
    checked_at: float
    content_hash: str
    items_hash: bytes
    lastmod: str | None
    readings: str | None = None
    """The exchange with which what was read from the body is archived."""


@dataclass(frozen=True, slots=True)
class Listing:
    """A sitemap's word on a URL."""

    source: str
    url_key: bytes
    lastmod: str


@dataclass(slots=True)
class CommitEntry:
    """All that one attempt at a page adds to the store. It is committed whole or not at all."""

    host: HostId
    page: int | None = None
    url_key: bytes = b""
    outcome: Outcome = Outcome.PENDING
    reason: Reason | None = None
    attempts: int = 0
    not_before: float = 0.0
    status: int | None = None
    size: int | None = None
    fetched: bool = False
    """It counts towards its source's `max_pages`."""
    exchange: Exchange | None = None
    license_records: list[str] = field(default_factory=list)
    """Of the licences that it was judged by, also in a replay, which has no exchange."""
    items: list[Item] = field(default_factory=list)
    discovered: list[DiscoveredRequest] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    known: LastResponse | None = None
    spoils_known: bool = False
    private: bool = False
    """What it says of its URL is for this job alone."""
    objection: str | None = None
    """Why its whole source fails."""
    provisional: str | None = None
    place: str | None = None
    """For a redirect, the doubt that pages have which were redirected to it."""
    bounces: bool = False
    confirms: str | None = None
    """The host's pages with this doubt are to be redone."""
    passed_over: int = 0
    """How many of its items and requests the user's own components have dropped, though sound."""
    scope: str | None = None
    """For a listed URL, the folder that the walk took it to mean."""
    suspect: bool = False
    """An earlier process died while reading the page."""

    @property
    def reason_kind(self) -> Skip | Cause | None:
        return self.reason.kind if self.reason else None

    @property
    def redirect_target(self) -> str | None:
        return self.reason.redirect_target if self.reason else None


@dataclass(frozen=True, slots=True)
class Extractor:
    """The schema of one kind of item, and the code that fills it."""

    model: str
    version: str
    fingerprint: str
    parts: dict[str, str]


class WalkReach(StrEnum):
    SCOPE = "scope"
    ONE_LINK_OUTSIDE = "one link outside"


@dataclass(slots=True)
class Batch:
    """One commit."""

    entries: list[CommitEntry] = field(default_factory=list)
    discovered: list[DiscoveredRequest] = field(default_factory=list)
    hosts: dict[HostId, str] = field(default_factory=dict)
    ledgers: dict[str, str] = field(default_factory=dict)
    """By source."""
    robots: list[RobotsCopy] = field(default_factory=list)
    ip_backoffs: list[IpBackoff] = field(default_factory=list)
    extractors: list[Extractor] = field(default_factory=list)
    field_types: dict[str, str] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    levels: set[str] = field(default_factory=set)
    """The counters that are not summed over a run's workers."""
    session: str | None = None
    session_before: str = "{}"
    walk: WalkReach | None = None
    """Set if the pages of the dataset that no link leads to are to be asked for."""
    recrawls: bool = False
    """The run may fetch a page many times."""
