"""Publishes sources' items: one transaction, from which the files under items/ follow.

A few hundred sources take as many statements as one.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    and_,
    bindparam,
    exists,
    func,
    literal_column,
    select,
    update,
)

from crawler.store.dataset.record_versions import continue_versions
from crawler.store.dataset.removal import (
    CONCLUSIVE,
    PAGE_IS_WITHDRAWN,
    batches_in_dataset,
    mark_removed,
    retire,
)
from crawler.store.db.bulk import matching, update_rows
from crawler.store.db.database import chunks
from crawler.store.db.schema import items, pages, run_sources, runs, version_of
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

_RUN = bindparam("of_run", type_=BigInteger)
_SOURCES: Any = bindparam("sources", expanding=True)

_HELD = (items.c.run == _RUN) & items.c.source.in_(_SOURCES) & (items.c.state == ItemState.HELD)
_HELD &= items.c.held_for.is_(None)
_other = items.alias("other")
_GROUP_IS_EXPORTED = exists().where(
    _other.c.run == _RUN,
    _other.c.group_key == items.c.group_key,
    _other.c.state + "" == ItemState.PUBLISHED,
)
# Without a limit, SQLite would go through the whole run, for the order of its index of groups.
_held = select(*items.c["id", "source", "group_key", "rank"], version_of().label("version")).where(
    _HELD, ~_GROUP_IS_EXPORTED
)
_new = _held.limit(literal_column(str(2**62))).subquery()
_place = func.row_number().over(
    partition_by=_new.c.group_key, order_by=(_new.c.source, _new.c.rank, _new.c.version)
)
_ranked = select(_new.c.id, _place.label("place")).subquery()
_ITS_NUMBER = (
    select(run_sources.c.unfiled)
    .where(run_sources.c.run == _RUN, run_sources.c.source == items.c.source)
    .scalar_subquery()
)
_EXPORT_FIRSTS = (
    update(items)
    .where(items.c.id.in_(select(_ranked.c.id).where(_ranked.c.place == 1)))
    .values(state=ItemState.PUBLISHED, publication=_ITS_NUMBER)
)
_KEEP_COPIES = update(items).where(_HELD).values(state=ItemState.COPY, publication=_ITS_NUMBER)
_WITH_HELD = select(items.c.source).where(_HELD).distinct()
_TAKE_NUMBERS = (
    update(runs)
    .where(runs.c.id == _RUN)
    .values(publications=runs.c.publications + bindparam("more"))
    .returning(runs.c.publications)
)
_last_words = (
    select(*pages.c["source", "url_key"], func.max(pages.c.id).label("page"))
    .where(pages.c.run == _RUN, pages.c.source.in_(_SOURCES), CONCLUSIVE | PAGE_IS_WITHDRAWN)
    .group_by(pages.c.source, pages.c.url_key)
    .subquery()
)
# Adding nothing to a column keeps the database from choosing that column's index.
_IS_EARLIER = and_(
    items.c.url_key == _last_words.c.url_key,
    items.c.source + "" == _last_words.c.source,
    items.c.run + 0 == _RUN,
    items.c.page < _last_words.c.page,
    items.c.state.in_([ItemState.HELD, ItemState.PUBLISHED, ItemState.COPY]),
)
_OUTDATED = (
    select(*items.c["id", "source", "state"])
    # As an outer join it is led by the pages.
    .outerjoin_from(_last_words, items, _IS_EARLIER)
    .where(func.coalesce(items.c.id, 0) > 0)
)


def publish(
    db: Connection,
    run: Run,
    *sources: str,
    complete: bool,
    historic: bool,
    incremental: bool = False,
) -> None:
    """`historic`: they were read from an old part of the archive, so are not the current dataset.

    The transaction must also call `note_changes`.
    """
    if not historic:
        retire_old_items(db, run, sources, complete=complete, incremental=incremental)
    publish_held_items(db, run, sources, historic=historic)


def retire_old_items(
    db: Connection, run: Run, sources: Sequence[str], *, complete: bool, incremental: bool
) -> None:
    """The first half of `publish`: what the run replaces, or has seen to be gone, leaves."""
    for some in batches_in_dataset(db, run, sources):
        if mark_removed(db, run, some, complete=complete, incremental=incremental):
            continue_versions(db, run, some)
            retire(db, run, some)


def publish_held_items(db: Connection, run: Run, sources: Sequence[str], *, historic: bool) -> None:
    """The second half. A group that is new to the run goes to its first source by name."""
    if waiting := db.scalars(_WITH_HELD, {"of_run": run.id, "sources": sources}).all():
        _open_publications(db, run.id, waiting)
        for statement in (_EXPORT_FIRSTS, _KEEP_COPIES):
            db.execute(
                statement, {"of_run": run.id, "sources": waiting, "in_dataset": not historic}
            )


def supersede(db: Connection, run: Run, sources: Sequence[str]) -> None:
    """Before publishing, in a run that fetches pages again: only a page's last word stands."""
    old = db.execute(_OUTDATED, {"of_run": run.id, "sources": sources}).all()
    exported = [row.id for row in old if row.state == ItemState.PUBLISHED]
    never_filed = [row for row in old if row.state == ItemState.HELD]
    numbers = _open_publications(db, run.id, {row.source for row in never_filed})
    update_rows(db, items, [{"id": r.id, "publication": numbers[r.source]} for r in never_filed])
    # The others go first, so that none of them takes an exported one's place.
    _set_superseded(db, [row.id for row in old if row.state != ItemState.PUBLISHED])
    is_refilled = exists().where(
        _other.c.run == run.id,
        _other.c.group_key == items.c.group_key,
        _other.c.source + "" == items.c.source,
        _other.c.state + "" == ItemState.HELD,
    )
    for part in chunks(exported):
        bring_forward(db, items.c.id.in_(part) & ~is_refilled)
    _set_superseded(db, exported)


def _set_superseded(db: Connection, ids: list[int]) -> None:
    update_rows(db, items, [{"id": id, "state": ItemState.SUPERSEDED} for id in ids])


def _open_publications(db: Connection, run: int, sources: Collection[str]) -> dict[str, int]:
    """Each source's number. A publication whose files are still to be written takes in more."""
    keys = [{"run": run, "source": source} for source in sorted(sources)]
    numbers: dict[Any, int] = dict(matching(db, run_sources, keys, "source", "unfiled"))
    if new := [key for key in keys if not numbers.get(key["source"])]:
        last = db.execute(_TAKE_NUMBERS, {"of_run": run, "more": len(new)}).scalar_one()
        numbers |= {key["source"]: n for n, key in enumerate(new, last - len(new) + 1)}
        update_rows(db, run_sources, [key | {"unfiled": numbers[key["source"]]} for key in new])
    return numbers


def bring_forward(db: Connection, leaving: ColumnElement[bool]) -> set[tuple[int, str]]:
    """For exported items that are about to go: another member takes each one's place.

    Returns the runs and sources of those members.
    """
    gone = select(items.c.run, items.c.group_key).where(
        leaving, items.c.state == ItemState.PUBLISHED
    )
    gone_rows = gone.subquery()
    same_group = (items.c.run == gone_rows.c.run) & (items.c.group_key == gone_rows.c.group_key)
    order = (items.c.rank, version_of())
    place = func.row_number().over(partition_by=(items.c.run, items.c.group_key), order_by=order)
    copies = (
        select(*items.c["id", "run", "source"], place.label("place"))
        # As an outer join it is led by the few that go.
        .outerjoin_from(gone_rows, items, same_group)
        .where((items.c.state + "").is_not_distinct_from(ItemState.COPY))
        .where(items.c.id.not_in(select(items.c.id).where(leaving).correlate(None)))
        .subquery()
    )
    heirs: dict[int, dict[int, str]] = defaultdict(dict)
    for id, run, source, _ in db.execute(select(copies).where(copies.c.place == 1)):
        heirs[run][id] = source
    for run, sources in heirs.items():
        numbers = _open_publications(db, run, set(sources.values()))
        rows = [
            {"id": id, "state": ItemState.PUBLISHED, "publication": numbers[source]}
            for id, source in sources.items()
        ]
        update_rows(db, items, rows)
    return {(run, source) for run, sources in heirs.items() for source in sources.values()}
