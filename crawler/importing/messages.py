"""Reads the HTTP in a record as our own downloader would have given it.

Writers differ in what they undo before they store a body, and in whether they then mend the
headers. Common Crawl and Browsertrix rename those that no longer hold; others leave them. So a
header is believed only where the body confirms it.
"""

import re
from dataclasses import replace
from urllib.parse import unquote_to_bytes

from crawler.downloader.body import BodyReader
from crawler.downloader.errors import DownloadError, ErrorKind, download_error_of
from crawler.downloader.http_parser import TOKEN, Framing, HeadParser, relabelled
from crawler.downloader.wire import ResponseHead
from crawler.importing.warc_files import WarcRecord
from crawler.rules.decompression import GZIP_MAGIC, Damaged, TooLarge, decompress
from crawler.store.archive.warc import Headers, Received, SentRequest

_END_OF_HEAD = re.compile(rb"\r?\n\r?\n|\Z")
_CHUNK = re.compile(rb"[0-9A-Fa-f]{1,16}[ \t]*(?:;[^\r\n]*)?\r?\n")
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_RENAMED = re.compile(rb"x-(?:crawler|orig|archive-orig)-(?:content|transfer)-encoding")
_CHUNKED = Framing(None, chunked=True, keep_alive=False, idle_limit=None)
_NO_LIMIT = DownloadError(ErrorKind.TOO_LARGE, "")


def values_of(headers: Headers, name: bytes) -> list[str]:
    """Returns the values of one header, by its lower-case name."""
    return [value.decode("latin-1") for each, value in headers if each.lower() == name]


def value_of(headers: Headers, name: bytes) -> str:
    return next(iter(values_of(headers, name)), "")


def request_in(record: WarcRecord | None, url: str) -> SentRequest:
    """A plain GET, where the file has no request."""
    block = record.block if record else b""
    end = _END_OF_HEAD.search(block)
    assert end is not None
    first, *lines = block[: end.start()].splitlines() or [b""]
    method = first.partition(b" ")[0]
    fields = (line.partition(b":") for line in lines)
    headers = [(name, value.strip()) for name, _, value in fields if TOKEN.fullmatch(name)]
    body = _unchunked(headers, block[end.end() :])[0]
    return SentRequest(
        method.decode().upper() if TOKEN.fullmatch(method) else "GET", url, headers, body
    )


def response_in(record: WarcRecord, method: str) -> tuple[Received, bool] | None:
    """The response and whether its body is whole, or None if the record has no HTTP head."""
    address = record.get("warc-ip-address")
    parser = HeadParser(address if re.fullmatch(r"[0-9A-Fa-f.:]{2,45}", address) else None)
    ours = unquote_to_bytes(record.get("mannerly-head").encode(errors="replace"))
    # A revisit's head may lack its last line break.
    data = ours or (record.block + b"\r\n\r\n" if record.kind == "revisit" else record.block)
    try:
        head, body = parser.feed(data) or (None, b"")
    except Exception as error:
        if download_error_of(error) is None:
            raise
        return None
    if head is None:
        return None
    if ours or record.kind == "revisit":
        return _received(head, record.block if ours else b""), True
    if method == "HEAD" or head.status in (204, 304) or record.too_large:
        return _received(head, b""), not record.too_large
    return _with_body(head, body)


def _with_body(head: ResponseHead, stored: bytes) -> tuple[Received, bool]:
    body, whole = _unchunked(head.headers, stored)
    transfer = ",".join(values_of(head.headers, b"transfer-encoding")).lower().replace(" ", "")
    codings = tuple(
        c.encode("latin-1") for c in transfer.split(",") if c not in ("chunked", "identity", "")
    )
    head = relabelled(head, replace(_CHUNKED, codings=codings))
    headers = list(head.headers)
    if _is_decoded(values_of(headers, b"content-encoding"), body):
        coding = b"content-encoding"
        headers = [(b"X-Orig-" + n if n.lower() == coding else n, v) for n, v in headers]
    stated = value_of(headers, b"content-length")
    if re.fullmatch(r"[0-9]{1,18}", stated) and int(stated) != len(body):
        outdated = transfer or any(_RENAMED.fullmatch(name.lower()) for name, _ in headers)
        if outdated or int(stated) < len(body):
            headers = with_length(headers, len(body))
        else:
            whole = False
    return _received(replace(head, headers=headers), body), whole


def with_length(headers: Headers, length: int) -> list[tuple[bytes, bytes]]:
    kept = [pair for pair in headers if pair[0].lower() != b"content-length"]
    return [*kept, (b"Content-Length", b"%d" % length)]


def _unchunked(headers: Headers, stored: bytes) -> tuple[bytes, bool]:
    """The body, and whether it is whole."""
    labelled = "chunked" in ",".join(values_of(headers, b"transfer-encoding")).lower()
    if not (labelled and _CHUNK.match(stored)):
        return stored, True
    reader = BodyReader(_CHUNKED, 0, _NO_LIMIT)
    return reader.feed(stored), reader.complete


def _is_decoded(codings: list[str], body: bytes) -> bool:
    """Whether a body that is labelled as compressed has been stored without its compression."""
    if not (codings and body) or body.startswith(GZIP_MAGIC):
        return False
    if "gzip" in codings[-1].lower().rpartition(",")[2]:
        return True
    try:
        decompress(body, codings, 2**16)
    except TooLarge:
        return False
    except Damaged:
        return not _CONTROLS.search(body, 0, 1024)
    return False


def _received(head: ResponseHead, body: bytes) -> Received:
    return Received(head.status, head.headers, body, head.phrase, head.protocol, head.address)
