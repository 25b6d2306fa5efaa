"""Reads the feed of changes, and the versions of one record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, or_, select, union_all

from crawler.base.times import iso
from crawler.rules.changes.fields import fills_a_gap
from crawler.store.dataset.partitions import lines_by_id, partitions
from crawler.store.dataset.stored_items import versions_among
from crawler.store.db.database import chunks, streamed
from crawler.store.db.schema import changes, item_of, items, run_sources, runs, version_of
from crawler.store.files.data_folder import Folder
from crawler.store.values.entries import RELEASED, ItemState, keyed_identity
from crawler.store.values.item_lines import parsed

_AT_ONCE, _LOOKED_BACK = 500, 10
_KINDS = {
    "added": ~changes.c.deleted & changes.c.old_version.is_(None),
    "changed": changes.c.old_version.is_not(None),
    "removed": changes.c.deleted.is_(True),
}


@dataclass(frozen=True, slots=True)
class Change:
    cursor: int
    record: str
    run: str | None
    deleted: bool
    is_new: bool
    """The record was not in the export before."""
    item: dict[str, Any] | None
    """For a deletion, the last version. None if that is erased or cannot be read."""
    old: dict[str, Any] | None
    """The version that it replaces, if that can still be read."""
    past: Sequence[dict[str, Any]] = ()
    """If asked for, of a record that is new or has filled a gap: as `versions_before` gives."""


def last_cursor(db: Connection, spider: str) -> int:
    return db.scalar(select(func.max(changes.c.id)).where(changes.c.spider == spider)) or 0


def last_of_any(db: Connection) -> int:
    return db.scalar(select(func.max(changes.c.id))) or 0


def changes_after(
    db: Connection, folder: Folder, spider: str, cursor: int, job: str | None = None
) -> Iterator[Change]:
    """Yields the changes after a cursor. With `job`, only that job's, each with its `past`."""
    which = (changes.c.spider == spider) & (changes.c.id > cursor)
    if job is None:
        return _read(db, folder, which)
    return _read(db, folder, which & (runs.c.job == job), with_past=True)


def changes_of_run(
    db: Connection, folder: Folder, run: int, kind: str, limit: int
) -> Iterator[Change]:
    """Yields the first changes of one kind: `added`, `changed` or `removed`."""
    return _read(db, folder, _lasting(run) & _KINDS[kind], limit)


def count_changes(db: Connection, run: int) -> dict[str, int]:
    counts = select(*(func.count().filter(kind) for kind in _KINDS.values()))
    return dict(zip(_KINDS, db.execute(counts.where(_lasting(run))).one(), strict=True))


def _lasting(run: int) -> ColumnElement[bool]:
    """The run's changes, less the records that it has both added and removed.

    So it is with a copy whose source was published before its original's.
    """
    came, went = changes.alias("came").c, changes.alias("went").c
    pairs = (
        select(func.max(came.id + 0), went.id)
        .where(went.run == run, went.deleted, came.version == went.version)
        .where(came.run + 0 == run, came.record == went.record, came.id + 0 < went.id)
        .where(~came.deleted, came.old_version.is_(None))
        .group_by(went.id)
    )
    passing = union_all(*map(pairs.with_only_columns, pairs.selected_columns))
    return (changes.c.run == run) & changes.c.id.not_in(passing)


def _read(
    db: Connection,
    folder: Folder,
    which: ColumnElement[bool],
    limit: int | None = None,
    *,
    with_past: bool = False,
) -> Iterator[Change]:
    query = (
        select(*changes.c["id", "record", "deleted"], runs.c.name)
        .add_columns(
            item_of(changes.c.version).label("new"), item_of(changes.c.old_version).label("old")
        )
        .outerjoin_from(changes, runs, runs.c.id == changes.c.run)
        .where(which)
        .order_by(changes.c.id)
    )
    for rows in streamed(db, query.limit(limit)).partitions(_AT_ONCE):
        lines = lines_by_id(db, folder, {id for row in rows for id in (row.new, row.old) if id})
        read = {id: parsed(line) for id, line in lines.items()}
        gaps = [
            row.new
            for row in rows
            if with_past
            and row.new in read
            and not row.deleted
            and fills_a_gap(read.get(row.old), read[row.new])
        ]
        pasts = versions_before(db, folder, gaps)
        for row in rows:
            is_new = not row.deleted and row.old is None
            item, old, past = read.get(row.new), read.get(row.old), pasts.get(row.new, ())
            yield Change(row.id, row.record.hex(), row.name, row.deleted, is_new, item, old, past)


def versions_before(
    db: Connection, folder: Folder, ids: Sequence[int]
) -> dict[int, list[dict[str, Any]]]:
    """For each of these items, the last few published versions of its record, newest first."""
    old = items.alias("old")
    query = (
        select(items.c.id, old.c.id)
        .join_from(items, old, old.c.identity == items.c.identity)
        .where(items.c.id.in_(ids), old.c.spider + "" == items.c.spider)
        .where(old.c.state.in_(RELEASED), version_of(old) < version_of())
        .order_by(items.c.id, version_of(old).desc())
    )
    earlier = {
        id: [row[1] for row in islice(rows, _LOOKED_BACK)]
        for id, rows in groupby(db.execute(query) if ids else (), itemgetter(0))
    }
    lines = lines_by_id(db, folder, {id for some in earlier.values() for id in some})
    return {
        id: [parsed(lines[each]) for each in some if each in lines] for id, some in earlier.items()
    }


def identities_of(
    db: Connection,
    spider: str,
    keys: Sequence[str],
    url_keys: Sequence[bytes],
    sources: Sequence[str],
) -> set[bytes]:
    """Finds the spider's records that have one of these keys, or else were on these pages."""
    its_runs = select(runs.c.id).where(runs.c.spider == spider)
    crawled = select(run_sources.c.source).where(run_sources.c.run.in_(its_runs)).distinct()
    wanted = [
        keyed_identity(source, key) for source in sources or db.scalars(crawled) for key in keys
    ]
    query = select(items.c.identity).where(*_published_by(spider))
    found = {
        each
        for part in chunks(wanted)
        for column in (items.c.identity, items.c.family)
        for each in db.scalars(query.where(column.in_(part)))
    }
    return found or set(db.scalars(query.where(items.c.url_key.in_(url_keys))))


def versions_of(
    db: Connection, folder: Folder, spider: str, identities: set[bytes]
) -> tuple[list[dict[str, Any]], int]:
    """Returns the records' versions, oldest first, and how many are lost to damage.

    Each has `first_seen` and `last_seen` in its provenance.
    """
    found: list[dict[str, Any]] = []
    lost = 0
    for part in chunks(list(identities)):
        # Another page may have a record with other values, which was never the one exported.
        is_its_own = or_(items.c.state != ItemState.COPY, items.c.text_hash.is_not(None))
        theirs = select(items.c.id).where(
            items.c.identity.in_(part), is_its_own, *_published_by(spider)
        )
        each = versions_among(theirs).subquery().c
        for partition in partitions(db, folder, select(*each["id", "first_seen", "last_seen"])):
            (contents := partition.read()).warn()
            found += map(parsed, contents.lines.values())
            lost += len(contents.lost)
    return sorted(found, key=lambda item: item["provenance"]["first_seen"]), lost


def values_before(db: Connection, folder: Folder, spider: str, cursor: int) -> list[dict[str, Any]]:
    """The versions of a change's record, up to the one that it brought."""
    version = select(changes.c.version).where(changes.c.id == cursor).scalar_subquery()
    first_seen = func.coalesce(items.c.first_seen, items.c.checked_at)
    identity, seen = db.execute(
        select(items.c.identity, first_seen).where(items.c.id == item_of(version))
    ).one()
    found, _ = versions_of(db, folder, spider, {identity})
    return [item for item in found if item["provenance"]["first_seen"] <= iso(seen)]


def runs_charting(db: Connection, which: ColumnElement[bool]) -> set[int]:
    """Returns the runs that replaced any version of these items' records.

    Their reports may chart all the earlier versions, by `values_before`.
    """
    theirs = items.c.identity.in_(select(items.c.identity).where(which).correlate(None))
    query = select(items.c.retired_by).where(theirs, items.c.retired_by.is_not(None))
    return set(db.scalars(query.distinct()))


def count_duplicates(db: Connection) -> int:
    """Counts the stored versions in whose place another item was published."""
    return db.scalar(select(func.count()).where(items.c.state == ItemState.COPY)) or 0


def _published_by(spider: str) -> tuple[ColumnElement[bool], ...]:
    # Adding nothing to a column keeps the database from choosing that column's index.
    return items.c.spider + "" == spider, items.c.state.in_(RELEASED)
