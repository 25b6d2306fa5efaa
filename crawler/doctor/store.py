"""Checks the state database and the files that it names, and changes neither."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from sqlalchemy.exc import DBAPIError

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.doctor.findings import Finding, Level, listed
from crawler.run.crash_message import describe
from crawler.store import inventory
from crawler.store.db.database import Database
from crawler.store.db.sqlite import check_version
from crawler.store.files.data_folder import Folder
from crawler.store.opening import open_unchanged, refuse_without_state


def check_store(folder: Folder) -> Iterator[Finding]:
    try:
        if not folder.state_url:
            check_version()
            yield Finding("sqlite", Level.OK, f"SQLite {sqlite3.sqlite_version} is recent enough.")
        refuse_without_state(folder)
        if folder.has_state:
            with closing(open_unchanged(folder)) as database:
                yield from _check_database(database, folder)
    except (UserError, DBAPIError, OSError) as error:
        yield Finding("state", Level.PROBLEM, f"{describe(error)}.")


def _check_database(database: Database, folder: Folder) -> Iterator[Finding]:
    if faults := database.faults():
        message = f"{folder.state_shown} is malformed: {listed(faults)}."
        yield Finding("state", Level.PROBLEM, message, "Restore a backup of the whole folder.")
        return
    yield Finding("state", Level.OK, "The state database is sound.")
    if not database.format:
        return
    if damaged := inventory.wrong_lengths(database, folder):
        message = f"Damage in {count(len(damaged), 'file')}: {listed(damaged)}."
        advice = "Copy them back from a backup. `verify` names the published items that they cost."
        yield Finding("files", Level.PROBLEM, message, advice)
    else:
        yield Finding("files", Level.OK, "Every stored file is there, at its length.")
    if unknown := inventory.unknown_files(database, folder):
        message = f"The state does not know {count(len(unknown), 'file')}: {listed(unknown)}."
        advice = "`forget` and `backup` leave them alone. Move them away, unless a job is running."
        yield Finding("files", Level.WARNING, message, advice)
