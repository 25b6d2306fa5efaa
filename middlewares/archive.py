"""Captures every exchange as it was received, whether or not it will parse."""

import time
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from crawler.frontier.scheduler import frontier_of
from crawler.frontier.visit import Receipt, Visit, visit_of
from crawler.meta import WIRE
from crawler.store.warc import Capture, Received, Sent, new_record_id
from crawler.transport.faults import Fault, trouble_of
from crawler.transport.wire import Head

# The values of WARC-Truncated (WARC 1.1 section 5.15).
_TRUNCATED = {Fault.TOO_LARGE: "length", Fault.DRIPPING: "time", Fault.CUT: "disconnect"}


class ArchiveMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        request.meta.pop(WIRE, None)
        frontier_of(self._crawler).reading(visit)
        if visit.receipt is None:
            # Another middleware or handler may have answered, and then there is no head.
            head = visit.wire and visit.wire.head
            head = head or Head("HTTP/1.1", response.status, b"", _pairs(response.headers), None)
            whole = not {"dataloss", "download_stopped"} & set(response.flags)
            capture = _capture(visit, head, response.body, None if whole else "unspecified")
            user_agent = (request.headers.get("User-Agent") or b"").decode("latin-1")
            visit.receipt = Receipt(capture.record, capture.at, capture.at, user_agent)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        visit = visit_of(request)
        request.meta.pop(WIRE, None)
        visit.trouble = trouble = trouble_of(exception)
        if (wire := visit.wire) is not None and wire.head is not None:
            how = _TRUNCATED.get(trouble.fault, "unspecified") if trouble else "unspecified"
            _capture(visit, wire.head, wire.partial, how, str(trouble or exception))
            wire.partial = b""


def _capture(
    visit: Visit, head: Head, body: bytes, truncated: str | None, note: str | None = None
) -> Capture:
    request = visit.request
    sent = Sent(
        request.method, request.url.partition("#")[0], _pairs(request.headers), request.body
    )
    received = Received(head.status, head.headers, body, head.phrase, head.protocol, head.address)
    visit.captured = Capture(
        new_record_id(), time.time(), sent, received, truncated, note, drawn=visit.drawn
    )
    return visit.captured


def _pairs(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, values in headers.items() for value in values]
