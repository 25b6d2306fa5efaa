"""Removes URLs: the dead, the orphaned and, past the size bound, the least valuable."""

import numpy as np
from sqlalchemy import Connection

from crawler.base.times import DAY
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import backlinks, scan
from crawler.policy.backlinks import Outlinks
from crawler.policy.progress import PolicyProgress
from crawler.policy.scoring import weights
from crawler.policy.scoring.boosts import UrlEvidence, status
from crawler.policy.working_set import HOST_BYTES, REFERRAL_BYTES, SOURCE_BYTES, WorkingSet
from crawler.store.graph import batches
from crawler.store.graph.batches import HOSTS, IN_FLIGHT, PAGES, SEEDS, SOURCES, URLS, RowBatch
from crawler.store.graph.graphs import all_graphs, drop_graph
from crawler.store.graph.records import PLACE, Array, FetchState, as_kind

_BLOCKS = 4
# Shares of the bound. A sweep takes many steps, so it begins before the bound is reached.
_AIM_AT, _BEGIN_AT, _URGENT_AT = 0.8, 0.85, 0.9
_MAX_AT_ONCE = 4096
_STEP = 1.5
_FETCHED_WORTH = 10.0


def collect(
    db: Connection, rules: PolicyRules, progress: PolicyProgress, now: float, allowed: int | None
) -> int:
    """One step of the sweep. Returns how many URLs went."""
    over = allowed is not None and progress.size > _BEGIN_AT * allowed
    parts = []
    for _ in range(_BLOCKS if over else 1):
        block, progress.sweep_cursor = scan.next_block(db, progress.graph, progress.sweep_cursor)
        parts.append(block)
        if progress.sweep_cursor is None:
            break
    urls = batches.join(parts, URLS.record)
    doomed = has_expired(urls, rules, now)
    if not (over or doomed.any()):
        return 0
    spared = urls["seed"] | np.isin(
        urls["key"], batches.read_graph(db, IN_FLIGHT, progress.graph)["key"]
    )
    if over and allowed is not None:
        worth = worth_keeping(scan.gather(db, urls, rules, progress, now))
        order = np.argsort(np.where(doomed, 0, worth), kind="stable")
        order = order[~spared[order]]
        doomed[order[: _how_many(progress, urls["size"][order], worth[order], allowed)]] = True
    gone = urls[doomed & ~spared]
    remove(db, progress, gone, now)
    progress.collected += len(gone)
    return len(gone)


def drop_abandoned(db: Connection, rules: PolicyRules, now: float, used_bytes: int) -> int:
    """Near the bound, drops the graph that has been out of use the longest, if it has expired.

    No sweep would ever reach it. Returns about how many bytes that frees.
    """
    if not 0 < _BEGIN_AT * rules.max_bytes < used_bytes:
        return 0
    # However short the expiry, another job that is running now keeps its graph.
    idle = [row.id for row in all_graphs(db) if row.used_at < now - max(rules.expire_after, DAY)]
    if not idle:
        return 0
    size = PolicyProgress.load(db, idle[-1]).size
    drop_graph(db, idle[-1])
    return size


def _how_many(progress: PolicyProgress, sizes: Array, worth: Array, allowed: int) -> int:
    """How many of a stretch's URLs go, the least valuable first.

    The bar moves slowly from stretch to stretch, so that a poor one gives up more than a rich one.
    Close to the bound there is no time for that, and it rises at once.
    """
    if not len(sizes):
        return 0
    excess, freed = progress.size - _AIM_AT * allowed, np.cumsum(sizes) - sizes
    limit = min(int(np.searchsorted(freed, excess)), _MAX_AT_ONCE)
    if progress.urls > _BLOCKS * scan.BLOCK:
        share = min(2 * excess / progress.size, 1.0)
        local = float(worth[np.searchsorted(freed, share * freed[-1])])
        bar = progress.worth_keeping or local
        highest = np.inf if progress.size > _URGENT_AT * allowed else bar * _STEP
        progress.worth_keeping = min(max(local, bar / _STEP), highest)
        limit = min(limit, int(np.searchsorted(worth, progress.worth_keeping, "right")))
    return max(limit, 1)


def has_expired(urls: Array, rules: PolicyRules, now: float) -> Array:
    """A dead URL that is still linked to is kept, or it would come back as a new one."""
    unviewed = now - urls["viewed_at"] > rules.expire_after
    failing = (urls["standing"] >= FetchState.GONE) & (now - urls["good_at"] > rules.expire_after)
    orphan = (urls["backlinks"] == 0) & (now - urls["good_at"] > rules.expire_after)
    return np.asarray(unviewed & (failing | orphan) & ~urls["seed"])


def worth_keeping(seen: UrlEvidence) -> Array:
    """To forget a fetched page also loses its links and history, and it may be fetched anew.

    The pages by which a farm is entered are kept like any other, and with them its trash score.
    """
    factors = weights.base(seen)
    factors["trash"] = np.where(~seen.new & (seen.urls["outside"] > 0), 1.0, factors["trash"])
    worth = weights.product(factors) * status(seen)
    return np.asarray(worth * np.where(seen.new, 1.0, _FETCHED_WORTH))


def remove(db: Connection, progress: PolicyProgress, urls: Array, now: float) -> Array:
    """Erases URLs, what their links gave, and hosts and sources left empty.

    Returns the URLs that they linked to, as those now are.
    """
    old = Outlinks.stored(db, urls[urls["linking"]])
    working = WorkingSet(
        db, progress, now, batches.join([as_kind(a, PLACE) for a in (urls, old.links)], PLACE)
    )
    backlinks.withdraw(working, old)
    working.sources.add("urls", working.sources.at(urls), -1)
    hosts = RowBatch(db, HOSTS, urls)
    hosts.add("urls", hosts.at(urls), -1)
    empty_hosts = hosts.rows[hosts["urls"] == 0]
    working.sources.add("hosts", working.sources.at(empty_hosts), -1)
    working.sources.add(
        "vouched_hosts", working.sources.at(empty_hosts[empty_hosts["vouched"]]), -1
    )
    hosts.save()
    working.save()
    for kind, rows in ((URLS, urls), (PAGES, old.pages), (SEEDS, urls[urls["seed"]])):
        batches.erase(db, kind, rows)
    batches.erase(db, HOSTS, empty_hosts)
    progress.urls -= len(urls)
    progress.seeds -= int(urls["seed"].sum())
    progress.fetched -= int((urls["standing"] != FetchState.NEW).sum())
    progress.size -= int(working.urls["size"][working.urls.at(urls)].sum())
    progress.size -= HOST_BYTES * len(empty_hosts)
    _remove_sources(db, progress, working.sources.rows[working.sources["urls"] == 0])
    return np.asarray(working.urls.rows[~np.isin(working.urls["key"], urls["key"])])


def _remove_sources(db: Connection, progress: PolicyProgress, sources: Array) -> None:
    if not len(sources):
        return
    received, referrals = batches.erase_referrals(db, sources)
    progress.size -= REFERRAL_BYTES * received
    keys = np.zeros(len(referrals), PLACE)
    keys["source"] = referrals["target"]
    targets = RowBatch(db, SOURCES, keys)
    at = targets.at(keys)
    targets.add("referrers", at, -1)
    targets.add("vouchers", at[referrals["vouches"]], -1)
    targets.add("located", at[referrals["located"]], -1)
    targets.save()
    batches.erase(db, SOURCES, sources)
    progress.size -= SOURCE_BYTES * len(sources) + REFERRAL_BYTES * len(referrals)
