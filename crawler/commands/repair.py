"""`repair`: shows, or makes, the edit that mends a spider after its site has changed."""

import argparse
import inspect
import json
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy import Spider

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.user_folder import can_be_repaired
from crawler.cli.engine_command import ProbingInTurn
from crawler.extract.html.encoding import decode
from crawler.fixtures.difference import differences
from crawler.fixtures.fixture import Fixture, folders, load_expected
from crawler.fixtures.replay import replay
from crawler.fixtures.saving import load_anew, save_fixture
from crawler.store.queries.past_runs import no_run_of
from crawler.store.queries.repair_evidence import RepairEvidence, last_crawl
from crawler.store.queries.runs import run_details

if TYPE_CHECKING:
    from crawler.repair.edits import Edits
    from crawler.repair.proposal import Proposal


class Command(ProbingInTurn):
    synopsis = "[options] <spider>"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--write", action="store_true", help="make the edit, and add a fixture")

    async def probe(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.repair.edits import Edits

        spider = self.spider_named(self.one(args, "spider"))
        if not can_be_repaired(spider):
            raise UserError(
                f"spider {spider.name!r} has no `record` of selectors for pages, so nothing to mend"
            )
        proposal, run, arguments = self._proposal(spider)
        edits = Edits(spider, proposal)
        diff = list(edits.diff())
        lines = [*diff, ""] * bool(diff) + [
            f"{name}: {proposal.evidence[name]}." for name in proposal.names
        ]
        lines += [f"{name} cannot be mended: {why}." for name, why in proposal.refusals.items()]
        if opts.write and proposal.names:
            edits.write()
            lines += await self._add_fixtures(spider, edits, proposal, arguments)
        lines += _what_next(spider.name, arguments, proposal, run, is_written=opts.write)
        result = {
            "run": run,
            "mended": {name: proposal.evidence[name] for name in proposal.names},
            "refused": proposal.refusals,
            "needs_crawl": proposal.needs_a_crawl,
            "diff": "\n".join(diff),
            "written": bool(opts.write and proposal.names),
        }
        self.show(opts, result, lines)
        self.exitcode = Status.FAILED.exit_code if proposal.refusals else 0

    def _proposal(self, spider: type[Spider]) -> tuple["Proposal", str, dict[str, str]]:
        from crawler.learning.samples import FetchedPage
        from crawler.repair.proposal import Repairer

        saved = map(Fixture.load, folders(self.config.fixtures_dir, spider.name))
        fixtures = [FetchedPage(decode(each.body, None).text, each.url) for each in saved]
        database, folder = self.existing_store()
        with closing(database), database.read() as db:
            if (run := last_crawl(db, spider.name)) is None:
                raise no_run_of(db, spider.name)
            repairer = Repairer(spider, RepairEvidence(db, folder, run), fixtures)
            proposal = repairer.proposal()
            repairer.prove()
            return proposal, run.name, json.loads(run_details(db, run.id).arguments)

    async def _add_fixtures(
        self, old: type[Spider], edits: "Edits", proposal: "Proposal", arguments: dict[str, str]
    ) -> list[str]:
        root = self.config.fixtures_dir
        names = [*edits.modules.keys() - {old.__module__}, old.__module__]
        files = ((name, Path(inspect.getfile(sys.modules[name]))) for name in names)
        spider = load_anew(files, old.name)
        lines = [f"Wrote {path}." for path in edits.files]
        for page in proposal.pages:
            callback = "parse_detail" if page.is_a_detail else "parse"
            folder = await save_fixture(self.runner, spider, page.url, root, arguments, callback)
            lines.append(f"Saved {folder}.")
        for folder in folders(root, spider.name):
            if differences(
                load_expected(folder), await replay(self.runner, spider, Fixture.load(folder))
            ):
                lines.append(
                    f"{folder} is of the old layout, and no longer passes `check`: delete it."
                )
        return lines


def _what_next(
    name: str, arguments: dict[str, str], proposal: "Proposal", run: str, *, is_written: bool
) -> list[str]:
    if not proposal.names:
        return [
            "Nothing was changed." if proposal.refusals else f"Run {run} shows no broken selector."
        ]
    job = shlex.join(
        [name, *(part for pair in arguments.items() for part in ("-a", "=".join(pair)))]
    )
    then = f"To publish the night from the archive: mannerly reparse {job}"
    if proposal.needs_a_crawl:
        then = (
            f"The archive lacks some of tonight's pages, so a crawl is needed: mannerly crawl {job}"
        )
    first = f"Nothing was changed. To make this edit: mannerly repair {shlex.quote(name)} --write"
    return [then] if is_written else [first, then]
