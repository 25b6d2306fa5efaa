"""`fetch`: Scrapy's own, which changes no job's history."""

import argparse

from scrapy.commands import fetch
from scrapy.http import Response

from crawler.command_line import plain_errors
from crawler.crawl_commands import Probing
from crawler.outcomes import Status


class Command(Probing, fetch.Command):
    _answered = False

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            super().run(args, opts)
        if not self._answered:
            self.exitcode = self.exitcode or Status.BLOCKED.exit_code

    def _print_response(self, response: Response, opts: argparse.Namespace) -> None:
        self._answered = True
        super()._print_response(response, opts)
