"""Scrapy's scheduler: serves the frontier to the engine, and keeps it in step with the store."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Self, cast

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawler.config import config_of
from crawler.extensions.run import RunLifecycle, lifecycle_of
from crawler.frontier.buffer import INTERVAL
from crawler.frontier.engine import EngineHooks
from crawler.frontier.frontier import Frontier
from crawler.quality.verdict import OFFLINE, POSTPONED

if TYPE_CHECKING:
    from crawler.extensions.pilot import Steered

# Early commits are this far apart at least, unless the crawl stands still without them.
_BREATH = 0.05
_LEASE_POLL = 0.2
_GRACE = 2.0
_CALLBACK_WAIT = 0.25


class PacingScheduler(BaseScheduler):
    frontier: Frontier

    def __init__(self, crawler: Crawler, run: RunLifecycle) -> None:
        self._crawler = crawler
        self._config = config_of(crawler)
        self._run = run
        self._closing = self._closed = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = 0.0
        self._nudged = False
        self._in_store: float | None = 0.0
        """When the first host that is not in memory can be of use; None if there is none."""
        self._queued = 0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, lifecycle_of(crawler))

    def open(self, spider: Spider) -> None:
        self._loop = asyncio.get_event_loop()
        self._run.keep_state(spider)
        if hasattr(spider, "policy_rules"):
            self._run.steer(cast("Steered", spider))
        self.frontier = Frontier(
            self._config, spider, self._run.bans, self._nudge, self._run.settled, self._run.reading
        )
        self._hooks = EngineHooks(
            self._crawler.engine, self.frontier, self._begin_closing, self._run.crash
        )
        shared, outage = self.frontier.shared, self.frontier.outage
        shared.restore(self._run.session.keep("shared objects", lambda: shared.live) or {})
        for host in self._run.session.keep("witnesses", lambda: outage.witnesses) or ():
            outage.answered(host)
        self._committing = self._loop.create_task(self._keep_committing())

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close())

    def __len__(self) -> int:
        return self._queued

    def has_pending_requests(self) -> bool:
        return self._in_store is not None or self._run.expects_more or self.frontier.busy

    def enqueue_request(self, request: Request) -> bool:
        # Scrapy would log an exception from here and go on, with the request lost.
        try:
            return self.frontier.enqueue(request)
        except Exception as error:
            self._run.crash(error)
            return False

    def next_request(self) -> Request | None:
        try:
            stopping = self._run.stopping or self._crawler.engine.needs_backout()
            request = self.frontier.next_request(errands_only=stopping)
        except Exception as error:
            self._run.crash(error)
            return None
        if request is None:
            self._set_timer()
        return request

    def _nudge(self) -> None:
        self._hooks.nudge()
        if self.frontier.errands.pressing and not self._nudged:
            self._nudged = True
            self._loop.call_soon(self._run_errands)

    def _run_errands(self) -> None:
        """The engine does not ask while its callbacks hold too much, but those may await these."""
        self._nudged = False
        if (
            self.frontier.errands.pressing
            and not self._closed
            and self._crawler.engine.needs_backout()
        ):
            self._hooks.force_requests()
            if not self._nudged:
                self._nudged = True
                self._loop.call_later(0.01, self._run_errands)

    def _set_timer(self) -> None:
        at = self.frontier.next_time
        held_up = self._crawler.engine.needs_backout() or self.frontier.buffer.full(time.time())
        if at is None or (at <= time.time() and held_up):
            return
        if self._timer is None or at < self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_at = at
            self._timer = self._loop.call_later(max(at - time.time(), 0.001), self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self._nudge()

    def _begin_closing(self, reason: str) -> None:
        if not self._closing:
            self._run.closing(reason)
            self._closing = True
            self._loop.call_later(0 if self._run.crashed else _GRACE, self.frontier.abandon)
            self._nudge()

    async def _close(self) -> None:
        self._closed = True
        self.frontier.buffer.hurry()
        await self._committing
        if not self._run.crashed:
            await self._guard(self._commit(closing=True))

    async def _keep_committing(self) -> None:
        buffer = self.frontier.buffer
        while not self._closed and not self._run.crashed:
            began = time.time()
            await self._guard(self._commit())
            self._stop_if_only_waiting()
            # A commit has a fixed cost, so a busy crawl spends at most half its time on them.
            breath = min(max(_BREATH, time.time() - began), INTERVAL / 2)
            await asyncio.sleep(breath if self.frontier.open or not buffer.empty else 0)
            interval = _LEASE_POLL if self.frontier.roster.awaits_lease else INTERVAL
            until = began + interval
            if self._in_store is not None and self.frontier.roster.wants_hosts:
                until = min(until, self._in_store)
            await buffer.due(until - time.time())

    async def _guard(self, commit: Awaitable[None]) -> None:
        try:
            await commit
        except Exception as error:
            self._run.crash(error)
            self.frontier.buffer.give_up()

    async def _commit(self, *, closing: bool = False) -> None:
        await self._let_callbacks_finish()
        frontier, asked_at = self.frontier, time.time()
        # Sources may be gated once no start request can still be on its way to them.
        started = self._hooks.started
        batch = frontier.buffer.take()
        ask = frontier.ask(batch, asked_at, closing=closing)
        supply = await self._run.commit(batch, ask, mid_page=frontier.mid_page)
        now = time.time()
        frontier.neighbours.add(supply.complaints)
        frontier.neighbours.expire(now)
        frontier.roster.receive(supply, asked_at, now)
        if started:
            frontier.roster.weigh(supply, self._config.min_success_rate)
        for lead in supply.known_leads:
            frontier.forget(lead)
        self._in_store, self._queued = supply.next_wake, supply.queued
        frontier.buffer.taken()
        self._nudge()
        await self._run.tidy(started=started)

    async def _let_callbacks_finish(self) -> None:
        """spider.state is saved only between callbacks, to tell of no page that is lost."""
        if self.frontier.mid_page and getattr(self._crawler.spider, "state", None):
            self.frontier.ration(0, _CALLBACK_WAIT)
            until = time.time() + _CALLBACK_WAIT
            while self.frontier.mid_page and time.time() < until:
                await asyncio.sleep(0.002)
            self.frontier.ration(0, 0)
            self._nudge()

    def _stop_if_only_waiting(self) -> None:
        """Ends the process, though not the run, when all that is left is a very long wait."""
        now, longest, outage = time.time(), self._config.retry_max_elapsed, self.frontier.outage
        if outage.since is not None and now - outage.since > longest:
            self._run.stop(OFFLINE)
        far_off = self._in_store is not None and self._in_store - now > longest
        if far_off and self._hooks.started and not (self._run.expects_more or self.frontier.busy):
            self._run.stop(POSTPONED, until=self._in_store)


def frontier_of(crawler: Crawler) -> Frontier:
    scheduler = crawler.engine.scheduler
    assert isinstance(scheduler, PacingScheduler)
    return scheduler.frontier
