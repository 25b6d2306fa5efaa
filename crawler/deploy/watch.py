"""Follows a run that scrapyd nodes are making, from the state that they share."""

import json
import logging
import math
import time
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from sqlalchemy import Row

from crawler.base.errors import REFUSED, leave
from crawler.base.outcomes import Status
from crawler.base.terminal import count
from crawler.base.times import moment_of, span
from crawler.deploy.nodes import JobState, NodeError, NodeJob
from crawler.gates.run_result import RunResult
from crawler.store.cluster.membership import living
from crawler.store.db.database import Database
from crawler.store.files.data_folder import Folder
from crawler.store.files.outages import Waiting
from crawler.store.queries.runs import run_of_group
from crawler.store.runs.jobs import Run, load_run

logger = logging.getLogger(__name__)

_LOOK_EVERY = 0.5
_TELL_EVERY = 15.0


class Watch:
    """Polls the shared state until a worker group's run ends, or all of its `jobs` are over."""

    def __init__(
        self, database: Database, folder: Folder, group: str, waiting: Waiting, lease: float
    ) -> None:
        self._database, self._folder, self._group = database, folder, group
        self._waiting = waiting
        self.jobs: list[NodeJob] = []
        self._began = self._told_at = time.time()
        # How long a job in each state may yet turn up as a worker. Silence is an outage like any
        # other, and a forgotten job that is still alive needs only the time to start.
        self._grace = {
            JobState.ACTIVE: math.inf,
            JobState.UNREACHABLE: waiting.longest,
            JobState.FORGOTTEN: lease,
            JobState.FINISHED: 0.0,
        }
        self._states: dict[str, tuple[JobState, float]] = {}
        """Each job's state and since when it has had it, while no worker is at work."""

    def cancel(self) -> None:
        for job in self.jobs:
            job.cancel()

    def until_the_end(self, *, cancelled: bool = False) -> tuple[Run, RunResult]:
        """Leaves with the cause if the workers have all gone without a verdict."""
        while True:
            row, at_work = self._waiting.until_done(self._look)
            if row is not None and row.status is not None:
                break
            for job in self.jobs:
                if job.cancel_is_owed and job.state() is JobState.ACTIVE:
                    job.cancel()
            if at_work:
                self._states.clear()
            elif self._all_are_over():
                # The last one may have come and gone since the look.
                row, at_work = self._waiting.until_done(self._look)
                if not at_work:
                    break
            self._tell(row, at_work)
            time.sleep(_LOOK_EVERY)
        if row is not None:
            with suppress(FileNotFoundError):
                run_result = self._waiting.until_done(
                    partial(RunResult.read, self._folder, row.name)
                )
                # An earlier interruption has left its run.json too.
                if row.status or moment_of(run_result.ended_at) >= self._began:
                    with self._database.read() as db:
                        return load_run(db, row.id), run_result
        return self._leave(started=row is not None, cancelled=cancelled)

    def _all_are_over(self) -> bool:
        over = True
        for job in self.jobs:
            before, since = self._states.get(job.id, (None, 0.0))
            if before is JobState.FINISHED:
                continue
            if (state := job.state()) is not before:
                self._states[job.id] = state, (since := time.monotonic())
                if state is JobState.UNREACHABLE:
                    logger.warning("Node %s does not answer: waiting for it.", job.node.url)
            over &= time.monotonic() - since >= self._grace[state]
        return over

    def _leave(self, *, started: bool, cancelled: bool) -> NoReturn:
        for job in self.jobs:
            if job.id in self._states and self._states[job.id][0] is JobState.UNREACHABLE:
                leave(
                    f"node {job.node.url} has not answered for {span(self._waiting.longest)}, and "
                    f"no worker is at work. Job {job.id} may still start there.",
                    (Status.INTERRUPTED if cancelled else Status.CRASHED).exit_code,
                )
        if cancelled:
            leave("the jobs are cancelled", Status.INTERRUPTED.exit_code)
        said = self._last_log_line()
        if not started:
            leave(f"no worker started a run in this STATE_URL: {said}", REFUSED)
        resume = "Run the same command again to resume."
        leave(
            f"every worker has gone without a verdict: {said}. {resume}", Status.CRASHED.exit_code
        )

    def _look(self) -> tuple[Row[Any] | None, int]:
        with self._database.read() as db:
            row = run_of_group(db, self._group)
            return row, sum(each.run == row.id for each in living(db, self._folder)) if row else 0

    def _tell(self, row: Row[Any] | None, at_work: int) -> None:
        if time.time() - self._told_at < _TELL_EVERY:
            return
        self._told_at = time.time()
        if row is None:
            logger.info("No worker has started yet.")
        else:
            done = count(json.loads(row.counters).get("pagecount", 0), "page")
            logger.info(
                "%s done, %s queued, %s.", done, f"{row.queued:,}", count(at_work, "worker")
            )

    def _last_log_line(self) -> str:
        for job in self.jobs:
            with suppress(NodeError):
                return (
                    f"the log of job {job.id} on {job.node.url} ends with {job.last_log_line()!r}"
                )
        return "no node's log can be read"
