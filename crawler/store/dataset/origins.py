"""Counts where an export's items came from, and what the crawls behind it left out."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, case, func, select, tuple_

from crawler.base.outcomes import Outcome
from crawler.store.dataset.export_filter import FilteredLines
from crawler.store.db.schema import items, pages, runs
from crawler.store.runs.jobs import ABANDONED, Mode
from crawler.store.values.entries import ItemState


@dataclass(frozen=True)
class Origins:
    sources: int
    largest_sources: dict[str, int]
    runs: int
    newest_runs: list[str]
    pages: dict[str, int]
    """By outcome. Each URL counts once."""
    skipped: dict[str, int]
    held: int
    """Valid items that were never published."""
    invalid: int


def origins(export: FilteredLines, limit: int) -> Origins:
    """Names at most `limit` sources and runs."""
    db, number = export.db, func.count()
    sources = db.execute(
        select(items.c.source, number, number.over())
        .where(items.c.id.in_(export.chosen))
        .group_by(items.c.source)
        .order_by(number.desc(), items.c.source)
        .limit(limit)
    ).all()
    names = db.execute(
        select(runs.c.name, number.over())
        .where(runs.c.id.in_(select(items.c.run).where(items.c.id.in_(export.chosen))))
        .order_by(runs.c.id.desc())
        .limit(limit)
    ).all()
    outcomes: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    last = _last_visits(export)
    reason = case((pages.c.outcome == Outcome.SKIPPED, pages.c.reason))
    by_outcome = select(pages.c.outcome, reason, number).group_by(pages.c.outcome, reason)
    for outcome, why, count in db.execute(by_outcome.where(pages.c.id.in_(last))):
        outcomes[outcome] += count
        if outcome == Outcome.SKIPPED:
            skipped[(why or "").partition(":")[0]] += count
    unpublished = items.c.state.in_([ItemState.HELD, ItemState.INVALID]) & items.c.page.in_(last)
    by_state = select(items.c.state, number).where(unpublished).group_by(items.c.state)
    states = {row.state: row[1] for row in db.execute(by_state)}
    return Origins(
        sources=sources[0][2] if sources else 0,
        largest_sources={source: count for source, count, _ in sources},
        runs=names[0][1] if names else 0,
        newest_runs=[name for name, _ in names],
        pages=dict(outcomes.most_common()),
        skipped=dict(skipped.most_common(limit)),
        held=states.get(ItemState.HELD, 0),
        invalid=states.get(ItemState.INVALID, 0),
    )


def _last_visits(export: FilteredLines) -> Any:
    """For each URL, its page in the newest of the runs behind the dataset."""
    query = select(func.max(pages.c.id)).where(pages.c.counted, _is_behind(export))
    if export.scope.sources:
        query = query.where(pages.c.source.in_(export.scope.sources))
    return query.group_by(pages.c.source, pages.c.key)


def _is_behind(export: FilteredLines) -> ColumnElement[bool]:
    """A source's runs are those that its items are from. One with none has its jobs' last."""
    if export.scope.run is not None:
        return pages.c.run == export.scope.run
    member = items.c.id.in_(export.members)
    giving = select(items.c.run, items.c.source).where(member).distinct().cte("giving")
    latest = (
        select(func.max(runs.c.id))
        .where(runs.c.spider == export.scope.spider, runs.c.mode == Mode.CRAWL)
        .where(runs.c.status != ABANDONED)
        .group_by(runs.c.job)
    )
    # Adding nothing to a column keeps the database from choosing that column's index.
    run, source = pages.c.run + 0, pages.c.source + ""
    gave = tuple_(run, source).in_(select(giving))
    gave_nothing = run.in_(latest) & source.not_in(select(giving.c.source))
    return pages.c.run.in_(select(giving.c.run).union(latest)) & (gave | gave_nothing)
