"""`crawl`: runs a job, or resumes its unfinished run."""

import argparse

from crawler.command_line import Resumable


class Command(Resumable):
    requires_project = True

    def syntax(self) -> str:
        return "[options] <spider>"

    def short_desc(self) -> str:
        return "Run a spider, or resume its unfinished run"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        self.run_job(self.spider_named(self.one(args, "spider")), opts)
