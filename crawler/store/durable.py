"""Files that are either whole or absent, whenever the process or the power dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, scratch: Path) -> Iterator[BinaryIO]:
    """Writes `scratch`, which must be on the same file system, then renames it to `path`."""
    make_folder(path.parent)
    try:
        with synced(scratch) as file:
            yield file
        rename(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def rename(old: Path, new: Path) -> None:
    old.replace(new)
    sync_folder(new.parent)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
