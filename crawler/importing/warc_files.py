"""Streams the records of WARC and WACZ files, and says where a file is damaged.

A file is read as one stream, so it makes no difference whether it is gzipped by record, as a whole
or not at all. After damage, reading goes on at the next gzip member or line that begins a record.
warcio's reader would refuse a file that is gzipped as a whole, pass over a failed checksum in
silence, and re-encode headers.
"""

import base64
import hashlib
import re
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.downloader.http_parser import MAX_HEAD
from crawler.rules.decompression import GZIP_MAGIC

_WARC_NAMES = (".warc", ".warc.gz", ".warc.open", ".warc.gz.open")
_MEMBER = GZIP_MAGIC + b"\x08"
_ZIP_MAGIC = b"PK\x03\x04"
# Deflate makes at most a thousand times as much of it.
_PIECE = 2**13
_MAX_FIELDS = 2**20
_VERSION = re.compile(rb"WARC/\d+\.\d+\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_ALGORITHMS = ("md5", "sha1", "sha256", "sha512")
_NOT_WARC = "it is not a WARC or WACZ file"


@dataclass(frozen=True, slots=True)
class WarcRecord:
    file: str
    fields: dict[str, str]
    """By lower-case name. The values of a repeated one are joined by spaces."""
    block: bytes
    too_large: bool = False
    """Only the start of the block was kept."""

    def get(self, name: str) -> str:
        return self.fields.get(name, "")

    def uri(self, name: str = "warc-target-uri") -> str:
        """wget puts it in angle brackets, as the grammar of WARC 1.0 said by mistake."""
        text = self.get(name)
        return text[1:-1] if text.startswith("<") and text.endswith(">") else text

    @property
    def kind(self) -> str:
        return self.get("warc-type").lower()

    @property
    def id(self) -> str:
        return self.get("warc-record-id")


@dataclass(frozen=True, slots=True)
class Damage:
    file: str
    what: str
    is_a_record: bool = False
    """It is in a record that had been begun, and that is left out."""


class _Broken(Exception):
    """The stream cannot go on here."""

    def __init__(self, what: str, *, garbled: bool = False) -> None:
        super().__init__(what)
        self.garbled = garbled
        """What came just before may be wrong too."""


def files_at(names: Sequence[str]) -> list[Path]:
    """A folder stands for the WARC and WACZ files at any depth in it. Raises UserError."""
    found = []
    for name in names:
        if "://" in name:
            raise UserError("import reads files on this machine: download them first")
        if (path := Path(name).expanduser()).is_dir():
            within = [p for p in path.rglob("*") if p.name.endswith((*_WARC_NAMES, ".wacz"))]
            if not (within := sorted(filter(Path.is_file, within))):
                raise UserError(f"there is no WARC or WACZ file in {name}")
            found += within
        elif path.is_file():
            found.append(path)
        else:
            raise UserError(f"{name} is not a file" if path.exists() else f"{name} does not exist")
    return found


def read_file(path: Path, max_block: int) -> Iterator[WarcRecord | Damage]:
    try:
        with path.open("rb") as file:
            if file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC:
                yield from _read_wacz(file, str(path), max_block)
            else:
                yield from _read_warc(file, str(path), max_block)
    except OSError as error:
        yield Damage(str(path), f"it cannot be read ({error.strerror or error})")


def _read_wacz(
    file: IO[bytes], name: str, max_block: int, *, is_nested: bool = False
) -> Iterator[WarcRecord | Damage]:
    """Browsertrix packs the WACZ files of a crawl or a collection into one more."""
    try:
        package = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        yield Damage(name, "it is a cut or corrupt WACZ file: repair it with `zip -FF`")
        return
    wanted = _WARC_NAMES if is_nested else (*_WARC_NAMES, ".wacz")
    members = [each for each in package.infolist() if each.filename.endswith(wanted)]
    if not members:
        yield Damage(name, "it is a ZIP file with no WARC file in it")
    for member in members:
        inner = f"{name}/{member.filename}"
        try:
            with package.open(member) as packed:
                if inner.endswith(".wacz"):
                    yield from _read_wacz(packed, inner, max_block, is_nested=True)
                else:
                    yield from _read_warc(packed, inner, max_block)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            yield Damage(inner, f"it cannot be unpacked to its end ({error})")


def _read_warc(file: IO[bytes], name: str, max_block: int) -> Iterator[WarcRecord | Damage]:
    file.seek(0)
    gzipped = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    start: int | None = 0
    number = 0
    while start is not None:
        stream = _Stream(file, start, gzipped=gzipped)
        try:
            if not start and not stream.is_at_a_record():
                # A first gzip member that is only garbled raises here, at its checksum.
                yield Damage(name, _NOT_WARC if stream.peek(_MAX_FIELDS) else "it is empty")
                return
            for found in _records(stream, name, max_block):
                number += 1
                yield found
            return
        except _Broken as error:
            start = _next_start(file, stream.place + 1, gzipped=gzipped)
            rest = "No record follows" if start is None else f"Reading went on at byte {start:,}"
            what = f"{error} after {count(number, 'record')}. {rest}"
            yield Damage(name, what, stream.is_in_a_record)


class _Stream:
    """A file's bytes from `start` on, with any gzip undone. Raises _Broken at damage."""

    def __init__(self, file: IO[bytes], start: int, *, gzipped: bool) -> None:
        file.seek(start)
        self._file, self._start, self.gzipped = file, start, gzipped
        self._pieces = self._inflated() if gzipped else iter(lambda: file.read(_PIECE), b"")
        self._held, self._at = b"", 0
        self.offset = 0
        """How much has been read."""
        self.checked = 0
        """How much has passed a gzip checksum."""
        self.place = start
        """Where the present gzip member begins in the file, or else the present record."""
        self.is_in_a_record = False

    def peek(self, size: int) -> bytes:
        while len(self._held) - self._at < size and (piece := next(self._pieces, b"")):
            self._held, self._at = self._held[self._at :] + piece, 0
        return self._held[self._at : self._at + size]

    def read_some(self, most: int) -> bytes:
        if not self.peek(1):
            raise _Broken("it is cut short")
        piece = self._held[self._at : self._at + most]
        self._at, self.offset = self._at + len(piece), self.offset + len(piece)
        return piece

    def read_line(self, most: int) -> bytes:
        line = b""
        while not line.endswith(b"\n") and len(line) < most:
            self.peek(1)
            line += self.read_some(max(self._held.find(b"\n", self._at) + 1 - self._at, 0) or most)
        return line

    def is_at_a_record(self) -> bool:
        while self.peek(1) in (b"\r", b"\n"):
            self.read_some(1)
        return self.peek(5) == b"WARC/"

    def begin_record(self) -> None:
        self.is_in_a_record = True
        if not self.gzipped:
            self.place = self._start + self.offset

    def _inflated(self) -> Iterator[bytes]:
        data, given = b"", 0
        while data := data or self._file.read(_PIECE):
            # gzip itself ignores the zeros with which a copy may have been padded.
            if not (data := data.lstrip(b"\0")):
                continue
            self.place, inflater = self._file.tell() - len(data), zlib.decompressobj(31)
            while not inflater.eof:
                if not (data := data or self._file.read(_PIECE)):
                    raise _Broken("it is cut short")
                given += yield from _inflate(inflater, data)
                data = inflater.unused_data
            self.checked = given


def _inflate(inflater: "zlib._Decompress", data: bytes) -> Generator[bytes, None, int]:
    """Gives what precedes any damage, which zlib would drop with the rest of that call's output."""
    spare = inflater.copy()
    try:
        if piece := inflater.decompress(data):
            yield piece
        return len(piece)
    except zlib.error:
        pass
    with suppress(zlib.error):
        for at in range(len(data)):
            if piece := spare.decompress(data[at : at + 1]):
                yield piece
    raise _Broken("its gzip is corrupt", garbled=True)


def _records(stream: _Stream, name: str, max_block: int) -> Iterator[WarcRecord | Damage]:
    while stream.is_at_a_record():
        stream.begin_record()
        begins_a_member = stream.offset == stream.checked
        record, is_right = _read_block(stream, name, _read_fields(stream), max_block)
        end = stream.offset
        broken = _look_ahead(stream)
        is_doubted = broken is not None and broken.garbled and stream.checked < end
        # A digest does not cover the record's URL and date, as its own member's checksum would.
        if is_right is not False and (not is_doubted or (is_right and not begins_a_member)):
            stream.is_in_a_record = False
            yield record
        elif broken is None:
            stream.is_in_a_record = False
            yield Damage(name, f"the record {record.id[:80]} does not match its digest", True)
        if broken is not None:
            raise broken


def _look_ahead(stream: _Stream) -> _Broken | None:
    """What follows a block shows whether its length was right, and brings the gzip checksum."""
    end = stream.offset
    try:
        if stream.is_at_a_record() or not stream.peek(1):
            return None
    except _Broken as error:
        return error
    if b"WARC/".startswith(stream.peek(5)):
        return _Broken("it is cut short")
    return _Broken("it is corrupt", garbled=stream.gzipped or stream.offset < end + 4)


def _read_fields(stream: _Stream) -> dict[str, str]:
    if not _VERSION.fullmatch(stream.read_line(16)):
        raise _Broken("it is corrupt")
    head = bytearray()
    while (line := stream.read_line(_MAX_FIELDS)).strip(b"\r\n"):
        head += line
        if len(head) > _MAX_FIELDS or _VERSION.search(line):
            raise _Broken("it is corrupt")
    fields: dict[str, list[str]] = {}
    for text in _FOLD.sub(b" ", head).decode(errors="surrogateescape").split("\n"):
        name, _, value = text.partition(":")
        fields.setdefault(name.strip().lower(), []).append(value.strip())
    return {name: " ".join(dict.fromkeys(values)) for name, values in fields.items()}


def _read_block(
    stream: _Stream, name: str, fields: dict[str, str], max_block: int
) -> tuple[WarcRecord, bool | None]:
    """The record, and whether it has the digest that it states. None if that is not known."""
    if not re.fullmatch(r"[0-9]{1,18}", fields.get("content-length", "")):
        raise _Broken("it is corrupt")
    left = length = int(fields["content-length"])
    algorithm, stated = parse_digest(fields.get("warc-block-digest", ""))
    digest = hashlib.new(algorithm or "sha1", usedforsecurity=False)
    kept, room = BytesIO(), length if length <= max_block else MAX_HEAD
    while left:
        left -= len(piece := stream.read_some(left))
        digest.update(piece)
        kept.write(piece[: room - kept.tell()])
    record = WarcRecord(name, fields, kept.getvalue(), too_large=length > max_block)
    # wget states that of the whole response for a revisit, though it writes only the head.
    is_checked = algorithm and record.kind != "revisit"
    return record, digest.digest() == stated if is_checked else None


def parse_digest(text: str) -> tuple[str, bytes]:
    """The algorithm and the value, from base 32 or hexadecimal. Both empty for any other text."""
    algorithm, _, value = text.rpartition(":")
    algorithm = algorithm.lower().replace("-", "") or "sha1"
    if algorithm in _ALGORITHMS:
        size, value = hashlib.new(algorithm, usedforsecurity=False).digest_size, value.rstrip("=")
        padded = value.upper() + "=" * (-len(value) % 8)
        try:
            raw = bytes.fromhex(value) if len(value) == 2 * size else base64.b32decode(padded)
        except ValueError:
            return "", b""
        if len(raw) == size:
            return algorithm, raw
    return "", b""


def _next_start(file: IO[bytes], at: int, *, gzipped: bool) -> int | None:
    """The first place from `at` on where a record begins."""
    mark = _MEMBER if gzipped else b"WARC/1."
    while True:
        file.seek(at)
        if len(data := file.read(2 * _PIECE)) < len(mark):
            return None
        for found in re.finditer(re.escape(mark), data[: _PIECE + len(mark) - 1]):
            if _begins_a_record(data[found.start() :], gzipped=gzipped):
                return at + found.start()
        at += _PIECE


def _begins_a_record(data: bytes, *, gzipped: bool) -> bool:
    try:
        start = zlib.decompressobj(31).decompress(data, 16) if gzipped else data
    except zlib.error:
        return False
    return _VERSION.match(start) is not None
