"""`learn`: writes a spider, with fixtures, from the values that a user sees on one page."""

import argparse
import keyword
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.terminal import count
from crawler.cli.base_command import named_values
from crawler.cli.engine_command import ProbingInTurn
from crawler.cli.new_spider import checked_url, spider_path
from crawler.fixtures.saving import load_anew, save_fixture

if TYPE_CHECKING:
    from crawler.learning.exploring import Learned, UserExample

_VALUE = re.compile(r"([^\s=/:]+)=(.*)", re.S)
# The spider's own file uses these, or every record has them.
_TAKEN = {"css", "xpath", "json_ld", "json_path", "page_url", "datetime", "str", "int"}
_TAKEN |= {"Key", "Money", "Url", "Decimal", "provenance", "schema_version"}


class Command(ProbingInTurn):
    synopsis = "[options] <name> <start url> --page <url> <field>=<value> ..."

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add(
            "--page",
            nargs="+",
            action="append",
            default=[],
            metavar=("URL", "FIELD=VALUE"),
            help="a page, and what you see on it (may be repeated)",
        )
        add(
            "--key",
            action="append",
            default=[],
            metavar="FIELD",
            help="the field that identifies a record",
        )
        add("--currency", metavar="CODE", help="what a bare $ or kr means on the site")
        add("--force", action="store_true", help="replace a spider of that name")

    async def probe(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.cli.learning_crawl import explore
        from crawler.extract.values.currencies import currency_code
        from crawler.learning.exploring import CannotLearn
        from crawler.learning.source_text import spider_source
        from crawler.learning.table import report

        (name, start), shown = _arguments(args, opts.page)
        if unknown := {*opts.key} - {field for each in shown for field in each.values}:
            raise UserError(f"--key {min(unknown)} is none of the fields that you gave")
        try:
            currency = opts.currency and currency_code(opts.currency)
        except ValueError as error:
            raise UserError(f"--currency: {error}") from None
        path = spider_path(self.settings, self.config, name, force=opts.force)
        try:
            learned = await explore(self.runner, checked_url(start), shown, opts.key, currency)
        except CannotLearn as error:
            self.show(opts, {"error": str(error)}, [f"No spider was written: {error}."])
            self.exitcode = Status.FAILED.exit_code
            return
        source = spider_source(name, learned.plan)
        path.parent.mkdir(exist_ok=True)
        path.write_text(source, "utf-8")
        saved = await self._save_fixtures(learned, name, path)
        facts, lines = report(learned)
        lines = [*source.splitlines(), "", *lines, ""]
        lines.append(f"Wrote {path}, and {count(len(saved), 'fixture')} in {saved[0].parent}.")
        lines.append(f"Next: {Path(sys.argv[0]).name} crawl {name} -O {path.stem}.jsonl")
        self.show(opts, {"file": str(path), "fixtures": [*map(str, saved)], **facts}, lines)

    async def _save_fixtures(self, learned: "Learned", name: str, path: Path) -> list[Path]:
        """Saves the examples, one more page like them, and the first list."""
        spider = load_anew([(f"{path.parent.name}.{path.stem}", path)], name)
        samples = (*learned.examples, *learned.others[:1])
        callbacks = {each.document.url: "parse_detail" for each in samples if not each.is_a_row}
        callbacks |= {each.url: "parse" for each in learned.plan.route.lists[:1]}
        return [
            await save_fixture(self.runner, spider, url, self.config.fixtures_dir, {}, callback)
            for url, callback in callbacks.items()
        ]


def _arguments(args: list[str], pages: list[list[str]]) -> tuple[list[str], list["UserExample"]]:
    """Values that stand apart from any --page belong to the last."""
    from crawler.learning.exploring import UserExample

    given = [[url, *(each for each in rest if _VALUE.fullmatch(each))] for url, *rest in pages]
    loose = [*args, *(each for _, *rest in pages for each in rest if not _VALUE.fullmatch(each))]
    plain = [each for each in loose if not _VALUE.fullmatch(each)]
    if len(plain) != 2:
        hint = "; put a value with spaces in quotes" if len(plain) > 2 else ""
        raise UserError(f"give a name, a start URL, and --page URL FIELD=VALUE ...{hint}")
    # With no --page, the values are on the start page.
    given = given or [[plain[1]]]
    given[-1] += [each for each in loose if each not in plain]
    return plain, [UserExample(checked_url(url), _values(url, pairs)) for url, *pairs in given]


def _values(url: str, pairs: list[str]) -> dict[str, str]:
    values = {name: " ".join(value.split()) for name, value in named_values(pairs).items()}
    if not values or len(values) < len(pairs) or not all(values.values()):
        raise UserError(f"after --page {url}, give each field once, as in price=89.99")
    for name in values:
        is_taken = name in _TAKEN or keyword.iskeyword(name) or name.startswith("model_")
        if not re.fullmatch("[a-z][a-z0-9_]*", name, re.I) or is_taken:
            raise UserError(
                f"{name!r} cannot be a field's name: use another, of letters, digits and _"
            )
    return values
