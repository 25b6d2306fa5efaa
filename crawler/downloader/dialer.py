"""Opens a connection along a route: TCP, then a proxy's tunnel, then TLS."""

from __future__ import annotations

import asyncio
import time
from itertools import zip_longest
from typing import Any

from scrapy.exceptions import DownloadTimeoutError
from twisted.internet.error import ConnectBindError
from twisted.internet.protocol import ClientFactory
from twisted.python.failure import Failure

from crawler.downloader.connection import Connection
from crawler.downloader.dns import Resolver
from crawler.downloader.errors import (
    DownloadError,
    ErrorKind,
    download_error_of,
    download_error_of_errno,
)
from crawler.downloader.http_parser import HeadParser
from crawler.downloader.route import Origin, Route, tunnel_head
from crawler.downloader.tls import TlsPolicy
from crawler.downloader.wire import ResponseHead
from crawler.rules.proxies.errors import Leg, ProxyError, ProxyProblem, proxy_error

# Long enough for one lost SYN to be sent again.
_FAIR_ATTEMPT = 2.0


class Dialer:
    """Makes new connections for the download handler, to addresses that are resolved already."""

    def __init__(self, resolver: Resolver, tls: TlsPolicy, connect_timeout: float) -> None:
        self._resolver = resolver
        self._tls = tls
        self._connect_timeout = connect_timeout

    async def dial(self, route: Route, addresses: tuple[str, ...], timeout: float) -> Connection:
        """A connection ready for a request, within `timeout` for all the steps together."""
        try:
            async with asyncio.timeout(timeout):
                return await self._dial(route, addresses, min(timeout, self._connect_timeout))
        except TimeoutError:
            download_error = DownloadError(
                ErrorKind.NO_CONNECTION, f"no connection in {timeout:g} s"
            )
            raise download_error.error(DownloadTimeoutError) from None

    async def _dial(self, route: Route, addresses: tuple[str, ...], seconds: float) -> Connection:
        if route.proxy is None:
            return await self._reach(route.site, addresses, route.bind, seconds)
        try:
            connection = await self._reach(route.proxy, (), route.bind, seconds)
        except Exception as error:
            download_error = download_error_of(error)
            if download_error is None or download_error.fault is ErrorKind.LOCAL:
                raise
            gone = ProxyError(ProxyProblem.UNREACHABLE, f"cannot reach the proxy: {download_error}")
            raise DownloadError.by_proxy(gone).error(type(error)) from None
        if route.tunnelled:
            await self._secure(connection, route.site, seconds, tunnel_head(route))
        return connection

    async def _reach(
        self,
        origin: Origin,
        addresses: tuple[str, ...],
        bind: tuple[str, int] | None,
        seconds: float,
    ) -> Connection:
        addresses = addresses or await self._resolver.resolve(origin.host)
        try:
            connection = await _connect_to_any(addresses, origin.port, bind, seconds)
            if origin.secure:
                await self._secure(connection, origin, seconds)
        except BaseException:
            self._resolver.forget(origin.host)
            raise
        return connection

    async def _secure(
        self, connection: Connection, origin: Origin, seconds: float, tunnel: bytes = b""
    ) -> None:
        try:
            async with asyncio.timeout(seconds):
                if tunnel:
                    await _Tunnel(connection).open(tunnel)
                await connection.start_tls(self._tls.handshake(origin.host, origin.port))
        except BaseException as error:
            connection.abort()
            if isinstance(error, TimeoutError):
                download_error = DownloadError(
                    ErrorKind.NO_CONNECTION, f"no secure connection in {seconds:g} s"
                )
                raise download_error.error(DownloadTimeoutError) from None
            raise


async def _connect_to_any(
    addresses: tuple[str, ...], port: int, bind: tuple[str, int] | None, seconds: float
) -> Connection:
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    timed_out = DownloadError(ErrorKind.NO_CONNECTION, f"no connection in {seconds:g} s")
    errors: list[DownloadError] = []
    for address in _alternating(addresses):
        left = deadline - clock()
        share = max(left / (len(addresses) - len(errors)), min(_FAIR_ATTEMPT, left / 2))
        try:
            result = await _Attempt(address).connect(port, bind, share)
        except TimeoutError:
            result = timed_out
        if isinstance(result, Connection):
            return result
        errors.append(result)
        if clock() >= deadline:
            break
    # On a machine with no IPv6, what the IPv4 address did says more than the missing route.
    download_error = min(
        errors, key=lambda e: (e.fault is ErrorKind.NO_ROUTE, e.fault is ErrorKind.LOCAL)
    )
    raise download_error.error(DownloadTimeoutError if download_error is timed_out else None)


def _alternating(addresses: tuple[str, ...]) -> list[str]:
    """RFC 8305 section 4: one broken address family must not use up all the time."""
    first = [a for a in addresses if (":" in a) == (":" in addresses[0])]
    other = [a for a in addresses if a not in first]
    return [a for pair in zip_longest(first, other) for a in pair if a]


class _Attempt(ClientFactory):
    noisy = False

    def __init__(self, address: str) -> None:
        self._connection = Connection(address)
        self._ended: asyncio.Future[DownloadError | None] = (
            asyncio.get_running_loop().create_future()
        )

    async def connect(
        self, port: int, bind: tuple[str, int] | None, seconds: float
    ) -> Connection | DownloadError:
        from twisted.internet import reactor

        connect: Any = reactor.connectTCP
        connector = connect(self._connection.address, port, self, None, bind)
        try:
            async with asyncio.timeout(seconds):
                return await self._ended or self._connection
        except BaseException:
            if connector.state == "connecting":
                connector.stopConnecting()
            self._connection.abort()
            raise

    def buildProtocol(self, addr: object) -> Connection:
        self._end(None)
        return self._connection

    def clientConnectionFailed(self, connector: object, reason: Failure) -> None:
        download_error = download_error_of_errno(getattr(reason.value, "osError", None))
        if download_error is None and isinstance(reason.value, ConnectBindError):
            download_error = DownloadError(ErrorKind.LOCAL, "the bind address cannot be used")
        self._end(
            download_error
            or DownloadError(ErrorKind.NO_CONNECTION, "the connection could not be made")
        )

    def _end(self, download_error: DownloadError | None) -> None:
        if not self._ended.done():
            self._ended.set_result(download_error)


class _Tunnel:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._parser = HeadParser(None)
        self._answer: asyncio.Future[ResponseHead | None] = (
            asyncio.get_running_loop().create_future()
        )

    async def open(self, head: bytes) -> None:
        answer = None
        if self._connection.open:
            self._connection.listener = self
            self._connection.write(head)
            answer = await self._answer
        if answer is None:
            raise DownloadError(
                ErrorKind.PROXY, "the proxy gave no HTTP answer for the tunnel"
            ).error()
        if refusal := proxy_error(Leg.CONNECT, answer.status, answer.headers, time.time()):
            raise DownloadError.by_proxy(refusal).error()

    def received(self, data: bytes) -> None:
        try:
            parsed = self._parser.feed(data)
        except Exception:
            self._end(None)
        else:
            if parsed:
                self._end(parsed[0])

    def closed(self, orderly: bool) -> None:
        self._end(None)

    def _end(self, answer: ResponseHead | None) -> None:
        self._connection.listener = None
        if not self._answer.done():
            self._answer.set_result(answer)
