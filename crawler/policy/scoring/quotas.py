"""How many URLs a source, a host and an address may have."""

import numpy as np

from crawler.conf.policy_settings import PolicyRules
from crawler.policy.scoring.trash import CONDEMNED, breeds
from crawler.store.graph.records import Array

_EQUAL_PART = 0.5
_AHEAD = 4.0


def of_sources(trash: Array, rules: PolicyRules) -> Array:
    """Pages a pass."""
    return np.asarray(np.maximum(np.floor(rules.domain_quota * (1 - trash) ** 2), 1))


def of_hosts(hosts: Array, sources: Array, trash: Array, rules: PolicyRules) -> Array:
    """Each host's part of its source's quota: half is shared equally, half by size and quality."""
    by_merit = np.minimum(_merit(hosts) / np.maximum(_merit(sources), 1e-9), 1)
    share = _EQUAL_PART / np.maximum(sources["hosts"], 1) + (1 - _EQUAL_PART) * by_merit
    limit = np.maximum(np.floor(rules.host_quota * (1 - trash)), 1)
    return np.asarray(np.minimum(np.ceil(of_sources(trash, rules) * share), limit))


def _merit(rows: Array) -> Array:
    return np.asarray(rows["urls"] * ((rows["good"] + 1) / (rows["fetched"] + 1)))


def at_once(sources: Array, trash: Array, rules: PolicyRules) -> Array:
    """Slow start: a source gets more requests as it shows more, so a farm is found out cheaply."""
    strength = rules.strength("slow_start")
    if not strength:
        return np.full(len(sources), np.inf)
    earned = (1 + sources["fetched"]) * np.maximum(1 - trash / CONDEMNED, 0) ** 2
    earned[breeds(sources) & (sources["pages"] == 1)] = 0
    return np.asarray(1 + np.floor(earned / strength))


def first_looks(sponsors: Array) -> Array:
    """Slow start among the sources that each breeding source named."""
    return np.asarray(3 + np.maximum(sponsors["looked"] - 2 * sponsors["bred"], 0))


def within_pace(gaps: Array, rules: PolicyRules) -> Array:
    """What can be sent, at each gap, in a few seconds and well within the time to live."""
    return np.asarray(1 + min(_AHEAD, rules.time_to_live / 2) // np.maximum(gaps, 1e-9))


def window(fetched: int) -> int:
    """How many URLs may be unanswered with no target rate. Few at first, when each teaches much."""
    return 32 + fetched // 8


def while_exploring(fetched: int, unseen: int) -> int:
    """A smaller window for a young crawl that has just met `unseen` sources.

    Each step further from the seeds takes a round, and a small budget must last for many.
    """
    return 8 + 2 * unseen + max(fetched - 1000, 0) // 4
