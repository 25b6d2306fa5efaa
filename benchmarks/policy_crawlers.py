"""The crawlers that the simulation compares. Each is told to spend some fetches at some time."""

import heapq
import random
from collections import deque

from policy_web import DAY, Answer, Copies
from sqlalchemy import create_engine

from crawler.base.outcomes import Outcome, outcome_of_status
from crawler.conf.policy_settings import PolicyRules
from crawler.policy.page_content import read_content
from crawler.policy.policy import Policy
from crawler.store.db.migrations import migrate
from crawler.store.values.policy import Fetch

EPOCH = 1_800_000_000.0


class Baseline:
    """None of them fetches a page again once it has answered 404."""

    def __init__(self, copies: Copies) -> None:
        self.copies = copies
        self._known: set[str] = set()
        self._closed = False

    def start(self, seeds: list[str]) -> None:
        self._meet(seeds, 0.0)

    def adopt(self, collection: list[str]) -> None:
        """Begins with a fresh copy of each of these, and follows no link out of them."""
        self._closed = True
        for url in collection:
            self.put_back(url, self.copies.fetch(url, 0.0, may_fail=False), 0.0)

    def spend(self, fetches: int, now: float) -> None:
        for _ in range(fetches):
            url = self.take()
            answer = self.copies.fetch(url, now)
            if not self._closed:
                self._meet(answer.links, now)
            if answer.status != 404:
                self.put_back(url, answer, now)

    def _meet(self, urls: list[str], now: float) -> None:
        for url in urls:
            if url not in self._known:
                self._known.add(url)
                self.add(url, now)


class BreadthFirst(Baseline):
    """New URLs in the order found. When there are none, the known ones in turn."""

    def __init__(self, copies: Copies) -> None:
        super().__init__(copies)
        self._new, self._old = deque(), deque()

    def add(self, url: str, now: float) -> None:
        self._new.append(url)

    def take(self) -> str:
        return (self._new or self._old).popleft()

    def put_back(self, url: str, answer: Answer, now: float) -> None:
        self._old.append(url)


class RandomSample(Baseline):
    """Any new URL with equal chance. When there are none, any known one."""

    def __init__(self, copies: Copies) -> None:
        super().__init__(copies)
        self._new, self._old = [], []
        self._chance = random.Random(copies.web.seed)

    def add(self, url: str, now: float) -> None:
        self._new.append(url)

    def take(self) -> str:
        pool = self._new or self._old
        at = self._chance.randrange(len(pool))
        pool[at], pool[-1] = pool[-1], pool[at]
        return pool.pop()

    def put_back(self, url: str, answer: Answer, now: float) -> None:
        self._old.append(url)


class Nutch(Baseline):
    """Whatever is due first, even early, so that it spends its whole budget. A new URL is due
    at once. It is told truly whether a page changed."""

    def __init__(self, copies: Copies, first_interval: float = 30 * DAY) -> None:
        super().__init__(copies)
        self._first_interval = first_interval
        self._intervals: dict[str, float] = {}
        self._queue: list[tuple[float, int, str]] = []
        self._order = 0

    def add(self, url: str, now: float) -> None:
        self._order += 1
        heapq.heappush(self._queue, (now, self._order, url))

    def take(self) -> str:
        return heapq.heappop(self._queue)[2]

    def put_back(self, url: str, answer: Answer, now: float) -> None:
        if answer.status == 503:
            return self.add(url, now + DAY)
        if url in self._intervals:
            self._intervals[url] *= 0.8 if answer.changed else 1.4
        return self.add(url, now + self._intervals.setdefault(url, self._first_interval))


class Mannerly:
    """The real policy and its SQL, on a database in memory."""

    def __init__(self, copies: Copies, **settings: object) -> None:
        self.copies, self._settings = copies, settings
        self._db = create_engine("sqlite://").connect()
        migrate(self._db)
        self._only: set[str] | None = None

    def start(self, seeds: list[str], target_rate: float | None = None) -> None:
        rules = PolicyRules(target_rate=target_rate, **self._settings)
        self._policy = Policy(rules, "simulation", EPOCH)
        self._policy.seed(self._db, seeds, EPOCH)

    def run_on(self) -> None:
        """With a target rate, as a crawl that never ends has. The budget sets the real one."""
        self.start(self.copies.web.seeds, target_rate=1e6)

    def adopt(self, collection: list[str]) -> None:
        self._only = set(collection)
        self.run_on()
        for start in range(0, len(collection), 500):
            part = collection[start : start + 500]
            self._policy.observe(self._db, [self._fetch(url, 0.0, False) for url in part], EPOCH)

    def spend(self, fetches: int, now: float) -> None:
        """A round takes a second. What twenty rounds in a row cannot spend is lost."""
        idle = 0
        while fetches and idle < 20:
            picks = self._policy.select(self._db, EPOCH + now, fetches).picks
            now += 1
            self._policy.observe(self._db, [self._fetch(p.url, now) for p in picks], EPOCH + now)
            fetches -= len(picks)
            idle = 0 if picks else idle + 1
        self._policy.collect(self._db, EPOCH + now)

    def _fetch(self, url: str, now: float, may_fail: bool = True) -> Fetch:
        web, answer = self.copies.web, self.copies.fetch(url, now, may_fail=may_fail)
        outcome, content = outcome_of_status(answer.status), None
        if outcome is Outcome.OK:
            page = web.page_of(url)
            text = web.text(url, 0 if page is None else self.copies.versions[page])
            links = [link for link in answer.links if self._only is None or link in self._only]
            content = read_content(text, links, "en", self._settings.get("topic", ""))
            outcome = Outcome.DUPLICATE if web.is_copy(url) else outcome
        return Fetch(url, outcome, answer.status, content, address=web.address(url))
