"""Publishes a source's items: one transaction, from which the files under items/ follow."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Text,
    bindparam,
    exists,
    func,
    literal_column,
    or_,
    select,
    text,
    update,
)

from crawler.outcomes import GOOD, Outcome, Skip
from crawler.store.bulk import update_rows
from crawler.store.database import Database, chunks
from crawler.store.entries import ItemState
from crawler.store.folder import Folder, items_path
from crawler.store.runs import Run
from crawler.store.schema import IS_CURRENT, files, items, pages, run_sources, runs
from crawler.store.shelves import Move, copying, placed, sweep
from crawler.times import day

_RUN, _SOURCE = bindparam("of_run", type_=BigInteger), bindparam("of_source", type_=Text)

_HELD = (items.c.run == _RUN) & (items.c.source == _SOURCE) & (items.c.state == ItemState.HELD)
_other = items.alias("other")
_GROUP_IS_EXPORTED = exists().where(
    _other.c.run == _RUN,
    _other.c.group_key == items.c.group_key,
    _other.c.state + "" == ItemState.PUBLISHED,
)
# Without a limit, SQLite would go through the whole run, for the order of its index of groups.
_held = select(*items.c["id", "group_key", "rank"]).where(_HELD, ~_GROUP_IS_EXPORTED)
_new = _held.limit(literal_column(str(2**62))).subquery()
_place = func.row_number().over(partition_by=_new.c.group_key, order_by=(_new.c.rank, _new.c.id))
_ranked = select(_new.c.id, _place.label("place")).subquery()
_EXPORT_FIRSTS = (
    update(items)
    .where(items.c.id.in_(select(_ranked.c.id).where(_ranked.c.place == 1)))
    .values(state=ItemState.PUBLISHED)
)
_KEEP_COPIES = update(items).where(_HELD).values(state=ItemState.COPY)
_NEXT_NUMBER = (
    update(runs)
    .where(runs.c.id == _RUN)
    .values(publications=runs.c.publications + 1)
    .returning(runs.c.publications)
)
_ITS_ROW = (run_sources.c.run == _RUN) & (run_sources.c.source == _SOURCE)
_UNFILED = select(run_sources.c.unfiled).where(_ITS_ROW)
_MARK_UNFILED = update(run_sources).where(_ITS_ROW)

# Adding nothing to a column keeps the database from choosing that column's index.
_EARLIER = (
    items.c.spider == bindparam("of_spider"),
    items.c.source == _SOURCE,
    text(IS_CURRENT),
    items.c.run + 0 != _RUN,
)
_ANY_EARLIER = select(items.c.id).where(*_EARLIER).limit(1)
_RETIRE = update(items).where(*_EARLIER).values(in_dataset=False)
_SAME_JOB = (items.c.run + 0).in_(select(runs.c.id).where(runs.c.job == bindparam("of_job")))
_SEEN = select(pages.c.url_key).where(pages.c.run == _RUN, pages.c.source == _SOURCE)
_CONCLUSIVE = or_(*(pages.c.outcome == o for o in (*sorted(GOOD), Outcome.REDIRECT, Outcome.GONE)))
# A redirect to another spelling of the same URL says nothing until that one has been read.
_NOT_IN_DOUBT = items.c.url_key.not_in(_SEEN.where(~_CONCLUSIVE))
_RETIRE_ALL = _RETIRE.where(_SAME_JOB, _NOT_IN_DOUBT)
_RETIRE_SEEN = _RETIRE_ALL.where(items.c.url_key.in_(_SEEN) | items.c.page.is_(None))
_REFUSES_USE = (pages.c.outcome == Outcome.SKIPPED) & pages.c.reason.startswith(Skip.USAGE)
PAGE_IS_WITHDRAWN = (pages.c.outcome == Outcome.GONE) | _REFUSES_USE
_RETIRE_GONE = _RETIRE.where(items.c.url_key.in_(_SEEN.where(PAGE_IS_WITHDRAWN)))
# Items without a key (rank 0) have no newer version to hide them, so an invalid page that still
# gave some replaces them all.
_GAVE_ITEMS = select(_other.c.url_key).where(
    _other.c.run == _RUN, _other.c.source == _SOURCE, _other.c.state == ItemState.HELD
)
_RETIRE_KEYLESS = _RETIRE.where(_SAME_JOB, items.c.rank == 0, items.c.url_key.in_(_GAVE_ITEMS))

_SHELVES = {
    ItemState.PUBLISHED: ("items", ""),
    ItemState.COPY: ("aside", "copies-"),
    ItemState.SUPERSEDED: ("aside", "superseded-"),
}
_PUBLICATION = (
    placed(items, items.c.at, items.c.state)
    .where(items.c.run == _RUN, items.c.source == _SOURCE)
    .where(or_(*(items.c.state == state for state in _SHELVES)))
    .where(items.c.publication == bindparam("number"))
    .order_by(items.c.state, items.c.at, items.c.id)
)
_IN_PUBLICATION = select(func.count()).where(
    items.c.run == _RUN, items.c.source == _SOURCE, items.c.publication == bindparam("number")
)


def publish(db: Connection, run: Run, source: str, *, complete: bool, historic: bool) -> None:
    """Also takes out of the dataset what this run replaces, or has seen to be gone.

    `complete`: the run saw the whole source, so whatever it did not see is gone as well.
    `historic`: it was read from an old part of the archive, so it is not the current dataset.
    """
    which = {"of_run": run.id, "of_source": source}
    if not historic and db.scalar(_ANY_EARLIER, {**which, "of_spider": run.spider}) is not None:
        whose = {**which, "of_spider": run.spider, "of_job": run.job}
        db.execute(_RETIRE_ALL if complete else _RETIRE_SEEN, whose)
        db.execute(_RETIRE_KEYLESS, whose)
        db.execute(_RETIRE_GONE, {**which, "of_spider": run.spider})
    number = _number_for(db, run.id, source)
    changes = {**which, "publication": number, "in_dataset": not historic}
    if db.execute(_EXPORT_FIRSTS, changes).rowcount + db.execute(_KEEP_COPIES, changes).rowcount:
        db.execute(_MARK_UNFILED, {**which, "unfiled": number})


def supersede(db: Connection, run: Run, source: str) -> None:
    """Before publishing, in a run that fetches pages again: only a page's last word stands."""
    mine = (items.c.run == run.id) & (items.c.source == source)
    last_word = select(pages.c.url_key, func.max(pages.c.id).label("page")).where(
        pages.c.run == run.id, pages.c.source == source, _CONCLUSIVE | PAGE_IS_WITHDRAWN
    )
    last = {row[0]: row[1] for row in db.execute(last_word.group_by(pages.c.url_key))}
    standing = items.c.state.in_([ItemState.HELD, ItemState.PUBLISHED, ItemState.COPY])
    columns = items.c["id", "url_key", "page", "state", "group_key"]
    rows = db.execute(select(*columns).where(mine, standing)).all()
    old = [row for row in rows if row.page < last.get(row.url_key, 0)]
    ids = {row.id for row in old}
    refilled = {row.group_key for row in rows if row.state == ItemState.HELD and row.id not in ids}
    for part in chunks([row.id for row in old if row.group_key not in refilled]):
        bring_forward(db, items.c.id.in_(part))
    changes = {"state": ItemState.SUPERSEDED, "in_dataset": False}
    update_rows(db, items, [{"id": id, **changes} for id in ids])
    if never_filed := [row.id for row in old if row.state == ItemState.HELD]:
        number = _number_for(db, run.id, source)
        update_rows(db, items, [{"id": id, "publication": number} for id in never_filed])
        db.execute(_MARK_UNFILED, {"of_run": run.id, "of_source": source, "unfiled": number})


def _number_for(db: Connection, run: int, source: str) -> int:
    """A publication whose files are still to be written takes in more."""
    unfiled = db.scalar(_UNFILED, {"of_run": run, "of_source": source})
    return int(unfiled or db.execute(_NEXT_NUMBER, {"of_run": run}).scalar_one())


def bring_forward(db: Connection, leaving: ColumnElement[bool]) -> set[tuple[int, str]]:
    """For exported items that are about to go: another member takes each one's place.

    Returns the runs and sources of those members.
    """
    gone = select(items.c.run, items.c.group_key).where(
        leaving, items.c.state == ItemState.PUBLISHED
    )
    gone_rows = gone.subquery()
    same_group = (items.c.run == gone_rows.c.run) & (items.c.group_key == gone_rows.c.group_key)
    order = (items.c.rank, items.c.id)
    place = func.row_number().over(partition_by=(items.c.run, items.c.group_key), order_by=order)
    copies = (
        select(*items.c["id", "run", "source"], place.label("place"))
        # As an outer join it is led by the few that go.
        .outerjoin_from(gone_rows, items, same_group)
        .where((items.c.state + "").is_not_distinct_from(ItemState.COPY))
        .where(items.c.id.not_in(select(items.c.id).where(leaving).correlate(None)))
        .subquery()
    )
    heirs = defaultdict(list)
    for id, run, source, _ in db.execute(select(copies).where(copies.c.place == 1)):
        heirs[run, source].append(id)
    for (run, source), ids in heirs.items():
        which, number = {"of_run": run, "of_source": source}, _number_for(db, run, source)
        changes = {"state": ItemState.PUBLISHED, "publication": number}
        update_rows(db, items, [{"id": id, **changes} for id in ids])
        db.execute(_MARK_UNFILED, {**which, "unfiled": number})
    return set(heirs)


def write_files(
    database: Database, folder: Folder, run: Run, scratch: Path, worker: str | None = None
) -> None:
    """Writes the files of the run's publications that have none yet. Safe to repeat.

    With a `worker`, only for its own sources.
    """
    unfiled = (run_sources.c.run == run.id) & run_sources.c.unfiled.is_not(None)
    if worker is not None:
        unfiled &= run_sources.c.worker == worker
    by_source: dict[str, list[Move]] = defaultdict(list)
    with copying(database, folder, scratch) as copier, database.read() as db:
        todo = db.execute(select(run_sources.c.source, run_sources.c.unfiled).where(unfiled)).all()
        for source, number in todo:
            name = f"{run.name}-{number:06}"
            which = {"of_run": run.id, "of_source": source, "number": number}
            rows = db.execute(_PUBLICATION, which)
            for (state, date), group in groupby(rows, lambda row: (row.state, day(row.at))):
                shelf, prefix = _SHELVES[state]
                path = items_path(shelf, run.spider, source, date, prefix + name)
                by_source[source].append(copier.copy(items, group, path))
    if not todo:
        return
    with database.write() as db:
        # Another worker may have brought a copy forward meanwhile. Then it is all written again.
        done = [
            source
            for source, number in todo
            if db.scalar(_IN_PUBLICATION, {"of_run": run.id, "of_source": source, "number": number})
            == sum(len(move.ids) for move in by_source[source])
        ]
        moves = [move for source in done for move in by_source[source]]
        for move in moves:
            move.record(db)
        for part in chunks(done):
            db.execute(
                update(run_sources)
                .where(unfiled, run_sources.c.source.in_(part))
                .values(unfiled=None)
            )
        unused = files.c.worker.is_(None) & ~exists().where(items.c.file == files.c.id)
        for ids in chunks(list({file for move in moves for file in move.old_files})):
            db.execute(update(files).where(files.c.id.in_(ids), unused).values(obsolete=True))
    sweep(database, folder)
