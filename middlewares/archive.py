"""Captures every exchange as it was received, whether or not it will parse."""

import time

from scrapy import Request
from scrapy.http import Headers, Response

from crawler.base.meta import WIRE
from crawler.downloader.errors import ErrorKind, download_error_of
from crawler.downloader.wire import ResponseHead
from crawler.frontier.download import Receipt
from crawler.frontier.visit import Visit
from crawler.middlewares.base import Middleware
from crawler.scrapy_internals.http import fields_of
from crawler.store.archive.warc import Capture, Received, SentRequest, new_record_id

# The values of WARC-Truncated (WARC 1.1 section 5.15).
_TRUNCATED = {
    ErrorKind.TOO_LARGE: "length",
    ErrorKind.DRIPPING: "time",
    ErrorKind.CUT: "disconnect",
}


class ArchiveMiddleware(Middleware):
    """Turns each exchange into a WARC capture and a receipt on the visit's `Download`.

    It is the first to see a response, so the body is still as the site sent it. A failed download
    is noted as a `DownloadError`, for the throttle and the retries. Nothing is written here: the
    capture is stored by the page's commit.
    """

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        request.meta.pop(WIRE, None)
        self.frontier.reading(visit)
        if visit.download.receipt is None:
            # Another middleware or handler may have answered, and then there is no head.
            head = visit.download.wire and visit.download.wire.head
            head = head or ResponseHead(
                "HTTP/1.1", response.status, b"", _pairs(response.headers), None
            )
            whole = not {"dataloss", "download_stopped"} & set(response.flags)
            capture = _capture(visit, head, response.body, None if whole else "unspecified")
            user_agent = (request.headers.get("User-Agent") or b"").decode("latin-1")
            visit.download.receipt = Receipt(capture.record, capture.at, capture.at, user_agent)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        visit = self.visit_of(request)
        request.meta.pop(WIRE, None)
        visit.download.error = error = download_error_of(exception)
        if (wire := visit.download.wire) is not None and wire.head is not None:
            how = _TRUNCATED.get(error.fault, "unspecified") if error else "unspecified"
            _capture(visit, wire.head, wire.partial, how, str(error or exception))
            wire.partial = b""


def _capture(
    visit: Visit, head: ResponseHead, body: bytes, truncated: str | None, note: str | None = None
) -> Capture:
    request = visit.request
    sent = SentRequest(
        request.method, request.url.partition("#")[0], _pairs(request.headers), request.body
    )
    received = Received(head.status, head.headers, body, head.phrase, head.protocol, head.address)
    visit.download.captured = Capture(
        new_record_id(),
        time.time(),
        sent,
        received,
        truncated,
        note,
        rendered=visit.download.rendered,
    )
    return visit.download.captured


def _pairs(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, values in fields_of(headers).items() for value in values]
