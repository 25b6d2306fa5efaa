"""Begins a process's part in a run: its job, its worker, and the erasing that comes first."""

import time

from scrapy.crawler import Crawler

from crawler.config import Config, config_of
from crawler.erasure.erasing import Eraser
from crawler.errors import UserError
from crawler.store.crew import Berth, new_crew
from crawler.store.notes import Bans, bans
from crawler.store.runs import Job, Mode
from crawler.store.worker import StoreLimits, Worker
from crawler.store.write_check import check_writable
from crawler.terminal import count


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
    if config.mates and config.job_arguments is None:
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
    berth = Berth(config.run_crew or new_crew(), config.crew_size, config.run_join)
    return Worker(config.folder, job, config.run_mode, config.run_resume, limits, berth)


def erase_what_is_due(config: Config, worker: Worker, eraser: Eraser, notes: list[str]) -> Bans:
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
