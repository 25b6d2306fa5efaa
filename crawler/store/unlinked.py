"""Queues the pages that a walk has not come to, once it has no more links to follow.

They are the pages of the job's dataset, which would otherwise count as removed. In a reparse they
are also the imported pages in its scope, since the files may lack the pages that link to them.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import BigInteger, Connection, Text, bindparam, exists, select, text

from crawler.base.outcomes import Outcome, Skip
from crawler.redaction.named_values import REDACTED
from crawler.rules.scope import ENTRIES, Scope, directory, folder_of
from crawler.store.archive.lookup import IS_AN_IMPORTED_PAGE
from crawler.store.dataset.removal import CUT_SHORT, batches_in_dataset
from crawler.store.db.database import chunks
from crawler.store.db.schema import (
    IS_CURRENT,
    exchanges,
    has_reason,
    items,
    pages,
    run_sources,
    runs,
    source_and_url,
)
from crawler.store.request_queue import PENDING
from crawler.store.runs.jobs import Mode, Run
from crawler.store.values.entries import (
    FROM_A_CATALOGUE,
    UNLINKED,
    DiscoveredRequest,
    HostId,
    WalkReach,
)
from crawler.urls.normalization import host_of, request_key

_RUN, _JOB = bindparam("run", type_=BigInteger), bindparam("job", type_=Text)
_SOURCES: Any = bindparam("sources", expanding=True)
_OF_THE_JOB = select(runs.c.id).where(runs.c.job == _JOB)
_ANOTHER_RUN = _OF_THE_JOB.where(runs.c.id != _RUN).limit(1)
_IDLE = select(run_sources.c.source).where(
    run_sources.c.run == _RUN,
    run_sources.c.source.in_(_SOURCES),
    ~exists().where(pages.c.run == _RUN, pages.c.source == run_sources.c.source, PENDING),
)
_now = pages.alias("now")
_had = select(source_and_url(_now)).where(
    _now.c.run == _RUN,
    _now.c.source.in_(_SOURCES),
    _now.c.counted,
    ~has_reason(Skip.NOFOLLOW, _now),
)
# A copy that was only found this way would otherwise be asked for every night, for ever.
_kept_alive = (pages.c.handler == UNLINKED) & (pages.c.outcome == Outcome.DUPLICATE)
_taken_off_the_list = pages.c.start & pages.c.parent.is_(None)
# The pages that gave this job items which are in the dataset, and that the run has not had.
_MISSING = (
    select(items.c.source, pages.c.run, pages.c.host, pages.c.url, items.c.url_key)
    .join_from(items, pages, pages.c.id == items.c.page)
    .where(items.c.spider == bindparam("spider"), items.c.source.in_(_SOURCES), text(IS_CURRENT))
    .where((items.c.run + 0).in_(_OF_THE_JOB))
    .where(source_and_url(items).not_in(_had), ~_kept_alive, ~pages.c.url.contains(REDACTED))
    .where(~_taken_off_the_list, items.c.rank < FROM_A_CATALOGUE)
    .distinct()
    .order_by(pages.c.url)
)


def unlinked_pages(
    db: Connection, run: Run, sources: Collection[str], reach: WalkReach
) -> list[DiscoveredRequest]:
    """For those of the sources that have nothing left to fetch."""
    which = {"run": run.id, "job": run.job, "spider": run.spider}
    if not sources or (run.mode is not Mode.REPARSE and db.scalar(_ANOTHER_RUN, which) is None):
        return []
    found = []
    for part in chunks(list(sources)):
        idle = db.scalars(_IDLE, which | {"sources": part}).all()
        missing = defaultdict(list)
        for some in batches_in_dataset(db, run, idle) if idle else ():
            for row in db.execute(_MISSING, which | {"sources": some}):
                missing[row.source].append(row)
        for source in idle:
            found += _of_source(db, run, source, missing[source], reach)
    return found


def _of_source(
    db: Connection, run: Run, source: str, missing: Sequence[Any], reach: WalkReach
) -> list[DiscoveredRequest]:
    imported = _imported(db, run, source) if run.mode is Mode.REPARSE else {}
    if not (missing or imported):
        return []
    tonight = (pages.c.run == run.id) & (pages.c.source == source)
    if db.scalar(select(pages.c.id).where(tonight, CUT_SHORT).limit(1)):
        return []
    # A shop's own catalogue has all its products, linked or not.
    given = select(items.c.id).filter_by(run=run.id, source=source)
    if db.scalar(given.where(items.c.rank >= FROM_A_CATALOGUE).limit(1)):
        return []
    starts = db.execute(
        select(*pages.c["url", "url_key", "scope"]).where(tonight, pages.c.start)
    ).all()
    # A listed URL that has moved still speaks for its old folder, whose pages may have stayed.
    scopes = [row.scope or folder_of(row.url) for row in starts]
    if not scopes:
        return []
    inside = Scope()
    for scope in scopes:
        inside.add(scope)
    goes_outside = reach is WalkReach.ONE_LINK_OUTSIDE or any(s.endswith(ENTRIES) for s in scopes)
    listed = {row.url_key for row in starts}
    still_listed = {
        id
        for id in {row.run for row in missing}
        if goes_outside and _start_keys(db, id, source) <= listed
    }
    wanted = {key: (host_of(url), url) for key, url in imported.items() if url in inside} | {
        row.url_key: (row.host, row.url)
        for row in missing
        if row.url in inside or row.run in still_listed
    }
    found = []
    for key, (host, url) in wanted.items():
        # The spider makes the request, when its turn comes.
        stored = json.dumps({UNLINKED: [url, _closest(url, scopes), url not in inside]})
        found.append(DiscoveredRequest(HostId(source, host), key, key, url, stored, UNLINKED))
    return found


def _imported(db: Connection, run: Run, source: str) -> dict[bytes, str]:
    """By key, the URLs that have an imported answer to a GET and that the run has not had."""
    had = select(pages.c.url_key).filter_by(run=run.id, source=source)
    query = (
        select(*exchanges.c["variant", "url"])
        .where(exchanges.c.source == source, IS_AN_IMPORTED_PAGE)
        .where(~exchanges.c.url.contains(REDACTED))
    )
    rows = db.execute(query.distinct().order_by(exchanges.c.url)).all()
    known = set(db.scalars(had)) if rows else set()
    return {k: url for k, url in rows if k not in known and k == request_key("GET", url, b"")}


def _start_keys(db: Connection, run: int, source: str) -> set[bytes]:
    """Of the URLs as they were listed, before any redirect."""
    listed = select(pages.c.url_key).filter_by(run=run, source=source)
    return set(db.scalars(listed.where(pages.c.start, pages.c.parent.is_(None))))


def _closest(url: str, scopes: list[str]) -> str:
    return next((scope for scope in scopes if url in directory(scope)), scopes[0])
