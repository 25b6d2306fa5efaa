"""Scans the known URLs by source, a block at a time, and gathers the evidence on them."""

from collections.abc import Iterator, Sequence

import numpy as np
from sqlalchemy import Connection

from crawler.conf.policy_settings import PolicyRules
from crawler.policy.progress import PolicyProgress
from crawler.policy.scoring import authority, trash
from crawler.policy.scoring.boosts import UrlEvidence
from crawler.store.graph import batches
from crawler.store.graph.batches import HOSTS, SOURCES, URLS, RecordTable, RowBatch
from crawler.store.graph.records import PLACE, SOURCE, Array, sources_of

BLOCK = 4096

_SAMPLES, _SAMPLE = 24, 128


def next_block(
    db: Connection, graph: int, cursor: Sequence[int] | None, kind: RecordTable = URLS
) -> tuple[Array, list[int] | None]:
    """The rows after the cursor, and the cursor after them, which is None at the end."""
    first, last = sources_of(graph)
    block = batches.read_range(db, kind, cursor or batches.before(first), last, BLOCK)
    return block, [int(block[key][-1]) for key in kind.keys] if len(block) == BLOCK else None


def blocks(db: Connection, graph: int, kind: RecordTable = URLS) -> Iterator[Array]:
    cursor = None
    while True:
        block, cursor = next_block(db, graph, cursor, kind)
        if len(block):
            yield block
        if cursor is None:
            return


def samples(db: Connection, progress: PolicyProgress, now: float) -> Array:
    """Short stretches from other places, mostly in large sources that are no farms.

    While the scan is inside one huge source, that source's pace would otherwise set the crawl's.
    """
    chance = np.random.default_rng(int(now * 1000))
    sources, progress.sample_cursor = next_block(
        db, progress.graph, progress.sample_cursor, SOURCES
    )
    odds = np.sqrt(sources["urls"]) * trash.factor(trash.score(sources, np.zeros(len(sources))))
    drawn = np.argsort(-odds / chance.exponential(size=len(sources)))[:_SAMPLES]
    parts = []
    for source in sources["source"][drawn].tolist():
        host, key = chance.integers(2**63, size=2).tolist()
        hosts = batches.read_range(db, HOSTS, (source, host), source, 1)
        if not len(hosts):
            hosts = batches.read_range(db, HOSTS, batches.before(source), source, 1)
        host = int(hosts["host"][0])
        start = -1 if hosts["urls"][0] <= _SAMPLE else key
        parts.append(batches.read_range(db, URLS, (source, host, start), source, _SAMPLE))
    return batches.join(parts, URLS.record)


def gather(
    db: Connection,
    urls: Array,
    rules: PolicyRules,
    progress: PolicyProgress,
    now: float,
    started_at: float = 0.0,
) -> UrlEvidence:
    sources = RowBatch(db, SOURCES, urls)
    scores = trash_of(db, sources.rows, rules)
    usual = authority.unit(progress.seeds, progress.fetched)
    return UrlEvidence(urls, sources.rows, scores, sources.at(urls), rules, now, started_at, usual)


def trash_of(db: Connection, sources: Array, rules: PolicyRules) -> Array:
    clean = 1 - trash.score(sources, lineage_of(db, sources))
    return np.asarray(1 - clean ** rules.strength("trash"))


def lineage_of(db: Connection, sources: Array) -> Array:
    parents = sponsors(db, sources)
    return trash.lineage(sources, parents, sponsors(db, parents))


def sponsor_keys(sources: Array) -> Array:
    """The keys of those sponsors that there are."""
    ids = sources["sponsor"][sources["sponsor"] != 0]
    keys = np.zeros(len(ids), PLACE)
    keys["source"] = ids
    return keys


def sponsors(db: Connection, sources: Array) -> Array:
    """Each source's sponsor, or a blank record."""
    found = np.zeros(len(sources), SOURCE)
    if sources["sponsor"].any():
        batch = RowBatch(db, SOURCES, sponsor_keys(sources))
        at = batch.find(sources["sponsor"])
        found[at >= 0] = batch.rows[at[at >= 0]]
    return found
