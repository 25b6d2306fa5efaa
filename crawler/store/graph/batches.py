"""Moves records between the policy's tables and arrays.

The driver lets go of the interpreter at every row that it returns, and has to win it back from a
busy reactor. So the database joins the rows of an answer into one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, delete

from crawler.store.db import policy_schema as tables
from crawler.store.db.bulk import execute, insert_rows, matching, text_joiner, update_rows, upsert
from crawler.store.db.database import is_server
from crawler.store.graph import records
from crawler.store.graph.records import Array

_MAX_KEYS = 256


@dataclass(frozen=True)
class RecordTable:
    """A table, and the record in its `state`."""

    table: Table
    record: np.dtype[Any]

    @cached_property
    def keys(self) -> list[str]:
        return [column.name for column in self.table.primary_key]

    def rows(self, some: Array) -> list[dict[str, Any]]:
        data, width = some.tobytes(), self.record.itemsize
        states = [data[at : at + width] for at in range(0, len(data), width)]
        names = [*self.keys, "state"]
        columns = zip(*(some[key].tolist() for key in self.keys), states, strict=True)
        return [dict(zip(names, values, strict=True)) for values in columns]


URLS = RecordTable(tables.urls, records.URL)
HOSTS = RecordTable(tables.hosts, records.HOST)
SOURCES = RecordTable(tables.sources, records.SOURCE)
PAGES = RecordTable(tables.pages, records.PAGE)
SEEDS = RecordTable(tables.seeds, records.PLACE)
IN_FLIGHT = RecordTable(tables.loans, records.FLIGHT)
REFERRALS = RecordTable(tables.referrals, records.REFERRAL)


def read(db: Connection, kind: RecordTable, wanted: Array) -> Array:
    """The records with these keys, which are distinct, in no order."""
    query = f"SELECT {_joined_states(db)} FROM {_given(kind)}"
    parts = [execute(db, *part).scalar() for part in _parts(db, query, kind, wanted)]
    return _unpack(kind, "".join(filter(None, parts)))


def read_range(
    db: Connection, kind: RecordTable, after: Sequence[int], last_source: int, limit: int = 2**62
) -> Array:
    """Records in key order, from just past the key `after` to the end of `last_source`."""
    keys = ", ".join(f'"{key}"' for key in kind.keys)
    marks = ", ".join("?" * len(kind.keys))
    query = (
        f"SELECT {_joined_states(db)} FROM (SELECT state FROM {kind.table.name} "
        f"WHERE ({keys}) > ({marks}) AND source <= ? ORDER BY {keys} LIMIT ?) AS block"
    )
    values = (*after[: len(kind.keys)], last_source, limit)
    return _unpack(kind, execute(db, query, values).scalar() or "")


def before(source: int) -> tuple[int, int, int]:
    """A key just before all those of the source."""
    return source - 1, 2**63 - 1, 2**63 - 1


def read_graph(db: Connection, kind: RecordTable, graph: int) -> Array:
    first, last = records.sources_of(graph)
    return read_range(db, kind, before(first), last)


def read_text(db: Connection, kind: RecordTable, wanted: Array, column: str) -> dict[int, str]:
    """A column of text without line breaks, by the last part of the key. Nulls are left out."""
    line = f"""CAST("{kind.keys[-1]}" AS TEXT) || ' ' || {column}"""
    query = f"SELECT {text_joiner(db)}({line}, '\n') FROM {_given(kind)}"
    parts = [execute(db, *part).scalar() for part in _parts(db, query, kind, wanted)]
    lines = (line.partition(" ") for part in parts if part for line in part.split("\n"))
    return {int(key): text for key, _, text in lines}


def write(db: Connection, kind: RecordTable, some: Array) -> None:
    """For tables that hold nothing but keys and a state."""
    upsert(db, kind.table, kind.rows(some))


def erase(db: Connection, kind: RecordTable, doomed: Array) -> None:
    keys = ", ".join(f'"{key}"' for key in kind.keys)
    query = f"DELETE FROM {kind.table.name} WHERE ({keys}) IN (SELECT * FROM ({{}}) AS given)"
    for part in _parts(db, query, kind, doomed):
        execute(db, *part)


def distinct(some: Array, by: str) -> Array:
    """One record for each value of a field, ordered by it."""
    return some.take(np.unique(some[by], return_index=True)[1])


def join(parts: Sequence[Array], record: np.dtype[Any]) -> Array:
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), record)


class RowBatch:
    """Some rows of one table, to be looked up and changed in bulk and then saved."""

    def __init__(
        self, db: Connection, kind: RecordTable, wanted: Array, create: Array | None = None
    ) -> None:
        """Those of `create` that do not exist are added blank. All of them are among `wanted`."""
        self._db, self._kind, self._by = db, kind, kind.keys[-1]
        rows = read(db, kind, distinct(wanted, self._by))
        stored = len(rows)
        if create is not None:
            absent = distinct(create[~np.isin(create[self._by], rows[self._by])], self._by)
            blank = np.zeros(len(absent), kind.record)
            for key in kind.keys:
                blank[key] = absent[key]
            rows = join([rows, blank], kind.record)
        order = np.argsort(rows[self._by])
        self.rows: Array = rows.take(order)
        self.created: Array = order >= stored
        self._ids = self.rows[self._by].copy()
        self._as_read = self._bytes().copy()

    def __getitem__(self, field: str) -> Array:
        return self.rows[field]

    def at(self, some: Array) -> Array:
        """The row number for each record, or -1."""
        return self.find(some[self._by])

    def find(self, ids: Array) -> Array:
        if not len(self._ids):
            return np.full(len(ids), -1)
        found = np.minimum(np.searchsorted(self._ids, ids), len(self._ids) - 1)
        return np.where(self._ids[found] == ids, found, -1)

    def add(self, field: str, at: Array, amounts: Array | float = 1) -> None:
        """Adds to a field, once for each time that a row is named. Nothing falls below zero."""
        present = at >= 0
        weights = np.broadcast_to(amounts, at.shape)[present]
        sums = np.bincount(at[present], weights, len(self.rows))
        self.rows[field] = np.maximum(self.rows[field] + sums, 0)

    def save(self, **texts: dict[int, str]) -> None:
        """`texts` gives the other columns of the rows created, by the last part of the key."""
        changed = (self._bytes() != self._as_read).any(axis=1) & ~self.created
        update_rows(self._db, self._kind.table, self._kind.rows(self.rows[changed]))
        created = self._kind.rows(self.rows[self.created])
        for column, by_id in texts.items():
            for row in created:
                row[column] = by_id[row[self._by]]
        insert_rows(self._db, self._kind.table, created)

    def _bytes(self) -> Array:
        return self.rows.view("u1").reshape(-1, self._kind.record.itemsize)


def _joined_states(db: Connection) -> str:
    as_hex = "hex(state)" if db.dialect.name == "sqlite" else "encode(state, 'hex')"
    return f"{text_joiner(db)}({as_hex}, '')"


def _unpack(kind: RecordTable, digits: str) -> Array:
    return np.frombuffer(bytearray.fromhex(digits), kind.record)


def _given(kind: RecordTable) -> str:
    match = " AND ".join(f'"{key}" = given.column{n}' for n, key in enumerate(kind.keys, 1))
    return f"({{}}) AS given CROSS JOIN {kind.table.name} WHERE {match}"


def _parts(
    db: Connection, template: str, kind: RecordTable, some: Array
) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """One for a server. For SQLite in powers of two, so that it has few statements to prepare."""
    keys = np.column_stack([some[key] for key in kind.keys])
    keys = keys[np.lexsort(keys.T[::-1])]
    if is_server(db) and len(keys):
        arrays = ", ".join(["?::bigint[]"] * len(kind.keys))
        names = ", ".join(f"column{n + 1}" for n in range(len(kind.keys)))
        # As text, which is far quicker to make than the driver's own form of a list.
        columns = tuple(f"{{{','.join(map(str, column))}}}" for column in keys.T.tolist())
        yield template.format(f"SELECT * FROM unnest({arrays}) AS arrays({names})"), columns
        return
    marks = f"({', '.join('?' * len(kind.keys))})"
    while len(keys):
        size = min(_MAX_KEYS, 1 << len(keys).bit_length() - 1)
        values = "VALUES " + ", ".join([marks] * size)
        yield template.format(values), tuple(keys[:size].ravel().tolist())
        keys = keys[size:]


def erase_referrals(db: Connection, sources: Array) -> tuple[int, Array]:
    """Deletes those to and from the sources. Returns how many led to them, and those they gave."""
    table, received, given = REFERRALS.table, 0, bytearray()
    for part in np.array_split(sources["source"], len(sources) // 500 + 1):
        ids = part.tolist()
        received += db.execute(delete(table).where(table.c.target.in_(ids))).rowcount
        given += b"".join(
            db.scalars(delete(table).where(table.c.source.in_(ids)).returning(table.c.state))
        )
    return received, np.frombuffer(given, records.REFERRAL)


def read_links(db: Connection, urls: Array) -> tuple[Array, list[Array]]:
    """The page records of those URLs that have one, and each page's links."""
    places = records.as_kind(urls, records.PLACE).tolist()
    keys = [dict(zip(PAGES.keys, key, strict=True)) for key in places]
    rows = matching(db, PAGES.table, keys, "state", "links")
    pages = np.frombuffer(bytearray().join(row[0] for row in rows), records.PAGE)
    return pages, [np.frombuffer(row[1], records.LINK) for row in rows]


def write_links(db: Connection, pages: Array, links: list[Array]) -> None:
    rows = PAGES.rows(pages)
    for row, of_page in zip(rows, links, strict=True):
        row["links"] = of_page.tobytes()
    upsert(db, PAGES.table, rows)


def write_addresses(db: Connection, addresses: dict[tuple[int, int], str]) -> None:
    """Takes each host's IP address by the ids of its source and of itself."""
    update_rows(
        db, HOSTS.table, [{"source": s, "host": h, "address": a} for (s, h), a in addresses.items()]
    )
