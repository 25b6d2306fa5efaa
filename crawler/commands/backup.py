"""`backup`: a consistent copy of the data folder, which works as a DATA_DIR."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.terminal import count, printable
from crawler.cli.base_command import Reporting
from crawler.store.backup import back_up, check_target


class Command(Reporting):
    synopsis = "[options] <folder>"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        name = self.one(args, "folder")
        if "://" in name or not name.strip():
            raise UserError("name a folder on this machine")
        target = Path(name).expanduser().absolute()
        check_target(self.config.folder, target)
        made = back_up(*self.existing_store(), target)
        lines = [
            f"Copied {count(made.runs, 'run')} to {target}: {count(made.files, 'file')} "
            f"of {made.bytes / 1e6:,.1f} MB. `forget` does not reach this copy.",
            *(f"Left out {path}, which is not Mannerly's." for path in made.left_out),
        ]
        self.show(opts, asdict(made), lines)
        for problem in made.damaged:
            print(printable(f"The backup has the original's damage: {problem}."), file=sys.stderr)
        self.exitcode = Status.FAILED.exit_code if made.damaged else 0
