"""Files that are either whole or absent, whenever the process or the power dies."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PRIVATE_FOLDERS = ("spool", "warc")
"""They may hold pages from behind a login, so only their owner may read them."""

_MAX_STAGED = 64
_BUFFER = 2**16


def file_mode(path: str) -> int:
    """The permissions of a new file at this path in the data folder, before the umask."""
    return 0o600 if path.partition("/")[0] in PRIVATE_FOLDERS else 0o666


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


class Staging:
    """As `replacing`, for many files. Synced one after another, they share the disk's flushes."""

    def __init__(self, root: Path, scratch: Path, check: Callable[[], None]) -> None:
        self._root, self._scratch, self._check = root, scratch, check
        self._staged: list[tuple[Path, str]] = []

    @contextmanager
    def replacing(self, path: str) -> Iterator[BinaryIO]:
        if len(self._staged) >= _MAX_STAGED:
            self.finish()
        part = self._scratch.with_suffix(f".{len(self._staged)}{self._scratch.suffix}")
        self._staged.append((part, path))
        with os.fdopen(_create(part, file_mode(path)), "wb", _BUFFER) as file:
            yield file
            file.flush()
            if hasattr(os, "posix_fadvise"):
                # This has Linux begin to write it out.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def finish(self) -> None:
        if not self._staged:
            return
        folders = {folder for _, path in self._staged for folder in _folders_above(path)}
        # Each comes after the one that it is in.
        for folder in sorted(folders):
            with suppress(FileExistsError):
                os.mkdir(f"{self._root}/{folder}")  # noqa: PTH102
        for part, _ in self._staged:
            sync(part)
        self._check()
        for part, path in self._staged:
            part.replace(f"{self._root}/{path}")
        self._staged.clear()
        # Also those that were there: a process that made one may have died before it synced.
        for folder in sorted(folders, reverse=True):
            sync(f"{self._root}/{folder}")

    def discard(self) -> None:
        for part, _ in self._staged:
            part.unlink(missing_ok=True)


def _create(path: Path, mode: int) -> int:
    """Anew, since one that a killed process has left may have other permissions."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        return os.open(path, flags, mode)
    except FileExistsError:
        path.unlink()
        return os.open(path, flags, mode)


def _folders_above(path: str) -> list[str]:
    """Of a relative path, beginning with the empty one."""
    names = path.split("/")
    return ["/".join(names[:depth]) for depth in range(len(names))]


def clear_scratch(scratch: Path) -> None:
    """Removes what a killed `Staging` has left."""
    for part in scratch.parent.glob(f"{glob.escape(scratch.stem)}.*{scratch.suffix}"):
        if part.stem.removeprefix(f"{scratch.stem}.").isdigit():
            part.unlink(missing_ok=True)


@contextmanager
def synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def rename(old: Path, new: Path) -> None:
    old.replace(new)
    sync(new.parent)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync(path.parent)


def sync(path: Path | str) -> None:
    """A file or a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
