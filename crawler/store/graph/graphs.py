"""The link graphs of a data folder: one for each unrelated list of seeds."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    delete,
    insert,
    select,
    update,
)

from crawler.store.db.policy_schema import graphs
from crawler.store.graph.batches import HOSTS, IN_FLIGHT, PAGES, REFERRALS, SEEDS, SOURCES, URLS
from crawler.store.graph.records import sources_of


def all_graphs(db: Connection) -> Sequence[Any]:
    """The `id`, `job` and `used_at` of each, with the one that was used last first."""
    query = select(*graphs.c["id", "job", "used_at"])
    return db.execute(query.order_by(graphs.c.used_at.desc(), graphs.c.id.desc())).all()


def add_graph(db: Connection, graph: int, job: str, now: float, progress: str) -> None:
    db.execute(insert(graphs), {"id": graph, "job": job, "used_at": now, "progress": progress})


def amend_graph(db: Connection, graph: int, **values: str | float) -> None:
    """Sets its `job`, its `used_at` or its `progress`."""
    db.execute(update(graphs).where(graphs.c.id == graph), values)


def stored_progress(db: Connection, graph: int) -> str:
    return str(db.execute(select(graphs.c.progress).where(graphs.c.id == graph)).scalar_one())


def drop_graph(db: Connection, graph: int) -> None:
    for kind in (URLS, PAGES, HOSTS, SOURCES, SEEDS, IN_FLIGHT, REFERRALS):
        db.execute(delete(kind.table).where(kind.table.c.source.between(*sources_of(graph))))
    db.execute(delete(graphs).where(graphs.c.id == graph))
