"""A made-up web, with values that no crawler can see. docs/policy.md lists what it assumes."""

import math
import random
from dataclasses import dataclass

import numpy as np

HOUR, DAY = 3600.0, 86_400.0
TOPICS, SEEDS, FARMS = 20, 10, 9
PLATFORM_SHARE, SPAMMED_SHARE = 0.1, 0.02
# The share of pages, and their mean time between changes.
CHANGES = {math.inf: 0.3, 90 * DAY: 0.2, 30 * DAY: 0.2, 7 * DAY: 0.15, DAY: 0.1, HOUR: 0.05}
DEAD_AT_START, MEAN_LIFE, OUTAGES = 0.03, 365 * DAY, 0.01


@dataclass(frozen=True)
class Answer:
    status: int
    links: list[str]
    changed: bool = False


class Web:
    """Its structure, which no crawl changes. Farms are endless, and made up as they are asked."""

    def __init__(self, pages: int, seed: int, spammed: float = SPAMMED_SHARE) -> None:
        self.size, self.seed = pages, seed
        chance = np.random.default_rng(seed)
        self._make_sites(chance)
        sites = len(self.homes)
        is_home = self.homes[self.site] == np.arange(pages)
        # Links follow appeal. Value is appeal times as much again that no link shows.
        appeal = chance.lognormal(0, 1, sites)[self.site] * (1 + chance.pareto(1.5, pages))
        appeal[is_home] *= 5
        self.value = appeal * chance.lognormal(0, 1, pages)
        self.topic = _mostly(chance, self.site, 0.8, lambda n: chance.integers(TOPICS, size=n))
        periods, shares = list(CHANGES), list(CHANGES.values())
        period = _mostly(chance, self.site, 0.5, lambda n: chance.choice(periods, n, p=shares))
        self.period = period * chance.lognormal(0, 0.5, pages)
        self.dies_at = chance.exponential(MEAN_LIFE, pages)
        self.dies_at[chance.random(pages) < DEAD_AT_START] = -1
        self.dies_at[is_home] = math.inf
        self._make_links(chance, appeal)
        self.spammed = chance.random(pages) < spammed
        best_known = self.homes[np.argsort(-appeal[self.homes])[: max(sites // 10, SEEDS)]]
        self.seeds = [self.urls[page] for page in chance.choice(best_known, SEEDS, replace=False)]
        words = random.Random(seed)
        lexicon = ["".join(words.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(5000)]
        self._vocabulary = [
            words.sample(lexicon, 40) * 5 + lexicon[:200] for _ in range(TOPICS + 1)
        ]

    def _make_sites(self, chance: np.random.Generator) -> None:
        sizes = np.minimum(10 * (1 + chance.pareto(1.1, self.size // 10)), self.size // 20)
        starts = np.cumsum(sizes.astype(int)) - int(sizes[0])
        self.homes = starts[starts < self.size]
        self.site = np.searchsorted(self.homes, np.arange(self.size), "right") - 1
        self.sizes = np.bincount(self.site)
        on_platform = (chance.random(len(self.homes)) < PLATFORM_SHARE) & (self.sizes < 100)
        hosts = [
            f"s{site}.blogs.test" if blog else f"s{site}.test"
            for site, blog in enumerate(on_platform)
        ]
        self.urls = [f"http://{hosts[site]}/{page}" for page, site in enumerate(self.site.tolist())]

    def _make_links(self, chance: np.random.Generator, appeal: np.ndarray) -> None:
        pages = np.arange(self.size)
        home = self.homes[self.site]
        parent = home + np.maximum(pages - home - 1, 0) // 8

        def origins(scale: float) -> np.ndarray:
            counts = np.minimum(scale * chance.pareto(2, self.size) + chance.random(self.size), 300)
            return np.repeat(pages, counts.astype(int))

        inside, outside = origins(6), origins(2)
        on_topic = chance.random(len(outside)) < 0.7
        alike, anywhere = outside[on_topic], outside[~on_topic]
        pairs = [
            (pages, home),
            (pages, parent),
            (parent, pages),
            (chance.integers(self.size, size=len(self.homes)), self.homes),
            (inside, _draw(chance, appeal, self.site, inside)),
            (alike, _draw(chance, appeal, self.topic, alike)),
            (anywhere, _draw(chance, appeal, np.zeros(self.size, int), anywhere)),
        ]
        origin, target = (np.concatenate(ends) for ends in zip(*pairs, strict=True))
        self._targets = target[np.argsort(origin + chance.random(len(origin)))]
        self._ends = np.concatenate([[0], np.cumsum(np.bincount(origin))])

    def backlinks(self) -> np.ndarray:
        return np.bincount(self._targets)

    def words_of(self, topic: int) -> str:
        return " ".join(self._vocabulary[topic][:5])

    def page_of(self, url: str) -> int | None:
        """None for a farm's page."""
        return None if "farm" in url else int(url.rpartition("/")[2])

    def links(self, url: str) -> list[str]:
        page = self.page_of(url)
        if page is None:
            return self._farm_links(url)
        targets = self._targets[self._ends[page] : self._ends[page + 1]].tolist()
        links = [self.urls[target] for target in targets]
        return [*links, _farm_url(page % FARMS, page % 7)] if self.spammed[page] else links

    def _farm_links(self, url: str) -> list[str]:
        chance = random.Random(url)
        farm = int(url.partition("farm")[2][0])
        return [
            *(_farm_url(farm, chance.getrandbits(40)) for _ in range(10)),
            *(f"{url.rpartition('/')[0]}/{chance.getrandbits(40)}" for _ in range(3)),
            _farm_url((farm + 1) % FARMS, 0),
            chance.choice(self.seeds),
        ]

    def next_change(self, page: int, now: float) -> float:
        """A Poisson process, drawn a period at a time so that every crawler meets the same one."""
        period = float(self.period[page])
        if period == math.inf:
            return math.inf
        number = int(now // period)
        while True:
            chance, at = random.Random(hash((self.seed, page, number))), number
            while (at := at + chance.expovariate(1)) < number + 1:
                if at * period > now:
                    return at * period
            number += 1

    def is_down(self, page: int, attempt: int) -> bool:
        return random.Random(hash((self.seed, page, -int(attempt), 0))).random() < OUTAGES

    def is_copy(self, url: str) -> bool:
        """Half of the pages of a farm on one host repeat another."""
        return "//farm" in url and url[-1] in "02468"

    def text(self, url: str, version: int) -> str:
        page = self.page_of(url)
        vocabulary = self._vocabulary[TOPICS if page is None else self.topic[page]]
        return " ".join(random.Random(f"{url} {version}").choices(vocabulary, k=120))

    def address(self, url: str) -> str:
        host = url.split("/")[2]
        if "farm" in host:
            return f"198.51.100.{host.partition('farm')[2][0]}"
        return f"203.0.113.{0 if 'blogs' in host else 1 + int(host[1:-5]) % 250}"


def _farm_url(farm: int, number: int) -> str:
    """A third each have endless hosts, endless domains, and endless pages on one host."""
    host = (f"h{number}.farm{farm}", f"d{number}-farm{farm}", f"farm{farm}")[farm % 3]
    return f"http://{host}.test/{number}"


def _mostly(chance, site, share, draw):
    """For each page: its site's draw, or else one of its own."""
    return np.where(chance.random(len(site)) < share, draw(site[-1] + 1)[site], draw(len(site)))


def _draw(chance, appeal, groups, origins):
    """For each origin a page of the same group, in proportion to appeal."""
    order = np.argsort(groups, kind="stable")
    totals = np.bincount(groups, appeal)
    group = groups[origins]
    points = np.cumsum(totals)[group] - totals[group] * chance.random(len(origins))
    return order[np.minimum(np.searchsorted(np.cumsum(appeal[order]), points), len(order) - 1)]


class Copies:
    """One crawler's copies of the pages, and how long they were out of date."""

    def __init__(self, web: Web, judged_from: float = 0.0) -> None:
        self.web, self._judged_from = web, judged_from
        self._tries = np.zeros(web.size, int)
        self.fetches = self.on_farms = 0
        self.held = np.zeros(web.size, bool)
        self.versions = np.zeros(web.size, int)
        self._stale_from = np.where(web.dies_at < 0, math.inf, 0.0)
        self._stale_for = np.zeros(web.size)

    def fetch(self, url: str, now: float, *, may_fail: bool = True) -> Answer:
        web, page = self.web, self.web.page_of(url)
        self.fetches += 1
        if page is None:
            self.on_farms += 1
            return Answer(200, web.links(url))
        self._tries[page] += 1
        if may_fail and web.is_down(page, self._tries[page]):
            return Answer(503, [])
        changed = bool(self._stale_from[page] <= now)
        self._stale_for[page] += max(now - max(self._stale_from[page], self._judged_from), 0)
        if web.dies_at[page] <= now:
            self._stale_from[page] = math.inf
            return Answer(404, [])
        self._stale_from[page] = min(web.next_change(page, now), web.dies_at[page])
        self.held[page] = True
        self.versions[page] += changed
        return Answer(200, web.links(url), changed)

    def value(self) -> float:
        """The share of the live web's value that was fetched."""
        return self.web.value[self.held].sum() / self.web.value[self.web.dies_at > 0].sum()

    def staleness(self, now: float, among: np.ndarray) -> float:
        """The value-weighted share of the time for which a copy was missing or out of date."""
        open_ended = np.maximum(now - np.maximum(self._stale_from, self._judged_from), 0)
        shares = (self._stale_for + open_ended) / (now - self._judged_from)
        among = among & (self.web.dies_at > 0)
        return float(np.average(shares[among], weights=self.web.value[among]))
