"""`parse`: Scrapy's own, which changes no job's history."""

import argparse
import warnings

from scrapy.commands import parse
from scrapy.exceptions import ScrapyDeprecationWarning

from crawler.base.outcomes import Status
from crawler.cli.base_command import plain_errors
from crawler.cli.engine_command import Probing


class Command(Probing, parse.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        # Scrapy's wrapper returns it, under the name of the user's callback.
        warnings.filterwarnings("ignore", ".* returned a Deferred", ScrapyDeprecationWarning)
        with plain_errors():
            super().run(args, opts)
        # Scrapy only logs that it found no spider, or got no response.
        if opts.depth > 0 and self.first_response is None:
            self.exitcode = self.exitcode or (Status.BLOCKED.exit_code if self.spidercls else 2)
