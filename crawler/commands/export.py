"""`export`: writes a spider's current dataset."""

import argparse
import json
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from scrapy.utils.conf import feed_process_params_from_cli
from sqlalchemy import select

from crawler.command_line import Reporting, moment_option, source_options
from crawler.errors import UserError
from crawler.feeds.delivery import deliver
from crawler.feeds.feed import feeds_in
from crawler.store import dataset
from crawler.store.database import Database
from crawler.store.schema import runs
from crawler.terminal import count
from crawler.web.usage import Usage


class Command(Reporting):
    requires_project = True
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[options] <spider> -O FILE"

    def short_desc(self) -> str:
        return "Write the newest published version of each of a spider's items"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add(
            "-O",
            "--overwrite-output",
            metavar="FILE",
            action="append",
            required=True,
            help="a .jsonl, .csv, .json or .parquet file, or -:FORMAT",
        )
        add("--source", action="append", default=[], help="only this source (may be repeated)")
        add("--since", metavar="DATE", help="only items checked from this UTC date or time on")
        add("--run", help="what this run published")
        add(
            "--purpose",
            choices=("search", "ai-input", "ai-train"),
            help="leave out what a site refuses for this",
        )
        add("--history", action="store_true", help="every version, not just the newest")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        spider = self.one(args, "spider")
        self.settings.set("FEEDS", {}, "cmdline")
        named = feed_process_params_from_cli(
            self.settings, [], overwrite_output=opts.overwrite_output
        )
        self.settings.set("FEEDS", named, "cmdline")
        feeds = feeds_in(self.settings, {"name": spider}, time.time())
        sources, since = source_options(opts.source), moment_option("--since", opts.since)
        database, folder = self.existing_store()
        run = _run_id(database, spider, opts.run)
        ids = dataset.exported(spider, sources=sources, since=since, run=run, history=opts.history)
        lines = _Permitted(dataset.Selection(database, folder, ids), opts.purpose)
        # An empty dataset is a result too: an older export must not be taken for it.
        written = {
            feed.name: deliver(feed, lines, str(os.getpid()), even_if_empty=True) for feed in feeds
        }
        if all(feed.path for feed in feeds):
            told = [f"Wrote {count(number, 'item')} to {name}." for name, number in written.items()]
            self.show(opts, {"items": max(written.values()), "files": list(written)}, told)


@dataclass(frozen=True)
class _Permitted:
    lines: Iterable[bytes]
    purpose: str | None

    def __iter__(self) -> Iterator[bytes]:
        for line in self.lines:
            if not self.purpose or not Usage(**json.loads(line)["provenance"]["usage"]).refuses(
                self.purpose
            ):
                yield line


def _run_id(database: Database, spider: str, name: str | None) -> int | None:
    with database.read() as db:
        spiders = db.scalars(select(runs.c.spider).distinct()).all()
        if spider not in spiders:
            raise UserError(
                f"spider {spider!r} has no run here; these have: {', '.join(spiders) or 'none'}"
            )
        if name is None:
            return None
        found: int | None = db.scalar(select(runs.c.id).filter_by(spider=spider, name=name))
    if found is None:
        raise UserError(f"spider {spider!r} has no run {name!r}")
    return found
