"""Writes the report of an earlier run again, from the store."""

import json
from contextlib import suppress

from sqlalchemy import Connection

from crawler.base.outcomes import Status
from crawler.gates.run_result import RunResult
from crawler.gates.run_status import SHUTDOWN
from crawler.report.page import write_report
from crawler.store.files.data_folder import Folder
from crawler.store.queries.runs import run_details
from crawler.store.runs.jobs import ABANDONED, Run

# What only the process that ended the run knew.
_FROM_RUN_FILE = ("ending", "ended_at", "elapsed", "error", "run_again_at", "notes", "sources")


def rewrite_report(
    db: Connection, folder: Folder, run: Run, max_failed_sources: float
) -> tuple[str, Status]:
    """Writes the report, and returns its path and the run's status.

    Counts are the store's, since `accept` changes them. The verdict stays as it was.
    """
    row = run_details(db, run.id)
    ending = (row.status and run.ending) or SHUTDOWN
    run_result = RunResult.begin(run, json.loads(row.arguments), ending, run.elapsed, row.active_at)
    run_result.count(db, run.id, max_failed_sources)
    if row.status in set(Status):
        run_result.status = Status(row.status)
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        told = folder.run_file(run.name)
        known = {name: told[name] for name in _FROM_RUN_FILE}
        vars(run_result).update(known, status=Status(told["status"]))
    if row.status == ABANDONED:
        run_result.notes.append("A later run of the job took its place, so it cannot be resumed.")
    return write_report(db, folder, run, run_result), run_result.status
