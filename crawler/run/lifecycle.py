"""Opens a run when the crawl starts, and ends it with a verdict."""

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TYPE_CHECKING, Self, cast

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from crawler.base.outcomes import Status
from crawler.base.times import iso
from crawler.conf.config import config_of
from crawler.feeds.feed_options import Feed
from crawler.gates.gating import Gating
from crawler.gates.judging import Standards
from crawler.gates.run_result import RunResult
from crawler.gates.run_status import CRASHED, SHUTDOWN, is_resumable
from crawler.gates.summary import summary
from crawler.monitoring.logs import hide_secrets
from crawler.monitoring.monitor import Monitor
from crawler.run import startup
from crawler.run.close_limits import CloseLimits
from crawler.run.commit_loop import CommitLoop
from crawler.run.policy_passes import PolicyPublisher
from crawler.run.resuming import PART, Resuming
from crawler.run.session import Session
from crawler.run.shutdown import conclude
from crawler.run.startup import OpenRun
from crawler.run.stopping import Stopper
from crawler.run.store_thread import StoreThread
from crawler.run.watching import Watching
from crawler.run.worker_processes import WorkerProcesses, follow_the_first
from crawler.run.worker_shutdown import Part
from crawler.store.archive.lookup import Archive, Responses
from crawler.store.runs.jobs import Mode
from crawler.store.runs.rewinding import REWOUND

if TYPE_CHECKING:
    from crawler.run.policy_driver import PolicySpider

logger = logging.getLogger(__name__)

_OUTAGE_WHEN_STOPPING = 3.0


class RunLifecycle:
    """The Scrapy extension that stands for this process's part in a run.

    `from_crawler` takes the steps of `startup`, so the run is open before any middleware is built.
    Components then find here the run's name, archive, session and bans (`lifecycle_of`). While the
    spider is open, its `CommitLoop` does the work. When it has closed, `run.shutdown` applies the
    gates and writes the feeds and run.json, and this class prints the summary.
    """

    def __init__(
        self,
        crawler: Crawler,
        opened: OpenRun,
        feeds: list[Feed],
        standards: Standards,
        processes: WorkerProcesses | None,
        resuming: Resuming,
        watching: Watching,
    ) -> None:
        self._resuming, self._watching = resuming, watching
        self._crawler, self._feeds, self._processes = crawler, feeds, processes
        self._config = config = config_of(crawler)
        self._job, self._worker, self._eraser = opened.job, opened.worker, opened.eraser
        worker, run = opened.worker, opened.worker.run
        self.id, self.name, self.bans = run.id, run.name, opened.bans
        self.notes, self.started_at = opened.notes, run.started_at
        """For the summary."""
        self.run_result: RunResult | None = None
        self.archive: Responses = Archive(worker.database, worker.folder)
        self.session = Session(run.session)
        self.stopper = Stopper(crawler)
        self.store = StoreThread(worker, is_local=not (config.state_url or config.store_url))
        self._limits = CloseLimits(crawler.settings, run.counters)
        self._monitor = Monitor(config, crawler.settings, self._job, run, self.store.call)
        self.commits = CommitLoop(
            config,
            worker,
            self.store,
            self.session,
            self._limits,
            self._monitor,
            self.stopper,
            Gating(worker, standards, lambda: resuming.would_rewind or REWOUND in run.counters),
        )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        config, job = config_of(crawler), startup.job_of(crawler)
        if crawler.spider is not None:
            # A spider's own `from_crawler` may have left this out.
            vars(crawler.spider).setdefault("crawler", crawler)
        # By now the spider's own settings are among them.
        hide_secrets(crawler.settings)
        # Whatever is wrong with the settings is refused before a run is opened.
        startup.check_settings(crawler)
        feeds, standards = startup.feeds_of(crawler, job), Standards.of(crawler)
        resuming, watching = Resuming(crawler), Watching(crawler)
        opened = startup.open_run(config, job, resuming)
        watching.begin(opened.worker)
        processes = (
            None if config.run_extra_worker else WorkerProcesses(config, opened.worker.group)
        )
        self = cls(crawler, opened, feeds, standards, processes, resuming, watching)
        if config.run_extra_worker:
            follow_the_first(lambda: self.stopper.stop(SHUTDOWN))
        startup.tune_interpreter()
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)
        return self

    def prepare(self, spider: Spider) -> None:
        """Restores `spider.state`, and starts the crawl policy for a spider that has one."""
        state = vars(spider).setdefault("state", getattr(spider, "state", {}))
        if isinstance(state, dict):
            # Other workers' changes are merged into it in place.
            saved = self.session.keep("spider.state", lambda: vars(spider)["state"], lambda _: None)
            state.update(saved or {})
        self._resuming.begin(spider)
        self.session.keep(PART, self._resuming.saved)
        if hasattr(spider, "policy_rules"):
            self._start_policy(cast("PolicySpider", spider))

    def _start_policy(self, spider: "PolicySpider") -> None:
        """Lets the crawl policy choose the pages, and publishes them pass by pass."""
        # It loads numpy, which other crawls need not wait for.
        from crawler.run.policy_driver import PolicyFeeder

        config, worker, feeder = self._config, self._worker, None
        if config.run_mode is Mode.CRAWL:
            feeder = PolicyFeeder(self._crawler, spider, worker.run, joined=worker.joined)
        self.commits.feeder = feeder
        self.commits.gating = PolicyPublisher(
            worker,
            self._eraser,
            feeder.driver.collect if feeder else None,
            max_bytes=config.policy_max_bytes if feeder else 0,
            drops_superseded=config.policy_drop_superseded,
            historic=config.historic,
        )

    async def archived_urls(self) -> AsyncIterator[str]:
        """Of the job's earlier runs. A URL comes once for each time that it was fetched."""
        archive, after = Archive(self._worker.database, self._worker.folder), 0
        while found := await self.store.retrying(archive.urls_of, self._job.id, after):
            after = max(found)
            for url in found.values():
                yield url

    def closing(self, reason: str) -> None:
        """The spider is being closed. If the run will go on later, so do the other workers."""
        if is_resumable(reason):
            self._worker.waiting.longest = min(self._worker.waiting.longest, _OUTAGE_WHEN_STOPPING)
            if self._processes is not None:
                self._processes.stop()

    def _opened(self, spider: Spider) -> None:
        if ending := self._worker.run.ending or self._limits.reached(self._worker.elapsed):
            self.stopper.ending = ending
            raise CloseSpider(ending)

    async def _closed(self, reason: str) -> None:
        worker, config = self._worker, self._config
        self._monitor.clear_screen()
        ending = CRASHED if self.stopper.crashed else reason
        run_result = RunResult.begin(
            worker.run, self._job.shown_arguments, ending, worker.elapsed, time.time()
        )
        run_result.error, run_result.notes = self.stopper.error, self.notes
        run_result.scrapyd_job = config.scrapyd_job
        run_result.run_again_at = iso(self.stopper.until) if self.stopper.until else None
        listening = asyncio.ensure_future(self._heed_signals())
        part = await self.store.call(
            conclude,
            worker,
            self.commits.gating,
            self._feeds,
            run_result,
            config.max_failed_sources,
            self._processes,
            started=self.commits.started,
            spider=self._crawler.spidercls,
        )
        listening.cancel()
        lines = summary(run_result, replace(config.folder, root=config.data_dir))
        try:
            await self.store.call(worker.close)
            if config.run_mode is not Mode.PROBE or run_result.error:
                self.run_result = run_result
                if not config.run_extra_worker:
                    self._tell(run_result, "\n".join(lines))
                elif run_result.error:
                    logger.warning("A worker has crashed: %s.", run_result.error)
        finally:
            # A full disk or a closed terminal fails those steps too, when an alert matters most.
            await self._monitor.ended(run_result, lines, alerts=part is Part.CLOSES)
            if part is Part.CLOSES and run_result.status is not Status.CRASHED:
                await self.store.call(self._watching.end, worker)
            self.store.close()

    async def _heed_signals(self) -> None:
        """Scrapy tells nobody of a Ctrl-C that comes when the spider is closing already."""
        while self._crawler.crawling:
            await asyncio.sleep(0.2)
        self.closing(SHUTDOWN)

    def _tell(self, run_result: RunResult, text: str) -> None:
        settings = self._crawler.settings
        if settings["LOG_FILE"]:
            logger.log(logging.ERROR if run_result.status.exit_code else logging.INFO, "%s", text)
        if settings.getbool("LOG_ENABLED") or run_result.status is not Status.PASSED:
            print(text, file=sys.stderr)


def lifecycle_of(crawler: Crawler) -> RunLifecycle:
    run = crawler.get_extension(RunLifecycle)
    if run is None:
        raise RuntimeError("Mannerly's components need its RunLifecycle extension")
    return run
