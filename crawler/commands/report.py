"""`report`: writes a run's HTML report again, from the store."""

import argparse

from crawler.cli.base_command import Reporting
from crawler.report.rewriting import rewrite_report
from crawler.store.queries.past_runs import LAST, find_run


class Command(Reporting):
    synopsis = "[RUN] [options]"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        name = self.one(args, "run") if args else LAST
        database, folder = self.existing_store()
        with database.read() as db:
            run = find_run(db, name)
            path, status = rewrite_report(db, folder, run, self.config.max_failed_sources)
        self.show(opts, {"run": run.name, "status": status, "report": path}, [path])
