"""A small loopback HTTP/1.1 server that answers as it is told and logs what it was asked."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from email.utils import formatdate
from http.client import HTTPException, parse_headers, responses
from io import BufferedReader
from typing import Self
from urllib.parse import urlsplit

from crawler.demo.arrivals import Arrivals, stamp_arrivals

# Bodies go out in pieces, so that the log shows how far a client read before it hung up.
_PIECE = 64 * 1024
_MAX_LINE = 64 * 1024
_BODILESS = (204, 304)


@dataclass(frozen=True)
class Reply:
    """One answer, sent after `delay` seconds. A header set to None is left out.

    A `raw` body, or an iterator of chunks, is the whole answer, status line and all: it is
    written straight to the socket, which is then closed.
    """

    body: str | bytes | Iterator[bytes] = b""
    status: int = 200
    headers: Mapping[str, str | None] = field(default_factory=dict)
    delay: float = 0
    raw: bool = False


@dataclass
class Hit:
    """One request: logged on arrival, and filled in as it is answered."""

    arrived: float
    method: str
    host: str
    path: str
    headers: Message
    body: bytes = b""
    # None until the answer is known, and for a raw one.
    status: int | None = None
    # Stamped just before the last write, so that it is never later than the client's next move.
    finished: float = 0
    # Bytes of body, or of the whole answer if it is raw.
    sent: int = 0


# Bare bytes or chunks stand for a raw reply.
Answer = Callable[[Hit], Reply | bytes | Iterator[bytes]]


class Server:
    """Serves `answer` inside a `with` block, one thread a connection."""

    def __init__(self, answer: Answer, address: str = "127.0.0.1", port: int = 0) -> None:
        self.answer = answer
        self.address = address
        self.port = port
        self.log: list[Hit] = []
        self._stopping = threading.Event()
        self._connections: set[socket.socket] = set()

    @property
    def url(self) -> str:
        """The origin, with no trailing slash."""
        return f"http://{self.address}:{self.port}"

    @property
    def paths(self) -> list[str]:
        """What was asked for, in order of arrival."""
        return [hit.path for hit in self.log]

    def hits(self, path: str) -> list[Hit]:
        return [hit for hit in self.log if hit.path == path]

    def __enter__(self) -> Self:
        self._listener = socket.create_server((self.address, self.port), backlog=4096)
        stamp_arrivals(self._listener)
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._stopping.is_set():
            return
        self._stopping.set()
        # Closing a listener does not wake accept() on every system; a last caller does.
        with suppress(OSError):
            socket.create_connection((self.address, self.port), timeout=1).close()
        self._acceptor.join(timeout=1)
        self._listener.close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._stopping.is_set():
            with suppress(ConnectionError):
                connection, _ = self._listener.accept()
                self._connections.add(connection)
                threading.Thread(target=self._converse, args=(connection,), daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        # Clients hang up at any moment, and that is theirs to decide.
        with (
            connection,
            BufferedReader(Arrivals(connection)) as stream,
            suppress(OSError, HTTPException),
        ):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while hit := _read_request(stream):
                self.log.append(hit)
                if not self._respond(connection, hit):
                    break
        self._connections.discard(connection)

    def _respond(self, connection: socket.socket, hit: Hit) -> bool:
        """Answers one request, and says whether the connection can take another."""
        reply = self.answer(hit)
        if not isinstance(reply, Reply):
            reply = Reply(reply, raw=True)
        if self._stopping.wait(reply.delay):
            return False
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        if reply.raw or not isinstance(body, bytes):
            self._send(connection, hit, b"", _pieces(body) if isinstance(body, bytes) else body)
            return False
        hit.status = reply.status
        head = _head(reply, len(body))
        if hit.method == "HEAD" or reply.status in _BODILESS:
            body = b""
        self._send(connection, hit, head, _pieces(body))
        return hit.headers.get("Connection", "").lower() != "close"

    def _send(
        self, connection: socket.socket, hit: Hit, head: bytes, chunks: Iterator[bytes]
    ) -> None:
        for chunk in chunks:
            if self._stopping.is_set():
                return
            hit.finished = time.time()
            hit.sent += len(chunk)
            connection.sendall(head + chunk)
            head = b""


def _read_request(stream: "BufferedReader[Arrivals]") -> Hit | None:
    """The next request, or None if the client has gone or does not speak HTTP."""
    words = stream.readline(_MAX_LINE).decode("latin-1").split()
    arrived = stream.raw.latest
    if len(words) != 3 or not words[2].startswith("HTTP/"):
        return None
    method, path, _ = words
    headers = parse_headers(stream)
    authority = headers.get("Host", "")
    if path.startswith("http://"):
        # RFC 9112 section 3.2.2: a request to a proxy names the whole URL.
        authority, _, rest = path.removeprefix("http://").partition("/")
        path = f"/{rest}"
    body = stream.read(int(headers.get("Content-Length", 0)))
    return Hit(arrived, method, urlsplit(f"//{authority}").hostname or "", path, headers, body)


def _head(reply: Reply, length: int) -> bytes:
    usual = {"Date": formatdate(usegmt=True)}
    if reply.status not in _BODILESS:
        usual |= {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(length)}
    given = {name.lower() for name in reply.headers}
    headers = {k: v for k, v in usual.items() if k.lower() not in given} | dict(reply.headers)
    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Unknown')}"]
    lines += [f"{name}: {value}" for name, value in headers.items() if value is not None]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _pieces(body: bytes) -> Iterator[bytes]:
    """At least one piece, since the head goes out with the first."""
    return (body[start : start + _PIECE] for start in range(0, len(body) or 1, _PIECE))
