"""Finds the graph that a list of seeds belongs to, and makes them its seeds."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from crawler.base.errors import UserError
from crawler.policy.progress import PolicyProgress
from crawler.policy.working_set import WorkingSet
from crawler.store.db.database import chunks
from crawler.store.graph import batches
from crawler.store.graph.batches import SEEDS
from crawler.store.graph.graphs import add_graph, all_graphs, amend_graph
from crawler.store.graph.records import MAX_GRAPHS, Array, locate, places

_AT_A_TIME = 10_000


def graph_for(db: Connection, job: str, seeds: Sequence[str], now: float) -> int:
    """The job's own graph if it has any of these seeds, or else one most of whose seeds are here.

    So an edited or renamed list goes on, and an unrelated one starts afresh.
    """
    keys = np.array([found[0].key for url in seeds if (found := locate(0, url))], "i8")
    known = all_graphs(db)
    for graph, its_job, _ in sorted(known, key=lambda row: row.job != job):
        shared = np.isin(batches.read_graph(db, SEEDS, graph)["key"], keys)
        if shared.any() and (its_job == job or shared.mean() >= 0.5):
            amend_graph(db, graph, job=job, used_at=now)
            return int(graph)
    graph = max((row.id for row in known), default=0) + 1
    if graph > MAX_GRAPHS:
        raise UserError(f"this DATA_DIR has {MAX_GRAPHS} unrelated lists of seeds: use another")
    add_graph(db, graph, job, now, PolicyProgress(graph).to_json())
    return int(graph)


def plant(db: Connection, progress: PolicyProgress, seeds: Sequence[str], now: float) -> Array:
    """Makes these the only seeds, and returns the records of the first of them."""
    old = batches.read_graph(db, SEEDS, progress.graph)
    _mark(WorkingSet(db, progress, now, old), False)
    batches.erase(db, SEEDS, old)
    first = None
    for part in chunks(seeds, _AT_A_TIME):
        named = dict(found for url in part if (found := locate(progress.graph, url)))
        working = WorkingSet(db, progress, now, old[:0], named)
        _mark(working, True)
        batches.write(db, SEEDS, places(list(named)))
        first = working.urls.rows if first is None else first
    progress.seeds = len(batches.read_graph(db, SEEDS, progress.graph))
    return first if first is not None else batches.read(db, batches.URLS, old[:0])


def _mark(working: WorkingSet, seed: bool) -> None:
    working.urls["seed"][:] = seed
    working.sources["seeded"][:] = seed
    working.save()
