"""Reads stored items, each as one line of JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, case, exists, func, select, text

from crawler.store.dataset.partitions import partitions
from crawler.store.db.database import Database
from crawler.store.db.schema import IS_CURRENT, items, runs
from crawler.store.files.data_folder import Folder
from crawler.store.values.entries import RELEASED, ItemState

_IS_PUBLISHED = items.c.state.in_(RELEASED)


@dataclass(frozen=True)
class ItemLines:
    """Items that can be read more than once, as CSV and Parquet need."""

    database: Database
    folder: Folder
    ids: Select[Any]

    def __iter__(self) -> Iterator[bytes]:
        with self.database.read() as db:
            for partition in partitions(db, self.folder, self.ids):
                yield from partition.lines()


def published(run: int, after_publication: int = 0) -> Select[Any]:
    exported = (items.c.run == run) & (items.c.state == ItemState.PUBLISHED)
    return select(items.c.id).where(exported, items.c.publication > after_publication)


def held(run: int) -> Select[Any]:
    """The valid items that are not published, without duplicates."""
    other = items.alias("other")
    exported = exists().where(
        other.c.run == run,
        other.c.group_key == items.c.group_key,
        other.c.state + "" == ItemState.PUBLISHED,
    )
    waiting = select(items.c.id).where(
        items.c.run == run, items.c.state == ItemState.HELD, ~exported
    )
    return _one_of_each_group(waiting)


class Counts(NamedTuple):
    published: int
    held: int
    invalid: int


def counts(db: Connection, run: int) -> Counts:
    invalid = select(items.c.id).where(items.c.run == run, items.c.state == ItemState.INVALID)
    return Counts._make(
        db.execute(select(func.count()).select_from(query.subquery())).scalar_one()
        for query in (published(run), held(run), invalid)
    )


@dataclass(frozen=True)
class ItemFilter:
    """By default the current dataset: the newest version of each item."""

    spider: str
    sources: Sequence[str] = ()
    run: int | None = None
    history: bool = False

    def members(self) -> Select[Any]:
        """Every member of each group. A version that a newer one has replaced is none."""
        query = select(items.c.id).where(items.c.spider == self.spider)
        if self.sources:
            query = query.where(items.c.source.in_(self.sources))
        if self.run is not None:
            query = query.where(items.c.run == self.run)
        if self.history:
            return _versions(query.where(_IS_PUBLISHED))
        if self.run is not None:
            return query.where(_IS_PUBLISHED, items.c.state != ItemState.SUPERSEDED)
        return _of_newest_run(query.where(text(IS_CURRENT)))

    def best(self, members: Select[Any]) -> Select[Any]:
        """One for each group, out of all the members or only some."""
        query = select(items.c.id).where(items.c.id.in_(members))
        if self.history:
            return _one_of_each_group(query, items.c.run)
        if self.run is not None:
            return _one_of_each_group(query)
        return _one_of_each_group(_first(query, _IDENTITY, _AS_IN_ITS_FEED))


_IDENTITY = (items.c.source, items.c.identity)
_AS_IN_ITS_FEED = (items.c.state != ItemState.PUBLISHED, items.c.rank, items.c.id)

# If a later run is dated before an earlier one, a clock was wrong. The earlier run's items then
# count as checked when that later one began, so that the order of the runs decides.
_soonest_start = func.min(runs.c.started_at).over(order_by=runs.c.id.desc())
_LIMITS = select(
    runs.c.id,
    case((_soonest_start < runs.c.started_at, _soonest_start), else_=runs.c.active_at).label("at"),
).subquery("limits")
_CHECKED_AT = case((_LIMITS.c.at < items.c.checked_at, _LIMITS.c.at), else_=items.c.checked_at)


def _with_limits(query: Select[Any]) -> Select[Any]:
    return query.outerjoin_from(items, _LIMITS, _LIMITS.c.id == items.c.run)


def _versions(query: Select[Any]) -> Select[Any]:
    """A version lasts until the item's fields change, however many runs have seen it."""
    previous = func.lag(items.c.fields_hash).over(
        partition_by=_IDENTITY, order_by=(_CHECKED_AT, items.c.id)
    )
    seen = _with_limits(query).add_columns(items.c.fields_hash, previous.label("was")).subquery()
    return select(seen.c.id).where(seen.c.fields_hash.is_distinct_from(seen.c.was))


def _of_newest_run(query: Select[Any]) -> Select[Any]:
    """A run may have found one record on several pages, and each of those stays a member."""
    newest = func.first_value(items.c.run).over(
        partition_by=_IDENTITY, order_by=(_CHECKED_AT.desc(), items.c.run.desc())
    )
    seen = _with_limits(query).add_columns(items.c.run, newest.label("newest")).subquery()
    return select(seen.c.id).where(seen.c.run == seen.c.newest)


def _one_of_each_group(query: Select[Any], *apart: Any) -> Select[Any]:
    return _first(query, (items.c.group_key, *apart), (items.c.rank, items.c.id))


def _first(query: Select[Any], partition: Any, order: Any) -> Select[Any]:
    ranked = query.add_columns(
        func.row_number().over(partition_by=partition, order_by=order).label("place")
    ).subquery()
    return select(items.c.id).where(items.c.id.in_(select(ranked.c.id).where(ranked.c.place == 1)))
