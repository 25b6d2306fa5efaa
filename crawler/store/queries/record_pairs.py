"""Pairs a run's waiting records with their own last published versions, and holds single ones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, case, exists, func, select, update

from crawler.extract.html.encoding import decode
from crawler.extract.page import MAX_HTML_BYTES
from crawler.rules.changes.fields import fills_a_gap, last_known
from crawler.rules.decompression import Damaged, TooLarge
from crawler.store.archive import warc
from crawler.store.archive.lookup import body_of
from crawler.store.archive.segments import Unreadable, placed, reading
from crawler.store.dataset.partitions import lines_by_id
from crawler.store.db.bulk import update_rows
from crawler.store.db.database import storable, streamed
from crawler.store.db.schema import exchanges, items, pages
from crawler.store.files.data_folder import Folder
from crawler.store.queries.changes import versions_before
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState
from crawler.store.values.item_lines import parsed

_AT_ONCE = 500
_IS_HELD_ALONE = (items.c.state == ItemState.HELD) & items.c.held_for.is_not(None)


class RecordPair(NamedTuple):
    id: int
    source: str
    old: dict[str, Any]
    new: dict[str, Any]


def changed_records(
    db: Connection, folder: Folder, run: Run, sources: Sequence[str]
) -> Iterator[RecordPair]:
    """Yields the keyed records that differ from the dataset, in no order that a site chooses.

    A record that was removed, or that lacked a number, is paired with what it had before that.
    """
    old = items.alias("old")
    # Adding nothing to a column keeps the database from choosing that column's index.
    its_versions = (
        old.c.identity == items.c.identity,
        old.c.spider + "" == run.spider,
        old.c.run + 0 != run.id,
    )
    current = (*its_versions, old.c.in_dataset)
    exported_first = (case((old.c.upsert.is_(None), 1), else_=0), old.c.id.desc())
    last = select(old.c.id).where(*current).order_by(*exported_first).limit(1).scalar_subquery()
    query = select(items.c.id, items.c.source, last.label("old")).where(
        items.c.run == run.id,
        items.c.source.in_(sources),
        items.c.state == ItemState.HELD,
        # Documents have a text, and items without a key have no rank.
        items.c.text_hash.is_(None) & (items.c.rank > 0),
        ~exists().where(*current, old.c.fields_hash == items.c.fields_hash),
        exists().where(*its_versions),
    )
    for rows in streamed(db, query.order_by(items.c.fields_hash)).partitions(_AT_ONCE):
        lines = lines_by_id(db, folder, [id for row in rows for id in (row.id, row.old) if id])
        read = {id: parsed(line) for id, line in lines.items()}
        gaps = [r.id for r in rows if r.id in read and fills_a_gap(read.get(r.old), read[r.id])]
        pasts = versions_before(db, folder, gaps)
        for row in (row for row in rows if row.id in read):
            if versions := [each for each in (read.get(row.old), *pasts.get(row.id, ())) if each]:
                yield RecordPair(row.id, row.source, last_known(versions), read[row.id])


def archived_text(db: Connection, folder: Folder, record: str | None) -> str:
    """Returns the decoded body of an archived response, or "" if it cannot be read."""
    query = placed(exchanges).where(exchanges.c.record == record)
    with suppress(Unreadable, Damaged, TooLarge), reading(folder) as reader:
        for row in db.execute(query):
            received = warc.decode(reader.read(row))
            kinds = (value for name, value in received.headers if name.lower() == b"content-type")
            return decode(
                body_of(received, MAX_HTML_BYTES), next(kinds, b"").decode("latin-1") or None
            ).text
    return ""


def hold(db: Connection, reasons: Mapping[int, str]) -> None:
    update_rows(
        db, items, [{"id": id, "held_for": storable(why, 500)} for id, why in reasons.items()]
    )


def release(db: Connection, run: int, source: str) -> None:
    theirs = update(items).where(items.c.run == run, items.c.source == source, _IS_HELD_ALONE)
    db.execute(theirs.values(held_for=None))


def held_alone(db: Connection, run: int, limit: int) -> Sequence[Row[Any, Any, Any]]:
    """The `source`, `url` and `held_for` of some of them, once for each record."""
    place = func.row_number().over(partition_by=items.c.identity, order_by=items.c.rank)
    held = select(*items.c["id", "source", "page", "held_for"], place.label("place"))
    each = held.where(items.c.run == run, _IS_HELD_ALONE).subquery()
    query = select(each.c.source, pages.c.url, each.c.held_for).where(each.c.place == 1)
    joined = query.outerjoin_from(each, pages, pages.c.id == each.c.page)
    return db.execute(joined.order_by(each.c.id).limit(limit)).all()


def sources_holding(db: Connection, run: int) -> set[str]:
    return set(
        db.scalars(select(items.c.source).where(items.c.run == run, _IS_HELD_ALONE).distinct())
    )
