"""What our commands share: checked settings, one-line errors, and common options."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from scrapy import Spider
from scrapy.addons import AddonManager
from scrapy.commands import ScrapyCommand
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.exceptions import UsageError
from scrapy.settings import BaseSettings, Settings
from sqlalchemy.exc import DBAPIError

from crawler.base.errors import UserError, leave
from crawler.base.outcomes import Status
from crawler.base.streams import forgive_closed_streams
from crawler.base.terminal import count, did_you_mean, printable
from crawler.base.times import moment_of
from crawler.cli.usage import description_of
from crawler.conf.config import Config, check
from crawler.run.crash_message import describe
from crawler.store.db.database import Database
from crawler.store.erasure.pending import has_pending
from crawler.store.files.data_folder import Folder
from crawler.store.opening import open_database, refuse_without_state
from crawler.urls.normalization import host_of
from crawler.urls.public_suffixes import source_of


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turns a user's mistake, or a fault of the database or disk, into one line and an exit."""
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
        # `scrapy` and scrapyd do not start in `cli.main`.
        forgive_closed_streams()
        with plain_errors():
            for option in (argument for argument in args if argument.startswith("-")):
                raise UserError(f"there is no option {option}")
            for name, _, value in (pair.partition("=") for pair in opts.set):
                if isinstance(self.settings[name], BaseSettings) and not _is_json_object(value):
                    raise UserError(f"setting {name}: should be a JSON object")
            # Scrapy checks the format of -O before any add-on is loaded.
            self.settings["FEED_EXPORTERS_BASE"].update({"parquet": "parquet", "xlsx": "xlsx"})
            super().process_options(args, opts)
            # In a project that has only the ADDONS line, this is where our defaults come in.
            AddonManager.load_pre_crawler_settings(self.settings)
            self.config = check(self.settings)

    def one(self, args: list[str], what: str) -> str:
        """Returns the only positional argument. `what` names it in the error."""
        if len(args) != 1:
            raise UserError(f"name one {what}" + (f", not {' '.join(args)!r}" if args else ""))
        return args[0]


class Reporting(Checked):
    """A command that prints its result, as text or as JSON. A subclass implements `perform`."""

    synopsis: ClassVar[str] = ""
    requires_project = True
    requires_crawler_process = False

    def syntax(self) -> str:
        return self.synopsis

    def short_desc(self) -> str:
        return description_of(type(self).__module__.rpartition(".")[2])

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            self.perform(args, opts)
            sys.stdout.flush()

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        raise NotImplementedError

    def show(self, opts: argparse.Namespace, result: Any, lines: list[str]) -> None:
        print(json.dumps(result, indent=2) if opts.json else "\n".join(map(printable, lines)))

    def fail_if_damaged(self, words: str, number: int, noun: str) -> None:
        """If damaged files have cost the output some rows, says so and sets the exit status."""
        if number:
            print(f"{words} {count(number, f'damaged {noun}')}.", file=sys.stderr)
            self.exitcode = Status.FAILED.exit_code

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
            hint = did_you_mean(name, names) or f"there are {', '.join(names[:10])}"
            raise UserError(f"there is no spider {name!r}: {hint}")
        return loader.load(name)

    def existing_store(self) -> tuple[Database, Folder]:
        """Opens the data folder, which must hold a crawl, and finishes any interrupted erasure."""
        folder = self.config.folder
        require_crawl(folder)
        database = open_database(folder)
        with database.read() as db:
            erasing = has_pending(db)
        if erasing:
            # It takes a fifth of a second to import, and is seldom needed.
            from crawler.erasure.eraser import Eraser

            Eraser(database, folder, self.config.max_failed_sources).finish()
        return database, folder


def require_crawl(folder: Folder) -> None:
    refuse_without_state(folder)
    if not folder.has_state:
        raise UserError(f"there is no crawl in {folder.root}: say where with -s DATA_DIR=...")


def add_source_option(
    parser: argparse.ArgumentParser, text: str = "only this source (may be repeated)"
) -> None:
    parser.add_argument("--source", action="append", default=[], help=text)


def add_output_option(parser: argparse.ArgumentParser, text: str, **options: Any) -> None:
    parser.add_argument("-O", "--overwrite-output", metavar="FILE", help=text, **options)


def add_spider_arguments(parser: argparse.ArgumentParser, text: str) -> None:
    add = parser.add_argument
    add("-a", dest="spargs", action="append", default=[], metavar="NAME=VALUE", help=text)


def named_values(pairs: Iterable[str]) -> dict[str, str]:
    """Reads NAME=VALUE pairs. Unlike Scrapy's `arglist_to_dict`, it takes a bare NAME as empty."""
    return dict(pair.partition("=")[::2] for pair in pairs)


def spider_arguments(pairs: list[str]) -> dict[str, str]:
    """Reads the values of -a, for a command that is not one of Scrapy's spider commands."""
    if any("=" not in pair for pair in pairs):
        raise UserError("-a should be followed by NAME=VALUE")
    return named_values(pairs)


def moment_option(name: str, text: str | None) -> float | None:
    try:
        return None if text is None else moment_of(text)
    except ValueError:
        raise UserError(
            f"{name} {text!r} should be like 2026-01-31 or 2026-01-31T18:00:00Z"
        ) from None


def source_options(texts: list[str]) -> list[str]:
    """Returns the source of each host or URL that was given with --source."""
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
