"""Keeps on disk what is slow to work out and the same for every crawl."""

import mmap
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def cached(name: str, make: Callable[[], bytes]) -> bytes | mmap.mmap:
    """Returns the bytes kept under a name, or makes and keeps them.

    `make` must always give the same bytes for a name. Where none can be kept, it is rerun.
    """
    paths = [folder / name for folder in _folders()]
    for path in paths:
        with suppress(OSError, ValueError), path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if mapped[-8:] == _ending(len(mapped) - 8):
                return mapped
    data = make()
    for path in paths:
        with suppress(OSError):
            _keep(path, data)
            break
    return data


def _folders() -> list[Path]:
    """A virtual environment's own goes when that does."""
    own = [Path(sys.prefix, "var", "cache")] if sys.prefix != sys.base_prefix else []
    users = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return [folder / "mannerly" for folder in (*own, users) if folder.is_absolute()]


def _ending(length: int) -> bytes:
    """Tells a whole file from a copy that was cut short."""
    return length.to_bytes(8, signed=True)


def _keep(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.part")
    try:
        # Not truncated, so several processes may write their equal bytes at once.
        with os.fdopen(os.open(part, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.writelines((data, _ending(len(data))))
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
