"""Clears up after workers that died."""

import logging
import re
import time
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, select, text, update

from crawler.base.outcomes import Outcome, Skip
from crawler.store.archive.sealing import Sealing
from crawler.store.archive.segments import placed, sweep, unreadable
from crawler.store.cluster.crash_witness import cause_of_death
from crawler.store.cluster.membership import Membership, Stage
from crawler.store.cluster.ownership import Ownership
from crawler.store.cluster.worker_group import set_stage
from crawler.store.dataset.item_files import write_files
from crawler.store.db.database import Database, chunks, storable
from crawler.store.db.schema import exchanges, files, items, pages, robots, runs, workers
from crawler.store.files.atomic import clear_scratch
from crawler.store.files.data_folder import Folder
from crawler.store.files.locks import is_held
from crawler.store.redoing import FinishedPages
from crawler.store.request_queue import Queue
from crawler.store.runs.jobs import Mode, Run, discard_run, load_run

logger = logging.getLogger(__name__)

_RETIRING = "recovery"
_WORKERS_LOCKS = "[0-9]*Z-*"
_PIECE = re.compile(r"spool/[^/]+\.spool/\d+")


def recover(database: Database, folder: Folder, *, heir: tuple[int, str] | None = None) -> None:
    """Call it with the start-up lock held. Dying in here does no harm.

    `heir` is a run and its new worker, which takes over that run's spools and seals them later.
    """
    with database.read() as db:
        membership = Membership(db, folder, time.time())
    alive = list(filter(membership.is_alive, membership.rows))
    # A run's own workers take over from each other.
    manned = {row.run for row in alive if row.stage != Stage.ACCEPTING}
    for row in membership.rows:
        if row in alive:
            continue
        if heir and heir[0] == row.run:
            with database.write() as db:
                hand_over(db, folder, row.name, row.run, heir[1])
            clear_away(folder, row.name)
        elif row.run not in manned:
            retire(database, folder, row.name, row.run)
    # A `retire` that was killed is not done again where an heir has taken over since.
    clear_scratch(scratch_file(folder, _RETIRING))
    _clear_strays(database, folder)
    sweep(database, folder)


def hand_over(db: Connection, folder: Folder, worker: str, run: int, heir: str) -> None:
    """Frees a dead worker's sources. The heir is to seal its spools and write the files it owes.

    Its leases are left, so that the next holder knows to take care.
    """
    _check_remains(db, folder, worker, run)
    Ownership(db, run, worker).give_up(heir)
    db.execute(update(files).where(files.c.worker == worker).values(worker=heir))
    db.execute(delete(workers).where(workers.c.name == worker))


def retire(database: Database, folder: Folder, worker: str, run_id: int) -> None:
    """For a worker with no heir: seals what it committed, and forgets it."""
    with database.write() as db:
        run = load_run(db, run_id)
        set_stage(db, worker, Stage.EVICTED)
        spools = _check_remains(db, folder, worker, run_id)
    scratch = scratch_file(folder, _RETIRING)
    write_files(database, folder, run, scratch)
    for spool in spools:
        Sealing(database, folder, spool, scratch).finish()
    clear_scratch(scratch)
    with database.write() as db:
        retire_worker(db, worker, run)
    clear_away(folder, worker)


def retire_worker(db: Connection, worker: str, run: Run) -> None:
    """For a worker that has no spool left."""
    Ownership(db, run.id, worker).give_up()
    db.execute(delete(workers).where(workers.c.name == worker))
    if run.mode is Mode.PROBE:
        discard_run(db, run.id)


def clear_away(folder: Folder, worker: str) -> None:
    clear_scratch(scratch_file(folder, worker))
    folder.lock(worker).unlink(missing_ok=True)


def scratch_file(folder: Folder, worker: str) -> Path:
    return folder.spool / f"{worker}.part"


def redo_parents_of_lost_requests(db: Connection, run: int) -> None:
    """Requests that lived only in memory come again from the stored page that led to them."""
    finished = FinishedPages(db, run)
    volatile = select(*pages.c["id", "source", "parent", "outcome", "strikes"]).where(
        pages.c.run == run
    )
    rows = {row.id: row for row in db.execute(volatile.where(text("volatile")))}
    lost = [row for row in rows.values() if row.outcome == Outcome.PENDING]
    Queue(db, run).settled(len(lost))
    parents = set()
    while lost:
        row = lost.pop()
        if rows.pop(row.id, None) is None:
            continue
        if row.outcome != Outcome.PENDING:
            finished.withdraw_items(row.source, [row.id])
        if row.strikes:
            # It keeps its crash count, and is queued again when its parent gives it again.
            struck = {"outcome": Outcome.SKIPPED, "reason": Skip.NOT_REPEATED}
            db.execute(update(pages).where(pages.c.id == row.id).values(**struck))
        else:
            db.execute(delete(pages).where(pages.c.id == row.id))
        if row.parent in rows:
            lost.append(rows[row.parent])
        elif row.parent is not None:
            parents.add(row.parent)
    # What is left of them is done, and its request is gone with the process.
    db.execute(update(pages).where(pages.c.run == run, text("volatile")).values(request=None))
    for part in chunks(list(parents)):
        finished.redo(pages.c.id.in_(part))


def _check_remains(db: Connection, folder: Folder, worker: str, run: int) -> list[int]:
    """Returns its spools."""
    _count_crash(db, folder, worker)
    spools = db.execute(select(files).where(files.c.worker == worker)).all()
    for spool in spools:
        _redo_damaged(db, folder, run, spool.id)
    return [spool.id for spool in spools]


def _clear_strays(database: Database, folder: Folder) -> None:
    """What was left here by workers that another machine has cleared up after."""
    with database.read() as db:
        known = set(db.scalars(select(workers.c.name)))
        spools = set(db.scalars(select(files.c.path).where(text("worker IS NOT NULL"))))
    for lock in folder.lock("").glob(_WORKERS_LOCKS):
        if lock.name not in known and not is_held(lock):
            with database.write() as db:
                _count_crash(db, folder, lock.name)
            clear_away(folder, lock.name)
    if folder.files.is_remote and not (known or spools):
        # One that woke after its eviction may have uploaded a last piece.
        for path, _ in list(folder.files.under("spool")):
            if _PIECE.fullmatch(path):
                folder.files.delete(path)


def _count_crash(db: Connection, folder: Folder, worker: str) -> None:
    """Has the pages that the dead worker was reading read alone next time, under a witness.

    The lock file's first line names them. The rest is what a witness saw, if there was one.
    """
    lock = folder.lock(worker)
    try:
        content = "" if is_held(lock) else lock.read_text("ascii", "replace")
    except FileNotFoundError:
        return
    first_line, _, witnessed = content.partition("\n")
    if not (ids := [int(word) for word in first_line.split() if word.isdigit() and len(word) < 19]):
        return
    # Emptied first: a crash that is lost costs less than one that is counted twice.
    lock.write_bytes(b"")
    run = select(runs.c.id).where(runs.c.name == worker.rpartition("-")[0]).scalar_subquery()
    changes: dict[str, Any] = {"strikes": pages.c.strikes + 1}
    if len(ids) == 1 and (cause := cause_of_death(witnessed)):
        changes |= {"crashes": pages.c.crashes + 1, "crash_cause": storable(cause, 200)}
    for part in chunks(ids):
        read = update(pages).where(pages.c.id.in_(part), pages.c.run + 0 == run)
        db.execute(read.values(changes))


def _redo_damaged(db: Connection, folder: Folder, run: int, spool: int) -> None:
    """Forgets the records of a spool that cannot be read, and queues their pages again."""
    lost = set()
    for table in (exchanges, items):
        in_it = placed(table, table.c.page).where(table.c.file == spool)
        rows = unreadable(db, folder, in_it.order_by(table.c.position))
        lost |= {row.page for row in rows}
        for part in chunks([row.id for row in rows]):
            db.execute(delete(table).where(table.c.id.in_(part)))
    if not lost:
        return
    ids = [page for page in lost if page is not None]
    logger.warning("A spool is damaged: redoing %d pages.", len(ids))
    for part in chunks(ids):
        FinishedPages(db, run).redo(pages.c.id.in_(part))
    db.execute(delete(robots).where(robots.c.record.not_in(select(exchanges.c.record))))
