"""Finds the most specific of robots.txt's path patterns for a URL (RFC 9309 §2.2.2)."""

import re
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

# Matches by searching for each literal piece in turn, so that it never backtracks.
from protego._urlpattern import _URLPattern

from crawler.urls.normalization import absolute

T = TypeVar("T")

_PATH_AND_QUERY = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*)?([^#]*)")
_TO_RESPELL = re.compile(r"%[0-9A-Fa-f]{2}|\$|[^!-~]")
# Escaped, these are data; bare, they are syntax of URLs or of patterns (§2.2.3).
_STAY_ESCAPED = b"%/?#*$"


class PathTable(Generic[T]):
    """Values filed under path patterns."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._values: dict[str, list[T]] = {}
        for pattern, value in entries:
            self._values.setdefault(_pattern(pattern), []).append(value)
        special = {pattern for pattern in self._values if "*" in pattern or "$" in pattern}
        # Most patterns are plain prefixes: one look-up for each length finds them all.
        self._lengths = sorted({len(plain) for plain in self._values.keys() - special})[::-1]
        self._special = [
            (pattern, _URLPattern(pattern))
            for pattern in sorted(special, key=lambda pattern: (-len(pattern), pattern))
        ]

    def longest(self, path: str) -> list[T]:
        """The values of the longest patterns that match `path`, which comes from `path_of`."""
        # A wildcard pattern has no "?" to show that its "%2F" lies in the query, so try both.
        other = _with_bare_query_slashes(path)
        found: list[T] = []
        best = 0
        for length in self._lengths:
            if length <= len(other) and (values := self._values.get(other[:length])):
                found, best = values, length
                break
        for pattern, matcher in self._special:
            if len(pattern) < best:
                break
            if matcher.match(path) or (other is not path and matcher.match(other)):
                values = self._values[pattern]
                found, best = (found + values if len(pattern) == best else values), len(pattern)
        return found

    def matching(self, path: str) -> Iterator[T]:
        """The values of all the patterns that match, in no order."""
        other = _with_bare_query_slashes(path)
        for length in self._lengths:
            if length <= len(other):
                yield from self._values.get(other[:length], ())
        for pattern, matcher in self._special:
            if matcher.match(path) or (other is not path and matcher.match(other)):
                yield from self._values[pattern]


def path_of(url: str) -> str:
    """The path and query of `url`, spelled as patterns are."""
    if "/." in url or "/%2e" in url.lower():
        # The server resolves dot segments, so "/open/../closed" is a request for "/closed".
        url = absolute(url) or url
    match = _PATH_AND_QUERY.match(url)
    path = _TO_RESPELL.sub(_respell, match[1] if match else "").replace("*", "%2A")
    return path if path.startswith("/") else f"/{path}"


def _pattern(written: str) -> str:
    anchor = "$" if written.endswith("$") else ""
    return _with_bare_query_slashes(_TO_RESPELL.sub(_respell, written.removesuffix("$"))) + anchor


def _with_bare_query_slashes(path: str) -> str:
    """In a query a slash separates nothing, so both of its spellings are equal."""
    if "%2F" not in path:
        return path
    before, mark, query = path.partition("?")
    return before + mark + query.replace("%2F", "/")


def _respell(match: re.Match[str]) -> str:
    """Works on octets: Protego's own quoting takes all escapes that are not UTF-8 as equal."""
    text = match[0]
    if len(text) == 3:
        octet = int(text[1:], 16)
        return chr(octet) if 0x20 < octet < 0x7F and octet not in _STAY_ESCAPED else text.upper()
    errors = "surrogateescape" if "\udc80" <= text <= "\udcff" else "surrogatepass"
    return "".join(f"%{octet:02X}" for octet in text.encode("utf-8", errors))
