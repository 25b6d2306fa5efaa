"""The feedback loops that make requests for pages leave at the target rate.

The threshold is moved so that a few seconds' worth of URLs lie above it. The meter lets those out
evenly, corrects for URLs that cost no request or several, and holds back while they queue up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

RESERVE = 3.0
"""How many batches the threshold aims to keep above it."""

_MAX_STEP, _STEP_MEMORY = 3.0, 20.0
_SKEW = 30.0
# Seconds: for a batch to reach the frontier, and of requests that may wait there overdue.
_LEAD, _QUEUE = 0.75, 1.0
_MEMORY = 2.0
_MIN_COST = 0.1


@dataclass(slots=True)
class Meter:
    at: float | None = None
    paid_until: float = 0.0
    """The time up to which requests have been handed out."""
    step: float = 1.0
    """The longest time between calls, of late."""
    expected: float = 0.0
    requests: float = 0.0
    """What URLs have cost, against the one request each that was `expected`. Both fade."""
    quickest: float | None = None
    """The least time in which a URL has come back, which is no sign of a queue."""

    def came_back(self, expected: int, requests: int, quickest: float | None) -> None:
        self.expected += expected
        self.requests += requests
        if quickest is not None:
            self.quickest = quickest if self.quickest is None else min(self.quickest, quickest)

    def allowance(self, rate: float, now: float, unanswered: int) -> int:
        """How many URLs to hand out now. Time that went unused is not made up for."""
        if self.at is not None and now < self.at - _SKEW:  # the clock has been set back
            self.at, self.paid_until = None, now
        if self.at is not None:
            # A worker may have read its clock before another's turn.
            now = max(now, self.at)
            elapsed = min(now - self.at, _MAX_STEP)
            self.step = max(elapsed, self.step * math.exp(-elapsed / _STEP_MEMORY))
            # At a low rate it takes longer to see enough URLs.
            fade = math.exp(-elapsed / max(_MEMORY, 50 / rate))
            self.expected, self.requests = self.expected * fade, self.requests * fade
        self.at = now
        gap, ahead = self.gap(rate), max(1.0, self.step) + _LEAD
        self.paid_until = max(self.paid_until, now)
        due = (now + ahead - self.paid_until) / gap
        queue = (ahead + _QUEUE + (self.quickest or 0.0)) / gap - unanswered
        return max(0, math.ceil(min(due, queue) - 1e-9))

    def gap(self, rate: float) -> float:
        return max(_MIN_COST, (self.requests + 3) / (self.expected + 3)) / rate

    def spend(self, rate: float) -> float:
        """The time at which the next URL should leave."""
        slot, self.paid_until = self.paid_until, self.paid_until + self.gap(rate)
        return slot


def next_threshold(threshold: float, weights: Sequence[float], needed: int) -> float:
    """`weights` are those of the reserve, best first, and `needed` of them must lie above it.

    Each step closes half of the gap to the reserve's least weight, on a log scale, so it cannot
    overshoot. It drops at once as far as it must, so a fall in supply costs no requests.
    """
    if not weights:
        return threshold
    aim = weights[-1]
    moved = math.sqrt(min(threshold, weights[0]) * aim) if threshold else aim
    return min(moved, weights[:needed][-1])
