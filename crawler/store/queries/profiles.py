"""Builds sources' profiles from the store: exact counts, and uniform samples."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import BigInteger, Connection, Row, Select, Table, Text, bindparam, func, select

from crawler.base.outcomes import GOOD, Cause, Outcome, Reason
from crawler.rules.profiles.profile import SAMPLE, Profile
from crawler.rules.profiles.quantiles import Spread
from crawler.store.archive.segments import placed, reading
from crawler.store.dataset.run_items import run_items
from crawler.store.db.schema import exchanges, has_reason, items, pages
from crawler.store.files.data_folder import Folder
from crawler.store.queries.tallies import Tally
from crawler.store.runs.baselines import baseline_run
from crawler.store.values.entries import ItemState
from crawler.store.values.item_lines import fields_of
from crawler.urls.normalization import host_of, split
from crawler.urls.public_suffixes import source_of

# Up to this many, all rows are read. Beyond it a share is, which keeps the cost to a few per cent.
_ALL, _ONE_IN = 1000, 4
_BLOCKS = (401, 402, 403, 429, 451)
_MANY_TO_ONE = 5
_EXAMPLES = 3

_RUN, _SOURCE = bindparam("run", type_=BigInteger), bindparam("source", type_=Text)
_now, _then = (run_items(run, [_SOURCE]).c for run in (_RUN, baseline_run(_RUN, _SOURCE)))
_MISSING = (
    select(pages.c.url)
    .where(pages.c.id == _then.page, _then.state != ItemState.INVALID)
    .where(_then.url_key.not_in(select(_now.url_key).where(_now.state != ItemState.INVALID)))
    .distinct()
    .limit(_EXAMPLES)
)


def profiles_of(
    db: Connection, folder: Folder, run: int, tallies: Mapping[str, Tally]
) -> dict[str, Profile]:
    """One for each tally. The queries are shared by all but the large sources."""
    profiles = _of_items(db, folder, run, list(tallies))
    for source, tally in tallies.items():
        profiles[source].outcomes = {str(outcome): n for outcome, n in tally.pages.items()}
    _add_pages(db, run, profiles)
    _add_exchanges(db, run, profiles)
    _add_redirects(db, run, profiles)
    return profiles


def missing_pages(db: Connection, run: int, source: str) -> list[str]:
    """A few URLs that gave items in the baseline and none in this run."""
    return list(db.scalars(_MISSING, {"run": run, "source": source}))


def _mine(table: Table, run: int, sources: Sequence[str]) -> Any:
    return (table.c.run == run) & table.c.source.in_(sources)


def _samples(
    db: Connection, query: Select[Any], hashed: Any, sizes: Mapping[str, int], limit: int
) -> Iterator[tuple[str, Sequence[Row[Any]]]]:
    """Of a large source, the rows with the lowest hashes.

    So it is the same sample after a resume, and much the same pages and records the next night.
    """
    source = query.selected_columns.source
    if small := [name for name, size in sizes.items() if size <= _ALL]:
        rows = db.execute(query.where(source.in_(small)).order_by(source))
        for name, group in groupby(rows, attrgetter("source")):
            yield name, list(group)
    for name, size in sizes.items():
        if size > _ALL:
            size_limit = min(limit, max(_ALL, size // _ONE_IN))
            # Twice the share of hashes that is needed, so that the rest need not be sorted.
            edge = min(2 * size_limit * 2**32 // size, 2**32 - 1).to_bytes(4)
            lowest = query.where(source == name, hashed <= edge).order_by(hashed)
            yield name, db.execute(lowest.limit(size_limit)).all()


def _of_items(db: Connection, folder: Folder, run: int, sources: list[str]) -> dict[str, Profile]:
    its = run_items(run, sources).c
    valid = its.state != ItemState.INVALID
    counting = select(
        its.source,
        func.count().label("rows"),
        func.count(its.group_key.distinct()).filter(valid).label("valid"),
        func.count().filter(~valid).label("invalid"),
    )
    counts = {row.source: row for row in db.execute(counting.group_by(its.source))}
    its = (tonight := run_items(run)).c
    query = (
        placed(items, *its["source", "state", "identity"], pages.c.url)
        .join(tonight, its.id == items.c.id)
        .outerjoin(pages, pages.c.id == its.page)
    )
    sizes = {source: row.rows for source, row in counts.items()}
    profiles = {source: Profile() for source in sources}
    with reading(folder) as reader:
        for source, rows in _samples(db, query, its.identity, sizes, SAMPLE):
            # A record that many pages repeat is still one record.
            once = {row.identity: row for row in sorted(rows, key=attrgetter("id"))}.values()
            lines = ((row, reader.unpacked_or_none(row)) for row in once)
            intact = ((_fields(line, row), row.url or "") for row, line in lines if line)
            profiles[source] = Profile.of_rows(intact)
    for source, row in counts.items():
        profiles[source].items, profiles[source].invalid = row.valid, row.invalid
    return profiles


def _fields(line: bytes, row: Row[Any]) -> dict[str, Any]:
    fields = fields_of(line)
    return fields["item"] if row.state == ItemState.INVALID else fields


def _add_pages(db: Connection, run: int, profiles: dict[str, Profile]) -> None:
    read = pages.c.outcome.in_([*GOOD, Outcome.INVALID]) & pages.c.size.is_not(None)
    counting = (
        select(pages.c.source, pages.c.status, func.count(), func.count().filter(read))
        .where(_mine(pages, run, list(profiles)), pages.c.counted, pages.c.status.is_not(None))
        .group_by(pages.c.source, pages.c.status)
    )
    sizes: dict[str, int] = defaultdict(int)
    for source, status, number, bodies in db.execute(counting):
        profiles[source].statuses[str(status)] = number
        sizes[source] += bodies
    query = select(*pages.c["source", "size", "url"]).where(
        pages.c.run == run, pages.c.counted, read
    )
    for source, rows in _samples(db, query, pages.c.key, sizes, _ALL):
        profiles[source].sizes = Spread.of([(row.size, row.url) for row in rows])


def _add_exchanges(db: Connection, run: int, profiles: dict[str, Profile]) -> None:
    for_a_page = exchanges.c.page.is_not(None)
    counting = select(
        exchanges.c.source,
        func.count(),
        func.count().filter(exchanges.c.challenged),
        func.count().filter(exchanges.c.status.in_(_BLOCKS)),
    ).where(_mine(exchanges, run, list(profiles)), for_a_page)
    for source, *counts in db.execute(counting.group_by(exchanges.c.source)):
        profile = profiles[source]
        profile.requests, profile.challenges, profile.blocks = counts
    query = select(*exchanges.c["source", "latency", "gap", "url"])
    query = query.where(exchanges.c.run == run, for_a_page)
    sizes = {source: profile.requests for source, profile in profiles.items()}
    for source, rows in _samples(db, query, exchanges.c.key, sizes, _ALL):
        timed = [(row.latency, row.url) for row in rows if row.latency is not None]
        profiles[source].latency = Spread.of(timed)
        profiles[source].delay = Spread.of([(row.gap, row.url) for row in rows])


def _add_redirects(db: Connection, run: int, profiles: dict[str, Profile]) -> None:
    """Those that lead to another source, to the home page, or many to one page."""
    by_target = (
        select(pages.c.source, pages.c.reason, func.count(), func.max(pages.c.url))
        .where(_mine(pages, run, list(profiles)), pages.c.counted)
        .where(pages.c.outcome == Outcome.REDIRECT, has_reason(Cause.REDIRECT))
        .group_by(pages.c.source, pages.c.reason)
    )
    for source, reason, number, url in db.execute(by_target):
        target, profile = Reason(reason).detail, profiles[source]
        sent_home = _is_home(target) and not _is_home(url)
        if number >= _MANY_TO_ONE or sent_home or source_of(host_of(target)) != source:
            profile.unexpected_redirects += number
            if len(profile.redirect_examples) < _EXAMPLES:
                profile.redirect_examples.append(url)


def _is_home(url: str) -> bool:
    parts = split(url)
    return parts is not None and parts.path == "/"
