"""Whether a set of measurements has moved by some factor, told from its quantiles."""

from bisect import bisect_left
from dataclasses import dataclass
from math import log

from crawler.rules.profiles.quantiles import Spread
from crawler.rules.profiles.statistics import distributions_differ, mean_rose

# A part of the values counts as moved when it is this large, and has gone `factor ** _FAR`.
_PART = 0.2
_FAR = 4
# No choice of pages explains a median that moves by this factor.
_TYPO = 30


@dataclass(frozen=True)
class Shift:
    chance: float
    part: float | None = None
    """The share of the values that moved, if the rest stayed."""


def shift(
    before: Spread, now: Spread, factor: float, *, up: bool, clustering: float = 1
) -> Shift | None:
    """A move in magnitude: of every quartile by `factor`, or of a part by far more."""
    (old, old_size), (new, new_size) = _logs(before, up), _logs(now, up)
    if min(len(old), len(new)) < 4:
        return None
    step = log(factor)
    moves = [new[len(new) * q // 4] - old[len(old) * q // 4] for q in (1, 2, 3)]
    # The outer quartiles need go only half way: they are there to rule out a median that
    # hops across the gap between two kinds of value.
    all_moved = moves[1] >= step and min(moves) >= step / 2
    part = _gap(old, new, step * _FAR)
    if not all_moved and part < _PART:
        return None
    if moves[1] >= log(_TYPO):
        clustering = min(clustering, 1)
    old_size, new_size = old_size / clustering, new_size / clustering
    # The first is the stronger when all values move, the second when a part does.
    chance = 2 * min(
        mean_rose(old, old_size, new, new_size),
        distributions_differ(_gap(old, new, 0), old_size, new_size),
    )
    return Shift(chance, None if all_moved else part)


def _logs(spread: Spread, up: bool) -> tuple[list[float], float]:
    """The inner quantiles and how many values they stand for. Zero has no magnitude."""
    inner = spread.quantiles[1:-1]
    logs = sorted(log(abs(value)) * (1 if up else -1) for value in inner if value)
    return logs, spread.count * len(logs) / len(inner)


def _gap(old: list[float], new: list[float], step: float) -> float:
    """The least share of the values that must have risen by more than `step`."""
    return max(
        bisect_left(old, point - step) / len(old) - bisect_left(new, point) / len(new)
        for point in new
    )
