"""Cuts a selection of items into parts that any process can read by itself."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, select

from crawler.base.errors import UserError
from crawler.base.times import iso
from crawler.store.archive.segments import Unreadable, placed, reading, warn_of_damage
from crawler.store.db.database import Database, streamed
from crawler.store.db.schema import items
from crawler.store.files.data_folder import Folder
from crawler.store.values.item_lines import NO_BODY, restated

_MAX_ITEMS, _MAX_BYTES = 1000, 2 * 2**20
_PLACE = ("path", "position", "length")
_PLACES = placed(
    items,
    *items.c["digest", "receipt", "bodiless", "text_hash", "group_key", "copy_group", "near_group"],
)


class Stored(NamedTuple):
    id: int
    path: str
    position: int
    length: int
    digest: bytes
    receipt: dict[str, Any]
    """What is to stand in its provenance, in place of what the line has."""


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
                failed = []
                for item in wanted:
                    try:
                        found.lines[item.id] = restated(reader.unpacked(item), item.receipt)
                    except Unreadable as error:
                        failed.append((item, str(error)))
                places = self._places_now([item.id for item, _ in failed]) if failed else {}
                wanted = []
                for item, problem in (each for each in failed if each[0].id in places):
                    if (now := item._replace(**places[item.id])) == item:
                        found.lost[item.id] = problem
                    else:
                        wanted.append(now)
        found.lines = {
            each.id: found.lines[each.id] for each in self.items if each.id in found.lines
        }
        return found

    def lines(self) -> list[bytes]:
        """Those that are intact. The log names the files of the others."""
        (contents := self.read()).warn()
        return list(contents.lines.values())

    def _places_now(self, ids: list[int]) -> dict[int, dict[str, Any]]:
        with closing(Database(self.folder.state)) as database, database.read() as db:
            rows = db.execute(_PLACES.where(items.c.id.in_(ids))).mappings()
            return {row["id"]: {name: row[name] for name in _PLACE} for row in rows}


def lost_among(db: Connection, folder: Folder, ids: Select[Any]) -> Counter[str]:
    """How many of these items cannot be read, by what is wrong with their files."""
    parts = partitions(db, folder, ids, receipts=False)
    return Counter(problem for part in parts for problem in part.read().lost.values())


def lines_by_id(db: Connection, folder: Folder, ids: Collection[int]) -> dict[int, bytes]:
    """Those that are intact. The log names the files of the others."""
    found: dict[int, bytes] = {}
    for part in partitions(db, folder, select(items.c.id).where(items.c.id.in_(ids))):
        (contents := part.read()).warn()
        found |= contents.lines
    return found


def _receipt(row: Row[Any], names: list[str]) -> dict[str, Any]:
    given = {name: value for name in names if (value := getattr(row, f"given_{name}")) is not None}
    receipt = {name: iso(v) if isinstance(v, float) else v for name, v in given.items()}
    receipt = receipt or (json.loads(row.receipt) if row.receipt else {})
    if row.text_hash is not None:
        # Groups are settled after the line is written.
        for name, group in (("group", row.copy_group), ("near_group", row.near_group)):
            receipt[name] = (group or row.group_key).hex()
    return receipt | NO_BODY if row.bodiless else receipt


def partitions(
    db: Connection, folder: Folder, ids: Select[Any], *, receipts: bool = True
) -> Iterator[Partition]:
    """Each item has the receipt of its version's last check, or without `receipts` its line's.

    `ids` may have `place` to sort by, and further columns. An item with a value in one of those has
    its version's first receipt, with those values in it.
    """
    part: list[Stored] = []
    size = 0
    chosen = ids.subquery()
    names = [name for name in chosen.c.keys() if name not in ("id", "place")]  # noqa: SIM118
    query = _PLACES.join(chosen, chosen.c.id == items.c.id)
    query = query.order_by(chosen.c.get("place", items.c.id))
    with streamed(db, query.add_columns(*(chosen.c[n].label(f"given_{n}") for n in names))) as rows:
        for row in rows:
            receipt = _receipt(row, names) if receipts else {}
            part.append(Stored(row.id, row.path, row.position, row.length, row.digest, receipt))
            size += row.length
            if len(part) >= _MAX_ITEMS or size >= _MAX_BYTES:
                yield Partition(folder, part)
                part, size = [], 0
    if part:
        yield Partition(folder, part)
