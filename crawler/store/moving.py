"""Copies a data folder into a database and a bucket. It is safe to kill, and to run again."""

import shutil
from contextlib import closing
from dataclasses import dataclass, replace

from sqlalchemy import Connection, Table, func, insert, select
from sqlalchemy.dialects.postgresql import REGCLASS

from crawler.base.errors import UserError
from crawler.store import crash_recovery, inventory
from crawler.store.cluster.membership import living
from crawler.store.db.bulk import insert_rows
from crawler.store.db.database import Database, is_server, streamed
from crawler.store.db.schema import metadata, migrations, pairing, pending_rewrites, runs
from crawler.store.files.data_folder import MARK, Folder
from crawler.store.opening import connect

_TOP_FOLDERS = (*inventory.SEGMENT_FOLDERS, "runs")
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Moved:
    runs: int
    rows: int
    files: int
    bytes: int


def move(target: Folder) -> Moved:
    """From the target's own DATA_DIR, which is left as it is."""
    origin = replace(target, state_url=None, bucket=None)
    with (
        closing(connect(origin)) as ours,
        ours.locked("start"),
        closing(Database(target.state)) as theirs,
        theirs.locked("start"),
    ):
        crash_recovery.recover(ours, origin)
        with ours.read() as old:
            if living(old, origin):
                raise UserError(f"a job is running in {origin.root}: stop it, move, and resume it")
            if old.execute(
                select(pending_rewrites).where(pending_rewrites.c.source != "").limit(1)
            ).first():
                raise UserError(f"an erasure in {origin.root} is unfinished: run `forget` again")
            # Made of the origin, so that a second try knows the first one's files.
            mark = f"moved-{old.scalar(select(func.min(runs.c.name)))}"
            with theirs.read() as new:
                _check_empty(new, target, mark)
            with target.files.replacing(MARK) as file:
                file.write(f"{mark}\n".encode())
            files, size = _copy_files(origin, target)
            with theirs.write() as new:
                rows = copy_state(old, new)
                new.execute(pairing.delete())
                new.execute(insert(pairing).values(mark=mark))
            return Moved(old.execute(select(func.count(runs.c.id))).scalar_one(), rows, files, size)


def _check_empty(db: Connection, target: Folder, mark: str) -> None:
    its_mark = db.scalar(select(pairing.c.mark))
    if db.scalar(select(runs.c.id).limit(1)):
        why = "this folder has been moved there" if its_mark == mark else "name an empty one"
        raise UserError(f"STATE_URL's database has runs already: {why}")
    found = target.mark()
    if found == mark:
        return
    if found not in (None, its_mark):
        raise UserError(f"{target.shown} has another crawl's files: name an empty folder")
    for top in _TOP_FOLDERS:
        if next(target.files.under(top), None):
            raise UserError(f"{target.shown} has files in {top}/ already: name an empty folder")


def _copy_files(origin: Folder, target: Folder) -> tuple[int, int]:
    number = total = 0
    for top in _TOP_FOLDERS:
        # A run.json may have been rewritten since an earlier try. No other file changes.
        there = dict(target.files.under(top))
        for path, size in origin.files.under(top):
            if there.pop(path, None) != size or top == "runs":
                with (origin.root / path).open("rb") as file, target.files.replacing(path) as copy:
                    shutil.copyfileobj(file, copy)
            number, total = number + 1, total + size
        for path in filter(inventory.has_our_name, there):
            target.files.delete(path)
    return number, total


def copy_state(old: Connection, new: Connection) -> int:
    """Copies every row but those that describe the database itself, and says how many."""
    tables = [table for table in metadata.tables.values() if table not in (migrations, pairing)]
    return sum(_copy_table(old, new, table) for table in tables)


def _copy_table(old: Connection, new: Connection, table: Table) -> int:
    new.execute(table.delete())
    number = 0
    for rows in streamed(old, select(table)).mappings().partitions(_ROWS_AT_ONCE):
        insert_rows(new, table, [dict(row) for row in rows])
        number += len(rows)
    if (column := table.autoincrement_column) is None:
        return number
    # The ids of deleted rows may still stand in others, and are not to be given again.
    sequence = func.pg_get_serial_sequence(table.name, column.name)
    if is_server(old):
        last = old.scalar(select(func.pg_sequence_last_value(sequence.cast(REGCLASS))))
    else:
        given = "SELECT max(seq) FROM sqlite_sequence WHERE name = ?"
        last = old.exec_driver_sql(given, (table.name,)).scalar()
    if last := last or old.scalar(select(func.max(column))):
        if is_server(new):
            new.execute(select(func.setval(sequence, last)))
        elif table.dialect_options["sqlite"]["autoincrement"]:
            new.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table.name,))
            new.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table.name, last))
    return number
