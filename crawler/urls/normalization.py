"""Resolves URLs as browsers do, and decides when two of them are the same."""

import re
import string
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import quote

import ada_url

from crawler.urls.parameters import is_tracking, without_session

# Eight times what servers are asked to accept (RFC 9110 §4.1).
MAX_LENGTH = 65_536
_MAX_REMEMBERED = 500
_MAX_AUTHORITY = 254 + len(":65535")

_SURROGATE = re.compile("[\ud800-\udfff]")
_UNDECODED = re.compile("[\udc80-\udcff]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# Such a link depends on no more of its base than the folder.
_HAS_A_PATH = re.compile(r"(?:https?://|[\w./][^:?]{0,200}+(?![^?])).{0,300}")
_ORIGIN = re.compile(r"https?://[^/\\?#\s]++/")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
# An escape, or a character that RFC 3986 §3.3 forbids and that clients differ about escaping.
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|[%\[\]{}|^`\\]")

# The closing quote is optional so that a header full of open ones is still read in one pass.
_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
_LINK = re.compile(rf'<([^<>]*+)>((?:{_QUOTED}|[^,"<])*+)')
_LINK_PARAMETER = re.compile(rf";\s*+([^\s=;]++)\s*+(?:=\s*+({_QUOTED}|[^;]*+))?")


class Parts(NamedTuple):
    """An http(s) URL in pieces, each in its normal spelling."""

    scheme: str
    authority: str
    """The host, and the port unless it is the scheme's own."""
    path: str
    query: str


def absolute(href: str, base: str | None = None) -> str | None:
    """The URL to fetch for a link, less fragment and userinfo; None unless it is valid http(s)."""
    if "#" in href:
        # The mark stays until the end, or spaces before it would be trimmed as trailing ones.
        href = href[: href.index("#") + 1]
    if len(href) > MAX_LENGTH:
        return None
    if not href.isascii():
        href = _SURROGATE.sub("\ufffd", href)
    try:
        url = ada_url.join_url(base, href) if base else ada_url.normalize_url(href)
    except ValueError:
        return None
    if not url.startswith(("https://", "http://")) or len(url) > MAX_LENGTH:
        return None
    scheme, _, authority, rest = url.removesuffix("#").split("/", 3)
    authority = authority.rpartition("@")[2]
    # The URL standard lets these through, but no such name can exist (RFC 1034 §3.1).
    if authority[0] == "." or ".." in authority or len(authority) > _MAX_AUTHORITY:
        return None
    return f"{scheme}//{authority}/{rest}"


def in_encoding(href: str, codec: str) -> str:
    """A link with its query escaped in its page's encoding (URL Standard, "query state")."""
    if href.isascii() or codec.startswith("utf"):
        return href
    link, mark, fragment = href.partition("#")
    place, question, query = link.partition("?")
    return (
        place + question + _NOT_ASCII.sub(lambda c: _escaped(c[0], codec), query) + mark + fragment
    )


def _escaped(characters: str, codec: str) -> str:
    data = characters.encode(codec, "xmlcharrefreplace")
    # A second byte of Shift_JIS may be an ASCII sign, which browsers leave as it is.
    return quote(data, safe="@[\\]^`{|}~")


def location_url(location: bytes, base: str) -> str | None:
    """Where a `Location` header leads, with its fragment. What is no UTF-8 goes back as sent."""
    link, mark, fragment = location.decode(errors="surrogateescape").partition("#")
    url = absolute(_UNDECODED.sub(lambda raw: quote(raw[0], errors="surrogateescape"), link), base)
    return url and url + mark + quote(fragment, safe=string.punctuation, errors="surrogateescape")


def route_of(url: str) -> str:
    """The fragment with its `#`, if it names a page of an app, as `#/about` and `#!about` do."""
    fragment = url.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("/!") else ""


def absolutes(hrefs: Iterable[str], base: str) -> list[str]:
    """The valid ones. They are remembered, as a site's pages have most links in common."""
    folder = absolute("./", base) or base
    if len(folder) >= _MAX_REMEMBERED:
        return [url for href in hrefs if (url := absolute(href, base))]
    urls = [
        _recently_joined(href, folder) if _HAS_A_PATH.fullmatch(href) else absolute(href, base)
        for href in hrefs
    ]
    return [url for url in urls if url]


_recently_joined = lru_cache(maxsize=8192)(absolute)


def split(url: str) -> Parts | None:
    """The pieces of `url` for comparing, never for fetching; None unless it is valid http(s)."""
    return _recently_split(url) if len(url) < _MAX_REMEMBERED else _split(url)


def _split(url: str) -> Parts | None:
    resolved = absolute(url)
    if resolved is None:
        return None
    scheme, _, authority, rest = resolved.split("/", 3)
    path, _, query = _ESCAPE.sub(_respell, rest).partition("?")
    path = "/" + path
    if (bare := without_session(path)) != path:
        # What is left may be a dot segment, as in "/a/..;jsessionid=1".
        bare = ada_url.URL(f"http://host{bare}").pathname
    return Parts(scheme[:-1], _without_root_dot(authority), bare, query)


# A page's URL is asked about a dozen times on its way.
_recently_split = lru_cache(maxsize=4096)(_split)


def split_origin(url: str) -> Parts | None:
    """As `split`, for the scheme and the authority only. A site's URLs share the work."""
    start = _ORIGIN.match(url) if len(url) < _MAX_REMEMBERED else None
    return split(start[0] if start else url)


def normalise(url: str) -> str:
    """One spelling for the URLs of a page, blind to a trailing slash. It is never fetched."""
    parts = split(url)
    if parts is None:
        return url
    normal = f"{parts.scheme}://{parts.authority}{parts.path.rstrip('/') or '/'}"
    if not parts.query:
        return normal
    kept = [pair for pair in parts.query.split("&") if pair and not is_tracking(pair, url)]
    # By name alone: the order of one name's values can matter, as in sort=price&sort=date.
    kept.sort(key=lambda pair: pair.partition("=")[0])
    return f"{normal}?{'&'.join(kept)}" if kept else normal


def request_key(method: str, url: str, body: bytes = b"") -> bytes:
    """Sixteen bytes that are equal for equal requests. They are stored, so they must not change.

    `/guide` and `/guide/` are two URLs until a response says otherwise, so the key of the second
    has its first bit flipped.
    """
    key, parts = loose_key(method, url, body), split(url)
    return twin_key(key) if parts and parts.path.endswith("/") and parts.path.strip("/") else key


def twin_key(key: bytes) -> bytes:
    """The request key of the same URL with its trailing slash added or taken off."""
    return bytes([key[0] ^ 0x80]) + key[1:]


def loose_key(method: str, url: str, body: bytes = b"") -> bytes:
    """As `request_key`, but blind to a trailing slash. For a search, and for a ban."""
    target = normalise(url).encode("utf-8", "surrogatepass")
    digest = blake2b(b"%b %d %b" % (method.upper().encode(), len(target), target), digest_size=16)
    digest.update(body)
    return digest.digest()


def salted(key: bytes, *salt: object) -> bytes:
    """A key for a request that must not be taken for the one that has `key`."""
    return blake2b(key + ascii(salt).encode(), digest_size=16).digest()


def host_of(url: str) -> str:
    """The ASCII host name or bare IP address of `url`; "" unless it is valid http(s)."""
    authority = origin_of(url).partition("//")[2]
    if authority.startswith("["):
        return authority[1:].partition("]")[0]
    return authority.partition(":")[0]


def origin_of(url: str) -> str:
    """The scheme, host and port of `url` (RFC 6454 §6.2); "" unless it is valid http(s)."""
    return f"{parts.scheme}://{parts.authority}" if (parts := split_origin(url)) else ""


def canonical_in_link_header(values: Iterable[str], base: str) -> str | None:
    return link_in_header(values, base, "canonical")


def link_in_header(values: Iterable[str], base: str, relation: str) -> str | None:
    """The first usable target of a relation among a response's `Link` headers."""
    return next((url for url, _ in links_in_header(values, base, relation)), None)


def links_in_header(
    values: Iterable[str], base: str, relation: str
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each usable target of a relation, with its parameters (RFC 8288 §3)."""
    for value in values:
        for target, tail in _LINK.findall(value):
            # Reversed, because the first of a repeated parameter counts (§3.3).
            parameters = {
                name.lower(): text.strip().strip("\"'")
                for name, text in reversed(_LINK_PARAMETER.findall(tail))
            }
            if relation not in parameters.get("rel", "").lower().split():
                continue
            # An anchor makes the link a statement about some other resource (§3.2).
            anchor = parameters.get("anchor", "")
            if anchor and ("#" in anchor or absolute(anchor, base) != absolute(base)):
                continue
            if url := absolute(target, base):
                yield url, parameters


def _respell(match: re.Match[str]) -> str:
    """RFC 3986 §6.2.2: only an unreserved character means the same escaped and bare."""
    text = match[0]
    if len(text) == 1:
        return f"%{ord(text):02X}"
    character = chr(int(text[1:], 16))
    return character if character in _UNRESERVED else text.upper()


def _without_root_dot(authority: str) -> str:
    return authority.replace(".:", ":").removesuffix(".")
