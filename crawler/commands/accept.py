"""`accept`: publishes what a failed run held back, as the new baseline."""

import argparse
from dataclasses import asdict

from crawler.base.terminal import count, first_few
from crawler.cli.base_command import Reporting, add_source_option, source_options
from crawler.history.accept import Acceptance, accept
from crawler.monitoring.alerts.data_changes import send_changes, watch, watch_rules
from crawler.monitoring.alerts.outbox import Outbox
from crawler.report.rewriting import rewrite_report
from crawler.store.files.data_folder import check_writable
from crawler.store.queries.past_runs import find_run
from crawler.store.queries.watches import watching


class Command(Reporting):
    synopsis = "[options] <run>"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_source_option(parser)

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        name = self.one(args, "run, by its id or as `last`")
        sources = source_options(opts.source)
        database, folder = self.existing_store()
        check_writable(folder)
        with database.read() as db:
            run = find_run(db, name)
            is_watched = bool(watching(db, run.job)[0])
        outbox = Outbox.of(self.config, self.settings)
        if not is_watched:
            watch(database, run, watch_rules(self.settings), outbox, has_ended=True)
        result = accept(database, folder, run, sources)
        with database.read() as db:
            rewrite_report(db, folder, run, self.config.max_failed_sources)
        self.show(opts, asdict(result), _lines(result, run.spider))
        send_changes(database, folder, run, outbox)


def _lines(result: Acceptance, spider: str) -> list[str]:
    lines = []
    if named := [*result.accepted, *result.released]:
        published = f"{count(result.items, 'item')} published"
        lines.append(f"Accepted {first_few(named)} from run {result.run}: {published}.")
    if baselines := sorted({*result.accepted} - {*result.not_baseline}):
        lines.append(f"It is the new baseline for {first_few(baselines)}.")
    for sources, what in (
        (result.not_baseline, "No new baseline, as it was not crawled in full"),
        (result.already_accepted, "Already accepted"),
        (list(result.superseded), "Left as it was, as a later run has published it"),
    ):
        lines += [f"{what}: {first_few(sources)}."] if sources else []
    if result.items:
        lines.append(f"Feeds are not rewritten. For a file: mannerly export {spider} -O FILE")
    return lines
