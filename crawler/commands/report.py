"""`report`: writes a run's HTML report again, from the store."""

import argparse
import json
from contextlib import suppress

from sqlalchemy import Connection, select

from crawler.command_line import Reporting
from crawler.outcomes import Status
from crawler.quality.account import Account
from crawler.quality.verdict import SHUTDOWN
from crawler.report.page import write_report
from crawler.store.history import LAST, find_run
from crawler.store.runs import ABANDONED, Run
from crawler.store.schema import runs

# What only the process that ended the run knew.
_FROM_RUN_FILE = ("ending", "ended_at", "elapsed", "error", "run_again_at", "notes", "sources")


class Command(Reporting):
    requires_project = True
    requires_crawler_process = False

    def syntax(self) -> str:
        return "[RUN] [options]"

    def short_desc(self) -> str:
        return "Write the HTML report of a run, by default the last, and print its path"

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        name = self.one(args, "run") if args else LAST
        database, folder = self.existing_store()
        with database.read() as db:
            run = find_run(db, name)
            account = self._account(db, run)
            path = write_report(db, folder, run, account)
        result = {"run": run.name, "status": account.status, "report": str(path)}
        self.show(opts, result, [str(path)])

    def _account(self, db: Connection, run: Run) -> Account:
        """Counts are the store's, since `accept` changes them. The verdict stays as it was."""
        row = db.execute(select(runs).where(runs.c.id == run.id)).one()
        ending = (row.status and run.ending) or SHUTDOWN
        account = Account.begin(run, json.loads(row.arguments), ending, run.elapsed, row.active_at)
        account.count(db, run.id, self.config.max_failed_sources)
        if row.status in set(Status):
            account.status = Status(row.status)
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            told = json.loads(self.config.folder.run_file(run.name).read_bytes())
            known = {name: told[name] for name in _FROM_RUN_FILE}
            vars(account).update(known, status=Status(told["status"]))
        if row.status == ABANDONED:
            account.notes.append("A later run of the job took its place, so it cannot be resumed.")
        return account
