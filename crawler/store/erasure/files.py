"""Brings a source's files in line with the index, once rows have been erased from it."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import ColumnElement, delete, exists, func, select

from crawler.store.archive import warc
from crawler.store.archive.segments import copying, discard, is_denied, placed, record_moves, sweep
from crawler.store.db.database import Database
from crawler.store.db.schema import exchanges, files, items, runs
from crawler.store.files.data_folder import Folder
from crawler.store.inventory import LOST

_NAME = re.compile(r"(.*?)(?:\.\d+)?(\.(?:warc|jsonl)\.gz)")


@dataclass
class Leftovers:
    """The files under a source that may still hold what was erased."""

    unknown: list[str] = field(default_factory=list)
    """The state does not know them, so they are not ours to delete."""
    denied: list[str] = field(default_factory=list)
    """We may not read them, and deleting them would lose other records that are intact."""


def tidy_files(
    database: Database, folder: Folder, source: str, last_file: int, scratch: Path, *, alone: bool
) -> Leftovers:
    """Rewrites each file that has erased records, with its other readable ones. Safe to repeat.

    Unless we are `alone`, a file that the index lacks may be on its way in.
    """
    moves, replaced, left = [], [], Leftovers()
    with copying(database, folder, scratch) as copier, database.read() as db:
        places = folder.segment_folders_of(source, db.scalars(select(runs.c.spider).distinct()))
        known = [file for place in places for file in db.execute(select(files).where(_in(place)))]
        for file in (file for file in known if file.id <= last_file):
            table = exchanges if file.path.startswith("warc/") else items
            in_it = table.c.file == file.id
            length = db.scalar(select(func.sum(table.c.length)).where(in_it))
            if length == file.length:
                continue
            if length and is_denied(folder, file.path):
                left.denied.append(file.path)
                continue
            replaced.append(file.id)
            if length:
                new = _next_name(file.path, file.id)
                head = warc.file_head(new, time.time()) if table is exchanges else b""
                rows = db.execute(placed(table).where(in_it).order_by(table.c.position))
                moves.append(copier.copy(table, rows, new, head))
    with database.write() as db:
        record_moves(db, moves)
        for id in replaced:
            discard(db, id)
        in_use = [exists().where(table.c.file == files.c.id) for table in (exchanges, items)]
        db.execute(delete(files).where(_in(LOST), *(~each for each in in_use)))
    sweep(database, folder)
    if alone:
        ours = {file.path for file in known} | {move.path for move in moves}
        found = (name for place in places for name, _ in folder.files.under(place))
        left.unknown = sorted(name for name in found if name not in ours)
    for place in places:
        folder.files.settle(place, prune=alone)
    return left


def _in(folder: str) -> ColumnElement[bool]:
    """The files at any depth, as a range of the index: "0" is the character after "/"."""
    name = folder.removesuffix("/")
    return (files.c.path > f"{name}/") & (files.c.path < f"{name}0")


def _next_name(old: str, file: int) -> str:
    """Never the old name: until the index has moved, that file must stay as it is."""
    return _NAME.sub(rf"\1.{file}\2", old, count=1)
