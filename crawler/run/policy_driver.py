"""Feeds the frontier with what the crawl policy picks, for a spider that goes by it."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from scrapy import Request
from scrapy.crawler import Crawler
from sqlalchemy import Connection

from crawler.base import meta
from crawler.base.outcomes import Outcome, Skip
from crawler.conf.config import config_of
from crawler.conf.policy_settings import PolicyRules
from crawler.frontier.commit_buffer import INTERVAL, CommitBuffer
from crawler.frontier.visit import OUR_CHOICE, Visit
from crawler.policy.driver import News, PolicyDriver
from crawler.redaction.redact import redact_url
from crawler.store.db.database import Database
from crawler.store.queries.policy_counts import EXPIRED, NEW, PASSES, RECRAWLED, REQUESTS, TARGET
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import Batch, CommitEntry, DiscoveredRequest
from crawler.store.values.policy import Fetch, FetchList, Pick

_MAX_QUEUED = 20_000
# Pages that are stuck at their hosts must not use up the last of a budget.
_MIN_ROOM = 8


class PolicySpider(Protocol):
    policy_rules: PolicyRules

    def seeds(self) -> Sequence[str]: ...
    def request_for(self, pick: Pick) -> Request | None: ...


class PolicyFeeder:
    """Asks `PolicyDriver` for more URLs whenever the frontier runs low, and schedules them."""

    def __init__(self, crawler: Crawler, spider: PolicySpider, run: Run, *, joined: bool) -> None:
        self._crawler, self._spider, config = crawler, spider, config_of(crawler)
        self._rate = spider.policy_rules.target_rate
        self._max_queued = min(config.frontier_max_urls or _MAX_QUEUED, _MAX_QUEUED)
        self.driver = PolicyDriver(
            spider.policy_rules,
            run,
            spider.seeds(),
            config.pace,
            max_wait=config.retry_max_elapsed,
            joined=joined,
        )
        names = (NEW, RECRAWLED, REQUESTS, EXPIRED, PASSES)
        self.counters = Counter({name: run.counters.get(name, 0) for name in names})
        self.counters[TARGET] = round(1000 * (self._rate or 0))
        self.expects_more = True
        self.pass_ended = False
        self._news, self._committing = News(), News()
        self._room: int | None = None
        """How many URLs to `select` now that the batch is committed; None if that is not due."""
        self._outstanding = self._unreported = 0
        self._asked_at = 0.0

    @property
    def _runs_low(self) -> bool:
        back = len(self._news.fetches) + len(self._news.aside)
        return not self._rate and 2 * back >= self._outstanding

    def settled(self, visit: Visit, entry: CommitEntry, buffer: CommitBuffer) -> None:
        if not visit.queued.counted:
            return
        # Retries count towards the rate too. The next page to end has them counted.
        self._unreported += visit.online
        self.counters[REQUESTS] += visit.online
        if entry.outcome is Outcome.PENDING:
            return
        pick = None if visit.queued.chain else visit.request.meta.get(meta.PICK)
        url = pick.url if pick else redact_url(visit.request.url)
        if entry.reason_kind is Skip.EXPIRED:
            self._news.expired.append(url)
            self.counters[EXPIRED] += 1
            return
        if entry.outcome is Outcome.SKIPPED and entry.reason_kind in OUR_CHOICE:
            self._news.aside.append(url)
        else:
            self.driver.prepare(fetch := self._fetch(url, visit, entry))
            self._news.fetches.append((fetch, entry))
        if pick and visit.online:
            self.counters[NEW if pick.new else RECRAWLED] += 1
        if self._runs_low:
            buffer.hurry()

    def _fetch(self, url: str, visit: Visit, entry: CommitEntry) -> Fetch:
        address = None if visit.download.proxied else visit.host.record.address
        fetch = Fetch(
            url, entry.outcome, entry.status, visit.result.content, address=address, requests=0
        )
        if visit.download.follow_up is not None and any(
            candidate.skipped is None for candidate in entry.discovered
        ):
            fetch = replace(fetch, redirect=redact_url(visit.download.follow_up.url))
        if visit.online:
            fetch, self._unreported = replace(fetch, requests=self._unreported), 0
        return fetch

    def before_commit(self, batch: Batch, queued: int, budget: float, *, stopping: bool) -> None:
        """To be called as the batch is taken, so that the two hold the same pages."""
        now = time.time()
        batch.recrawls = True
        batch.counters |= self.counters
        batch.levels.add(TARGET)
        # Each selection hurries the next commit, which must not bring on another at once.
        if not stopping and (self._runs_low or now - self._asked_at >= INTERVAL / 2):
            self._asked_at = now
            within_budget = max(budget - queued, min(budget, _MIN_ROOM))
            self._news.room = int(max(min(self._max_queued - queued, within_budget), 0))
        self._committing, self._news, self._room = self._news, News(), None

    def in_commit(self, db: Connection, known: list[DiscoveredRequest], now: float) -> None:
        self.driver.tell(db, self._committing, known, now)
        self._room = self._committing.room

    def select(self, database: Database) -> FetchList | None:
        """On the store's thread, once the batch is committed."""
        return None if self._room is None else self.driver.select(database, self._room)

    def after_commit(self, selection: FetchList | None, buffer: CommitBuffer) -> None:
        self.pass_ended, self.driver.seeded = False, True
        if selection is None:
            self.expects_more |= bool(self._committing.fetches or self._committing.expired)
            return
        self._outstanding = selection.outstanding
        self.expects_more = bool(self._rate) or not selection.exhausted
        self.pass_ended = selection.pass_ended
        self.counters[PASSES] += selection.pass_ended
        for pick in selection.picks:
            if request := self._spider.request_for(pick):
                self._crawler.engine.crawl(request)
            else:
                self._news.aside.append(pick.url)
        if self.expects_more and self._runs_low:
            buffer.hurry()
