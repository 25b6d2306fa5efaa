"""Counts a run's outcomes and items in the store."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, func, literal, select

from crawler.base.outcomes import BAD, Cause, Outcome, Reason
from crawler.gates.source_gates import BANS, Tally
from crawler.store.db.schema import has_reason, items, pages, runs
from crawler.store.values.entries import ItemState

_MOST_OBJECTIONS = 3
_SKIP_REASON = case((pages.c.outcome == Outcome.SKIPPED, pages.c.reason))
# Many sites refuse a guess at /sitemap.xml, so a refusal there casts no doubt.
_UNREAD = {Outcome.CHALLENGE, Outcome.FAILED, Outcome.INVALID, Outcome.PENDING}


@dataclass(frozen=True)
class Problem:
    outcome: str
    reason: str
    count: int
    example: str


def run_tally(db: Connection, run: int) -> Tally:
    tally = source_tallies(db, run, None)[""]
    swept = json.loads(db.execute(select(runs.c.swept).filter_by(id=run)).scalar_one())
    tally.pages.update({Outcome(outcome): number for outcome, number in swept.items()})
    return tally


def source_tallies(db: Connection, run: int, sources: Sequence[str] | None) -> dict[str, Tally]:
    """With None for the sources, all are counted together under the empty name."""

    def count(table: Any, *columns: Any) -> Any:
        source = literal("") if sources is None else table.c.source
        query = select(source, *columns, func.count()).where(table.c.run == run).group_by(*columns)
        return query if sources is None else query.where(source.in_(sources)).group_by(source)

    tallies: dict[str, Tally] = defaultdict(Tally)
    by_outcome = count(pages, pages.c.counted, pages.c.outcome, _SKIP_REASON)
    for source, counted, outcome, reason, number in db.execute(by_outcome):
        tally = tallies[source]
        if not counted:
            tally.unread_sitemaps += number if outcome in _UNREAD else 0
            tally.banned_sitemaps += number if Reason(reason).kind in BANS else 0
            continue
        tally.pages[Outcome(outcome)] += number
        if outcome == Outcome.SKIPPED:
            tally.skipped[str(Reason(reason).kind or reason)] += number
    for source, state, number in db.execute(count(items, items.c.state)):
        tallies[source].items += number if state != ItemState.INVALID else 0
    if sources is not None:
        objecting = pages.c.objection.is_not(None) & pages.c.source.in_(sources)
        query = select(pages.c.source, pages.c.objection).where(pages.c.run == run, objecting)
        for source, objection in db.execute(query):
            if len(tallies[source].objections) < _MOST_OBJECTIONS:
                tallies[source].objections.append(objection)
    return tallies


def has_items(db: Connection, run: int) -> bool:
    valid = select(items.c.id).where(items.c.run == run, items.c.state != ItemState.INVALID)
    return db.execute(valid.limit(1)).first() is not None


def sources_with_reason(db: Connection, run: int, sources: Sequence[str], cause: Cause) -> set[str]:
    mine = (pages.c.run == run) & pages.c.source.in_(sources)
    query = select(pages.c.source).where(mine, has_reason(cause))
    return set(db.scalars(query.distinct()))


def problems(
    db: Connection, run: int, outcomes: frozenset[Outcome] = BAD, most: int = 20
) -> list[Problem]:
    """The commonest reasons for these outcomes."""
    number = func.count().label("number")
    rows = db.execute(
        select(pages.c.outcome, pages.c.reason, number, func.min(pages.c.url))
        .where(pages.c.run == run, pages.c.counted, pages.c.outcome.in_(outcomes))
        .group_by(pages.c.outcome, pages.c.reason)
        .order_by(number.desc(), pages.c.reason)
        .limit(most)
    )
    return [Problem(outcome, reason or "", count, url) for outcome, reason, count, url in rows]


def hosts_with_reason(db: Connection, run: int, cause: Cause, most: int = 100) -> dict[str, str]:
    rows = db.execute(
        select(pages.c.host, func.min(pages.c.reason))
        .where(pages.c.run == run, has_reason(cause))
        .group_by(pages.c.host)
        .limit(most)
    )
    return {row[0]: row[1] for row in rows}
