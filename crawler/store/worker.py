"""One process's part in a run, on the store's side."""

import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from crawler.errors import UserError
from crawler.store import recovery
from crawler.store.database import Database
from crawler.store.durable import make_folder
from crawler.store.entries import Batch, Lead
from crawler.store.folder import Folder
from crawler.store.journal import Commit, record_progress
from crawler.store.leases import Leases
from crawler.store.locks import locked, try_lock
from crawler.store.memory import release_free_memory
from crawler.store.queue import Queue
from crawler.store.runs import Job, Mode, Resume, open_run
from crawler.store.schema import files, leases, workers
from crawler.store.sealing import Sealing
from crawler.store.spool import Spool
from crawler.store.supply import Ask, Supplier, Supply

_RELEASE_MEMORY_EVERY = 5.0

Then = Callable[[Connection, list[Lead], float], None]
"""More work for a commit's transaction. It gets the leads that were known, and the time."""


@dataclass(frozen=True)
class StoreLimits:
    resume_max_idle: float
    frontier_max_urls: int
    spool_max_bytes: int
    spool_max_age: float


def open_database(folder: Folder) -> Database:
    """Opens the state, creating it if need be, and clears up after any worker that died."""
    database = _connect(folder)
    with locked(folder.lock("start")):
        recovery.recover(database, folder)
    return database


def _connect(folder: Folder) -> Database:
    try:
        make_folder(folder.spool)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UserError(f"DATA_DIR {str(folder.root)!r} cannot be used: {error.strerror}") from None
    with locked(folder.lock("start")):
        return Database(folder.state)


class Worker:
    """Once it is made, whatever touches the database runs on the store's thread."""

    def __init__(
        self, folder: Folder, job: Job, mode: Mode, resume: Resume, limits: StoreLimits
    ) -> None:
        self.folder = folder
        self._limits = limits
        self.database = _connect(folder)
        self._job_lock = None if mode is Mode.PROBE else _lock_job(folder, job)
        self._began = self._released_at = time.time()
        with locked(folder.lock("start")):
            with self.database.write() as db:
                self.run, self.resumed = open_run(
                    db, folder, job, mode, resume, limits.resume_max_idle, self._began
                )
                self.name = f"{self.run.name}-{secrets.token_hex(3)}"
                self._lock = try_lock(folder.lock(self.name))
                row = {"name": self.name, "run": self.run.id, "heartbeat": self._began}
                db.execute(insert(workers), row)
            recovery.recover(self.database, folder, heir=(self.run.id, self.name))
            with self.database.write() as db:
                if self.resumed and self.run.ending is None:
                    recovery.redo_parents_of_lost_requests(db, self.run.id)
                inherited = db.scalars(select(files.c.id).where(files.c.worker == self.name)).all()
        self.scratch = recovery.scratch_file(folder, self.name)
        self._sealings = deque(map(self._sealing, inherited))
        self._spools = 0
        self._spool = self._new_spool()

    @property
    def elapsed(self) -> float:
        """How long the run has run, over all its resumes."""
        return self.run.elapsed + time.time() - self._began

    def reading(self, pages: Iterable[int]) -> None:
        """Notes the pages now being read. Unsynced, it still outlives a killed process."""
        if self._lock is not None:
            os.pwrite(self._lock, " ".join(map(str, pages)).encode() + b"\n", 0)

    def commit(self, batch: Batch, ask: Ask, then: Then | None = None) -> Supply:
        commit = Commit(batch, self.run, self._spool, time.time())
        with self.database.write() as db:
            now = time.time()
            known = commit.record(db)
            record_progress(db, self.run, batch, self.elapsed, now)
            Queue(db, self.run.id).trim(self._limits.frontier_max_urls)
            supplier = Supplier(db, self.folder, self.run.id, self.name, now)
            supplier.save_hosts(batch.hosts)
            supply = supplier.answer(ask)
            if then is not None:
                then(db, known, now)
        supply.known_leads = known
        if now - self._released_at > _RELEASE_MEMORY_EVERY:
            self._released_at = now
            release_free_memory()
        return supply

    @property
    def has_to_seal(self) -> bool:
        """Nothing may be published until it has not."""
        return bool(self._sealings) or self._spool_is_due

    def seal_some(self) -> None:
        if not self._sealings:
            spool, self._spool = self._spool, self._new_spool()
            spool.close()
            self._sealings.append(self._sealing(spool.id))
        if not self._sealings[0].step():
            self._sealings.popleft()

    def finish_sealing(self) -> None:
        while self._sealings:
            self.seal_some()

    @property
    def _spool_is_due(self) -> bool:
        spool, limits = self._spool, self._limits
        too_old = time.time() - spool.opened_at >= limits.spool_max_age
        return spool.length >= (1 if too_old else limits.spool_max_bytes)

    def _sealing(self, spool: int) -> Sealing:
        return Sealing(self.database, self.folder, spool, self.scratch)

    def release_leases(self) -> None:
        with self.database.write() as db:
            mine = db.scalars(select(leases.c.source).where(leases.c.worker == self.name)).all()
            Leases(db, self.folder, self.name, time.time()).release(mine)

    def retire(self) -> None:
        """Seals the spool. The job stays locked until `close`."""
        self._spool.close()
        with locked(self.folder.lock("start")):
            recovery.retire(self.database, self.folder, self.name, self.run.id)

    def close(self) -> None:
        self.database.close()
        held, self._lock, self._job_lock = (self._lock, self._job_lock), None, None
        for descriptor in held:
            if descriptor is not None:
                os.close(descriptor)

    def _new_spool(self) -> Spool:
        self._spools += 1
        return Spool(self.database, self.folder, self.name, self._spools, time.time())


def _lock_job(folder: Folder, job: Job) -> int:
    descriptor = try_lock(folder.lock(f"job-{job.id}"))
    if descriptor is None:
        raise UserError(f"this job of spider {job.spider!r} is already running in {folder.root}")
    return descriptor
