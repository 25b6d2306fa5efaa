"""Exchanges as WARC records, through warcio."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from urllib.parse import unquote_to_bytes

from warcio.utils import Digester
from warcio.warcwriter import WARCWriter

from crawler import __version__
from crawler.base.times import iso
from crawler.redaction.credentials import is_secret_header
from crawler.redaction.known_secrets import KNOWN, encoded
from crawler.redaction.named_values import REDACTED
from crawler.redaction.redact import redact_body, redact_reason, redact_url
from crawler.store.archive.segments import Unreadable, pack, unpack

Headers = Sequence[tuple[bytes, bytes]]

_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
_IDENTICAL = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
REWRITTEN = b"Mannerly-Redacted"
"""The header of a response whose body has had a secret taken out of it."""
_CONDITIONS = (b"if-none-match", b"if-modified-since")
_FRAMING = (b"content-length", b"transfer-encoding")
# Names of headers that speak of one exchange, and not of the page.
_OF_THE_MOMENT = re.compile(
    rb"date|expires|^age$|etag|last-modified|cookie|cache|^via$|served|nonce|security-policy|report"
    rb"|limit|tim(?:e|ing)|trace|(?:request|correlation|transaction|amzn?-\w+)-?id|ray$|^nel$"
)
_UNSAFE = re.compile(rb'[^\w.~/:;=," -]')
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
_END_OF_HEAD = b"\r\n\r\n"


@dataclass(frozen=True, slots=True)
class SentRequest:
    method: str
    url: str
    headers: Headers
    body: bytes


@dataclass(frozen=True, slots=True)
class Received:
    status: int
    headers: Headers
    body: bytes
    """As it came, but for chunking: any Content-Encoding is still on it."""
    phrase: bytes = b""
    protocol: str = "HTTP/1.1"
    address: str | None = None


@dataclass(frozen=True, slots=True)
class RenderedFrom:
    """The response from which a page was rendered, and the browser that did it."""

    record: str
    browser: str
    key: bytes | None = None
    """Its archive key, for `import`. None after steps, as those may have typed a password."""


@dataclass(frozen=True, slots=True)
class Capture:
    record: str
    at: float
    sent: SentRequest
    received: Received
    truncated: str | None = None
    """The WARC-Truncated value, if the body is not whole."""
    note: str | None = None
    """Why it is not whole."""
    refers_to: tuple[str, float] | None = None
    """For a 304, or for a body that the archive has already: the record and time of the response
    that carried the body. `received` then has that body, for its digest.
    """
    payload_digest: str | None = None
    """That digest, if it is known already."""
    rendered: RenderedFrom | None = None
    identified_as: str | None = None
    """The media type that the body was read as. Other tools would guess it from the first bytes."""
    final: bool = True
    """False for an answer that does not stand as the site's last word, such as a challenge."""
    imported_from: str | None = None
    """The name of the file that `import` took it from."""

    def without_body(self, why: str) -> "Capture":
        bodiless = replace(self.received, body=b"")
        return replace(self, received=bodiless, truncated=self.truncated or "unspecified", note=why)


def new_record_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"


def rewritten(headers: Headers, length: int) -> list[tuple[bytes, bytes]]:
    """The headers for a body that has lost a secret, and with that its compression."""
    outdated = (b"content-length", b"content-encoding", REWRITTEN.lower())
    kept = [pair for pair in headers if pair[0].lower() not in outdated]
    return [*kept, (b"Content-Length", b"%d" % length), (REWRITTEN, b"body")]


def encode(capture: Capture) -> bytes:
    """The response record and then the request record, each one gzip member, without secrets.

    A revisit has no request record, as the response that it refers to was asked for in the same
    way. That of a 304 has no block either (WARC 1.1 section 6.7.3): pywb would replay the 304 in it
    to a browser that has nothing cached. The 304 and its conditions are in the record's fields.
    """
    sent, received = capture.sent, capture.received
    url = redact_url(sent.url)
    date = iso(capture.at)
    fields = {"WARC-Record-ID": capture.record, "WARC-Date": date}
    if received.address:
        fields["WARC-IP-Address"] = received.address
    if capture.truncated:
        fields["WARC-Truncated"] = capture.truncated
    if capture.note:
        fields["Mannerly-Reason"] = ascii(redact_reason(capture.note))[1:-1]
    if not capture.final:
        fields["Mannerly-Final"] = "no"
    if capture.imported_from:
        fields["Mannerly-Imported"] = _escaped(encoded(capture.imported_from))
    if capture.refers_to:
        fields["WARC-Profile"] = _NOT_MODIFIED if received.status == 304 else _IDENTICAL
        # Given the digest of nothing, pywb does not look for the response that has the headers.
        if received.body or received.status != 304:
            fields["WARC-Payload-Digest"] = capture.payload_digest or _digest(received.body)
        fields["WARC-Refers-To"] = capture.refers_to[0]
        fields["WARC-Refers-To-Target-URI"] = url
        fields["WARC-Refers-To-Date"] = iso(capture.refers_to[1])
    elif capture.identified_as and received.body:
        fields["WARC-Identified-Payload-Type"] = capture.identified_as
    phrase = KNOWN.redact(received.phrase)
    status = b"%s %d %s" % (received.protocol.encode(), received.status, phrase)
    # The body is stored without its chunking, so the header would mislead a reader.
    headers = [pair for pair in received.headers if pair[0].lower() != b"transfer-encoding"]
    head = _head(status, headers)
    if capture.rendered:
        return _conversion(url, fields, capture.rendered, head, received.body)
    if capture.refers_to and received.status == 304:
        conditions = (b"%s: %s" % pair for pair in sent.headers if pair[0].lower() in _CONDITIONS)
        fields["Mannerly-Head"] = _escaped(head)
        fields["Mannerly-Conditions"] = _escaped(KNOWN.redact(b"\r\n".join(conditions)))
        return _record("revisit", url, fields, b"", b"")
    if capture.refers_to:
        return _record("revisit", url, fields | {"WARC-Truncated": "length"}, head, b"")
    response = _record("response", url, fields, head, received.body)

    authority, path = _target(url)
    named = {name.lower(): value for name, value in sent.headers}
    host = [] if b"host" in named else [(b"Host", authority.encode())]
    asked = [(name, KNOWN.redact(value)) for name, value in sent.headers] if KNOWN else sent.headers
    asked = [pair for pair in asked if pair[0].lower() not in _FRAMING]
    content_type = named.get(b"content-type", b"").decode("latin-1")
    sets_cookie = any(name.lower() == b"set-cookie" for name, _ in received.headers)
    body = redact_body(sent.body, content_type, sent.url, sets_cookie=sets_cookie)
    # Without it pywb reads no body, and files all the POSTs to one URL under one key.
    length = [(b"Content-Length", b"%d" % len(body))] if body or sent.method == "POST" else []
    head = _head(f"{sent.method} {path} HTTP/1.1".encode(), [*host, *asked, *length])
    fields = {
        "WARC-Record-ID": new_record_id(),
        "WARC-Date": date,
        "WARC-Concurrent-To": capture.record,
    }
    return response + _record("request", url, fields, head, body)


def decode(data: bytes, *, strict: bool = False) -> Received:
    """The response of an encoded exchange, byte for byte: warcio's reader would re-decode it.

    `strict`: the record must have the digest that it was written with.
    """
    return response_in(unpack(data), strict=strict)


def field_in(exchange: bytes, name: bytes) -> str | None:
    """A WARC field of the response in an exchange that has been unpacked."""
    head = exchange[: exchange.find(_END_OF_HEAD)]
    return head.partition(b"\r\n%b: " % name)[2].partition(b"\r\n")[0].decode() or None


def response_in(plain: bytes, *, strict: bool = False) -> Received:
    """As `decode`, for an exchange that has been unpacked."""
    try:
        start = plain.index(_END_OF_HEAD) + len(_END_OF_HEAD)
        fields = dict(_fields(plain[:start]))
        length = int(fields[b"Content-Length"])
        if strict and fields[b"WARC-Block-Digest"] != _digest(plain[start:][:length]).encode():
            raise Unreadable("the record has been changed since it was archived")
        if b"Mannerly-Head" in fields:
            body_start, head = start, unquote_to_bytes(fields[b"Mannerly-Head"])
        else:
            body_start = plain.index(_END_OF_HEAD, start) + len(_END_OF_HEAD)
            head = plain[start:body_start]
        protocol, status, phrase = head.split(b"\r\n", 1)[0].split(b" ", 2)
        body = plain[body_start : start + length]
        return Received(int(status), _fields(head), body, phrase, protocol.decode())
    except (ValueError, KeyError) as error:
        raise Unreadable(f"not a WARC response record ({error})") from error


def request_in(exchange: bytes, url: str) -> SentRequest:
    """Of an exchange that has been unpacked, less its secrets. A bare GET if it has none."""
    head, _, body = _block_of(b"request", exchange).partition(_END_OF_HEAD)
    method = head.partition(b" ")[0].decode("latin-1") or "GET"
    return SentRequest(method, url, _fields(head), body)


def metadata(record: str, at: float, block: bytes) -> bytes:
    """A record of named fields about an exchange, to follow it (WARC 1.1 section 6.6).

    It names no URL, so that no tool takes it for a capture of one.
    """
    fields = {
        "WARC-Record-ID": new_record_id(),
        "WARC-Date": iso(at),
        "WARC-Concurrent-To": record,
        "Content-Type": "application/warc-fields",
    }
    return _record("metadata", "", fields, b"", block)


def metadata_in(exchange: bytes) -> bytes:
    """Of an exchange that has been unpacked. Empty if it has no such record."""
    return _block_of(b"metadata", exchange)


def _block_of(kind: bytes, records: bytes) -> bytes:
    at = 0
    try:
        while at < len(records):
            start = records.index(_END_OF_HEAD, at) + len(_END_OF_HEAD)
            fields = dict(_fields(records[at:start]))
            end = start + int(fields[b"Content-Length"])
            if fields[b"WARC-Type"] == kind:
                return records[start:end]
            at = end + len(_END_OF_HEAD)
    except (ValueError, KeyError) as error:
        raise Unreadable(f"not a WARC record ({error})") from error
    return b""


def lasting_headers(headers: Headers) -> list[tuple[bytes, bytes]]:
    """Those that must be equal for a response to be kept as a revisit of another."""
    named = ((name.lower(), value) for name, value in headers)
    return sorted(
        p for p in named if p[0] != b"transfer-encoding" and not _OF_THE_MOMENT.search(p[0])
    )


def keeps_headers(headers: Headers) -> bool:
    """Whether the archive holds all of these as they came, cookies aside."""
    return all(_shown(n, value) == value for n, value in headers if n.lower() != b"set-cookie")


def file_head(path: str, at: float) -> bytes:
    """The same bytes whoever writes the file, since the index holds positions in it."""
    out = BytesIO()
    writer = WARCWriter(out, gzip=False, warc_version="1.1")
    info = {"software": f"Mannerly/{__version__}", "format": "WARC File Format 1.1"}
    record = writer.create_warcinfo_record(path.rpartition("/")[2], info)
    own_id = uuid.uuid5(uuid.NAMESPACE_URL, path)
    record.rec_headers.replace_header("WARC-Record-ID", f"<urn:uuid:{own_id}>")
    record.rec_headers.replace_header("WARC-Date", iso(at))
    writer.write_record(record)
    return pack(out.getvalue())


def _head(first_line: bytes, headers: Headers) -> bytes:
    """An HTTP head that keeps its bytes, where warcio would percent-encode those past ASCII."""
    lines = [first_line, *[name + b": " + _shown(name, value) for name, value in headers]]
    return b"\r\n".join([line.translate(_ONE_LINE) for line in lines]) + _END_OF_HEAD


def _target(url: str) -> tuple[str, str]:
    """The Host header and the request target (RFC 9112 section 3.2), which has no fragment."""
    rest = url.partition("://")[2].partition("#")[0]
    authority = rest.partition("/")[0].partition("?")[0]
    return authority.rpartition("@")[2], "/" + rest[len(authority) :].removeprefix("/")


def _shown(name: bytes, value: bytes) -> bytes:
    if is_secret_header(name.decode("latin-1")):
        return REDACTED.encode()
    if name.lower() == b"referer":
        return redact_url(value.decode("latin-1")).encode("latin-1")
    return value


def _conversion(
    url: str, fields: dict[str, str], rendered: RenderedFrom, head: bytes, body: bytes
) -> bytes:
    """A rendered page, which no tool is to take for what the site sent (WARC 1.1 section 6.8)."""
    own = {
        "WARC-Refers-To": rendered.record,
        "Content-Type": "text/html; charset=utf-8",
        "Mannerly-Rendered": rendered.browser,
        "Mannerly-Head": _escaped(head),
    }
    if rendered.key:
        own["Mannerly-Key"] = rendered.key.hex()
    return _record("conversion", url, fields | own, b"", body)


def _escaped(head: bytes) -> str:
    """Any bytes, such as lines of HTTP, as the value of one WARC field."""
    return _UNSAFE.sub(lambda found: b"%%%02X" % ord(found[0]), head).decode()


def _record(kind: str, url: str, fields: dict[str, str], head: bytes, body: bytes) -> bytes:
    """warcio's builder would search the fields a dozen times, and read the body in pieces."""
    pairs = [("WARC-Type", kind), *fields.items(), *[("WARC-Target-URI", url)] * bool(url)]
    if kind not in ("revisit", "metadata"):
        pairs.append(("WARC-Payload-Digest", _digest(body) if body else _DIGEST_OF_NOTHING))
    if head:
        pairs.append(("Content-Type", WARCWriter.WARC_RECORDS[kind]))
    # Readings are no evidence, and their gzip member has a checksum.
    if kind != "metadata":
        pairs.append(
            ("WARC-Block-Digest", _digest(head, body) if head or body else _DIGEST_OF_NOTHING)
        )
    pairs += [("Content-Length", str(len(head) + len(body)))]
    own = "".join([f"{name}: {value}\r\n" for name, value in pairs]).encode()
    return pack(b"".join((b"WARC/1.1\r\n", own, b"\r\n", head, body, _END_OF_HEAD)))


def _digest(*parts: bytes) -> str:
    digester = Digester("sha1")
    for part in parts:
        digester.update(part)
    return str(digester)


_DIGEST_OF_NOTHING = _digest()


def _fields(head: bytes) -> list[tuple[bytes, bytes]]:
    pairs = (line.partition(b": ") for line in head.split(b"\r\n")[1:] if line)
    return [(name, value) for name, _, value in pairs]
