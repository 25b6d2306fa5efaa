"""`graph`: writes the links and scores that the crawl policy knows."""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.base.times import iso
from crawler.cli.base_command import Reporting, add_output_option
from crawler.feeds.delivery import write_output
from crawler.feeds.feed_options import feeds_named
from crawler.feeds.rereadable import Rereadable
from crawler.redaction.redact import redact_text
from crawler.store.queries.past_runs import find_run

_TABLES = {"links": "link", "urls": "URL", "domains": "domain"}


class Command(Reporting):
    synopsis = "[options] links|urls|domains -O FILE"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_output_option(
            parser, "a .jsonl, .csv, .json or .parquet file, or -:FORMAT", required=True
        )
        parser.add_argument("--run", help="the graph of this run's seeds, not the last one used")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.policy import inspection

        if (table := " ".join(args)) not in _TABLES:
            raise UserError("say what to write: links, urls or domains")
        now = time.time()
        [feed] = feeds_named(self.settings, table, [opts.overwrite_output])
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
            number = write_output(feed, Rereadable(lambda: map(_line, tables[table]())))
        if feed.path and number is not None:
            told = f"Wrote {count(number, _TABLES[table])} to {feed.name}."
            self.show(opts, {"rows": number, "file": feed.name}, [told])


def _line(row: Any) -> bytes:
    shown = {name: _shown(name, value) for name, value in asdict(row).items()}
    return json.dumps(shown).encode() + b"\n"


def _shown(name: str, value: Any) -> Any:
    if name.endswith("_at") and value is not None:
        return iso(value)
    # A graph from format 1 has its seeds as the user typed them.
    return redact_text(value) if isinstance(value, str) else value
