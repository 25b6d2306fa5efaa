"""`runspider`: `crawl` for a spider in a file of its own."""

import argparse
from pathlib import Path

from scrapy.utils.spider import iter_spider_classes

from crawler.base.errors import UserError
from crawler.cli.engine_command import Resumable
from crawler.scrapy_internals.commands import import_file


class Command(Resumable):
    synopsis = "[options] <spider_file>"
    requires_project = False

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        path = Path(self.one(args, "spider file"))
        if not path.is_file():
            raise UserError(f"there is no file {path}")
        try:
            spiders = list(iter_spider_classes(import_file(path)))
        except (ImportError, SyntaxError, ValueError) as error:
            raise UserError(f"cannot load {path}: {error}") from None
        if not spiders:
            raise UserError(f"there is no spider with a name in {path}")
        self.run_job(spiders[-1], opts)
