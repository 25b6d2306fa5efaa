"""Commits imported exchanges through a worker's spool, and finds those that revisits refer to.

They belong to no run. A record's id is unique in the index, so an import that is repeated, or that
runs twice at once, adds nothing twice.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, delete, select, text, update

from crawler.rules.robots import robots_txt
from crawler.store.archive.lookup import SITE_FILES
from crawler.store.archive.spool import Spool
from crawler.store.commit import exchange_row
from crawler.store.db.bulk import insert_rows, update_rows, upsert
from crawler.store.db.database import chunks
from crawler.store.db.schema import HAS_DIGEST, exchanges, files, waiting_revisits
from crawler.store.erasure.pending import NO_RUN
from crawler.store.runs.bans import ban_key
from crawler.store.values.entries import CommitEntry, Exchange, HostId
from crawler.store.worker import Worker
from crawler.urls.normalization import host_of, loose_key
from crawler.urls.public_suffixes import source_of

_MAX_CANDIDATES = 8
_WAITING_AT_ONCE = 100
_ORIGINALS = select(
    *exchanges.c["record", "refers_to", "key", "payload_digest", "challenged"]
).where(exchanges.c.ended.is_(None))


@dataclass(frozen=True, slots=True)
class Addition:
    exchange: Exchange
    job: str
    digest: bytes | None


@dataclass(frozen=True, slots=True)
class WaitingRevisit:
    record: str
    url: str
    at: float
    text: str


@dataclass(frozen=True, slots=True)
class Holder:
    """What has a record's id already."""

    at: float
    ban_key: bytes
    variant: bytes | None = None
    imported_for: str | None = None
    waits_since_earlier: bool = False
    """It is a revisit that an earlier import has left waiting."""


@dataclass
class ImportBatch:
    additions: list[Addition] = field(default_factory=list)
    waiting: list[WaitingRevisit] = field(default_factory=list)
    jobs: dict[str, str] = field(default_factory=dict)
    """By record, for those that were imported before: the job that they are now for."""


class Imports:
    """Its methods sit out an outage of the database or the bucket."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def holders_of(self, records: Sequence[str]) -> dict[str, Holder | None]:
        """For at most 500 ids."""
        found: dict[str, Holder | None] = dict.fromkeys(records)
        waiting = select(*waiting_revisits.c["record", "at", "ban_key", "importer"])
        for row in self._rows(waiting.where(waiting_revisits.c.record.in_(records))):
            found[row.record] = Holder(
                row.at, row.ban_key, waits_since_earlier=not self.is_ours(row)
            )
        stored = select(*exchanges.c["record", "at", "url", "variant", "imported_for"])
        for row in self._rows(stored.where(exchanges.c.record.in_(records))):
            found[row.record] = Holder(row.at, ban_key(row.url), row.variant, row.imported_for)
        return found

    def is_ours(self, waiting: Row[Any]) -> bool:
        """Whether this import's files have that revisit."""
        return bool(waiting.importer == self._worker.name)

    def with_record(self, record: str) -> Sequence[Row[Any]]:
        return self._rows(_ORIGINALS.where(exchanges.c.record == record)) if record else ()

    def with_digest(self, digest: bytes, url: str, key: bytes) -> Iterator[Row[Any]]:
        """Those that answer the same request come first."""
        query = _ORIGINALS.where(text(HAS_DIGEST), exchanges.c.payload_digest == digest)
        for which in (query.where(_filed(url, key)).order_by(exchanges.c.at), query):
            yield from self._rows(which.limit(_MAX_CANDIDATES))

    def fetched_at(self, url: str, at: float) -> Sequence[Row[Any]]:
        """To the second, which is all that WARC 1.0 states."""
        then = (exchanges.c.at >= int(at)) & (exchanges.c.at < int(at) + 1)
        return self._rows(_ORIGINALS.where(_filed(url, loose_key("GET", url)), then))

    def before(self, url: str, key: bytes, at: float) -> Sequence[Row[Any]]:
        """The last imported bodies of a request."""
        earlier = _ORIGINALS.where(
            _filed(url, key), exchanges.c.at <= at, exchanges.c.status == 200
        )
        earlier = earlier.where(exchanges.c.imported_for.is_not(None))
        return self._rows(earlier.order_by(exchanges.c.at.desc()).limit(_MAX_CANDIDATES))

    def waiting(self) -> Iterator[Row[Any]]:
        """Every revisit that lacks its original, of whichever import."""
        record, after = waiting_revisits.c.record, ""
        query = select(waiting_revisits).order_by(record).limit(_WAITING_AT_ONCE)
        while rows := self._rows(query.where(record > after)):
            yield from rows
            after = rows[-1].record

    def commit(self, batch: ImportBatch) -> None:
        """The bytes go to the spool, and then all else into one transaction."""
        worker = self._worker
        if not (batch.additions or batch.waiting or batch.jobs):
            return
        spool = worker.despite_outages(worker.sealer.spool)
        rows = [_row(addition, spool) for addition in batch.additions]
        worker.despite_outages(spool.sync)
        worker.despite_outages(partial(self._record, batch, rows, spool))
        while worker.has_to_seal:
            worker.despite_outages(worker.seal_some)

    def _record(self, batch: ImportBatch, rows: list[dict[str, Any]], spool: Spool) -> None:
        with self._worker.database.write() as db:
            # Another import of the same file may have been quicker.
            there: set[str] = set()
            for part in chunks(
                [each.record for each in batch.waiting] + [r["record"] for r in rows]
            ):
                there.update(
                    db.scalars(select(exchanges.c.record).where(exchanges.c.record.in_(part)))
                )
                db.execute(delete(waiting_revisits).where(waiting_revisits.c.record.in_(part)))
            insert_rows(db, exchanges, [row for row in rows if row["record"] not in there])
            waiting = (each for each in batch.waiting if each.record not in there)
            upsert(db, waiting_revisits, list(map(self._waiting_row, waiting)))
            # Retention keeps a body for as long as the last revisit of it.
            for row in (row for row in rows if row["refers_to"]):
                older = exchanges.c.checked_at + 0 < row["checked_at"]
                body = update(exchanges).where(exchanges.c.record == row["refers_to"], older)
                db.execute(body.values(checked_at=row["checked_at"]))
            jobs = [{"record": record, "imported_for": job} for record, job in batch.jobs.items()]
            update_rows(db, exchanges, jobs, by="record")
            db.execute(update(files).where(files.c.id == spool.id).values(length=spool.length))

    def _waiting_row(self, revisit: WaitingRevisit) -> dict[str, Any]:
        return {
            "record": revisit.record,
            "source": source_of(host_of(revisit.url)),
            "ban_key": ban_key(revisit.url),
            "at": revisit.at,
            "importer": self._worker.name,
            "revisit": revisit.text,
        }

    def _rows(self, query: Select[Any]) -> Sequence[Row[Any]]:
        def read() -> Sequence[Row[Any]]:
            with self._worker.database.read() as db:
                return db.execute(query).all()

        return self._worker.despite_outages(read)


def _filed(url: str, key: bytes) -> ColumnElement[bool]:
    return (exchanges.c.source == source_of(host_of(url))) & (exchanges.c.key == key)


def _row(addition: Addition, spool: Spool) -> dict[str, Any]:
    exchange = addition.exchange
    entry = CommitEntry(HostId(exchange.source, host_of(exchange.url)))
    row = exchange_row(NO_RUN, entry, exchange, spool.append(exchange.data))
    if exchange.url.endswith(SITE_FILES):
        # It is the receipt of the next day's pages, which may be in files that are yet to come.
        row["checked_at"] = max(exchange.at, min(exchange.at + robots_txt.MAX_AGE, time.time()))
    return row | {"imported_for": addition.job, "payload_digest": addition.digest}
