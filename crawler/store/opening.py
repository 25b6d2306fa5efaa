"""Opens the state that belongs with a folder's files, and no other."""

import secrets
from contextlib import nullcontext, suppress

from sqlalchemy import Connection, delete, insert, select
from sqlalchemy.exc import DBAPIError

from crawler.base.errors import UserError
from crawler.store import crash_recovery, inventory
from crawler.store.db.database import Database
from crawler.store.db.migrations import STEPS, format_of
from crawler.store.db.schema import pairing, runs
from crawler.store.db.sqlite import check_version, is_malformed
from crawler.store.files.atomic import PRIVATE_FOLDERS, make_folder
from crawler.store.files.data_folder import MARK, UNFINISHED_BACKUP, Folder
from crawler.store.files.locks import locked
from crawler.store.files.outages import Refusal


def open_database(folder: Folder) -> Database:
    """Opens the state, creating it if need be, and clears up after any worker that died."""
    database = connect(folder)
    # With read-only keys, what a dead worker left stays for the next command that may write.
    with database.locked("start"), suppress(Refusal):
        crash_recovery.recover(database, folder)
    return database


def connect(folder: Folder, idle_limit: float | None = None) -> Database:
    """Raises UserError, with nothing created, if the state does not belong with the files."""
    if not folder.state_url:
        check_version()
    try:
        refuse_without_state(folder)
        make_folder(folder.spool)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UserError(f"DATA_DIR {str(folder.root)!r} cannot be used: {error.strerror}") from None
    with nullcontext() if folder.state_url else locked(folder.lock("start")):
        database = open_unchanged(folder, idle_limit)
        if database.format < len(STEPS):
            _close_to_others(folder)
        database.upgrade()
    try:
        _check_pairing(database, folder)
    except BaseException:
        database.close()
        raise
    return database


def _close_to_others(folder: Folder) -> None:
    """For a new folder, and for one whose files an older format left readable by anyone."""
    for name in PRIVATE_FOLDERS if folder.bucket is None else ():
        make_folder(folder.root / name)
        # It may be a mount that another user owns.
        with suppress(PermissionError):
            (folder.root / name).chmod(0o700)


def refuse_without_state(folder: Folder) -> None:
    """Raises UserError for an unfinished backup, or for files whose state.sqlite has gone."""
    if (folder.root / UNFINISHED_BACKUP).exists():
        raise UserError(f"{folder.root} is an unfinished backup: delete it, and use a whole one")

    def has_none() -> bool:
        state = folder.state
        return not (isinstance(state, str) or (state.exists() and state.stat().st_size))

    # Another process may have made both the state and a first file meanwhile.
    if has_none() and (example := inventory.first_crawled_file(folder)) and has_none():
        raise inventory.wrong_state(folder, example, "is missing or empty")


def open_unchanged(folder: Folder, idle_limit: float | None = None) -> Database:
    """Opens the state in whatever format it has, and raises UserError unless it knows the files."""
    try:
        database = Database(folder.state, idle_limit, upgrade=False)
        try:
            example = None if database.format else inventory.first_crawled_file(folder)
            with database.read() as db:
                # Another machine may have made both the tables and a first file meanwhile.
                is_empty = not format_of(db)
            if not is_empty:
                inventory.check_state_knows_files(database, folder)
            elif example:
                raise inventory.wrong_state(folder, example, "is empty")
        except BaseException:
            database.close()
            raise
    except DBAPIError as error:
        if is_malformed(error.orig):
            raise UserError(str(error.orig)) from None
        raise
    return database


def _check_pairing(database: Database, folder: Folder) -> None:
    """With STATE_URL or STORE_URL left out or mistyped, receipts would lead nowhere."""
    with database.read() as db:
        mark = db.scalar(select(pairing.c.mark))
    if mark == folder.mark() and (mark or not (folder.state_url or folder.bucket)):
        return
    with database.locked("start"):
        with database.write() as db:
            mark = _new_mark(db, folder)
        if mark is not None:
            with folder.files.replacing(MARK) as file:
                file.write(f"{mark}\n".encode())


def _new_mark(db: Connection, folder: Folder) -> str | None:
    """None if another process has just paired them."""
    mark, found = db.scalar(select(pairing.c.mark)), folder.mark()
    state = "STATE_URL" if folder.state_url else str(folder.state)
    if found and found == mark:
        return None
    if found:
        raise UserError(
            f"the files in {folder.shown} belong to another state than {state}: check STATE_URL"
        )
    if mark and db.scalar(select(runs.c.id).limit(1)):
        raise UserError(
            f"the files of {state} are not in {folder.shown}: check STORE_URL and DATA_DIR"
        )
    if db.scalar(select(runs.c.id).limit(1)) or inventory.first_crawled_file(folder):
        raise UserError(
            f"{state} and {folder.shown} cannot be used together, as one has crawls that the other "
            "lacks: `mannerly move` moves a data folder"
        )
    db.execute(delete(pairing))
    db.execute(insert(pairing).values(mark=(mark := secrets.token_hex(16))))
    return mark
