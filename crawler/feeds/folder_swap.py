"""Replaces one folder with another, so that a kill leaves either of them whole."""

import ctypes
import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crawler.store.files.atomic import rename, sync

_AT_FDCWD = -100
_EXCHANGE = 2  # RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


@contextmanager
def replacing_folder(path: Path, scratch: Path) -> Iterator[None]:
    """`scratch`, once it is filled, takes the place of `path`. The caller holds a lock on both."""
    aside = scratch.with_suffix(".old")
    _tidy(path, scratch, aside)
    try:
        scratch.mkdir()
        if path.exists():
            shutil.copymode(path, scratch)
        yield
        sync(scratch)
        if not path.exists():
            rename(scratch, path)
        elif _exchange(scratch, path):
            sync(path.parent)
        else:
            rename(path, aside)
            rename(scratch, path)
    finally:
        _tidy(path, scratch, aside)


def _tidy(path: Path, scratch: Path, aside: Path) -> None:
    if aside.exists() and not path.exists():
        rename(aside, path)
    for leftover in (scratch, aside):
        if leftover.exists():
            shutil.rmtree(leftover)


def _exchange(one: Path, other: Path) -> bool:
    """Swaps them in one step. False where the file system cannot, as NFS cannot."""
    system, names = ctypes.CDLL(None, use_errno=True), (os.fsencode(one), os.fsencode(other))
    if hasattr(system, "renameat2"):
        failed = system.renameat2(_AT_FDCWD, names[0], _AT_FDCWD, names[1], _EXCHANGE)
    elif hasattr(system, "renamex_np"):
        failed = system.renamex_np(*names, _EXCHANGE)
    else:
        return False
    if failed and (number := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(number, os.strerror(number), str(other))
    return not failed
