"""`fixture`: saves an archived page with the items that it is expected to give."""

import argparse
import json
from dataclasses import asdict

from crawler.base.errors import UserError
from crawler.base.outcomes import Outcome
from crawler.base.terminal import count
from crawler.cli.base_command import add_spider_arguments, spider_arguments
from crawler.cli.engine_command import ProbingInTurn
from crawler.fixtures.capture import capture
from crawler.fixtures.fixture import EXPECTED
from crawler.fixtures.replay import replay
from crawler.inputs.typed_urls import start_url
from crawler.store.queries.click_path import click_path_to


class Command(ProbingInTurn):
    synopsis = "[options] <spider> <url>"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add_spider_arguments(
            parser, "a spider argument; by default those of the run that had the page"
        )
        add("-c", "--callback", help="give the page straight to this method of the spider")

    async def probe(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 2 or (url := start_url(args[1])) is None:
            raise UserError("name a spider and the http(s) URL of a page")
        given = spider_arguments(opts.spargs)
        spider = self.spider_named(args[0])
        database, _ = self.existing_store()
        click_path = click_path_to(database, spider.name, url, given)
        database.close()
        arguments = (click_path.arguments if click_path else {}) | given
        fixture = await capture(
            self.runner,
            spider,
            url,
            arguments,
            None if opts.callback else click_path,
            opts.callback,
        )
        result = await replay(self.runner, spider, fixture)
        folder = fixture.folder_in(self.config.fixtures_dir)
        fixture.save(folder, result)
        gives = f"{count(len(result.items), 'item')} and {count(len(result.requests), 'request')}"
        lines = [f"Saved {folder}, which gives {gives}."]
        lines += [f"  {json.dumps(item, ensure_ascii=False)[:300]}" for item in result.items[:3]]
        if click_path is None and not opts.callback:
            lines.append(
                "No run of this spider had the page, so it went to parse(): see --callback."
            )
        if result.outcome != Outcome.OK:
            lines.append(f"Its outcome is {result.outcome}: {result.reason}")
        lines.append(f"Read {folder / EXPECTED}: `check` will hold the spider to it.")
        self.show(opts, {"folder": str(folder), **asdict(result)}, lines)
