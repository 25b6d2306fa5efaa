"""Drives the policy over a web that is a function, on a virtual clock."""

import random
from dataclasses import dataclass, replace

from crawler.base.outcomes import Outcome
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import inspection
from crawler.policy.page_content import read_content
from crawler.policy.policy import Policy
from crawler.policy.progress import PolicyProgress
from crawler.store.values.policy import Fetch, Paces

START = 1_800_000_000.0
SEED = "http://seed.test/"


def prose(seed, words=80, vocabulary="general"):
    chance = random.Random(str(seed))
    lexicon = random.Random(vocabulary)
    terms = ["".join(lexicon.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(60)]
    return " ".join(chance.choices(terms, k=words))


def page(url, links=(), text=None, outcome=Outcome.OK, topic="", language="en", **more):
    text = f"{url} {url[::-1]}" if text is None else text
    return Fetch(url, outcome, 200, read_content(text, list(links), language, topic), **more)


def site(name, pages, first=0):
    return [f"http://{name}.test/{number}" for number in range(first, first + pages)]


def started(db, links, **rules):
    """A crawl that has fetched its one seed, which has these links."""
    crawl = Crawl(db, [SEED], PolicyRules(**rules))
    crawl.observe(page(SEED, links))
    return crawl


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
        return inspection.explain(self.db, url, self.now)

    def factor(self, url, rule):
        return self.explain(url).factors[rule]

    def weight(self, url):
        return self.explain(url).score.weight

    def knows(self, url):
        return self.explain(url) is not None

    def again(self, rules=None, after=0.0):
        """Another run, or another worker, on the same database."""
        return replace(self, rules=rules or self.rules, now=self.now + after)

    @property
    def progress(self):
        return PolicyProgress.load(self.db, self.policy.graph)
