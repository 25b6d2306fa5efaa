"""The archive, items and reports as files in the data folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

from crawler.store.files.atomic import Staging, file_mode, replacing, sync

_MIN_READ = 8192


class Disk:
    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root = root

    def shown(self, path: str) -> str:
        return str(self._root / path)

    def size_of(self, path: str) -> int:
        try:
            return os.path.getsize(f"{self._root}/{path}")  # noqa: PTH202
        except OSError:
            return 0

    def open(self, path: str) -> "_OpenedFile":
        return _OpenedFile(f"{self._root}/{path}")

    def read(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    def replacing(self, path: str) -> AbstractContextManager[BinaryIO]:
        place = self._root / path
        return replacing(place, place.with_name(f".{place.name}.part"))

    def staging(self, scratch: Path, check: Callable[[], None]) -> Staging:
        return Staging(self._root, scratch, check)

    def new_spool(self, path: str) -> "_GrowingFile":
        return _GrowingFile(self._root / path)

    def delete(self, path: str) -> None:
        # A folder that has taken the file's place is not ours.
        if not (self._root / path).is_dir():
            (self._root / path).unlink(missing_ok=True)

    def under(self, folder: str) -> Iterator[tuple[str, int]]:
        for parent, _, names in os.walk(self._root / folder):
            inside = Path(parent).relative_to(self._root).as_posix()
            # A running crawl removes files as it goes, and a link may lead nowhere.
            for name in names:
                with suppress(OSError):
                    yield f"{inside}/{name}", Path(parent, name).stat().st_size

    def folders_in(self, folder: str) -> list[str]:
        return [f"{folder}/{path.name}" for path in (self._root / folder).glob("*/")]

    def settle(self, folder: str, *, prune: bool) -> None:
        top = self._root / folder
        for place in (*top.glob("*/"), top) if top.is_dir() else ():
            # A deletion that a power cut undid would never be noticed.
            sync(place)
            with suppress(OSError):
                if prune:
                    place.rmdir()


class _OpenedFile:
    """Many are opened for one record, for which Python's own buffering triples the system calls."""

    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        self._start, self._data = 0, b""

    def read(self, position: int, length: int) -> bytes:
        if length >= _MIN_READ:
            return os.pread(self._descriptor, length, position)
        if not 0 <= position - self._start <= len(self._data) - length:
            self._start, self._data = position, os.pread(self._descriptor, _MIN_READ, position)
        return self._data[position - self._start : position - self._start + length]

    def close(self) -> None:
        os.close(self._descriptor)


class _GrowingFile:
    def __init__(self, path: Path) -> None:
        path.touch(file_mode("spool"), exist_ok=False)
        self._file = path.open("wb")
        sync(path.parent)

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
