"""Turns a parsed page into plain text, with nothing taken for its surroundings."""

import logging
from collections.abc import Iterator, Sequence

from turbohtml import Document, Element, Node, Text

from crawler.extract.text.lines import BLOCKS, CELLS, UNREAD
from crawler.extract.text.notation import scripted

_UNSHOWN = (UNREAD - {"noframes", "canvas"}) | {"head", "object", "button", "label", "figure"}
_NOT_AS_WRITTEN = _UNSHOWN | {"sup", "sub"}
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
# They may be nested, and each then repeats the text of the others.
_MAX_LEFT_OUT = 1000
_EDGES = {
    **dict.fromkeys((*BLOCKS, "br", "hr"), "\0"),
    **dict.fromkeys((*CELLS, "del", "s", "strike"), " "),
}


def visible_text(root: Node, skip: Sequence[str] = ()) -> str:
    """A line for each block, without controls, figures and what matches a selector in `skip`."""
    skipped = set(root.select(", ".join(skip))) if skip else ()
    pieces: list[str] = []
    stack: list[tuple[Iterator[Node], str]] = [(iter(root), "")]
    while stack:
        for node in stack[-1][0]:
            if type(node) is Text:
                pieces.append(node.data)
            elif type(node) is not Element or (tag := node.tag) in _UNSHOWN or node in skipped:
                continue
            elif tag in ("sup", "sub"):
                pieces.append(scripted(node, node.text, raised=tag == "sup"))
            else:
                pieces.append(edge := _EDGES.get(tag, ""))
                stack.append((iter(node), edge))
                break
        else:
            pieces.append(stack.pop()[1])
    return "\n".join(filter(None, (" ".join(line.split()) for line in "".join(pieces).split("\0"))))


def min_latin_letters(tree: Document, skip: Sequence[str] = ()) -> int:
    """At least this many are in its `visible_text`. It is far quicker, as it takes no walk."""
    if (body := tree.select_one("body")) is None:
        return 0
    left_out = [
        *body.iter_elements(_NOT_AS_WRITTEN),
        *(body.select(", ".join(skip)) if skip else ()),
    ]
    if len(left_out) > _MAX_LEFT_OUT:
        return 0
    return latin_letters(body.text) - latin_letters("".join([each.text for each in left_out]))


def latin_letters(text: str) -> int:
    return len(text.encode("ascii", "ignore").translate(None, _NOT_LETTERS))


def trafilatura_text(html: str) -> str:
    """The main text by trafilatura, which is an extra. Empty where it finds none."""
    import trafilatura

    # It logs an error for each page in which it finds nothing.
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    try:
        return (trafilatura.extract(html, include_comments=False) or "").strip()
    except (RecursionError, ValueError):
        return ""
