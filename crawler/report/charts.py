"""The geometry of the report's charts, in percent, so that they fit any screen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

_MAX_LABELS = 5
_MIN_BARS = 10
_UNITS = ("B", "KiB", "MiB", "GiB")


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    height: float
    height_before: float
    title: str
    label: str
    """Its lower edge; empty where labels would crowd."""


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    title: str
    passed: bool
    marked: bool
    """The extractor changed before this run."""


@dataclass(frozen=True)
class LineChart:
    name: str
    latest: str
    top: str
    points: list[Point]


def histogram(now: Mapping[int, int], before: Mapping[int, int]) -> list[Bar]:
    """Makes bars of counts by size class. Each side is scaled to its total, so shapes compare."""
    if not now:
        return []
    low, high = min([*now, *before]), max([*now, *before])
    margin = max(1, (_MIN_BARS - (high - low)) // 2)
    classes = range(max(0, low - margin) // 2 * 2, high + margin + 1)
    total, total_before = sum(now.values()), sum(before.values()) or 1
    peak = max(max(now.values()) / total, max(before.values(), default=0) / total_before)
    width, every = 100 / len(classes), 2 * -(-len(classes) // (2 * _MAX_LABELS))
    return [
        Bar(
            round(n * width, 2),
            round(width * 0.92, 2),
            _visible(now.get(each, 0) / total / peak),
            _visible(before.get(each, 0) / total_before / peak),
            f"{_edge(each)} to {_edge(each + 1)}: {now.get(each, 0):,}"
            + (f" (baseline {before.get(each, 0):,})" if before else ""),
            "" if n % every else _edge(each),
        )
        for n, each in enumerate(classes)
    ]


@dataclass(frozen=True)
class DataPoint:
    when: str
    value: float
    passed: bool = True
    marked: bool = False


def line(name: str, readings: Sequence[DataPoint], show: Callable[[float], str]) -> LineChart:
    """The scale starts at zero, so that a small change looks small."""
    top = max(reading.value for reading in readings)
    points = [
        Point(
            round(100 * (n + 0.5) / len(readings), 2),
            round(100 - 100 * each.value / (top or 1), 2),
            f"{each.when}: {show(each.value)}",
            each.passed,
            each.marked,
        )
        for n, each in enumerate(readings)
    ]
    return LineChart(name, show(readings[-1].value), show(top), points)


def _visible(share: float) -> float:
    return round(max(1.5, 100 * share), 2) if share else 0


def _edge(of_class: int) -> str:
    unit = min(of_class // 20, len(_UNITS) - 1)
    return f"{2 ** (of_class / 2 - 10 * unit):.3g} {_UNITS[unit]}" if of_class else "0 B"
