"""The workers that share one run: how each gets in, and which of them ends it."""

import math
import secrets
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, Select, select, update

from crawler.base.errors import UserError
from crawler.store.cluster.membership import Membership, Stage, living
from crawler.store.db.database import is_server
from crawler.store.db.schema import runs, workers
from crawler.store.files.data_folder import Folder
from crawler.store.runs.jobs import Job, Mode, Resume, Run, load_run, open_run, workers_of

# How long sources are kept back for workers that have yet to start.
_TIME_TO_COME = 30.0


class Evicted(UserError):
    def __init__(self) -> None:
        super().__init__(
            "this worker was silent past LEASE_SECONDS, and has lost its part in the run"
        )


def new_group() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class JoinRequest:
    """The place that a process asks for."""

    group: str = field(default_factory=new_group)
    """Equal for workers that were started to share a run."""
    size: int = 1
    joins_any: bool = False


@dataclass(frozen=True)
class JoinResult:
    run: Run
    resumed: bool
    joined: bool
    """Others of its group are at the run, or have ended it."""
    group: str


def enter(
    db: Connection,
    folder: Folder,
    job: Job,
    mode: Mode,
    resume: Resume,
    join_request: JoinRequest,
    max_idle: float,
    now: float,
) -> JoinResult:
    """Opens or resumes the job's run, or joins it. Raises UserError if others are running it."""
    row = running = None
    if mode is not Mode.PROBE:
        running = _running(db, folder, job)
        row = running or db.execute(_of_job(job).where(runs.c.crew == join_request.group)).first()
    if row is None:
        run, resumed = open_run(db, folder, job, mode, resume, max_idle, now)
        db.execute(
            update(runs).where(runs.c.id == run.id).values(crew=join_request.group, workers=1)
        )
        return JoinResult(run, resumed, joined=False, group=join_request.group)
    if row.mode != mode or not (row.crew == join_request.group or join_request.joins_any):
        raise _already_running(db, folder, job)
    db.execute(update(runs).where(runs.c.id == row.id).values(workers=runs.c.workers + 1))
    return JoinResult(
        load_run(db, row.id), True, joined=bool(running or row.status), group=row.crew
    )


def refuse_if_running(db: Connection, folder: Folder, job: Job) -> None:
    if _running(db, folder, job):
        raise _already_running(db, folder, job)


def _already_running(db: Connection, folder: Folder, job: Job) -> UserError:
    late = "; if its machine has died, try again after LEASE_SECONDS" if is_server(db) else ""
    return UserError(
        f"this job of spider {job.spider!r} is already running in {folder.shown}{late}"
    )


def _running(db: Connection, folder: Folder, job: Job) -> Row[Any] | None:
    at_work = {row.run for row in living(db, folder) if row.stage != Stage.ACCEPTING}
    return db.execute(_of_job(job).where(runs.c.id.in_(at_work))).first()


def _of_job(job: Job) -> Select[Any]:
    query = select(*runs.c["id", "mode", "crew", "status"])
    return query.where(runs.c.job == job.id, runs.c.mode != Mode.PROBE)


@dataclass(frozen=True)
class Share:
    workers: int = 1
    """This one, and those that have yet to come, included."""
    others: tuple[str, ...] = ()
    load_of_others: int = 0

    def of(self, free: int, load: int) -> int:
        """How many of the sources that nobody has are for a worker that has `load` in hand."""
        return max(math.ceil((free + load + self.load_of_others) / self.workers) - load, 0)


class WorkerGroup:
    """One worker's view of the others in its run, within one transaction."""

    def __init__(
        self, db: Connection, folder: Folder, run: int, worker: str, now: float, awake_since: float
    ) -> None:
        """A worker that has been out of touch itself takes no other's silence for death."""
        self._db, self._run, self._worker, self._now = db, run, worker, now
        self.membership = membership = Membership(db, folder, now)
        self.others: list[Row[Any]] = []
        self.gone: list[str] = []
        for row in membership.rows:
            if row.run == run and row.name != worker and row.stage != Stage.ACCEPTING:
                if membership.has_died(row) or (
                    membership.is_silent(row) and now - awake_since >= row.lease
                ):
                    self.gone.append(row.name)
                else:
                    self.others.append(row)

    def share(self, join_request: JoinRequest, began: float) -> Share:
        crawling = [row for row in self.others if row.stage == Stage.CRAWLING]
        to_come = 0
        if join_request.size > 1 and self._now - began < _TIME_TO_COME:
            come = workers_of(self._db, self._run)
            to_come = max(join_request.size - come, 0)
        names = tuple(row.name for row in crawling)
        return Share(1 + len(names) + to_come, names, sum(row.load for row in crawling))

    def take_closing(self) -> bool:
        """Makes this worker the one that ends the run, if all others have handed in their parts."""
        if any(row.stage != Stage.DONE for row in self.others):
            return False
        set_stage(self._db, self._worker, Stage.CLOSING)
        return True


def set_stage(db: Connection, worker: str, stage: Stage) -> None:
    db.execute(update(workers).where(workers.c.name == worker).values(stage=stage))


def check_not_evicted(db: Connection, worker: str) -> None:
    """Raises Evicted if another worker has taken over this worker's sources.

    A worker's write transactions start with this check, so one that was frozen past its lease
    cannot commit.
    """
    if db.scalar(select(workers.c.stage).where(workers.c.name == worker)) in (None, Stage.EVICTED):
        raise Evicted
