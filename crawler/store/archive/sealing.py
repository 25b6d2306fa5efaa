"""Seals a spool into immutable files, one for each source and day."""

import time
from collections import defaultdict, deque
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from sqlalchemy import Row, Table, select

from crawler.base.times import day
from crawler.store.archive import warc
from crawler.store.archive.segments import copying, discard, placed, record_moves, sweep
from crawler.store.archive.spool import Spool
from crawler.store.db.database import Database
from crawler.store.db.schema import exchanges, files, items
from crawler.store.files.data_folder import Folder, items_path, warc_path
from crawler.store.values.entries import ItemState

_FILES_A_STEP, _SECONDS_A_STEP = 64, 0.4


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
        moves, until = [], time.time() + _SECONDS_A_STEP
        with copying(self._database, self._folder, self._scratch) as copier:
            for file in islice(todo, _FILES_A_STEP):
                moves.append(copier.copy(*file))
                if time.time() > until:
                    break
        with self._database.write() as db:
            record_moves(db, moves)
            if len(moves) == len(todo):
                discard(db, self._spool)
        for _ in moves:
            todo.popleft()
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
                top, stem = ("aside", f"invalid-{name}") if invalid else ("held", name)
                path = items_path(top, row.spider, row.source, day(row.at), stem)
                unpublished[path].append(row)
        return deque(
            [
                (exchanges, rows, path, warc.file_head(path, rows[0].at))
                for path, rows in warcs.items()
            ]
            + [(items, rows, path, b"") for path, rows in unpublished.items()]
        )


class Sealer:
    """One worker's spools: the one that it writes, and those that it has yet to seal."""

    def __init__(
        self,
        database: Database,
        folder: Folder,
        worker: str,
        scratch: Path,
        max_bytes: int,
        max_age: float,
    ) -> None:
        self._database, self._folder, self._worker, self._scratch = (
            database,
            folder,
            worker,
            scratch,
        )
        self._max_bytes, self._max_age = max_bytes, max_age
        self._sealings: dict[int, Sealing] = {}
        self._spool: Spool | None = None
        self._opened = 0

    @property
    def has_begun(self) -> bool:
        return bool(self._sealings)

    @property
    def has_work(self) -> bool:
        if self._sealings or (spool := self._spool) is None:
            return self.has_begun
        too_old = time.time() - spool.opened_at >= self._max_age
        return spool.length >= (1 if too_old else self._max_bytes)

    def spool(self) -> Spool:
        if self._spool is None:
            self._spool = Spool(
                self._database, self._folder, self._worker, self._opened + 1, time.time()
            )
            self._opened += 1
        return self._spool

    def adopt(self) -> None:
        """The spools that have been handed over to this worker."""
        with self._database.read() as db:
            for id in db.scalars(select(files.c.id).where(files.c.worker == self._worker)):
                if self._spool is None or id != self._spool.id:
                    self._begin(id)

    def step(self) -> None:
        if not self._sealings:
            self.close()
        for id, sealing in islice(self._sealings.items(), 1):
            if not sealing.step():
                del self._sealings[id]
                return

    def close(self) -> None:
        """The spool that is being written is to be sealed next."""
        if (spool := self._spool) is not None:
            spool.close()
            self._spool = None
            self._begin(spool.id)

    def _begin(self, spool: int) -> None:
        self._sealings.setdefault(
            spool, Sealing(self._database, self._folder, spool, self._scratch)
        )
