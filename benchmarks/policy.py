"""Measures the crawl policy: against other crawlers, with each rule off, and its iterator.

    python benchmarks/policy.py [compare] [ablate] [iterator] [--pages N] [--seeds 1 2]

The simulation drives the real policy and its SQL on a virtual clock, over policy_web.py.
"""

import argparse
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from statistics import mean

import numpy as np
from policy_crawlers import BreadthFirst, Mannerly, Nutch, RandomSample
from policy_iterator import measure_iterator
from policy_web import DAY, Copies, Web

from crawler.conf.policy_settings import STRENGTHS

# The policy's constants were chosen on seeds 1 to 9. No figure is reported from those.
REPORTING_SEEDS = [101, 102, 103]
BUDGET = 0.1
HEAVY_SPAM = 0.2
DAYS, UNJUDGED_DAYS, TURNS_A_DAY = 40, 10, 4
DAILY_IF_CLOSED, DAILY_IF_OPEN = 0.1, 0.05
NUTCH_FIRST_INTERVALS = [2 * DAY, 5 * DAY, 10 * DAY, 30 * DAY]

Figures = dict[str, float]


def explore(web: Web, make: Callable, go_on: bool = True) -> Figures:
    """From the seeds, on a tenth as many fetches as there are pages; and then on for weeks."""
    copies = Copies(web, UNJUDGED_DAYS * DAY)
    crawler, budget = make(copies), int(web.size * BUDGET)
    crawler.start(web.seeds)
    crawler.spend(budget, 0.0)
    figures = {"value": copies.value(), "farms": copies.on_farms / copies.fetches}
    if go_on:
        if isinstance(crawler, Mannerly):
            crawler.run_on()
        _run_for_weeks(crawler, budget * DAILY_IF_OPEN)
        figures["farms, 40 days"] = copies.on_farms / copies.fetches
        figures["stale, whole web"] = copies.staleness(DAYS * DAY, np.ones(web.size, bool))
    return figures


def refresh(web: Web, make: Callable) -> Figures:
    """Every crawler keeps the same collection fresh, so that only recrawling is compared."""
    copies = Copies(web, UNJUDGED_DAYS * DAY)
    crawler, collection = make(copies), _collection(web)
    crawler.adopt(collection)
    _run_for_weeks(crawler, len(collection) * DAILY_IF_CLOSED)
    return {"stale, collection": copies.staleness(DAYS * DAY, copies.held)}


def _collection(web: Web) -> list[str]:
    """The live, honest pages nearest to the seeds."""
    queue, known, found = deque(web.seeds), set(web.seeds), []
    while len(found) < web.size * BUDGET:
        url = queue.popleft()
        page = web.page_of(url)
        if page is not None and web.dies_at[page] > 0:
            found.append(url)
            fresh = [link for link in dict.fromkeys(web.links(url)) if link not in known]
            known.update(fresh)
            queue.extend(fresh)
    return found


def _run_for_weeks(crawler: object, a_day: float) -> None:
    for turn in range(1, DAYS * TURNS_A_DAY):
        crawler.spend(round(a_day / TURNS_A_DAY), turn * DAY / TURNS_A_DAY)


def both(web: Web, make: Callable) -> Figures:
    return explore(web, make) | refresh(web, make)


def best_nutch(web: Web) -> Figures:
    """For each figure, the first interval that suits it best."""
    tries = [both(web, partial(Nutch, first_interval=first)) for first in NUTCH_FIRST_INTERVALS]
    return {name: (max if name == "value" else min)(t[name] for t in tries) for name in tries[0]}


def ceiling(web: Web, merit: np.ndarray) -> float:
    """The value of the best live pages by `merit`, with no fetch spent on finding them."""
    live = web.dies_at > 0
    best = np.argsort(-merit[live])[: int(web.size * BUDGET)]
    return web.value[live][best].sum() / web.value[live].sum()


def on_topic(web: Web, topic: str) -> float:
    """The share of the pages fetched that are about the first topic."""
    copies = Copies(web)
    crawler = Mannerly(copies, topic=topic)
    crawler.start(web.seeds)
    crawler.spend(int(web.size * BUDGET), 0.0)
    return float(np.mean(web.topic[copies.held] == 0))


def compare(pages: int, seeds: list[int]) -> None:
    results, bounds = defaultdict(list), defaultdict(list)
    for seed in seeds:
        web, clean, spammed = Web(pages, seed), Web(pages, seed, 0), Web(pages, seed, HEAVY_SPAM)
        bounds["every link"].append(ceiling(web, web.backlinks()))
        bounds["every value"].append(ceiling(web, web.value))
        makers = {"breadth-first": BreadthFirst, "random": RandomSample, "Nutch": Nutch}
        for name, make in {**makers, "Mannerly": Mannerly}.items():
            figures = best_nutch(web) if make is Nutch else both(web, make)
            figures["value, no farms"] = explore(clean, make, go_on=False)["value"]
            for figure, x in explore(spammed, make, go_on=False).items():
                figures[f"{figure}, heavy spam"] = x
            results[name].append(figures)
            _print_step(seed, name, figures)
    _print_table(results, lambda name, figure: f"{mean(r[figure] for r in results[name]):.1%}")
    for figure, other in (
        ("value", "breadth-first"),
        ("value, no farms", "breadth-first"),
        ("value, heavy spam", "breadth-first"),
        ("stale, collection", "Nutch"),
        ("stale, whole web", "Nutch"),
    ):
        pairs = zip(results["Mannerly"], results[other], strict=True)
        ratios = [ours[figure] / theirs[figure] for ours, theirs in pairs]
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
        print(f"{figure}: {mean(ratios):.2f} of {other}'s ({each})")
    for known, values in bounds.items():
        print(f"value for a crawler that knew {known} beforehand: {mean(values):.1%}")


def ablate(pages: int, seeds: list[int]) -> None:
    """Each figure's change in points, with its standard error over the seeds."""
    variants = {
        "nothing": {},
        **{rule: {"strengths": {rule: 0}} for rule in STRENGTHS if rule != "topic"},
    }
    results, topical = defaultdict(list), []
    for seed in seeds:
        web = Web(pages, seed)
        topical.append((on_topic(web, web.words_of(0)), on_topic(web, "")))
        for name, settings in variants.items():
            results[name].append(both(web, partial(Mannerly, **settings)))
            _print_step(seed, name, results[name][-1])

    def cell(name: str, figure: str) -> str:
        full, off = (np.array([r[figure] for r in results[n]]) * 100 for n in ("nothing", name))
        if name == "nothing":
            return f"{full.mean():.1f}%"
        error = (off - full).std(ddof=min(1, len(seeds) - 1)) / len(seeds) ** 0.5
        return f"{(off - full).mean():+.1f} ± {error:.1f}"

    _print_table(results, cell)
    print("on topic: {:.1%} with five of its words, {:.1%} without".format(*np.mean(topical, 0)))


def _print_step(seed: int, name: str, figures: Figures) -> None:
    print(seed, name, {key: round(float(x), 4) for key, x in figures.items()}, flush=True)


def _print_table(results: dict[str, list[Figures]], cell: Callable[[str, str], str]) -> None:
    figures = list(next(iter(results.values()))[0])
    print("| |", " | ".join(figures), "|")
    print("|---" * (1 + len(figures)) + "|")
    for name in results:
        print(f"| {name} |", " | ".join(cell(name, figure) for figure in figures), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["compare", "ablate", "iterator"])
    parser.add_argument("--pages", type=int, help="200,000 to compare, and 20,000 to ablate")
    parser.add_argument("--seeds", type=int, nargs="+", default=REPORTING_SEEDS)
    parser.add_argument("--urls", type=int, nargs="+", default=[1_000_000, 10_000_000])
    options = parser.parse_args()
    parts = {
        "compare": lambda: compare(options.pages or 200_000, options.seeds),
        "ablate": lambda: ablate(options.pages or 20_000, options.seeds),
        "iterator": lambda: measure_iterator(options.urls),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part {unknown.pop()!r}: choose from {', '.join(parts)}")
    for part in options.parts:
        parts[part]()


if __name__ == "__main__":
    main()
