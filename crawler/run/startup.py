"""The steps with which a process begins its part in a run. `RunLifecycle` takes them in order."""

import logging
import sys
import time
from dataclasses import dataclass

from scrapy.crawler import Crawler

from crawler.base.errors import UserError
from crawler.base.spider_arguments import as_text
from crawler.base.terminal import count
from crawler.conf.config import Config, config_of
from crawler.conf.scrapy_components import (
    FEED_EXPORTER,
    ComponentUse,
    choice_of,
    refuse_what_cannot_be_honoured,
    superseded,
)
from crawler.conf.signing import signer_of
from crawler.erasure.eraser import Eraser
from crawler.feeds.feed_options import Feed, feeds_in
from crawler.feeds.scrapy_parts import check_parts
from crawler.scrapy_internals.engine import arguments_of_crawl
from crawler.store.allocator import tune_memory
from crawler.store.cluster.worker_group import JoinRequest, new_group
from crawler.store.files.data_folder import check_writable
from crawler.store.runs.bans import Bans, bans
from crawler.store.runs.jobs import Job, Mode
from crawler.store.runs.rewinding import ResumePolicy
from crawler.store.worker import StoreLimits, Worker

_OF_THE_ARCHIVE = "ARCHIVE_RETENTION_DAYS"

logger = logging.getLogger(__name__)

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


def check_settings(crawler: Crawler) -> None:
    """Refuses those that cannot be honoured."""
    signer_of(config_of(crawler))
    refuse_what_cannot_be_honoured(crawler.settings)
    for notice in () if config_of(crawler).run_extra_worker else superseded(crawler.settings):
        logger.warning("%s", notice)


def feeds_of(crawler: Crawler, job: Job) -> list[Feed]:
    """A feed's name may hold the spider's attributes and arguments, as in `%(name)s`."""
    settings, spider = crawler.settings, crawler.spider or crawler.spidercls
    is_ours = choice_of(settings, FEED_EXPORTER) is ComponentUse.AS_USUAL
    if not (is_ours and (settings["FEEDS"] or settings["FEED_URI"])):
        return []
    own = {name: getattr(spider, name, None) for name in dir(spider)}
    parameters = {**(config_of(crawler).job_arguments or {}), **own, "name": job.spider}
    feeds = feeds_in(settings, parameters, time.time(), crawler=crawler)
    for feed in feeds:
        check_parts(feed, crawler)
    return feeds


def open_run(config: Config, job: Job, resuming: ResumePolicy | None = None) -> OpenRun:
    """Opens the state, recovers what dead workers left, and erases what is due."""
    worker = new_worker(config, job, resuming)
    eraser = Eraser(worker.database, worker.folder, config.max_failed_sources, worker.name)
    notes: list[str] = []
    in_force = worker.despite_outages(lambda: _erase_what_is_due(config, worker, eraser, notes))
    return OpenRun(job, worker, eraser, in_force, notes)


def tune_interpreter() -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL)
    tune_memory()


def job_of(crawler: Crawler) -> Job:
    name = getattr(crawler.spider or crawler.spidercls, "name", "default")
    arguments = config_of(crawler).job_arguments
    if arguments is None:
        # Started from a script. Texts are known by what they left on the spider.
        attributes = vars(crawler.spider) if crawler.spider else {}
        given = getattr(crawler.spider, "arguments", attributes)
        arguments = {key: value for key, value in given.items() if isinstance(value, str)}
        others = {k: v for k, v in arguments_of_crawl(crawler).items() if not isinstance(v, str)}
        arguments = as_text(others) | arguments
    return Job.of(name, arguments)


def new_worker(config: Config, job: Job, resuming: ResumePolicy | None = None) -> Worker:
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
    join_request = JoinRequest(
        config.run_worker_group or new_group(), config.group_size, config.run_join
    )
    return Worker(
        config.folder, job, config.run_mode, config.run_resume, limits, join_request, resuming
    )


def _erase_what_is_due(config: Config, worker: Worker, eraser: Eraser, notes: list[str]) -> Bans:
    """Adds to the summary's notes."""
    eraser.finish()
    periods = {
        "RETENTION_DAYS": config.retention_days,
        _OF_THE_ARCHIVE: config.archive_retention_days,
    }
    for setting, days in periods.items():
        if days is None or config.run_mode is Mode.PROBE or worker.joined:
            continue
        gone = eraser.expire(days, time.time(), keeps_items=setting == _OF_THE_ARCHIVE)
        if gone.items or gone.exchanges:
            notes.append(
                f"Erased {count(gone.items, 'item')} and "
                f"{count(gone.exchanges, 'archived exchange')} that were past {setting}."
            )
    with worker.database.read() as db:
        return bans(db)
