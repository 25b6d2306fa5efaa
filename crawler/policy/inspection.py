"""Reads out what the policy knows, for `explain`, the report and the export of the graph."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from crawler.base.times import DAY
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import scan
from crawler.policy.backlinks import Outlinks
from crawler.policy.progress import PolicyProgress
from crawler.policy.scoring import authority, trash, weights
from crawler.policy.scoring.boosts import UrlEvidence
from crawler.store.graph import batches
from crawler.store.graph.batches import IN_FLIGHT, SOURCES, URLS
from crawler.store.graph.graphs import all_graphs
from crawler.store.graph.records import SOURCE, Array, FetchState, locate, places

_PAGES_AT_A_TIME = 256


@dataclass(frozen=True, slots=True)
class SourceScore:
    source: str
    authority: float
    """What other sources' links bring it, where a seed has 1."""
    trash: float
    signs: dict[str, float]
    """The parts of the trash score that are not zero."""
    urls: int
    fetched: int
    hosts: int
    referrers: int


@dataclass(frozen=True, slots=True)
class UrlScore:
    url: str
    source: str
    weight: float
    authority: float
    semantic: float
    trash: float
    backlinks: int
    standing: str
    status: int | None
    viewed_at: float
    fetched_at: float | None
    changes_a_day: float | None
    """None until it has been fetched twice."""


@dataclass(frozen=True, slots=True)
class ScoreExplanation:
    score: UrlScore
    factors: dict[str, float]
    """Their product is the weight."""
    source: SourceScore
    threshold: float
    due_at: float | None
    """From when it is worth fetching: 0 for now, None for never as things stand."""
    lent_until: float | None
    verdict: str


@dataclass(frozen=True, slots=True)
class Edge:
    origin: str
    target: str
    authority: float
    likeness: float | None


def graph_of(db: Connection, job: str | None = None) -> int | None:
    """The graph that the job last used; with no job, the one that was used last."""
    return next((row.id for row in all_graphs(db) if job in (None, row.job)), None)


def explain(db: Connection, url: str, now: float) -> ScoreExplanation | None:
    """By the most recently used graph that knows the URL."""
    for graph, _, _ in all_graphs(db):
        found = locate(graph, url)
        if found and len(urls := batches.read(db, URLS, places([found[0]]))):
            progress = PolicyProgress.load(db, graph)
            seen = scan.gather(db, urls, progress.rules, progress, now)
            (score,) = _url_scores(db, seen)
            (source,) = _source_scores(db, seen.sources, seen.rules)
            due = float(weights.due_at(seen)[0])
            generated = float(batches.read(db, IN_FLIGHT, urls)["expires_at"].max(initial=0))
            return ScoreExplanation(
                score,
                {name: float(factor[0]) for name, factor in weights.factors(seen).items()},
                source,
                progress.threshold,
                due_at=None if due == np.inf else 0.0 if due <= now else due,
                lent_until=generated if generated > now else None,
                verdict=_verdict(score, generated > now, due - now, progress.threshold),
            )
    return None


def _verdict(score: UrlScore, generated: bool, wait: float, threshold: float) -> str:
    if generated:
        return "handed to the frontier"
    if wait > 0 and score.trash >= trash.CONDEMNED:
        return "held back: its domain looks like a link farm"
    if wait == np.inf:
        return "held back: no known page links to it"
    if wait > 0:
        return "not yet due to be fetched again"
    return "waiting: " + ("below" if score.weight < threshold else "above") + " the threshold"


def leading_sources(
    db: Connection, graph: int, limit: int = 10
) -> tuple[list[SourceScore], list[SourceScore]]:
    """The sources with the most authority, and the trashiest of those that were fetched from."""
    rules = PolicyProgress.load(db, graph).rules
    top = worst = np.zeros(0, SOURCE)
    for block in scan.blocks(db, graph, SOURCES):
        top = batches.join([top, block], SOURCE)
        standing = (top["authority"] + top["seeded"]) * (1 - scan.trash_of(db, top, rules))
        top = top[np.argsort(-standing, kind="stable")[:limit]]
        worst = batches.join([worst, block[block["fetched"] > 0]], SOURCE)
        scores = scan.trash_of(db, worst, rules)
        worst = worst[np.lexsort((-worst["urls"], -scores))[: min(limit, (scores > 0).sum())]]
    return _source_scores(db, top, rules), _source_scores(db, worst, rules)


def source_scores(db: Connection, graph: int) -> Iterator[SourceScore]:
    rules = PolicyProgress.load(db, graph).rules
    for block in scan.blocks(db, graph, SOURCES):
        yield from _source_scores(db, block, rules)


def url_scores(db: Connection, graph: int, now: float) -> Iterator[UrlScore]:
    progress = PolicyProgress.load(db, graph)
    for block in scan.blocks(db, graph):
        yield from _url_scores(db, scan.gather(db, block, progress.rules, progress, now))


def edges(db: Connection, graph: int) -> Iterator[Edge]:
    """Every link whose two ends are still known."""
    for block in scan.blocks(db, graph):
        linking = block[block["linking"]]
        for start in range(0, len(linking), _PAGES_AT_A_TIME):
            stored = Outlinks.stored(db, linking[start : start + _PAGES_AT_A_TIME])
            names = batches.read_text(db, URLS, stored.pages, "url")
            names |= batches.read_text(db, URLS, batches.distinct(stored.links, "key"), "url")
            origins = stored.pages["key"][stored.page_at].tolist()
            for origin, (*_, key, flow, alike) in zip(origins, stored.links.tolist(), strict=True):
                if key in names:
                    yield Edge(names[origin], names[key], flow, alike / flow if flow else None)


def _source_scores(db: Connection, sources: Array, rules: PolicyRules) -> list[SourceScore]:
    names = batches.read_text(db, SOURCES, sources, "name")
    signs = {name: sign(sources) for name, sign in trash.SIGNS.items()}
    signs[trash.LINEAGE] = scan.lineage_of(db, sources)
    scores = scan.trash_of(db, sources, rules)
    return [
        SourceScore(
            names[int(row["source"])],
            float(row["authority"]),
            float(scores[at]),
            {name: float(values[at]) for name, values in signs.items() if values[at] > 0},
            *(int(row[count]) for count in ("urls", "fetched", "hosts", "referrers")),
        )
        for at, row in enumerate(sources)
    ]


def _url_scores(db: Connection, seen: UrlEvidence) -> Iterator[UrlScore]:
    urls = seen.urls
    names = batches.read_text(db, URLS, urls, "url")
    sources = batches.read_text(db, SOURCES, seen.sources, "name")
    scores = np.column_stack(
        [
            weights.product(weights.factors(seen)),
            authority.held(urls),
            urls["semantic"],
            seen.trash[seen.source_at],
        ]
    ).tolist()
    fields = ["source", "key", "backlinks", "standing", "status", "viewed_at", "fetched_at"]
    rates = np.where(urls["checks"] > 0, seen.change_rate * DAY, 0).tolist()
    for row, (weight, held, alike, score), rate in zip(
        urls[fields].tolist(), scores, rates, strict=True
    ):
        source, key, backlinks, standing, status, viewed_at, fetched_at = row
        yield UrlScore(
            url=names[key],
            source=sources[source],
            weight=weight,
            authority=held,
            semantic=alike,
            trash=score,
            backlinks=backlinks,
            standing=FetchState(standing).name.lower(),
            status=status or None,
            viewed_at=viewed_at,
            fetched_at=fetched_at or None,
            changes_a_day=rate or None,
        )
