"""`changes`: writes what has come into a spider's dataset, changed there and left it."""

import argparse

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.cli.base_command import Reporting, add_output_option
from crawler.feeds.delivery import write_output
from crawler.feeds.feed_options import feeds_named


class Command(Reporting):
    synopsis = "[options] <spider> [--after CURSOR] -O FILE"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--after",
            metavar="CURSOR",
            default="",
            help="that of the last row that you have applied",
        )
        add_output_option(
            parser,
            "a .jsonl, .csv, .json or .parquet file (default: standard output)",
            default="-:jsonl",
        )

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.history.change_rows import ChangeRows
        from crawler.store.queries.changes import last_cursor, last_of_any
        from crawler.store.queries.past_runs import require_runs

        spider, after = self.one(args, "spider"), _cursor(opts.after.strip())
        [feed] = feeds_named(self.settings, spider, [opts.overwrite_output])
        database, folder = self.existing_store()
        with database.read() as db:
            require_runs(db, spider)
            if after > last_of_any(db):
                raise UserError(
                    f"--after {after} is past the end of this data folder's changes: if the folder "
                    "is new or restored, empty your copy and leave out --after"
                )
            rows = ChangeRows(db, folder, spider, after)
            cursor = max(after, last_cursor(db, spider))
            if (number := write_output(feed, rows)) is None:
                return
        self.fail_if_damaged("The changes lack", rows.lost, "item")
        if feed.path:
            told = f"Wrote {count(number, 'change')} to {feed.name}. Next time: --after {cursor}"
            self.show(opts, {"changes": number, "cursor": cursor, "file": feed.name}, [told])


def _cursor(text: str) -> int:
    if text and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise UserError(f"--after {text!r} should be the `cursor` of a row, such as 1042")
    return int(text or 0)
