"""Joins the policy to a crawl's commits: tells it how pages ended, and asks it for more."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from crawler.conf.policy_settings import PolicyRules
from crawler.policy.policy import Policy
from crawler.policy.progress import PolicyProgress
from crawler.policy.seeding import graph_for
from crawler.rules.throttling.host_delay import Pace, PaceRules
from crawler.store.db.database import Database, used_bytes
from crawler.store.queries.hosts import host_records, ip_waits
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import CommitEntry, DiscoveredRequest
from crawler.store.values.policy import Fetch, FetchList, Paces

_COLLECT_EVERY = 1.0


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

    It runs on the store's thread: `tell` within a commit's transaction, and `select` after that.
    `run.policy_driver` turns its picks into requests.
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
        self._collected_at, self._is_bounded = 0.0, bool(rules.max_bytes)
        self.seeded = False
        """To be set once a `tell` has been committed."""

    def prepare(self, fetch: Fetch) -> None:
        """On any thread, as soon as a page has ended."""
        self._policy.prepare(fetch)

    def tell(self, db: Connection, news: News, known: list[DiscoveredRequest], now: float) -> None:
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
        if news.room is not None and now - self._collected_at >= _COLLECT_EVERY:
            self._collected_at = now
            self.collect(db, now)

    def select(self, database: Database, room: int) -> FetchList:
        """Scans and weighs on a snapshot, and takes the write lock only to hand out the best."""
        with database.read() as db:
            survey = self._policy.survey(db, time.time(), room)
        with database.write() as db:
            return self._policy.select_from(db, survey, self._paces(db, time.time()))

    def collect(self, db: Connection, now: float) -> int:
        if not self._policy.graph:
            return 0
        return self._policy.collect(db, now, used_bytes(db) if self._is_bounded else 0)

    def _paces(self, db: Connection, now: float) -> Paces:
        paces: dict[str, Pace] = {}

        def expect(names: Collection[str]) -> None:
            unread = [name for name in names if name not in paces]
            paces.update({name: Pace() for name in unread})
            for name, record in host_records(db, unread).items():
                paces[name] = pace = record.pace
                if pace.rewind(now):
                    # The frontier mends the record, but only if it is given the host.
                    paces[name] = replace(pace, paused_until=0.0, asked_until=0.0, crawl_delay=0.0)

        def pace_of(name: str) -> Pace:
            if name not in paces:
                expect([name])
            return paces[name]

        def of_host(name: str) -> float:
            pace = pace_of(name)
            return max(pace.gap(self._pace(name)), pace.crawl_delay, pace.paused_until - now)

        def is_postponed(name: str) -> bool:
            pace = pace_of(name)
            return max(pace.asked_until, pace.sent_at + pace.crawl_delay) - now > self._max_wait

        # An address has no pace of its own until a host on it has asked for less.
        waits = ip_waits(db, now)
        return Paces(of_host, lambda address: waits.get(address, 0.0), is_postponed, expect)


def _goes_on(entry: CommitEntry, dropped: set[int]) -> bool:
    return any(lead.skipped is None and id(lead) not in dropped for lead in entry.discovered)
