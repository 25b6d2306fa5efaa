"""Erases what the policy learned from a source or from some of its URLs, in every graph."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection

from crawler.policy import garbage_collection
from crawler.policy.progress import PolicyProgress
from crawler.policy.scan import BLOCK
from crawler.store.graph import batches
from crawler.store.graph.batches import HOSTS, IN_FLIGHT, SOURCES, URLS, RowBatch
from crawler.store.graph.graphs import all_graphs
from crawler.store.graph.records import PLACE, Array, FetchState, key_of, source_id


def forget_source(db: Connection, source: str) -> int:
    """Returns how many of its URLs were known."""
    count = 0
    for graph, _, _ in all_graphs(db):
        progress, id = PolicyProgress.load(db, graph), source_id(graph, source)
        while len(urls := batches.read_range(db, URLS, batches.before(id), id, BLOCK // 8)):
            count += _forget(db, progress, urls, id)
        progress.save(db)
    return count


def forget_urls(db: Connection, source: str, url_keys: Collection[bytes]) -> int:
    """`url_keys` are the store's. Returns how many of them were known."""
    keys = np.unique(np.array([key_of(key) for key in url_keys], "i8"))
    count = 0
    for graph, _, _ in all_graphs(db):
        progress, id = PolicyProgress.load(db, graph), source_id(graph, source)
        urls = _find(db, id, keys)
        for start in range(0, len(urls), BLOCK // 8):
            # An earlier part may have changed these, by the links that it took back.
            part = batches.read(db, URLS, urls[start : start + BLOCK // 8])
            count += _forget(db, progress, part, None)
        if len(urls):
            sources = RowBatch(db, SOURCES, urls)
            sources["terms"][:] = 0
            sources.save()
        progress.save(db)
    return count


def _find(db: Connection, source: int, keys: Array) -> Array:
    """A key does not say its host. Tries each host, or reads the source, whichever is less."""
    hosts = batches.read_range(db, HOSTS, batches.before(source), source)
    if len(hosts) * len(keys) <= hosts["urls"].sum():
        wanted = np.zeros(len(hosts) * len(keys), PLACE)
        wanted["source"], wanted["host"] = source, np.repeat(hosts["host"], len(keys))
        wanted["key"] = np.tile(keys, len(hosts))
        return batches.read(db, URLS, wanted)
    found, after = [], batches.before(source)
    while len(block := batches.read_range(db, URLS, after, source, BLOCK)):
        found.append(block[np.isin(block["key"], keys)])
        after = (source, int(block["host"][-1]), int(block["key"][-1]))
    return batches.join(found, URLS.record)


def _forget(db: Connection, progress: PolicyProgress, urls: Array, whole_source: int | None) -> int:
    """URLs that were known only from these pages, and never fetched, go with them."""
    linked = garbage_collection.remove(db, progress, urls, 0.0)
    hearsay = (linked["backlinks"] == 0) & (linked["standing"] == FetchState.NEW) & ~linked["seed"]
    garbage_collection.remove(db, progress, linked[hearsay], 0.0)
    batches.erase(db, IN_FLIGHT, urls)
    batches.erase(db, IN_FLIGHT, linked[hearsay])
    return len(urls) + int((linked["source"][hearsay] == whole_source).sum())
