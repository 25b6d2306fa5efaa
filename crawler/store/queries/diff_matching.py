"""Matches the items of two runs inside the database, so that memory does not grow with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    LargeBinary,
    MetaData,
    Row,
    Select,
    Table,
    Text,
    case,
    exists,
    func,
    insert,
    literal,
    select,
)

from crawler.store.archive.segments import placed
from crawler.store.dataset.removal import GONE, IN_DOUBT, IS_PUBLIC, REFUSES_USE, SIGN
from crawler.store.db.database import streamed
from crawler.store.db.schema import items, pages, run_sources
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

_ROWS_AT_ONCE = 1000


class ChangeKind(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"
    NOT_CHECKED = "not_checked"


_scratch = MetaData()


def _temporary(name: str, *columns: Column[Any]) -> Table:
    return Table(name, _scratch, *columns, prefixes=["TEMPORARY"])


def _side(name: str) -> Table:
    """A run's valid items, one for each identity."""
    return _temporary(
        name,
        Column("identity", LargeBinary, primary_key=True),
        Column("group_key", LargeBinary, index=True),
        Column("id", BigInteger),
        Column("fields_hash", LargeBinary),
        Column("content", LargeBinary, index=True),  # a document's text, or else the identity
        Column("exported", Boolean),
        Column("original", Boolean),  # no better member of its group has the very same content
    )


_old, _new = _side("diff_old"), _side("diff_new")
_missing = _temporary("diff_missing", Column("id", BigInteger), Column("group_key", LargeBinary))
# The later run's most telling page for each URL.
_seen = _temporary(
    "diff_seen",
    Column("url_key", LargeBinary, primary_key=True),
    Column("page", BigInteger),
    Column("sign", BigInteger),
)
differences = _temporary(
    "diff_found",
    Column("kind", Text),
    Column("old", BigInteger),
    Column("new", BigInteger),
    Column("page", BigInteger),  # of the later run, as the evidence on a missing item
)


@contextmanager
def compared(db: Connection, old: Run, new: Run) -> Iterator[None]:
    """`differences` is filled for as long as this lasts."""
    _scratch.create_all(db, checkfirst=False)
    _fill(db, _old, _members(old))
    _fill(db, _new, _members(new))
    added = _unmatched(_new, _old).with_only_columns(literal(ChangeKind.ADDED.value), _new.c.id)
    db.execute(insert(differences).from_select(["kind", "new"], added))
    db.execute(insert(differences).from_select(["kind", "old", "new"], _changed()))
    if _fill(db, _missing, _unmatched(_old, _new)):
        _fill(db, _seen, _signs(new))
        db.execute(insert(differences).from_select(["kind", "old", "page"], _fates(old, new)))
    yield
    # After an error, the end of the transaction takes them away.
    _scratch.drop_all(db, checkfirst=False)


def _fill(db: Connection, table: Table, query: Select[Any]) -> bool:
    db.execute(insert(table).from_select(list(table.c), query))
    return db.execute(select(table).limit(1)).first() is not None


def _valid(table: Any, run: Run) -> ColumnElement[bool]:
    # What was published before a run began again has been replaced.
    stands = (table.c.state != ItemState.SUPERSEDED) | table.c.text_hash.is_not(None)
    valid: ColumnElement[bool] = (
        (table.c.run == run.id) & (table.c.state != ItemState.INVALID) & stands
    )
    return valid


def _place(partition: Any, *order: Any) -> ColumnElement[int]:
    return func.row_number().over(partition_by=partition, order_by=order)


def _members(run: Run) -> Select[Any]:
    """Held items are ranked as publishing would rank them."""
    aside = (items.c.state != ItemState.PUBLISHED).label("aside")
    columns = ("identity", "group_key", "id", "fields_hash")
    place = _place(items.c.identity, aside, items.c.rank, items.c.id).label("place")
    content = func.coalesce(items.c.text_hash, items.c.identity).label("content")
    valid = select(*items.c[*columns, "rank"], content, aside, place).where(_valid(items, run))
    every = valid.subquery()
    best = (every.c.aside, every.c.rank, every.c.id)
    exported = _place(every.c.group_key, *best) == 1
    original = _place(every.c.content, *best) == 1
    return select(*every.c[*columns, "content"], exported, original).where(every.c.place == 1)


def _changed() -> Select[str, Any, Any]:
    """A document that is an exact copy in both runs would only repeat its original's change."""
    return (
        select(literal(ChangeKind.CHANGED.value), _old.c.id, _new.c.id)
        .join_from(_new, _old, _old.c.identity == _new.c.identity)
        .where(_old.c.fields_hash != _new.c.fields_hash, _old.c.original | _new.c.original)
    )


def _unmatched(ours: Table, theirs: Table) -> Select[Any]:
    """Our groups that the other run has under no member's identity, nor under a new one."""

    def shares_a_member(one: Table, other: Table) -> ColumnElement[bool]:
        member = one.alias()
        partner = other.alias()
        known = exists().where(partner.c.identity == member.c.identity).correlate(member)
        return exists().where(member.c.group_key == ours.c.group_key, known).correlate(ours)

    same_text = exists().where(theirs.c.content == ours.c.content)
    return select(ours.c.id, ours.c.group_key).where(
        ours.c.exported,
        ~shares_a_member(ours, theirs),
        # If the text's other holder is here too, with other text, then it has not merely moved.
        ~same_text | shares_a_member(theirs, ours),
    )


def _signs(run: Run) -> Select[Any]:
    place = _place(pages.c.url_key, SIGN, pages.c.id.desc()).label("place")
    ranked = (
        select(pages.c.url_key, pages.c.id, SIGN.label("sign"), place)
        .where(pages.c.run == run.id)
        .subquery()
    )
    return select(ranked.c.url_key, ranked.c.id, ranked.c.sign).where(ranked.c.place == 1)


def _fates(old: Run, new: Run) -> Select[Any]:
    """A missing group is removed only if there is evidence against every one of its members."""
    removed = case((_is_removed(old, new), 1), else_=0).label("removed")
    place = _place(_missing.c.id, removed, items.c.id != _missing.c.id, items.c.id).label("place")
    its_source = (run_sources.c.run == new.id) & (run_sources.c.source == items.c.source)
    members = (
        select(_missing.c.id, _seen.c.page, removed, place)
        # As an outer join it is led by the missing groups, and so takes the index of groups.
        .outerjoin_from(
            _missing, items, _valid(items, old) & (items.c.group_key == _missing.c.group_key)
        )
        .outerjoin(_seen, _seen.c.url_key == items.c.url_key)
        .outerjoin(run_sources, its_source)
        .subquery()
    )
    kind = case(
        (members.c.removed == 1, ChangeKind.REMOVED.value), else_=ChangeKind.NOT_CHECKED.value
    )
    return select(kind, members.c.id, members.c.page).where(members.c.place == 1)


def _is_removed(old: Run, new: Run) -> ColumnElement[bool]:
    """The rule by which `removal.retire` takes an item out of the dataset."""
    later = items.alias("later")
    gave_items = items.c.url_key.in_(select(later.c.url_key).where(_valid(later, new)))
    by_its_own_job: ColumnElement[bool] = (
        (_seen.c.sign != IN_DOUBT)
        | (_seen.c.sign.is_(None) & run_sources.c.complete)
        | (items.c.page.is_(None) & run_sources.c.whole)
        | (items.c.page.is_not(None) & (items.c.rank == 0) & gave_items)
    )
    by_any_job = (_seen.c.sign == REFUSES_USE) | ((_seen.c.sign == GONE) & IS_PUBLIC)
    by_its_own_job = case((run_sources.c.incremental, by_any_job), else_=by_its_own_job)
    return by_its_own_job if old.job == new.job else by_any_job


def _of_kind(kind: ChangeKind, side: str) -> Select[Any]:
    return (
        placed(items)
        .join(differences, differences.c[side] == items.c.id)
        .where(differences.c.kind == kind)
    )


def differing_rows(
    db: Connection, kind: ChangeKind, side: str, limit: int | None
) -> Iterator[Row[Any]]:
    """The place of each `old` or `new` item that differs in this way, and its page's outcome."""
    query = (
        _of_kind(kind, side)
        .add_columns(pages.c.outcome, pages.c.reason)
        .outerjoin(pages, pages.c.id == differences.c.page)
    )
    return _stream(db, query.order_by(items.c.source, items.c.id).limit(limit))


def earlier_rows(db: Connection, limit: int | None) -> Iterator[Row[Any]]:
    """The old versions, in the order of the new ones. An identity never changes its source."""
    query = _of_kind(ChangeKind.CHANGED, "old").order_by(items.c.source, differences.c.new)
    return _stream(db, query.limit(limit))


def _stream(db: Connection, query: Select[Any]) -> Iterator[Row[Any]]:
    return chain.from_iterable(streamed(db, query).partitions(_ROWS_AT_ONCE))


def count_differences(db: Connection) -> dict[ChangeKind, int]:
    by_kind = select(differences.c.kind, func.count()).group_by(differences.c.kind)
    found = {row[0]: row[1] for row in db.execute(by_kind)}
    return {kind: found.get(kind, 0) for kind in ChangeKind}
