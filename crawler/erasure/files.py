"""Brings a source's files in line with the index, once rows have been erased from it."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from sqlalchemy import func, select, update

from crawler.store import warc
from crawler.store.database import Database
from crawler.store.durable import sync_folder
from crawler.store.folder import Folder
from crawler.store.schema import exchanges, files, items
from crawler.store.shelves import copy, placed, sweep

_NAME = re.compile(r"(.*?)(?:\.\d+)?(\.(?:warc|jsonl)\.gz)")


def tidy_files(
    database: Database, folder: Folder, source: str, last_file: int, scratch: Path, *, alone: bool
) -> None:
    """Safe to repeat. Unless we are `alone`, a file that the index lacks may be on its way in."""
    shelves = folder.shelves_of(source)
    moves, obsolete, strays = [], [], []
    with database.read() as db:
        for path in sorted(file for shelf in shelves for file in shelf.glob("*/*.gz")):
            name = path.relative_to(folder.root).as_posix()
            file = db.execute(select(files).where(files.c.path == name)).first()
            if file is None:
                strays.append(path)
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
                head = warc.file_head(new.name) if table is exchanges else b""
                rows = db.execute(placed(table).where(in_it).order_by(table.c.position))
                moves.append(copy(folder, scratch, table, rows, str(new), head))
    with database.write() as db:
        for move in moves:
            move.record(db)
        for id in obsolete:
            db.execute(update(files).where(files.c.id == id).values(obsolete=True))
    sweep(database, folder)
    if alone:
        for path in set(strays) - {folder.root / move.path for move in moves}:
            path.unlink()
    for shelf in shelves:
        for place in (*filter(Path.is_dir, shelf.iterdir()), shelf):
            # A deletion that a power cut undid would never be noticed.
            sync_folder(place)
            with suppress(OSError):
                if alone:
                    place.rmdir()


def _next_name(old: str, file: int) -> PurePosixPath:
    """Never the old name: until the index has moved, that file must stay as it is."""
    return PurePosixPath(_NAME.sub(rf"\1.{file}\2", old, count=1))
