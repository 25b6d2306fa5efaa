"""One socket, with or without TLS, that passes what it reads to whoever is using it."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
import struct
from typing import Any
from typing import Protocol as Interface

from OpenSSL import SSL
from twisted.internet.error import ConnectionDone
from twisted.internet.interfaces import IHandshakeListener
from twisted.internet.protocol import Factory, Protocol, connectionDone
from twisted.internet.ssl import Certificate
from twisted.protocols.tls import TLSMemoryBIOFactory, TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from zope.interface import implementer

from crawler.downloader.tls import Handshake

# In Linux's `struct tcp_info`: the milliseconds since data was last sent, and last received.
_TCP_TIMES = struct.Struct("44xI4xI")


class Listener(Interface):
    def received(self, data: bytes) -> None: ...

    def closed(self, orderly: bool) -> None:
        """The connection has ended: by the peer's choice, or else by a reset or a TLS error."""


class Connection(Protocol):
    def __init__(self, address: str) -> None:
        self.address = address
        self.ip_address = ipaddress.ip_address(address)
        self.certificate: Certificate | None = None
        self.listener: Listener | None = None
        self.open = False
        self._tcp: Any = None
        self._tls: Any = None
        self._plaintext: _Plaintext | None = None

    async def start_tls(self, handshake: Handshake) -> None:
        if not self.open:
            raise handshake.download_error(None).error()
        plaintext = self._plaintext = _Plaintext(self)
        factory = TLSMemoryBIOFactory(handshake.creator, True, Factory())  # type: ignore[arg-type]
        self._tls = TLSMemoryBIOProtocol(factory, plaintext)
        self._tls.makeConnection(self._tcp)
        if not await plaintext.shaken:
            raise handshake.download_error(plaintext.error).error()
        if objection := handshake.objection(plaintext.certificate):
            raise objection.error()
        if plaintext.certificate is not None:
            self.certificate = Certificate(plaintext.certificate)

    @property
    def tls_session(self) -> SSL.Connection | None:
        return self._tls.getHandle() if self._tls else None

    def write(self, data: bytes) -> None:
        if self._tls is None and not self.is_sending():
            # Twisted would wait for the reactor's next round, which a large page can put off.
            sent = self._tcp.writeSomeData(data)
            data = data[sent:] if isinstance(sent, int) else data
        (self._tls or self._tcp).write(data)

    def ages(self) -> tuple[float, float]:
        """The seconds since the system last sent data and last received some; 0 if unknown."""
        try:
            handle = self._tcp.getHandle()
            info = handle.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_TIMES.size)
            sent, received = _TCP_TIMES.unpack(info)
        except (AttributeError, OSError, struct.error):
            return 0.0, 0.0
        return sent / 1000, received / 1000

    def pause(self) -> None:
        self._tcp.pauseProducing()

    def resume(self) -> None:
        self._tcp.resumeProducing()

    def is_sending(self) -> bool:
        return bool(self._tcp.dataBuffer or self._tcp._tempDataLen)

    def is_quiet(self) -> bool:
        """Whether it is open with nothing to read, even what the reactor has not yet seen."""
        if not self.open or self._tcp.disconnecting:
            return False
        try:
            self._tcp.getHandle().recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        """Says goodbye, without waiting for the peer to say it back."""
        self.listener = None
        if self.open:
            self.open = False
            if self._tls:
                self._tls.loseConnection()
            self._tcp.loseConnection()

    def abort(self) -> None:
        """Closes the socket whatever is still unsent or unread."""
        self.listener = None
        if self.open:
            self.open = False
            self._tcp.abortConnection()

    def deliver(self, data: bytes) -> None:
        if self.listener:
            self.listener.received(data)
        else:
            self.abort()

    def connectionMade(self) -> None:
        self.open = True
        self._tcp = self.transport
        self._tcp.setTcpNoDelay(True)

    def dataReceived(self, data: bytes) -> None:
        if self._tls:
            self._tls.dataReceived(data)
        else:
            self.deliver(data)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.open = False
        # Many servers end TLS with no close_notify, so it is TCP that tells an end from a cut.
        orderly = isinstance(reason.value, ConnectionDone)
        if self._plaintext and self._tls:
            self._tls.connectionLost(reason)
            orderly = orderly and not isinstance(self._plaintext.error, SSL.Error)
            self._tls = self._plaintext = None
        listener, self.listener = self.listener, None
        if listener:
            listener.closed(orderly)


@implementer(IHandshakeListener)
class _Plaintext(Protocol):
    """The inner side of Twisted's TLS layer."""

    def __init__(self, connection: Connection) -> None:
        self.shaken: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.certificate: Any = None
        self.error: BaseException | None = None
        self._connection = connection

    def handshakeCompleted(self) -> None:
        layer: Any = self.transport
        self.certificate = layer.getPeerCertificate()
        if not self.shaken.done():
            self.shaken.set_result(True)

    def dataReceived(self, data: bytes) -> None:
        self._connection.deliver(data)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.error = reason.value
        if not self.shaken.done():
            self.shaken.set_result(False)
