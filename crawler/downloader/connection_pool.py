"""Keeps idle connections for reuse, under one cap for all hosts."""

from __future__ import annotations

import asyncio
import resource
from collections.abc import Callable
from dataclasses import dataclass

from crawler.downloader.connection import Connection
from crawler.downloader.route import Route

MAX_IDLE_CONNECTIONS = 640
MAX_IDLE_SECONDS = 60.0


def idle_cap(concurrent_requests: int) -> int:
    """Half of the file descriptors left over by requests and their name look-ups."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return MAX_IDLE_CONNECTIONS
    return max(4, min(MAX_IDLE_CONNECTIONS, (limit - 4 * concurrent_requests) // 2))


@dataclass(eq=False, slots=True)
class _Idle:
    """Listens to a connection that should have nothing to say."""

    route: Route
    connection: Connection
    expires: float
    drop: Callable[[_Idle], None]

    def received(self, data: bytes) -> None:
        self.drop(self)

    def closed(self, orderly: bool) -> None:
        self.drop(self)


class Pool:
    """The idle keep-alive connections of the download handler, by route."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._oldest_first: dict[_Idle, None] = {}
        self._by_route: dict[Route, list[_Idle]] = {}
        self._sweeper: asyncio.TimerHandle | None = None

    def take(self, route: Route, addresses: tuple[str, ...]) -> Connection | None:
        """A live connection on this route, and to one of these addresses if any are given."""
        while waiting := self._by_route.get(route):
            idle = waiting[-1]
            connection = idle.connection
            self._remove(idle)
            if (
                asyncio.get_running_loop().time() < idle.expires
                and (not addresses or connection.address in addresses)
                and connection.is_quiet()
            ):
                return connection
            connection.close()
        return None

    def put(self, route: Route, connection: Connection, server_limit: int | None) -> None:
        seconds = MAX_IDLE_SECONDS
        if server_limit is not None:
            # Stop short of the server's limit, or its close may cross our next request.
            seconds = min(seconds, max(server_limit - 1, server_limit / 2))
        loop = asyncio.get_running_loop()
        idle = connection.listener = _Idle(route, connection, loop.time() + seconds, self._drop)
        self._oldest_first[idle] = None
        self._by_route.setdefault(route, []).append(idle)
        if len(self._oldest_first) > self._cap:
            self._drop(next(iter(self._oldest_first)))
        if self._oldest_first and self._sweeper is None:
            self._sweeper = loop.call_later(MAX_IDLE_SECONDS / 4, self._sweep)

    def close(self) -> None:
        """Closes what is idle now, and whatever is handed back later."""
        self._cap = 0
        if self._sweeper:
            self._sweeper.cancel()
        for idle in list(self._oldest_first):
            self._drop(idle)

    def _sweep(self) -> None:
        loop = asyncio.get_running_loop()
        for idle in [idle for idle in self._oldest_first if idle.expires <= loop.time()]:
            self._drop(idle)
        self._sweeper = None
        if self._oldest_first:
            self._sweeper = loop.call_later(MAX_IDLE_SECONDS / 4, self._sweep)

    def _drop(self, idle: _Idle) -> None:
        self._remove(idle)
        idle.connection.close()

    def _remove(self, idle: _Idle) -> None:
        idle.connection.listener = None
        del self._oldest_first[idle]
        self._by_route[idle.route].remove(idle)
        if not self._by_route[idle.route]:
            del self._by_route[idle.route]
