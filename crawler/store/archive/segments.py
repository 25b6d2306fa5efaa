"""Reads stored bytes by their place, and moves them into new files.

Each record is packed by itself, with a checksum, so damage to a file costs only the records that it
touches. Those keep their rows, so that whatever needs them later can say that they are lost.
"""

import errno
import logging
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from isal import isal_zlib
from sqlalchemy import (
    Connection,
    Row,
    Select,
    Table,
    delete,
    insert,
    select,
    text,
    update,
)

from crawler.store.db.bulk import joined, update_rows
from crawler.store.db.database import Database, chunks
from crawler.store.db.schema import exchanges, files, items
from crawler.store.files.data_folder import Folder
from crawler.store.files.interface import Opened, Staged
from crawler.store.inventory import LOST, missing, write_stamp

logger = logging.getLogger(__name__)

_MAX_OPEN = 64
# Errors that are one file's. Any other, such as too many open files, is the whole process's.
_OF_THE_FILE = (errno.EACCES, errno.EIO, errno.EISDIR, errno.ELOOP, errno.ENOTDIR, errno.EBADMSG)
_NEW_FILES = "INSERT INTO files (path, length) {} RETURNING path, id"
_ROWS_AT_ONCE = 5000


class Unreadable(OSError):
    """Stored bytes are missing or damaged."""

    path: str | None = None
    """Their file, once the message names it."""


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    """Turns a failure to read this file into an Unreadable that names it."""
    try:
        yield
    except OSError as error:
        raise _named(error, path) from None


def _named(error: OSError, path: str) -> OSError:
    if isinstance(error, Unreadable):
        if error.path:
            return error
        named = Unreadable(f"{path} is {error}")
    elif isinstance(error, FileNotFoundError):
        named = Unreadable(missing(path))
    elif error.errno in _OF_THE_FILE:
        named = Unreadable(f"{path} cannot be read ({error.strerror})")
    else:
        return error
    named.path = path
    return named


@cache
def warn_of_damage(problem: str) -> None:
    """Logs each problem once, however many records it costs."""
    logger.warning("A stored file is damaged, and only its intact records are used: %s.", problem)


def reaches(path: str, size: int, end: int) -> bool:
    """Whether a file of this size has a record that ends there. If not, the log names it."""
    if size < end:
        warn_of_damage(f"{path} is cut short" if size else missing(path))
    return size >= end


def is_denied(folder: Folder, path: str) -> bool:
    """Whether the file's permissions shut us out, though its records may be intact."""
    try:
        folder.files.open(path).close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def pack(data: bytes) -> bytes:
    """One gzip member. Members can be copied from file to file without being opened."""
    return bytes(isal_zlib.compress(data, 2, wbits=31))


def unpack(data: bytes) -> bytes:
    """Joins one or more gzip members. Raises Unreadable unless each matches its checksum."""
    members: list[bytes] = []
    try:
        while data or not members:
            inflater = isal_zlib.decompressobj(31)
            members.append(inflater.decompress(data))
            if not inflater.eof:
                raise Unreadable("corrupt")
            data = inflater.unused_data
    except isal_zlib.error as error:  # type: ignore[misc]
        raise Unreadable("corrupt") from error
    return b"".join(members)


def placed(table: Table, *columns: Any) -> Select[Any]:
    """Selects rows of the index with what `SegmentReader.read` needs."""
    place = (table.c.id, table.c.file, files.c.path, table.c.position, table.c.length)
    return select(*place, *columns).join_from(table, files, table.c.file == files.c.id)


class Placed(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def position(self) -> int: ...
    @property
    def length(self) -> int: ...


class SegmentReader:
    """Keeps the last files open, since rows mostly come from a few sources at a time."""

    def __init__(self, folder: Folder) -> None:
        self._files = folder.files
        self._open: dict[str, Opened] = {}
        self.last_path = ""

    def read(self, row: Placed) -> bytes:
        """The record as it is stored. Raises Unreadable."""
        self.last_path = row.path
        try:
            file = self._open.pop(row.path, None) or self._files.open(row.path)
            self._open[row.path] = file
            if len(self._open) > _MAX_OPEN:
                self._open.pop(next(iter(self._open))).close()
            data = file.read(row.position, row.length)
            if len(data) != row.length:
                raise Unreadable("cut short")
        except OSError as error:
            raise _named(error, row.path) from None
        return data

    def unpacked(self, row: Placed) -> bytes:
        """Raises Unreadable."""
        try:
            return unpack(self.read(row))
        except Unreadable as error:
            raise _named(error, row.path) from None

    def unpacked_or_none(self, row: Placed) -> bytes | None:
        """For work that goes on without a lost record. The log names its file."""
        try:
            return self.unpacked(row)
        except Unreadable as error:
            warn_of_damage(str(error))
            return None

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


@contextmanager
def reading(folder: Folder) -> Iterator[SegmentReader]:
    reader = SegmentReader(folder)
    try:
        yield reader
    except Unreadable as error:
        raise (_named(error, reader.last_path) if reader.last_path else error) from None
    finally:
        reader.close()


def unreadable(db: Connection, folder: Folder, query: Select[Any]) -> list[Row[Any]]:
    """The rows of a `placed` query whose records are damaged. The log names their files."""
    with reading(folder) as reader:
        return [row for row in db.execute(query) if reader.unpacked_or_none(row) is None]


@dataclass
class Move:
    """A new file that the index does not know of yet."""

    table: Table
    path: str
    ids: "array[int]"
    positions: "array[int]"
    old_files: set[int]
    length: int = 0
    unreadable: int = 0
    """How many rows stay where they were."""


def record_moves(db: Connection, moves: Sequence[Move]) -> set[int]:
    """Has the index follow them all in a few statements. Returns the files that they have left."""
    new = [{"path": move.path, "length": move.length} for move in moves if move.ids]
    ids = dict(joined(db, files, _NEW_FILES, new))
    for table in (exchanges, items):
        places = (
            {"id": id, "file": ids[move.path], "position": position}
            for move in moves
            if move.table is table
            for id, position in zip(move.ids, move.positions, strict=True)
        )
        while part := list(islice(places, _ROWS_AT_ONCE)):
            update_rows(db, table, part)
    return {file for move in moves for file in move.old_files}


@dataclass(frozen=True)
class Copier:
    database: Database
    reader: SegmentReader
    staged: Staged

    def copy(self, table: Table, rows: Iterable[Row[Any]], path: str, head: bytes = b"") -> Move:
        """Writes the rows' intact records to `path`, and no file if there are none.

        Doing it again after a crash gives the same file.
        """
        move = Move(table, path, array("q"), array("q"), set())
        records = self._intact(rows, move)
        if (first := next(records, None)) is None:
            return move
        with self.staged.replacing(path) as file:
            position = file.write(head)
            for row, data in chain([first], records):
                move.ids.append(row.id)
                move.positions.append(position)
                move.old_files.add(row.file)
                move.length += row.length
                position += file.write(data)
        return move

    def _intact(self, rows: Iterable[Row[Any]], move: Move) -> Iterator[tuple[Row[Any], bytes]]:
        damaged: set[int] = set()
        for row in rows:
            try:
                unpack(data := self.reader.read(row))
            except Unreadable as unnamed:
                error = _named(unnamed, row.path)
                # A file that another process has just replaced has lost nothing.
                if row.file not in damaged and not self._is_current(row.file):
                    raise error from None
                damaged.add(row.file)
                move.unreadable += 1
                warn_of_damage(str(error))
            else:
                yield row, data

    def _is_current(self, file: int) -> bool:
        with self.database.read() as db:
            return db.scalar(select(files.c.obsolete).where(files.c.id == file)) is False


@contextmanager
def copying(database: Database, folder: Folder, scratch: Path) -> Iterator[Copier]:
    """The new files are in place when it ends."""
    staged = folder.files.staging(scratch, database.check_fence)
    try:
        with reading(folder) as reader:
            yield Copier(database, reader, staged)
        staged.finish()
    finally:
        staged.discard()


def discard(db: Connection, file: int) -> None:
    """Leaves a file for `sweep` to delete. Records that could not be moved out of it are lost."""
    this = files.c.id == file
    left = (select(table.c.id).where(table.c.file == file).limit(1) for table in (exchanges, items))
    if all(db.scalar(query) is None for query in left):
        db.execute(update(files).where(this).values(worker=None, obsolete=True))
    elif not (path := db.execute(select(files.c.path).where(this)).scalar_one()).startswith(LOST):
        db.execute(update(files).where(this).values(worker=None, path=LOST + path))
        db.execute(insert(files).values(path=path, obsolete=True))


def sweep(database: Database, folder: Folder) -> None:
    """Deletes the files that nothing refers to any longer, and stamps the folder."""
    with database.read() as db:
        rows = db.execute(select(files.c.id, files.c.path).where(text("obsolete"))).all()
    for row in rows:
        if not row.path.startswith(LOST):
            folder.files.delete(row.path)
    if rows:
        with database.write() as db:
            for part in chunks([row.id for row in rows]):
                db.execute(delete(files).where(files.c.id.in_(part)))
    write_stamp(database, folder)
