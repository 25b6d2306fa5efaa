"""The one commit: a batch's bytes go to the spool, then all else into one transaction."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, delete, select, update

from crawler.base.dataclass_values import values_of
from crawler.base.outcomes import Outcome
from crawler.store.archive.spool import Spool, SpoolPlace
from crawler.store.cluster.ownership import Ownership
from crawler.store.dataset.duplicate_groups import GroupMember, join_groups
from crawler.store.dataset.equal_items import numbered
from crawler.store.db import schema
from crawler.store.db.bulk import insert_rows, update_rows, upsert
from crawler.store.db.database import storable
from crawler.store.db.dry_runs import Step
from crawler.store.db.schema import exchanges, items, pages, run_sources, urls
from crawler.store.redoing import FinishedPages
from crawler.store.request_queue import Queue
from crawler.store.runs.jobs import Mode, Run
from crawler.store.runs.rewinding import REWOUND, drop_earlier_items
from crawler.store.runs.sessions import save_session
from crawler.store.runs.versions import note_field_types, note_versions
from crawler.store.unlinked import unlinked_pages
from crawler.store.values.entries import (
    Batch,
    CommitEntry,
    DiscoveredRequest,
    Exchange,
    HostId,
    Item,
    ItemState,
)


class Commit:
    """Stores one batch of finished pages, whole or not at all.

    Creating it writes the exchanges and items to the spool. Once that is synced, the `steps` and
    then `finish` write the outcomes, the new requests and the index in the caller's transaction.
    """

    def __init__(self, batch: Batch, run: Run, worker: str, spool: Spool, now: float) -> None:
        self._batch, self._run, self._spool, self._now = batch, run, spool, now
        self._worker = worker
        self.known: list[DiscoveredRequest] = []
        """The discovered requests that the run knew already."""
        self.woken: list[HostId] = []
        """The hosts for which `finish` has queued pages that the frontier knows nothing of."""
        self._queued_on: set[HostId] = set()
        # A step changes these two by what it reads, so each time it starts from how they came.
        self._outcomes = [entry.outcome for entry in batch.entries]
        discovered = [*batch.discovered, *(x for e in batch.entries for x in e.discovered)]
        self._discovered = [(candidate, candidate.reopens) for candidate in discovered]
        self._exchanges = [
            exchange_row(run.id, entry, entry.exchange, spool.append(entry.exchange.data))
            for entry in batch.entries
            if entry.exchange
        ]
        self._places = [spool.append(item.data) for e in batch.entries for item in e.items]

    @property
    def steps(self) -> list[Step]:
        """For a dry run, so each may run more than once."""
        return [self._record_exchanges, self._record_pages, self._add_discovered]

    def _record_exchanges(self, db: Connection) -> None:
        insert_rows(db, exchanges, self._exchanges)
        self._renew_receipts(db)
        spool = schema.files.c.id == self._spool.id
        db.execute(update(schema.files).where(spool).values(length=self._spool.length))

    def _record_pages(self, db: Connection) -> None:
        batch = self._batch
        queue = Queue(db, self._run.id)
        for entry, outcome in zip(batch.entries, self._outcomes, strict=True):
            entry.outcome = outcome
        if self._run.mode is not Mode.PROBE:
            self._add_items(db)
            note_versions(db, self._run, batch.extractors, self._now)
            note_field_types(db, self._run.spider, batch.field_types)
        self._settle_pages(db, queue)
        self._update_urls(db)
        self._update_hosts(db)

    def finish(self, db: Connection, *, in_group: bool) -> None:
        """What depends on the steps' own writes, or on where the other workers are just now."""
        batch, queue = self._batch, Queue(db, self._run.id)
        if in_group:
            Ownership(db, self._run.id, self._worker).stir(self._queued_on)
        bouncing, marks = set(), []
        for entry in batch.entries:
            # One that sends a visitor back may have set a cookie, which others came for too.
            sent_back = entry.bounces or any(candidate.reopens for candidate in entry.discovered)
            if sent_back:
                bouncing.add(entry.page)
            if doubt := entry.confirms or (entry.place if sent_back else None):
                marks.append((entry.host, doubt))
        update_rows(db, pages, [{"id": page, "bounces": True} for page in bouncing])
        FinishedPages(db, self._run.id).confirm(marks)
        if batch.walk is not None:
            sources = {e.host.source for e in batch.entries if e.outcome is not Outcome.PENDING}
            queue.add(unlinked := unlinked_pages(db, self._run, sources, batch.walk))
            self.woken = list({request.host for request in unlinked})

    def _add_discovered(self, db: Connection) -> None:
        for candidate, reopens in self._discovered:
            candidate.reopens = reopens
        discovered = [candidate for candidate, _ in self._discovered]
        # Only this process can fetch what lives in its memory. Every worker runs start(), so
        # another one's source gets those requests from that worker.
        ours = Ownership(db, self._run.id, self._worker).take(
            {candidate.host.source for candidate in discovered if candidate.volatile}
        )
        theirs = [x for x in discovered if x.volatile and x.listed and x.host.source not in ours]
        left_out = set(map(id, theirs))
        discovered = (
            [candidate for candidate in discovered if id(candidate) not in left_out]
            if theirs
            else discovered
        )
        known = Queue(db, self._run.id).add(discovered)
        dropped = set(map(id, known))
        self._queued_on = {x.host for x in discovered if x.skipped is None and id(x) not in dropped}
        self.known = known + theirs

    def _add_items(self, db: Connection) -> None:
        entries = [entry for entry in self._batch.entries if entry.items]
        for source in {e.host.source for e in entries} if REWOUND in self._run.counters else ():
            ids = [e.page for e in entries if e.page is not None and e.host.source == source]
            drop_earlier_items(db, self._run.id, source, ids)
        batch = numbered(db, self._run.id, [(e, item) for e in entries for item in e.items])
        members = join_groups(db, self._run, batch, recrawls=self._batch.recrawls)
        rows = zip(batch, members, self._places, strict=True)
        insert_rows(db, items, [self._item_row(*pair, member, at) for pair, member, at in rows])
        duplicates = (member.duplicate for member in members)
        for entry in entries:
            theirs = list(islice(duplicates, len(entry.items)))
            if all(theirs) and entry.outcome in (Outcome.OK, Outcome.UNCHANGED):
                entry.outcome = Outcome.DUPLICATE
        pageless = {entry.host.source for entry in entries if entry.page is None}
        upsert(
            db, run_sources, [{"run": self._run.id, "source": s, "passed": None} for s in pageless]
        )

    def _item_row(
        self, entry: CommitEntry, item: Item, member: GroupMember, place: SpoolPlace
    ) -> dict[str, Any]:
        return {
            "run": self._run.id,
            "spider": self._run.spider,
            "source": entry.host.source,
            "page": entry.page,
            "url_key": item.own_page or entry.url_key,
            "identity": item.identity,
            "family": item.family,
            "address": item.family and item.identity,
            "group_key": member.group,
            "copy_group": member.copy_group,
            "near_group": member.near_group,
            "text_hash": item.sketch and item.sketch.digest,
            "rank": member.rank,
            "state": ItemState.HELD if item.valid else ItemState.INVALID,
            "at": self._now,
            "checked_at": item.checked_at,
            "fields_hash": item.fields_hash,
            "digest": item.digest,
            "citation": item.citation,
            **place.columns(),
        }

    def _renew_receipts(self, db: Connection) -> None:
        """A body, or a file of terms, is kept as long as any exchange that leans on it."""
        used = {
            record: each.at
            for each in sorted(
                (e.exchange for e in self._batch.entries if e.exchange), key=attrgetter("at")
            )
            for record in (each.refers_to, each.permission.record, each.permission.tdmrep_record)
            if record
        }
        # A licence may have come after its page.
        used |= {record: self._now for e in self._batch.entries for record in e.license_records}
        rows = [{"record": record, "checked_at": at} for record, at in used.items()]
        update_rows(db, exchanges, rows, by="record")

    def _settle_pages(self, db: Connection, queue: Queue) -> None:
        entries = [entry for entry in self._batch.entries if entry.page is not None]
        # A page may have had several attempts in one batch. The last is how it stands.
        rows = [
            {
                "id": entry.page,
                "outcome": entry.outcome,
                "reason": entry.reason and storable(entry.reason, 500),
                "attempts": entry.attempts,
                "not_before": entry.not_before,
                "status": entry.status,
                "size": entry.size,
                "objection": entry.objection and storable(entry.objection, 500),
                "doubt": entry.provisional,
                "passed_over": entry.passed_over,
                "scope": entry.scope and storable(entry.scope),
            }
            for entry in {entry.page: entry for entry in entries}.values()
        ]
        update_rows(db, pages, rows)
        # A page that is still to be retried or rendered has not yet shown that it is harmless.
        cleared = [e.page for e in entries if e.suspect and e.outcome is not Outcome.PENDING]
        update_rows(db, pages, [{"id": page, "strikes": 0, "crashes": 0} for page in cleared])
        queue.settled(sum(entry.outcome is not Outcome.PENDING for entry in entries))
        fetched = Counter(entry.host.source for entry in entries if entry.fetched)
        counts = [{"run": self._run.id, "source": s, "fetched": n} for s, n in fetched.items()]
        update_rows(db, run_sources, counts, add=True)
        ledgers = self._batch.ledgers.items()
        update_rows(
            db, run_sources, [{"run": self._run.id, "source": s, "ledger": t} for s, t in ledgers]
        )

    def _update_urls(self, db: Connection) -> None:
        checked, spoiled, listed = [], [], []
        for entry in self._batch.entries:
            owner = self._run.job if entry.private else ""
            key = {"source": entry.host.source, "url_key": entry.url_key, "owner": owner}
            if entry.known:
                checked.append({**key, **values_of(entry.known)})
            elif entry.spoils_known:
                spoiled.append({**key, "record": None})
            listed += [
                {
                    "source": listing.source,
                    "url_key": listing.url_key,
                    "owner": "",
                    "listed_lastmod": storable(listing.lastmod, 64),
                    "listed_run": self._run.id,
                }
                for listing in entry.listings
            ]
        for rows in (checked, spoiled, listed):
            upsert(db, urls, rows)

    def _update_hosts(self, db: Connection) -> None:
        batch = self._batch
        copies = [
            {
                "source": copy.host.source,
                "host": copy.host.name,
                "origin": copy.origin,
                "fetched_at": copy.fetched_at,
                "record": copy.record,
                "body": copy.body,
            }
            for copy in batch.robots
        ]
        upsert(db, schema.robots, copies)
        if batch.ip_backoffs:
            table = schema.complaints
            db.execute(delete(table).where(table.c.expires_at < self._now))
            upsert(
                db, table, [{**asdict(c), "expires_at": c.expires_at} for c in batch.ip_backoffs]
            )


@dataclass(frozen=True)
class GroupProgress:
    """The counters of all the run's workers together, and why one has ended the run."""

    counters: dict[str, int]
    ending: str | None
    workers: int
    queued: int


def record_progress(
    db: Connection, run: Run, batch: Batch, before: Mapping[str, int], elapsed: float, now: float
) -> GroupProgress:
    """`before`: the counters as this worker last gave them. Others may have added to them since."""
    this = schema.runs.c.id == run.id
    columns = schema.runs.c["counters", "elapsed", "ending", "workers", "queued"]
    row = db.execute(select(*columns).where(this)).one()
    counters = json.loads(row.counters)
    for name, value in batch.counters.items():
        by_others = 0 if name in batch.levels else counters.get(name, 0) - before.get(name, 0)
        counters[name] = value + by_others
    values = {"elapsed": max(elapsed, row.elapsed), "counters": json.dumps(counters)}
    db.execute(update(schema.runs).where(this), {"active_at": now, **values})
    if batch.session is not None:
        save_session(db, run.id, batch.session_before, batch.session)
    return GroupProgress(counters, row.ending, row.workers, row.queued)


def exchange_row(
    run: int, entry: CommitEntry, exchange: Exchange, place: SpoolPlace
) -> dict[str, Any]:
    return {
        "record": exchange.record,
        "source": exchange.source,
        "key": exchange.key,
        "variant": exchange.variant,
        "url": storable(exchange.url, 65536),
        "page": entry.page,
        "at": exchange.at,
        "checked_at": exchange.at,
        "status": exchange.status,
        "final": exchange.final,
        "run": run,
        "host": entry.host.name,
        "challenged": exchange.challenged,
        "latency": exchange.latency,
        "gap": exchange.gap,
        "asked": exchange.asked,
        "refers_to": exchange.refers_to,
        "ended": exchange.ended and json.dumps(exchange.ended),
        "permission": exchange.permission.to_json(),
        "user_agent": storable(exchange.user_agent),
        "requester": exchange.requester.to_json(),
        **place.columns(),
    }
