"""Stores each version of a record once, however many runs confirm it.

Publishing gives an item the `version` of the equal item that it replaces. When its file is due, the
item takes over that one's line, with a note of where its own receipt differs. The earlier row then
shrinks to a confirmation, by which its run can still be read. If the earlier line is damaged, the
item keeps its own.
"""

import json
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sqlalchemy import (
    BigInteger,
    Connection,
    Row,
    bindparam,
    cast,
    delete,
    func,
    null,
    select,
    text,
    union_all,
    update,
)

from crawler.store.archive.segments import SegmentReader, Unreadable
from crawler.store.db.bulk import is_among, run_over
from crawler.store.db.database import chunks
from crawler.store.db.schema import (
    IS_CURRENT,
    exchanges,
    files,
    items,
    runs,
    version_of,
)
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState, line_digest
from crawler.store.values.item_lines import records_in, split

_RUN = bindparam("of_run", type_=BigInteger)
_SOURCES: Any = bindparam("sources", expanding=True)
_AT_ONCE = 2000
_compact = json.JSONEncoder(separators=(",", ":")).encode
_ALIKE = ("source", "identity", "fields_hash", "group_key")


def _numbered(id: Any, version: Any, *conditions: Any) -> Any:
    """A run may have found one record on several pages."""
    order = (items.c.url_key, items.c.id)
    place = func.row_number().over(partition_by=items.c[*_ALIKE], order_by=order)
    columns = (id.label("id"), version.label("version"), *items.c[*_ALIKE], place.label("place"))
    return select(*columns).where(items.c.source.in_(_SOURCES), *conditions)


_NONE = cast(null(), BigInteger)
_leaving = _numbered(
    _NONE,
    version_of(),
    items.c.spider == bindparam("of_spider"),
    text(IS_CURRENT),
    items.c.retired_by + 0 == _RUN,
    (items.c.run + 0).in_(select(runs.c.id).where(runs.c.job == bindparam("of_job"))),
)
_coming = _numbered(items.c.id, _NONE, items.c.run == _RUN, items.c.state == ItemState.HELD)
# Grouped and not joined, since the database takes both for a few rows.
_both = union_all(_leaving, _coming).subquery().c
_pairs = (
    select(func.max(_both.id).label("id"), func.max(_both.version).label("version"))
    .group_by(*_both[*_ALIKE, "place"])
    .having(func.count() > 1)
    .subquery()
)
_CONTINUE = update(items).where(items.c.id == _pairs.c.id).values(version=_pairs.c.version)

_earlier, _old = items.alias("earlier"), items.alias("old")
_PREVIOUS = func.coalesce(
    select(func.max(_earlier.c.id))
    .where(_earlier.c.version == items.c.version, _earlier.c.id + 0 < items.c.id)
    .correlate(items)
    .scalar_subquery(),
    items.c.version,
)
_REPLACES = (_old.c.id == _PREVIOUS) & ~_old.c.in_dataset & ~_old.c.bodiless
_THESE = is_among(items.c.id, "ids")
_OLD_LINES = (
    select(items.c.id, files.c.path, *_old.c["position", "length", "digest"])
    .join_from(items, _old, _REPLACES)
    .join(files, files.c.id == _old.c.file)
    .where(_THESE)
    .order_by(_old.c.file, _old.c.position)
)
# Their rows are an item's id, the id of the item that it replaces, and its receipt.
_CONFIRM = (
    "INSERT INTO confirmations (run, source, version, item, page, copy, checked_at) "
    "SELECT old.run, old.source, items.version, old.id, old.page, "
    f"old.state = '{ItemState.COPY}', old.checked_at "
    "FROM ({}) AS given CROSS JOIN items CROSS JOIN items AS old "
    "WHERE items.id = given.column1 AND old.id = given.column2 "
    f"AND old.run != items.run AND old.state != '{ItemState.SUPERSEDED}'"
)
_TAKE_OVER = (
    "UPDATE items SET file = old.file, position = old.position, length = old.length, "
    "digest = old.digest, receipt = given.column3, first_run = coalesce(old.first_run, old.run), "
    "first_seen = coalesce(old.first_seen, old.checked_at), "
    "first_url_key = nullif(coalesce(old.first_url_key, old.url_key), items.url_key) "
    "FROM ({}) AS given JOIN items AS old ON old.id = given.column2 WHERE items.id = given.column1"
)
_DELETE = delete(items).where(_THESE)
_REPLACED = select(items.c.id, _old.c.id).join_from(items, _old, _REPLACES).where(_THESE)
_KEEP_UNTIL = (
    "UPDATE exchanges SET checked_at = given.column2 FROM ({}) AS given "
    "WHERE record = given.column1 AND checked_at + 0 < given.column2"
)


def continue_versions(db: Connection, run: Run, sources: Sequence[str]) -> None:
    """Call it when the items that the run replaces are marked, and still in the dataset."""
    which = {"of_run": run.id, "sources": sources, "of_spider": run.spider, "of_job": run.job}
    db.execute(_CONTINUE, which)


@dataclass
class _OfSource:
    ids: "array[int]" = field(default_factory=lambda: array("q"))
    receipts: list[str] = field(default_factory=list)
    old_files: set[int] = field(default_factory=set)


class Confirmed:
    """The items of some publications that need no line of their own."""

    def __init__(self) -> None:
        self._sources: dict[str, _OfSource] = defaultdict(_OfSource)
        self._leaned_on: dict[str, float] = {}
        """The records that only a line's own receipt names, and when its version was last seen."""

    def others(
        self, db: Connection, reader: SegmentReader, rows: Iterable[Row[Any]]
    ) -> Iterator[Row[Any]]:
        """Notes those whose earlier line is intact and in a folder that suits. Gives the rest."""
        rest = iter(rows)
        while part := list(islice(rest, _AT_ONCE)):
            tops = {row.id: _tops(row.state) for row in part if row.version is not None}
            found = db.execute(_OLD_LINES, {"ids": list(tops)}).all() if tops else ()
            lines = {o.id: _intact(reader, o) for o in found if o.path.startswith(tops[o.id])}
            yield from (row for row in part if not self._note(reader, row, lines.get(row.id)))

    def record(self, db: Connection, sources: Collection[str]) -> set[int]:
        """For the items of these sources. Returns the files in which their own lines were."""
        noted = [self._sources[source] for source in sources]
        pairs = (pair for each in noted for pair in zip(each.ids, each.receipts, strict=True))
        while receipts := dict(islice(pairs, _AT_ONCE)):
            replaced = db.execute(_REPLACED, {"ids": list(receipts)}).all()
            rows = [{"id": id, "version": old, "receipt": receipts[id]} for id, old in replaced]
            run_over(db, items, _CONFIRM, rows)
            run_over(db, items, _TAKE_OVER, rows)
            db.execute(_DELETE, {"ids": [old for _, old in replaced]})
        # Retention keeps what a line's own receipt names for as long as its version is seen.
        for part in chunks(list(self._leaned_on), _AT_ONCE):
            rows = [{"record": record, "checked_at": self._leaned_on[record]} for record in part]
            run_over(db, exchanges, _KEEP_UNTIL, rows)
        return {file for each in noted for file in each.old_files}

    def _note(self, reader: SegmentReader, row: Row[Any], old: bytes | None) -> bool:
        if old is None or (new := _intact(reader, row)) is None:
            return False
        (old_fields, first), (fields, now) = split(old), split(new)
        if fields != old_fields:
            return False
        now |= json.loads(row.receipt) if row.receipt else {}
        differing = {key: value for key, value in now.items() if first.get(key, ...) != value}
        for record in records_in(first) - records_in(now):
            self._leaned_on[record] = max(row.checked_at, self._leaned_on.get(record, 0.0))
        noted = self._sources[row.source]
        noted.ids.append(row.id)
        noted.receipts.append(_compact(differing))
        noted.old_files.add(row.file)
        return True


def _tops(state: str) -> tuple[str, ...]:
    """An exported item's line must be under items/."""
    return ("items/",) if state == ItemState.PUBLISHED else ("items/", "aside/")


def _intact(reader: SegmentReader, row: Row[Any]) -> bytes | None:
    try:
        line = reader.unpacked(row)
    except Unreadable:
        return None
    return line if line_digest(line) == row.digest else None
