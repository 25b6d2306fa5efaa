"""Decides what kind of text a body is and which encoding it is in, and decodes it."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import webencodings
from chardetng_py import detect
from stringzilla import Str

_FALLBACK = "windows-1252"
_META_WINDOW = 2**18
_SAMPLE = 2**14

_BOMS = (
    (codecs.BOM_UTF8, "utf-8", "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16le", "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16be", "utf-16"),
)
# The Encoding Standard's decoders for these take more than Python's of the same name.
_WIDER_CODECS = {"gbk": "gb18030", "euc-jp": "euc_jis_2004", "iso-2022-jp": "iso2022_jp_ext"}
_MULTI_BYTE = {"big5", "euc-jp", "euc-kr", "gb18030", "gbk", "shift_jis"}

_CHARSET_PARAMETER = re.compile(r"""[;,\s]charset\s*+=\s*+["']?\s*+([\w.:-]++)""", re.I | re.A)
_XML_DECLARATION = re.compile(rb"""\s*+<\?xml[^<>]*?encoding\s*+=\s*+["']([\w.:-]++)["']""")

# HTML Standard, "prescan a byte stream to determine its encoding".
_ATTRIBUTE_SOURCE = (
    rb"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?+|'([^']*+)'?+|([^\s>]*+)))?+"""
)
_ATTRIBUTE = re.compile(_ATTRIBUTE_SOURCE)
_MARKUP = re.compile(
    rb"<!(?=--).*?(?:-->|\Z)"
    rb"|<(meta(?=[\s/])|/?[a-z][^\s>]*+)((?:[\s/]*+%b)*+)[\s/]*+(>?)"
    rb"|<[!/?][^>]*+" % re.sub(rb"\((?!\?)", b"(?:", _ATTRIBUTE_SOURCE),
    re.DOTALL,
)
_CHARSET_IN_CONTENT = re.compile(rb"""charset\s*+=\s*+(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))""")

_ASCII = bytes(range(128))
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_IN_A_WORD = re.compile(rb"[A-Za-z\x80-\xff][\x80-\xff]|[\x80-\xff][A-Za-z]")
_LONG_ASCII = re.compile(rb"([\x00-\x7f]{40})[\x00-\x7f]+([\x00-\x7f]{40})")

_ESSENCE = re.compile(r"""[\s"']*+([\w!#$&^.+*-]++/[\w!#$&^.+*-]++)""", re.ASCII)
# MIME Sniffing Standard, section 7: the types that say nothing.
_MEANINGLESS = {"unknown/unknown", "application/unknown", "*/*"}
_HTML_START = re.compile(
    rb"<(?:!--|(?:!doctype\s+html|html|head|body|title|meta|link|script|style|iframe|main|article"
    rb"|h[1-6]|div|span|font|table|form|center|ul|img|a|b|br|p)[\s/>])"
)
_XHTML_ROOT = re.compile(rb"<(?:!doctype\s+html|html)[\s>]")
XHTML = "application/xhtml+xml"
_XML_TYPES = ("application/xml", "text/xml")
_XHTML_DOCUMENT = re.compile(
    rb"(?:\xef\xbb\xbf|\s|<\?[^>]*+>|<!--.*?-->|<!doctype[^>]*+>)*+<html[\s>]", re.I | re.S
)
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|a|div|span)((?:\s[^<>]*?)?)/>")
_XML_ROOT = re.compile(rb"<(?:\?xml|urlset|sitemapindex|rss|feed|rdf:rdf)[\s>]")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG": "image/png",
    b"GIF8": "image/gif",
    b"\xff\xd8\xff": "image/jpeg",
    b"\x1f\x8b": "application/gzip",
    b"PK\x03\x04": "application/zip",
}


@dataclass(frozen=True)
class Decoded:
    """`encoding` is the WHATWG name, and `body.decode(codec, "replace")` gives `text`."""

    text: str
    encoding: str
    codec: str


def decode(body: bytes, content_type: str | None) -> Decoded:
    """The body as text: by its BOM, its first declaration that holds up, or detection."""
    for bom, encoding, codec in _BOMS:
        if body.startswith(bom):
            return Decoded(body.decode(codec, "replace"), encoding, codec)
    # Its NULs are valid in any other encoding, so no declaration would be seen to be false.
    if name := _utf16_without_bom(body):
        return _as(body, name)
    for label in _declarations(body, content_type):
        if (name := _name(label)) and (decoded := _verified(body, name)):
            return decoded
    return _detected(body)


def python_codec(name: str) -> str:
    """The Python codec that reads an encoding of the WHATWG standard as browsers do."""
    return _codec(name.lower())


def media_type(content_type: str | None, body: bytes) -> str:
    """The type without its parameters, sniffed only where the header does not give one."""
    match = _ESSENCE.match(content_type or "")
    essence = match[1].lower() if match else None
    if essence in _XML_TYPES and _XHTML_DOCUMENT.match(body, 0, 4096):
        return XHTML
    return essence if essence and essence not in _MEANINGLESS else _sniffed(body[:1445])


def is_html(media: str) -> bool:
    return media in ("text/html", XHTML)


def may_be_xhtml(media: str) -> bool:
    return media in _XML_TYPES


def xhtml_as_html(text: str) -> str:
    """An HTML parser would take `<script/>` or `<title/>` to last until the end of the page."""
    return _SELF_CLOSED.sub(r"<\1\2></\1>", text)


def is_binary(text: str) -> bool:
    """Whether what was decoded as text starts with control codes that no text has."""
    return len(_BINARY.findall(text[:4096].encode(errors="replace"))) > 3 or "\0" in text[:4096]


def _sniffed(head: bytes) -> str:
    for signature, media in _SIGNATURES.items():
        if head.startswith(signature):
            return media
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.decode("utf-16", "replace").encode()
    start = head.removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if _XML_ROOT.match(start):
        return "text/html" if _XHTML_ROOT.search(start) else "text/xml"
    if _HTML_START.match(start):
        return "text/html"
    return "application/octet-stream" if _BINARY.search(head) else "text/plain"


def _declarations(body: bytes, content_type: str | None) -> Iterator[str]:
    if match := _CHARSET_PARAMETER.search(f";{content_type or ''}"):
        yield match[1]
    media = media_type(content_type, body)
    if media.endswith(("/json", "+json")):
        yield "utf-8"  # RFC 8259 section 8.1
        return
    declaration = _XML_DECLARATION.match(body, 0, 1024)
    is_xml = media.endswith(("/xml", "+xml"))
    if declaration and is_xml:
        yield _ascii_compatible(declaration[1])
    if is_html(media) or not content_type:
        yield from map(_ascii_compatible, _meta_labels(body))
        if declaration:
            yield _ascii_compatible(declaration[1])
    if is_xml:
        yield "utf-8"  # XML 1.0 section 4.3.3


def _meta_labels(body: bytes) -> Iterator[bytes]:
    """Goes past the prescan's 1024 bytes, as a browser's parser does on meeting a late meta."""
    head = body[:_META_WINDOW].lower()
    last = Str(head).rfind(b"charset")
    at = found = 0
    # Each label costs a decoding of the whole body, so only the first few are tried.
    while at <= last and found < 3 and (match := _MARKUP.search(head, at)):
        name, attributes, closed = match.groups()
        at = match.end()
        if name == b"script" and at > 1024:
            at = end if (end := head.find(b"</script", at)) >= 0 else len(head)
        elif name == b"meta" and closed and b"charset" in attributes:
            label = _meta_label(attributes)
            if _name(label.decode("latin-1")):
                found += 1
                yield label


def _meta_label(attributes: bytes) -> bytes:
    values: dict[bytes, bytes] = {}
    for name, *value in _ATTRIBUTE.findall(attributes):
        values.setdefault(name, b"".join(value))
    if b"charset" in values:
        return values[b"charset"]
    match = _CHARSET_IN_CONTENT.search(values.get(b"content", b""))
    if match and values.get(b"http-equiv") == b"content-type":
        return b"".join(match.groups(b""))
    return b""


def _ascii_compatible(label: bytes) -> str:
    """A declaration that could be read as ASCII is not in UTF-16, whatever it says."""
    name = _name(label.decode("latin-1")) or ""
    return "utf-8" if name.startswith("utf-16") else name


def _name(label: str) -> str | None:
    name: str | None = webencodings.LABELS.get(label.strip().lower())
    # "replacement" blanks a page to keep scripts from hiding in it, and we run none.
    if name == "replacement":
        return None
    return _FALLBACK if name == "x-user-defined" else name


@cache
def _codec(name: str) -> str:
    return _WIDER_CODECS.get(name) or str(webencodings.lookup(name).codec_info.name)


def _as(body: bytes, name: str) -> Decoded:
    try:
        return Decoded(body.decode(_codec(name), "replace"), name, _codec(name))
    except (UnicodeError, RuntimeError):  # ISO-2022 can raise whatever the error handler is
        return _as(body, _FALLBACK)


def _verified(body: bytes, name: str) -> Decoded | None:
    """The body in a declared encoding; None where the declaration is plainly false."""
    if name == "utf-8":
        return _as_utf8(body, declared=True)
    if name.startswith("utf-16"):
        is_bytewise = b"\0" not in body[:_SAMPLE] and (b"</" in body or _as_utf8(body))
        return None if is_bytewise else _as(body, name)
    if body.isascii():
        return _as(body, name)
    if utf8 := _as_utf8(body):
        # A few characters of a double-byte encoding can be valid UTF-8 by chance.
        may_be_chance = name in _MULTI_BYTE and len(body) - len(utf8.text) < 8
        if not may_be_chance or "\ufffd" in _as(body, name).text:
            return utf8
    decoded = _as(body, name)
    bad = decoded.text.count("\ufffd")
    return decoded if bad <= 2 or bad * 50 < len(body.translate(None, _ASCII)) else None


def _as_utf8(body: bytes, declared: bool = False) -> Decoded | None:
    """The body as UTF-8, unless its bad bytes are too many to be strays."""
    try:
        return Decoded(body.decode("utf-8"), "utf-8", "utf-8")
    except UnicodeDecodeError as error:
        is_only_cut = declared and error.reason == "unexpected end of data"
    text = body.decode("utf-8", "replace")
    bad = text.count("\ufffd") - body.count("\ufffd".encode())
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    # Legacy text makes a valid sequence by chance for about one bad one in three, at most.
    if is_only_cut or good >= (bad if declared or bad == 1 else 2 * bad):
        return Decoded(text, "utf-8", "utf-8")
    return None


def _utf16_without_bom(body: bytes) -> str | None:
    even, odd = body[0:64:2].count(0), body[1:64:2].count(0)
    if max(even, odd) < max(2, len(body[:64]) // 4) or min(even, odd) > 1:
        return None
    return "utf-16be" if even > odd else "utf-16le"


def _detected(body: bytes) -> Decoded:
    if body.isascii():
        return _as(body, "iso-2022-jp" if b"\x1b$B" in body else _FALLBACK)
    return _as_utf8(body) or _as(body, _guess(body))


def _guess(body: bytes) -> str:
    # Signs that stand apart from words, as in "£5", tell of no language.
    is_in_words = _IN_A_WORD.search(sample := _sample(body))
    return (is_in_words and _name(detect(sample).replace("cp874", "windows-874"))) or _FALLBACK


def _sample(body: bytes) -> bytes:
    """The bytes that are not ASCII with their surroundings, however much markup comes first."""
    first = _HIGH_BYTE.search(body)
    start = max(0, first.start() - 80) if first else 0
    return _LONG_ASCII.sub(rb"\1 \2", body[start : start + 16 * _SAMPLE])[:_SAMPLE]
