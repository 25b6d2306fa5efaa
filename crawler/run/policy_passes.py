"""Publishes a run of the crawl policy as it goes, with no gates, and keeps the store in bounds."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice

from sqlalchemy import Connection

from crawler.erasure.eraser import Eraser
from crawler.store.dataset.change_feed import note_changes
from crawler.store.dataset.publishing import publish, supersede
from crawler.store.db.database import used_bytes
from crawler.store.queries.hosts import known_sources
from crawler.store.queries.verdicts import pass_all, save_verdicts, source_names
from crawler.store.runs.jobs import workers_of
from crawler.store.values.entries import CommitEntry
from crawler.store.worker import Worker

_AT_ONCE = 50
# A publication is a file for each source, so short passes share one, the more so in a long run.
_MIN_GAP, _MAX_GAP, _SHARE_OF_THE_RUN = 5.0, 600.0, 0.1
_NEARLY_FULL = 0.9


class PolicyPublisher:
    """Stands in for `Gating` in a broad crawl, whose sources are never finished."""

    def __init__(
        self,
        worker: Worker,
        eraser: Eraser,
        collect: Callable[[Connection, float], int] | None,
        *,
        max_bytes: int,
        drops_superseded: bool,
        historic: bool,
    ) -> None:
        self._worker, self._eraser, self._collect = worker, eraser, collect
        self._max_bytes, self._drops, self._historic = max_bytes, drops_superseded, historic
        self._touched = set(self._sources()) if worker.resumed and not worker.joined else set()
        self._to_publish: deque[str] = deque()
        self._to_sweep: deque[str] = deque()
        self._published_at = time.time()

    def committed(self, entries: Iterable[CommitEntry], *, pass_ended: bool) -> None:
        self._touched |= {entry.host.source for entry in entries if entry.page is not None}
        waited = time.time() - self._published_at
        gap = max(_MIN_GAP, _SHARE_OF_THE_RUN * self._worker.elapsed) if pass_ended else _MAX_GAP
        if not self._to_publish and waited >= min(gap, _MAX_GAP):
            self._to_publish, self._touched = deque(sorted(self._touched)), set()
            self._published_at = time.time()

    def ripe_sources(self) -> bool:
        """Publishes or sweeps a few. Says whether there may be more."""
        if self._to_publish:
            self._publish(list(islice(self._to_publish, _AT_ONCE)))
            _some(self._to_publish)
            if not self._to_publish and not self._to_sweep:
                self._plan_sweep()
        elif self._to_sweep:
            self._eraser.drop_superseded(self._worker.run, _some(self._to_sweep))
        return bool(self._to_publish or self._to_sweep)

    def all_sources(self, *, finished: bool) -> None:
        with self._worker.database.read() as db:
            workers = workers_of(db, self._worker.run.id)
        of_others = self._sources() if workers > 1 else ()
        self._to_publish = deque(sorted({*self._to_publish, *self._touched, *of_others}))
        self._to_sweep.clear()
        if not self._to_publish:
            self._plan_sweep()
        while self.ripe_sources():
            pass
        with self._worker.database.write() as db:
            pass_all(db, self._worker.run.id)
        while self._max_bytes and self._collect:
            with self._worker.database.write() as db:
                if not self._collect(db, time.time()):
                    return

    def excess(self) -> int:
        """The bytes by which the database is over its bound."""
        with self._worker.database.read() as db:
            return max(used_bytes(db) - self._max_bytes, 0) if self._max_bytes else 0

    def _sources(self) -> list[str]:
        with self._worker.database.read() as db:
            return source_names(db, self._worker.run.id)

    def _publish(self, sources: list[str]) -> None:
        worker, run = self._worker, self._worker.run
        with worker.database.write() as db:
            owners = worker.ownership(db).owners(sources)
            ours = worker.ownership(db).take_to_publish(sources)
            supersede(db, run, list(ours))
            publish(db, run, *ours, complete=False, historic=self._historic)
            note_changes(db, run.spider, ours, run.id)
            verdicts = [{"run": run.id, "source": source, "passed": True} for source in ours]
            save_verdicts(db, verdicts)
        self._touched |= {s for s in owners.keys() - ours if owners[s] in (None, worker.name)}
        worker.write_files()
        if borrowed := [source for source in ours if owners[source] is None]:
            with worker.database.write() as db:
                worker.ownership(db).give_back(borrowed)

    def _plan_sweep(self) -> None:
        with self._worker.database.read() as db:
            if self._drops and 0 < self._max_bytes * _NEARLY_FULL < used_bytes(db):
                self._to_sweep = deque(known_sources(db))


def _some(sources: deque[str]) -> list[str]:
    return [sources.popleft() for _ in range(min(_AT_ONCE, len(sources)))]
