"""Matches a run's items with those before it inside the database, so that memory does not grow.

Both sides are a job's dataset as `export` would give it. The later one is the earlier one with the
run's valid items in it, less what the run removes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Select,
    Table,
    Text,
    case,
    delete,
    exists,
    func,
    insert,
    literal,
    null,
    select,
    text,
    union,
)

from crawler.base.outcomes import Outcome
from crawler.store.dataset.removal import CONCLUSIVE, PAGE_IS_WITHDRAWN, is_removed
from crawler.store.dataset.run_items import run_items
from crawler.store.db.database import chunks, streamed
from crawler.store.db.schema import IS_CURRENT, items, pages, run_sources, runs, version_of
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

_ROWS_AT_ONCE = 500
# Of one record's items, the highest of these stands.
_STOOD, _OF_THE_OLD_RUN, _OF_THE_NEW_RUN = range(3)


class ChangeKind(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"
    NOT_CHECKED = "not_checked"


_scratch = MetaData()


def _temporary(name: str, *columns: Column[Any]) -> Table:
    return Table(name, _scratch, *columns, prefixes=["TEMPORARY"])


def _side(name: str) -> Table:
    return _temporary(
        name,
        Column("identity", LargeBinary, primary_key=True),
        Column("source", Text, primary_key=True),
        Column("id", BigInteger),
        Column("fields_hash", LargeBinary),
        Column("url_key", LargeBinary),
        Column("standing", Integer),
        Column("group_key", LargeBinary, index=True),
    )


_members = _temporary(
    "diff_members",
    Column("id", BigInteger),
    Column("url_key", LargeBinary),
    Column("aside", Integer),
    Column("standing", Integer),
)
_before, _after = _side("diff_before"), _side("diff_after")
# The later run's most telling page for each URL.
_seen = _temporary(
    "diff_seen", Column("url_key", LargeBinary, primary_key=True), Column("page", BigInteger)
)
_found = _temporary(
    "diff_found",
    Column("kind", Text),
    Column("source", Text),
    Column("old", BigInteger, index=True),
    Column("new", BigInteger),
    Column("url_key", LargeBinary),  # of the old item's page
)


@contextmanager
def compared(db: Connection, old: Run, new: Run, *, with_held: bool) -> Iterator[None]:
    """The differences can be read for as long as this lasts.

    The earlier side is what was published before `new`. `with_held`, it is what was published up
    to `old`, with all of that run's valid items.
    """
    _scratch.create_all(db, checkfirst=False)
    _fill(db, _members, _stood_after(old, old.id if with_held else new.id - 1))
    if with_held:
        _fill(db, _members, _valid_in(old, _OF_THE_OLD_RUN))
    _fill(db, _before, _exported())
    db.execute(delete(_members).where(_members.c.id.in_(_removed(old, new))))
    _fill(db, _members, _valid_in(new, _OF_THE_NEW_RUN))
    _fill(db, _after, _exported())
    _fill(db, _seen, _telling_pages(new))
    for query in _differences(with_held=with_held):
        _fill(db, _found, query)
    yield
    # After an error, the end of the transaction takes them away.
    _scratch.drop_all(db, checkfirst=False)


def _fill(db: Connection, table: Table, query: Select[Any]) -> None:
    db.execute(insert(table).from_select(list(table.c), query))


def _as_members(each: Any, standing: int) -> Select[Any]:
    aside = case((each.state == ItemState.PUBLISHED, 0), else_=1)
    return select(each.id, each.url_key, aside, literal(standing))


def _stood_after(of: Run, run: int) -> Select[Any]:
    """The items of a run's job that were in the dataset when the run with this id had ended."""
    still = select(items.c.id).where(items.c.spider == of.spider, text(IS_CURRENT))
    until_later = select(items.c.id).where(items.c.retired_by > run)
    # Adding nothing to a column keeps the database from choosing that column's index.
    return _as_members(items.c, _STOOD).where(
        items.c.id.in_(union(still, until_later)),
        (items.c.run + 0).in_(select(runs.c.id).where(runs.c.job == of.job)),
        func.coalesce(items.c.first_run, items.c.run) <= run,
    )


def _valid_in(run: Run, standing: int) -> Select[Any]:
    its = run_items(run.id).c
    return _as_members(its, standing).where(
        its.state.not_in([ItemState.INVALID, ItemState.SUPERSEDED])
    )


def _removed(old: Run, new: Run) -> Select[Any]:
    verdict = (run_sources.c.run == new.id) & (run_sources.c.source == items.c.source)
    by_the_rule = is_removed(
        items,
        new.id,
        None,
        own=literal(old.job == new.job),
        complete=run_sources.c.complete,
        incremental=run_sources.c.incremental,
    )
    meanwhile = (items.c.retired_by > old.id) & (items.c.retired_by < new.id)
    return (
        select(items.c.id)
        .outerjoin_from(items, run_sources, verdict)
        .where(items.c.id.in_(select(_members.c.id).correlate(None)))
        .where(meanwhile | (run_sources.c.source.is_not(None) & by_the_rule))
    )


def _first_of(partition: Any, *order: Any) -> ColumnElement[Any]:
    return func.row_number().over(partition_by=partition, order_by=order).label("place")


def _exported() -> Select[Any]:
    """Selects what an export would: one member for each identity, then one for each group."""
    member, record = _members.c, items.c["source", "identity"]
    newest = (member.standing.desc(), member.aside, items.c.rank, version_of())
    each = (
        select(
            *record,
            *items.c["id", "fields_hash", "group_key", "rank"],
            member.url_key,
            member.standing,
        )
        .add_columns(version_of().label("version"), _first_of(tuple(record), *newest))
        .join_from(_members, items, items.c.id == member.id)
        .subquery()
        .c
    )
    names = [column.name for column in _before.c]
    best = (
        select(*each[*names], _first_of(each.group_key, each.rank, each.version))
        .where(each.place == 1)
        .subquery()
        .c
    )
    return select(*best[*names]).where(best.place == 1)


def _telling_pages(run: Run) -> Select[Any]:
    order = case(
        (PAGE_IS_WITHDRAWN, 0), (pages.c.outcome == Outcome.REDIRECT, 3), (CONCLUSIVE, 2), else_=1
    )
    place = _first_of(pages.c.url_key, order, pages.c.id.desc())
    ranked = select(pages.c.url_key, pages.c.id, place).where(pages.c.run == run.id).subquery().c
    return select(ranked.url_key, ranked.id).where(ranked.place == 1)


def _differences(*, with_held: bool) -> Iterator[Any]:
    old, new = _before.c, _after.c
    is_unchecked = new.standing != _OF_THE_NEW_RUN
    is_still_there = (
        exists()
        .where(_seen.c.url_key == old.url_key, pages.c.id == _seen.c.page)
        .where(pages.c.outcome.not_in([Outcome.GONE, Outcome.REDIRECT]))
        .correlate(_before)
    )
    same_record = (old.identity == new.identity) & (old.source == new.source)
    # Another member of its group of duplicates stands for it, unless the run saw that it has moved.
    stands_for_it = (old.group_key == new.group_key) & (is_still_there | is_unchecked)
    matches = (same_record, stands_for_it)
    for kind, side, ids in (
        (ChangeKind.REMOVED, old, (old.id, null(), old.url_key)),
        (ChangeKind.ADDED, new, (null(), new.id, null())),
    ):
        alone = (~exists().where(match).correlate(side.id.table) for match in matches)
        yield select(literal(kind.value), side.source, *ids).where(*alone)
    has_moved = (old.url_key != new.url_key) & ~is_still_there
    differs = ~is_unchecked & ((old.fields_hash != new.fields_hash) | has_moved)
    yield select(literal(ChangeKind.CHANGED.value), new.source, old.id, new.id, old.url_key).where(
        same_record, differs
    )
    # Of two named runs, only what the first had itself can be unchecked by the second.
    missed = new.standing == (_OF_THE_OLD_RUN if with_held else _STOOD)
    yield select(
        literal(ChangeKind.NOT_CHECKED.value), new.source, new.id, null(), new.url_key
    ).where(missed)


def differing_rows(db: Connection, kind: ChangeKind, limit: int | None) -> Iterator[list[Row[Any]]]:
    """Yields batches of the `old` and `new` items' ids, with what became of the old page."""
    query = (
        select(_found.c.old, _found.c.new, pages.c.outcome, pages.c.reason)
        .outerjoin_from(_found, _seen, _seen.c.url_key == _found.c.url_key)
        .outerjoin(pages, pages.c.id == _seen.c.page)
        .where(_found.c.kind == kind)
        .order_by(_found.c.source, func.coalesce(_found.c.new, _found.c.old))
    )
    return map(list, streamed(db, query.limit(limit)).partitions(_ROWS_AT_ONCE))


def leave_out(db: Connection, old_ids: list[int], *, all_but_changes: bool) -> None:
    for part in chunks(old_ids):
        db.execute(delete(_found).where(_found.c.old.in_(part)))
    if all_but_changes:
        db.execute(delete(_found).where(_found.c.kind != ChangeKind.CHANGED))


def count_differences(db: Connection) -> dict[ChangeKind, int]:
    by_kind = select(_found.c.kind, func.count()).group_by(_found.c.kind)
    found = {row[0]: row[1] for row in db.execute(by_kind)}
    return {kind: found.get(kind, 0) for kind in ChangeKind}
