"""The text of one element as a reader sees it, with marks where markup parts two digits."""

from collections.abc import Iterator
from typing import Any

# Control characters that regular expressions count as white space. Collapsing removes a page's own.
INLINE_SEAM, BLOCK_SEAM = "\x1f", "\x1e"

_UNSEEN = frozenset({"script", "style", "template", "noscript"})
_BLOCKS = frozenset(
    """address article aside blockquote br button caption dd details div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section
    summary table tbody td tfoot th thead title tr ul""".split()  # noqa: SIM905
)
_INVISIBLE = dict.fromkeys(map(ord, "\0\xad\u200b\u2060\ufeff"))
_INLINE, _BLOCK = 1, 2


def collapsed(text: str) -> str:
    return " ".join(text.translate(_INVISIBLE).split())


def without_seams(text: str) -> str:
    return text.replace(INLINE_SEAM, " ").replace(BLOCK_SEAM, " ")


def text_of(element: Any) -> str:
    """A style sheet may show `<b>12</b><sup>99</sup>` as 12.99, so those digits are kept apart."""
    parts: list[str] = []
    border, space = 0, False
    for piece in _pieces(element):
        if isinstance(piece, int):
            border = max(border, piece)
            continue
        piece = piece.translate(_INVISIBLE)
        space = space or piece[:1].isspace()
        if not (words := " ".join(piece.split())):
            continue
        if parts and border and parts[-1][-1].isdigit() and words[0].isdigit():
            parts.append(BLOCK_SEAM if border == _BLOCK else INLINE_SEAM)
        elif parts and (space or border == _BLOCK):
            parts.append(" ")
        parts.append(words)
        border, space = 0, piece[-1].isspace()
    return "".join(parts)


def _pieces(element: Any) -> Iterator[str | int]:
    """Text and element borders in order. Pages nest deeper than Python may recurse."""
    yield element.text or ""
    stack = list(reversed(element))
    while stack:
        child = stack.pop()
        if isinstance(child, str | int):
            yield child
            continue
        stack.append(child.tail or "")
        if isinstance(child.tag, str) and child.tag not in _UNSEEN:
            border = _BLOCK if child.tag in _BLOCKS else _INLINE
            stack += [border, *reversed(child), child.text or "", border]
