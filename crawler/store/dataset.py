"""Reads stored items, each as one line of JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, exists, func, select, text

from crawler.store.database import Database
from crawler.store.entries import ItemState
from crawler.store.folder import Folder
from crawler.store.schema import IS_CURRENT, items
from crawler.store.shelves import placed, reading, unpack

_IS_PUBLISHED = items.c.state.in_([ItemState.PUBLISHED, ItemState.COPY])


@dataclass(frozen=True)
class Selection:
    """Items that can be read more than once, as CSV and Parquet need."""

    database: Database
    folder: Folder
    ids: Select[Any]

    def __iter__(self) -> Iterator[bytes]:
        query = placed(items).where(items.c.id.in_(self.ids)).order_by(items.c.id)
        with self.database.read() as db, reading(self.folder) as reader:
            for row in db.execute(query):
                yield unpack(reader.read(row))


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


def counts(db: Connection, run: int) -> tuple[int, int, int]:
    """How many of the run's items are published, held and invalid."""
    invalid = select(items.c.id).where(items.c.run == run, items.c.state == ItemState.INVALID)
    first, second, third = (
        db.execute(select(func.count()).select_from(query.subquery())).scalar_one()
        for query in (published(run), held(run), invalid)
    )
    return first, second, third


def exported(
    spider: str, *, sources: Sequence[str], since: float | None, run: int | None, history: bool
) -> Select[Any]:
    """By default the current dataset: the newest version of each item, without duplicates."""
    query = select(items.c.id).where(items.c.spider == spider)
    if sources:
        query = query.where(items.c.source.in_(sources))
    if run is not None:
        query = query.where(items.c.run == run)
    if history:
        # A version lasts until the item's fields change, however many runs have seen it.
        previous = func.lag(items.c.fields_hash).over(
            partition_by=_IDENTITY, order_by=(items.c.checked_at, items.c.id)
        )
        seen = (
            query.where(_IS_PUBLISHED)
            .add_columns(items.c.fields_hash, previous.label("was"))
            .subquery()
        )
        changed = select(seen.c.id).where(seen.c.fields_hash.is_distinct_from(seen.c.was))
        query = _one_of_each_group(select(items.c.id).where(items.c.id.in_(changed)), items.c.run)
    elif run is not None:
        query = _one_of_each_group(query.where(_IS_PUBLISHED))
    else:
        newest = (items.c.checked_at.desc(), items.c.run.desc(), items.c.id)
        # Within a run, the member that its feed had.
        best = (items.c.state != ItemState.PUBLISHED, items.c.rank, items.c.id)
        current = _first(query.where(text(IS_CURRENT)), (*_IDENTITY, items.c.run), best)
        query = _one_of_each_group(_first(current, _IDENTITY, newest))
    return query if since is None else query.where(items.c.checked_at >= since)


_IDENTITY = (items.c.source, items.c.identity)


def _one_of_each_group(query: Select[Any], *apart: Any) -> Select[Any]:
    return _first(query, (items.c.group_key, *apart), (items.c.rank, items.c.id))


def _first(query: Select[Any], partition: Any, order: Any) -> Select[Any]:
    ranked = query.add_columns(
        func.row_number().over(partition_by=partition, order_by=order).label("place")
    ).subquery()
    return select(items.c.id).where(items.c.id.in_(select(ranked.c.id).where(ranked.c.place == 1)))
