"""A set of measurements, reduced to its quantiles and the URLs at its ends."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isfinite
from operator import itemgetter

STEPS = 20
EXAMPLES = 2
MAX_URL_LENGTH = 500


@dataclass(frozen=True)
class Spread:
    count: int
    quantiles: list[float]
    """The least value, then every 5%, up to the greatest."""
    low: list[str]
    high: list[str]

    @classmethod
    def of(cls, values: Sequence[tuple[float, str]]) -> "Spread | None":
        """From (value, URL) pairs; None if there are none."""
        ordered = sorted((pair for pair in values if isfinite(pair[0])), key=itemgetter(0))
        if not ordered:
            return None
        last = len(ordered) - 1
        return cls(
            len(ordered),
            [_short(ordered[round(last * step / STEPS)][0]) for step in range(STEPS + 1)],
            few(url for _, url in ordered),
            few(url for _, url in reversed(ordered)),
        )

    def at(self, share: float) -> float:
        """The nearest kept quantile: `at(0.95)`."""
        return self.quantiles[round(share * STEPS)]

    @property
    def median(self) -> float:
        return self.at(0.5)


def few(urls: Iterable[str]) -> list[str]:
    """The first different ones."""
    return [url[:MAX_URL_LENGTH] for url in dict.fromkeys(islice(urls, 50)) if url][:EXAMPLES]


def _short(value: float) -> float:
    return int(value) if value == int(value) and abs(value) < 1e15 else float(f"{value:.6g}")
