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

from crawler.rules.proxies.errors import ProxyError, ProxyProblem


class ErrorKind(StrEnum):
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


_EXCEPTIONS: dict[ErrorKind, type[Exception]] = {
    ErrorKind.DNS: CannotResolveHostError,
    ErrorKind.DNS_TEMPORARY: CannotResolveHostError,
    ErrorKind.NO_ROUTE: DownloadConnectionRefusedError,
    ErrorKind.NO_CONNECTION: DownloadConnectionRefusedError,
    ErrorKind.LOCAL: DownloadFailedError,
    ErrorKind.LAPSED: DownloadCancelledError,
    ErrorKind.PROXY: TunnelError,
    ErrorKind.BANNED: TunnelError,
    ErrorKind.CERTIFICATE: DownloadFailedError,
    ErrorKind.TIMEOUT: DownloadTimeoutError,
    ErrorKind.DROPPED: DownloadFailedError,
    ErrorKind.MALFORMED: DownloadFailedError,
    ErrorKind.CUT: ResponseDataLossError,
    ErrorKind.DRIPPING: DownloadTimeoutError,
    ErrorKind.TOO_LARGE: DownloadCancelledError,
    ErrorKind.UNWANTED_TYPE: DownloadCancelledError,
}


@dataclass(frozen=True)
class DownloadError:
    fault: ErrorKind
    reason: str
    """A short plain phrase for a user, with no URL or secret in it."""
    of_proxy: ProxyError | None = None
    issuer_urls: tuple[str, ...] = ()
    """Where to get the certificate that is missing from the server's chain."""

    @classmethod
    def by_proxy(cls, error: ProxyError) -> DownloadError:
        fault = ErrorKind.BANNED if error.problem is ProxyProblem.BANNED else ErrorKind.PROXY
        return cls(fault, error.reason, error)

    def __str__(self) -> str:
        return self.reason

    def error(self, kind: type[Exception] | None = None) -> Exception:
        """The exception that errbacks expect from Scrapy, with the DownloadError inside."""
        return (kind or _EXCEPTIONS[self.fault])(self)


_REFUSED = DownloadError(ErrorKind.NO_CONNECTION, "the connection was refused")
_NO_SUCH_NAME = DownloadError(ErrorKind.DNS, "the host name was not found")
_NO_FILES = DownloadError(ErrorKind.LOCAL, "this machine has too many open files")
_NO_MEMORY = DownloadError(ErrorKind.LOCAL, "this machine is out of memory for connections")
_NO_ADDRESS = DownloadError(ErrorKind.LOCAL, "this machine has no address or port to connect from")
_UNREACHABLE = DownloadError(ErrorKind.NO_CONNECTION, "the host is unreachable")

_BY_ERRNO: dict[int | None, DownloadError] = {
    errno.ECONNREFUSED: _REFUSED,
    errno.EHOSTUNREACH: _UNREACHABLE,
    errno.EHOSTDOWN: _UNREACHABLE,
    errno.ETIMEDOUT: DownloadError(ErrorKind.NO_CONNECTION, "the connection attempt timed out"),
    errno.ECONNRESET: DownloadError(ErrorKind.DROPPED, "the connection was reset"),
    errno.ENETUNREACH: DownloadError(ErrorKind.NO_ROUTE, "the network is unreachable"),
    errno.ENETDOWN: DownloadError(ErrorKind.NO_ROUTE, "the network is down"),
    errno.EAFNOSUPPORT: DownloadError(
        ErrorKind.NO_ROUTE, "this machine cannot use that kind of address"
    ),
    errno.EMFILE: _NO_FILES,
    errno.ENFILE: _NO_FILES,
    errno.ENOBUFS: _NO_MEMORY,
    errno.ENOMEM: _NO_MEMORY,
    errno.EADDRNOTAVAIL: _NO_ADDRESS,
    errno.EADDRINUSE: _NO_ADDRESS,
}

_BY_LOOKUP_CODE: dict[int | None, DownloadError] = {
    socket.EAI_AGAIN: DownloadError(ErrorKind.DNS_TEMPORARY, "the name server gave no answer"),
    socket.EAI_MEMORY: _NO_MEMORY,
}

# For errors raised by a download handler of the user's own, which carry no DownloadError.
_BY_EXCEPTION: dict[type[Exception], DownloadError] = {
    CannotResolveHostError: _NO_SUCH_NAME,
    DownloadConnectionRefusedError: _REFUSED,
    DownloadTimeoutError: DownloadError(ErrorKind.TIMEOUT, "no answer in time"),
    DownloadFailedError: DownloadError(ErrorKind.DROPPED, "the connection failed"),
    ResponseDataLossError: DownloadError(ErrorKind.CUT, "the body was cut short"),
    TunnelError: DownloadError(ErrorKind.PROXY, "the proxy refused the tunnel"),
}


def download_error_of_errno(number: int | None) -> DownloadError | None:
    """What a socket call's error number means, if it is one that speaks of the network."""
    return _BY_ERRNO.get(number)


def download_error_of(error: BaseException) -> DownloadError | None:
    """What went wrong on the wire, or None if this is not a transport error."""
    if error.args and isinstance(error.args[0], DownloadError):
        return error.args[0]
    if isinstance(error, socket.gaierror):
        return _BY_LOOKUP_CODE.get(error.errno, _NO_SUCH_NAME)
    if isinstance(error, OSError):
        return download_error_of_errno(error.errno)
    return next((known for kind, known in _BY_EXCEPTION.items() if isinstance(error, kind)), None)
