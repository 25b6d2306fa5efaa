"""Host names to addresses, so that look-ups which hang never hold up the rest."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from crawler.downloader.errors import DownloadError, ErrorKind, download_error_of

_Answer = tuple[str, ...] | DownloadError

_LOOPBACK = ("127.0.0.1", "::1")

# A thread inside getaddrinfo cannot be stopped and holds a socket, so those that have timed out
# need a bound of their own.
_THREADS_PER_CAPACITY = 3

_NO_THREAD = DownloadError(ErrorKind.LOCAL, "too many name look-ups are hanging")
_NOT_FOUND = DownloadError(ErrorKind.DNS, "the host name was not found")


class Resolver:
    """Runs `capacity` look-ups at once. Each has `timeout` seconds from when its turn comes."""

    def __init__(
        self,
        timeout: float,
        cache_size: int,
        ttl: float = 300.0,
        capacity: int = 128,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._timeout = timeout
        self._cache_size = cache_size
        self._ttl = ttl
        self._capacity = capacity
        self._clock = clock
        self._cache: OrderedDict[str, tuple[float, tuple[str, ...]]] = OrderedDict()
        self._awaited: dict[str, asyncio.Future[_Answer]] = {}
        self._queued: OrderedDict[str, None] = OrderedDict()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._in_thread: set[str] = set()

    async def resolve(self, host: str) -> tuple[str, ...]:
        """The host's addresses, at least one, in the order that the system prefers."""
        name = host.lower()
        if known := self._cached(name) or _self_evident(name):
            return known
        awaited = self._awaited.get(name)
        if awaited is None:
            awaited = self._awaited[name] = asyncio.get_running_loop().create_future()
            self._queued[name] = None
            self._start_queued()
        # One caller giving up must not cancel the look-up for the others.
        answer = await asyncio.shield(awaited)
        if isinstance(answer, DownloadError):
            raise answer.error()
        return answer

    def forget(self, host: str) -> None:
        """For a host that could not be reached: it may have moved."""
        self._cache.pop(host.lower(), None)

    def _cached(self, name: str) -> tuple[str, ...]:
        if name not in self._cache:
            return ()
        expires, addresses = self._cache[name]
        if self._clock() >= expires:
            del self._cache[name]
            return ()
        self._cache.move_to_end(name)
        return addresses

    def _start_queued(self) -> None:
        loop = asyncio.get_running_loop()
        while self._queued and len(self._timers) < self._capacity:
            name, _ = self._queued.popitem(last=False)
            if name in self._in_thread or self._start_thread(name, loop):
                self._timers[name] = loop.call_later(self._timeout, self._time_out, name)
            else:
                self._awaited.pop(name).set_result(_NO_THREAD)

    def _start_thread(self, name: str, loop: asyncio.AbstractEventLoop) -> bool:
        def look_up() -> None:
            answer = _ask_system(name)
            with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
                loop.call_soon_threadsafe(self._answered, name, answer)

        if len(self._in_thread) >= self._capacity * _THREADS_PER_CAPACITY:
            return False
        try:
            threading.Thread(target=look_up, name="dns", daemon=True).start()
        except RuntimeError:
            return False
        self._in_thread.add(name)
        return True

    def _answered(self, name: str, answer: _Answer) -> None:
        self._in_thread.discard(name)
        if not isinstance(answer, DownloadError):
            self._cache[name] = (self._clock() + self._ttl, answer)
            if len(self._cache) > self._cache_size:
                self._cache.popitem(last=False)
        self._settle(name, answer)

    def _time_out(self, name: str) -> None:
        reason = f"the name server gave no answer in {self._timeout:g} s"
        self._settle(name, DownloadError(ErrorKind.DNS_TEMPORARY, reason))

    def _settle(self, name: str, answer: _Answer) -> None:
        self._queued.pop(name, None)
        if timer := self._timers.pop(name, None):
            timer.cancel()
        if awaited := self._awaited.pop(name, None):
            awaited.set_result(answer)
        self._start_queued()


@lru_cache(maxsize=4096)
def _self_evident(name: str) -> tuple[str, ...]:
    # RFC 6761 section 6.3. The system cannot be asked first: it would pass the name on to DNS.
    if name.removesuffix(".").rpartition(".")[2] == "localhost":
        return _LOOPBACK
    try:
        return (str(ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))),)
    except ValueError:
        return ()


def _ask_system(name: str) -> _Answer:
    try:
        found = socket.getaddrinfo(name, 0, socket.AF_UNSPEC, socket.SOCK_STREAM)
    except Exception as error:  # An empty or overlong label raises UnicodeError, for one.
        return download_error_of(error) or _NOT_FOUND
    return tuple(dict.fromkeys(str(entry[4][0]) for entry in found)) or _NOT_FOUND
