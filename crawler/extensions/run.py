"""Opens a run when the crawl starts, and ends it with a verdict."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from crawler.config import Replay, config_of
from crawler.crashes import describe
from crawler.erasure.erasing import Eraser
from crawler.errors import UserError
from crawler.extensions.beginning import erase_what_is_due, job_of, new_worker
from crawler.extensions.ending import conclude
from crawler.extensions.limits import LEVELS, Limits
from crawler.extensions.logs import hide_secrets
from crawler.extensions.mates import Mates, follow_the_first
from crawler.extensions.monitor import Monitor
from crawler.extensions.session import Session
from crawler.extensions.winding_down import Part
from crawler.feeds.feed import feeds_in
from crawler.frontier.buffer import INTERVAL, StoreThread
from crawler.frontier.frontier import Frontier
from crawler.frontier.visit import Visit
from crawler.outcomes import Status
from crawler.quality.account import Account
from crawler.quality.gating import Gating
from crawler.quality.judging import Standards
from crawler.quality.passes import Passes
from crawler.quality.summary import summary
from crawler.quality.verdict import CRASHED, SHUTDOWN, is_resumable
from crawler.store.archive import Archive, Responses
from crawler.store.entries import Batch, Entry
from crawler.store.memory import tune_memory
from crawler.store.runs import Mode
from crawler.store.supply import Ask, Supply
from crawler.times import iso

if TYPE_CHECKING:
    from crawler.extensions.pilot import Pilot, Steered

logger = logging.getLogger(__name__)

_P = ParamSpec("_P")
_T = TypeVar("_T")

# The store's thread lets go of the interpreter at every row, and waits this long to get it back.
_SWITCH_INTERVAL = 0.0005
_TIDYING_TIME = 0.4
_OUTAGE_WHEN_STOPPING = 3.0
_SCHEDULER = "crawler.frontier.scheduler.PacingScheduler"


class RunLifecycle:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._config = config = config_of(crawler)
        # By now the spider's own settings are among them.
        hide_secrets(crawler.settings)
        self._job = job_of(crawler)
        attributes = (config.job_arguments or {}) | (vars(crawler.spider) if crawler.spider else {})
        parameters = {**vars(crawler.spidercls), **attributes, "name": self._job.spider}
        if crawler.settings["SCHEDULER"] != _SCHEDULER:
            raise UserError(
                "Mannerly paces and resumes through its own scheduler: remove SCHEDULER"
            )
        self._feeds = feeds_in(crawler.settings, parameters, time.time())
        standards = Standards.of(crawler)
        if config.run_mate:
            follow_the_first(lambda: self.stop(SHUTDOWN))
        self._worker = worker = new_worker(config, self._job)
        folder = worker.folder
        self.id, self.name = worker.run.id, worker.run.name
        self.store = StoreThread()
        self.archive: Responses = Archive(worker.database, folder)
        self.session = Session(worker.run.session)
        self._eraser = Eraser(worker.database, folder, config.max_failed_sources, worker.name)
        self._limits = Limits(crawler.settings, worker.run.counters)
        self._monitor = Monitor(config, crawler.settings, self._job, worker.run, self.store)
        self._queued = 0
        self._gated_at = 0.0
        self._started = False
        self._ending: str | None = None
        self._error: str | None = None
        self._why: str | None = None
        self._until: float | None = None
        self._closing: asyncio.Task[None] | None = None
        self.observers: list[Callable[[Visit, Entry], None]] = []
        self.notes: list[str] = []
        """For the summary."""
        self.account: Account | None = None
        self.bans = worker.patiently(
            lambda: erase_what_is_due(config, worker, self._eraser, self.notes)
        )
        self._mates = None if config.run_mate else Mates(config, worker.crew)
        self._pilot: Pilot | None = None
        self._gating: Gating | Passes = Gating(worker, standards)
        if crawler.settings["JOBDIR"] and not config.run_mate:
            logger.warning("JOBDIR is ignored: a run resumes from DATA_DIR by itself.")
        sys.setswitchinterval(_SWITCH_INTERVAL)
        tune_memory()
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def stopping(self) -> bool:
        return self._ending is not None

    @property
    def crashed(self) -> bool:
        return self._ending == CRASHED

    @property
    def expects_more(self) -> bool:
        """Whether the crawl policy may yet have something for an empty frontier."""
        return self._pilot is not None and self._pilot.expects_more and not self.stopping

    @property
    def _frontier(self) -> Frontier:
        # The scheduler imports this module, so its own `frontier_of` is out of reach.
        frontier: Frontier = vars(self._crawler.engine.scheduler)["frontier"]
        return frontier

    def steer(self, spider: "Steered") -> None:
        """Lets the crawl policy choose the pages, and publishes them pass by pass."""
        # It loads numpy, which other crawls need not wait for.
        from crawler.extensions.pilot import Pilot

        config, worker = self._config, self._worker
        if config.run_mode is Mode.CRAWL:
            self._pilot = Pilot(self._crawler, spider, worker.run, joined=worker.joined)
        self._gating = Passes(
            worker,
            self._eraser,
            self._pilot.steering.collect if self._pilot else None,
            max_bytes=config.policy_max_bytes if self._pilot else 0,
            drops_superseded=config.policy_drop_superseded,
            historic=config.historic,
        )

    async def in_store(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """For work that can be repeated, as it is after an outage."""
        return await self.store.call(self._worker.patiently, partial(work, *args, **kwargs))

    async def archived_urls(self) -> AsyncIterator[str]:
        """Of the job's earlier runs. A URL comes once for each time that it was fetched."""
        archive, after = Archive(self._worker.database, self._worker.folder), 0
        while found := await self.in_store(archive.urls_of, self._job.id, after):
            after = max(found)
            for url in found.values():
                yield url

    def stop(self, ending: str, *, until: float | None = None, error: str | None = None) -> None:
        if self._ending is None:
            self._ending, self._until, self._why = ending, until, error
            self._closing = asyncio.ensure_future(self._close_spider(ending))

    def closing(self, reason: str) -> None:
        if is_resumable(reason):
            self._worker.waiting.longest = min(self._worker.waiting.longest, _OUTAGE_WHEN_STOPPING)
            if self._mates is not None:
                self._mates.stop()

    def crash(self, error: Exception) -> None:
        """Nothing more is committed, so the run resumes from its last good commit."""
        self._error = self._error or describe(error)
        self.stop(CRASHED)
        self._ending = CRASHED

    def reading(self, pages: set[int], suspect: bool) -> None:
        try:
            self._worker.reading(pages, suspect=suspect)
        except OSError as error:
            self.crash(error)

    def settled(self, visit: Visit, entry: Entry) -> None:
        self._monitor.settled(visit, entry)
        if self._pilot is not None:
            self._pilot.settled(visit, entry, self._frontier.buffer)
        for observe in self.observers:
            observe(visit, entry)
        self._limits.count(visit, entry, self._worker.elapsed)
        if self._limits.others_should_know(self._config.crew_size):
            self._frontier.buffer.hurry()
        self._stop_at_limits()

    async def commit(self, batch: Batch, ask: Ask, *, mid_page: bool) -> Supply:
        ask.needs_leases = self._config.replay is not Replay.ONLY
        batch.counters = dict(self._limits.counters) | self._monitor.counters
        batch.levels, batch.session_before = set(LEVELS), self.session.text
        batch.session = self.session.changes(final=ask.closing, mid_page=mid_page)
        if pilot := self._pilot:
            stopping = ask.closing or self.stopping
            pilot.before_commit(batch, self._queued, self._limits.pages_left, stopping=stopping)
        then = pilot.in_commit if pilot else None
        supply = await self.store.call(self._worker.commit, batch, ask, then)
        self._queued = supply.queued
        self._limits.hear(batch.counters, supply.counters, self._worker.elapsed)
        self._monitor.hear(batch.counters, supply.counters)
        if supply.session is not None:
            self.session.take_in(supply.session)
        if pilot:
            pilot.after_commit(self._frontier.buffer)
        if isinstance(self._gating, Passes):
            self._gating.committed(batch.entries, pass_ended=pilot is None or pilot.pass_ended)
        if not ask.closing:
            if supply.ending is not None:
                self.stop(supply.ending)
            self._stop_at_limits()
        return supply

    async def tidy(self, *, started: bool) -> None:
        """Between commits: seals a full spool, and publishes the sources that have finished."""
        self._started |= started and self._config.run_mode is not Mode.PROBE
        until = time.time() + _TIDYING_TIME
        while self._worker.has_to_seal and time.time() < until:
            await self.in_store(self._worker.seal_some)
        gates_are_due = self._started and time.time() - self._gated_at >= INTERVAL
        if gates_are_due and not self._worker.has_to_seal:
            while await self.in_store(self._gating.ripe_sources) and time.time() < until:
                pass
            self._gated_at = time.time()
        items = self._limits.total("itemcount")
        await self._monitor.tick(self._frontier, self._queued, items, self._worker.elapsed)

    def _stop_at_limits(self) -> None:
        if limit := self._limits.reached(self._worker.elapsed):
            self.stop(limit)

    async def _close_spider(self, ending: str) -> None:
        engine = self._crawler.engine
        # A spider that is still being opened cannot be closed yet.
        while engine.start_time is None and engine.spider is not None:
            await asyncio.sleep(0.01)
        if engine.spider is not None:
            await engine.close_spider_async(reason=ending)

    def keep_state(self, spider: Spider) -> None:
        state = vars(spider).setdefault("state", getattr(spider, "state", {}))
        if isinstance(state, dict):
            # Other workers' changes are merged into it in place.
            saved = self.session.keep("spider.state", lambda: vars(spider)["state"], lambda _: None)
            state.update(saved or {})

    def _opened(self, spider: Spider) -> None:
        if ending := self._worker.run.ending or self._limits.reached(self._worker.elapsed):
            self._ending = ending
            raise CloseSpider(ending)

    async def _closed(self, reason: str) -> None:
        worker, config = self._worker, self._config
        self._monitor.clear_screen()
        ending = CRASHED if self.crashed else reason
        account = Account.begin(
            worker.run, self._job.shown_arguments, ending, worker.elapsed, time.time()
        )
        account.error, account.notes = self._error or self._why, self.notes
        account.scrapyd_job = config.scrapyd_job
        account.run_again_at = iso(self._until) if self._until else None
        listening = asyncio.ensure_future(self._heed_signals())
        part = await self.store.call(
            conclude,
            worker,
            self._gating,
            self._feeds,
            account,
            config.max_failed_sources,
            self._mates,
            started=self._started,
        )
        listening.cancel()
        lines = summary(account, replace(config.folder, root=config.data_dir))
        try:
            await self.store.call(worker.close)
            if config.run_mode is not Mode.PROBE or account.error:
                self.account = account
                if not config.run_mate:
                    self._tell(account, "\n".join(lines))
                elif account.error:
                    logger.warning("A worker has crashed: %s.", account.error)
        finally:
            # A full disk or a closed terminal fails those steps too, when an alert matters most.
            await self._monitor.ended(account, lines, alerts=part is Part.CLOSES)
            self.store.close()

    async def _heed_signals(self) -> None:
        """Scrapy tells nobody of a Ctrl-C that comes when the spider is closing already."""
        while self._crawler.crawling:
            await asyncio.sleep(0.2)
        self.closing(SHUTDOWN)

    def _tell(self, account: Account, text: str) -> None:
        settings = self._crawler.settings
        if settings["LOG_FILE"]:
            logger.log(logging.ERROR if account.status.exit_code else logging.INFO, "%s", text)
        if settings.getbool("LOG_ENABLED") or account.status is not Status.PASSED:
            print(text, file=sys.stderr)


def lifecycle_of(crawler: Crawler) -> RunLifecycle:
    run = crawler.get_extension(RunLifecycle)
    if run is None:
        raise RuntimeError("Mannerly's components need its RunLifecycle extension")
    return run
