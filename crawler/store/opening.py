"""Opens the state that belongs with a folder's files, and no other."""

import secrets
from contextlib import suppress

from sqlalchemy import Connection, delete, insert, select

from crawler.errors import UserError
from crawler.store import recovery
from crawler.store.database import Database
from crawler.store.durable import make_folder
from crawler.store.folder import Folder
from crawler.store.locks import locked
from crawler.store.outages import Refusal
from crawler.store.schema import pairing, runs

MARK = "state-id"


def open_database(folder: Folder) -> Database:
    """Opens the state, creating it if need be, and clears up after any worker that died."""
    database = connect(folder)
    # With read-only keys, what a dead worker left stays for the next command that may write.
    with database.locked("start"), suppress(Refusal):
        recovery.recover(database, folder)
    return database


def connect(folder: Folder, idle_limit: float | None = None) -> Database:
    try:
        make_folder(folder.spool)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UserError(f"DATA_DIR {str(folder.root)!r} cannot be used: {error.strerror}") from None
    if folder.state_url:
        database = Database(folder.state, idle_limit)
    else:
        with locked(folder.lock("start")):
            database = Database(folder.state)
    try:
        _check_pairing(database, folder)
    except BaseException:
        database.close()
        raise
    return database


def mark_on(folder: Folder) -> str | None:
    try:
        return folder.files.read(MARK).decode(errors="replace").strip()
    except FileNotFoundError:
        return None


def _check_pairing(database: Database, folder: Folder) -> None:
    """With STATE_URL or STORE_URL left out or mistyped, receipts would lead nowhere."""
    with database.read() as db:
        mark = db.scalar(select(pairing.c.mark))
    if mark == mark_on(folder) and (mark or not (folder.state_url or folder.bucket)):
        return
    with database.locked("start"):
        with database.write() as db:
            mark = _new_mark(db, folder)
        if mark is not None:
            with folder.files.replacing(MARK) as file:
                file.write(f"{mark}\n".encode())


def _new_mark(db: Connection, folder: Folder) -> str | None:
    """None if another process has just paired them."""
    mark, found = db.scalar(select(pairing.c.mark)), mark_on(folder)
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
    if db.scalar(select(runs.c.id).limit(1)) or next(folder.files.under("warc"), None):
        raise UserError(
            f"{state} and {folder.shown} cannot be used together, as one has crawls that the other "
            "lacks: `mannerly move` moves a data folder"
        )
    db.execute(delete(pairing))
    db.execute(insert(pairing).values(mark=(mark := secrets.token_hex(16))))
    return mark
