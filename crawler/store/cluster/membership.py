"""Which workers are alive."""

import time
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from crawler.base.times import MAX_SKEW
from crawler.store.db.database import is_server
from crawler.store.db.schema import workers
from crawler.store.files.data_folder import Folder
from crawler.store.files.locks import is_held

_EVERY = select(workers)
_SERVER_START = "SELECT extract(epoch FROM pg_postmaster_start_time())::float8"


class Stage(StrEnum):
    CRAWLING = "crawling"
    DONE = "done"
    """It has handed in its part, and waits for the verdict."""
    CLOSING = "closing"
    """It is the one that ends the run."""
    ACCEPTING = "accepting"
    EVICTED = "evicted"
    """It was silent for too long, and is being cleared up after."""


class Membership:
    """The workers of all jobs, within one transaction."""

    def __init__(self, db: Connection, folder: Folder, now: float) -> None:
        self._folder, self.now, self._spread = folder, now, is_server(db)
        self.rows = db.execute(_EVERY).all()
        if self._spread and _SERVER_START not in db.info:
            db.info[_SERVER_START] = db.exec_driver_sql(_SERVER_START).scalar_one()
        # Nobody could be heard while the server was down.
        started: float = db.info.get(_SERVER_START, 0.0)
        self._listening_since = started if started <= now + MAX_SKEW else 0.0

    def has_died(self, worker: Row[Any]) -> bool:
        """Whether the worker is certainly dead. Of one elsewhere, only silence can be known."""
        lock = self._folder.lock(worker.name)
        elsewhere = self._spread and not lock.exists()
        return worker.stage == Stage.EVICTED or not (elsewhere or is_held(lock))

    def is_silent(self, worker: Row[Any]) -> bool:
        return self._has_lapsed(worker, max(worker.heartbeat, worker.pulse))

    def is_alive(self, worker: Row[Any]) -> bool:
        return not (self.has_died(worker) or (self._spread and self.is_silent(worker)))

    def keeps_leases(self, worker: Row[Any]) -> bool:
        return not (self._has_lapsed(worker, worker.heartbeat) or self.has_died(worker))

    def _has_lapsed(self, worker: Row[Any], heard_at: float) -> bool:
        return bool(self.now - max(heard_at, self._listening_since) >= worker.lease)


def living(db: Connection, folder: Folder) -> list[Row[Any]]:
    membership = Membership(db, folder, time.time())
    return list(filter(membership.is_alive, membership.rows))


def join_to_accept(db: Connection, name: str, run: int, now: float) -> None:
    """Registers an `accept` command as a worker of a run that has ended."""
    db.execute(insert(workers).values(name=name, run=run, heartbeat=now, stage=Stage.ACCEPTING))
