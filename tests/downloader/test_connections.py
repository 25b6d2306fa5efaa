"""Where connections go, what is sent on them, and when they are reused and closed."""

import asyncio
import errno
import os
import socket
import time
from contextlib import ExitStack

import pytest
from scrapy import Request
from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadTimeoutError,
)
from scrapy.utils.defer import deferred_f_from_coro_f

from crawler.downloader.connection_pool import idle_cap
from crawler.downloader.errors import ErrorKind, download_error_of
from crawler.downloader.handler import BoundedHandler
from crawler.downloader.wire import Wire
from tests.downloader.servers import OK, closed_port, page, then_close, until


@pytest.fixture
def jam():
    """Makes a port that ignores connection attempts, because its backlog is full."""
    with ExitStack() as stack:

        def jam(host="127.0.0.1", port=0):
            address = stack.enter_context(socket.create_server((host, port), backlog=0))
            stack.enter_context(socket.create_connection(address.getsockname()))
            return address.getsockname()[1]

        yield jam


def open_files():
    return len(os.listdir("/dev/fd"))  # noqa: PTH208


@deferred_f_from_coro_f
async def test_a_request_is_sent_as_written_and_answered_as_scrapy_would(net):
    async def echo(reader, writer):
        writer.write(page(await reader.readexactly(3)))

    server = await net.serve(echo)
    headers = {"X-A": "1\r\nX-B: 2", "Proxy-Authorization": "secret", "Content-Length": "9"}
    request = Request(f"{server.url}a%26?b#c", method="POST", body=b"abc", headers=headers)
    response = await net.handler.download_request(request)
    assert server.requests == [
        b"POST /a%%26?b HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n" % server.port
        + b"X-A: 1  X-B: 2\r\nContent-Length: 3\r\n\r\n"
    ]
    assert (response.url, response.body) == (f"{server.url}a%26?b", b"abc")
    assert (response.protocol, str(response.ip_address)) == ("HTTP/1.1", "127.0.0.1")
    assert request.meta["download_latency"] >= 0


@deferred_f_from_coro_f
async def test_vetted_addresses_are_tried_in_turn_with_no_look_up(net, jam):
    net.settings["CONNECT_TIMEOUT"] = 0.8
    server = await net.serve(page())
    jam("127.9.9.3", server.port)
    wire, before = Wire(addresses=("127.9.9.2", "127.9.9.3", "127.0.0.1")), time.time()
    await net.get(f"http://site.test:{server.port}/", wire)
    assert wire.head.address == "127.0.0.1"
    assert before + 0.3 < wire.sent_at <= time.time()


@deferred_f_from_coro_f
async def test_an_ipv6_address_is_reached(net):
    try:
        server = await net.serve(page(), host="::1")
    except OSError:
        pytest.skip("no IPv6 loopback here")
    assert str((await net.get(server.url)).ip_address) == "::1"
    assert b"Host: [::1]:" in server.requests[0]


@deferred_f_from_coro_f
async def test_without_addresses_the_name_is_looked_up(net, names):
    names["site.test"] = ["127.0.0.1"]
    server = await net.serve(page())
    assert (await net.get(f"http://site.test:{server.port}/")).body == b"hello"
    download_error = await net.download_error("http://other.test/", raises=CannotResolveHostError)
    assert download_error.fault is ErrorKind.DNS


@deferred_f_from_coro_f
async def test_a_refused_connection_sends_nothing(net):
    wire, url = Wire(), f"http://127.0.0.1:{closed_port()}/"
    download_error = await net.download_error(url, wire, raises=DownloadConnectionRefusedError)
    assert (download_error.fault, wire.sent_at) == (ErrorKind.NO_CONNECTION, None)


@pytest.mark.parametrize(
    ("number", "fault"),
    [
        (errno.ENETUNREACH, ErrorKind.NO_ROUTE),
        (errno.EHOSTUNREACH, ErrorKind.NO_CONNECTION),
        (errno.EADDRNOTAVAIL, ErrorKind.LOCAL),
    ],
)
@deferred_f_from_coro_f
async def test_the_systems_reason_for_a_failed_connection_is_kept(net, monkeypatch, number, fault):
    monkeypatch.setattr(socket.socket, "connect_ex", lambda *_: number)
    assert (await net.download_error(f"http://127.0.0.1:{closed_port()}/")).fault is fault


@deferred_f_from_coro_f
async def test_running_out_of_files_is_our_own_trouble(net, monkeypatch):
    def exhausted(_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr("twisted.internet.tcp.Client.createInternetSocket", exhausted)
    assert (await net.download_error(f"http://127.0.0.1:{closed_port()}/")).fault is ErrorKind.LOCAL


@pytest.mark.parametrize("error", [ValueError("x"), OSError(errno.ENOSPC, "full"), KeyError()])
def test_other_errors_are_no_trouble_of_the_transport(error):
    assert download_error_of(error) is None


@deferred_f_from_coro_f
async def test_a_connection_attempt_that_times_out_or_is_cancelled_leaves_no_socket(net, jam):
    net.settings["CONNECT_TIMEOUT"] = 0.2
    url = f"http://127.0.0.1:{jam()}/"
    before = open_files()
    assert (
        await net.download_error(url, raises=DownloadTimeoutError)
    ).fault is ErrorKind.NO_CONNECTION
    for parse_slots in range(1, 6):
        task = asyncio.create_task(net.get(url))
        for _ in range(parse_slots):
            await asyncio.sleep(0)
        task.cancel()
    await until(lambda: open_files() <= before)


@deferred_f_from_coro_f
async def test_a_server_that_never_answers_times_out_and_is_hung_up_on(net):
    server = await net.serve(b"")
    download_error = await net.download_error(
        server.url, download_timeout=0.3, raises=DownloadTimeoutError
    )
    assert download_error.fault is ErrorKind.TIMEOUT
    await server.hung_up_on()


@pytest.mark.parametrize("answer", [b"", OK, OK + b"\r\nhel"])
@deferred_f_from_coro_f
async def test_cancelling_a_download_closes_its_socket(net, answer):
    server = await net.serve(answer)
    task = asyncio.create_task(net.get(server.url))
    await until(lambda: server.requests)
    task.cancel()
    await server.hung_up_on()
    assert task.cancelled()


@deferred_f_from_coro_f
async def test_a_connection_is_reused_only_from_and_to_the_same_address(net):
    server = await net.serve(page())
    await net.get(server.url)
    await net.get(server.url)
    await net.get(server.url, bindaddress="127.0.0.5")
    assert server.peers == ["127.0.0.1", "127.0.0.5"]
    download_error = await net.download_error(server.url, Wire(addresses=("127.0.0.2",)))
    assert download_error.fault is ErrorKind.NO_CONNECTION


@pytest.mark.parametrize(
    "answer",
    [
        page(headers=b"Connection: Close\r\n"),
        page(headers=b"Keep-Alive: timeout=0\r\n"),
        page().replace(b"1.1", b"1.0"),
        page() + page(b"wrong"),
        then_close(page()),
    ],
    ids=["close", "no idle time", "HTTP/1.0", "surplus", "closed unannounced"],
)
@deferred_f_from_coro_f
async def test_a_connection_that_is_spent_is_not_reused(net, answer):
    server = await net.serve(answer)
    assert [(await net.get(server.url)).body for _ in range(2)] == [b"hello"] * 2
    assert len(server.peers) == 2


@deferred_f_from_coro_f
async def test_a_request_dropped_on_a_reused_connection_is_not_sent_again(net):
    server, wire = await net.serve(page(), then_close(b""), page()), Wire()
    await net.get(server.url)
    assert (await net.download_error(server.url, wire)).fault is ErrorKind.DROPPED
    assert len(server.requests) == 2


@deferred_f_from_coro_f
async def test_the_least_recently_used_connection_goes_first_whichever_handler_has_it(
    net, monkeypatch
):
    monkeypatch.setattr("crawler.downloader.connection_pool.MAX_IDLE_CONNECTIONS", 4)
    servers = [await net.serve(page()) for _ in range(5)]
    for server in [*servers[:4], servers[0]]:
        await net.get(server.url)
    await BoundedHandler.from_crawler(net.crawler).download_request(Request(servers[4].url))
    await servers[1].hung_up_on()
    assert [len(server.writers) for server in servers] == [1, 0, 1, 1, 1]


@deferred_f_from_coro_f
async def test_an_idle_connection_is_closed_in_the_end(net, monkeypatch):
    monkeypatch.setattr("crawler.downloader.connection_pool.MAX_IDLE_SECONDS", 0.1)
    server = await net.serve(page())
    await net.get(server.url)
    await server.hung_up_on()


@pytest.mark.parametrize(("files", "cap"), [(256, 4), (768, 128), (1024, 256), (65536, 640)])
def test_the_idle_cap_follows_the_limit_on_open_files(monkeypatch, files, cap):
    monkeypatch.setattr("resource.getrlimit", lambda _: (files, files))
    assert idle_cap(128) == cap
