"""Undoes a body's compression and settles its encoding, within the limits of size and depth."""

import asyncio
import gc
import hashlib
from contextlib import suppress

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response, TextResponse

from crawler.base.outcomes import Outcome, Skip
from crawler.conf.config import config_of
from crawler.downloader.errors import DownloadError, ErrorKind
from crawler.downloader.http_exchange import response_class
from crawler.extract.html.encoding import (
    XHTML,
    decode,
    is_html,
    may_be_xhtml,
    media_type,
    xhtml_as_html,
)
from crawler.extract.page import MAX_HTML_BYTES, MAX_TAGS, Page
from crawler.frontier.download import Body
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.middlewares.base import Middleware
from crawler.rules.decompression import ACCEPT_ENCODING, Damaged, TooLarge, decompress
from crawler.scrapy_internals.http import fields_of

_LARGE = 2**19
_USUAL_INFLATION = 6
_MAX_UNCHECKED = 96
_COLLECT_AFTER = 8 * 2**20


def header_values(response: Response) -> dict[str, list[str]]:
    """By lower-case name, as the rules take them."""
    return {
        name.decode("latin-1").lower(): [value.decode("latin-1") for value in values]
        for name, values in fields_of(response.headers).items()
    }


class DecodingMiddleware(Middleware):
    """Decompresses a body, decodes it, and puts the one parsed `Page` on the `Download`.

    It replaces Scrapy's HttpCompressionMiddleware, and reads COMPRESSION_ENABLED, DOWNLOAD_MAXSIZE
    and SCRAPER_SLOT_MAX_ACTIVE_SIZE. A page waits here for a parse slot. Every middleware that
    looks into a body has a lower number.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        self._accepted = ACCEPT_ENCODING if settings.getbool("COMPRESSION_ENABLED") else "identity"
        self._largest = config_of(crawler).download_maxsize
        self._room = _Room(settings.getint("SCRAPER_SLOT_MAX_ACTIVE_SIZE"))

    def process_request(self, request: Request) -> None:
        request.headers.setdefault("Accept-Encoding", self._accepted)

    async def process_response(self, request: Request, response: Response) -> Response:
        try:
            return await self._opened(request, response)
        except RequestSkipped as error:
            ended = error.outcome, error.reason
        # Raised afresh: the first one's traceback holds the inflated body until a full collection.
        raise RequestSkipped(*ended)

    async def _opened(self, request: Request, response: Response) -> Response:
        visit, succeeded = self.visit_of(request), 200 <= response.status < 300
        # Any other answer may slow its host, which must not wait.
        if (succeeded or response.status in (404, 410)) and visit.queued.page is not None:
            inflation = _USUAL_INFLATION if b"Content-Encoding" in response.headers else 1
            await self.frontier.take_parse_slot(visit, inflation * len(response.body))
            await self._room.wait()
        try:
            body = self._decompressed(request, response)
        except (Damaged, TooLarge) as error:
            # An error or a redirect still means what its status says.
            body = b""
            if succeeded and isinstance(error, TooLarge):
                raise RequestSkipped(Outcome.SKIPPED, Skip.SIZE.because(error)) from None
            if succeeded and "download_stopped" not in response.flags:
                visit.download.error = DownloadError(
                    ErrorKind.CUT, f"the compressed body is damaged: {error}"
                )
        if response.status == 206 and "Range" not in request.headers and not _is_whole(response):
            visit.download.error = DownloadError(
                ErrorKind.CUT, "only a part of the page came (HTTP 206)"
            )
        self._room.take(visit, len(body))
        return self._decoded(visit, response, body, succeeded)

    def _decompressed(self, request: Request, response: Response) -> bytes:
        codings = [
            value.decode("latin-1") for value in response.headers.pop("Content-Encoding", [])
        ]
        body = decompress(
            response.body, codings, request.meta.get("download_maxsize", self._largest)
        )
        if codings:
            self.crawler.stats.inc_value("httpcompression/response_count")
            self.crawler.stats.inc_value("httpcompression/response_bytes", len(body))
        return body

    def _decoded(self, visit: Visit, response: Response, body: bytes, succeeded: bool) -> Response:
        content_type = (response.headers.get("Content-Type") or b"").decode("latin-1") or None
        media = media_type(content_type, body)
        # Many servers label JSON as HTML.
        html = is_html(media) and not body[:64].lstrip().startswith((b"{", b"[{", b"[]", b'["'))
        html &= visit.request.method != "HEAD"
        strict = html and succeeded and visit.queued.counted
        if html and len(body) > MAX_HTML_BYTES:
            html = _too_big(strict, f"HTML over {MAX_HTML_BYTES // 2**20} MiB")
        # A spider that asked for XML still gets the class of response that Scrapy would give it.
        is_labelled_xml = may_be_xhtml(media_type(content_type, b""))
        kind = HtmlResponse if html and not is_labelled_xml else _class_of(response, body)
        encoding = None
        if html or (issubclass(kind, TextResponse) and visit.queued.counted):
            decoded = decode(body, content_type)
            encoding = decoded.encoding
            response = _with_body(response, kind, body, decoded.codec.removesuffix("-sig"))
            if html:
                text = xhtml_as_html(decoded.text) if media == XHTML else decoded.text
                refresh = (response.headers.get("Refresh") or b"").decode(errors="replace")
                page = Page(text, response.url, decoded.codec, refresh)
                if not page.too_many_tags or _too_big(strict, f"HTML with over {MAX_TAGS:,} tags"):
                    visit.download.page = page
        elif body is not response.body:
            response = _with_body(response, kind, body, None)
        visit.download.body = Body(
            f"sha256:{hashlib.sha256(body).hexdigest()}", len(body), media, encoding
        )
        return response


def _with_body(
    response: Response, kind: type[Response], body: bytes, codec: str | None
) -> Response:
    """A response of an add-on's own class keeps that class, and whatever has been put on it."""
    if not type(response).__module__.startswith("scrapy."):
        return response if body is response.body else response.replace(body=body)
    same = {name: getattr(response, name) for name in Response.attributes if name != "body"}
    if codec:
        same["encoding"] = codec
    return kind(body=body, **same)


def _is_whole(response: Response) -> bool:
    size = len(response.body)
    return response.headers.get("Content-Range") == b"bytes 0-%d/%d" % (size - 1, size)


def _too_big(strict: bool, what: str) -> bool:
    """A page is skipped. Anything else goes on, but is not parsed."""
    if strict:
        raise RequestSkipped(Outcome.SKIPPED, Skip.SIZE.because(what))
    return False


def _class_of(response: Response, body: bytes) -> type[Response]:
    if body is response.body:
        return type(response)
    return response_class(response.headers, response.url, body)


class _Room:
    """Bounds the bodies that are open at once: many small downloads can inflate in one moment."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._open: dict[Visit, int] = {}
        self._held = self._uncollected = 0

    def take(self, visit: Visit, size: int) -> None:
        if visit.queued.page is not None:
            self._open[visit] = size
            self._held += size
        # A traceback or a spider may keep a body in a cycle, and the collector counts only objects.
        self._uncollected += size if size > _LARGE else 0
        if self._uncollected > _COLLECT_AFTER:
            self._uncollected = 0
            gc.collect()

    async def wait(self) -> None:
        while self._held > self._max_bytes or len(self._open) > _MAX_UNCHECKED:
            # One that awaits downloads of its own may be waiting for the very slot that we hold.
            self._open = {
                visit: size
                for visit, size in self._open.items()
                if not visit.done.is_set() and not visit.awaits_downloads
            }
            self._held = sum(self._open.values())
            if self._held <= self._max_bytes:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    await next(iter(self._open)).done.wait()
