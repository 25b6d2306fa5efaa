"""Clears up after workers that died."""

import logging
from pathlib import Path

from sqlalchemy import Connection, delete, select, text, update

from crawler.outcomes import Outcome
from crawler.store.database import Database, chunks
from crawler.store.folder import Folder
from crawler.store.locks import is_held
from crawler.store.publishing import write_files
from crawler.store.queue import Queue
from crawler.store.runs import Mode, discard_run, load_run
from crawler.store.schema import exchanges, files, items, pages, robots, run_hosts, workers
from crawler.store.sealing import Sealing
from crawler.store.shelves import sweep

logger = logging.getLogger(__name__)


def recover(database: Database, folder: Folder, *, heir: tuple[int, str] | None = None) -> None:
    """Call it with the folder's start-up lock held. Dying in here does no harm.

    `heir` is a run and its new worker, which takes over that run's spools and seals them later.
    """
    with database.read() as db:
        rows = db.execute(select(workers)).all()
    for row in rows:
        if not is_held(folder.lock(row.name)):
            _blame(database, folder.lock(row.name))
            successor = heir[1] if heir and heir[0] == row.run else None
            retire(database, folder, row.name, row.run, successor)
    sweep(database, folder)


def retire(
    database: Database, folder: Folder, worker: str, run_id: int, heir: str | None = None
) -> None:
    """Seals what the worker committed, gives its hosts back, and forgets it.

    Any leases that it still has are left, so that the next holder knows to take care.
    """
    with database.write() as db:
        run = load_run(db, run_id)
        spools = db.execute(select(files).where(files.c.worker == worker)).all()
        for spool in spools:
            if (size := folder.size_of(spool.path)) < spool.length:
                _forget_past(db, run_id, spool.id, size)
        db.execute(update(run_hosts).where(run_hosts.c.worker == worker).values(worker=None))
    scratch = scratch_file(folder, worker)
    write_files(database, folder, run, scratch)
    for spool in spools if heir is None else ():
        Sealing(database, folder, spool.id, scratch).finish()
    scratch.unlink(missing_ok=True)
    folder.lock(worker).unlink(missing_ok=True)
    with database.write() as db:
        if heir is not None:
            db.execute(update(files).where(files.c.worker == worker).values(worker=heir))
        db.execute(delete(workers).where(workers.c.name == worker))
        if run.mode is Mode.PROBE:
            discard_run(db, run_id)


def scratch_file(folder: Folder, worker: str) -> Path:
    return folder.spool / f"{worker}.part"


def redo_parents_of_lost_requests(db: Connection, run: int) -> None:
    """Requests that lived only in memory come again from the stored page that led to them."""
    queue = Queue(db, run)
    volatile = select(*pages.c["id", "source", "parent", "outcome", "strikes"]).where(
        pages.c.run == run
    )
    rows = {row.id: row for row in db.execute(volatile.where(text("volatile")))}
    lost = [row for row in rows.values() if row.outcome == Outcome.PENDING]
    queue.settled(len(lost))
    parents = set()
    while lost:
        row = lost.pop()
        if rows.pop(row.id, None) is None:
            continue
        if row.outcome != Outcome.PENDING:
            queue.withdraw_items(row.source, [row.id])
        if row.strikes:
            # It keeps its strikes, and is queued again when its parent gives it again.
            struck = {"outcome": Outcome.FAILED, "reason": "the process died on reading it"}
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
        queue.redo(pages.c.id.in_(part))


def _blame(database: Database, lock: Path) -> None:
    """The lock file names the pages that were being read when the worker died."""
    try:
        first_line = lock.read_bytes().partition(b"\n")[0]
    except FileNotFoundError:
        return
    # Emptied first: a strike that is lost costs less than one that is counted twice.
    lock.write_bytes(b"")
    ids = [int(word) for word in first_line.split() if word.isdigit() and len(word) < 19]
    with database.write() as db:
        for part in chunks(ids):
            db.execute(
                update(pages).where(pages.c.id.in_(part)).values(strikes=pages.c.strikes + 1)
            )


def _forget_past(db: Connection, run: int, spool: int, size: int) -> None:
    """The disk lost bytes that it had reported as synced: their pages are fetched again."""
    lost = set()
    for table in (exchanges, items):
        beyond = (table.c.file == spool) & (table.c.position + table.c.length > size)
        lost |= set(db.scalars(delete(table).where(beyond).returning(table.c.page)))
    db.execute(update(files).where(files.c.id == spool).values(length=size))
    ids = [page for page in lost if page is not None]
    logger.warning("A spool is shorter than was committed: redoing %d pages.", len(ids))
    for part in chunks(ids):
        Queue(db, run).redo(pages.c.id.in_(part))
    db.execute(delete(robots).where(robots.c.record.not_in(select(exchanges.c.record))))
