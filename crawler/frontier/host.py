"""A host and a source, while this worker has them in memory."""

from __future__ import annotations

import heapq
import itertools
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from crawler.base import meta
from crawler.frontier.queue_entry import Ticket
from crawler.rules.challenges.site_memory import SiteMemory
from crawler.rules.sitemaps.spot_checks import SpotChecks
from crawler.rules.throttling.circuit_breaker import Patience
from crawler.rules.throttling.host_delay import PaceRules
from crawler.rules.traps.budgets import Ledger
from crawler.store.values.entries import HostId, HostRecord

if TYPE_CHECKING:
    from crawler.frontier.robots_cache import Permit

_Heap = list[tuple[float, int, Ticket]]
_order = itertools.count()


@dataclass(eq=False)
class Source:
    name: str
    hosts: set[Host] = field(default_factory=set)
    leased_at: float | None = None
    taken_over: bool = False
    served: bool = False
    """A request has gone out under this lease."""
    yielding: bool = False
    """Another worker waits for the lease, so nothing more is sent."""
    fetched: int | None = None
    undecided: int = 0
    """Pages counted in `fetched` that may yet turn out to be redirects."""
    ledger: Ledger = field(default_factory=Ledger)


class Tickets:
    """The head of a host's queue."""

    def __init__(self) -> None:
        self._robots: _Heap = []
        self._errands: _Heap = []
        self._retries: _Heap = []
        self._fresh: _Heap = []
        self._parked: list[Ticket] = []
        self.prefer_fresh = False
        """Set after a retry fails, so that a few bad pages do not speak for the whole host."""

    def __len__(self) -> int:
        return sum(map(len, self._heaps)) + len(self._parked)

    @property
    def lowest_priority(self) -> float | None:
        return -max(self._fresh)[0] if self._fresh else None

    @property
    def fresh(self) -> int:
        return len(self._fresh) + len(self._parked)

    @property
    def has_errands(self) -> bool:
        return bool(self._robots or self._errands) or any(t.errand for t in self._parked)

    def put(self, ticket: Ticket) -> None:
        if ticket.page is None:
            for_robots = ticket.request is not None and meta.ROBOTS in ticket.request.meta
            heap = self._robots if for_robots else self._errands
            heapq.heappush(heap, (ticket.not_before, next(_order), ticket))
        elif ticket.not_before:
            heapq.heappush(self._retries, (ticket.not_before, ticket.page.id, ticket))
        else:
            # A retry left from an earlier process goes last: it may be what ended that process.
            rank = math.inf if ticket.attempts else -ticket.page.priority
            heapq.heappush(self._fresh, (rank, ticket.page.id, ticket))

    def take(self, now: float, *, errands_only: bool) -> Ticket | None:
        """The next one that may go now. `put` returns it to the same place."""
        waiting = [self._robots, self._errands]
        if not errands_only and not (self.prefer_fresh and self._fresh):
            waiting.append(self._retries)
        for heap in waiting:
            if heap and heap[0][0] <= now:
                return heapq.heappop(heap)[2]
        return heapq.heappop(self._fresh)[2] if self._fresh and not errands_only else None

    def next_time(self, *, errands_only: bool) -> float | None:
        heaps = self._heaps[: 2 if errands_only else 3]
        return min((heap[0][0] for heap in heaps if heap), default=None)

    def park(self, ticket: Ticket) -> None:
        """Sets it aside until its robots.txt is in."""
        self._parked.append(ticket)

    def unpark(self) -> None:
        parked, self._parked = self._parked, []
        for ticket in parked:
            self.put(ticket)

    def stop_waiting(self) -> None:
        """Makes every retry due now."""
        self._retries = sorted((0.0, order, ticket) for _, order, ticket in self._retries)

    def drop_fresh(self) -> list[Ticket]:
        dropped, self._fresh = self._fresh, []
        return [ticket for _, _, ticket in dropped]

    def drop_errands(self) -> list[Ticket]:
        self.unpark()
        dropped, self._robots, self._errands = [*self._robots, *self._errands], [], []
        return [ticket for _, _, ticket in dropped]

    @property
    def _heaps(self) -> tuple[_Heap, ...]:
        return (self._robots, self._errands, self._retries, self._fresh)


@dataclass(eq=False)
class Host:
    id: HostId
    source: Source
    base_rules: PaceRules
    patience: Patience = field(default_factory=Patience)
    spot_checks: SpotChecks = field(default_factory=SpotChecks)
    permits: dict[str, Permit | None] = field(default_factory=dict)
    """By origin; None while its robots.txt is being fetched."""

    arrived: bool = False
    """Its source is leased to us, and its record was read under that lease."""
    record: HostRecord = field(default_factory=HostRecord)
    dirty: bool = False
    listed: bool = False
    crawl_delay: float = 0.0

    tickets: Tickets = field(default_factory=Tickets)
    held: set[int] = field(default_factory=set)
    """The stored pages that are in `tickets` or under way."""
    more: bool = False
    """The store may have pages that are not held."""
    stocked: int = 0
    """How many fresh tickets it had after the last refill."""
    best_offer: float | None = None
    """The highest priority among leads since the last refill."""
    stale: bool = False
    """A sitemap has been read since the head was."""
    reloading: bool = False
    open_sitemaps: int = 0

    downloading: int = 0
    open: int = 0
    idle_since: float | None = None
    wake_at: float | None = None
    postponed_until: float | None = None

    @property
    def rules(self) -> PaceRules:
        if self.crawl_delay <= self.base_rules.floor:
            return self.base_rules
        return replace(self.base_rules, floor=self.crawl_delay)

    @cached_property
    def memory(self) -> SiteMemory:
        return SiteMemory.from_json(self.record.site_memory)

    @property
    def engaged(self) -> bool:
        """Something is under way, or awaited, that only this object knows of."""
        return bool(self.open) or self.tickets.has_errands or None in self.permits.values()

    @property
    def busy(self) -> bool:
        return bool(self.more or self.held or self.stale) or self.engaged

    def arrive(self, record: HostRecord) -> None:
        self.record, self.arrived = record, True
        vars(self).pop("memory", None)

    def stored_record(self) -> str:
        if "memory" in vars(self):
            self.record.site_memory = self.memory.to_json()
        return self.record.to_json()
