"""When a record counts as removed: the one rule, for publishing and for `diff`."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    FromClause,
    bindparam,
    exists,
    func,
    or_,
    select,
    text,
    update,
)

from crawler.base.outcomes import GOOD, Cause, Outcome, Skip
from crawler.rules.stand_ins.memory import Notice
from crawler.store.dataset.run_items import run_items
from crawler.store.db.schema import IS_CURRENT, has_reason, items, pages, runs, source_and_url, urls
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

MAX_REFUSALS = 5
"""The crawls that find a page closed to us before its items are removed."""
# A server that expects too many pages to hash goes through them all for each item.
_ITEMS_AT_ONCE = 1000

_IS_SKIPPED = pages.c.outcome == Outcome.SKIPPED
_IS_NO_PAGE = _IS_SKIPPED & or_(*map(has_reason, (Skip.ACTION, Skip.VIEW, Skip.STAND_IN)))
CONCLUSIVE = or_(
    *(pages.c.outcome == o for o in (*sorted(GOOD), Outcome.REDIRECT, Outcome.GONE)), _IS_NO_PAGE
)
CUT_SHORT = or_(*map(has_reason, (Skip.MAX_PAGES, Skip.FRONTIER_FULL, Skip.TRAP)))
"""With such a page a run has not seen the whole source, so it removes nothing unseen."""
_REFUSES_USE = _IS_SKIPPED & has_reason(Skip.USAGE)
PAGE_IS_WITHDRAWN = (pages.c.outcome == Outcome.GONE) | _REFUSES_USE
_IS_CLOSED = or_(
    *(pages.c.outcome == o for o in (Outcome.REFUSED, Outcome.CHALLENGE, Outcome.DISALLOWED)),
    _IS_SKIPPED & (has_reason(Skip.LOGIN) | has_reason(Skip.PAYWALL)),
    pages.c.reason == Cause.STAND_IN.because(Notice.CONSENT),
)


def is_removed(
    old: FromClause,
    run: Any,
    sources: Any,
    *,
    own: Any,
    complete: Any,
    incremental: Any,
) -> ColumnElement[bool]:
    """For a query on `old` items: whether a run replaces the item, or has seen it to be gone.

    `sources` has those of all the old items, or is None.
    `own`: the item is of the run's job. `complete`: the run saw the whole source, so whatever it
    did not see is gone as well. `incremental`: the user's components passed over old items, so a
    page's silence says nothing.
    """
    seen = select(source_and_url(pages)).where(pages.c.run == run)
    seen = seen if sources is None else seen.where(pages.c.source.in_(sources))
    tonight, new = run_items(run, sources), items.alias("new")
    is_valid = tonight.c.state.not_in([ItemState.INVALID, ItemState.SUPERSEDED])
    page = source_and_url(old)
    successors = exists().where(new.c.identity == old.c.identity, new.c.run + 0 == run)
    # A redirect to another spelling of the same URL says nothing until that one has been read.
    was_read = page.not_in(seen.where(~CONCLUSIVE)) & (
        complete | page.in_(seen) | old.c.page.is_(None)
    )
    # Items without a key (rank 0) have no newer version to hide them, so an invalid page that still
    # gave some replaces them all.
    is_outdated = (old.c.rank == 0) & page.in_(select(source_and_url(tonight)).where(is_valid))
    is_given_again = successors.where(
        new.c.url_key == old.c.url_key, new.c.state != ItemState.INVALID
    )
    stays_closed = (old.c.refusals >= MAX_REFUSALS) & page.in_(seen.where(_IS_CLOSED))
    # A page that is gone for one visitor may still be there for another, who has signed in.
    is_public = ~exists().where(
        urls.c.source == old.c.source, urls.c.url_key == old.c.url_key, urls.c.owner != ""
    )
    return or_(
        own & ((~incremental & (was_read | is_outdated)) | is_given_again | stays_closed),
        page.in_(seen.where(pages.c.outcome == Outcome.GONE)) & (own | is_public),
        page.in_(seen.where(_REFUSES_USE)),
    ) & ~successors.where(new.c.held_for.is_not(None))


_RUN = bindparam("of_run", type_=BigInteger)
_SOURCES: Any = bindparam("sources", expanding=True)
# Adding nothing to a column keeps the database from choosing that column's index.
_CURRENT = (
    items.c.spider == bindparam("of_spider"),
    items.c.source.in_(_SOURCES),
    text(IS_CURRENT),
)
_SAME_JOB = (items.c.run + 0).in_(select(runs.c.id).where(runs.c.job == bindparam("of_job")))
_IS_REMOVED = is_removed(
    items,
    _RUN,
    _SOURCES,
    own=_SAME_JOB,
    complete=bindparam("complete", type_=Boolean),
    incremental=bindparam("incremental", type_=Boolean),
)
_SIZES = select(items.c.source, func.count()).where(*_CURRENT).group_by(items.c.source)
_MARK = (
    update(items)
    .where(
        *_CURRENT,
        (items.c.state == ItemState.SUPERSEDED) | ((items.c.run + 0 != _RUN) & _IS_REMOVED),
    )
    .values(retired_by=_RUN)
)
_RETIRE = update(items).where(*_CURRENT, items.c.retired_by + 0 == _RUN).values(in_dataset=False)


def batches_in_dataset(db: Connection, run: Run, sources: Sequence[str]) -> Iterator[list[str]]:
    """The sources that have items in the dataset: small ones together, a large one alone."""
    batch: list[str] = []
    total = 0
    for source, size in db.execute(_SIZES, {"of_spider": run.spider, "sources": sources}).all():
        if batch and total + size > _ITEMS_AT_ONCE:
            yield batch
            batch, total = [], 0
        batch.append(source)
        total += size
    if batch:
        yield batch


def mark_removed(
    db: Connection, run: Run, sources: Sequence[str], *, complete: bool, incremental: bool
) -> bool:
    """Marks the items that `retire` is to take out of the dataset. Says whether there are any."""
    which = {"of_run": run.id, "sources": sources, "of_spider": run.spider, "of_job": run.job}
    return bool(
        db.execute(_MARK, which | {"complete": complete, "incremental": incremental}).rowcount
    )


def retire(db: Connection, run: Run, sources: Sequence[str]) -> None:
    db.execute(_RETIRE, {"of_run": run.id, "sources": sources, "of_spider": run.spider})


def count_refusals(db: Connection, run: Run, sources: list[str]) -> None:
    """Once in a crawl, for its job's items whose pages it has found closed."""
    closed = select(pages.c.url_key).where(pages.c.run == run.id, pages.c.source.in_(sources))
    theirs = update(items).where(items.c.url_key.in_(closed.where(_IS_CLOSED)), _SAME_JOB)
    db.execute(
        theirs.where(items.c.in_dataset).values(refusals=items.c.refusals + 1), {"of_job": run.job}
    )
