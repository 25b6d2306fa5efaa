"""`diff`: lists the records that a run has changed."""

import argparse
import sys

from crawler.base.errors import UserError
from crawler.base.terminal import printable
from crawler.cli.base_command import Reporting, add_output_option
from crawler.feeds.delivery import write_output
from crawler.feeds.feed_options import feeds_named
from crawler.feeds.rereadable import Rereadable
from crawler.rules.changes.fields import Size
from crawler.store.queries.items import unknown_fields


class Command(Reporting):
    synopsis = "[options] [<spider> | <run> | <old run> <new run>]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--all", action="store_true", help="list every record, as --json does")
        add(
            "--field",
            action="append",
            default=[],
            help="only changes in this field (may be repeated)",
        )
        add(
            "--min-change",
            metavar="SIZE",
            help="only numbers that moved this far, such as 10%% or 5",
        )
        add_output_option(parser, "write a row for each change, as to a .csv file")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.history.diff import Narrowing, diff
        from crawler.history.diff_text import lines, rows

        narrowing = Narrowing(tuple(opts.field), _size(opts.min_change))
        files = [opts.overwrite_output] if opts.overwrite_output else []
        feeds = feeds_named(self.settings, "diff", files)
        database, folder = self.existing_store()
        with database.read() as db, diff(db, folder, args, narrowing) as found:
            for feed in feeds:
                write_output(feed, Rereadable(lambda: rows(found)))
            text = (f"{printable(line)}\n" for line in lines(found, everything=opts.all))
            if not feeds:
                sys.stdout.writelines(found.json_lines() if opts.json else text)
            elif feeds[0].path:
                self.show(
                    opts, {"counts": found.counts}, [next(text).rstrip(), f"Wrote {feeds[0].name}."]
                )
            for field in unknown_fields(db, folder, found.new, opts.field):
                print(printable(f"--field {field!r}: this run's items have none."), file=sys.stderr)
            self.fail_if_damaged("These lists lack", found.unreadable, "record")


def _size(text: str | None) -> Size | None:
    try:
        return None if text is None else Size.of(text)
    except ValueError as error:
        raise UserError(f"--min-change {text!r} {error}") from None
