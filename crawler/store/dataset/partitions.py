"""Cuts a selection of items into parts that any process can read by itself."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select

from crawler.base.errors import UserError
from crawler.store.archive.segments import Unreadable, placed, reading, warn_of_damage
from crawler.store.db.database import Database, streamed
from crawler.store.db.schema import items
from crawler.store.files.data_folder import Folder

_MAX_ITEMS, _MAX_BYTES = 1000, 2 * 2**20
_PLACES = placed(items, items.c.digest)


class Stored(NamedTuple):
    id: int
    path: str
    position: int
    length: int
    digest: bytes


@dataclass
class PartitionItems:
    """A partition's items, by id."""

    lines: dict[int, bytes] = field(default_factory=dict)
    lost: dict[int, str] = field(default_factory=dict)
    """What is wrong with the file of each that could not be read."""

    def warn(self) -> None:
        for problem in self.lost.values():
            warn_of_damage(problem)


@dataclass(frozen=True)
class Partition:
    folder: Folder
    items: list[Stored]

    def check_reach(self) -> None:
        folder = self.folder
        if not (folder.has_state and (folder.bucket or folder.root.is_dir())):
            raise UserError(
                f"a worker's machine does not have {folder.root}: use STATE_URL and STORE_URL"
            )

    def read(self) -> PartitionItems:
        """Follows an item that a running job has moved, and leaves out one that it has erased."""
        self.check_reach()
        found, wanted = PartitionItems(), self.items
        with reading(self.folder) as reader:
            while wanted:
                problems = {}
                for item in wanted:
                    try:
                        found.lines[item.id] = reader.unpacked(item)
                    except Unreadable as error:
                        problems[item] = str(error)
                places = self._places_now([item.id for item in problems]) if problems else []
                found.lost |= {item.id: problems[item] for item in places if item in problems}
                wanted = [item for item in places if item not in problems]
        found.lines = dict(sorted(found.lines.items()))
        return found

    def lines(self) -> list[bytes]:
        """Those that are intact. The log names the files of the others."""
        (contents := self.read()).warn()
        return list(contents.lines.values())

    def _places_now(self, ids: list[int]) -> list[Stored]:
        with closing(Database(self.folder.state)) as database, database.read() as db:
            return list(map(_stored, db.execute(_PLACES.where(items.c.id.in_(ids)))))


def lost_among(db: Connection, folder: Folder, ids: Select[Any]) -> Counter[str]:
    """How many of these items cannot be read, by what is wrong with their files."""
    parts = partitions(db, folder, ids)
    return Counter(problem for part in parts for problem in part.read().lost.values())


def _stored(row: Row[Any]) -> Stored:
    return Stored(row.id, row.path, row.position, row.length, row.digest)


def partitions(db: Connection, folder: Folder, ids: Select[Any]) -> Iterator[Partition]:
    part: list[Stored] = []
    size = 0
    query = _PLACES.where(items.c.id.in_(ids)).order_by(items.c.id)
    with streamed(db, query) as rows:
        for row in rows:
            part.append(_stored(row))
            size += row.length
            if len(part) >= _MAX_ITEMS or size >= _MAX_BYTES:
                yield Partition(folder, part)
                part, size = [], 0
    if part:
        yield Partition(folder, part)
