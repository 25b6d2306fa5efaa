"""Joins the policy to a crawl's commits: tells it how pages ended, and asks it for more."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from sqlalchemy import Connection

from crawler.conf.policy_settings import PolicyRules
from crawler.policy.policy import Policy
from crawler.policy.progress import PolicyProgress
from crawler.policy.seeding import graph_for
from crawler.rules.throttling.host_delay import Pace, PaceRules
from crawler.store.db.database import used_bytes
from crawler.store.queries.hosts import host_record, ip_waits
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import CommitEntry, DiscoveredRequest
from crawler.store.values.policy import Fetch, FetchList, Paces

_COLLECT_EVERY = 1.0
# A selection asks this of hundreds of hosts, and to build it costs more than to run it.


@dataclass
class News:
    """What goes into one commit for the policy."""

    fetches: list[tuple[Fetch, CommitEntry]] = field(default_factory=list)
    expired: list[str] = field(default_factory=list)
    aside: list[str] = field(default_factory=list)
    """URLs that this run may not fetch."""
    room: int | None = None
    """How many URLs are wanted. With None, the policy is not asked."""


class PolicyDriver:
    """Gives the `Policy` the outcome of each committed page, and asks it what to fetch next.

    It runs on the store's thread, within the crawl's own transactions. `run.policy_driver` turns
    its picks into requests.
    """

    def __init__(
        self,
        rules: PolicyRules,
        run: Run,
        seeds: Sequence[str],
        pace: Callable[[str], PaceRules],
        *,
        max_wait: float,
        joined: bool,
    ) -> None:
        self._policy = Policy(rules, run.job, min(run.started_at, time.time()))
        self._seeds, self._pace, self._max_wait = seeds, pace, max_wait
        self._job, self._joined = run.job, joined
        self._collected_at = 0.0
        self.seeded = False
        """To be set once a step has been committed."""

    def step(
        self, db: Connection, news: News, known: list[DiscoveredRequest], now: float
    ) -> FetchList | None:
        """`known`: the batch's leads that the run had already, and so will not fetch."""
        policy = self._policy
        if not self.seeded and self._joined:
            # The URLs in flight are the other workers'.
            policy.graph = graph_for(db, self._job, self._seeds, now)
            if not PolicyProgress.load(db, policy.graph).seeds:
                policy.seed(db, self._seeds, now)
        elif not self.seeded:
            policy.seed(db, self._seeds, now)
            # What an earlier process had queued is reported all the same, if it is still queued.
            policy.recall(db)
        dropped = set(map(id, known))
        fetches = [
            # Only the commit has found out which pages are duplicates.
            replace(fetch, outcome=entry.outcome, followed=_goes_on(entry, dropped))
            for fetch, entry in news.fetches
        ]
        policy.observe(db, fetches, now)
        if news.expired:
            policy.expired(db, news.expired)
        if news.aside:
            policy.set_aside(db, news.aside)
        if news.room is None:
            return None
        if now - self._collected_at >= _COLLECT_EVERY:
            self._collected_at = now
            self.collect(db, now)
        return policy.select(db, now, news.room, self._paces(db, now))

    def collect(self, db: Connection, now: float) -> int:
        return self._policy.collect(db, now, used_bytes(db)) if self._policy.graph else 0

    def _paces(self, db: Connection, now: float) -> Paces:
        @cache
        def pace_of(name: str) -> Pace:
            stored = host_record(db, name)
            pace = stored.pace if stored else Pace()
            if stored and pace.rewind(now):
                # The frontier mends the record, but only if it is given the host.
                return replace(pace, paused_until=0.0, asked_until=0.0, crawl_delay=0.0)
            return pace

        def of_host(name: str) -> float:
            pace = pace_of(name)
            return max(pace.gap(self._pace(name)), pace.crawl_delay, pace.paused_until - now)

        def is_postponed(name: str) -> bool:
            pace = pace_of(name)
            return max(pace.asked_until, pace.sent_at + pace.crawl_delay) - now > self._max_wait

        # An address has no pace of its own until a host on it has asked for less.
        waits = ip_waits(db, now)
        return Paces(of_host, lambda address: waits.get(address, 0.0), is_postponed)


def _goes_on(entry: CommitEntry, dropped: set[int]) -> bool:
    return any(lead.skipped is None and id(lead) not in dropped for lead in entry.discovered)
