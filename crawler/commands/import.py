"""`import`: adds WARC files to the archive, for `reparse`."""

import argparse
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from scrapy.spiderloader import get_spider_loader

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.terminal import count, printable
from crawler.cli.base_command import Reporting, add_spider_arguments, spider_arguments
from crawler.importing.importer import Importer, ImportResult, RecordOutcome
from crawler.importing.warc_files import files_at
from crawler.run.startup import new_worker
from crawler.store.cluster.membership import Stage
from crawler.store.runs.jobs import Job, Mode

_MEANINGS = {
    RecordOutcome.IMPORTED: "responses added to the archive",
    RecordOutcome.PRESENT: "responses that it had already",
    RecordOutcome.REQUEST: "each went with its response",
    RecordOutcome.WAITING: "revisits whose original is missing; they count once you import it",
    RecordOutcome.FORGOTTEN: "left out because of `forget`",
    RecordOutcome.DENIED: "left out because of the deny list",
    RecordOutcome.UNUSABLE: "left out, as said below",
    RecordOutcome.DAMAGED: "left out, as said below",
}


class Command(Reporting):
    synopsis = "[options] <file or folder> ..."

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--for",
            dest="spider",
            metavar="SPIDER",
            help="let this spider's job use what was fetched with a cookie or a credential",
        )
        add_spider_arguments(parser, "an argument of that job (may be repeated)")

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        # Like `fetch`, it adds to the archive and to no job's history.
        self.settings.set("RUN_MODE", Mode.PROBE, "cmdline")
        super().process_options(args, opts)

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        if not args:
            raise UserError("name the WARC files to import, or a folder of them")
        result = self._import(files_at(args), self._job(opts))
        if not any(result.records.values()):
            more = f" (nor could {count(result.files - 1, 'other file')} be read)"
            raise UserError(result.problems[0] + more * (result.files > 1))
        self.show(opts, asdict(result), _told(result))
        is_short = result.damage or result.records[RecordOutcome.UNUSABLE]
        self.exitcode = Status.FAILED.exit_code if is_short else 0

    def _job(self, opts: argparse.Namespace) -> str:
        arguments = spider_arguments(opts.spargs)
        if opts.spider is None:
            if arguments:
                raise UserError("-a gives the arguments of a job: name its spider with --for")
            return ""
        if opts.spider not in get_spider_loader(self.settings).list():
            raise UserError(f"there is no spider {opts.spider!r}: `mannerly list` names them")
        return Job.of(opts.spider, arguments).id

    def _import(self, paths: list[Path], job: str) -> ImportResult:
        with closing(new_worker(self.config, Job("import", {}))) as worker, worker.beating():
            importer = Importer(worker, self.config, job, _tell_progress)
            importer.take(paths)
            worker.despite_outages(lambda: worker.hand_in(Stage.DONE))
            worker.despite_outages(worker.leave)
        return importer.result


def _tell_progress(records: int, path: Path) -> None:
    print(printable(f"Read {count(records, 'record')} so far, now in {path}."), file=sys.stderr)


def _told(result: ImportResult) -> list[str]:
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in result.others.items())
    meanings = _MEANINGS | {RecordOutcome.OTHER: f"no HTTP exchange: {kinds}"}
    total = sum(result.records.values())
    lines = [f"Read {count(total, 'record')} from {count(result.files, 'file')}."]
    lines += [
        f"  {number:>{len(f'{total:,}')},} {outcome:<10}{meanings[outcome]}"
        for outcome, number in result.records.items()
        if number
    ]
    notes = {
        "Cut short, so giving no item: {}.": result.truncated,
        "Fetched with a cookie or a credential, so serving no job yet: {}. To use them, import "
        "again with --for SPIDER and that job's -a arguments.": result.private,
        "Past the retention period, so erased by the next run unless a later revisit keeps "
        "them: {}.": result.expired,
        "Revisits of earlier imports that have their original now: {}.": result.completed,
    }
    lines += [note.format(f"{number:,}") for note, number in notes.items() if number]
    lines += [f"{problem}." for problem in result.problems]
    if untold := result.damage + result.records[RecordOutcome.UNUSABLE] - len(result.problems):
        lines.append(f"There are {untold:,} more such problems.")
    return lines
