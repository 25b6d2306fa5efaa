"""Loopback servers that say exactly the bytes they are told to, and note what they hear."""

import asyncio
import socket
from contextlib import suppress

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def page(body=b"hello", headers=b""):
    return OK + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body


def then_close(data):
    async def script(reader, writer):
        writer.write(data)
        writer.close()

    return script


def repeating(start, piece, *, gap=0.0, times=2000):
    async def script(reader, writer):
        writer.write(start)
        for _ in range(times):
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(gap)

    return script


def tunnel_to(server):
    """Acts as a proxy that takes every CONNECT to one server."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def script(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(server.host, server.port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    return script


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.005)


def closed_port():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


class Server:
    """Answers each request with the next script, and then with the last one again."""

    def __init__(self, scripts, host, tls):
        self.host = host
        self.requests = []
        self.peers = []
        self.writers = set()
        self._scripts = list(scripts)
        self._tls = tls
        self._tasks = set()

    async def start(self):
        self._server = await asyncio.start_server(self._serve, self.host, 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        host = f"[{self.host}]" if ":" in self.host else self.host
        self.url = f"{'https' if self._tls else 'http'}://{host}:{self.port}/"
        return self

    async def stop(self):
        self._server.close()
        for writer in self.writers:
            writer.transport.abort()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=5)

    async def hung_up_on(self):
        await until(lambda: self.peers and not self.writers)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        self.peers.append(writer.get_extra_info("peername")[0])
        self.writers.add(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            while not writer.is_closing():
                self.requests.append(await reader.readuntil(b"\r\n\r\n"))
                script = self._scripts.pop(0) if len(self._scripts) > 1 else self._scripts[0]
                if isinstance(script, bytes):
                    writer.write(script)
                else:
                    await script(reader, writer)
        writer.close()
        self.writers.discard(writer)
