"""Reads the next pages of many hosts' queues, each with what earlier runs know of its URL."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, islice, pairwise, starmap
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, select

from crawler.store.archive.lookup import INDEXED
from crawler.store.archive.segments import reaches
from crawler.store.db.bulk import is_among, joined, text_joiner
from crawler.store.db.database import chunks
from crawler.store.db.schema import IS_PENDING, exchanges, files, items, pages, runs, urls
from crawler.store.runs.baselines import baseline_runs, confirmed_at, last_record_run, last_starts
from crawler.store.values.entries import HostId, LastResponse
from crawler.store.values.queued import IndexedExchange, Place, Queued

_PAGE = [field.name for field in fields(Queued) if field.name in pages.c]
_KNOWN = [field.name for field in fields(LastResponse)]
_shared, _own = urls.alias("shared"), urls.alias("own")
_JOB = select(runs.c.job).where(runs.c.id == bindparam("run")).scalar_subquery()
_document, _its_file, _its_run = items.alias("document"), files.alias(), runs.alias()
_NEWEST_DOCUMENT = (
    select(func.max(items.c.id + 0))
    .where(items.c.url_key == pages.c.url_key, items.c.text_hash.is_not(None))
    .where(_its_run.c.id == items.c.run + 0, _its_run.c.job + "" == _JOB)
    .correlate(pages)
    .scalar_subquery()
)


def _of_page(table: Any, owner: Any) -> Any:
    same_url = (table.c.source == pages.c.source) & (table.c.url_key == pages.c.url_key)
    return same_url & (table.c.owner == owner)


_PAGES = (
    select(
        *pages.c[*_PAGE],
        *urls.c[*_KNOWN],
        *INDEXED,
        *(_its_file.c.path, _document.c.position, _document.c.length),
        urls.c.owner,
        *_shared.c["listed_lastmod", "listed_run"],
        *pages.c["source", "strikes"],
        last_record_run(bindparam("run")).label("record_run"),
        confirmed_at(bindparam("run")).label("confirmed_at"),
    )
    .select_from(pages)
    .outerjoin(_shared, _of_page(_shared, ""))
    .outerjoin(_own, _of_page(_own, _JOB))
    .outerjoin(urls, _of_page(urls, func.coalesce(_own.c.owner, "")))
    .outerjoin(exchanges, exchanges.c.record == urls.c.record)
    .outerjoin(files, files.c.id == exchanges.c.file)
    .outerjoin(_document, _document.c.id == case((urls.c.readings.is_not(None), _NEWEST_DOCUMENT)))
    .outerjoin(_its_file, _its_file.c.id == _document.c.file)
    .where(is_among(pages.c.id, "ids"))
)
_ENDS = list(accumulate(map(len, (_PAGE, _KNOWN, INDEXED, Place._fields))))
_PARTS = itemgetter(*starmap(slice, pairwise([0, *_ENDS, None])))

Wants = Mapping[HostId, tuple[Collection[int], int]]
"""By host, the pages that the caller holds already, and how many more it wants."""


@dataclass(frozen=True, slots=True)
class QueueHead:
    pages: list[Queued]
    more: bool


def queue_heads(
    db: Connection, run: int, wants: Wants, size_of: Callable[[str], int]
) -> dict[HostId, QueueHead]:
    """Each host's next pages.

    `size_of` measures a file of the archive: a body that has gone from there is not known.
    """
    if not wants:
        return {}
    next_ids = _next_ids(db, run, wants)
    given = {host: next_ids[host][:limit] for host, (_, limit) in wants.items()}
    parts = chunks([id for ids in given.values() for id in ids])
    rows = [row for part in parts for row in db.execute(_PAGES, {"run": run, "ids": part}).all()]
    baselines = baseline_runs(db, run, {row.source for row in rows if row.record_run})
    starts = last_starts(db, run) if any(row.confirmed_at for row in rows) else ()
    queued = {row.id: _queued(row, run, baselines, starts, size_of) for row in rows}
    return {
        host: QueueHead([queued[id] for id in ids], len(next_ids[host]) > len(ids))
        for host, ids in given.items()
    }


def _next_ids(db: Connection, run: int, wants: Wants) -> dict[HostId, list[int]]:
    """In their order, and one more than is wanted if there is one."""
    # A power of two, so that there are few distinct statements for the driver to prepare.
    most = 1 << max(len(held) + limit for held, limit in wants.values()).bit_length()
    query = (
        f"SELECT column2, column3, (SELECT {text_joiner(db)}(CAST(id AS TEXT), ' ') FROM "
        "(SELECT id FROM pages WHERE run = column1 AND source = column2 AND host = column3 "
        f"AND {IS_PENDING} ORDER BY priority DESC, id LIMIT {most}) AS head) FROM ({{}}) AS given"
    )
    keys = [{"run": run, "source": host.source, "host": host.name} for host in wants]
    pending = {HostId(*host): ids or "" for *host, ids in joined(db, pages, query, keys)}
    found = {}
    for host, (held, limit) in wants.items():
        ids = map(int, pending[host].split())
        found[host] = list(islice((id for id in ids if id not in held), limit + 1))
    return found


def _queued(
    row: Sequence[Any],
    run: int,
    baselines: Mapping[str, int],
    last_starts: Sequence[float],
    size_of: Callable[[str], int],
) -> Queued:
    page, known, exchange, document, rest = _PARTS(row)
    owner, lastmod, listed_run, source, strikes, record_run, checked = rest
    path, position, length = exchange[: len(document)]
    archived = path and reaches(path, size_of(path), position + length)
    return Queued(
        **dict(zip(_PAGE, page, strict=True)),
        crash_count=strikes,
        known=LastResponse(*known) if archived else None,
        known_exchange=IndexedExchange._make(exchange) if archived else None,
        document=Place._make(document) if document[0] else None,
        listed_lastmod=lastmod if listed_run == run else None,
        had_record=source in baselines and (record_run or 0) >= baselines[source],
        confirmed_at=checked,
        missed_runs=sum(at > checked for at in last_starts) if checked else 0,
        known_privately=bool(owner),
    )
