"""Bodies are bounded in size, in time and in the memory that they hold together."""

import asyncio
import socket
import struct

import pytest
from scrapy import signals
from scrapy.exceptions import (
    DownloadCancelledError,
    DownloadTimeoutError,
    ResponseDataLossError,
    StopDownload,
)
from scrapy.utils.defer import deferred_f_from_coro_f

from crawler.downloader.errors import ErrorKind
from crawler.downloader.memory_budget import SMALL_BODY, MemoryBudget
from crawler.downloader.wire import Wire
from tests.downloader.servers import CHUNKED, OK, page, repeating, then_close, until

VIDEO = b"Content-Type: Video/MP4; x=1\r\n"
MIB = 1024 * 1024


@pytest.mark.parametrize(
    "script",
    [
        OK + b"Content-Length: 1001\r\n\r\n",
        repeating(OK + b"\r\n", b"a" * 100),
        repeating(CHUNKED, b"5\r\nhello\r\n"),
    ],
    ids=["declared", "endless", "endless chunks"],
)
@deferred_f_from_coro_f
async def test_a_body_over_the_limit_is_abandoned_and_its_head_kept(net, script):
    net.settings["DOWNLOAD_MAXSIZE"] = 1000
    server, wire = await net.serve(script), Wire()
    download_error = await net.download_error(server.url, wire, raises=DownloadCancelledError)
    assert (download_error.fault, wire.head.status) == (ErrorKind.TOO_LARGE, 200)
    await server.hung_up_on()


@deferred_f_from_coro_f
async def test_a_request_may_set_its_own_limit(net):
    net.settings["DOWNLOAD_MAXSIZE"] = 1
    server = await net.serve(page())
    assert (await net.get(server.url, download_maxsize=5)).body == b"hello"
    assert (await net.get(server.url, download_maxsize=0)).body == b"hello"


@pytest.mark.parametrize(
    "script",
    [
        OK + VIDEO + b"Content-Length: 999999999999\r\n\r\n",
        repeating(OK + VIDEO + b"\r\n", b"a" * 50_000),
    ],
    ids=["declared", "as it arrives"],
)
@deferred_f_from_coro_f
async def test_a_large_file_of_an_unwanted_type_is_abandoned(net, script):
    server, asked = await net.serve(script), []
    assert (
        await net.download_error(server.url, Wire(wants=asked.append))
    ).fault is ErrorKind.UNWANTED_TYPE
    assert asked == ["video/mp4"]


@deferred_f_from_coro_f
async def test_small_files_and_error_pages_are_read_whatever_their_type(net):
    error = page(b"a" * MIB, VIDEO).replace(b"200", b"503", 1)
    server = await net.serve(page(b"a" * SMALL_BODY, VIDEO), error)
    for size in (SMALL_BODY, MIB):
        assert len((await net.get(server.url, Wire(wants=lambda _: False))).body) == size


CUT = {
    "short of its length": then_close(OK + b"Content-Length: 9\r\n\r\nhello"),
    "inside a chunk": then_close(CHUNKED + b"9\r\nhello"),
    "no last chunk": then_close(CHUNKED + b"5\r\nhello\r\n"),
    "a junk chunk size": CHUNKED + b"5\r\nhello\r\n-1\r\n",
    "an overlong chunk": CHUNKED + b"5\r\nhello there\r\n",
    "an endless chunk line": repeating(CHUNKED + b"5\r\nhello\r\n1;", b"a" * 1000),
}


@pytest.mark.parametrize("script", CUT.values(), ids=CUT)
@deferred_f_from_coro_f
async def test_a_cut_body_fails_unless_the_request_accepts_loss(net, script):
    server, wire = await net.serve(script), Wire()
    download_error = await net.download_error(server.url, wire, raises=ResponseDataLossError)
    assert (download_error.fault, wire.partial) == (ErrorKind.CUT, b"hello")
    response = await net.get(server.url, download_fail_on_dataloss=False)
    assert (response.body, response.flags) == (b"hello", ["dataloss"])


@deferred_f_from_coro_f
async def test_a_reset_is_not_the_end_of_a_body_with_no_length(net):
    wire = Wire()

    async def reset(reader, writer):
        writer.write(OK + b"\r\nhello")
        await until(lambda: wire.head)
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        writer.transport.abort()

    server = await net.serve(reset)
    assert (await net.download_error(server.url, wire)).fault is ErrorKind.CUT


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
@pytest.mark.parametrize("field", [b"Content-Length: 99999999999", b"Transfer-Encoding: chunked"])
@deferred_f_from_coro_f
async def test_some_responses_have_no_body_whatever_they_declare(net, method, status, field):
    server = await net.serve(b"HTTP/1.1 %d X\r\n%b\r\n\r\n" % (status, field))
    assert (await net.get(server.url, method=method)).body == b""


@pytest.mark.parametrize(
    ("settings", "piece"), [({"DRIP_WINDOW": 0.1}, b"a"), ({"DOWNLOAD_TIMEOUT": 0.4}, b"a" * 2000)]
)
@deferred_f_from_coro_f
async def test_a_body_that_is_too_slow_or_outlasts_the_timeout_is_dripping(net, settings, piece):
    net.settings.update(settings)
    server = await net.serve(repeating(OK + b"\r\n", piece, gap=0.02))
    assert (
        await net.download_error(server.url, raises=DownloadTimeoutError)
    ).fault is ErrorKind.DRIPPING
    await server.hung_up_on()


@deferred_f_from_coro_f
async def test_a_late_head_and_a_steady_body_are_not_dripping(net):
    async def slowly(reader, writer):
        await asyncio.sleep(0.3)
        await repeating(OK + b"\r\n", b"a" * 2000, gap=0.02, times=20)(reader, writer)
        writer.close()

    net.settings["DRIP_WINDOW"] = 0.2
    server = await net.serve(slowly)
    assert len((await net.get(server.url)).body) == 40_000


@pytest.mark.parametrize(
    ("signal", "body"), [(signals.headers_received, b""), (signals.bytes_received, b"hello")]
)
@pytest.mark.parametrize("fail", [False, True])
@deferred_f_from_coro_f
async def test_a_signal_handler_can_stop_a_download(net, signal, body, fail):
    def stop():
        raise StopDownload(fail=fail)

    net.crawler.signals.connect(stop, signal)
    server = await net.serve(OK + b"Content-Length: 99\r\n\r\nhello")
    (result,) = await asyncio.gather(net.get(server.url), return_exceptions=True)
    response = result.response if fail else result
    assert (response.body, response.flags) == (body, ["download_stopped"])
    await server.hung_up_on()


@deferred_f_from_coro_f
async def test_a_body_paused_for_memory_is_not_blamed_and_holds_up_no_small_page(net, monkeypatch):
    monkeypatch.setattr("crawler.downloader.handler.BODY_BUDGET", 1)
    arrived = []

    def count(data):
        arrived.append(len(data))

    net.crawler.signals.connect(count, signals.bytes_received)
    stalled = await net.serve(page(b"a" * MIB)[:-1])
    others = await net.serve(page(b"b" * 2 * MIB), page())
    leader = asyncio.create_task(net.get(stalled.url))
    await until(lambda: sum(arrived) == MIB - 1)
    waiting = asyncio.create_task(net.get(others.url, download_timeout=0.7))
    await asyncio.sleep(0.8)
    assert (await net.get(others.url)).body == b"hello"
    assert not waiting.done()
    assert sum(arrived) < MIB + 2 * SMALL_BODY
    leader.cancel()
    assert (await waiting).body == b"b" * 2 * MIB


class Reader:
    paused = False

    def pause(self):
        self.paused = True

    def resume(self):
        self.paused = False


def test_one_huge_body_alone_pauses_nobody():
    budget, huge, medium = MemoryBudget(10 * MIB), Reader(), Reader()
    budget.hold(huge, 60 * MIB)
    budget.hold(medium, MIB)
    assert (huge.paused, medium.paused) == (False, False)


def test_over_the_budget_readers_go_on_one_at_a_time_largest_first():
    budget, readers = MemoryBudget(MIB), [Reader(), Reader(), Reader()]
    for reader, size in zip(readers, (2, 3, 4), strict=True):
        budget.hold(reader, size * MIB)
    assert [reader.paused for reader in readers] == [False, True, True]
    budget.release(readers[0])
    assert [reader.paused for reader in readers[1:]] == [True, False]
    budget.release(readers[2])
    assert not readers[1].paused
