"""Between a worker's last commit and the end of the run, which only one of its workers makes."""

import time
from enum import Enum, auto

from crawler.gates.gating import Gating
from crawler.gates.run_status import FINISHED, SHUTDOWN, is_resumable
from crawler.run.policy_passes import PolicyPublisher
from crawler.run.worker_processes import WorkerProcesses
from crawler.store.cluster.membership import Stage
from crawler.store.queries.runs import has_pending_pages
from crawler.store.runs.jobs import halt, has_ended, load_run, workers_of
from crawler.store.worker import Worker

_LOOK_EVERY = 0.1


class Part(Enum):
    CLOSES = auto()
    HEARS = auto()
    """Another worker has ended the run."""
    LEAVES = auto()
    """Others go on."""


def wind_down(
    worker: Worker,
    gating: Gating | PolicyPublisher,
    ending: str,
    processes: WorkerProcesses | None,
    *,
    started: bool,
) -> Part:
    """`processes` is None for a process that is one itself."""
    worker.release_leases()
    if ending != FINISHED and not is_resumable(ending):
        with worker.database.write() as db:
            halt(db, worker.run.id, ending)
    if processes is not None and not processes.awaited and (part := _part(worker)):
        return part
    worker.finish_sealing()
    while started and (ending == FINISHED or is_resumable(ending)) and gating.ripe_sources():
        pass
    worker.hand_in(Stage.DONE)
    while processes is not None:
        if not processes.awaited:
            if part := _part(worker):
                return part
            if is_resumable(ending):
                break
            # It may have taken over from one that has died.
            if worker.has_to_seal:
                worker.hand_in(Stage.DONE)
        time.sleep(_LOOK_EVERY)
    return Part.LEAVES


def ending_of_all(worker: Worker, own: str) -> str:
    """Why the run's workers have stopped, as the last of them finds it."""
    with worker.database.read() as db:
        if (ending := load_run(db, worker.run.id).ending) is not None:
            return ending
        shared = workers_of(db, worker.run.id) > 1
        return (
            SHUTDOWN if own == FINISHED and shared and has_pending_pages(db, worker.run.id) else own
        )


def _part(worker: Worker) -> Part | None:
    with worker.database.write() as db:
        if not worker.look_round(db, time.time()).take_closing():
            return None
        shared = workers_of(db, worker.run.id) > 1
        return Part.HEARS if shared and has_ended(db, worker.folder, worker.run) else Part.CLOSES
