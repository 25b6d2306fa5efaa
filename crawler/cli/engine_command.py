"""What the commands share that start Scrapy's engine: running it, and their exit status."""

import argparse
import asyncio
import gc
import traceback
from collections.abc import Coroutine
from typing import Any, ClassVar

from scrapy import Spider
from scrapy.commands import BaseRunSpiderCommand
from scrapy.crawler import Crawler
from sqlalchemy.exc import DBAPIError

from crawler.base.errors import UserError, leave
from crawler.base.outcomes import Status
from crawler.base.spider_arguments import as_text
from crawler.cli.base_command import Checked, Reporting, plain_errors
from crawler.conf.signing import signer_of
from crawler.gates.run_result import RunResult
from crawler.run.lifecycle import lifecycle_of
from crawler.run.probing import ARCHIVED
from crawler.scrapy_internals.commands import stop_reactor
from crawler.store.cluster.crash_witness import CrashWitness
from crawler.store.opening import connect
from crawler.store.runs.jobs import Mode, Resume


class Running(Reporting, BaseRunSpiderCommand):
    """A command that makes a run of a job, and exits with its status."""

    requires_crawler_process = True
    run_result: RunResult | None = None

    def run_job(self, spider: type[Spider], opts: argparse.Namespace) -> None:
        process = self.runner
        crawler = process.create_crawler(spider)
        crawler.settings.set("JOB_ARGUMENTS", as_text(opts.spargs), "cmdline")
        crawling = process.crawl(crawler, **opts.spargs)
        # All that is loaded by now lives as long as the process, so the collector can pass it by.
        gc.freeze()
        try:
            process.start()
        except SystemExit:
            if CrashWitness.active is not None:
                CrashWitness.active.note_call("sys.exit")
            leave(
                "the spider called sys.exit(): run the same command again to resume",
                Status.CRASHED.exit_code,
            )
        if crawling.done() and not crawling.cancelled() and (error := crawling.exception()):
            _fail_to_start(error, crawler)
        self.run_result = run_result = lifecycle_of(crawler).run_result
        # With none, a second Ctrl-C has cut the ending short.
        self.exitcode = (run_result.status if run_result else Status.INTERRUPTED).exit_code
        if opts.json and run_result and not self.config.run_extra_worker:
            print(run_result.to_json(), end="")


class Resumable(Running):
    """A command that resumes an unfinished run, and has --resume, --join and --fresh."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument(
            "--resume", action="store_true", help="resume the job's unfinished run, however old"
        )
        choice.add_argument(
            "--join", action="store_true", help="be one more worker of the job, if it is running"
        )
        choice.add_argument(
            "--fresh", action="store_true", help="start a new run, even if one is unfinished"
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        if opts.join:
            self.settings.set("RUN_JOIN", True, "cmdline")
        if opts.resume or opts.fresh:
            self.settings.set(
                "RUN_RESUME", Resume.ALWAYS if opts.resume else Resume.NEVER, "cmdline"
            )
        super().process_options(args, opts)


class ProbingInTurn(Reporting):
    """A command that makes several small crawls, one after another."""

    requires_crawler_process = True
    default_settings: ClassVar[dict[str, Any]] = {"LOG_ENABLED": False}

    async def probe(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        run_on_reactor(self, self.probe(args, opts))


class Probing(Checked):
    """One of Scrapy's own commands, which is polite and archived but no part of a job's history."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--archived", action="store_true", help="use the archived copy, and make no request"
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        self.settings.setdict(ARCHIVED if opts.archived else {"RUN_MODE": Mode.PROBE}, "cmdline")
        super().process_options(args, opts)
        # Scrapy's commands would show a refused key or state as a traceback.
        with plain_errors():
            signer_of(self.config)
            connect(self.config.folder).close()


def run_on_reactor(command: Reporting, work: Coroutine[Any, Any, None]) -> None:
    """Runs a coroutine that may make several crawls, since a reactor can be started only once."""
    task = asyncio.get_event_loop().create_task(work)
    task.add_done_callback(lambda _: stop_reactor(command.runner))
    command.runner.start(stop_after_crawl=False)
    if task.done():
        task.result()
    else:
        command.exitcode = Status.INTERRUPTED.exit_code


def _fail_to_start(error: BaseException, crawler: Crawler) -> None:
    """Ends the command with the error that kept the crawl from starting."""
    if isinstance(error, UserError | DBAPIError | OSError):
        raise error
    if crawler.spider is None and isinstance(error, TypeError | ValueError):
        raise UserError(f"spider {crawler.spidercls.name!r} refused its arguments: {error}")
    traceback.print_exception(error)
    leave(f"the crawl could not start: {type(error).__name__}: {error}", Status.CRASHED.exit_code)
