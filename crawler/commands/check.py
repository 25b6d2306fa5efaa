"""`check`: replays fixtures offline, with each difference by field, and runs Scrapy's contracts."""

import argparse
from itertools import chain
from pathlib import Path
from typing import Any

from scrapy import Spider

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.terminal import count
from crawler.cli.base_command import add_spider_arguments, named_values
from crawler.cli.engine_command import ProbingInTurn
from crawler.fixtures.contracts import Contracts
from crawler.fixtures.difference import differences
from crawler.fixtures.fixture import Fixture, folders, load_expected, save_expected
from crawler.fixtures.replay import replay

_MAX_SHOWN = 20


class Command(ProbingInTurn):
    synopsis = "[options] [spider ...]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--update", action="store_true", help="expect today's results from now on"
        )
        parser.add_argument("-l", "--list", action="store_true", help="only list the contracts")
        parser.add_argument("-v", "--verbose", action="store_true", help="list every spider")
        add_spider_arguments(parser, "a spider's argument, for its contracts")

    async def probe(self, args: list[str], opts: argparse.Namespace) -> None:
        contracts = Contracts(self.runner)
        spiders = [self.spider_named(name) for name in args or self.runner.spider_loader.list()]
        tested = [spider for spider in spiders if contracts.methods(spider)]
        if opts.list:
            listed = {s.name: contracts.methods(s) for s in (spiders if opts.verbose else tested)}
            told = ([name, *(f"  * {m}" for m in listed[name])] for name in sorted(listed))
            self.show(opts, listed, list(chain.from_iterable(told)))
            return
        result, lines = await self._replay_all(self._chosen(args, tested), update=opts.update)
        ran, faults = 0, list[str]()
        for spider in tested:
            number, its = await contracts.check(spider, named_values(opts.spargs))
            ran, faults = ran + number, faults + its
        if tested:
            result["contracts"] = {"ran": ran, "faults": faults}
            lines += [f"FAILED  {fault}" for fault in faults]
            lines.append(f"{count(ran, 'contract')}, {len(faults)} failed.")
        self.show(opts, result, lines)
        self.exitcode = Status.FAILED.exit_code if result["failed"] or faults else 0

    def _chosen(self, names: list[str], tested: list[type[Spider]]) -> list[Path]:
        """Returns the named spiders' fixtures, or all. One with contracts may have none."""
        root, chosen = self.config.fixtures_dir, []
        for name in names or [""]:
            chosen += (found := folders(root, name))
            if not (found or any(name in ("", spider.name) for spider in tested)):
                whose = f" of {name!r}" if name else ""
                raise UserError(
                    f"there is no fixture{whose} in {root}: save one with `fixture SPIDER URL`"
                )
        return chosen

    async def _replay_all(
        self, chosen: list[Path], *, update: bool
    ) -> tuple[dict[str, Any], list[str]]:
        """Returns the fixtures' results, for --json and as lines."""
        results, lines = [], []
        for folder in chosen:
            name = folder.relative_to(self.config.fixtures_dir).as_posix()
            found, updated = await self._check(folder, update=update)
            passed = updated or not found
            results.append({"name": name, "passed": passed, "differences": found})
            lines.append(f"{'updated' if updated else 'ok' if passed else 'FAILED'}  {name}")
            lines += [f"    {line}" for line in found[:_MAX_SHOWN]]
            if len(found) > _MAX_SHOWN:
                lines.append(f"    ... and {len(found) - _MAX_SHOWN} more")
        failed = sum(not result["passed"] for result in results)
        if results:
            lines.append(f"{count(len(results), 'fixture')}, {failed} failed.")
        return {"fixtures": results, "failed": failed}, lines

    async def _check(self, folder: Path, *, update: bool) -> tuple[list[str], bool]:
        """The differences, and whether they are expected from now on."""
        try:
            fixture, expected = Fixture.load(folder), load_expected(folder)
            actual = await replay(self.runner, self.spider_named(fixture.spider), fixture)
        except UserError as error:
            return [str(error)], False
        found = differences(expected, actual)
        if found and update:
            save_expected(folder, actual)
        return found, bool(found and update)
