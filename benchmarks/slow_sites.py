"""Sites that take their time to answer, and some that limit our rate. They log every request."""

import asyncio
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

RETRY_AFTER = 3
_WINDOW, _MAX_IN_A_WINDOW = 5.0, 8


@dataclass(frozen=True)
class Hit:
    at: float
    status: int


@dataclass
class Site:
    pages: Mapping[str, str]
    latency: float
    limited: bool = False
    log: list[Hit] = field(default_factory=list)

    async def answer(self, path: str) -> bytes:
        now = time.monotonic()
        recent = sum(hit.status != 429 and now - hit.at < _WINDOW for hit in self.log)
        status = 200 if path in self.pages else 404
        if self.limited and recent >= _MAX_IN_A_WINDOW:
            status = 429
        self.log.append(Hit(now, status))
        body = self.pages[path].encode() if status == 200 else b""
        head = f"HTTP/1.1 {status} -\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n"
        head += f"Retry-After: {RETRY_AFTER}\r\n" if status == 429 else ""
        await asyncio.sleep(now + self.latency - time.monotonic())
        return f"{head}\r\n".encode() + body


@contextmanager
def serving(sites: Mapping[str, Site]) -> Iterator[list[str]]:
    """Each on its loopback address. Gives their URLs."""

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        site = sites[writer.get_extra_info("sockname")[0]]
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                writer.write(await site.answer(path))

    loop = asyncio.new_event_loop()
    listeners = [socket.create_server((address, 0)) for address in sites]
    servers = [loop.run_until_complete(asyncio.start_server(talk, sock=s)) for s in listeners]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield ["http://{}:{}/".format(*listener.getsockname()) for listener in listeners]
    finally:
        for server in servers:
            loop.call_soon_threadsafe(server.close)
