"""`check`: replays fixtures offline, and shows each difference field by field."""

import argparse
from pathlib import Path

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.terminal import count
from crawler.cli.engine_command import ProbingInTurn
from crawler.fixtures.difference import differences
from crawler.fixtures.fixture import Fixture, folders, load_expected, save_expected
from crawler.fixtures.replay import replay

_MAX_SHOWN = 20


class Command(ProbingInTurn):
    requires_project = True

    def syntax(self) -> str:
        return "[options] [spider ...]"

    def short_desc(self) -> str:
        return "Replay fixtures offline, and show what differs"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--update", action="store_true", help="expect today's results from now on"
        )

    async def probe(self, args: list[str], opts: argparse.Namespace) -> None:
        root = self.config.fixtures_dir
        chosen = []
        for spider in [self.spider_named(name).name for name in args] or [""]:
            if not (found := folders(root, spider)):
                whose = f" of {spider!r}" if spider else ""
                raise UserError(
                    f"there is no fixture{whose} in {root}: save one with `fixture SPIDER URL`"
                )
            chosen += found
        results, lines = [], []
        for folder in chosen:
            name = folder.relative_to(root).as_posix()
            found_differences, updated = await self._check(folder, update=opts.update)
            passed = updated or not found_differences
            results.append({"name": name, "passed": passed, "differences": found_differences})
            lines.append(f"{'updated' if updated else 'ok' if passed else 'FAILED'}  {name}")
            lines += [f"    {line}" for line in found_differences[:_MAX_SHOWN]]
            if len(found_differences) > _MAX_SHOWN:
                lines.append(f"    ... and {len(found_differences) - _MAX_SHOWN} more")
        failed = sum(not result["passed"] for result in results)
        lines.append(f"{count(len(results), 'fixture')}, {failed} failed.")
        self.show(opts, {"fixtures": results, "failed": failed}, lines)
        self.exitcode = Status.FAILED.exit_code if failed else 0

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
