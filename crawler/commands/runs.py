"""`runs`: lists the history."""

import argparse
from dataclasses import asdict

from crawler.base.outcomes import BAD
from crawler.base.terminal import aligned, count
from crawler.base.times import span
from crawler.cli.base_command import Reporting
from crawler.store.queries.past_runs import ACCEPTED, PastRun, no_run_of, past_runs
from crawler.store.runs.jobs import Mode

_HEADINGS = ("RUN", "STATUS", "ITEMS", "HELD", "PAGES", "BAD", "TOOK", "JOB")
_NUMBERS = range(2, 7)


class Command(Reporting):
    synopsis = "[options] [spider]"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        spider = self.one(args, "spider") if args else None
        database, folder = self.existing_store()
        with database.read() as db:
            history = past_runs(db, folder, spider=spider)
            if spider is not None and not history:
                raise no_run_of(db, spider)
        if opts.json:
            self.show(opts, [{"id": run.run, **asdict(run)} for run in history], [])
        else:
            self.show(opts, None, table(history) if history else ["There are no runs yet."])


def table(history: list[PastRun]) -> list[str]:
    heading, *rows = aligned([_HEADINGS, *map(_cells, history)], right=_NUMBERS)
    lines = [heading]
    for run, line in zip(history, rows, strict=True):
        lines.append(line)
        if run.accepted_sources and run.status != ACCEPTED:
            lines.append(f"  {count(run.accepted_sources, 'failed source')} accepted")
        for revision in run.revisions:
            lines += [f"  {revision.since[:10]} {revision.schema}: {c}" for c in revision.changes]
    return lines


def _cells(run: PastRun) -> tuple[str, ...]:
    bad = sum(run.pages.get(outcome, 0) for outcome in BAD)
    numbers = (run.items, run.items_held, sum(run.pages.values()), bad)
    job = " ".join([run.spider, *(f"{name}={value}" for name, value in run.arguments.items())])
    if run.mode != Mode.CRAWL:
        job += f" ({run.mode})"
    return (run.run, run.status, *(f"{number:,}" for number in numbers), span(run.elapsed), job)
