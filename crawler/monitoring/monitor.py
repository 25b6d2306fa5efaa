"""Tells the outside how a run goes: progress, metrics and alerts, each when it is due."""

import asyncio
import logging
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from scrapy.settings import BaseSettings

from crawler.conf.config import Config
from crawler.frontier.frontier import Frontier
from crawler.frontier.visit import Visit
from crawler.gates.run_result import RunResult
from crawler.monitoring import metrics
from crawler.monitoring.alerts import alert
from crawler.monitoring.alerts.challenge_rate import ChallengeWatch
from crawler.monitoring.alerts.outbox import Outbox
from crawler.monitoring.logs import is_debugging
from crawler.monitoring.progress import RunProgress
from crawler.monitoring.status_lines import Screen, is_terminal
from crawler.store.files.data_folder import run_path
from crawler.store.runs.jobs import Job, Mode, Run
from crawler.store.values.entries import CommitEntry

logger = logging.getLogger(__name__)

_LOOK_EVERY = 0.5
# A look goes through every host in memory, so with thousands there are fewer looks.
_SHARE_OF_THE_TIME = 0.01
_RESTORE_EVERY = 0.05
_METRICS_EVERY = 15.0
_CHALLENGES, _ALERTED = "challenges", "challenge_alerts"


class Monitor:
    """Draws the progress lines, writes METRICS_FILE, and sends the alerts.

    `RunLifecycle` starts it, and the frontier tells it of each finished visit. Reads
    LOGSTATS_INTERVAL and the ALERT_* settings.
    """

    def __init__(
        self,
        config: Config,
        settings: BaseSettings,
        job: Job,
        run: Run,
        in_thread: Callable[..., Awaitable[Any]],
    ) -> None:
        now = time.time()
        self._job, self._run, self._in_thread = job, run, in_thread
        self._probing = run.mode is Mode.PROBE
        self._measures = not (self._probing or config.run_extra_worker)
        self._progress = RunProgress(
            run.counters, now, probing=self._probing, debugging=is_debugging(settings)
        )
        self._counters = {name: run.counters.get(name, 0) for name in (_CHALLENGES, _ALERTED)}
        self._watch = ChallengeWatch(
            config.alert_challenge_rate, has_alerted=self._probing or bool(self._counters[_ALERTED])
        )
        self._outbox = Outbox.of(config, settings)
        # A reparse says nothing of the sites, and must not pass for the job's last crawl.
        chosen = config.metrics_file if run.mode is Mode.CRAWL else None
        beside = (config.folder.root / run_path(run.name)).with_name("metrics.prom")
        self._metrics = metrics.MetricsFile(chosen, beside, job)
        self._line_every = settings.getfloat("LOGSTATS_INTERVAL")
        level = logging.getLevelNamesMapping().get(str(config.log_level), config.log_level)
        wanted = settings.getbool("LOG_ENABLED") and int(level) <= logging.INFO
        self._draws = wanted and self._line_every > 0 and not self._probing
        self._draws &= is_terminal(sys.stderr)
        self._logs = self._line_every > 0 and (not self._draws or bool(settings["LOG_FILE"]))
        self._screen: Screen | None = None
        self._logged_at, self._next_look = now, now + _LOOK_EVERY
        self._measured_at = 0.0

    @property
    def counters(self) -> dict[str, int]:
        """To be stored with the run."""
        return self._progress.counters | self._counters

    def hear(self, ours: Mapping[str, int], of_all: Mapping[str, int]) -> None:
        """Learns from a commit what the run's other workers have done."""
        self._progress.hear(ours, of_all)

    def settled(self, visit: Visit, entry: CommitEntry) -> None:
        self._progress.settled(visit, entry)
        if not visit.online or visit.download.wire is None or visit.download.wire.head is None:
            return
        self._counters[_CHALLENGES] += visit.download.challenged
        # The retries of one stubborn page are no trend.
        retried = visit.queued.attempts > (
            visit.download.retry is not None and visit.download.retry.charged
        )
        if retried or not visit.queued.counted:
            return
        if rise := self._watch.answered(visit.host.id.name, challenged=visit.download.challenged):
            logger.warning("Challenges are rising: %s.", rise)
            self._counters[_ALERTED] = 1
            job = self._job
            self._outbox.send(
                alert.of_challenges(job.spider, job.shown_arguments, self._run.name, rise)
            )

    async def tick(self, frontier: Frontier, queued: int, items: int, elapsed: float) -> None:
        self._outbox.settle()
        now = time.time()
        line_is_due = self._logs and now - self._logged_at >= self._line_every
        if now < self._next_look and not line_is_due:
            return
        began = time.thread_time()
        snapshot = self._progress.snapshot(frontier, queued, now)
        cost = time.thread_time() - began
        self._next_look = now + max(_LOOK_EVERY, cost / _SHARE_OF_THE_TIME)
        if line_is_due:
            self._logged_at = now
            logger.info("%s", snapshot.line())
        if self._draws:
            if self._screen is None:
                self._screen = Screen()
                self._keep_restoring(self._screen)
            self._screen.draw(snapshot.lines())
        if self._measures and now - self._measured_at >= _METRICS_EVERY:
            self._measured_at = now
            await self._measure(metrics.while_running(snapshot, items), elapsed)

    def clear_screen(self) -> None:
        self._draws = False
        if self._screen is not None:
            self._screen.close()

    async def ended(self, run_result: RunResult, summary: Sequence[str], *, alerts: bool) -> None:
        """Returns when the alerts are delivered, or given up."""
        if self._probing:
            return
        if alerts and (news := alert.of_run(run_result, summary)) is not None:
            self._outbox.send(news)
        if self._measures:
            await self._measure(metrics.at_the_end(run_result), run_result.elapsed)
        while not self._outbox.settle():
            await asyncio.sleep(0.02)

    def _keep_restoring(self, screen: Screen) -> None:
        if self._draws:
            screen.restore()
            asyncio.get_running_loop().call_later(_RESTORE_EVERY, self._keep_restoring, screen)

    async def _measure(self, gauges: list[metrics.Gauge], elapsed: float) -> None:
        challenges = self._counters[_CHALLENGES]
        await self._in_thread(self._metrics.write, gauges, challenges, elapsed, time.time())
