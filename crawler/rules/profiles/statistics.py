"""The one-sided significance tests behind the drift gates."""

from collections.abc import Mapping, Sequence
from math import atan, cos, erfc, exp, lgamma, pi, sin, sqrt


def normal_tail(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def student_tail(t: float, freedom: float) -> float:
    """Abramowitz and Stegun 26.7.3 and 26.7.4. Capping the freedom errs towards passing."""
    degrees = max(1, min(int(freedom), 200))
    angle = atan(t / sqrt(degrees))
    odd = degrees % 2
    term, total = cos(angle) if odd else 1.0, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    within = (angle + sin(angle) * total) * 2 / pi if odd else sin(angle) * total
    return max(0.0, (1 - within) / 2)


def share_rose(before: float, of_before: float, now: float, of_now: float) -> float:
    """Fisher's exact test, mid-p, that `now` of `of_now` is more than `before` of `of_before`."""
    old, new = round(of_before), round(of_now)
    hits = min(round(now), new)
    marked = hits + min(round(before), old)
    if not (old and new) or hits * (old + new) <= marked * new:
        return 1.0
    term = exp(_ways(new, hits) + _ways(old, marked - hits) - _ways(old + new, marked))
    total = term / 2
    for k in range(hits, min(new, marked)):
        term *= (new - k) * (marked - k) / ((k + 1) * (old - marked + k + 1))
        total += term
        if term <= total * 1e-9:
            break
    return total


def _ways(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def count_fell(before: int, now: int, churn: float) -> float:
    """The chance of such a fall, if a share `churn` of the rows goes and as many come."""
    return normal_tail((before - now) / sqrt(2 * churn * before)) if before else 1.0


def distributions_differ(distance: float, before: float, now: float) -> float:
    """Smirnov's tail for the greatest gap between two samples' distribution functions."""
    return exp(-2 * max(distance, 0) ** 2 * before * now / (before + now))


def mean_rose(
    before: Sequence[float], of_before: float, now: Sequence[float], of_now: float
) -> float:
    """Student's test, on two samples known by their inner quantiles and their sizes."""
    if min(of_before, of_now) < 2:
        return 1.0
    means = [sum(points) / len(points) for points in (before, now)]
    squares = sum(
        sum((point - mean) ** 2 for point in points) / len(points) * size
        for points, mean, size in zip((before, now), means, (of_before, of_now), strict=True)
    )
    freedom = of_before + of_now - 2
    # Inner quantiles leave out the tails, which hold a quarter of a normal variance.
    variance = max(squares / freedom * 4 / 3, 1e-4)
    error = sqrt(variance * (1 / of_before + 1 / of_now))
    return student_tail((means[1] - means[0]) / error, freedom)


def design_effect(rows: Mapping[int, int], traits: Sequence[Mapping[int, int]]) -> float:
    """By how much pages vary more than independent rows would (Kish), given counts by page.

    It is 1 unless the pages differ beyond chance, since a few pages give a noisy estimate.
    """
    pages, total = len(rows), sum(rows.values())
    observed = expected = 0.0
    for marked in traits:
        share = sum(marked.values()) / total if total else 0
        if 0 < share < 1:
            observed += sum((marked.get(page, 0) - share * n) ** 2 for page, n in rows.items())
            expected += total * share * (1 - share)
    if pages < 2 or not expected:
        return 1.0
    effect = observed / expected * pages / (pages - 1)
    if effect < 1 + 3 * sqrt(2 / (pages - 1)):
        return 1.0
    return min(effect, sum(n * n for n in rows.values()) / total)
