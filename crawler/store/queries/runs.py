"""Single facts about runs, for those who report on them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    Row,
    select,
)

from crawler.store.db.schema import (
    pages,
    runs,
)
from crawler.store.request_queue import PENDING
from crawler.store.runs.jobs import Run


def run_details(db: Connection, run: int) -> Row[Any]:
    """Its `status`, its `arguments` as JSON, and when it was last `active_at`."""
    query = select(*runs.c["status", "arguments", "active_at"]).where(runs.c.id == run)
    return db.execute(query).one()


def run_of_group(db: Connection, group: str) -> Row[Any] | None:
    """The `id`, `name`, `status`, `queued` and `counters` of a worker group's run."""
    columns = runs.c["id", "name", "status", "queued", "counters"]
    return db.execute(select(*columns).where(runs.c.crew == group)).first()


def earlier_names(db: Connection, run: Run, limit: int) -> Sequence[str]:
    """Of the job's runs before this one, the newest first."""
    query = select(runs.c.name).where(runs.c.job == run.job, runs.c.id < run.id)
    return db.scalars(query.order_by(runs.c.id.desc()).limit(limit)).all()


def has_pending_pages(db: Connection, run: int) -> bool:
    return db.scalar(select(pages.c.id).where(pages.c.run == run, PENDING).limit(1)) is not None
