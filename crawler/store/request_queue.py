"""A run's stored queue: which requests are new, and how many wait."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import (
    Connection,
    delete,
    func,
    select,
    text,
    update,
)

from crawler.base.outcomes import BY_ONE_LINK, Outcome, Reason, Skip
from crawler.store.db.bulk import insert_rows, joined, matching, update_rows, upsert
from crawler.store.db.database import storable
from crawler.store.db.schema import (
    IS_PENDING,
    pages,
    run_hosts,
    run_sources,
    runs,
)
from crawler.store.values.entries import (
    DiscoveredRequest,
    HostId,
)
from crawler.urls.normalization import salted

PENDING = text(f"pages.{IS_PENDING}")
_WITH_PENDING = (
    "SELECT column2, column3 FROM ({}) AS given WHERE (SELECT id FROM pages WHERE run = column1 "
    f"AND source = column2 AND host = column3 AND {IS_PENDING} "
    "ORDER BY priority DESC, id LIMIT 1) IS NOT NULL"
)
# It gives no more than matters, so that a dry run still holds once its own pages have ended.
_HOLDERS = (
    f"SELECT id, key, handler, forced, bounces, outcome = '{Outcome.REDIRECT}', "
    f"CASE WHEN outcome IN ('{Outcome.REDIRECT}', '{Outcome.SKIPPED}') OR status IS NULL "
    "THEN reason END, status IS NULL AND reason IS NOT NULL "
    "FROM ({}) AS given CROSS JOIN pages WHERE run = column1 AND source = column2 AND key = column3"
)


@dataclass(frozen=True, slots=True)
class _Holder:
    handler: str
    forced: bool
    redirect: str | None = None
    """Its reason, if it ended as a redirect."""
    bounces: bool = False
    by_one_link: bool = False
    """It was passed over for the way in which one page linked to it."""


def _leads_back(holder: _Holder, candidate: DiscoveredRequest) -> bool:
    """Whether a redirect's target, though done, is a loop or sends each visitor back again."""
    if holder.redirect is None or not candidate.came_by:
        return False
    return holder.bounces or Reason(holder.redirect).redirect_target in candidate.came_by


class Queue:
    """The `pages` of one run as a queue: it adds requests that are new, and keeps their count."""

    def __init__(self, db: Connection, run: int) -> None:
        self._db = db
        self._run = run
        self._unasked: dict[bytes, int] = {}
        """By key, the rows that wait to be requested again. They keep their crashes and answers."""

    def add(self, discovered: Sequence[DiscoveredRequest]) -> list[DiscoveredRequest]:
        """Stores the discovered requests that are new to the run, and returns the others."""
        new: list[DiscoveredRequest] = []
        known: list[DiscoveredRequest] = []
        self._make_way([candidate for candidate in discovered if candidate.again])
        self._sort_out(
            [candidate for candidate in discovered if not candidate.reopens],
            new,
            known,
            first_try=True,
        )
        rows = [self._row(candidate) for candidate in new]
        insert_rows(self._db, pages, [row for row in rows if row["key"] not in self._unasked])
        again = [
            {**row, "attempts": 0, "id": self._unasked.pop(row["key"])}
            for row in rows
            if row["key"] in self._unasked
        ]
        update_rows(self._db, pages, again)
        back = [
            candidate for candidate in discovered if candidate.reopens and self._reopen(candidate)
        ]
        self.waiting([candidate.host for candidate in (*new, *back) if candidate.skipped is None])
        self._mark({candidate.host.source for candidate in new if candidate.skipped is not None})
        self._note_origins(discovered)
        return known

    def with_pending(self, hosts: Iterable[HostId]) -> set[HostId]:
        """Those of the hosts that have a page in the queue."""
        rows = joined(self._db, pages, _WITH_PENDING, [self._on(host) for host in hosts])
        return {HostId(*row) for row in rows}

    def waiting(self, hosts: Sequence[HostId]) -> None:
        """Pages have become pending: one for each time that a host is named."""
        self._count(len(hosts))
        rows = [{**self._on(host), "waiting": True} for host in set(hosts)]
        upsert(self._db, run_hosts, rows)
        self._mark({host.source for host in hosts}, ripe=False, passed=None)

    def settled(self, number: int) -> None:
        self._count(-number)

    def size(self) -> int:
        return int(self._db.scalar(select(runs.c.queued).where(runs.c.id == self._run)) or 0)

    def trim(self, bound: int) -> None:
        """Past the bound, drops the lowest priority, then the deepest, then the newest."""
        if not bound or self.size() <= bound:
            return
        mine = (pages.c.run == self._run) & PENDING
        size = self._db.execute(select(func.count()).where(mine)).scalar_one()
        # Some room is made beyond the need, since each trim sorts the whole queue.
        excess = size - bound + bound // 20 if size > bound else 0
        least_valuable = (
            select(pages.c.id)
            .where(mine)
            .order_by(pages.c.start, pages.c.priority, pages.c.depth.desc(), pages.c.id.desc())
            .limit(excess)
        )
        self._db.execute(
            update(pages)
            .where(pages.c.id.in_(least_valuable))
            .values(outcome=Outcome.SKIPPED, reason=Skip.FRONTIER_FULL, request=None)
        )
        self._db.execute(update(runs).where(runs.c.id == self._run).values(queued=size - excess))

    def _make_way(self, discovered: Sequence[DiscoveredRequest]) -> None:
        """The latest page of a URL has its key, so earlier ones get keys of their own."""
        wanted = [
            {"run": self._run, "source": candidate.host.source, "key": candidate.key}
            for candidate in discovered
        ]
        done = [
            {"id": id, "key": salted(key, id), "request": None}
            for id, key, outcome in set(matching(self._db, pages, wanted, "id", "key", "outcome"))
            if outcome != Outcome.PENDING
        ]
        update_rows(self._db, pages, done)

    def _reopen(self, candidate: DiscoveredRequest) -> bool:
        page = (pages.c.source == candidate.host.source) & (pages.c.key == candidate.key)
        pending = {"outcome": Outcome.PENDING, "reason": None, "attempts": 0}
        statement = update(pages).where(pages.c.run == self._run, page)
        return bool(
            self._db.execute(statement.values(request=candidate.request, **pending)).rowcount
        )

    def _sort_out(
        self,
        discovered: list[DiscoveredRequest],
        new: list[DiscoveredRequest],
        known: list[DiscoveredRequest],
        *,
        first_try: bool,
    ) -> None:
        holders = self._holders(discovered)
        contested = []
        for candidate in discovered:
            holder = holders.get(candidate.key)
            if holder is not None and holder.by_one_link and candidate.skipped is None:
                self._drop_skipped(candidate, new)
                holder = None
            if holder is None:
                by_one_link = Reason(candidate.skipped).kind in BY_ONE_LINK
                holders[candidate.key] = _Holder(
                    candidate.handler, candidate.forced, by_one_link=by_one_link
                )
                new.append(candidate)
            elif _leads_back(holder, candidate):
                candidate.reopens, holders[candidate.key] = True, replace(holder, redirect=None)
            # Scrapy lets a dont_filter start URL be fetched again as a link. That is a
            # duplicate, unless it goes to another callback.
            elif (
                first_try
                and holder.forced != candidate.forced
                and holder.handler != candidate.handler
            ):
                contested.append(replace(candidate, key=salted(candidate.key, "other handler")))
            else:
                known.append(candidate)
        if contested:
            self._sort_out(contested, new, known, first_try=False)

    def _drop_skipped(self, link: DiscoveredRequest, new: list[DiscoveredRequest]) -> None:
        new[:] = [candidate for candidate in new if candidate.key != link.key]
        its = (pages.c.source == link.host.source) & (pages.c.key == link.key)
        self._db.execute(delete(pages).where(pages.c.run == self._run, its))

    def _holders(self, discovered: Iterable[DiscoveredRequest]) -> dict[bytes, _Holder]:
        wanted = [
            {"run": self._run, "source": candidate.host.source, "key": candidate.key}
            for candidate in discovered
        ]
        holders = {}
        for id, key, handler, forced, bounces, redirected, reason, unfetched in joined(
            self._db, pages, _HOLDERS, wanted
        ):
            if reason == Skip.NOT_REPEATED:
                self._unasked[key] = id
                continue
            redirect = reason if redirected else None
            by_one_link = Reason(reason).kind in BY_ONE_LINK and bool(unfetched)
            holders[key] = _Holder(handler, forced, redirect, bounces, by_one_link)
        return holders

    def _row(self, candidate: DiscoveredRequest) -> dict[str, Any]:
        return {
            "run": self._run,
            "source": candidate.host.source,
            "host": candidate.host.name,
            "key": candidate.key,
            "url_key": candidate.url_key,
            "url": storable(candidate.url),
            "request": candidate.request,
            "handler": candidate.handler,
            "priority": max(-(2**62), min(candidate.priority, 2**62)),
            "depth": candidate.depth,
            "counted": candidate.counted,
            "start": candidate.start,
            "forced": candidate.forced,
            "volatile": candidate.volatile,
            "parent": candidate.parent,
            "not_before": candidate.not_before,
            "lineage": candidate.lineage,
            "outcome": Outcome.PENDING if candidate.skipped is None else Outcome.SKIPPED,
            "reason": candidate.skipped and storable(candidate.skipped),
        }

    def _note_origins(self, discovered: Sequence[DiscoveredRequest]) -> None:
        tried = [candidate for candidate in discovered if candidate.skipped is None]
        listed = {candidate.host for candidate in tried if candidate.listed}
        upsert(self._db, run_hosts, [{**self._on(host), "listed": True} for host in listed])
        self._mark({candidate.host.source for candidate in tried if candidate.start}, seeded=True)
        linked = {
            (candidate.linked_from, candidate.host.source)
            for candidate in tried
            if candidate.linked_from
        }
        self._mark({source for pair in linked for source in pair}, entangled=True)

    def _mark(self, sources: set[str], **values: bool | None) -> None:
        rows = [{"run": self._run, "source": source, **values} for source in sources]
        upsert(self._db, run_sources, rows)

    def _count(self, change: int) -> None:
        if change:
            queued = runs.c.queued + change
            self._db.execute(update(runs).where(runs.c.id == self._run).values(queued=queued))

    def _on(self, host: HostId) -> dict[str, Any]:
        return {"run": self._run, "source": host.source, "host": host.name}
