"""Refills a worker's frontier with hosts, leases and pages."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, case, exists, select, text, update

from crawler.rules.throttling.circuit_breaker import Outlook
from crawler.rules.throttling.ip_backoff import IpBackoff
from crawler.store.archive.segments import placed, unreadable
from crawler.store.cluster.leases import Grant, Leases
from crawler.store.cluster.membership import Membership, Stage
from crawler.store.cluster.ownership import Ownership
from crawler.store.cluster.worker_group import Share
from crawler.store.db import schema
from crawler.store.db.bulk import matching, update_rows, upsert
from crawler.store.db.database import chunks
from crawler.store.db.schema import IS_UNCLAIMED, run_hosts, run_sources
from crawler.store.files.data_folder import Folder
from crawler.store.queries.tallies import outlook_of
from crawler.store.queue_heads import QueueHead, queue_heads
from crawler.store.request_queue import Queue
from crawler.store.values.entries import DiscoveredRequest, HostId, HostRecord, RobotsCopy

# How soon a worker looks again while others have the work, if it is idle and if it is not.
_LOOK_SOON, _LOOK_LATER = 0.2, 1.0
_IS_UNCLAIMED = text(IS_UNCLAIMED.replace("worker", "run_hosts.worker"))
_ITS_SOURCE = (run_sources.c.run == run_hosts.c.run) & (run_sources.c.source == run_hosts.c.source)
_STILL_WAITING = exists().where(
    run_hosts.c.run == run_sources.c.run,
    run_hosts.c.source == run_sources.c.source,
    run_hosts.c.waiting,
)
_CRAWLING = select(schema.workers.c.name).filter_by(run=bindparam("of_run"), stage=Stage.CRAWLING)
# Another worker's host that has pages, or one of ours that was stirred after our commit.
_MAY_BRING_WORK = (
    select(run_hosts.c.run)
    .where(run_hosts.c.worker.in_(_CRAWLING))
    .where(
        case(
            (run_hosts.c.worker == bindparam("we"), run_hosts.c.stirred), else_=run_hosts.c.waiting
        )
    )
    .limit(1)
)


class Want(NamedTuple):
    held: Collection[int]
    limit: int


@dataclass(slots=True)
class RefillRequest:
    """What the frontier needs, and what it has let go."""

    enter: list[HostId] = field(default_factory=list)
    refill: dict[HostId, Want] = field(default_factory=dict)
    leave: dict[HostId, float] = field(default_factory=dict)
    """With the time before which the host is of no use."""
    release: list[str] = field(default_factory=list)
    failing: list[HostId] = field(default_factory=list)
    """Hosts with so many bad pages that their source's outlook is wanted."""
    vacancies: int = 0
    head_size: int = 0
    load: int = 0
    """The sources in memory."""
    closing: bool = False
    needs_leases: bool = True
    """False for a run that sends no request."""


@dataclass(slots=True)
class Arrival:
    """A host whose source is leased to us, with what is on record about it."""

    grant: Grant
    record: HostRecord = field(default_factory=HostRecord)
    robots: list[RobotsCopy] = field(default_factory=list)
    fetched: int = 0
    ledger: str | None = None


@dataclass(slots=True)
class Refill:
    claimed: list[HostId] = field(default_factory=list)
    arrivals: dict[HostId, Arrival] = field(default_factory=dict)
    heads: dict[HostId, QueueHead] = field(default_factory=dict)
    listed: set[HostId] = field(default_factory=set)
    """Those among the arrivals and heads that the user gave as start URLs."""
    outlooks: dict[HostId, Outlook] = field(default_factory=dict)
    held: dict[str, bool] | None = None
    ip_backoffs: list[IpBackoff] = field(default_factory=list)
    next_wake: float | None = None
    """When the first host that is still in the store can be of use."""
    queued: int = 0
    already_known: list[DiscoveredRequest] = field(default_factory=list)

    # From the run's other workers.
    stirred: list[HostId] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=dict)
    session: str | None = None
    ending: str | None = None


@dataclass(frozen=True, slots=True)
class Assignment:
    """The hosts and leases that a commit has given its worker."""

    claimed: list[HostId]
    grants: dict[HostId, Grant]
    wants: dict[HostId, Want]
    ours: set[str]
    """The sources of those wants that this worker owns."""
    held: dict[str, bool] | None
    stirred: list[HostId]
    left_some: bool
    """Some hosts that are due were left for other workers."""


class Refiller:
    """Does the writing for one `RefillRequest`, within the transaction that commits its batch."""

    def __init__(self, db: Connection, membership: Membership, run: int, worker: str) -> None:
        self._db, self._run, self._worker, self._now = db, run, worker, membership.now
        self._leases = Leases(db, membership, worker)
        self._ownership = Ownership(db, run, worker)

    def save_hosts(self, records: dict[HostId, str]) -> None:
        """A worker that has lost a lease no longer writes that source's hosts."""
        held = self._leases.held() if records else None
        rows = [
            {"source": host.source, "host": host.name, "record": record}
            for host, record in records.items()
            if held is None or host.source in held
        ]
        upsert(self._db, schema.hosts, rows)

    def assign(self, ask: RefillRequest, share: Share, *, shared: bool) -> Assignment:
        """`shared`: the run has, or has had, other workers."""
        self._leave(ask.leave)
        self._leases.release(ask.release)
        claimed, left_some = self._claim(ask, share)
        entering = [*ask.enter, *claimed]
        sources = {host.source for host in entering}
        grants = (
            self._leases.acquire(sources)
            if ask.needs_leases
            else dict.fromkeys(sources, Grant.CLEAN)
        )
        size = max(8, ask.head_size // max(1, len(claimed) // 64))
        wants = {host: Want((), size) for host in claimed} | ask.refill
        return Assignment(
            claimed=claimed,
            grants={host: grants[host.source] for host in entering if host.source in grants},
            wants=wants,
            # A host that is in memory for an out-of-band request may be another worker's.
            ours=self._ownership.take({host.source for host in wants}),
            held=self._leases.held() if ask.needs_leases else None,
            # One that stirred a host may have left since.
            stirred=self._ownership.stirred() if shared else [],
            left_some=left_some,
        )

    def _leave(self, hosts: dict[HostId, float]) -> None:
        owners = self._ownership.owners({host.source for host in hosts})
        hosts = {h: at for h, at in hosts.items() if owners[h.source] in (None, self._worker)}
        waiting = Queue(self._db, self._run).with_pending(hosts)
        rows = [
            {**_key(self._run, host), "worker": None, "wake_at": at, "waiting": host in waiting}
            for host, at in hosts.items()
        ]
        update_rows(self._db, run_hosts, rows)
        for part in chunks(list({host.source for host in hosts})):
            self._db.execute(
                update(run_sources)
                .where(run_sources.c.run == self._run, run_sources.c.source.in_(part))
                .where(run_sources.c.passed.is_(None), ~_STILL_WAITING)
                .values(ripe=True)
            )

    def _claim(self, ask: RefillRequest, share: Share) -> tuple[list[HostId], bool]:
        """Also says whether some that are due were left for other workers."""
        due = _unclaimed(self._run).where(
            run_hosts.c.wake_at <= self._now, self._ownership.open_to_us
        )
        rows = self._db.execute(due.limit(ask.vacancies * share.workers)).all()
        free = list(dict.fromkeys(row.source for row in rows if row.worker is None))
        left = set(free[share.of(len(free), ask.load) :])
        hosts = [HostId(row.source, row.host) for row in rows if row.source not in left]
        del hosts[ask.vacancies :]
        if share.workers > 1:
            load = ask.load + len({host.source for host in hosts})
            self._db.execute(update(schema.workers).filter_by(name=self._worker).values(load=load))
        ours = {"worker": self._worker, "stirred": False}
        update_rows(self._db, run_hosts, [_key(self._run, host) | ours for host in hosts])
        return hosts, bool(left)


class RefillReader:
    """Reads the pages and records of an `Assignment`, on a snapshot taken after its commit.

    No other worker fetches these hosts, so this needs no lock. But others may have committed since.
    """

    def __init__(self, db: Connection, folder: Folder, run: int, worker: str, now: float) -> None:
        self._db, self._run, self._worker, self._now = db, run, worker, now
        # A bucket is not asked for each file. A lost body is found out when it is read.
        self._size_of = cache(
            (lambda _: sys.maxsize) if folder.files.is_remote else folder.files.size_of
        )
        self._queue, self._folder = Queue(db, run), folder

    def read(self, ask: RefillRequest, given: Assignment) -> Refill:
        live = schema.complaints.c.expires_at > self._now
        backoffs = select(*schema.complaints.c["address", "host", "at", "wait"]).where(live)
        return Refill(
            claimed=given.claimed,
            arrivals=self._arrivals(given.grants),
            heads=self._heads(given),
            listed=self._listed({*ask.enter, *given.wants}),
            outlooks={host: outlook_of(self._db, self._run, host.source) for host in ask.failing},
            held=given.held,
            ip_backoffs=[IpBackoff(*row) for row in self._db.execute(backoffs)],
            next_wake=self._next_wake(ask, given.left_some),
            stirred=list(given.stirred),
            queued=self._queue.size(),
        )

    def _next_wake(self, ask: RefillRequest, left_some: bool) -> float | None:
        """A worker stays for as long as others have work, since they may find more, or die."""
        later = self._now + (_LOOK_LATER if ask.load else _LOOK_SOON)
        wakes = []
        if first := self._db.execute(_unclaimed(self._run).limit(1)).first():
            is_ours = first.worker == self._worker or (first.worker is None and not left_some)
            wakes.append(first.wake_at if is_ours else max(first.wake_at, later))
        if self._db.scalar(_MAY_BRING_WORK, {"of_run": self._run, "we": self._worker}):
            wakes.append(later)
        return min(wakes, default=None)

    def _heads(self, given: Assignment) -> dict[HostId, QueueHead]:
        ours = {host: want for host, want in given.wants.items() if host.source in given.ours}
        heads = queue_heads(self._db, self._run, ours, self._size_of)
        return {host: heads.get(host) or QueueHead([], False) for host in given.wants}

    def _arrivals(self, grants: dict[HostId, Grant]) -> dict[HostId, Arrival]:
        arrivals = {host: Arrival(grant) for host, grant in grants.items()}
        keys = [{"source": host.source, "host": host.name} for host in arrivals]
        for source, name, record in matching(
            self._db, schema.hosts, keys, "source", "host", "record"
        ):
            arrivals[HostId(source, name)].record = HostRecord.from_json(record)
        columns = ("source", "host", "origin", "fetched_at", "record", "body")
        stored = matching(self._db, schema.robots, keys, *columns)
        lost = self._lost({row.record for row in stored})
        for source, name, *copy in (row for row in stored if row.record not in lost):
            arrivals[host := HostId(source, name)].robots.append(RobotsCopy(host, *copy))
        sources = [
            {"run": self._run, "source": name} for name in {host.source for host in arrivals}
        ]
        found = matching(self._db, run_sources, sources, "source", "fetched", "ledger")
        so_far = {source: (fetched, ledger) for source, fetched, ledger in found}
        for host, arrival in arrivals.items():
            arrival.fetched, arrival.ledger = so_far.get(host.source, (0, None))
        return arrivals

    def _lost(self, records: set[str]) -> set[str]:
        """Those that are damaged in the archive, and so can be no receipt for new items."""
        if self._folder.files.is_remote:
            return set()
        record = schema.exchanges.c.record
        queries = (
            placed(schema.exchanges, record).where(record.in_(p)) for p in chunks([*records])
        )
        return {row.record for q in queries for row in unreadable(self._db, self._folder, q)}

    def _listed(self, hosts: set[HostId]) -> set[HostId]:
        wanted = [{**_key(self._run, host), "listed": True} for host in hosts]
        return {HostId(*row) for row in matching(self._db, run_hosts, wanted, "source", "host")}


def _key(run: int, host: HostId) -> dict[str, Any]:
    return {"run": run, "source": host.source, "host": host.name}


def _unclaimed(run: int) -> Select[Any]:
    """The soonest first. As an outer join it is led by the index of those."""
    return (
        select(*run_hosts.c["source", "host", "wake_at"], run_sources.c.worker)
        .outerjoin_from(run_hosts, run_sources, _ITS_SOURCE)
        .where(run_hosts.c.run == run, _IS_UNCLAIMED)
        .order_by(run_hosts.c.wake_at)
    )
