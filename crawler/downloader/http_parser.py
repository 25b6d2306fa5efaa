"""Reads a response's head as leniently as a browser does, and within a fixed size."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from crawler.downloader.errors import DownloadError, ErrorKind
from crawler.downloader.wire import ResponseHead
from crawler.rules.decompression import as_content_coding

MAX_HEAD = 256 * 1024
MAX_INTERIM_RESPONSES = 32

TOKEN = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

# Browsers look past blank lines and a few stray bytes, such as a BOM, for the status line.
_START = re.compile(rb"\s{0,256}+.{0,4}?(?=HTTP/)", re.IGNORECASE | re.DOTALL)
_STATUS = re.compile(rb"(HTTP/\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?!\d)(.*)", re.IGNORECASE)
_END = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_KEEP_ALIVE = re.compile(rb"timeout=(\d{1,6})")
# RFC 9110 section 5.5 lets a recipient read these as spaces.
_BLANKED = bytes.maketrans(b"\0\r", b"  ")

_FRAMING_FIELDS = frozenset({b"connection", b"content-length", b"keep-alive", b"transfer-encoding"})
_NOT_COMPRESSION = (b"chunked", b"identity", b"")

_NOT_HTTP = DownloadError(ErrorKind.MALFORMED, "the answer is not HTTP")


class HeadParser:
    """Gathers bytes until the final head is in, passing over interim (1xx) responses."""

    def __init__(self, address: str | None) -> None:
        self._address = address
        self._buffer = bytearray()
        self._searched = 0
        self._room = MAX_HEAD
        self._interim = 0

    def feed(self, data: bytes) -> tuple[ResponseHead, bytes] | None:
        """The head and the bytes after it, or None if more is needed."""
        buffer = self._buffer
        buffer += data
        while start := _START.match(buffer):
            end = _END.search(buffer, max(start.end(), self._searched))
            if (end.end() if end else len(buffer)) > self._room:
                raise DownloadError(ErrorKind.MALFORMED, "the headers are over 256 KiB").error()
            if end is None:
                self._searched = len(buffer) - 2
                return None
            head = self._parse(bytes(buffer[start.end() : end.start()]))
            self._room -= end.end()
            self._searched = 0
            del buffer[: end.end()]
            if head.status >= 200:
                rest = bytes(buffer)
                buffer.clear()
                return head, rest
            self._interim += 1
            if self._interim > MAX_INTERIM_RESPONSES:
                raise DownloadError(
                    ErrorKind.MALFORMED, "interim (1xx) responses without end"
                ).error()
        if len(buffer.lstrip()) > 8 or len(buffer) > 264:
            raise _NOT_HTTP.error()
        return None

    def error_at_close(self) -> DownloadError:
        """What it means if the connection ends now."""
        begun = bytes(self._buffer).strip().upper()
        if not begun:
            return DownloadError(ErrorKind.DROPPED, "the connection closed with no answer")
        if _START.match(begun) or b"HTTP/".startswith(begun):
            return DownloadError(
                ErrorKind.DROPPED, "the connection closed in the middle of the headers"
            )
        return _NOT_HTTP

    def _parse(self, block: bytes) -> ResponseHead:
        first, _, fields = block.partition(b"\n")
        status = _STATUS.match(first.translate(_BLANKED))
        if status is None:
            raise _NOT_HTTP.error()
        headers = []
        for line in _FOLD.sub(b" ", fields).translate(_BLANKED).split(b"\n"):
            name, colon, value = line.partition(b":")
            name = name.strip()
            if colon and TOKEN.fullmatch(name):
                headers.append((name, value.strip()))
        protocol = status[1].decode().upper()
        return ResponseHead(protocol, int(status[2]), status[3].strip(), headers, self._address)


@dataclass(frozen=True, slots=True)
class Framing:
    """Where a body ends. With no length and no chunks, it ends when the connection does."""

    length: int | None
    chunked: bool
    keep_alive: bool
    idle_limit: int | None
    """How many seconds the server says it keeps an idle connection."""
    codings: tuple[bytes, ...] = ()
    """The transfer codings that are still on the body once it is out of its chunks."""


def framing_of(head: ResponseHead, method: str) -> Framing:
    """RFC 9112 section 6.3, except that a length which is no number counts as absent."""
    fields: dict[bytes, list[bytes]] = {name: [] for name in _FRAMING_FIELDS}
    for name, value in head.headers:
        if (tokens := fields.get(name.lower())) is not None:
            tokens.extend(token.strip() for token in value.lower().split(b","))

    options = fields[b"connection"]
    keep_alive = b"close" not in options and (
        head.protocol == "HTTP/1.1" or b"keep-alive" in options
    )
    hint = _KEEP_ALIVE.search(b",".join(fields[b"keep-alive"]))
    idle_limit = int(hint[1]) if hint else None
    lengths = {int(n) for n in fields[b"content-length"] if n.isdigit() and len(n) < 40}
    transfer = [token.partition(b";")[0].strip() for token in fields[b"transfer-encoding"]]
    chunked = b"chunked" in transfer
    codings = tuple(coding for coding in transfer if coding not in _NOT_COMPRESSION)

    if method == "HEAD":
        return Framing(0, False, keep_alive, idle_limit)
    if head.status in (204, 304):
        # A server that declares a body here may send it, and it would pass for the next response.
        return Framing(0, False, keep_alive and not chunked and not any(lengths), idle_limit)
    if chunked:
        return Framing(None, True, keep_alive, idle_limit, codings)
    if codings:
        return Framing(None, False, False, None, codings)
    if len(lengths) > 1:
        raise DownloadError(ErrorKind.MALFORMED, "the Content-Length headers disagree").error()
    if lengths:
        return Framing(lengths.pop(), False, keep_alive, idle_limit)
    return Framing(None, False, False, None)


def relabelled(head: ResponseHead, framing: Framing) -> ResponseHead:
    """The head with the body's transfer codings listed in Content-Encoding, after its own.

    Both headers name the same formats (RFC 9112 section 7.2). This way the body stays compressed
    until it is read, and the decoding middleware, `verify` and any WARC reader know how to undo it.
    """
    if not framing.codings:
        return head
    own = [value for name, value in head.headers if name.lower() == b"content-encoding"]
    own = [value for value in own if value.lower() not in _NOT_COMPRESSION]
    moved = [as_content_coding(coding.decode("latin-1")) for coding in framing.codings]
    outdated = (b"content-encoding", b"content-length")
    headers = [pair for pair in head.headers if pair[0].lower() not in outdated]
    headers.append((b"Content-Encoding", b", ".join([*own, *map(str.encode, moved)])))
    headers.append((b"Mannerly-Transfer-Encoding", b", ".join(framing.codings)))
    return replace(head, headers=headers)
