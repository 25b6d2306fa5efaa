"""How often a page changes, and what fetching it again would gain."""

import numpy as np

from crawler.base.times import DAY
from crawler.store.graph.records import SKETCH, Array

USUAL_RATE = 1 / (20 * DAY)
"""Changes a second, assumed of a page until more is known."""

_HORIZON = 10 * DAY
_SLIGHT = 0.2
_FADE = 0.95
_PRIOR = 0.4
_DUE_AT_FIRST, _DUE = 0.04, 0.4


def amount_of_change(url: Array, digest: int, sketch: Array) -> float:
    """A few words of a text, such as a date or a counter, are only a slight change."""
    if url["digest"] == digest:
        return 0.0
    return _SLIGHT if np.count_nonzero(url["sketch"] != sketch) <= SKETCH // 8 else 1.0


def note(history: Array, amount: float, interval: float, fade: float = _FADE) -> None:
    """Adds a comparison to the record of a URL or a source."""
    history["checks"] = history["checks"] * fade + 1
    history["changes"] = history["changes"] * fade + amount
    history["watched"] = history["watched"] * fade + interval


def change_rate(history: Array, prior: Array | float) -> Array:
    """Changes a second, as of a Poisson process, drawn towards `prior` while little is known.

    Several changes between two fetches are seen as one. The logarithm makes up for that, as in
    the estimator of Cho and Garcia-Molina.
    """
    checks, changes = history["checks"].astype(float), history["changes"]
    events = checks * np.log((checks + 0.5) / (np.maximum(checks - changes, 0) + 0.5))
    # A page that was only watched for minutes must be able to show that it changes in minutes.
    patience = np.minimum(_PRIOR / prior, np.where(changes > 0.5, 4 * history["watched"], np.inf))
    return np.asarray((events + patience * prior) / np.maximum(history["watched"] + patience, 1e-9))


def gain(rate: Array | float, age: Array) -> Array:
    """What a fetch now is worth beside a first fetch of an equal page.

    Fetching whatever has the most of this minimises the time for which copies are stale. It grows
    with the chance of a change, but is small for a page that would be stale again at once.
    """
    expected = rate * age
    index = np.where(
        expected < 1e-4, expected**2 / 2, -np.expm1(-expected) - expected * np.exp(-expected)
    )
    return np.asarray(np.maximum(index / rate / _HORIZON, 1e-20))


def due_after(rate: Array, checks: Array) -> Array:
    """The age at which enough change is expected for a fetch to be worth making.

    The first checks come early, since they also show how often the page changes.
    """
    return np.asarray(np.minimum(np.minimum(_DUE_AT_FIRST * 2**checks, _DUE) / rate, 90 * DAY))
