"""Drives the policy over a web that is a function, on a virtual clock."""

import random
from dataclasses import dataclass

from crawler.outcomes import Outcome
from crawler.policy import insight
from crawler.policy.content import read_content
from crawler.policy.policy import Policy
from crawler.policy.rules import PolicyRules
from crawler.policy.values import Fetch, Paces

START = 1_800_000_000.0


def prose(seed, words=80, vocabulary="general"):
    chance = random.Random(str(seed))
    lexicon = random.Random(vocabulary)
    terms = ["".join(lexicon.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(60)]
    return " ".join(chance.choices(terms, k=words))


def page(url, links=(), text=None, outcome=Outcome.OK, topic="", language="en", **more):
    text = f"{url} {url[::-1]}" if text is None else text
    return Fetch(url, outcome, 200, read_content(text, list(links), language, topic), **more)


@dataclass
class Crawl:
    db: object
    seeds: list
    rules: PolicyRules = PolicyRules()  # noqa: RUF009
    now: float = START
    job: str = "job"
    paces: Paces = Paces()  # noqa: RUF009

    def __post_init__(self):
        self.policy = Policy(self.rules, self.job, self.now)
        self.policy.seed(self.db, self.seeds, self.now)
        self.fetched = []
        self.last = None

    def select(self, room=10_000):
        self.last = self.policy.select(self.db, self.now, room, self.paces)
        return [pick.url for pick in self.last.picks]

    def observe(self, *fetches, after=1.0):
        self.now += after
        self.policy.observe(self.db, fetches, self.now)

    def run(self, web, budget=1000, steps=500):
        """Until the budget is spent or nothing is worth fetching."""
        for _ in range(steps):
            urls = self.select(budget - len(self.fetched))
            self.fetched += urls
            self.observe(*map(web, urls))
            if self.last.exhausted or len(self.fetched) >= budget:
                break
        return self.fetched

    def explain(self, url):
        return insight.explain(self.db, url, self.rules, self.now)
