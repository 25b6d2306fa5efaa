"""Which hosts are in memory, and their leases. The rest of the frontier is in the store."""

from collections import OrderedDict
from collections.abc import Callable, Iterable

from crawler.frontier.host import Host, Source
from crawler.frontier.queue_entry import Ticket
from crawler.frontier.recent_set import Recent
from crawler.frontier.robots_cache import Permit
from crawler.rules.retries import RetryRules
from crawler.rules.throttling.circuit_breaker import Patience
from crawler.rules.throttling.host_delay import PaceRules
from crawler.rules.traps.budgets import Ledger
from crawler.store.cluster.leases import Grant
from crawler.store.refill import Arrival, Ask, Supply, Want
from crawler.store.values.entries import Batch, HostId, RobotsCopy

MOST_HOSTS = 4096
_MOST_NEW_HOSTS = 512
_ALL_HEADS = 32_768
_LARGEST_HEAD = 256
_LINGER = 1.0
_LONG_WAIT = 30.0
# A lease that another job waits for is kept for a short turn, or longer if it has been no use yet.
_TURN, _UNUSED_TURN = 1.5, 10.0
_REMEMBERED_TROUBLES = 20_000


class Roster:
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
        self._sources: dict[str, Source] = {}
        self._touched: set[Host] = set()
        self._strays: set[str] = set()
        self._troubles: OrderedDict[HostId, tuple[Patience, dict[str, Permit | None]]] = (
            OrderedDict()
        )
        self._met: Recent[str] = Recent()
        self._swept_at = 0.0
        self.leases_good_until = 0.0
        self.awaits_lease = False
        self.wants_hosts = True

    @property
    def head_size(self) -> int:
        return min(_LARGEST_HEAD, _ALL_HEADS // max(len(self.hosts), 1))

    def host(self, id: HostId) -> Host:
        if (host := self.hosts.get(id)) is None:
            source = self._sources.get(id.source) or Source(id.source)
            self._sources[id.source] = source
            host = self.hosts[id] = Host(id, source, self._rules(id.name))
            if id in self._troubles:
                host.patience, host.permits = self._troubles.pop(id)
            source.hosts.add(host)
        self._touched.add(host)
        return host

    def touch(self, host: Host) -> None:
        """Has the host looked at for the next commit."""
        self._touched.add(host)

    def may_send(self, host: Host, now: float) -> bool:
        return host.arrived and now <= self.leases_good_until

    def is_hungry(self, host: Host) -> bool:
        low = host.tickets.fresh <= self.head_size // 2 and len(host.held) < 4 * self.head_size
        drawn_on = host.tickets.fresh < max(host.stocked, 1)
        return host.stale or (host.more and low and drawn_on)

    def ask(self, batch: Batch, now: float, backlog: int, *, closing: bool = False) -> Ask:
        """Adds the changed host records to the batch, and says what is needed after it.

        `backlog` is the number of hosts that could go now, if there were a slot for them.
        """
        self._expect(batch)
        hosts: Iterable[Host] = self._touched
        if closing or now - self._swept_at >= _LINGER / 2:
            hosts, self._swept_at = list(self.hosts.values()), now
        self._touched = set()
        ask = Ask(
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
            ask.vacancies = max(0, min(MOST_HOSTS - len(self.hosts), _MOST_NEW_HOSTS - backlog))
        self.wants_hosts = ask.vacancies > 0
        return ask

    def receive(self, supply: Supply, asked_at: float, now: float) -> None:
        self.leases_good_until = asked_at + self._lease / 2
        for id in supply.claimed:
            self.host(id)
        for id in supply.listed:
            self.hosts[id].listed = True
        for id, arrival in supply.arrivals.items():
            self._arrive(self.hosts[id], arrival, now)
        for id, head in supply.heads.items():
            host = self.hosts[id]
            host.more, host.reloading = head.more, False
            for page in head.pages:
                if page.id not in host.held:
                    host.held.add(page.id)
                    host.tickets.put(Ticket.of(page, now, self._retry))
            host.stocked = host.tickets.fresh
            self._wake(host)
        for id in supply.stirred:
            if id in self.hosts:
                self.host(id).more = True
        if supply.held is not None:
            self._audit(supply.held, now)

    def weigh(self, supply: Supply, least_success: float) -> None:
        """Leaves alone the troubled hosts whose sources can no longer pass."""
        for id, outlook in supply.outlooks.items():
            self.hosts[id].patience.weigh(outlook, least_success)
            self._wake(self.hosts[id])

    def _expect(self, batch: Batch) -> None:
        """The batch's leads will be in the store by the time that heads are read."""
        for lead in (*batch.leads, *(lead for entry in batch.entries for lead in entry.leads)):
            if lead.skipped is None and (host := self.hosts.get(lead.host)):
                host.more = True
                host.best_offer = max(lead.priority, host.best_offer or lead.priority)
                self._touched.add(host)
        for entry in batch.entries:
            if (entry.bears_out or entry.place) and (host := self.hosts.get(entry.host)):
                host.more = True

    def _review(self, host: Host, batch: Batch, ask: Ask, now: float, closing: bool) -> None:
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
        if host.patience.wants_outlook:
            ask.troubled.append(host.id)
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
        full = len(self.hosts) >= MOST_HOSTS
        if host.idle_since is not None and (full or now - host.idle_since >= _LINGER):
            return 0.0
        if full and host.wake_at and host.wake_at - now > _LONG_WAIT:
            return host.wake_at
        return host.postponed_until

    def _want(self, host: Host) -> Want | None:
        offer, host.best_offer = host.best_offer, None
        lowest = host.tickets.lowest_priority if offer is not None else None
        outbid = offer is not None and lowest is not None and offer > lowest
        if host.stale or (outbid and len(host.held) >= 2 * self.head_size):
            host.held -= {t.page.id for t in host.tickets.drop_fresh() if t.page}
            host.stale, host.reloading = False, True
        elif not (outbid or self.is_hungry(host)):
            return None
        return Want(frozenset(host.held), max(self.head_size - host.tickets.fresh, 8))

    def _drop(self, host: Host, ask: Ask, wake_at: float) -> None:
        ask.leave[host.id] = wake_at
        del self.hosts[host.id]
        host.arrived = False
        host.source.hosts.discard(host)
        if not host.source.hosts:
            del self._sources[host.source.name]
            ask.release.append(host.source.name)
        closed: dict[str, Permit | None] = {o: p for o, p in host.permits.items() if p and p.closed}
        if closed or host.patience != Patience():
            self._troubles[host.id] = (host.patience, closed)
            if len(self._troubles) > _REMEMBERED_TROUBLES:
                self._troubles.popitem(last=False)

    def _arrive(self, host: Host, arrival: Arrival, now: float) -> None:
        source = host.source
        if source.leased_at is None:
            source.leased_at, source.served = now, False
            source.taken_over = arrival.grant is Grant.TAKEN_OVER
        if source.fetched is None:
            source.fetched, source.ledger = arrival.fetched, Ledger.from_json(arrival.ledger)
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

    def _lose(self, source: Source) -> None:
        source.leased_at, source.yielding = None, False
        for host in source.hosts:
            host.arrived = False
        self._touched |= source.hosts
