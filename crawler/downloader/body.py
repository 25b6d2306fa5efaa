"""Takes a body out of its framing and holds it, up to a limit."""

from __future__ import annotations

import re
from io import BytesIO

from crawler.downloader.errors import DownloadError
from crawler.downloader.http_parser import Framing

_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,32})[ \t]*(?:;.*)?\r?")
_MAX_CHUNK_LINE = 16 * 1024


class BodyReader:
    """Raises `too_large` as soon as the body is known to be over `limit` (0 for none)."""

    def __init__(self, framing: Framing, limit: int, too_large: DownloadError) -> None:
        self.framing = framing
        self.size = 0
        self.complete = framing.length == 0
        self.broken = False
        """The chunks stopped making sense."""
        self.surplus = False
        """The stream did not stop exactly where the body did, so it cannot carry another."""
        self._limit = limit
        self._too_large = too_large
        # BytesIO grows in place and gives its buffer away; joining a list would need it twice.
        self._held = BytesIO()
        self._line = b""
        self._chunk_left = 0
        self._after_chunk = False
        self._check(framing.length or 0)

    def feed(self, data: bytes) -> bytes:
        """Takes bytes from the connection, and returns those that belong to the body."""
        length = self.framing.length
        if self.framing.chunked:
            data = self._unchunk(data)
        elif length is not None and self.size + len(data) >= length:
            self.complete = True
            self.surplus = self.size + len(data) > length
            data = data[: length - self.size]
        self.size += len(data)
        self._check(self.size)
        self._held.write(data)
        return data

    def take(self) -> bytes:
        """Hands over what has arrived. It can be had only once."""
        body = self._held.getvalue()
        self.discard()
        return body

    def discard(self) -> None:
        """Frees the bytes now, since a traceback may keep this object for a long time."""
        self._held.close()

    def _check(self, size: int) -> None:
        if self._limit and size > self._limit:
            raise self._too_large.error()

    def _unchunk(self, data: bytes) -> bytes:
        data, self._line = self._line + data, b""
        pieces = []
        at = 0
        while at < len(data) and not self.complete and not self.broken:
            if self._chunk_left:
                pieces.append(data[at : at + self._chunk_left])
                at += len(pieces[-1])
                self._chunk_left -= len(pieces[-1])
            elif (end := data.find(b"\n", at)) >= 0:
                self._read_line(data[at:end])
                at = end + 1
            else:
                self._line = data[at:]
                self.broken = len(self._line) > _MAX_CHUNK_LINE
                break
        if self.complete:
            # The body is whole at the last chunk. Trailers are not worth waiting for.
            self.surplus = data[at:] != b"\r\n"
        return b"".join(pieces)

    def _read_line(self, line: bytes) -> None:
        if self._after_chunk:
            self._after_chunk = False
            self.broken = line not in (b"", b"\r")
        elif size := _CHUNK_SIZE.fullmatch(line):
            self._chunk_left = int(size[1], 16)
            self._after_chunk = True
            self.complete = self._chunk_left == 0
        else:
            self.broken = True
