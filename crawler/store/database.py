"""Connections and transactions on the state database."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, create_engine, event

from crawler.store.migrations import migrate
from crawler.store.slack import MOST_PAGES, wipe_slack

_T = TypeVar("_T")

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -16000",
    "journal_size_limit = 33554432",
)
_BUSY_SECONDS = 300


class Database:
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
        with self.write() as db:
            migrate(db)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. It takes the write lock at once, so that what it reads stays true."""
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
            db.commit()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot, which holds up no writer."""
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN")
            yield db

    def scrub(self, patience: float = 2.0) -> bool:
        """Empties the write-ahead log, where erased values linger, unless a reader holds it."""
        with self._engine.connect() as db:
            db.exec_driver_sql(f"PRAGMA busy_timeout = {int(patience * 1000)}")
            busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            db.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        return not busy

    def wipe(self, patience: float = 2.0) -> bool:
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


def used_bytes(db: Connection) -> int:
    """The file does not shrink, but its free pages are used again."""
    total, free, size = (
        db.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((total - free) * size)


def chunks(values: Sequence[_T], size: int = 500) -> Iterator[Sequence[_T]]:
    """Slices that stay under the limit on a statement's parameters."""
    for start in range(0, len(values), size):
        yield values[start : start + size]


def storable(text: str, limit: int = 4096) -> str:
    """Text that any database takes: no NUL, no lone surrogate, and of bounded length."""
    return text[:limit].replace("\0", "\\0").encode(errors="backslashreplace").decode()
