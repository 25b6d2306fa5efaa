"""Writes rows as numbered files of bounded size, all with one schema."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from isal import isal_zlib

from crawler.feeds.feed_options import Feed, Sharding
from crawler.feeds.formats import Row
from crawler.feeds.schema_inference import Shape, fitted, widened
from crawler.store.files.atomic import synced

_MAX_SAMPLES = 100
_LONG_ROW = 10**6
_LINE_ENDS_TO_SOME = "\x85\u2028\u2029"
# Filling a compressed shard to the last byte would take ever smaller row groups.
_FULL = 0.9


@dataclass(frozen=True)
class Shard:
    name: str
    rows: int
    bytes: int
    sha256: str
    rows_over_1mb: int


class RowSurvey:
    """A first look at all the rows: their shape, and a few rows which together show it.

    A loader that is given only JSONL files guesses the types from the start of the first, and
    fails on a value in a column that was all null there. So those rows are written first.
    """

    def __init__(self) -> None:
        self.shape: Shape = None
        self._samples: dict[int, Row] = {}

    def add(self, number: int, row: Row) -> None:
        if (shape := widened(self.shape, row)) is not self.shape:
            self.shape = shape
            if len(self._samples) < _MAX_SAMPLES:
                self._samples[number] = row

    def samples(self) -> dict[int, Row]:
        """Returns the fewest rows that show the shape, by their numbers.

        The longest is last, since a loader guesses from only so many bytes.
        """
        needed = dict(self._samples)
        for number in reversed(self._samples):
            others = (row for other, row in needed.items() if other != number)
            if reduce(widened, others, None) == self.shape:
                del needed[number]
        return dict(sorted(needed.items(), key=lambda pair: len(json.dumps(pair[1]))))


class _File(Protocol):
    @property
    def size(self) -> int: ...
    def encoded(self, row: Row) -> tuple[Any, int]: ...
    def add(self, encoded: tuple[Any, int]) -> None: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...


class _JsonLinesFile:
    """One shard of JSON lines, gzipped or not."""

    def __init__(self, out: BinaryIO, shape: Shape, gzip: bool) -> None:
        self._out, self._shape = out, shape
        self._packer = isal_zlib.compressobj(2, wbits=31) if gzip else None
        self._waiting = 0

    @property
    def size(self) -> int:
        return self._out.tell() + self._waiting

    def encoded(self, row: Row) -> tuple[bytes, int]:
        text = json.dumps(fitted(self._shape, row), ensure_ascii=False)
        for letter in _LINE_ENDS_TO_SOME:
            text = text.replace(letter, json.dumps(letter)[1:-1])
        line = f"{text}\n".encode()
        return line, len(line)

    def add(self, encoded: tuple[bytes, int]) -> None:
        line, size = encoded
        if self._packer is None:
            self._out.write(line)
        else:
            written = self._out.write(self._packer.compress(line))
            self._waiting = max(self._waiting + size - written, 0)

    def flush(self) -> None:
        if self._packer is not None:
            self._out.write(self._packer.flush(isal_zlib.Z_SYNC_FLUSH))
            self._waiting = 0

    def close(self) -> None:
        if self._packer is not None:
            self._out.write(self._packer.flush())


def suffix(feed: Feed) -> str:
    return str(feed.format) + (".gz" if feed.sharding and feed.sharding.gzip else "")


def write_shards(
    feed: Feed, rows: Iterable[Row], shape: Shape, samples: dict[int, Row], folder: Path
) -> list[Shard]:
    """Writes the shards. With no rows there is still one, so that a loader finds a file."""
    limits = feed.sharding or Sharding()
    first = samples if feed.format == "jsonl" else {}
    remaining = _reordered(rows, first)
    shards: list[Shard] = []
    row = next(remaining, None)
    while row is not None or not shards:
        path = folder / f"part-{len(shards):05}.{suffix(feed)}"
        count, long, least = 0, 0, 1 if shards else max(len(first), 1)
        with synced(path) as out, closing(_open(feed.format, out, shape, limits)) as file:
            while row is not None:
                encoded = file.encoded(row)
                if count >= least and _is_full(file, count, encoded[1], limits):
                    break
                file.add(encoded)
                long += encoded[1] > _LONG_ROW
                count, row = count + 1, next(remaining, None)
        with path.open("rb") as written:
            digest = hashlib.file_digest(written, "sha256").hexdigest()
        shards.append(Shard(path.name, count, path.stat().st_size, digest, long))
    return shards


def _reordered(rows: Iterable[Row], first: dict[int, Row]) -> Iterator[Row]:
    yield from first.values()
    yield from (row for number, row in enumerate(rows) if number not in first)


def _open(kind: str, out: BinaryIO, shape: Shape, limits: Sharding) -> _File:
    if kind == "jsonl":
        return _JsonLinesFile(out, shape, limits.gzip)
    from crawler.feeds.parquet import ParquetFile

    return ParquetFile(out, shape)


def _is_full(file: _File, rows: int, next_size: int, limits: Sharding) -> bool:
    if limits.rows is not None and rows >= limits.rows:
        return True
    if limits.size is None or file.size + next_size <= limits.size:
        return False
    file.flush()
    return file.size + next_size > limits.size * _FULL
