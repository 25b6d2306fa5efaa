"""The rate loop, against a made-up downloader on a virtual clock."""

import math
import random
from dataclasses import dataclass, field

import pytest

from crawler.conf.policy_settings import PolicyRules
from crawler.policy.target_rate import Meter, next_threshold
from crawler.store.values.policy import Paces
from tests.policy.driver import START, Crawl, page, site

TICK = 0.1


@dataclass
class Downloader:
    """It sends what is due as fast as its bandwidth allows, and notes when each request left."""

    workers: list
    every: float = 1.0
    """Seconds between calls to the policy."""
    latency: float = 0.3
    bandwidth: float = math.inf
    cost: object = lambda _: 1
    """In requests."""
    ticks: int = 0
    credit: float = 0.0
    queue: list = field(default_factory=list)
    in_flight: list = field(default_factory=list)
    sent: list = field(default_factory=list)

    def run(self, seconds):
        """Returns the rate in each two seconds."""
        began = self.ticks
        for _ in range(round(seconds / TICK)):
            now, period = START + self.ticks * TICK, round(self.every / TICK)
            if self.ticks % period == 0:
                self.commit(self.workers[self.ticks // period % len(self.workers)], now)
            self.send(now)
            self.ticks += 1
        return [sum(self.sent[at : at + 20]) / 2 for at in range(began, self.ticks, 20)]

    def commit(self, crawl, now):
        back = [url for at, url in self.in_flight if at <= now]
        self.in_flight = [(at, url) for at, url in self.in_flight if at > now]
        crawl.now = now
        crawl.observe(*(page(u, self.links(u), requests=self.cost(u)) for u in back), after=0)
        crawl.select()
        self.queue += crawl.last.picks

    def links(self, url):
        root, _, number = url.rpartition("/")
        return [f"{root}/{3 * int(number) + n}" for n in (1, 2, 3)]

    def send(self, now):
        self.credit = min(self.credit, 1) + self.bandwidth * TICK
        self.sent.append(0)
        while self.queue and self.queue[0].not_before < now + TICK and self.credit >= 1:
            url = self.queue.pop(0).url
            self.credit -= self.cost(url)
            self.sent[-1] += self.cost(url)
            self.in_flight.append((now + self.latency, url))


def crawl_at(db, rate, sites=40):
    return Crawl(db, [site(f"s{n}", 1)[0] for n in range(sites)], PolicyRules(target_rate=rate))


def steady(rates, target):
    return rates == pytest.approx([target] * len(rates), rel=0.1)


def test_requests_leave_at_the_target_rate_within_seconds(db):
    assert steady(Downloader([crawl_at(db, 10)]).run(10)[1:], 10)


def test_workers_share_one_rate_and_one_that_joins_adds_no_burst(db):
    first = crawl_at(db, 10)
    downloader = Downloader([first], every=0.5)
    rates = downloader.run(2)
    joining = Crawl(db, first.seeds, first.rules)
    downloader.workers.append(joining)
    assert steady(rates + downloader.run(4), 10)


@pytest.mark.parametrize(
    "calls",
    [
        [at + late for at in range(60) for late in (0, -0.8)],
        [at + late for at in range(0, 60, 2) for late in (0, 0.01, 0.02)],
        [*range(30), *range(-3600, -3570)],
    ],
    ids=["clocks that differ", "calls in bursts", "a clock that is set back"],
)
def test_the_meter_keeps_the_rate_however_it_is_called(calls):
    meter = Meter()
    slots = [meter.spend(10) for at in calls for _ in range(meter.allowance(10, START + at, 0))]
    assert len(slots) == pytest.approx(600, rel=0.03)


def test_the_threshold_comes_to_rest_without_overshooting_and_falls_with_supply():
    threshold, path = 1.0, []
    for _ in range(8):
        threshold = next_threshold(threshold, [90, 80, 70, 60, 50, 40], 2)
        path.append(threshold)
    assert path == sorted(path)
    assert 39 < threshold <= 40
    assert next_threshold(threshold, [50, 0.3, 0.2], 2) <= 0.3


def test_urls_that_never_come_back_hold_up_the_rest_only_for_seconds(db):
    crawl, sizes = crawl_at(db, 4), []
    for _ in range(11):
        sizes.append(len(crawl.select()))
        crawl.now += 1
    assert sum(sizes[:8]) < 3 * 4
    assert sum(sizes[8:]) >= 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "every", "latency"), [(5, 1, 0.1), (50, 0.2, 0.1), (20, 2, 0.5), (20, 1, 4)]
)
def test_the_rate_holds_without_oscillating(db, rate, every, latency):
    rates = Downloader([crawl_at(db, rate, 100)], every, latency).run(26)
    assert steady(rates[3:], rate), rates


@pytest.mark.slow
def test_a_rate_of_less_than_one_a_second_holds_too(db):
    assert sum(Downloader([crawl_at(db, 0.2)]).run(100)) * 2 == pytest.approx(20, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("costs", [(0, 1), (1, 2)])
def test_urls_that_cost_no_request_or_several_are_made_up_for(db, costs):
    downloader = Downloader([crawl_at(db, 50, 100)], cost=lambda u: random.Random(u).choice(costs))
    rates = downloader.run(24)[3:]
    assert steady([sum(rates[at : at + 3]) / 3 for at in (0, 3, 6)], 50), rates


@pytest.mark.slow
def test_the_rate_recovers_when_bandwidth_does_and_nothing_piles_up_meanwhile(db):
    downloader = Downloader([crawl_at(db, 20)])
    downloader.run(6)
    downloader.bandwidth = 5
    assert steady(downloader.run(30), 5)
    assert len(downloader.queue) < 4 * 20
    downloader.bandwidth = math.inf
    rates = downloader.run(14)
    assert steady(rates[2:], 20), rates


@pytest.mark.slow
def test_the_rate_recovers_when_supply_does_and_lost_time_is_not_made_up(db):
    crawl = crawl_at(db, 30, sites=5)
    downloader = Downloader([crawl])
    downloader.run(10)
    crawl.paces = Paces(host=lambda _: 10.0)
    assert max(downloader.run(10)[2:]) <= 5
    crawl.paces = Paces()
    rates = downloader.run(10)
    assert steady(rates, 30), rates
