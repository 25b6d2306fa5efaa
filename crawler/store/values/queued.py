"""A pending page as a refill gives it, with what earlier runs know of its URL."""

from dataclasses import dataclass
from typing import NamedTuple

from crawler.rules.cache.requesters import Requester
from crawler.store.values.entries import LastResponse


class Place(NamedTuple):
    """Where stored bytes were when the index was read. Another job may since have moved them."""

    path: str
    position: int
    length: int


class IndexedExchange(NamedTuple):
    """An exchange's row in the index. It begins with its `Place`."""

    path: str
    position: int
    length: int
    record: str
    at: float
    url: str
    permission: str
    user_agent: str
    ended: str | None
    final: bool
    requester: str | None
    imported_for: str | None


@dataclass(frozen=True, slots=True)
class Queued:
    """A pending page."""

    id: int
    key: bytes
    url_key: bytes
    request: str
    priority: int
    counted: bool
    start: bool
    volatile: bool
    attempts: int
    not_before: float
    crash_count: int
    """How many processes died while reading it, of whatever cause."""
    bounces: bool
    reason: str | None
    known: LastResponse | None
    listed_lastmod: str | None
    had_record: bool = False
    """It gave a record in its source's baseline."""
    parent: int | None = None
    lineage: str | None = None
    known_exchange: IndexedExchange | None = None
    """That of the response that is `known`, so that a 304 needs no query of its own."""
    document: Place | None = None
    """The job's newest document from it, if it has readings, which leave that text out."""
    known_privately: bool = False
    """`known` comes from this job's own row, and not from the one that all jobs share."""
    crashes: int = 0
    """How many processes it was seen to end."""
    crash_cause: str | None = None
    replay: str | None = None
    """What the page answered before its run began again, as `runs.rewinding` wrote it."""
    confirmed_at: float | None = None
    """When the items that it has in the dataset were last checked, if it has any."""
    missed_runs: int = 0
    """The job's earlier crawls that began after that. At most two are counted."""

    @property
    def known_for(self) -> Requester | None:
        """Who asked for the response that is `known`. None if format 1 stored it."""
        stored = self.known_exchange and self.known_exchange.requester
        return Requester.from_json(stored) if stored else None
