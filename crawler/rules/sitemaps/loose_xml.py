"""Splits XML that may be ill-formed into tags, streamed and in linear time.

A conforming parser must stop at the first bare ampersand, and libxml2's recovery drops it, which
changes the URL. Nothing here reads a DTD, so no entity is ever expanded or fetched.
"""

import re
from collections.abc import Iterable, Iterator
from html.entities import html5
from typing import NamedTuple

MAX_TEXT = 2**14

_MAX_TAG = 2**16
# No branch reads past the next "<" and none backtracks, which is what keeps the scan linear.
_MARKUP = re.compile(
    r"""<(?:
        (/?) (?:([\w.-]++):)?+ ([^\W\d][\w.-]*+)
        ((?: [^<>"']++ | "[^<"]*+" | '[^<']*+' | ["'] )*+) >
      | (!--|!\[CDATA\[)
    )""",
    re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([\w:.-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++)))?""")
_REFERENCE = re.compile(r"&(?:#0*([0-9]{1,7})|#[xX]0*([0-9a-fA-F]{1,6})|([A-Za-z_]\w*+));")


class Tag(NamedTuple):
    """A start or end tag. Names are in lower case."""

    prefix: str
    name: str
    is_end: bool
    raw_attributes: str
    # Still escaped. It stops growing soon after MAX_TEXT, so a longer one is incomplete.
    text_before: str

    @property
    def is_empty(self) -> bool:
        return self.raw_attributes.endswith("/")

    def attributes(self) -> dict[str, str]:
        """Values are still escaped."""
        found = _ATTRIBUTE.findall(self.raw_attributes)
        return {name.lower(): double or single or bare for name, double, single, bare in found}


def tags(pieces: Iterable[str]) -> Iterator[Tag]:
    """The whole tags in the text. Comments are dropped, and CDATA counts as text."""
    rest = text = ""
    closer = ""  # what ends the comment or CDATA section that we are in
    for piece in pieces:
        data, at = rest + piece, 0
        while True:
            if closer:
                end = data.find(closer, at)
                stop = end if end >= 0 else max(at, len(data) - 2)
                if closer == "]]>":
                    text = _extend(text, data[at:stop].replace("&", "&amp;"))
                if end < 0:
                    rest = data[stop:]
                    break
                at, closer = end + 3, ""
            match = _MARKUP.search(data, at)
            if match is None:
                stop = data.rfind("<", max(at, len(data) - _MAX_TAG))
                stop = stop if stop >= 0 else len(data)
                text, rest = _extend(text, data[at:stop]), data[stop:]
                break
            text = _extend(text, data[at : match.start()])
            at = match.end()
            slash, prefix, name, attributes, section = match.groups("")
            if section:
                closer = "-->" if section == "!--" else "]]>"
            else:
                yield Tag(prefix.lower(), name.lower(), bool(slash), attributes, text)
                text = ""


def unescape(text: str) -> str | None:
    """The text with its references resolved; None if one is a DTD's own, or no character.

    A bare ampersand stays. `html.unescape` would turn "?a=1&copy=2" into "?a=1©=2".
    """
    try:
        return _REFERENCE.sub(_character, text)
    except (KeyError, ValueError):
        return None


def _character(match: re.Match[str]) -> str:
    decimal, hexadecimal, name = match.groups()
    if name:
        return html5[f"{name};"]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    if not code or 0xD800 <= code <= 0xDFFF:
        raise ValueError(code)
    return chr(code)


def _extend(text: str, more: str) -> str:
    return text + more if len(text) <= MAX_TEXT else text
