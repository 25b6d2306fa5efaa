"""Makes the exchange that is to be archived from a response's record and its request's."""

import hashlib
import re
import uuid
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import quote, unquote

from crawler.base.outcomes import Outcome, Reason, Skip
from crawler.base.times import moment_of
from crawler.extract.html.encoding import decode, is_html, media_type
from crawler.extract.page import Page
from crawler.importing.imported import Imported, Reference
from crawler.importing.messages import request_in, response_in, value_of, values_of
from crawler.importing.screening import Screening
from crawler.importing.warc_files import WarcRecord, parse_digest
from crawler.redaction.redact import redact_reason, redact_url
from crawler.rules.challenges.detection import PageKind, SeenResponse, judge_alone
from crawler.rules.decompression import Damaged, TooLarge
from crawler.store.archive.keys import archive_key
from crawler.store.archive.lookup import body_of
from crawler.store.archive.warc import Capture, Received, RenderedFrom
from crawler.urls.normalization import absolute, request_key

_RECORD_ID = re.compile(r"<[A-Za-z][\w+.-]*:[!-;=?-~]{1,200}>", re.ASCII)
_UNDECODED = re.compile("[\udc80-\udcff]+")
_WHY_TRUNCATED = ("length", "time", "disconnect")
_NOT_MODIFIED = Received(304, [], b"", b"Not Modified")
# Only a sparse page is ever taken for a challenge, and `reparse` judges each page again.
_MAX_JUDGED = 2**16


class Unusable(Exception):
    """The record cannot be archived. The message says what is wrong with it."""


def url_of(text: str) -> str | None:
    return absolute(_UNDECODED.sub(lambda raw: quote(raw[0], errors="surrogateescape"), text))


def time_of(text: str) -> float | None:
    try:
        at = moment_of(text)
    except (ValueError, OverflowError):
        return None
    return at if at >= 0 else None


def record_id(record: WarcRecord) -> str | None:
    return record.id if _RECORD_ID.fullmatch(record.id) else None


def derived_id(*parts: object) -> str:
    """Makes an id for a record whose own cannot be used. The next import makes the same."""
    return f"<urn:uuid:{uuid.uuid5(uuid.NAMESPACE_URL, ascii(parts))}>"


class Captures:
    """Reads one import's exchanges, in their order."""

    def __init__(self, max_body: int, retry_statuses: frozenset[int], job: str) -> None:
        self._max_body, self._retry_statuses, self._job = max_body, retry_statuses, job
        self._screening = Screening()
        self._private_file: str | None = None

    def read(self, answer: WarcRecord, request: WarcRecord | None, url: str, at: float) -> Imported:
        """Raises Unusable."""
        capture, has_head = _capture(answer, request, url, at)
        sent, received = capture.sent, capture.received
        requester = self._screening.requester_of(capture)
        if requester.private:
            self._private_file = answer.file
        elif request is None and answer.kind == "response" and answer.file == self._private_file:
            # Its request is lost, and may have been as private as the file's others.
            requester = replace(requester, session="unknown")
        reference = _reference(answer, capture, has_head=has_head, has_request=bool(request))
        try:
            body: bytes | None = body_of(received, self._max_body)
        except (Damaged, TooLarge):
            body = None
        capture, challenged = self._judged(capture, body or b"")
        capture = self._screening.concealed(capture, body, private=requester.private)
        key = archive_key(sent.method, url, sent.body, value_of(sent.headers, b"content-type"))
        stated = parse_digest(answer.get("warc-payload-digest"))[1]
        digest = stated or hashlib.sha1(received.body, usedforsecurity=False).digest()
        return Imported(
            capture,
            job=self._job,
            key=(capture.rendered and capture.rendered.key) or key,
            variant=request_key(sent.method, url, sent.body),
            requester=requester,
            challenged=challenged,
            ended=_ended(capture),
            digest=None if reference or capture.truncated else digest,
            reference=reference,
        )

    def _judged(self, capture: Capture, body: bytes) -> tuple[Capture, bool]:
        """Marks the capture as final or not, and returns it with whether it is a challenge."""
        received, url = capture.received, capture.sent.url
        content_type = value_of(received.headers, b"content-type") or None
        is_page = bool(body) and is_html(media_type(content_type, body))
        is_page &= not body[:64].lstrip().startswith((b"{", b"["))
        page = (
            Page(decode(body, content_type).text, url)
            if is_page and len(body) <= _MAX_JUDGED
            else None
        )
        names = {name.lower() for name, _ in received.headers}
        headers = {name.decode(): values_of(received.headers, name) for name in names}
        seen = SeenResponse(url, received.status, headers, len(body), page)
        challenged = judge_alone(seen).kind is PageKind.CHALLENGE
        passing = challenged or received.status in self._retry_statuses or received.status == 206
        identified_as = "text/html" if is_page and 200 <= received.status < 300 else None
        return replace(
            capture, final=capture.final and not passing, identified_as=identified_as
        ), challenged


def _capture(
    answer: WarcRecord, request: WarcRecord | None, url: str, at: float
) -> tuple[Capture, bool]:
    """Returns the exchange, and whether it has an HTTP head, which a revisit may lack."""
    if request and request.too_large:
        raise Unusable("its request is over DOWNLOAD_MAXSIZE")
    sent = request_in(request, url)
    if conditions := unquote(answer.get("mannerly-conditions"), "latin-1"):
        lines = (
            line.encode("latin-1", "replace").partition(b": ") for line in conditions.split("\r\n")
        )
        sent = replace(sent, headers=[(name, value) for name, _, value in lines])
    read = response_in(answer, sent.method)
    if read is None and answer.kind != "revisit":
        raise Unusable("it holds no HTTP response")
    received, whole = read or (_NOT_MODIFIED, True)
    truncated = _why_truncated(answer, whole=whole)
    is_ours = bool(answer.get("mannerly-reason"))
    return Capture(
        record_id(answer)
        or derived_id(redact_url(url), at, hashlib.sha256(answer.block).hexdigest()),
        at,
        sent,
        received,
        truncated,
        answer.get("mannerly-reason")[:500] or None,
        rendered=rendered_from(answer),
        # Our own archive says so, also of a body that was left out on purpose.
        final=answer.get("mannerly-final") != "no" and (is_ours or not truncated),
        imported_from=PurePath(answer.file).name,
    ), read is not None


def _why_truncated(answer: WarcRecord, *, whole: bool) -> str | None:
    """WARC 1.1 section 5.15. A revisit says `length` of the body that it leaves out."""
    if answer.kind == "revisit":
        return None
    if answer.too_large or answer.get("warc-segment-number"):
        return "length"
    if stated := answer.get("warc-truncated").lower():
        return stated if stated in _WHY_TRUNCATED else "unspecified"
    return None if whole else "disconnect"


def rendered_from(answer: WarcRecord) -> RenderedFrom | None:
    """Returns what a page that we rendered was made from, or None for any other record."""
    key = answer.get("mannerly-key")
    if answer.kind != "conversion" or not re.fullmatch(r"[0-9a-f]{32}", key):
        return None
    shell, browser = (
        ascii(answer.get(name))[1:-1] for name in ("warc-refers-to", "mannerly-rendered")
    )
    return RenderedFrom(shell, browser, bytes.fromhex(key))


def _ended(capture: Capture) -> tuple[Outcome, str] | None:
    """What becomes of a page whose body is not whole, as it would have in a crawl."""
    if not capture.truncated or capture.received.status >= 300:
        return None
    if capture.note and isinstance(Reason(capture.note).kind, Skip):
        return Outcome.SKIPPED, redact_reason(capture.note)
    if capture.truncated == "length":
        return Outcome.SKIPPED, Skip.SIZE.because("only the start of it was imported")
    why = capture.note or f"only the start of it was imported ({capture.truncated})"
    return Outcome.FAILED, redact_reason(why)


def _reference(
    answer: WarcRecord, capture: Capture, *, has_head: bool, has_request: bool
) -> Reference | None:
    """Returns what a revisit says of its original. A 304 stored as a response counts as one."""
    received, sent = capture.received, capture.sent
    if answer.kind == "response" and received.status != 304:
        return None
    url = url_of(answer.uri("warc-refers-to-target-uri"))
    is_revisit = answer.kind == "revisit"
    return Reference(
        record=ascii(answer.get("warc-refers-to")[:256])[1:-1],
        digest=parse_digest(answer.get("warc-payload-digest"))[1].hex() if is_revisit else "",
        url=redact_url(url or sent.url),
        at=time_of(answer.get("warc-refers-to-date")),
        etag=value_of(received.headers, b"etag")
        or value_of(sent.headers, b"if-none-match")
        or answer.get("warc-etag"),
        last_modified=value_of(received.headers, b"last-modified")
        or value_of(sent.headers, b"if-modified-since")
        or answer.get("warc-last-modified"),
        has_head=has_head or "not-modified" in answer.get("warc-profile"),
        has_request=has_request,
    )
