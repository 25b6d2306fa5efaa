"""One process's part in a run, on the store's side."""

import logging
import os
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection, insert, select

from crawler.store import clock, crash_recovery
from crawler.store.allocator import release_free_memory
from crawler.store.archive.sealing import Sealer
from crawler.store.cluster.crash_witness import CrashWitness
from crawler.store.cluster.heartbeat import Heartbeat
from crawler.store.cluster.leases import LEASE_SECONDS, Leases
from crawler.store.cluster.membership import Membership, Stage
from crawler.store.cluster.ownership import Ownership
from crawler.store.cluster.worker_group import (
    JoinRequest,
    WorkerGroup,
    check_not_evicted,
    enter,
    set_stage,
)
from crawler.store.commit import Commit, GroupProgress, record_progress
from crawler.store.dataset.item_files import write_files
from crawler.store.db.schema import leases, workers
from crawler.store.files.data_folder import Folder
from crawler.store.files.locks import try_lock
from crawler.store.files.outages import Waiting
from crawler.store.opening import connect
from crawler.store.refill import Assignment, Refill, Refiller, RefillReader, RefillRequest
from crawler.store.request_queue import Queue
from crawler.store.runs.jobs import Job, Mode, Resume, load_run
from crawler.store.runs.rewinding import ResumePolicy, rewind_if_due
from crawler.store.runs.sessions import stored_session
from crawler.store.values.entries import Batch, DiscoveredRequest

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

_RELEASE_MEMORY_EVERY = 5.0

Then = Callable[[Connection, list[DiscoveredRequest], float], None]
"""More work for a commit's transaction. It gets the discovered requests that were known, and the
time.
"""


@dataclass(frozen=True)
class StoreLimits:
    """The settings that the store needs, which knows nothing of `Config`. Times are in seconds."""

    resume_max_idle: float
    frontier_max_urls: int
    spool_max_bytes: int
    spool_max_age: float
    lease: float = LEASE_SECONDS
    max_outage: float = 0.0


class Worker:
    """Joins or opens a run, commits its batches, and seals its spool.

    `run.startup` makes it. From then on, whatever touches the database runs on the store's thread.
    """

    def __init__(
        self,
        folder: Folder,
        job: Job,
        mode: Mode,
        resume: Resume,
        limits: StoreLimits,
        join_request: JoinRequest | None = None,
        resuming: ResumePolicy | None = None,
    ) -> None:
        self.folder, self._limits, self._join_request = (
            folder,
            limits,
            join_request or JoinRequest(),
        )
        self.database = database = connect(folder, limits.lease / 2)
        self._witness: CrashWitness | None = None
        self.waiting = Waiting(limits.max_outage)
        with database.locked("start"):
            # By itself, so that it stands if `enter` finds the job running.
            with database.write() as db:
                clock.rewind(db, time.time())
            with database.write() as db:
                self._began = now = time.time()
                joined_as = enter(
                    db, folder, job, mode, resume, self._join_request, limits.resume_max_idle, now
                )
                self.run, self.group = joined_as.run, joined_as.group
                self.resumed, self.joined = joined_as.resumed, joined_as.joined
                self.name = f"{self.run.name}-{secrets.token_hex(3)}"
                self._lock = try_lock(folder.lock(self.name))
                row = {"name": self.name, "run": self.run.id, "heartbeat": now}
                db.execute(insert(workers).values(lease=limits.lease, **row))
            database.fence = partial(check_not_evicted, worker=self.name)
            self._heartbeat = Heartbeat(database, self.name, limits.lease)
            with self._heartbeat.beating():
                crash_recovery.recover(database, folder, heir=(self.run.id, self.name))
                if not self.joined and self.run.ending is None and resuming is not None:
                    with database.write() as db:
                        rewind_if_due(db, self.run, resuming, resumed=self.resumed)
                        self.run = load_run(db, self.run.id)
                if self.resumed and not self.joined and self.run.ending is None:
                    with database.write() as db:
                        crash_recovery.redo_parents_of_lost_requests(db, self.run.id)
                        clock.wake_hosts(db, self.run.id, time.time())
        self._released_at = self._looked_at = self._awake_since = time.time()
        self._counters = self.run.counters
        self.scratch = crash_recovery.scratch_file(folder, self.name)
        self.sealer = Sealer(
            database, folder, self.name, self.scratch, limits.spool_max_bytes, limits.spool_max_age
        )
        self._has_inherited = self.resumed

    @property
    def elapsed(self) -> float:
        """How long the run has run, over all its resumes."""
        return self.run.elapsed + time.time() - self._began

    def beating(self) -> AbstractContextManager[None]:
        """For long work between commits, during which it must not be taken for dead."""
        return self._heartbeat.beating()

    def despite_outages(self, work: Callable[[], _T]) -> _T:
        """Sits out an outage of the database or the bucket, and then does the work again."""
        with self._heartbeat.beating():
            return self.waiting.until_done(work)

    def reading(self, pages: Iterable[int], *, suspect: bool = False) -> None:
        """Notes the pages now being read. Unsynced, it still outlives a killed process.

        `suspect`: it is one page, which an earlier process was reading when it died.
        """
        if self._lock is None:
            return
        line = " ".join(map(str, pages)).encode() + b"\n"
        if suspect or self._witness is not None:
            self._stop_witness()
            os.ftruncate(self._lock, 0)
        os.pwrite(self._lock, line, 0)
        if suspect:
            self._witness = CrashWitness(self.folder.lock(self.name))

    def _stop_witness(self) -> None:
        witness, self._witness = self._witness, None
        if witness is not None:
            witness.stop()

    def commit(self, batch: Batch, ask: RefillRequest, then: Then | None = None) -> Refill:
        if self.run.ending is not None:
            return Refill(ending=self.run.ending)
        spool = self.despite_outages(self.sealer.spool)
        commit = Commit(batch, self.run, self.name, spool, time.time())
        self.despite_outages(spool.sync)
        given, progress = self.despite_outages(partial(self._record, commit, batch, ask, then))
        self._counters = {**self._counters, **batch.counters}
        # Tried again by itself after an outage, since the batch is stored by now.
        refill = self.despite_outages(partial(self._refill, ask, given, progress))
        refill.already_known = commit.known
        refill.stirred += commit.woken
        if time.time() - self._released_at > _RELEASE_MEMORY_EVERY:
            self._released_at = time.time()
            release_free_memory()
        return refill

    @property
    def has_to_seal(self) -> bool:
        """Nothing may be published until it has not."""
        return self._has_inherited or self.sealer.has_work

    def seal_some(self) -> None:
        if self._has_inherited:
            self.sealer.adopt()
            self.write_files()
            self._has_inherited = False
        else:
            self.sealer.step()

    def finish_sealing(self) -> None:
        """All but the spool that is being written."""
        while self._has_inherited or self.sealer.has_begun:
            self.seal_some()

    def ownership(self, db: Connection) -> Ownership:
        return Ownership(db, self.run.id, self.name)

    def write_files(self) -> None:
        write_files(self.database, self.folder, self.run, self.scratch, self.name)

    def release_leases(self) -> None:
        with self.database.write() as db:
            mine = db.scalars(select(leases.c.source).where(leases.c.worker == self.name)).all()
            Leases(db, Membership(db, self.folder, time.time()), self.name).release(mine)

    def hand_in(self, stage: Stage) -> None:
        """Seals all that it has, and gives up its sources."""
        self.finish_sealing()
        self.write_files()
        self.sealer.close()
        self.finish_sealing()
        with self.database.write() as db:
            self.ownership(db).give_up()
            set_stage(db, self.name, stage)

    def look_round(self, db: Connection, now: float) -> WorkerGroup:
        """Takes over from any of its group that have gone."""
        if now - self._looked_at > self._limits.lease / 2:
            self._awake_since = now
        self._looked_at = now
        group = WorkerGroup(db, self.folder, self.run.id, self.name, now, self._awake_since)
        for name in group.gone:
            logger.warning("Worker %s has gone, so the others take over its sources.", name)
            crash_recovery.hand_over(db, self.folder, name, self.run.id, self.name)
            self._has_inherited = True
        return group

    def leave(self) -> None:
        """After `hand_in`. Until then the job counts as running."""
        with self.database.write() as db:
            crash_recovery.retire_worker(db, self.name, self.run)
        crash_recovery.clear_away(self.folder, self.name)

    def close(self) -> None:
        self._heartbeat.stop()
        self._stop_witness()
        self.database.close()
        lock, self._lock = self._lock, None
        if lock is not None:
            os.close(lock)

    def _record(
        self, commit: Commit, batch: Batch, ask: RefillRequest, then: Then | None
    ) -> tuple[Assignment, GroupProgress]:
        """The turn at writing. What can be done before it or after it does not belong here."""
        dry_run = self.database.dry_run(commit.steps)
        with self.database.write() as db:
            now = time.time()
            group = self.look_round(db, now)
            dry_run.apply(db)
            commit.finish(db, in_group=bool(group.others))
            progress = record_progress(db, self.run, batch, self._counters, self.elapsed, now)
            if progress.queued > self._limits.frontier_max_urls:
                Queue(db, self.run.id).trim(self._limits.frontier_max_urls)
            refiller = Refiller(db, group.membership, self.run.id, self.name)
            refiller.save_hosts(batch.hosts)
            share = group.share(self._join_request, self._began)
            given = refiller.assign(ask, share, shared=progress.workers > 1)
            if then is not None:
                then(db, commit.known, now)
        self._heartbeat.heard_at = now
        return given, progress

    def _refill(self, ask: RefillRequest, given: Assignment, progress: GroupProgress) -> Refill:
        with self.database.read() as db:
            reader = RefillReader(db, self.folder, self.run.id, self.name, time.time())
            refill = reader.read(ask, given)
            if refill.claimed and progress.workers > 1:
                refill.session = stored_session(db, self.run.id)
        refill.counters, refill.ending = progress.counters, progress.ending
        return refill
