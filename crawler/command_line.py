"""What our commands share: checked settings, one-line errors, and the run's exit status."""

import argparse
import asyncio
import difflib
import gc
import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from scrapy import Spider
from scrapy.addons import AddonManager
from scrapy.commands import BaseRunSpiderCommand, ScrapyCommand
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.exceptions import UsageError
from scrapy.settings import BaseSettings, Settings
from sqlalchemy.exc import DBAPIError

from crawler.config import Config, check
from crawler.erasure.erasing import Eraser
from crawler.errors import UserError, leave
from crawler.extensions.ending import describe
from crawler.extensions.run import lifecycle_of
from crawler.outcomes import Status
from crawler.probing import ARCHIVED
from crawler.quality.account import Account
from crawler.store.database import Database
from crawler.store.folder import Folder
from crawler.store.opening import open_database
from crawler.store.runs import Mode, Resume
from crawler.terminal import printable
from crawler.times import moment_of
from crawler.web.urls import host_of, source_of


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (UserError, UsageError) as error:
        leave(str(error) or "wrong arguments: see --help")
    except (DBAPIError, OSError) as error:
        leave(describe(error), Status.CRASHED.exit_code)


class Checked(ScrapyCommand):
    """Checks the settings before anything starts."""

    settings: Settings
    config: Config

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        vars(parser)["error"] = leave

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            for option in (argument for argument in args if argument.startswith("-")):
                raise UserError(f"there is no option {option}")
            for name, _, value in (pair.partition("=") for pair in opts.set):
                if isinstance(self.settings[name], BaseSettings) and not _is_json_object(value):
                    raise UserError(f"setting {name}: should be a JSON object")
            # Scrapy checks the format of -O before any add-on is loaded.
            self.settings["FEED_EXPORTERS_BASE"]["parquet"] = "parquet"
            super().process_options(args, opts)
            # In a project that has only the ADDONS line, this is where our defaults come in.
            AddonManager.load_pre_crawler_settings(self.settings)
            self.config = check(self.settings)

    def one(self, args: list[str], what: str) -> str:
        if len(args) != 1:
            raise UserError(f"name one {what}" + (f", not {' '.join(args)!r}" if args else ""))
        return args[0]


class Reporting(Checked):
    """A command that prints, as text or as JSON."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            self.perform(args, opts)

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError

    def show(self, opts: argparse.Namespace, result: Any, lines: list[str]) -> None:
        print(json.dumps(result, indent=2) if opts.json else "\n".join(map(printable, lines)))

    @property
    def runner(self) -> AsyncCrawlerProcess:
        if not isinstance(self.crawler_process, AsyncCrawlerProcess):
            raise UserError(
                "Mannerly needs Scrapy's asyncio reactor: leave TWISTED_REACTOR as it is"
            )
        return self.crawler_process

    def spider_named(self, name: str) -> type[Spider]:
        loader = self.runner.spider_loader
        if name not in (names := sorted(loader.list())):
            near = difflib.get_close_matches(name, names, 1)
            hint = f"did you mean {near[0]}?" if near else f"there are {', '.join(names[:10])}"
            raise UserError(f"there is no spider {name!r}: {hint}")
        return loader.load(name)

    def existing_store(self) -> tuple[Database, Folder]:
        folder = self.config.folder
        if not folder.has_state:
            raise UserError(f"there is no crawl in {folder.root}: say where with -s DATA_DIR=...")
        database = open_database(folder)
        Eraser(database, folder, self.config.max_failed_sources).finish()
        return database, folder


class Running(Reporting, BaseRunSpiderCommand):
    """A command that makes a run of a job, and exits with its status."""

    account: Account | None = None

    def run_job(self, spider: type[Spider], opts: argparse.Namespace) -> None:
        process = self.runner
        crawler = process.create_crawler(spider)
        crawler.settings.set("JOB_ARGUMENTS", opts.spargs, "cmdline")
        crawling = process.crawl(crawler, **opts.spargs)
        # All that is loaded by now lives as long as the process, so the collector can pass it by.
        gc.freeze()
        try:
            process.start()
        except SystemExit:
            leave(
                "the spider called sys.exit(): run the same command again to resume",
                Status.CRASHED.exit_code,
            )
        if crawling.done() and not crawling.cancelled() and (error := crawling.exception()):
            _explain(error, crawler)
        self.account = account = lifecycle_of(crawler).account
        # With none, a second Ctrl-C has cut the ending short.
        self.exitcode = (account.status if account else Status.INTERRUPTED).exit_code
        if opts.json and account and not self.config.run_mate:
            print(account.to_json(), end="")


class Resumable(Running):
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


class Replaying(Reporting):
    """A command that makes several small offline crawls, one after another."""

    default_settings: ClassVar[dict[str, Any]] = {"LOG_ENABLED": False}

    async def replay(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        task = asyncio.get_event_loop().create_task(self.replay(args, opts))
        task.add_done_callback(lambda _: self.runner._stop_reactor())
        self.runner.start(stop_after_crawl=False)
        if task.done():
            task.result()
        else:
            self.exitcode = Status.INTERRUPTED.exit_code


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


def moment_option(name: str, text: str | None) -> float | None:
    try:
        return None if text is None else moment_of(text)
    except ValueError:
        raise UserError(
            f"{name} {text!r} should be like 2026-01-31 or 2026-01-31T18:00:00Z"
        ) from None


def source_options(texts: list[str]) -> list[str]:
    """A host or a URL stands for its source."""
    sources = []
    for text in texts:
        host = host_of(text) or host_of(f"http://{text}") or host_of(f"http://[{text}]")
        if not host:
            raise UserError(f"--source {text!r} is not a domain or an IP address")
        sources.append(source_of(host))
    return sources


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _explain(error: BaseException, crawler: Crawler) -> None:
    """The crawl could not start."""
    if isinstance(error, UserError | DBAPIError | OSError):
        raise error
    if crawler.spider is None and isinstance(error, TypeError | ValueError):
        raise UserError(f"spider {crawler.spidercls.name!r} refused its arguments: {error}")
    traceback.print_exception(error)
    leave(f"the crawl could not start: {type(error).__name__}: {error}", Status.CRASHED.exit_code)
