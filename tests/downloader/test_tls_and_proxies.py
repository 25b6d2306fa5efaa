"""Certificates are verified, and proxies carry requests without the site's name being resolved."""

import asyncio
import ssl
from datetime import UTC, datetime

import certifi
import pytest
import trustme
from cryptography import x509
from scrapy.core.downloader.handlers.http11 import TunnelError
from scrapy.utils.defer import deferred_f_from_coro_f

from crawler.downloader.errors import ErrorKind
from crawler.downloader.handler import add_intermediates
from crawler.downloader.wire import Wire
from tests.downloader.servers import OK, closed_port, page, then_close, tunnel_to, until

TRUSTED = trustme.CA()
CREDENTIALS = {"Proxy-Authorization": "Basic c2VjcmV0"}


@pytest.fixture(autouse=True)
def trust(monkeypatch):
    with TRUSTED.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        yield


def tls(*names, authority=TRUSTED, **options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names, **options).configure_cert(context)
    return context


@pytest.mark.parametrize(
    ("host", "indicated"),
    [("site.test", "site.test"), ("site.test.", "site.test"), ("127.0.0.1", None)],
)
@deferred_f_from_coro_f
async def test_a_trusted_certificate_is_accepted_and_its_connection_reused(net, host, indicated):
    context, asked = tls("site.test", "127.0.0.1"), []
    context.sni_callback = lambda _, name, __: asked.append(name)
    server = await net.serve(page(b"a" * 500_000), tls=context)
    for _ in range(2):
        response = await net.get(f"https://{host}:{server.port}/", Wire(("127.0.0.1",)))
        assert len(response.body) == 500_000
        assert response.certificate.dumpPEM()
    assert asked == [indicated]


@deferred_f_from_coro_f
async def test_an_authority_of_the_users_is_trusted_beside_the_public_ones(net):
    server = await net.serve(page(), tls=tls("127.0.0.1"))
    assert (await net.get(server.url)).body == b"hello"
    public = x509.load_pem_x509_certificates(certifi.contents().encode())
    assert all(add_intermediates(net.crawler, [root]) for root in public[:5] if is_valid(root))
    stranger = x509.load_pem_x509_certificate(trustme.CA().cert_pem.bytes())
    assert not add_intermediates(net.crawler, [stranger])


def is_valid(certificate):
    return certificate.not_valid_after_utc > datetime.now(UTC)


@pytest.mark.parametrize(
    ("name", "fits"),
    [("*.site.test", True), ("A.Site.test", True), ("*.test", False), ("*.a.site.test", False)],
)
@deferred_f_from_coro_f
async def test_a_wildcard_stands_for_one_label(net, name, fits):
    server = await net.serve(page(), tls=tls(name))
    url, wire = f"https://a.site.test:{server.port}/", Wire(("127.0.0.1",))
    if fits:
        assert (await net.get(url, wire)).body == b"hello"
    else:
        assert "another host" in (await net.download_error(url, wire)).reason


BAD = {
    "another name": (lambda: tls("other.test"), "another host"),
    "another address": (lambda: tls("127.0.0.2"), "another host"),
    "no host at all": (lambda: tls("someone@other.test"), "another host"),
    "a stranger": (lambda: tls("127.0.0.1", authority=trustme.CA()), "trusted authority"),
    "expired": (lambda: tls("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)), "expired"),
}


@pytest.mark.parametrize(("context", "words"), BAD.values(), ids=BAD)
@deferred_f_from_coro_f
async def test_a_bad_certificate_is_refused_before_anything_is_sent(net, context, words):
    server, wire = await net.serve(page(), tls=context()), Wire()
    download_error = await net.download_error(server.url, wire)
    assert (download_error.fault, wire.sent_at, server.requests) == (
        ErrorKind.CERTIFICATE,
        None,
        [],
    )
    assert words in download_error.reason


@deferred_f_from_coro_f
async def test_verification_can_be_turned_off(net):
    net.settings["DOWNLOAD_VERIFY_CERTIFICATES"] = False
    server = await net.serve(page(), tls=tls("other.test", authority=trustme.CA()))
    assert (await net.get(server.url)).body == b"hello"


@pytest.mark.parametrize("goodbye", [True, False])
@deferred_f_from_coro_f
async def test_a_body_may_end_with_the_connection_with_or_without_close_notify(net, goodbye):
    wire = Wire()

    async def answer(reader, writer):
        writer.write(OK + b"\r\nhello")
        await until(lambda: wire.head)
        (writer.close if goodbye else writer.transport.abort)()

    server = await net.serve(answer, tls=tls("127.0.0.1"))
    assert (await net.get(server.url, wire)).body == b"hello"


@pytest.mark.parametrize(
    ("greeting", "fault"), [(b"", ErrorKind.NO_CONNECTION), (page(), ErrorKind.DROPPED)]
)
@deferred_f_from_coro_f
async def test_a_handshake_that_hangs_or_fails_closes_its_socket(net, greeting, fault):
    net.settings["CONNECT_TIMEOUT"] = 0.3
    closed = asyncio.Event()

    async def no_tls(reader, writer):
        writer.write(greeting)
        await asyncio.gather(reader.read(), return_exceptions=True)
        writer.close()
        closed.set()

    async with await asyncio.start_server(no_tls, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        assert (await net.download_error(f"https://127.0.0.1:{port}/")).fault is fault
        await until(closed.is_set)


@pytest.mark.parametrize("secure", [False, True])
@deferred_f_from_coro_f
async def test_a_proxy_gets_the_whole_url_and_is_not_taken_for_the_site(net, secure):
    proxy, wire = await net.serve(page(), tls=tls("127.0.0.1") if secure else None), Wire()
    await net.get("http://site.test/a", wire, proxy=proxy.url, headers=CREDENTIALS)
    assert proxy.requests[0].startswith(b"GET http://site.test/a HTTP/1.1\r\nHost: site.test\r\n")
    assert b"c2VjcmV0" in proxy.requests[0]
    assert wire.head.address is None


@deferred_f_from_coro_f
async def test_a_tunnel_is_verified_and_reused_and_keeps_the_credentials_from_the_site(net):
    site = await net.serve(page(), tls=tls("site.test"))
    proxy = await net.serve(tunnel_to(site))
    for _ in range(2):
        response = await net.get("https://site.test/a", proxy=proxy.url, headers=CREDENTIALS)
        assert response.body == b"hello"
    assert proxy.requests == [
        b"CONNECT site.test:443 HTTP/1.1\r\nHost: site.test:443\r\n"
        b"Proxy-Authorization: Basic c2VjcmV0\r\n\r\n"
    ]
    assert site.requests == [b"GET /a HTTP/1.1\r\nHost: site.test\r\n\r\n"] * 2
    assert (
        await net.download_error("https://other.test/", proxy=proxy.url)
    ).fault is ErrorKind.CERTIFICATE


@pytest.mark.parametrize("answer", [b"HTTP/1.1 407 No\r\n\r\n", b"not a proxy", then_close(b"")])
@deferred_f_from_coro_f
async def test_a_refused_tunnel_is_the_proxys_fault(net, answer):
    proxy = await net.serve(answer)
    download_error = await net.download_error(
        "https://site.test/", proxy=proxy.url, raises=TunnelError
    )
    assert download_error.fault is ErrorKind.PROXY
    await proxy.hung_up_on()


@pytest.mark.parametrize("proxy", ["127.0.0.1:{}", "http://u:secret@no.test", "socks5://no.test:1"])
@deferred_f_from_coro_f
async def test_a_proxy_that_cannot_be_reached_is_the_proxys_fault(net, proxy):
    download_error = await net.download_error(
        "http://site.test/", proxy=proxy.format(closed_port())
    )
    assert download_error.fault is ErrorKind.PROXY
    assert "secret" not in download_error.reason


@deferred_f_from_coro_f
async def test_cancelling_while_a_tunnel_opens_closes_the_socket(net):
    proxy = await net.serve(b"")
    task = asyncio.create_task(net.get("https://site.test/", proxy=proxy.url))
    await until(lambda: proxy.requests)
    task.cancel()
    await proxy.hung_up_on()
