"""Sets up TLS sessions from Scrapy's settings, and says what is wrong with a certificate."""

from __future__ import annotations

import ipaddress
import os
import ssl
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import certifi
from cryptography import x509
from cryptography.x509.oid import AuthorityInformationAccessOID
from OpenSSL import SSL, crypto
from service_identity import VerificationError
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from zope.interface import implementer

from crawler.downloader.errors import DownloadError, ErrorKind
from crawler.scrapy_internals.http import is_scrapys_own, openssl_context
from crawler.urls.normalization import absolute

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

    def add_intermediates(self, chain: list[x509.Certificate]) -> bool:
        """Lets later handshakes use these, if they lead from the first to a root that is trusted.

        So a certificate that a site points to never becomes an authority by itself.
        """
        store = self._context.get_cert_store()
        assert store is not None
        first, *others = map(crypto.X509.from_cryptography, chain)
        try:
            verified = crypto.X509StoreContext(store, first, others).get_verified_chain()
        except crypto.X509StoreContextError:
            return False
        for certificate in verified[:-1]:
            store.add_cert(certificate)
        return True

    @cached_property
    def _context(self) -> SSL.Context:
        context: SSL.Context = openssl_context(self._factory)
        if os.environ.get("SSL_CERT_FILE"):
            # OpenSSL has read that file in place of the public roots.
            system = ssl.get_default_verify_paths()
            context.load_verify_locations(certifi.where(), system.openssl_capath)
            with suppress(SSL.Error):
                context.load_verify_locations(system.openssl_cafile)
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
            return self.creator.flaw
        if isinstance(error, VerificationError):
            return _WRONG_HOST
        if isinstance(error, SSL.Error) and "certificate verify failed" in str(error):
            return DownloadError(ErrorKind.CERTIFICATE, _UNTRUSTED)
        return DownloadError(ErrorKind.DROPPED, "the TLS handshake failed")


@implementer(IOpenSSLClientConnectionCreator)
class _TlsSession:
    def __init__(self, context: SSL.Context, host: str, verify: bool) -> None:
        self.flaw: DownloadError | None = None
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
            extensions = certificate.to_cryptography().extensions
            names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except x509.ExtensionNotFound:
            return _WRONG_HOST
        except Exception:  # cryptography rejects, in many ways, what OpenSSL lets through.
            return DownloadError(ErrorKind.CERTIFICATE, "the certificate's names cannot be checked")
        return None if _names_host(names, self._host) else _WRONG_HOST

    def _note_flaw(
        self, _: SSL.Connection, certificate: crypto.X509, code: int, __: int, ok: int
    ) -> bool:
        if not ok:
            self.flaw = DownloadError(ErrorKind.CERTIFICATE, _FLAWS.get(code, _UNTRUSTED))
            if code == _CODES.ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
                self.flaw = replace(
                    self.flaw, issuer_urls=issuer_urls(certificate.to_cryptography())
                )
        return bool(ok)


def issuer_urls(certificate: x509.Certificate) -> tuple[str, ...]:
    """Where the certificate says that its issuer's is to be had (RFC 5280 section 4.2.2.1)."""
    try:
        places = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
    except Exception:  # It is absent, or one of the extensions is malformed.
        return ()
    issuers = AuthorityInformationAccessOID.CA_ISSUERS
    values = (
        place.access_location.value for place in places.value if place.access_method == issuers
    )
    return tuple(url for value in values if (url := absolute(str(value))))


def _names_host(names: x509.SubjectAlternativeName, host: str) -> bool:
    """RFC 9525 section 6.3. A name that is not valid matches nothing, and spoils no other."""
    if _is_address(host):
        return ipaddress.ip_address(host) in names.get_values_for_type(x509.IPAddress)
    parent = host.lower().partition(".")[2]
    wanted = {host.lower(), f"*.{parent}"} if "." in parent else {host.lower()}
    given = names.get_values_for_type(x509.DNSName)
    return any(name.isascii() and name.lower() in wanted for name in given)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
