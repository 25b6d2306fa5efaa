"""The state in one SQLite file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Executable, create_engine, event

from crawler.store.folder import Folder
from crawler.store.locks import locked
from crawler.store.slack import MOST_PAGES, wipe_slack

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -16000",
    "journal_size_limit = 33554432",
)
_BUSY_SECONDS = 300


class Sqlite:
    def __init__(self, path: Path) -> None:
        # It holds cookies and request headers during a run. SQLite's side files copy this mode.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS, "cached_statements": 256},
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _prepare)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
            db.commit()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN")
            yield db

    def touch(self, statement: Executable) -> None:
        with self.write() as db:
            db.execute(statement)

    def locked(self, name: str) -> AbstractContextManager[None]:
        return locked(Folder(self._path.parent).lock(name))

    def scrub(self, patience: float) -> bool:
        """Empties the write-ahead log, where erased values linger, unless a reader holds it."""
        with self._engine.connect() as db:
            db.exec_driver_sql(f"PRAGMA busy_timeout = {int(patience * 1000)}")
            busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            db.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        return not busy

    def wipe(self, patience: float) -> bool:
        """`scrub`, and then the stale copies of rows within pages. It reads the whole file."""
        if not self.scrub(patience):
            return False
        with self.write() as db:
            if Path(f"{self._path}-wal").stat().st_size:
                return False
            pages, size = (
                db.exec_driver_sql(f"PRAGMA page_{name}").scalar_one() for name in ("count", "size")
            )
            if pages <= MOST_PAGES:
                wipe_slack(self._path, size)
        # The pages that our connections have cached would bring those copies back.
        self._engine.dispose()
        if pages > MOST_PAGES:
            with self._engine.connect() as db:
                db.exec_driver_sql("VACUUM")
        return self.scrub(patience)

    def close(self) -> None:
        self._engine.dispose()


def _prepare(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # transactions are begun above, not by the driver
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
