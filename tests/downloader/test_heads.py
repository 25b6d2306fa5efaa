"""Heads that browsers accept are kept, and the rest fail with a reason."""

import pytest
from scrapy.exceptions import DownloadFailedError
from scrapy.http import HtmlResponse
from scrapy.utils.defer import deferred_f_from_coro_f

from crawler.downloader.body import BodyReader
from crawler.downloader.errors import DownloadError, ErrorKind
from crawler.downloader.http_parser import HeadParser, framing_of
from crawler.downloader.wire import ResponseHead, Wire
from tests.downloader.servers import CHUNKED, OK, page, repeating, then_close

REST = b"Content-Length: 5\r\n\r\nhello"
CHUNKS = b"\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"

KEPT = {
    "a long line": page(headers=b"X: " + b"a" * 250_000 + b"\r\n"),
    "many lines": page(headers=b"X: a\r\n" * 5000),
    "invalid names": page(headers=b"Bad Name: 1\r\n\xff: 2\r\n: 3\r\n"),
    "no colon": page(headers=b"nonsense\r\n"),
    "bare LF": b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
    "a fold with nothing before it": page(headers=b" x\r\n"),
    "NUL and non-ASCII": page(headers=b"X: a\0\xff\r\n"),
    "equal lengths": page(headers=b"Content-Length: 5, 5\r\n"),
    "a junk length": OK + b"Content-Length: five\r\n\r\nhello",
    "a negative length": OK + b"Content-Length: -1\r\n\r\nhello",
    "a length of endless digits": OK + b"Content-Length: " + b"9" * 5000 + b"\r\n\r\nhello",
    "no phrase": b"HTTP/1.1 200\r\n" + REST,
    "no headers": b"HTTP/1.0 200 OK\r\n\r\nhello",
    "a lower-case protocol": b"http/1.1  200 ok\r\n" + REST,
    "blank lines and a BOM first": b"\r\n\r\n\xef\xbb\xbf" + page(),
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + page(),
    "odd case in the coding": OK + b"transfer-encoding: ChUnKeD" + CHUNKS,
    "chunked twice": OK + b"Transfer-Encoding: chunked, chunked" + CHUNKS,
    "chunks and a length": OK + b"Content-Length: 1\r\nTransfer-Encoding: chunked" + CHUNKS,
    "the identity coding": page(headers=b"Transfer-Encoding: identity\r\n"),
    "extensions and trailers": CHUNKED + b"5 ;a=b\nhello\n0\r\nX: 1\r\n\r\n",
    "bytes past the length": page() + b"surplus",
}


@pytest.mark.parametrize("answer", KEPT.values(), ids=KEPT)
@deferred_f_from_coro_f
async def test_a_page_that_a_browser_shows_is_kept(net, answer):
    server = await net.serve(then_close(answer))
    response = await net.get(server.url)
    assert (response.status, response.body) == (200, b"hello")


@pytest.mark.parametrize("answer", KEPT.values(), ids=KEPT)
def test_a_page_reads_the_same_a_byte_at_a_time(answer):
    parser, body = HeadParser(None), None
    for at in range(len(answer)):
        if body is None and (parsed := parser.feed(answer[at : at + 1])):
            body = BodyReader(
                framing_of(parsed[0], "GET"), 0, DownloadError(ErrorKind.TOO_LARGE, "")
            )
        elif body and not body.complete:
            body.feed(answer[at : at + 1])
    assert body.take() == b"hello"


MALFORMED = {
    "another protocol": b"SSH-2.0-OpenSSH_9.2\r\n",
    "a word": then_close(b"no"),
    "no status": b"HTTP/1.1 OK\r\n\r\n",
    "lengths that disagree": page(headers=b"Content-Length: 4\r\n"),
    "an endless line": repeating(OK + b"X: ", b"a" * 10_000),
    "endless lines": repeating(OK, b"X: a\r\n" * 2000),
    "endless blank lines": repeating(b"", b"\r\n" * 50),
    "endless interim responses": repeating(b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
}


@pytest.mark.parametrize("script", MALFORMED.values(), ids=MALFORMED)
@deferred_f_from_coro_f
async def test_what_is_not_a_usable_head_is_malformed(net, script):
    server = await net.serve(script)
    assert (
        await net.download_error(server.url, raises=DownloadFailedError)
    ).fault is ErrorKind.MALFORMED
    await server.hung_up_on()


@pytest.mark.parametrize("answer", [b"", b"HTT", OK + b"X: 1\r\n"])
@deferred_f_from_coro_f
async def test_a_close_before_the_whole_head_is_a_drop(net, answer):
    server = await net.serve(then_close(answer))
    assert (await net.download_error(server.url)).fault is ErrorKind.DROPPED


@deferred_f_from_coro_f
async def test_the_wire_has_the_head_as_it_came(net):
    fields = b"x-b: 1\r\n\t2\r\nBad Name: 0\r\nX-A : a\0b\r\nx-b: 3\r\nTransfer-Encoding: chunked"
    server = await net.serve(b"HTTP/1.1 404 Not here\r\n" + fields + CHUNKS)
    wire = Wire()
    response = await net.get(server.url, wire)
    headers = [(b"x-b", b"1 2"), (b"X-A", b"a b"), (b"x-b", b"3")]
    headers.append((b"Transfer-Encoding", b"chunked"))
    assert wire.head == ResponseHead("HTTP/1.1", 404, b"Not here", headers, "127.0.0.1")
    assert dict(response.headers.items()) == {b"X-B": [b"1 2", b"3"], b"X-A": [b"a b"]}


@deferred_f_from_coro_f
async def test_a_file_name_that_scrapy_cannot_read_does_not_lose_the_page(net):
    fields = b'Content-Type: \xff\r\nContent-Disposition: inline; filename="//[a"\r\n'
    server = await net.serve(page(b"<html>hello", fields))
    assert isinstance(await net.get(server.url), HtmlResponse)
