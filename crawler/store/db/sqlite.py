"""The state in one SQLite file."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Executable, create_engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError

from crawler.base.errors import UserError
from crawler.store.files.data_folder import Folder
from crawler.store.files.locks import locked

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -16000",
    "journal_size_limit = 33554432",
)
_BUSY_SECONDS = 300
# The first with RETURNING.
_MIN_VERSION = (3, 35)
# A vacuum rewrites the whole file, so a large one is not given one at the start of every run.
_ALWAYS_VACUUMED_BYTES = 64 * 2**20
_MIN_SECONDS_BETWEEN_VACUUMS = 12 * 3600


def check_version() -> None:
    if sqlite3.sqlite_version_info < _MIN_VERSION:
        raise UserError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and Mannerly needs "
            f"{'.'.join(map(str, _MIN_VERSION))} or later: upgrade SQLite, or use a newer Python"
        )


def is_malformed(error: BaseException | None) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Sqlite:
    def __init__(self, path: Path) -> None:
        check_version()
        # It holds cookies and request headers during a run. SQLite's side files copy this mode.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS, "cached_statements": 256},
            hide_parameters=True,
            # Each connection has a cache of its own, which a commit on another one empties.
            pool_use_lifo=True,
        )
        event.listen(self._engine, "connect", _prepare)
        event.listen(self._engine, "handle_error", self._name_the_file)
        self._vacuumed = Folder(path.parent).lock("vacuumed")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
            db.commit()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.connect() as db:
            # Straight to the driver, as many a snapshot is for one short query.
            db.connection.cursor().execute("BEGIN")
            yield db

    def touch(self, statement: Executable) -> None:
        with self.write() as db:
            db.execute(statement)

    def locked(self, name: str) -> AbstractContextManager[None]:
        return locked(Folder(self._path.parent).lock(name))

    def scrub(self, timeout: float) -> bool:
        """Empties the write-ahead log, where erased values linger, unless a reader holds it."""
        with self._engine.connect() as db:
            db.exec_driver_sql(f"PRAGMA busy_timeout = {int(timeout * 1000)}")
            busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            db.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        return not busy

    def wipe(self, timeout: float) -> bool:
        """Rebuilds the file from its live rows, and gives the free space back.

        `secure_delete` overlooks the old copies of rows that SQLite has moved between pages.
        VACUUM is one transaction, so a kill or a full disk leaves the database as it was. Its
        temporary file has no name, and holds only live rows.
        """
        # With a reader in the way, the log would only grow by a whole copy of the database.
        if not self.scrub(timeout):
            return False
        try:
            with self._engine.connect() as db:
                db.exec_driver_sql("VACUUM")
        except DBAPIError:
            # What it wrote to the log may be what has filled the disk.
            with suppress(DBAPIError):
                self.scrub(timeout)
            raise
        if not self.scrub(timeout):
            return False
        with suppress(OSError):
            self._vacuumed.touch(0o600)
        return True

    def trim(self) -> None:
        with closing(self._engine.raw_connection()) as connection, suppress(sqlite3.Error):
            # As a statement, it would be stopped after its first page.
            connection.executescript("PRAGMA incremental_vacuum")

    def is_wipe_affordable(self) -> bool:
        if self._path.stat().st_size <= _ALWAYS_VACUUMED_BYTES or not self._vacuumed.exists():
            return True
        return abs(time.time() - self._vacuumed.stat().st_mtime) >= _MIN_SECONDS_BETWEEN_VACUUMS

    def faults(self) -> list[str]:
        with self.read() as db:
            found = db.exec_driver_sql("PRAGMA integrity_check(5)").scalars()
            return [" ".join(fault.split()) for fault in found if fault != "ok"]

    def close(self) -> None:
        self._engine.dispose()

    def _name_the_file(self, context: ExceptionContext) -> None:
        if is_malformed(error := context.original_exception):
            error.args = (f"{self._path} is damaged: {error}; restore a backup of its folder",)


def _prepare(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # transactions are begun above, not by the driver
    if not connection.execute("PRAGMA page_count").fetchone()[0]:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
