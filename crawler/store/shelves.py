"""Reads stored bytes by their place, and moves them into new files."""

import zlib
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from isal import igzip, isal_zlib
from sqlalchemy import (
    Connection,
    Row,
    Select,
    Table,
    delete,
    insert,
    select,
    text,
)

from crawler.store.bulk import update_rows
from crawler.store.database import Database, chunks
from crawler.store.files import Opened, Staged
from crawler.store.folder import Folder
from crawler.store.schema import files

_MOST_OPEN = 64
_NEW_FILE = insert(files).returning(files.c.id)


class Unreadable(OSError):
    """Stored bytes are missing or damaged."""


def pack(data: bytes) -> bytes:
    """One gzip member. Members can be copied from file to file without being opened."""
    return bytes(isal_zlib.compress(data, 2, wbits=31))


def unpack(data: bytes) -> bytes:
    try:
        return bytes(igzip.decompress(data))  # type: ignore[no-untyped-call]
    except (OSError, EOFError, zlib.error, isal_zlib.error) as error:  # type: ignore[misc]
        raise Unreadable(f"damaged gzip data ({error})") from error


def placed(table: Table, *columns: Any) -> Select[Any]:
    """Selects rows of the index with what `Reader.read` needs."""
    place = (table.c.id, table.c.file, files.c.path, table.c.position, table.c.length)
    return select(*place, *columns).join_from(table, files, table.c.file == files.c.id)


class Placed(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def position(self) -> int: ...
    @property
    def length(self) -> int: ...


class Reader:
    """Keeps the last files open, since rows mostly come from a few sources at a time."""

    def __init__(self, folder: Folder) -> None:
        self._files = folder.files
        self._open: dict[str, Opened] = {}

    def read(self, row: Placed) -> bytes:
        try:
            file = self._open.pop(row.path, None) or self._files.open(row.path)
            self._open[row.path] = file
            if len(self._open) > _MOST_OPEN:
                self._open.pop(next(iter(self._open))).close()
            data = file.read(row.position, row.length)
        except FileNotFoundError:
            raise Unreadable(f"{row.path} is missing") from None
        if len(data) != row.length:
            raise Unreadable(f"{row.path} is cut short")
        return data

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


@contextmanager
def reading(folder: Folder) -> Iterator[Reader]:
    reader = Reader(folder)
    try:
        yield reader
    finally:
        reader.close()


@dataclass
class Move:
    """A new file that the index does not know of yet."""

    table: Table
    path: str
    ids: "array[int]"
    positions: "array[int]"
    old_files: set[int]
    length: int = 0

    def record(self, db: Connection) -> None:
        file = db.execute(_NEW_FILE, {"path": self.path, "length": self.length}).scalar_one()
        for part in chunks(range(len(self.ids)), 5000):
            places = [
                {"id": self.ids[n], "file": file, "position": self.positions[n]} for n in part
            ]
            update_rows(db, self.table, places)


@dataclass(frozen=True)
class Copier:
    reader: Reader
    staged: Staged

    def copy(self, table: Table, rows: Iterable[Row[Any]], path: str, head: bytes = b"") -> Move:
        """Writes the rows' bytes to `path`. Doing it again after a crash gives the same file."""
        move = Move(table, path, array("q"), array("q"), set())
        with self.staged.replacing(path) as file:
            position = file.write(head)
            for row in rows:
                move.ids.append(row.id)
                move.positions.append(position)
                move.old_files.add(row.file)
                move.length += row.length
                position += file.write(self.reader.read(row))
        return move


@contextmanager
def copying(database: Database, folder: Folder, scratch: Path) -> Iterator[Copier]:
    """The new files are in place when it ends."""
    staged = folder.files.staging(scratch, database.check_fence)
    try:
        with reading(folder) as reader:
            yield Copier(reader, staged)
        staged.finish()
    finally:
        staged.discard()


def sweep(database: Database, folder: Folder) -> None:
    """Deletes the files that nothing refers to any longer."""
    with database.read() as db:
        rows = db.execute(select(files.c.id, files.c.path).where(text("obsolete"))).all()
    if not rows:
        return
    for row in rows:
        folder.files.delete(row.path)
    with database.write() as db:
        for part in chunks([row.id for row in rows]):
            db.execute(delete(files).where(files.c.id.in_(part)))
