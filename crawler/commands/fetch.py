"""`fetch`: Scrapy's own, which changes no job's history."""

import argparse

from scrapy.commands import fetch

from crawler.base.outcomes import Status
from crawler.cli.base_command import plain_errors
from crawler.cli.engine_command import Probing
from crawler.scrapy_internals.commands import FetchHooks


class Command(Probing, FetchHooks, fetch.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            super().run(args, opts)
        if not self.answered:
            self.exitcode = self.exitcode or Status.BLOCKED.exit_code
