"""Which hosts are in memory, and their leases. The rest of the frontier is in the store."""

from collections import OrderedDict
from collections.abc import Callable, Iterable

from crawler.frontier.host import ActiveSource, Host
from crawler.frontier.queue_entry import QueueEntry
from crawler.frontier.recent_set import RecentSet
from crawler.frontier.robots_cache import CachedFile
from crawler.rules.retries import RetryRules
from crawler.rules.throttling.circuit_breaker import CircuitBreaker
from crawler.rules.throttling.host_delay import PaceRules
from crawler.rules.traps.budgets import SourceBudgets
from crawler.store.cluster.leases import Grant
from crawler.store.refill import Arrival, Refill, RefillRequest, Want
from crawler.store.values.entries import Batch, HostId, RobotsCopy

MAX_HOSTS = 4096
_MAX_NEW_HOSTS = 512
_ALL_HEADS = 32_768
_MAX_HEAD = 256
_LINGER = 1.0
_LONG_WAIT = 30.0
# A lease that another job waits for is kept for a short turn, or longer if it has been no use yet.
_TURN, _UNUSED_TURN = 1.5, 10.0
_REMEMBERED_BREAKERS = 20_000


class ActiveHosts:
    """The hosts and sources that this worker holds in memory, each with the head of its queue.

    After each commit it takes in the store's `Refill`. For the next one it says which hosts need
    more pages, and which leases it gives back.
    """

    def __init__(
        self,
        rules: Callable[[str], PaceRules],
        adopt_robots: Callable[[Host, RobotsCopy], None],
        wake: Callable[[Host], None],
        lease: float,
        retry: RetryRules,
    ) -> None:
        self._lease, self._retry = lease, retry
        self._rules, self._adopt_robots, self._wake = rules, adopt_robots, wake
        self.hosts: dict[HostId, Host] = {}
        self._sources: dict[str, ActiveSource] = {}
        self._touched: set[Host] = set()
        self._strays: set[str] = set()
        self._breakers: OrderedDict[HostId, tuple[CircuitBreaker, dict[str, CachedFile | None]]] = (
            OrderedDict()
        )
        self._met: RecentSet[str] = RecentSet()
        self._swept_at = 0.0
        self.leases_good_until = 0.0
        self.awaits_lease = False
        self.wants_hosts = True

    @property
    def head_size(self) -> int:
        return min(_MAX_HEAD, _ALL_HEADS // max(len(self.hosts), 1))

    def host(self, id: HostId) -> Host:
        if (host := self.hosts.get(id)) is None:
            source = self._sources.get(id.source) or ActiveSource(id.source)
            self._sources[id.source] = source
            host = self.hosts[id] = Host(id, source, self._rules(id.name))
            if id in self._breakers:
                host.breaker, host.site_files = self._breakers.pop(id)
            source.hosts.add(host)
        self._touched.add(host)
        return host

    def touch(self, host: Host) -> None:
        """Has the host looked at for the next commit."""
        self._touched.add(host)

    def may_send(self, host: Host, now: float) -> bool:
        return host.arrived and now <= self.leases_good_until

    def is_hungry(self, host: Host) -> bool:
        low = host.queue.fresh <= self.head_size // 2 and len(host.held) < 4 * self.head_size
        in_use = host.queue.fresh < max(host.stocked, 1)
        return host.stale or (host.more and low and in_use)

    def ask(
        self, batch: Batch, now: float, backlog: int, *, closing: bool = False
    ) -> RefillRequest:
        """Adds the changed host records to the batch, and says what is needed after it.

        `backlog` is the number of hosts that could go now, if there were a slot for them.
        """
        self._expect(batch)
        hosts: Iterable[Host] = self._touched
        if closing or now - self._swept_at >= _LINGER / 2:
            hosts, self._swept_at = list(self.hosts.values()), now
        self._touched = set()
        ask = RefillRequest(
            release=list(self._strays - self._sources.keys()),
            head_size=self.head_size,
            closing=closing,
        )
        self._strays.clear()
        for host in hosts:
            if self.hosts.get(host.id) is host:
                self._review(host, batch, ask, now, closing)
        self.awaits_lease, ask.load = bool(ask.enter), len(self._sources)
        if not closing:
            ask.vacancies = max(0, min(MAX_HOSTS - len(self.hosts), _MAX_NEW_HOSTS - backlog))
        self.wants_hosts = ask.vacancies > 0
        return ask

    def receive(self, refill: Refill, asked_at: float, now: float) -> None:
        self.leases_good_until = asked_at + self._lease / 2
        for id in refill.claimed:
            self.host(id)
        for id in refill.listed:
            self.hosts[id].listed = True
        for id, arrival in refill.arrivals.items():
            self._arrive(self.hosts[id], arrival, now)
        for id, head in refill.heads.items():
            host = self.hosts[id]
            host.more, host.reloading = head.more, False
            for page in head.pages:
                if page.id not in host.held:
                    host.held.add(page.id)
                    host.queue.put(QueueEntry.of(page, now, self._retry))
            host.stocked = host.queue.fresh
            self._wake(host)
        for id in refill.stirred:
            if id in self.hosts:
                self.host(id).more = True
        if refill.held is not None:
            self._audit(refill.held, now)

    def weigh(self, refill: Refill, min_success: float) -> None:
        """Leaves alone the failing hosts whose sources can no longer pass."""
        for id, outlook in refill.outlooks.items():
            self.hosts[id].breaker.weigh(outlook, min_success)
            self._wake(self.hosts[id])

    def _expect(self, batch: Batch) -> None:
        """The batch's discovered requests will be in the store by the time that queues are read."""
        for candidate in (
            *batch.discovered,
            *(candidate for entry in batch.entries for candidate in entry.discovered),
        ):
            if candidate.skipped is None and (host := self.hosts.get(candidate.host)):
                host.more = True
                host.best_offer = max(candidate.priority, host.best_offer or candidate.priority)
                self._touched.add(host)
        for entry in batch.entries:
            if (entry.confirms or entry.place) and (host := self.hosts.get(entry.host)):
                host.more = True

    def _review(
        self, host: Host, batch: Batch, ask: RefillRequest, now: float, closing: bool
    ) -> None:
        self._save(host, batch)
        wake_at = (host.postponed_until or 0.0) if closing else self._leaves_until(host, now)
        if wake_at is not None:
            self._drop(host, ask, wake_at)
            return
        source = host.source
        if source.yielding and not any(other.downloading for other in source.hosts):
            for other in source.hosts:
                self._save(other, batch)
            self._lose(source)
            ask.release.append(source.name)
        if not host.arrived:
            ask.enter.append(host.id)
            self._touched.add(host)
        if host.breaker.wants_outlook:
            ask.failing.append(host.id)
        if want := self._want(host):
            ask.refill[host.id] = want

    def _save(self, host: Host, batch: Batch) -> None:
        if host.dirty and host.arrived:
            batch.hosts[host.id] = host.stored_record()
        host.dirty = False
        if (ledger := host.source.ledger).changed:
            batch.ledgers[host.source.name], ledger.changed = ledger.to_json(), False

    def _leaves_until(self, host: Host, now: float) -> float | None:
        """When the host will be of use again, if it is to leave memory now."""
        if host.busy:
            host.idle_since = None
        elif host.idle_since is None:
            host.idle_since = now
        if host.engaged:
            return None
        full = len(self.hosts) >= MAX_HOSTS
        if host.idle_since is not None and (full or now - host.idle_since >= _LINGER):
            return 0.0
        if full and host.wake_at and host.wake_at - now > _LONG_WAIT:
            return host.wake_at
        return host.postponed_until

    def _want(self, host: Host) -> Want | None:
        offer, host.best_offer = host.best_offer, None
        lowest = host.queue.lowest_priority if offer is not None else None
        outbid = offer is not None and lowest is not None and offer > lowest
        if host.stale or (outbid and len(host.held) >= 2 * self.head_size):
            host.held -= {t.page.id for t in host.queue.drop_fresh() if t.page}
            host.stale, host.reloading = False, True
        elif not (outbid or self.is_hungry(host)):
            return None
        return Want(frozenset(host.held), max(self.head_size - host.queue.fresh, 8))

    def _drop(self, host: Host, ask: RefillRequest, wake_at: float) -> None:
        ask.leave[host.id] = wake_at
        del self.hosts[host.id]
        host.arrived = False
        host.source.hosts.discard(host)
        if not host.source.hosts:
            del self._sources[host.source.name]
            ask.release.append(host.source.name)
        closed: dict[str, CachedFile | None] = {
            o: p for o, p in host.site_files.items() if p and p.closed
        }
        if closed or host.breaker != CircuitBreaker():
            self._breakers[host.id] = (host.breaker, closed)
            if len(self._breakers) > _REMEMBERED_BREAKERS:
                self._breakers.popitem(last=False)

    def _arrive(self, host: Host, arrival: Arrival, now: float) -> None:
        source = host.source
        if source.leased_at is None:
            source.leased_at, source.served = now, False
            source.taken_over = arrival.grant is Grant.TAKEN_OVER
        if source.fetched is None:
            source.fetched, source.ledger = arrival.fetched, SourceBudgets.from_json(arrival.ledger)
            if self._met.add(source.name):
                source.ledger.grow_wary()
        if not host.arrived:
            host.arrive(arrival.record)
            pace = host.record.pace
            host.dirty |= pace.rewind(now)
            pace.rested(now)
            if (host.record.lastmod_lied_at or 0.0) > now:
                host.record.lastmod_lied_at, host.dirty = now, True
            if source.taken_over and source.leased_at is not None:
                pace.sent(source.leased_at)
            for copy in arrival.robots:
                self._adopt_robots(host, copy)
        self._wake(host)

    def _audit(self, held: dict[str, bool], now: float) -> None:
        self._strays = held.keys() - self._sources.keys()
        for source in self._sources.values():
            if source.leased_at is None:
                continue
            if source.name not in held:
                self._lose(source)
            elif held[source.name] and now - source.leased_at >= (
                _TURN if source.served else _UNUSED_TURN
            ):
                source.yielding = True
                self._touched |= source.hosts

    def _lose(self, source: ActiveSource) -> None:
        source.leased_at, source.yielding = None, False
        for host in source.hosts:
            host.arrived = False
        self._touched |= source.hosts
