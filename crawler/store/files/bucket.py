"""The archive, items and reports as objects in S3.

S3 cannot append, so a spool there is a folder of pieces, each named for its position.
"""

import os
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import BinaryIO, cast

from crawler.store.files.interface import BucketAddress, Opened
from crawler.store.files.s3 import S3

_IN_MEMORY = 8 * 2**20
_MIN_AHEAD, _MAX_AHEAD = 64 * 2**10, 2 * 2**20
_MAX_COPIES = 8
_MAX_KEPT_BYTES = 16 * 2**20


class Bucket:
    is_remote = True

    def __init__(self, address: BucketAddress) -> None:
        self._url, self._s3 = address.url, S3(address)
        self._copies: OrderedDict[str, _SpoolCopy] = OrderedDict()
        self._read_ahead = _ReadAhead()

    def shown(self, path: str) -> str:
        return f"{self._url}/{path}".rstrip("/")

    def size_of(self, path: str) -> int:
        if _is_spool(path):
            return max((start + size for start, size in _pieces(self._s3, path)), default=0)
        return next((size for found, size in self._s3.objects(path) if found == path), 0)

    def open(self, path: str) -> Opened:
        return self._copy_of(path) if _is_spool(path) else _Window(self._s3, path, self._read_ahead)

    def read(self, path: str) -> bytes:
        return self._s3.get(path)

    @contextmanager
    def replacing(self, path: str) -> Iterator[BinaryIO]:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            yield cast(BinaryIO, file)
            self._s3.put(path, cast(BinaryIO, file))
        self._read_ahead.take(path)

    def staging(self, scratch: Path, check: Callable[[], None]) -> "_Uploads":
        return _Uploads(self, check)

    def new_spool(self, path: str) -> "_SpoolCopy":
        return self._copy_of(path)

    def delete(self, path: str) -> None:
        self._copies.pop(path, None)
        self._read_ahead.take(path)
        self._s3.delete([found for found, _ in self.under(path)] if _is_spool(path) else [path])

    def under(self, folder: str) -> Iterator[tuple[str, int]]:
        return self._s3.objects(f"{folder}/")

    def folders_in(self, folder: str) -> list[str]:
        return list(self._s3.folders(f"{folder}/"))

    def settle(self, folder: str, *, prune: bool) -> None:
        """A deletion that S3 has answered is done, and it has no folders of their own."""

    def _copy_of(self, path: str) -> "_SpoolCopy":
        self._copies[path] = copy = self._copies.pop(path, None) or _SpoolCopy(self._s3, path)
        for old in [name for name, each in self._copies.items() if not each.growing][:-_MAX_COPIES]:
            del self._copies[old]
        return copy


class _Uploads:
    """Nothing is gained by holding them back."""

    def __init__(self, bucket: Bucket, check: Callable[[], None]) -> None:
        self._bucket, self._check = bucket, check

    @contextmanager
    def replacing(self, path: str) -> Iterator[BinaryIO]:
        with self._bucket.replacing(path) as file:
            yield file
            self._check()

    def finish(self) -> None:
        """Each is in place already."""

    def discard(self) -> None:
        """Nothing is left over."""


class _ReadAhead:
    """Keeps the bytes last fetched of each file, with their position, for its next reader.

    A night of 304s opens two files for each page, and asks for them much as they were written.
    A file that the index names is never changed: a rewrite has a new name.
    """

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[int, bytes]] = OrderedDict()
        self._size, self._lock = 0, Lock()

    def take(self, path: str) -> tuple[int, bytes]:
        with self._lock:
            start, data = self._kept.pop(path, (0, b""))
            self._size -= len(data)
        return start, data

    def keep(self, path: str, start: int, data: bytes) -> None:
        with self._lock:
            if data and path not in self._kept:
                self._kept[path] = start, data
                self._size += len(data)
            while self._size > _MAX_KEPT_BYTES:
                self._size -= len(self._kept.popitem(last=False)[1][1])


class _Window:
    """Reads further ahead for as long as the reads go on from each other."""

    def __init__(self, s3: S3, path: str, read_ahead: _ReadAhead) -> None:
        self._s3, self._path, self._read_ahead = s3, path, read_ahead
        self._start, self._data = read_ahead.take(path)

    def read(self, position: int, length: int) -> bytes:
        at, held = position - self._start, len(self._data)
        if at < 0 or at + length > held:
            ahead = min(4 * held, _MAX_AHEAD) if 0 <= at <= 2 * held else 0
            self._data = self._s3.get(self._path, position, max(length, ahead, _MIN_AHEAD))
            self._start, at = position, 0
        return self._data[at : at + length]

    def close(self) -> None:
        self._read_ahead.keep(self._path, self._start, self._data)
        self._data = b""


class _SpoolCopy:
    """A spool is read in no order, so from a local copy. That has no name, and dies with us."""

    def __init__(self, s3: S3, path: str) -> None:
        self._s3, self._path = s3, path
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._length = 0
        self._piece = BytesIO()
        self.growing = False

    def write(self, data: bytes) -> None:
        self.growing = True
        self._piece.write(data)

    def sync(self) -> None:
        data = self._piece.getvalue()
        self._s3.put(f"{self._path}/{self._length:012}", BytesIO(data))
        self._piece = BytesIO()
        self._add(data)

    def read(self, position: int, length: int) -> bytes:
        if position + length > self._length:
            for start, _ in _pieces(self._s3, self._path):
                if start == self._length:
                    self._add(self._s3.get(f"{self._path}/{start:012}"))
        return os.pread(self._file.fileno(), length, position)

    def close(self) -> None:
        """The bucket keeps the copy for the next reader."""

    def __del__(self) -> None:
        self._file.close()

    def _add(self, data: bytes) -> None:
        self._length += self._file.write(data)
        self._file.flush()


def _is_spool(path: str) -> bool:
    return path.endswith(".spool")


def _pieces(s3: S3, path: str) -> Iterator[tuple[int, int]]:
    """Their positions and sizes, as far as none is missing."""
    end = 0
    for name, size in sorted(s3.objects(f"{path}/")):
        if name != f"{path}/{end:012}":
            return
        yield end, size
        end += size
