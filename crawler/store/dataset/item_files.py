"""Writes the files under items/ and aside/ that follow from what has been published."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import BigInteger, Connection, Row, bindparam, exists, func, or_, select, update

from crawler.base.times import day
from crawler.store.archive.segments import Copier, Move, copying, placed, record_moves, sweep
from crawler.store.dataset.record_versions import Confirmed
from crawler.store.db.database import Database, chunks, streamed
from crawler.store.db.schema import files, items, run_sources
from crawler.store.files.data_folder import Folder, items_path
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

_RUN = bindparam("of_run", type_=BigInteger)
_TOP_FOLDERS = {
    ItemState.PUBLISHED: ("items", ""),
    ItemState.COPY: ("aside", "copies-"),
    ItemState.SUPERSEDED: ("aside", "superseded-"),
}
_ITS_NUMBER = select(run_sources.c.unfiled).where(
    run_sources.c.run == _RUN, run_sources.c.source == items.c.source
)
_IS_UNFILED = (
    (items.c.run == _RUN)
    & items.c.source.in_(bindparam("sources", expanding=True))
    & (items.c.publication == _ITS_NUMBER.scalar_subquery())
)
_UNFILED = (
    placed(items, *items.c["source", "publication", "at", "state", "version", "digest"])
    .add_columns(*items.c["receipt", "checked_at"])
    .where(_IS_UNFILED, or_(*(items.c.state + "" == state for state in _TOP_FOLDERS)))
    .order_by(items.c.source, items.c.state, items.c.at, items.c.id)
)
_SIZES = select(items.c.source, func.count()).where(_IS_UNFILED).group_by(items.c.source)


def write_files(
    database: Database, folder: Folder, run: Run, scratch: Path, worker: str | None = None
) -> None:
    """Writes the files of the run's publications that have none yet. Safe to repeat.

    With a `worker`, only for its own sources. An item that cannot be read stays where it was.
    """
    unfiled = (run_sources.c.run == run.id) & run_sources.c.unfiled.is_not(None)
    if worker is not None:
        unfiled &= run_sources.c.worker == worker
    moves: dict[str, list[Move]] = defaultdict(list)
    confirmed = Confirmed()
    with copying(database, folder, scratch) as copier, database.read() as db:
        todo = db.scalars(select(run_sources.c.source).where(unfiled)).all()
        sizes = _sizes(db, run, todo)
        rows = confirmed.others(db, copier.reader, _unfiled_items(db, run, todo))
        for source, move in _copied(copier, run, rows):
            moves[source].append(move)
    if not todo:
        return
    with database.write() as db:
        # Another worker may have brought a copy forward meanwhile. Then it is all written again.
        sizes_now = _sizes(db, run, todo)
        done = [source for source in todo if sizes.get(source) == sizes_now.get(source)]
        left = record_moves(db, [move for source in done for move in moves[source]])
        left |= confirmed.record(db, done)
        for part in chunks(done):
            db.execute(
                update(run_sources)
                .where(unfiled, run_sources.c.source.in_(part))
                .values(unfiled=None)
            )
        unused = files.c.worker.is_(None) & ~exists().where(items.c.file == files.c.id)
        for ids in chunks(list(left)):
            db.execute(update(files).where(files.c.id.in_(ids), unused).values(obsolete=True))
    sweep(database, folder)


def _sizes(db: Connection, run: Run, sources: Sequence[str]) -> dict[str, int]:
    """How many items each source has in its publication that has no files yet."""
    parts = (db.execute(_SIZES, {"of_run": run.id, "sources": some}) for some in chunks(sources))
    return {source: size for part in parts for source, size in part}


def _unfiled_items(db: Connection, run: Run, sources: Sequence[str]) -> Iterator[Row[Any]]:
    for some in chunks(sources):
        rows = streamed(db, _UNFILED, {"of_run": run.id, "sources": some})
        yield from (row for row in rows if not row.path.startswith("items/"))


def _copied(copier: Copier, run: Run, rows: Iterator[Row[Any]]) -> Iterator[tuple[str, Move]]:
    by_file = groupby(rows, lambda row: (row.source, row.publication, row.state, day(row.at)))
    for (source, number, state, date), group in by_file:
        top, prefix = _TOP_FOLDERS[state]
        path = items_path(top, run.spider, source, date, f"{prefix}{run.name}-{number:06}")
        yield source, copier.copy(items, group, path)
