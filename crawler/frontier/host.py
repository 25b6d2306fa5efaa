"""A host and a source, while this worker has them in memory."""

from __future__ import annotations

import heapq
import itertools
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from crawler.base import meta
from crawler.frontier.queue_entry import QueueEntry
from crawler.rules.challenges.site_memory import SiteMemory
from crawler.rules.links.parameters import HostParameters
from crawler.rules.links.samples import Samples
from crawler.rules.sitemaps.spot_checks import SpotChecks
from crawler.rules.stand_ins.memory import StandInMemory
from crawler.rules.throttling.circuit_breaker import CircuitBreaker
from crawler.rules.throttling.host_delay import PaceRules
from crawler.rules.traps.budgets import SourceBudgets
from crawler.store.values.entries import HostId, HostRecord

if TYPE_CHECKING:
    from crawler.frontier.robots_cache import CachedFile

_Heap = list[tuple[float, int, QueueEntry]]
_order = itertools.count()


@dataclass(eq=False)
class ActiveSource:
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
    ledger: SourceBudgets = field(default_factory=SourceBudgets)


class HostQueue:
    """The head of a host's queue."""

    def __init__(self) -> None:
        self._robots: _Heap = []
        self._out_of_band: _Heap = []
        self._retries: _Heap = []
        self._fresh: _Heap = []
        self._parked: list[QueueEntry] = []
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
    def has_out_of_band(self) -> bool:
        return bool(self._robots or self._out_of_band) or any(t.out_of_band for t in self._parked)

    def put(self, queued: QueueEntry) -> None:
        if queued.page is None:
            for_robots = queued.request is not None and meta.ROBOTS in queued.request.meta
            heap = self._robots if for_robots else self._out_of_band
            heapq.heappush(heap, (queued.not_before, next(_order), queued))
        elif queued.not_before:
            heapq.heappush(self._retries, (queued.not_before, queued.page.id, queued))
        else:
            # A retry left from an earlier process goes last: it may be what ended that process.
            rank = math.inf if queued.attempts else -queued.page.priority
            heapq.heappush(self._fresh, (rank, queued.page.id, queued))

    def take(self, now: float, *, out_of_band_only: bool) -> QueueEntry | None:
        """The next one that may go now. `put` returns it to the same place."""
        waiting = [self._robots, self._out_of_band]
        if not out_of_band_only and not (self.prefer_fresh and self._fresh):
            waiting.append(self._retries)
        for heap in waiting:
            if heap and heap[0][0] <= now:
                return heapq.heappop(heap)[2]
        return heapq.heappop(self._fresh)[2] if self._fresh and not out_of_band_only else None

    def next_time(self, *, out_of_band_only: bool) -> float | None:
        heaps = self._heaps[: 2 if out_of_band_only else 3]
        return min((heap[0][0] for heap in heaps if heap), default=None)

    def park(self, queued: QueueEntry) -> None:
        """Sets it aside until its robots.txt is in."""
        self._parked.append(queued)

    def unpark(self) -> None:
        parked, self._parked = self._parked, []
        for queued in parked:
            self.put(queued)

    def stop_waiting(self) -> None:
        """Makes every retry due now."""
        self._retries = sorted((0.0, order, queued) for _, order, queued in self._retries)

    def drop_fresh(self) -> list[QueueEntry]:
        dropped, self._fresh = self._fresh, []
        return [queued for _, _, queued in dropped]

    def drop_out_of_band(self) -> list[QueueEntry]:
        self.unpark()
        dropped, self._robots, self._out_of_band = [*self._robots, *self._out_of_band], [], []
        return [queued for _, _, queued in dropped]

    @property
    def _heaps(self) -> tuple[_Heap, ...]:
        return (self._robots, self._out_of_band, self._retries, self._fresh)


@dataclass(eq=False)
class Host:
    """One host while it is active: its queue, its delay, its robots.txt and its circuit breaker."""

    id: HostId
    source: ActiveSource
    base_rules: PaceRules
    breaker: CircuitBreaker = field(default_factory=CircuitBreaker)
    spot_checks: SpotChecks = field(default_factory=SpotChecks)
    site_files: dict[str, CachedFile | None] = field(default_factory=dict)
    """By origin; None while its robots.txt is being fetched."""

    arrived: bool = False
    """Its source is leased to us, and its record was read under that lease."""
    record: HostRecord = field(default_factory=HostRecord)
    dirty: bool = False
    listed: bool = False
    crawl_delay: float = 0.0

    queue: HostQueue = field(default_factory=HostQueue)
    held: set[int] = field(default_factory=set)
    """The stored pages that are in `queue` or under way."""
    more: bool = False
    """The store may have pages that are not held."""
    stocked: int = 0
    """How many fresh queue entries it had after the last refill."""
    best_offer: float | None = None
    """The highest priority among the requests discovered since the last refill."""
    stale: bool = False
    """A sitemap has been read since the head was."""
    reloading: bool = False
    open_sitemaps: int = 0
    open_samples: int = 0

    downloading: int = 0
    suspended: int = 0
    """Downloads that wait for out-of-band requests, which alone may have their slots."""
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

    @cached_property
    def parameters(self) -> HostParameters:
        return HostParameters(self.record.session_names)

    @cached_property
    def samples(self) -> Samples:
        return Samples()

    @cached_property
    def stand_ins(self) -> StandInMemory:
        return StandInMemory(self.record.stand_ins)

    @property
    def engaged(self) -> bool:
        """Something is under way, or awaited, that only this object knows of."""
        return bool(self.open) or self.queue.has_out_of_band or None in self.site_files.values()

    @property
    def busy(self) -> bool:
        return bool(self.more or self.held or self.stale) or self.engaged

    def arrive(self, record: HostRecord) -> None:
        self.record, self.arrived = record, True
        for learned in ("memory", "stand_ins"):
            vars(self).pop(learned, None)

    def stored_record(self) -> str:
        if "memory" in vars(self):
            self.record.site_memory = self.memory.to_json()
        if "parameters" in vars(self):
            self.record.session_names = sorted(self.parameters.session_names)
        return self.record.to_json()
