"""How a run stands while it is under way, and that in words."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crawler.base.terminal import count, printable
from crawler.base.times import span
from crawler.monitoring.host_waits import Wait

_MAX_NAMED = 4
_MAX_HOST = 40


@dataclass(frozen=True)
class Snapshot:
    """A run's counts, rate and waiting hosts at one moment."""

    pages: Mapping[str, int]
    """By outcome, across resumes."""
    queued: int
    rate: float
    waits: Sequence[Wait]

    @property
    def seconds_left(self) -> float | None:
        """How long what is queued now will take. Pages yet to be read may add to it."""
        if not self.queued or not self.rate:
            return None
        longest = max((wait.seconds for wait in self.waits if wait.known_end), default=0.0)
        return max(self.queued / self.rate, longest)

    def lines(self) -> list[str]:
        """Words it for the foot of a terminal."""
        named, others = self._waiting()
        width = max((len(_name(wait)) for wait in named), default=0)
        rows = [f"{_name(wait):<{width}}  {_how(wait)}" for wait in named] + others
        labels = ["Waiting", *[""] * len(rows)]
        return [self._totals(), *(f"  {labels[n]:<8}{row}" for n, row in enumerate(rows))]

    def line(self) -> str:
        """Words it as one line of a log."""
        named, others = self._waiting()
        waiting = "; ".join([f"{_name(wait)} ({_how(wait)})" for wait in named] + others)
        return self._totals() + (f" Waiting: {waiting}." if waiting else "")

    def _totals(self) -> str:
        done = count(sum(self.pages.values()), "URL")
        rate = f"{self.rate * 60:.1f} a minute" if 0 < self.rate < 0.1 else None
        left = f", about {span(seconds)} left" if (seconds := self.seconds_left) else ""
        return f"{done} done ({rate or f'{self.rate:.1f} a second'}), {self.queued:,} queued{left}."

    def _waiting(self) -> tuple[list[Wait], list[str]]:
        named = heapq.nlargest(_MAX_NAMED, self.waits, key=lambda wait: wait.seconds)
        rest = Counter(wait.why for wait in self.waits) - Counter(wait.why for wait in named)
        reasons = ", ".join(f"{number:,} {why}" for why, number in rest.most_common())
        return named, [f"and {rest.total():,} more: {reasons}"] if rest else []


def _name(wait: Wait) -> str:
    name = printable(wait.host)
    return name if len(name) <= _MAX_HOST else f"...{name[3 - _MAX_HOST :]}"


def _how(wait: Wait) -> str:
    return f"{wait.why}, {span(wait.seconds)} {'more' if wait.known_end else 'so far'}"
