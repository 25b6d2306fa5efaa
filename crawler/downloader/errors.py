"""The ways a download can fail, and the Scrapy exceptions that carry them."""

from __future__ import annotations

import errno
import socket
from dataclasses import dataclass
from enum import StrEnum, auto

from scrapy.core.downloader.handlers.http11 import TunnelError
from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadCancelledError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
)

from crawler.rules.proxies.errors import Problem, ProxyError


class Fault(StrEnum):
    DNS = auto()
    DNS_TEMPORARY = auto()
    NO_ROUTE = auto()
    NO_CONNECTION = auto()
    LOCAL = auto()
    LAPSED = auto()
    PROXY = auto()
    BANNED = auto()
    """By the proxy's word."""
    CERTIFICATE = auto()
    TIMEOUT = auto()
    DROPPED = auto()
    MALFORMED = auto()
    CUT = auto()
    DRIPPING = auto()
    TOO_LARGE = auto()
    UNWANTED_TYPE = auto()


_EXCEPTIONS: dict[Fault, type[Exception]] = {
    Fault.DNS: CannotResolveHostError,
    Fault.DNS_TEMPORARY: CannotResolveHostError,
    Fault.NO_ROUTE: DownloadConnectionRefusedError,
    Fault.NO_CONNECTION: DownloadConnectionRefusedError,
    Fault.LOCAL: DownloadFailedError,
    Fault.LAPSED: DownloadCancelledError,
    Fault.PROXY: TunnelError,
    Fault.BANNED: TunnelError,
    Fault.CERTIFICATE: DownloadFailedError,
    Fault.TIMEOUT: DownloadTimeoutError,
    Fault.DROPPED: DownloadFailedError,
    Fault.MALFORMED: DownloadFailedError,
    Fault.CUT: ResponseDataLossError,
    Fault.DRIPPING: DownloadTimeoutError,
    Fault.TOO_LARGE: DownloadCancelledError,
    Fault.UNWANTED_TYPE: DownloadCancelledError,
}


@dataclass(frozen=True)
class Trouble:
    fault: Fault
    reason: str
    """A short plain phrase for a user, with no URL or secret in it."""
    of_proxy: ProxyError | None = None

    @classmethod
    def by_proxy(cls, error: ProxyError) -> Trouble:
        fault = Fault.BANNED if error.problem is Problem.BANNED else Fault.PROXY
        return cls(fault, error.reason, error)

    def __str__(self) -> str:
        return self.reason

    def error(self, kind: type[Exception] | None = None) -> Exception:
        """The exception that errbacks expect from Scrapy for this, with the trouble inside."""
        return (kind or _EXCEPTIONS[self.fault])(self)


_REFUSED = Trouble(Fault.NO_CONNECTION, "the connection was refused")
_NO_SUCH_NAME = Trouble(Fault.DNS, "the host name was not found")
_NO_FILES = Trouble(Fault.LOCAL, "this machine has too many open files")
_NO_MEMORY = Trouble(Fault.LOCAL, "this machine is out of memory for connections")
_NO_ADDRESS = Trouble(Fault.LOCAL, "this machine has no address or port to connect from")
_UNREACHABLE = Trouble(Fault.NO_CONNECTION, "the host is unreachable")

_BY_ERRNO: dict[int | None, Trouble] = {
    errno.ECONNREFUSED: _REFUSED,
    errno.EHOSTUNREACH: _UNREACHABLE,
    errno.EHOSTDOWN: _UNREACHABLE,
    errno.ETIMEDOUT: Trouble(Fault.NO_CONNECTION, "the connection attempt timed out"),
    errno.ECONNRESET: Trouble(Fault.DROPPED, "the connection was reset"),
    errno.ENETUNREACH: Trouble(Fault.NO_ROUTE, "the network is unreachable"),
    errno.ENETDOWN: Trouble(Fault.NO_ROUTE, "the network is down"),
    errno.EAFNOSUPPORT: Trouble(Fault.NO_ROUTE, "this machine cannot use that kind of address"),
    errno.EMFILE: _NO_FILES,
    errno.ENFILE: _NO_FILES,
    errno.ENOBUFS: _NO_MEMORY,
    errno.ENOMEM: _NO_MEMORY,
    errno.EADDRNOTAVAIL: _NO_ADDRESS,
    errno.EADDRINUSE: _NO_ADDRESS,
}

_BY_LOOKUP_CODE: dict[int | None, Trouble] = {
    socket.EAI_AGAIN: Trouble(Fault.DNS_TEMPORARY, "the name server gave no answer"),
    socket.EAI_MEMORY: _NO_MEMORY,
}

# For errors raised by a download handler of the user's own, which carry no trouble.
_BY_EXCEPTION: dict[type[Exception], Trouble] = {
    CannotResolveHostError: _NO_SUCH_NAME,
    DownloadConnectionRefusedError: _REFUSED,
    DownloadTimeoutError: Trouble(Fault.TIMEOUT, "no answer in time"),
    DownloadFailedError: Trouble(Fault.DROPPED, "the connection failed"),
    ResponseDataLossError: Trouble(Fault.CUT, "the body was cut short"),
    TunnelError: Trouble(Fault.PROXY, "the proxy refused the tunnel"),
}


def trouble_of_errno(number: int | None) -> Trouble | None:
    """What a socket call's error number means, if it is one that speaks of the network."""
    return _BY_ERRNO.get(number)


def trouble_of(error: BaseException) -> Trouble | None:
    """What went wrong on the wire, or None if this is not a transport error."""
    if error.args and isinstance(error.args[0], Trouble):
        return error.args[0]
    if isinstance(error, socket.gaierror):
        return _BY_LOOKUP_CODE.get(error.errno, _NO_SUCH_NAME)
    if isinstance(error, OSError):
        return trouble_of_errno(error.errno)
    return next((known for kind, known in _BY_EXCEPTION.items() if isinstance(error, kind)), None)
