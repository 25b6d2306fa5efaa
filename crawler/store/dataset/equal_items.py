"""Numbers a run's equal items that have no key, so that each has an identity of its own."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from crawler.store.db.database import chunks
from crawler.store.db.schema import items
from crawler.store.values.entries import CommitEntry, Item, ItemState, keyless_identity

_TAKEN = select(items.c.group_key).where(
    items.c.run == bindparam("run"),
    items.c.state != ItemState.SUPERSEDED,
    items.c.group_key.in_(bindparam("groups", expanding=True)),
)


def numbered(
    db: Connection, run: int, batch: Sequence[tuple[CommitEntry, Item]]
) -> list[tuple[CommitEntry, Item]]:
    """The first keeps its identity. Two nights with as many have the same identities."""
    firsts = list({item.identity for _, item in batch if item.keyless})
    stored = {
        key for part in chunks(firsts) for key in db.scalars(_TAKEN, {"run": run, "groups": part})
    }
    next_number: dict[bytes, int] = {}
    result = []
    for entry, item in batch:
        number, first = next_number.get(item.identity, 0), item.identity
        if first in stored:
            number = _first_free(db, run, entry.url_key, item, number)
        if item.keyless:
            next_number[first] = number + 1
        identity = keyless_identity(entry.url_key, item.fields_hash, number) if number else first
        result.append((entry, replace(item, identity=identity) if number else item))
    return result


def _first_free(db: Connection, run: int, url_key: bytes, item: Item, start: int) -> int:
    """By doubling and halving, as a spider may read one URL thousands of times."""

    def is_free(number: int) -> bool:
        identity = keyless_identity(url_key, item.fields_hash, number)
        return db.scalar(_TAKEN, {"run": run, "groups": [identity]}) is None

    step = 0
    while not is_free(start + step):
        step = 2 * step + 1
    return start + bisect_left(range(start, start + step), True, key=is_free)
