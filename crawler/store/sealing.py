"""Seals a spool into immutable files, one for each source and day."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from sqlalchemy import Row, select, update

from crawler.store import warc
from crawler.store.database import Database
from crawler.store.entries import ItemState
from crawler.store.folder import Folder, items_path, warc_path
from crawler.store.schema import exchanges, files, items
from crawler.store.shelves import copy, placed, sweep
from crawler.times import day


def seal(database: Database, folder: Folder, spool: int, scratch: Path) -> None:
    """Only what the index names is copied, so a torn tail is left behind with the spool."""
    warcs: dict[str, list[Row[Any]]] = defaultdict(list)
    unpublished: dict[str, list[Row[Any]]] = defaultdict(list)
    with database.read() as db:
        name = PurePosixPath(
            db.execute(select(files.c.path).where(files.c.id == spool)).scalar_one()
        ).stem
        query = placed(exchanges, exchanges.c.source, exchanges.c.at)
        for row in db.execute(query.where(exchanges.c.file == spool).order_by(exchanges.c.id)):
            warcs[warc_path(row.source, day(row.at), name)].append(row)
        query = placed(items, *items.c["spider", "source", "at", "state"])
        for row in db.execute(query.where(items.c.file == spool).order_by(items.c.id)):
            shelf, stem = (
                ("aside", f"invalid-{name}") if row.state == ItemState.INVALID else ("held", name)
            )
            unpublished[items_path(shelf, row.spider, row.source, day(row.at), stem)].append(row)
    head = warc.file_head(f"{name}.warc.gz")
    moves = [copy(folder, scratch, exchanges, rows, path, head) for path, rows in warcs.items()]
    moves += [copy(folder, scratch, items, rows, path, b"") for path, rows in unpublished.items()]
    with database.write() as db:
        for move in moves:
            move.record(db)
        db.execute(update(files).where(files.c.id == spool).values(worker=None, obsolete=True))
    sweep(database, folder)
