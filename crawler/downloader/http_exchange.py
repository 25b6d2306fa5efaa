"""One request and its response on one connection, within limits of time and size."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from twisted.web.iweb import UNKNOWN_LENGTH

from crawler.downloader.body import BodyReader
from crawler.downloader.connection import Connection
from crawler.downloader.errors import DownloadError, ErrorKind
from crawler.downloader.http_parser import Framing, HeadParser, framing_of, relabelled
from crawler.downloader.memory_budget import SMALL_BODY, MemoryBudget
from crawler.downloader.timeouts import Watchdog
from crawler.downloader.wire import ResponseHead, Wire
from crawler.rules.proxies.errors import Leg, proxy_error
from crawler.rules.text_types import meant_type
from crawler.scrapy_internals.http import check_stop_download

# These describe the connection, and Scrapy keeps them out of a response's headers.
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-connection te trailers transfer-encoding upgrade".split()
)

# The system's own times may be off by this much.
_TICK = 0.011


@dataclass(frozen=True, slots=True)
class DownloadLimits:
    started: float
    """By the event loop's clock."""
    timeout: float
    drip_window: float
    max_size: int
    fail_on_dataloss: bool


class HttpExchange:
    """Sends one request on a connection, and reads its response within `DownloadLimits`."""

    def __init__(
        self,
        crawler: Crawler,
        request: Request,
        wire: Wire,
        connection: Connection,
        limits: DownloadLimits,
        budget: MemoryBudget,
        leg: Leg | None,
    ) -> None:
        """`leg` is None where there is no proxy."""
        self.reusable: Framing | None = None
        """The response's framing, if it left the connection fit for another request."""
        self._crawler = crawler
        self._request = request
        self._wire = wire
        self._connection = connection
        self._limits = limits
        self._budget = budget
        self._leg = leg
        self._parser = HeadParser(None if leg else connection.address)
        self._headers = Headers()
        self._body: BodyReader | None = None
        self._flags: list[str] = []
        self._written_at = limits.started
        self._stop: StopDownload | None = None
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._watchdog = Watchdog(limits.started, limits.timeout, limits.drip_window, self._fail)

    async def run(self, request_head: bytes) -> Response:
        """Sends the request once. Unless `reusable` is then set, the connection is closed."""
        try:
            if self._wire.may_send is not None and not self._wire.may_send():
                self._fail(DownloadError(ErrorKind.LAPSED, "the lease ran out before it was sent"))
            elif self._connection.open:
                self._connection.listener = self
                self._written_at = self._ended.get_loop().time()
                try:
                    self._connection.write(request_head + self._request.body)
                finally:
                    # Taken afterwards, so that a hold-up cannot shorten the host's next gap.
                    self._wire.sent_at = time.time()
            else:
                self.closed(orderly=False)
            await self._ended
            return self._response()
        except BaseException:
            self.reusable = None
            self._connection.abort()
            raise
        finally:
            self._let_go()
            if self._body:
                self._body.discard()

    def received(self, data: bytes) -> None:
        if self._ended.done():  # Cancelled, and `run` has yet to hear of it.
            return
        try:
            self._read(data)
        except Exception as error:
            self._end(error)

    def closed(self, orderly: bool) -> None:
        if self._ended.done():
            return
        if self._body is None:
            self._fail(self._parser.error_at_close())
        elif (length := self._body.framing.length) is not None:
            self._cut(self._body, f"the body ended at {self._body.size:,} of {length:,} bytes")
        elif self._body.framing.chunked or not orderly:
            self._cut(self._body, f"the body was cut short at {self._body.size:,} bytes")
        else:
            # Scrapy's flag for a body whose end cannot be told from a cut.
            self._flags.append("partial")
            self._end()

    def pause(self) -> None:
        self._connection.pause()
        self._watchdog.pause()

    def resume(self) -> None:
        self._connection.resume()
        self._watchdog.resume()

    def _read(self, data: bytes) -> None:
        if self._body is None:
            if (parsed := self._parser.feed(data)) is None:
                return
            head, data = parsed
            self._body = self._begin_body(head)
        body = self._body
        if body is not None and (piece := body.feed(data)):
            self._watchdog.count(len(piece))
            self._stop = check_stop_download(
                signals.bytes_received, self._crawler, self._request, data=piece
            )
        if body is None or self._stop:
            self._connection.abort()
            self._end()
        elif body.broken:
            self._cut(body, f"the body's chunks broke off at {body.size:,} bytes")
        elif body.complete:
            self._finish(body)
        else:
            self._budget.hold(self, body.size)

    def _begin_body(self, head: ResponseHead) -> BodyReader | None:
        """None if a signal handler stopped the download."""
        request = self._request
        if self._leg and (error := proxy_error(self._leg, head.status, head.headers, time.time())):
            raise DownloadError.by_proxy(error).error()
        self._wire.head = head
        request.meta["download_latency"] = self._latency()
        framing = framing_of(head, request.method)
        self._wire.head = head = relabelled(head, framing)
        self._headers.update(field for field in head.headers if field[0].lower() not in _HOP_BY_HOP)
        if request.method != "HEAD":
            self._headers.pop(b"Content-Length", None)
            if framing.length is not None:
                self._headers[b"Content-Length"] = framing.length
        self._stop = check_stop_download(
            signals.headers_received,
            self._crawler,
            request,
            headers=self._headers,
            body_length=UNKNOWN_LENGTH if framing.length is None else framing.length,
        )
        if self._stop:
            return None
        self._watchdog.body_began()
        return BodyReader(framing, *self._size_limit(head))

    def _latency(self) -> float:
        """From the request to its answer, less any time in which this process held up either."""
        now, waited = time.time(), self._ended.get_loop().time() - self._written_at
        if waited <= _TICK:
            return waited
        since_sent, unread = self._connection.ages()
        if 0 < since_sent < waited - _TICK:
            # The host's next turn counts from when it really left, too.
            self._wire.sent_at = max(self._wire.sent_at or 0.0, now - since_sent)
            waited = since_sent
        return max(waited - unread, 0.0) if unread > _TICK else waited

    def _size_limit(self, head: ResponseHead) -> tuple[int, DownloadError]:
        limit = self._limits.max_size
        if self._wire.wants and head.status < 300 and not 0 < limit < SMALL_BODY:
            declared = self._headers.get(b"Content-Type") or b""
            media_type = declared.partition(b";")[0].strip().decode("latin-1").lower()
            if not self._wire.wants(meant_type(media_type, self._request.url)):
                reason = "a large file of a type that is not wanted"
                return SMALL_BODY, DownloadError(ErrorKind.UNWANTED_TYPE, reason)
        return limit, DownloadError(
            ErrorKind.TOO_LARGE, f"the body is over the limit of {limit:,} bytes"
        )

    def _finish(self, body: BodyReader) -> None:
        if body.surplus or self._connection.is_sending():
            self._connection.abort()
        elif body.framing.keep_alive and self._request.headers.get(b"Connection") != b"close":
            self.reusable = body.framing
            # TLS can deliver the end of a body after the budget has paused the socket.
            self._connection.resume()
        else:
            self._connection.close()
        self._end()

    def _cut(self, body: BodyReader, reason: str) -> None:
        if self._limits.fail_on_dataloss:
            self._wire.partial = body.take()
            self._fail(DownloadError(ErrorKind.CUT, reason))
        else:
            self._flags.append("dataloss")
            self._connection.abort()
            self._end()

    def _fail(self, download_error: DownloadError) -> None:
        self._end(download_error.error())

    def _end(self, error: Exception | None = None) -> None:
        self._let_go()
        if self._ended.done():
            return
        if error is None:
            self._ended.set_result(None)
        else:
            self._connection.abort()
            self._ended.set_exception(error)

    def _let_go(self) -> None:
        self._connection.listener = None
        self._watchdog.stop()
        self._budget.release(self)

    def _response(self) -> Response:
        head = self._wire.head
        assert head is not None
        url = self._request.url.partition("#")[0]
        body = self._body.take() if self._body else b""
        response = response_class(self._headers, url, body)(
            url=url,
            status=head.status,
            headers=self._headers,
            body=body,
            flags=[*self._flags, "download_stopped"] if self._stop else self._flags,
            certificate=self._connection.certificate,
            ip_address=self._connection.ip_address,
            protocol=head.protocol,
        )
        if self._stop and self._stop.fail:
            self._stop.response = response
            raise self._stop
        return response


def response_class(headers: Headers, url: str, body: bytes) -> type[Response]:
    try:
        return responsetypes.from_args(headers=headers, url=url, body=body)
    except Exception:
        # The file name in Content-Disposition is parsed as a URL, which can fail.
        without = Headers({n: v for n, v in headers.items() if n != b"Content-Disposition"})
        return responsetypes.from_args(headers=without, body=body)
