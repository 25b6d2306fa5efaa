"""Seals a spool into immutable files, one for each source and day."""

from collections import defaultdict, deque
from pathlib import Path, PurePosixPath
from typing import Any

from sqlalchemy import Row, Table, select, update

from crawler.store import warc
from crawler.store.database import Database
from crawler.store.entries import ItemState
from crawler.store.folder import Folder, items_path, warc_path
from crawler.store.schema import exchanges, files, items
from crawler.store.shelves import copy, placed, sweep
from crawler.times import day

_FILES_A_STEP = 64


class Sealing:
    """Goes a few files at a time, so that commits need not wait for a spool of many sources.

    Only what the index names is copied, so a torn tail is left behind with the spool. Nothing else
    may move the spool's items until it is done.
    """

    def __init__(self, database: Database, folder: Folder, spool: int, scratch: Path) -> None:
        self._database, self._folder, self._spool, self._scratch = database, folder, spool, scratch
        self._files: deque[tuple[Table, list[Row[Any]], str, bytes]] | None = None

    def finish(self) -> None:
        while self.step():
            pass

    def step(self) -> bool:
        """Says whether there is more to do."""
        if (todo := self._files) is None:
            todo = self._files = self._plan()
        part = [todo.popleft() for _ in range(min(_FILES_A_STEP, len(todo)))]
        moves = [copy(self._folder, self._scratch, *file) for file in part]
        with self._database.write() as db:
            for move in moves:
                move.record(db)
            if not todo:
                done = update(files).where(files.c.id == self._spool)
                db.execute(done.values(worker=None, obsolete=True))
        if not todo:
            sweep(self._database, self._folder)
        return bool(todo)

    def _plan(self) -> deque[tuple[Table, list[Row[Any]], str, bytes]]:
        warcs: dict[str, list[Row[Any]]] = defaultdict(list)
        unpublished: dict[str, list[Row[Any]]] = defaultdict(list)
        with self._database.read() as db:
            path = db.execute(select(files.c.path).where(files.c.id == self._spool)).scalar_one()
            name = PurePosixPath(path).stem
            query = placed(exchanges, exchanges.c.source, exchanges.c.at)
            mine = exchanges.c.file == self._spool
            for row in db.execute(query.where(mine).order_by(exchanges.c.id)):
                warcs[warc_path(row.source, day(row.at), name)].append(row)
            query = placed(items, *items.c["spider", "source", "at", "state"])
            for row in db.execute(query.where(items.c.file == self._spool).order_by(items.c.id)):
                invalid = row.state == ItemState.INVALID
                shelf, stem = ("aside", f"invalid-{name}") if invalid else ("held", name)
                path = items_path(shelf, row.spider, row.source, day(row.at), stem)
                unpublished[path].append(row)
        head = warc.file_head(f"{name}.warc.gz")
        return deque(
            [(exchanges, rows, path, head) for path, rows in warcs.items()]
            + [(items, rows, path, b"") for path, rows in unpublished.items()]
        )
