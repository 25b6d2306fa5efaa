"""`export`: writes a spider's current dataset."""

import argparse
import sys
import time
from dataclasses import replace
from itertools import permutations

from scrapy.settings import SETTINGS_PRIORITIES

from crawler.base.errors import UserError
from crawler.base.terminal import count, printable
from crawler.cli.base_command import Reporting, add_output_option, add_source_option, source_options
from crawler.feeds.corpus import check_replaceable, deliver_corpus
from crawler.feeds.data_card import warnings
from crawler.feeds.data_card_facts import ExportRequest
from crawler.feeds.delivery import write_output
from crawler.feeds.export_options import Options, add_options
from crawler.feeds.feed_options import Feed, feeds_named
from crawler.feeds.filters import Filters
from crawler.feeds.sql_table import Destination, update_table
from crawler.rules.changes.fields import flattened
from crawler.store.dataset.export_filter import DAMAGED, FilteredLines, filtered
from crawler.store.dataset.stored_items import ItemFilter
from crawler.store.db.database import Database
from crawler.store.executor import executor
from crawler.store.queries.hosts import known_sources
from crawler.store.queries.past_runs import LAST, find_run, require_runs
from crawler.store.runs.bans import all_notes
from crawler.store.runs.versions import field_types_of
from crawler.store.values.item_lines import parsed, without_provenance


class Command(Reporting):
    synopsis = "[options] <spider> -O FILE|FOLDER/"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add_output_option(
            parser,
            "a .jsonl, .csv, .json, .xlsx, .parquet or .sqlite file, postgresql://…, "
            "-:FORMAT, or FOLDER/ for shards and a data card",
            action="append",
            required=True,
        )
        add_source_option(parser)
        add("--run", help="what this run published")
        add("--history", action="store_true", help="every version, not just the newest")
        add_options(parser)

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        spider, options, now = self.one(args, "spider"), Options(opts), time.time()
        tables, sources = self._tables(spider, opts), source_options(opts.source)
        if opts.no_provenance:
            self.settings.set("FEED_PROVENANCE", False, "cmdline")
        files = [output for output in opts.overwrite_output if output not in tables]
        feeds = self._feeds(spider, options, files)
        database, folder = self.existing_store()
        if tables:
            _require_sources(database, sources)
        is_set = (self.settings.getpriority("DEDUPE") or 0) >= SETTINGS_PRIORITIES["cmdline"]
        dedupe = options.dedupe or (self.config.dedupe if is_set else None)
        run = _run_id(database, spider, opts.run)
        scope = ItemFilter(spider, sources, run, opts.history, dedupe)
        narrowed = {"--source": ",".join(sources), "--run": opts.run, "--history": opts.history}
        narrowed["--dedupe"] = dedupe and dedupe.value
        given = {name: value for name, value in narrowed.items() if value} | options.given
        request = ExportRequest(given, now, notes=_erasures(database))
        judge = options.filters.judge if options.filters != Filters() else None
        with (
            executor(self.config.workers, self.config.dask_scheduler_address) as workers,
            filtered(database, folder, scope, judge, options.checked, workers) as export,
        ):
            types = field_types_of(export.db, spider)
            written = [_write(replace(feed, types=types), export, request) for feed in feeds]
            written += [self._update(table, export, types) for table in tables.values()]
            dropped = dict(export.rejected.most_common())
        self.fail_if_damaged("The export lacks", dropped.get(DAMAGED, 0), "item")
        if all(feed.path for feed in feeds):
            told = [line for _, line in written]
            if dropped:
                reasons = ", ".join(f"{number:,} ({why})" for why, number in dropped.items())
                told.append(f"Left out: {reasons}.")
            files = [*(feed.name for feed in feeds), *(table.shown for table in tables.values())]
            self.show(opts, {"items": written[0][0], "files": files, "left_out": dropped}, told)

    def _tables(self, spider: str, opts: argparse.Namespace) -> dict[str, Destination]:
        name = spider if opts.table is None else opts.table
        tables = {
            each: found for each in opts.overwrite_output if (found := Destination.of(each, name))
        }
        if opts.table is not None and not tables:
            raise UserError("--table is for a database, such as -O prices.sqlite")
        if any(table.url.database == str(self.config.folder.state) for table in tables.values()):
            raise UserError("-O names the data folder's own state: name another file")
        return tables

    def _update(
        self, table: Destination, export: FilteredLines, types: dict[str, str]
    ) -> tuple[int, str]:
        """A damaged item is not known to be gone, so then no row is deleted."""
        shown = bytes if self.settings.getbool("FEED_PROVENANCE", True) else without_provenance
        done = update_table(
            table,
            lambda: ((id, flattened(parsed(shown(line)))) for id, line in export.with_ids()),
            types,
            lambda: DAMAGED not in export.rejected,
        )
        how = f"{done.added:,} added, {done.changed:,} changed, {done.deleted:,} deleted"
        return (
            done.rows,
            f"The table {table.table} in {table.shown} has {count(done.rows, 'item')}: {how}.",
        )

    def _feeds(self, spider: str, options: Options, outputs: list[str]) -> list[Feed]:
        feeds = feeds_named(self.settings, spider, *options.outputs(outputs))
        for feed in feeds:
            if feed.sharding:
                check_replaceable(feed)
        for outer, inner in permutations(feeds, 2):
            if outer.sharding and outer.path and inner.path and outer.path in inner.path.parents:
                raise UserError(f"{inner.name!r} is inside {outer.name!r}, which is replaced whole")
        return feeds


def _write(feed: Feed, export: FilteredLines, request: ExportRequest) -> tuple[int, str]:
    """Writes a file or a folder of shards. Returns the number of items, and a line to print."""
    if feed.sharding is None:
        if (number := write_output(feed, export)) is None:
            return 0, f"The reader of {feed.name} closed it early."
        return number, f"Wrote {count(number, 'item')} to {feed.name}."
    facts = deliver_corpus(feed, export, request)
    for warning in warnings(facts):
        print(printable(f"{feed.name}: {warning}"), file=sys.stderr)
    number, shards = facts["items"], count(len(facts["shards"]), "shard")
    return number, f"Wrote {count(number, 'item')} to {feed.name}, in {shards} with a README.md."


def _erasures(database: Database) -> list[str]:
    """Words the erasures for the data card, without naming what was forgotten."""
    with database.read() as db:
        notes = all_notes(db)
    sources = {note.source for note in notes if note.source and not note.url_hash}
    urls = {note.url_hash for note in notes if note.url_hash}
    told = [
        f"{count(len(some), what)} erased on request."
        for some, what in ((sources, "source"), (urls, "URL"))
        if some
    ]
    if dates := [note.before for note in notes if note.before]:
        told.append(f"What was last checked before {max(dates)} was erased.")
    return told


def _require_sources(database: Database, sources: list[str]) -> None:
    """A mistyped source would empty a table."""
    with database.read() as db:
        if sources and (unknown := {*sources} - {*known_sources(db)}):
            raise UserError(f"--source {min(unknown)!r} has not been crawled")


def _run_id(database: Database, spider: str, name: str | None) -> int | None:
    with database.read() as db:
        last = require_runs(db, spider)
        if name is None:
            return None
        run = last if name == LAST else find_run(db, name)
    if run.spider != spider:
        raise UserError(f"spider {spider!r} has no run {name!r}")
    return run.id
