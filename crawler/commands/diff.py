"""`diff`: lists the records that differ between two runs."""

import argparse
import sys

from crawler.base.outcomes import Status
from crawler.base.terminal import count, printable
from crawler.cli.base_command import Reporting


class Command(Reporting):
    requires_project = True
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[options] [<spider> | <run> | <old run> <new run>]"

    def short_desc(self) -> str:
        return "List the records added, changed, removed and not checked between two runs"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--all", action="store_true", help="list every record, as --json does")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        # Every command's module is loaded at every start.
        from crawler.history.diff import diff, runs_to_compare
        from crawler.history.diff_text import lines

        database, folder = self.existing_store()
        with database.read() as db, diff(db, folder, *runs_to_compare(db, args)) as found:
            text = (f"{printable(line)}\n" for line in lines(found, everything=opts.all))
            sys.stdout.writelines(found.json_lines() if opts.json else text)
            if found.unreadable:
                lacking = count(found.unreadable, "damaged record")
                print(f"These lists lack {lacking}.", file=sys.stderr)
                self.exitcode = Status.FAILED.exit_code
