"""When a record counts as removed: what a page says of its old items, and their retirement."""

from sqlalchemy import (
    BigInteger,
    Connection,
    Text,
    bindparam,
    case,
    exists,
    or_,
    select,
    text,
    update,
)

from crawler.base.outcomes import GOOD, Outcome, Skip
from crawler.store.db.schema import IS_CURRENT, has_reason, items, pages, runs, urls
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import ItemState

_RUN, _SOURCE = bindparam("of_run", type_=BigInteger), bindparam("of_source", type_=Text)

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
_IS_NO_PAGE = (pages.c.outcome == Outcome.SKIPPED) & or_(
    *map(has_reason, (Skip.ACTION, Skip.VIEW, Skip.STAND_IN))
)
CONCLUSIVE = or_(
    *(pages.c.outcome == o for o in (*sorted(GOOD), Outcome.REDIRECT, Outcome.GONE)), _IS_NO_PAGE
)
# A redirect to another spelling of the same URL says nothing until that one has been read.
_NOT_IN_DOUBT = items.c.url_key.not_in(_SEEN.where(~CONCLUSIVE))
_RETIRE_ALL = _RETIRE.where(_SAME_JOB, _NOT_IN_DOUBT)
_RETIRE_SEEN = _RETIRE_ALL.where(items.c.url_key.in_(_SEEN) | items.c.page.is_(None))
_REFUSES_USE = (pages.c.outcome == Outcome.SKIPPED) & has_reason(Skip.USAGE)
PAGE_IS_WITHDRAWN = (pages.c.outcome == Outcome.GONE) | _REFUSES_USE
# A page that is gone for one visitor may still be there for another, who has signed in.
IS_PUBLIC = ~exists().where(
    urls.c.source == items.c.source, urls.c.url_key == items.c.url_key, urls.c.owner != ""
)
_RETIRE_WITHDRAWN = _RETIRE.where(
    items.c.url_key.in_(_SEEN.where(PAGE_IS_WITHDRAWN)),
    _SAME_JOB | IS_PUBLIC | items.c.url_key.in_(_SEEN.where(_REFUSES_USE)),
)
# Items without a key (rank 0) have no newer version to hide them, so an invalid page that still
# gave some replaces them all.
_other = items.alias("other")
_GAVE_ITEMS = select(_other.c.url_key).where(
    _other.c.run == _RUN, _other.c.source == _SOURCE, _other.c.state == ItemState.HELD
)
_RETIRE_KEYLESS = _RETIRE.where(_SAME_JOB, items.c.rank == 0, items.c.url_key.in_(_GAVE_ITEMS))
_RETIRE_REWOUND = (
    update(items)
    .where(items.c.run == _RUN, items.c.source == _SOURCE, items.c.state == ItemState.SUPERSEDED)
    .where(items.c.in_dataset)
    .values(in_dataset=False)
)


# For `diff`, which says the same of two runs without changing them. The lowest outweighs the rest.
REFUSES_USE, GONE, IN_DOUBT, READ, REDIRECTED = range(5)
SIGN = case(
    (_REFUSES_USE, REFUSES_USE),
    (pages.c.outcome == Outcome.GONE, GONE),
    (pages.c.outcome.in_(sorted(GOOD)) | _IS_NO_PAGE, READ),
    (pages.c.outcome == Outcome.REDIRECT, REDIRECTED),
    else_=IN_DOUBT,
)


def retire(
    db: Connection, run: Run, source: str, *, complete: bool, incremental: bool = False
) -> None:
    """Takes out of the dataset what this run replaces, or has seen to be gone.

    `complete`: the run saw the whole source, so whatever it did not see is gone as well.
    `incremental`: the user's components passed over old items, so a page's silence says nothing.
    """
    which = {"of_run": run.id, "of_source": source, "of_spider": run.spider}
    db.execute(_RETIRE_REWOUND, {"of_run": run.id, "of_source": source})
    if db.scalar(_ANY_EARLIER, which) is not None:
        if not incremental:
            db.execute(_RETIRE_ALL if complete else _RETIRE_SEEN, {**which, "of_job": run.job})
            db.execute(_RETIRE_KEYLESS, {**which, "of_job": run.job})
        db.execute(_RETIRE_WITHDRAWN, {**which, "of_job": run.job})
