"""What a run's requests met: body sizes, and each host's pace."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, select, tuple_

from crawler.base.outcomes import GOOD, Outcome
from crawler.store.db.database import streamed
from crawler.store.db.schema import exchanges, pages, run_sources, runs

_MAX_HOSTS = 25
_HAD_A_BODY = pages.c.counted & pages.c.outcome.in_(GOOD | {Outcome.INVALID})


@dataclass(frozen=True)
class HostPace:
    host: str
    requests: int
    latency: float | None
    gap: float
    longest_gap: float
    rate_limits: int
    challenges: int
    errors: int
    longest_asked: float | None


def body_sizes(db: Connection, run: int) -> Counter[int]:
    return _sizes(db, pages.c.run == run)


def baseline_body_sizes(db: Connection, run: int, job: str) -> Counter[int]:
    """Of each of the run's sources, as its own baseline found them."""
    tonight = run_sources.alias()
    baselines = (
        select(func.max(run_sources.c.run), run_sources.c.source)
        .where(
            run_sources.c.run.in_(select(runs.c.id).where(runs.c.job == job, runs.c.id < run)),
            run_sources.c.baseline,
            run_sources.c.source.in_(select(tonight.c.source).where(tonight.c.run == run)),
        )
        .group_by(run_sources.c.source)
    )
    return _sizes(db, tuple_(pages.c.run, pages.c.source).in_(baselines))


def _sizes(db: Connection, which: ColumnElement[bool]) -> Counter[int]:
    query = select(pages.c.size).where(which, _HAD_A_BODY, pages.c.size.is_not(None))
    return Counter(map(size_class, streamed(db, query).scalars()))


def host_paces(db: Connection, run: int) -> tuple[list[HostPace], int]:
    """The hosts that pushed back most, then the busiest; and how many there are in all."""
    each = exchanges.c
    pushed = (each.status == 429, each.challenged, (each.status >= 500) & ~each.challenged)
    limits, challenges, errors = map(_how_many, pushed)
    rows: Sequence[Any] = db.execute(
        select(
            each.host,
            func.count(),
            func.avg(each.latency),
            func.avg(each.gap),
            func.max(each.gap),
            limits,
            challenges,
            errors,
            func.max(each.asked),
            func.count().over(),
        )
        .where(each.run == run)
        .group_by(each.host)
        .order_by((limits + challenges + errors).desc(), func.count().desc(), each.host)
        .limit(_MAX_HOSTS)
    ).all()
    return [HostPace(*row[:-1]) for row in rows], rows[0][-1] if rows else 0


def _how_many(condition: ColumnElement[bool]) -> ColumnElement[Any]:
    return func.sum(case((condition, 1), else_=0))


def size_class(size: int) -> int:
    """Two classes for each doubling."""
    return max(0, (size * size).bit_length() - 1)
