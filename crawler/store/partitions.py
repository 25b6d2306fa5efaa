"""Cuts a selection of items into parts that any process can read by itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select

from crawler.errors import UserError
from crawler.store.database import streamed
from crawler.store.folder import Folder
from crawler.store.schema import items
from crawler.store.shelves import placed, reading, unpack

_MOST_ITEMS, _MOST_BYTES = 1000, 2 * 2**20


class Stored(NamedTuple):
    id: int
    path: str
    position: int
    length: int
    digest: bytes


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

    def lines(self) -> list[bytes]:
        self.check_reach()
        with reading(self.folder) as reader:
            return [unpack(reader.read(item)) for item in self.items]


def partitions(db: Connection, folder: Folder, ids: Select[Any]) -> Iterator[Partition]:
    part: list[Stored] = []
    size = 0
    query = placed(items, items.c.digest).where(items.c.id.in_(ids)).order_by(items.c.id)
    with streamed(db, query) as rows:
        for row in rows:
            part.append(Stored(row.id, row.path, row.position, row.length, row.digest))
            size += row.length
            if len(part) >= _MOST_ITEMS or size >= _MOST_BYTES:
                yield Partition(folder, part)
                part, size = [], 0
    if part:
        yield Partition(folder, part)
