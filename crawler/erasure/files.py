"""Brings a source's files in line with the index, once rows have been erased from it."""

import re
import time
from pathlib import Path

from sqlalchemy import func, select, update

from crawler.store import warc
from crawler.store.database import Database
from crawler.store.folder import Folder
from crawler.store.schema import exchanges, files, items
from crawler.store.shelves import copying, placed, sweep

_NAME = re.compile(r"(.*?)(?:\.\d+)?(\.(?:warc|jsonl)\.gz)")


def tidy_files(
    database: Database, folder: Folder, source: str, last_file: int, scratch: Path, *, alone: bool
) -> None:
    """Safe to repeat. Unless we are `alone`, a file that the index lacks may be on its way in."""
    shelves = folder.shelves_of(source)
    moves, obsolete, strays = [], [], []
    with copying(database, folder, scratch) as copier, database.read() as db:
        found = (name for shelf in shelves for name, _ in folder.files.under(shelf))
        for name in sorted(name for name in found if name.endswith(".gz")):
            file = db.execute(select(files).where(files.c.path == name)).first()
            if file is None:
                strays.append(name)
            if file is None or file.id > last_file:
                continue
            table = exchanges if name.startswith("warc/") else items
            in_it = table.c.file == file.id
            length = db.scalar(select(func.sum(table.c.length)).where(in_it))
            if length == file.length:
                continue
            obsolete.append(file.id)
            if length:
                new = _next_name(name, file.id)
                head = warc.file_head(new, time.time()) if table is exchanges else b""
                rows = db.execute(placed(table).where(in_it).order_by(table.c.position))
                moves.append(copier.copy(table, rows, new, head))
    with database.write() as db:
        for move in moves:
            move.record(db)
        for id in obsolete:
            db.execute(update(files).where(files.c.id == id).values(obsolete=True))
    sweep(database, folder)
    if alone:
        for name in set(strays) - {move.path for move in moves}:
            folder.files.delete(name)
    for shelf in shelves:
        folder.files.settle(shelf, prune=alone)


def _next_name(old: str, file: int) -> str:
    """Never the old name: until the index has moved, that file must stay as it is."""
    return _NAME.sub(rf"\1.{file}\2", old, count=1)
