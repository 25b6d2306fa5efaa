"""Puts feeds in place by rename, each item of a run once however often the run is resumed."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from crawler.base.streams import STDOUT, has_no_reader
from crawler.feeds import formats
from crawler.feeds.feed_options import Feed
from crawler.store.dataset import stored_items
from crawler.store.db.database import Database
from crawler.store.files.atomic import make_folder, rename, synced
from crawler.store.files.data_folder import Folder
from crawler.store.files.locks import locked
from crawler.store.queries.feeds import feed_progress, note_staged
from crawler.store.runs.jobs import Run


class ReaderGone(Exception):
    """What was reading a feed, such as `head`, has closed it before its end."""


def deliver(
    feed: Feed,
    lines: Iterable[bytes],
    tag: str,
    staged: Callable[[Path], None] | None = None,
    *,
    even_if_empty: bool = False,
) -> int:
    """Counts the lines. With none, the file is left untouched.

    `staged` is called when the new file is whole but not yet in place. Raises ReaderGone.
    """
    if not even_if_empty and next(iter(lines), None) is None:
        if feed.path is not None and feed.is_file:
            scratch_beside(feed.path, tag).unlink(missing_ok=True)
        return 0
    if feed.path is None or not feed.is_file:
        return _stream(feed, lines)
    make_folder(feed.path.parent)
    scratch = scratch_beside(feed.path, tag)
    # Two jobs may be adding to one file.
    with locked(feed.path.parent):
        exists = feed.path.exists()
        old = feed.path if feed.append and exists and feed.path.stat().st_size else None
        try:
            with synced(scratch) as file:
                if exists:
                    shutil.copymode(feed.path, scratch)
                number = formats.write(feed, lines, file, old)
        except BaseException:
            scratch.unlink(missing_ok=True)
            raise
        if staged is not None:
            staged(scratch)
        rename(scratch, feed.path)
    return number


def _stream(feed: Feed, lines: Iterable[bytes]) -> int:
    """To standard output, a named pipe or a device."""
    sys.stdout.flush()
    # Past `sys.stdout`, which would hide that the reader has gone.
    descriptor = os.dup(STDOUT) if feed.path is None else os.open(feed.path, os.O_WRONLY)
    try:
        with open(descriptor, "wb", closefd=False) as stream:
            return formats.write(feed, lines, stream)
    except OSError as error:
        if has_no_reader(error, descriptor):
            raise ReaderGone from None
        raise
    finally:
        os.close(descriptor)


def scratch_beside(path: Path, tag: str) -> Path:
    return path.with_name(f".{hashlib.sha256(ascii((path, tag)).encode()).hexdigest()[:16]}.part")


@dataclass(frozen=True)
class _FileLines:
    file: IO[bytes]

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        return iter(self.file.readline, b"")


def deliver_published(database: Database, folder: Folder, run: Run, feed: Feed) -> int:
    if not (feed.append and feed.is_file):
        every = stored_items.ItemLines(database, folder, stored_items.published(run.id))
        if feed.is_file or not (folder.state_url or folder.bucket):
            return deliver(feed, every, run.name)
        # What has gone down a pipe cannot be taken back, if an outage makes us begin again.
        with tempfile.TemporaryFile() as file:
            file.writelines(every)
            return deliver(feed, _FileLines(file), run.name)
    path = Path(str(feed.path))
    with database.write() as db:
        done, newest = feed_progress(db, run.id, path)

    def staged(scratch: Path) -> None:
        with database.write() as db:
            note_staged(db, run.id, path, newest, scratch)

    lines = stored_items.ItemLines(database, folder, stored_items.published(run.id, done))
    return deliver(feed, lines, run.name, staged)


def deliver_held(database: Database, folder: Folder, run: Run, held: Feed) -> int:
    number = deliver(
        held, stored_items.ItemLines(database, folder, stored_items.held(run.id)), run.name
    )
    if not number and held.path is not None:
        # One from an earlier process would now mislead. Its items are still in the store.
        held.path.unlink(missing_ok=True)
    return number
