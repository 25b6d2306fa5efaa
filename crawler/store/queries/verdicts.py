"""Reads and writes each source's verdict in a run."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    Row,
    func,
    select,
    text,
    update,
)

from crawler.store.cluster.ownership import Ownership
from crawler.store.db.bulk import update_rows
from crawler.store.db.schema import (
    run_sources,
    runs,
)
from crawler.store.runs.baselines import CAN_BE_BASELINE
from crawler.store.runs.jobs import Run

_each = run_sources.c


def to_judge(
    db: Connection, run: int, ownership: Ownership, after: str | None, limit: int
) -> Sequence[Row[Any]]:
    """Rows of the sources that this worker may publish.

    With `after`, every one with no verdict whose name comes later. With None, those that have no
    more to fetch.
    """
    query = select(run_sources).where(_each.run == run, ownership.to_publish()).limit(limit)
    if after is None:
        return db.execute(query.where(text("ripe"), ~_each.entangled)).all()
    query = query.where(_each.passed.is_(None), _each.source > after)
    return db.execute(query.order_by(_each.source)).all()


def take_judged(ownership: Ownership, sources: list[str], *, at_the_end: bool) -> Collection[str]:
    """Those that may still be published: another worker may just have found a link to one."""
    still = () if at_the_end else (_each.ripe, ~_each.entangled)
    return ownership.take_to_publish(sources, *still)


def save_verdicts(db: Connection, verdicts: list[dict[str, Any]]) -> None:
    """Each names its `run` and its `source`."""
    update_rows(db, run_sources, verdicts)


def pass_all(db: Connection, run: int) -> None:
    db.execute(update(run_sources).where(_each.run == run).values(passed=True, ripe=False))


def verdicts_of(db: Connection, run: int) -> Sequence[Row[Any]]:
    """By name. `gates` is JSON, and `full` says whether the source could be a baseline."""
    query = select(
        *_each["source", "passed", "accepted", "complete", "historic", "incremental", "gates"]
    )
    query = query.add_columns(CAN_BE_BASELINE.label("full")).where(_each.run == run)
    return db.execute(query.order_by(_each.source)).all()


def source_names(db: Connection, run: int) -> list[str]:
    return list(db.scalars(select(_each.source).filter_by(run=run)))


def count_tried(db: Connection, run: int) -> int:
    """The sources that were listed, or were sent a request."""
    tried = _each.seeded | (_each.fetched > 0)
    return db.scalar(select(func.count()).where(_each.run == run, tried)) or 0


def gate_results(db: Connection, run: int, limit: int) -> tuple[int, int, Sequence[str]]:
    """How many sources passed and failed, and the gates of some as JSON, with failures first."""
    judged = (_each.run == run) & _each.gates.is_not(None) & _each.passed.is_not(None)
    by_verdict = select(_each.passed, func.count()).where(judged).group_by(_each.passed)
    counts = {row[0]: row[1] for row in db.execute(by_verdict)}
    gates = select(_each.gates).where(judged).order_by(_each.passed, _each.source).limit(limit)
    return counts.get(True, 0), counts.get(False, 0), db.scalars(gates).all()


def gates_and_profile(db: Connection, run: int, source: str) -> Any:
    return db.execute(select(_each.gates, _each.profile).filter_by(run=run, source=source)).first()


def profile_and_baseline(db: Connection, run: Run, source: str) -> tuple[Any, Any]:
    """A source's `profile` in this run and in its baseline, each with that run's `name`."""
    newest = (
        select(runs.c.name, _each.profile)
        .join_from(runs, run_sources, _each.run == runs.c.id)
        .where(runs.c.job == run.job, _each.source == source)
        .order_by(runs.c.id.desc())
        .limit(1)
    )
    own = db.execute(newest.where(runs.c.id == run.id)).first()
    return own, db.execute(newest.where(runs.c.id < run.id, _each.baseline)).first()


def later_publications(db: Connection, run: Run, sources: Sequence[str]) -> dict[str, str]:
    query = (
        select(run_sources.c.source, runs.c.name)
        .join_from(runs, run_sources, run_sources.c.run == runs.c.id)
        .where(runs.c.job == run.job, runs.c.id > run.id, run_sources.c.source.in_(sources))
        .where(run_sources.c.passed | run_sources.c.accepted, ~run_sources.c.historic)
        .where(run_sources.c.profile.is_not(None))
        .order_by(runs.c.id)
    )
    return {row[0]: row[1] for row in db.execute(query)}
