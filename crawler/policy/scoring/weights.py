"""A URL's weight, which is the product of its factors, and when it is worth fetching at all."""

import numpy as np

from crawler.base.times import DAY
from crawler.policy.scoring import authority, freshness, semantic, trash
from crawler.policy.scoring.boosts import BOOSTS, UrlEvidence
from crawler.store.graph.records import Array, FetchState

_PAROLE = 7 * DAY
_WAIT_IF_DEAD = 7 * DAY
_WAIT_IF_FAILING = 600.0


def base(seen: UrlEvidence) -> dict[str, Array]:
    """The factors that say what a page is worth, whenever it was fetched."""
    factors = {
        "authority": authority.factor(
            seen.urls, seen.sources, seen.source_at, seen.usual_authority
        ),
        "semantic": semantic.factor(seen.urls),
    }
    if seen.rules.topic:
        factors["topic"] = semantic.topic_factor(seen.urls)
    strong = {name: _at_strength(seen, name, factor) for name, factor in factors.items()}
    return {**strong, "trash": np.where(seen.owed, 1.0, trash.factor(seen.trash)[seen.source_at])}


def factors(seen: UrlEvidence) -> dict[str, Array]:
    boosts = {name: _at_strength(seen, name, boost(seen)) for name, boost in BOOSTS.items()}
    return {**base(seen), "age": seen.usual_gain, **boosts}


def product(some: dict[str, Array]) -> Array:
    weights, *rest = some.values()
    for factor in rest:
        weights = weights * factor
    return weights


def due_at(seen: UrlEvidence) -> Array:
    """From when each URL is worth fetching; infinity for never, as things stand.

    With a target rate, a good page need not have had time to change: its weight decides.
    """
    urls, rules = seen.urls, seen.rules
    standing, failures = urls["standing"], np.minimum(urls["failures"], 12).astype(float)
    wait = np.zeros(len(urls))
    if not rules.target_rate:
        wait = freshness.due_after(seen.change_rate, urls["checks"])
    if rules.strength("status"):
        wait = np.where(standing == FetchState.FAILING, _WAIT_IF_FAILING * 3**failures, wait)
        dead = (standing == FetchState.GONE) | (standing == FetchState.BARRED)
        wait = np.where(dead, _WAIT_IF_DEAD * np.maximum(failures, 1), wait)
    retry = np.maximum(
        rules.min_revisit * 3 ** (failures - 1), (urls["fetched_at"] - urls["good_at"]) / 8
    )
    wait = np.maximum(np.where(seen.pending_error, retry, wait), rules.min_revisit)
    due = np.where(seen.new, 0.0, seen.fetched_at + wait)
    due = np.maximum(due, _parole_at(seen)[seen.source_at])
    orphan = (urls["backlinks"] == 0) & ~urls["seed"] & (standing != FetchState.GOOD)
    due = np.where(seen.owed, 0.0, np.where(orphan & ~seen.pending_error, np.inf, due))
    return np.where(seen.aside, np.inf, due)


def _parole_at(seen: UrlEvidence) -> Array:
    """A condemned source gets another look now and then, in case it has mended."""
    last = seen.believed(seen.sources["fetched_at"])
    return np.where(seen.trash < trash.CONDEMNED, 0.0, np.where(last > 0, last + _PAROLE, np.inf))


def _at_strength(seen: UrlEvidence, name: str, factor: Array) -> Array:
    strength = seen.rules.strength(name)
    return factor if strength == 1 else factor.astype(float) ** strength
