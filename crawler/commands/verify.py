"""`verify`: checks every published item against the archive and its robots.txt."""

import argparse
from dataclasses import asdict

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.terminal import count
from crawler.cli.base_command import Reporting
from crawler.history.verify import verify
from crawler.store.executor import executor

_MAX_SHOWN = 20


class Command(Reporting):
    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        if args:
            raise UserError(f"verify takes no argument, but was given {args[0]!r}")
        database, folder = self.existing_store()
        with executor(self.config.workers, self.config.dask_scheduler_address) as workers:
            result = verify(database, folder, workers)
        lines = [f"{each.where}: {each.problem}" for each in result.examples[:_MAX_SHOWN]]
        lines += [
            f"Damage: {problem}, which costs {count(number, 'published item')}."
            for problem, number in result.damaged.items()
        ]
        verdict = (
            f"{result.mismatches:,} did not match" if result.mismatches else "all match the archive"
        )
        duplicates = f" and {count(result.duplicates, 'duplicate')}" if result.duplicates else ""
        lines.append(f"Checked {count(result.items, 'published item')}{duplicates}: {verdict}.")
        if result.under_license:
            lines.append(f"{result.under_license:,} agree with their archived RSL licences.")
        if result.without_receipt:
            lines.append(
                f"{result.without_receipt:,} came from start() or an errback, with no response."
            )
        if result.without_body:
            lines.append(f"{result.without_body:,} have no body left, by ARCHIVE_RETENTION_DAYS.")
        self.show(opts, asdict(result), lines)
        self.exitcode = Status.FAILED.exit_code if result.mismatches or result.damaged else 0
