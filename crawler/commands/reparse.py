"""`reparse`: a new run of a job from the archive, with today's code and no request."""

import argparse

from crawler.cli.base_command import add_source_option, moment_option, plain_errors, source_options
from crawler.cli.engine_command import Running
from crawler.store.runs.jobs import Mode, Resume


class Command(Running):
    synopsis = "[options] <spider>"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_source_option(parser)
        parser.add_argument(
            "--before", metavar="DATE", help="the archive as it was before this UTC date or time"
        )

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            values = {
                "RUN_MODE": Mode.REPARSE,
                # Half a run of yesterday's code must not be mixed with today's.
                "RUN_RESUME": Resume.NEVER,
                "REPARSE_SOURCES": source_options(opts.source),
                "REPARSE_BEFORE": moment_option("--before", opts.before),
            }
        self.settings.setdict(values, "cmdline")
        super().process_options(args, opts)

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        spider = self.spider_named(self.one(args, "spider"))
        self.existing_store()[0].close()
        self.run_job(spider, opts)
