"""Sets up TLS sessions from Scrapy's settings, and says what is wrong with a certificate."""

from __future__ import annotations

import ipaddress
from functools import cached_property
from typing import Any

from OpenSSL import SSL, crypto
from service_identity import CertificateError, VerificationError
from service_identity.cryptography import (
    verify_certificate_hostname,
    verify_certificate_ip_address,
)
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from zope.interface import implementer

from crawler.downloader.errors import DownloadError, ErrorKind
from crawler.scrapy_internals.http import is_scrapys_own, openssl_context

_CODES = SSL.X509VerificationCodes
_FLAWS = {
    _CODES.ERR_CERT_HAS_EXPIRED: "the certificate has expired",
    _CODES.ERR_CERT_NOT_YET_VALID: "the certificate is not valid yet",
    _CODES.ERR_DEPTH_ZERO_SELF_SIGNED_CERT: "the certificate is self-signed",
}
_UNTRUSTED = "the certificate is not from a trusted authority"
_WRONG_HOST = DownloadError(ErrorKind.CERTIFICATE, "the certificate is for another host")


class TlsPolicy:
    """Gives every session one shared context.

    Scrapy builds a context per connection, which reads all the trusted authorities each time.
    """

    def __init__(self, factory: Any, verify: bool) -> None:
        self._factory = factory
        self._verify = verify

    def handshake(self, host: str, port: int) -> Handshake:
        host = host.removesuffix(".")
        if is_scrapys_own(self._factory):
            return Handshake(_TlsSession(self._context, host, self._verify))
        return Handshake(self._factory.creatorForNetloc(host.encode("ascii"), port))

    @cached_property
    def _context(self) -> SSL.Context:
        context: SSL.Context = openssl_context(self._factory)
        return context


class Handshake:
    """One attempt at TLS: what Twisted needs to start it, and what to make of how it ended."""

    def __init__(self, creator: Any) -> None:
        self.creator = creator

    def objection(self, certificate: crypto.X509 | None) -> DownloadError | None:
        """Why a session that OpenSSL accepted must not be used, if there is a reason."""
        return (
            self.creator.check_host(certificate) if isinstance(self.creator, _TlsSession) else None
        )

    def download_error(self, error: BaseException | None) -> DownloadError:
        """Why the handshake failed."""
        if isinstance(self.creator, _TlsSession) and self.creator.flaw:
            return DownloadError(ErrorKind.CERTIFICATE, self.creator.flaw)
        if isinstance(error, VerificationError):
            return _WRONG_HOST
        if isinstance(error, SSL.Error) and "certificate verify failed" in str(error):
            return DownloadError(ErrorKind.CERTIFICATE, _UNTRUSTED)
        return DownloadError(ErrorKind.DROPPED, "the TLS handshake failed")


@implementer(IOpenSSLClientConnectionCreator)
class _TlsSession:
    def __init__(self, context: SSL.Context, host: str, verify: bool) -> None:
        self.flaw: str | None = None
        self._context = context
        self._host = host
        self._verify = verify

    def clientConnectionForTLS(self, tlsProtocol: object) -> SSL.Connection:
        connection = SSL.Connection(self._context)
        if not _is_address(self._host):  # RFC 6066 section 3 allows only names.
            connection.set_tlsext_host_name(self._host.encode("ascii"))
        if self._verify:
            connection.set_verify(SSL.VERIFY_PEER, self._note_flaw)
        else:
            connection.set_verify(SSL.VERIFY_NONE)
        return connection

    def check_host(self, certificate: crypto.X509 | None) -> DownloadError | None:
        if not self._verify:
            return None
        if certificate is None:
            return DownloadError(ErrorKind.CERTIFICATE, "the server sent no certificate")
        try:
            if _is_address(self._host):
                verify_certificate_ip_address(certificate.to_cryptography(), self._host)
            else:
                verify_certificate_hostname(certificate.to_cryptography(), self._host)
        except (CertificateError, VerificationError):
            return _WRONG_HOST
        except Exception:  # cryptography rejects, in many ways, what OpenSSL lets through.
            return DownloadError(ErrorKind.CERTIFICATE, "the certificate's names cannot be checked")
        return None

    def _note_flaw(self, _: SSL.Connection, __: crypto.X509, code: int, ___: int, ok: int) -> bool:
        if not ok:
            self.flaw = _FLAWS.get(code, _UNTRUSTED)
        return bool(ok)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
