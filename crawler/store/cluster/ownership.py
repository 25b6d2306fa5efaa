"""Which of a run's workers has which source.

A lease is for a turn at fetching, among all jobs. This is for the whole run, so that a source's
cookies, its items and its gates all stay in one process.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, exists, select, text, update

from crawler.base.errors import UserError
from crawler.store.db.bulk import matching, update_rows, upsert
from crawler.store.db.database import chunks
from crawler.store.db.schema import files, items, pages, run_hosts, run_sources
from crawler.store.request_queue import PENDING
from crawler.store.values.entries import HostId


class Ownership:
    """Takes and gives up a run's sources for one worker, within one transaction."""

    def __init__(self, db: Connection, run: int, worker: str) -> None:
        self._db, self._run, self._worker = db, run, worker

    @property
    def open_to_us(self) -> ColumnElement[bool]:
        return run_sources.c.worker.is_(None) | (run_sources.c.worker == self._worker)

    def owners(self, sources: Collection[str]) -> dict[str, str | None]:
        rows = [{"run": self._run, "source": source} for source in sources]
        return dict.fromkeys(sources) | dict(
            matching(self._db, run_sources, rows, "source", "worker")
        )

    def take(self, sources: Collection[str]) -> set[str]:
        """Takes the sources that nobody has. Returns all of the given ones that are now ours."""
        owners = self.owners(sources)
        free = [source for source, owner in owners.items() if owner is None]
        self._check_none_lost(free)
        upsert(self._db, run_sources, [self._row(source, self._worker) for source in free])
        return {source for source, owner in owners.items() if owner in (None, self._worker)}

    def to_publish(self) -> ColumnElement[bool]:
        """Returns a condition on `run_sources`: it is ours or free, and in no other's spool.

        Another worker's sealing may be about to move the items in its spool.
        """
        theirs = files.c.worker.is_not(None) & (files.c.worker != self._worker)
        if not (spools := self._db.scalars(select(files.c.id).where(theirs)).all()):
            return self.open_to_us
        unsealed = exists().where(
            items.c.run == self._run,
            items.c.source == run_sources.c.source,
            (items.c.file + 0).in_(spools),
        )
        return self.open_to_us & ~unsealed

    def take_to_publish(self, sources: Collection[str], *also: ColumnElement[bool]) -> set[str]:
        """Takes and returns the sources that may be published now, and meet the conditions."""
        these = (run_sources.c.run == self._run) & run_sources.c.source.in_(sources)
        statement = update(run_sources).where(these, self.to_publish(), *also)
        return set(
            self._db.scalars(statement.values(worker=self._worker).returning(run_sources.c.source))
        )

    def stir(self, hosts: Collection[HostId]) -> None:
        """Tells the workers that have these hosts in memory of new pages."""
        rows = [{"run": self._run, "source": host.source, "host": host.name} for host in hosts]
        theirs = [
            {"run": self._run, "source": source, "host": host, "stirred": True}
            for source, host, worker in matching(
                self._db, run_hosts, rows, "source", "host", "worker"
            )
            if worker not in (None, self._worker)
        ]
        update_rows(self._db, run_hosts, theirs)

    def stirred(self) -> list[HostId]:
        ours = update(run_hosts).where(run_hosts.c.worker == self._worker, run_hosts.c.stirred)
        rows = self._db.execute(
            ours.values(stirred=False).returning(*run_hosts.c["source", "host"])
        )
        return [HostId(*row) for row in rows]

    def give_back(self, sources: Collection[str]) -> None:
        update_rows(self._db, run_sources, [self._row(source, None) for source in sources])

    def give_up(self, heir: str | None = None) -> None:
        """Frees all our sources. `heir` gets those whose files are still to be written."""
        db, ours = (
            self._db,
            (run_sources.c.run == self._run) & (run_sources.c.worker == self._worker),
        )
        db.execute(update(run_hosts).where(run_hosts.c.worker == self._worker).values(worker=None))
        if heir is not None:
            db.execute(
                update(run_sources).where(ours, text("unfiled IS NOT NULL")).values(worker=heir)
            )
        db.execute(update(run_sources).where(ours).values(worker=None))

    def _row(self, source: str, worker: str | None) -> dict[str, object]:
        return {"run": self._run, "source": source, "worker": worker}

    def _check_none_lost(self, sources: list[str]) -> None:
        """Refuses sources whose requests died with a worker. Only a resume makes those again."""
        waiting = select(pages.c.id).where(pages.c.run == self._run, text("volatile"), PENDING)
        for part in chunks(sources):
            if self._db.scalar(waiting.where((pages.c.source + "").in_(part)).limit(1)):
                raise UserError("a worker has gone with requests that lived only in its memory")
