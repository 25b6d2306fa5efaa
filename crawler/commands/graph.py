"""`graph`: writes the links and scores that the crawl policy knows."""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from scrapy.utils.conf import feed_process_params_from_cli

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.base.times import iso
from crawler.cli.base_command import Reporting
from crawler.feeds.delivery import deliver
from crawler.feeds.feed_options import feeds_in, local_only
from crawler.redaction.redact import redact_text
from crawler.store.queries.past_runs import find_run

_TABLES = {"links": "link", "urls": "URL", "domains": "domain"}


class Command(Reporting):
    requires_project = True
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[options] links|urls|domains -O FILE"

    def short_desc(self) -> str:
        return "Write the link graph of `broad`, or its scores of URLs or domains"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-O",
            "--overwrite-output",
            metavar="FILE",
            required=True,
            help="a .jsonl, .csv, .json or .parquet file, or -:FORMAT",
        )
        parser.add_argument("--run", help="the graph of this run's seeds, not the last one used")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        # It loads numpy, and every command's module is loaded at every start.
        from crawler.policy import inspection

        if (table := " ".join(args)) not in _TABLES:
            raise UserError("say what to write: links, urls or domains")
        self.settings.set("FEEDS", {}, "cmdline")
        named = feed_process_params_from_cli(
            self.settings, [], overwrite_output=[opts.overwrite_output]
        )
        self.settings.set("FEEDS", named, "cmdline")
        now = time.time()
        [feed] = local_only(feeds_in(self.settings, {"name": table}, now))
        database, folder = self.existing_store()
        with database.read() as db:
            graph = inspection.graph_of(db, opts.run and find_run(db, opts.run).job)
            if graph is None:
                whose = f"run {opts.run}" if opts.run else folder.root
                raise UserError(f"{whose} has no link graph: only `broad` makes one")
            tables: dict[str, Callable[[], Iterable[Any]]] = {
                "links": lambda: inspection.edges(db, graph),
                "urls": lambda: inspection.url_scores(db, graph, now),
                "domains": lambda: inspection.source_scores(db, graph),
            }
            number = deliver(feed, _GraphLines(tables[table]), str(os.getpid()), even_if_empty=True)
        if feed.path:
            told = f"Wrote {count(number, _TABLES[table])} to {feed.name}."
            self.show(opts, {"rows": number, "file": feed.name}, [told])


@dataclass(frozen=True)
class _GraphLines:
    """Some formats go over their rows twice."""

    rows: Callable[[], Iterable[Any]]

    def __iter__(self) -> Iterator[bytes]:
        for row in self.rows():
            shown = {name: _shown(name, value) for name, value in asdict(row).items()}
            yield json.dumps(shown).encode() + b"\n"


def _shown(name: str, value: Any) -> Any:
    if name.endswith("_at") and value is not None:
        return iso(value)
    # A graph from format 1 has its seeds as the user typed them.
    return redact_text(value) if isinstance(value, str) else value
