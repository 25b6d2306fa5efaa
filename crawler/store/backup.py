"""Copies a data folder, or a database and its bucket, into a folder that works as a DATA_DIR.

Sealed files never change and a spool only grows, so nearly everything is copied while jobs go on.
Writers are then held up for as long as it takes to copy the last few files and to begin a snapshot
of the state. The state is copied from that snapshot, row by row, and put in place last.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, func, select

from crawler.base.errors import UserError
from crawler.store import inventory
from crawler.store.archive.segments import Unreadable, naming_damage
from crawler.store.db.database import Database
from crawler.store.db.schema import files, runs
from crawler.store.files.atomic import make_folder, rename, sync
from crawler.store.files.data_folder import UNFINISHED_BACKUP, Folder
from crawler.store.moving import copy_state

_CATCH_UP_ROUNDS = 3
_BLOCK = 8 * 2**20


@dataclass(frozen=True)
class Backup:
    folder: str
    runs: int
    files: int
    bytes: int
    damaged: list[str]
    """What was wrong with files of the original, and so is wrong in the copy."""
    left_out: list[str]
    """The user's own files."""


def check_target(origin: Folder, target: Path) -> None:
    root, place = Path(os.path.realpath(origin.root)), Path(os.path.realpath(target))
    if place.is_relative_to(root) or root.is_relative_to(place):
        raise UserError(f"{target} and the data folder overlap: name a folder outside it")
    if (place / UNFINISHED_BACKUP).exists():
        raise UserError(f"{target} holds an unfinished backup: delete it, or name another folder")
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise UserError(f"{target} is not an empty folder: name a new one")


def back_up(database: Database, origin: Folder, target: Path) -> Backup:
    """`target` has passed `check_target`. A `forget` waits until this is done."""
    copy, state = Folder(target), target / "state.part"
    with database.locked("backup"), _unfinished(target):
        with ExitStack() as stack:
            new = stack.enter_context(closing(Database(state)))
            old = _copy_files(database, _Copies(origin, target), stack)
            with new.write() as db:
                copy_state(old, db)
                number = db.execute(select(func.count(runs.c.id))).scalar_one()
            inventory.write_stamp(new, copy)
            damaged = inventory.wrong_lengths(new, copy)
            # Closing would empty the log too, but would not say if the disk is full.
            new.scrub()
        sizes = _sync_all(target)
        rename(state, target / "state.sqlite")
    left_out = [
        p for p in inventory.unknown_files(database, origin) if not inventory.has_our_name(p)
    ]
    return Backup(str(target), number, len(sizes), sum(sizes), damaged, left_out)


def _copy_files(database: Database, copies: "_Copies", stack: ExitStack) -> Connection:
    """Returns the snapshot of the state that goes with them, which lasts as long as `stack`."""
    for _ in range(_CATCH_UP_ROUNDS):
        with database.read() as db:
            wanted = _wanted(db)
        copies.catch_up(wanted)
    # No erasure rewrites a report, and no run begins, while this lock is held.
    with database.locked("start"):
        with database.read() as db:
            unfinished = db.scalars(select(runs.c.name).where(runs.c.status.is_(None))).all()
        copies.copy_reports("runs")
        # No file is deleted without a commit first.
        with database.write():
            snapshot = stack.enter_context(database.read())
            copies.catch_up(wanted := _wanted(snapshot))
            for run in unfinished:
                copies.copy_reports(f"runs/{run}")
    copies.drop_all_but(wanted)
    return snapshot


def _wanted(db: Connection) -> dict[str, int | None]:
    """The paths that the state needs. A spool's comes with its committed length."""
    rows = db.execute(select(files).where(~files.c.obsolete))
    return {row.path: row.length if row.worker else None for row in rows}


class _Copies:
    def __init__(self, origin: Folder, target: Path) -> None:
        self._files, self._target = origin.files, target
        self._lengths: dict[str, int] = {}

    def catch_up(self, wanted: dict[str, int | None]) -> None:
        for path, length in wanted.items():
            done = self._lengths.get(path)
            if done is None or (length is not None and length != done):
                self._copy(path, min(done or 0, length or 0), length)

    def copy_reports(self, folder: str) -> None:
        for path, _ in self._files.under(folder):
            if inventory.is_run_file(path):
                self._copy(path, 0, None)

    def drop_all_but(self, wanted: dict[str, int | None]) -> None:
        """Deletes the copies of files that have been replaced or erased since."""
        for path in self._lengths.keys() - wanted.keys():
            if not inventory.is_run_file(path):
                (self._target / path).unlink()

    def _copy(self, path: str, start: int, end: int | None) -> None:
        """What cannot be read is left out: it has been replaced, or shows as damage at the end."""
        place = self._target / path
        if start == 0:
            place.unlink(missing_ok=True)
            self._lengths.pop(path, None)
        with suppress(Unreadable):
            for block in self._blocks(path, start, end):
                place.parent.mkdir(parents=True, exist_ok=True)
                with place.open("ab") as copy:
                    copy.truncate(start)
                    self._lengths[path] = start = start + copy.write(block)

    def _blocks(self, path: str, position: int, end: int | None) -> Iterator[bytes]:
        with naming_damage(path), closing(self._files.open(path)) as file:
            while position != end:
                size = _BLOCK if end is None else min(_BLOCK, end - position)
                yield (block := file.read(position, size))
                if len(block) < size:
                    return
                position += size


@contextmanager
def _unfinished(target: Path) -> Iterator[None]:
    """Marks the folder so that every command refuses it, until the block has ended well."""
    # The state has cookies, and the archive may have pages from behind a login.
    mask = os.umask(0o077)
    try:
        try:
            make_folder(target)
            target.chmod(0o700)
            with (target / UNFINISHED_BACKUP).open("x") as file:
                file.write("This backup is still being made, or was cut short. Do not use it.\n")
        except OSError as error:
            raise UserError(f"{target} cannot be used: {error.strerror}") from None
        sync(target)
        yield
        (target / UNFINISHED_BACKUP).unlink()
        sync(target)
    finally:
        os.umask(mask)


def _sync_all(target: Path) -> list[int]:
    """Returns the sizes of the files. Folders that were left empty go."""
    sizes = []
    for parent, _, names in os.walk(target, topdown=False):
        for path in (Path(parent, name) for name in names if name != UNFINISHED_BACKUP):
            sync(path)
            sizes.append(path.stat().st_size)
        if any(Path(parent).iterdir()):
            sync(Path(parent))
        else:
            Path(parent).rmdir()
    return sizes
