"""Which earlier runs of a job a source is compared with."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, ScalarSelect, bindparam, exists, func, select, text, update

from crawler.store.db.database import chunks
from crawler.store.db.schema import IS_CURRENT, items, pages, run_sources, runs
from crawler.store.runs.jobs import Mode, Run

CAN_BE_BASELINE = run_sources.c.whole & ~run_sources.c.historic & run_sources.c.profile.is_not(None)

# Bounds the search for a source that is new to the job, or has been away for long.
_FAR_BACK = 1000


def baseline_run(run: Any, source: Any) -> ScalarSelect[Any]:
    """The id of the run that is this source's baseline, or null."""
    this, earlier = runs.alias("this"), runs.alias("earlier")
    job = select(this.c.job).where(this.c.id == run).scalar_subquery()
    marked = exists().where(
        run_sources.c.run == earlier.c.id, run_sources.c.source == source, run_sources.c.baseline
    )
    marked = marked.correlate_except(run_sources)
    newest_first = select(earlier.c.id).where(earlier.c.job == job, earlier.c.id != run, marked)
    return newest_first.order_by(earlier.c.id.desc()).limit(1).scalar_subquery()


_tonight = run_sources.alias("tonight").c
_BASELINES = select(_tonight.source, baseline_run(bindparam("run"), _tonight.source)).where(
    _tonight.run == bindparam("run"), _tonight.source.in_(bindparam("sources", expanding=True))
)


def baseline_runs(db: Connection, run: int, sources: Collection[str]) -> dict[str, int]:
    """As `baseline_run`, for those of the run's sources that have one."""
    parts = (db.execute(_BASELINES, {"run": run, "sources": p}) for p in chunks(list(sources)))
    return {source: id for part in parts for source, id in part if id is not None}


def last_record_run(run: Any) -> ScalarSelect[Any]:
    """For a query on `pages`: the job's last run in which the same request gave a keyed item.

    The item must still be in the dataset.
    """
    its, then = runs.alias("its"), pages.alias("then")
    this_run = select(runs).where(runs.c.id == run)
    # Adding nothing to a column keeps the database from choosing that column's index.
    newest = select(func.max(items.c.run + 0)).where(
        items.c.spider == this_run.with_only_columns(runs.c.spider).scalar_subquery(),
        items.c.source == pages.c.source,
        items.c.url_key == pages.c.url_key,
        text(IS_CURRENT),
        # Documents have a text, and items without a key have no rank.
        items.c.text_hash.is_(None),
        items.c.rank > 0,
        its.c.id == items.c.run + 0,
        its.c.job + "" == this_run.with_only_columns(runs.c.job).scalar_subquery(),
        then.c.id == items.c.page,
        then.c.key == pages.c.key,
    )
    return newest.correlate(pages).scalar_subquery()


def confirmed_at(run: Any) -> ScalarSelect[Any]:
    """For a query on `pages`: when its items in the dataset were last checked, or null."""
    spider = select(runs.c.spider).where(runs.c.id == run).scalar_subquery()
    its = (items.c.source == pages.c.source, items.c.url_key == pages.c.url_key)
    newest = select(func.max(items.c.checked_at + 0)).where(
        items.c.spider == spider, *its, text(IS_CURRENT)
    )
    return newest.correlate(pages).scalar_subquery()


def last_starts(db: Connection, run: int) -> Sequence[float]:
    """When the two crawls of the job before this run began."""
    job = select(runs.c.job).where(runs.c.id == run).scalar_subquery()
    earlier = select(runs.c.started_at).where(runs.c.job == job, runs.c.id < run)
    crawls = earlier.where(runs.c.mode == Mode.CRAWL)
    return db.scalars(crawls.order_by(runs.c.id.desc()).limit(2)).all()


def stored_profiles(
    db: Connection, run: Run, sources: Sequence[str], limit: int
) -> dict[str, list[str]]:
    """Each source's baselines, newest first, going back no further than the last accepted one."""
    found: dict[str, list[str]] = {source: [] for source in sources}
    wanted = set(sources)
    earlier = select(runs.c.id).where(runs.c.job == run.job, runs.c.id != run.id)
    for id in db.scalars(earlier.order_by(runs.c.id.desc()).limit(_FAR_BACK)).all():
        query = select(*run_sources.c["source", "profile", "accepted"]).where(
            run_sources.c.run == id, run_sources.c.source.in_(wanted), run_sources.c.baseline
        )
        for source, profile, accepted in db.execute(query).all():
            found[source].append(profile)
            if accepted or len(found[source]) == limit:
                wanted.remove(source)
        if not wanted:
            break
    return found


def make_baselines(db: Connection, run: int) -> None:
    """For a run that has finished: until then, a limit may yet make it a partial one."""
    passed = (run_sources.c.run == run) & run_sources.c.passed
    db.execute(update(run_sources).where(passed, CAN_BE_BASELINE).values(baseline=True))
