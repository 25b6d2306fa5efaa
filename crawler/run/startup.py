"""The steps with which a process begins its part in a run. `RunLifecycle` takes them in order."""

import logging
import sys
import time
from dataclasses import dataclass

from scrapy.crawler import Crawler

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.conf.config import Config, config_of
from crawler.erasure.eraser import Eraser
from crawler.feeds.feed_options import Feed, feeds_in
from crawler.store.allocator import tune_memory
from crawler.store.cluster.worker_group import JoinRequest, new_group
from crawler.store.files.data_folder import check_writable
from crawler.store.runs.bans import Bans, bans
from crawler.store.runs.jobs import Job, Mode
from crawler.store.worker import StoreLimits, Worker

logger = logging.getLogger(__name__)

_SCHEDULER = "crawler.run.scheduler.PacingScheduler"
# The store's thread lets go of the interpreter at every row, and waits this long to get it back.
_SWITCH_INTERVAL = 0.0005


@dataclass(frozen=True)
class OpenRun:
    """A run that this process has started, resumed or joined."""

    job: Job
    worker: Worker
    eraser: Eraser
    bans: Bans
    notes: list[str]


def check_scheduler(crawler: Crawler) -> None:
    if crawler.settings["SCHEDULER"] != _SCHEDULER:
        raise UserError("Mannerly paces and resumes through its own scheduler: remove SCHEDULER")
    if crawler.settings["JOBDIR"] and not config_of(crawler).run_mate:
        logger.warning("JOBDIR is ignored: a run resumes from DATA_DIR by itself.")


def feeds_of(crawler: Crawler, job: Job) -> list[Feed]:
    """A feed's name may hold the spider's attributes and arguments, as in `%(name)s`."""
    own = vars(crawler.spider) if crawler.spider else {}
    arguments = config_of(crawler).job_arguments or {}
    parameters = {**vars(crawler.spidercls), **arguments, **own, "name": job.spider}
    return feeds_in(crawler.settings, parameters, time.time())


def open_run(config: Config, job: Job) -> OpenRun:
    """Opens the state, recovers what dead workers left, and erases what is due."""
    worker = new_worker(config, job)
    eraser = Eraser(worker.database, worker.folder, config.max_failed_sources, worker.name)
    notes: list[str] = []
    in_force = worker.patiently(lambda: _erase_what_is_due(config, worker, eraser, notes))
    return OpenRun(job, worker, eraser, in_force, notes)


def tune_interpreter() -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL)
    tune_memory()


def job_of(crawler: Crawler) -> Job:
    name = getattr(crawler.spider or crawler.spidercls, "name", "default")
    arguments = config_of(crawler).job_arguments
    if arguments is None:
        # Started from a script: the arguments are known only by what they left on the spider.
        attributes = vars(crawler.spider) if crawler.spider else {}
        given = getattr(crawler.spider, "arguments", attributes)
        arguments = {key: value for key, value in given.items() if isinstance(value, str)}
    return Job.of(name, arguments)


def new_worker(config: Config, job: Job) -> Worker:
    if config.processes and config.job_arguments is None:
        raise UserError("WORKERS needs the `crawl`, `runspider` or `reparse` command")
    limits = StoreLimits(
        config.resume_max_idle,
        config.frontier_max_urls,
        config.spool_max_bytes,
        config.spool_max_age,
        config.lease_seconds,
        config.retry_max_elapsed,
    )
    check_writable(config.folder)
    join_request = JoinRequest(config.run_crew or new_group(), config.group_size, config.run_join)
    return Worker(config.folder, job, config.run_mode, config.run_resume, limits, join_request)


def _erase_what_is_due(config: Config, worker: Worker, eraser: Eraser, notes: list[str]) -> Bans:
    """Adds to the summary's notes."""
    eraser.finish()
    if (
        config.retention_days is not None
        and config.run_mode is not Mode.PROBE
        and not worker.joined
    ):
        gone = eraser.expire(config.retention_days, time.time())
        if gone.items or gone.exchanges:
            notes.append(
                f"Erased {count(gone.items, 'item')} and "
                f"{count(gone.exchanges, 'archived exchange')} that were past RETENTION_DAYS."
            )
    with worker.database.read() as db:
        return bans(db)
