"""Decides which group of duplicates an item joins."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select

from crawler.extract.similarity import agree
from crawler.store.database import chunks
from crawler.store.entries import Item, ItemState
from crawler.store.schema import items
from crawler.store.shelves import Reader, placed, unpack

# A site that gives every page one canonical URL must not cost a comparison of all with all.
_MOST_COMPARED = 3

_VALID = (items.c.run == bindparam("run")) & (items.c.state != ItemState.INVALID)
_CLAIMANTS = (
    placed(items, items.c.group_key)
    .where(_VALID, items.c.claim == bindparam("claim"))
    .order_by(items.c.rank)
    .limit(_MOST_COMPARED)
)


class Groups:
    """Judges one batch of items against the run so far, and against each other."""

    def __init__(self, db: Connection, reader: Reader, run: int, batch: Sequence[Item]) -> None:
        self._db = db
        self._reader = reader
        self._run = run
        self._groups = self._stored(items.c.group_key, [item.group_key for item in batch])
        self._claimed = self._stored(items.c.claim, [item.claim for item in batch if item.claim])
        self._claimants: dict[bytes, list[tuple[bytes, Item]]] = {}

    def join(self, item: Item) -> tuple[bytes, bool]:
        """The item's group, and whether that had a member already."""
        group = item.group_key
        if item.claim is not None:
            if group not in self._groups:
                group = self._by_canonical(item, item.claim) or group
            self._claimants.setdefault(item.claim, []).append((group, item))
        seen = group in self._groups
        self._groups.add(group)
        return group, seen

    def _by_canonical(self, item: Item, claim: bytes) -> bytes | None:
        rivals = [
            (group, rival.data) for group, rival in self._claimants.get(claim, [])[:_MOST_COMPARED]
        ]
        if claim in self._claimed:
            rows = self._db.execute(_CLAIMANTS, {"run": self._run, "claim": claim})
            rivals += [(row.group_key, self._reader.read(row)) for row in rows]
        text = _text(item.data) if rivals else ""
        return next((group for group, data in rivals if agree(text, _text(data))), None)

    def _stored(self, column: Any, values: Sequence[bytes]) -> set[bytes]:
        query = select(column).where(_VALID, column.in_(bindparam("values", expanding=True)))
        return {
            value
            for part in chunks(values)
            for value in self._db.scalars(query, {"run": self._run, "values": part})
        }


def _text(data: bytes) -> str:
    return str(json.loads(unpack(data))["text"])
