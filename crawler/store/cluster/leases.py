"""Leases: only one worker at a time, of any job, may fetch from a source."""

from collections.abc import Collection
from enum import Enum, auto

from sqlalchemy import Connection, delete, select, update

from crawler.store.cluster.membership import Membership
from crawler.store.db.bulk import update_rows, upsert
from crawler.store.db.database import chunks
from crawler.store.db.schema import leases, workers

# The default. A worker that commits nothing for this long loses its leases.
# It stops fetching after half of it.
LEASE_SECONDS = 60.0


class Grant(Enum):
    CLEAN = auto()
    TAKEN_OVER = auto()
    """From a dead worker, whose last requests may not be on record."""


class Leases:
    """One worker's view of the leases, within one transaction."""

    def __init__(self, db: Connection, membership: Membership, worker: str) -> None:
        self._db = db
        self._worker = worker
        now = membership.now
        own = [row for row in membership.rows if row.name == worker]
        self._overslept = not own or now - own[0].heartbeat > own[0].lease / 2
        self.others = {
            row.name
            for row in membership.rows
            if row.name != worker and membership.keeps_leases(row)
        }
        db.execute(update(workers).where(workers.c.name == worker).values(heartbeat=now))

    def held(self) -> dict[str, bool] | None:
        """Our sources, each with whether another worker waits for it.

        None when we are alone and have been awake, so that nothing can have changed.
        """
        if not self.others and not self._overslept:
            return None
        rows = self._db.execute(select(leases).where(leases.c.worker == self._worker))
        return {row.source: row.wanted_by in self.others for row in rows}

    def acquire(self, sources: Collection[str]) -> dict[str, Grant]:
        """Takes the leases that are free, and asks to be the next holder of the others."""
        grants = dict.fromkeys(sources, Grant.CLEAN)
        wanted, kept = [], set()
        for part in chunks(list(sources)):
            for row in self._db.execute(select(leases).where(leases.c.source.in_(part))):
                if row.worker == self._worker:
                    kept.add(row.source)
                elif row.worker not in self.others:
                    grants[row.source] = Grant.TAKEN_OVER
                else:
                    del grants[row.source]
                    if row.wanted_by not in self.others and row.wanted_by != self._worker:
                        wanted.append({"source": row.source, "wanted_by": self._worker})
        update_rows(self._db, leases, wanted)
        taken = grants.keys() - kept
        upsert(
            self._db,
            leases,
            [{"source": s, "worker": self._worker, "wanted_by": None} for s in taken],
        )
        return grants

    def release(self, sources: Collection[str]) -> None:
        """Hands each to the worker that waits for it, so that we cannot win it straight back."""
        for part in chunks(list(sources)):
            mine = leases.c.source.in_(part) & (leases.c.worker == self._worker)
            if self.others:
                self._db.execute(
                    update(leases)
                    .where(mine, leases.c.wanted_by.in_(self.others))
                    .values(worker=leases.c.wanted_by, wanted_by=None)
                )
            self._db.execute(delete(leases).where(mine))
