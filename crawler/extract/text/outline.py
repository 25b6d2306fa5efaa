"""Lays a page out as lines of text, and the boxes that hold them, in one pass.

It reads the markup that the parser writes back, where every element is closed and every attribute
quoted. That costs a fraction of visiting the tree's nodes from Python, and leaves the tree alone.
"""

import re
from dataclasses import dataclass

from crawler.extract.html.markup import LINK_EDGE, Markup
from crawler.extract.text.element_roles import (
    COMMENT,
    EXTRA,
    FRAME,
    HEADER,
    MAIN,
    MENU,
    TRIMMING,
    UNSEEN,
    role_of,
)

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_LISTS = _names("ul ol menu")
_CODE = _names("pre listing")
_BLOCKS = (HEADINGS | _LISTS | _CODE) | _names(
    """address article aside blockquote body caption center dd details dialog div dl dt fieldset
    figcaption figure footer form header hgroup legend li main nav noscript p section summary table
    td th tr"""
)
_VOID = _names("area base basefont bgsound br col embed hr img input link meta param source track")
_VOID |= _names("wbr keygen frame")
_SECTIONS = HEADINGS | _names("article section table")
_CLOSE_SET = _names("li tr dt")
_CELLS = _names("td th")
_LEAVES = HEADINGS | _CELLS | _names("p li dt dd pre")
# The text of an element with no other in it comes with its start tag.
_TOKEN = re.compile(r"<([^\s>]++)([^>]*+)>(?:([^<]*+)(</)\1>)?([^<]*+)")
_CLASS = re.compile(r' class=" *([^\s"]+)')
_ASIDE = FRAME | EXTRA | TRIMMING | COMMENT
_DEEPEST_INDENT = 8


@dataclass(slots=True)
class TextLine:
    text: str
    linked: int
    """How many of its characters are in links."""
    tag: str
    """Of the block that it is directly in."""
    role: int
    """Of inline elements that make up most of it."""
    lead: str
    """The line breaks and indentation before it."""


@dataclass(slots=True, eq=False)
class Box:
    """An element that holds `lines[start:end]`."""

    tag: str
    attributes: str
    role: int
    start: int
    end: int

    @property
    def kind(self) -> tuple[str, str | int]:
        """Equal for boxes that one piece of a template made: the tag and the first class."""
        name = _CLASS.search(self.attributes)
        return self.tag, name[1] if name else 0 if self.role else id(self)

    def holds(self, other: "Box") -> bool:
        return self.start <= other.start and other.end <= self.end


class Outline:
    """`boxes` are in the order in which they end, so each comes after those inside it."""

    def __init__(self, body: str) -> None:
        self.lines: list[TextLine] = []
        self.boxes: list[Box] = []
        self._pieces: list[str] = []
        self._linked = self._aside = self._role = self._lists = 0
        self._blocks = ["body"]
        self._lead = "\n\n"
        self._read(Markup(body))

    def _read(self, source: Markup) -> None:
        markup = source.text
        lines, boxes, pieces, blocks = self.lines, self.boxes, self._pieces, self._blocks
        opened: list[tuple[str, str, int, int, int, int, int]] = []
        links = code = size = mains = 0
        tokens = _TOKEN.finditer(markup)
        while token := next(tokens, None):
            tag, attributes, inner, ends, tail = token.groups()
            if tag[0] == "/":
                ends = opened and opened[-1][0] == tag[1:]
            elif tag in _VOID:
                if tag == "br" and code:
                    pieces.append("\n")
                elif tag in ("br", "hr") and not code:
                    self._lead = "\n" if pieces and self._end_line() else "\n\n"
            elif ends and tag not in _BLOCKS and not (inner and role_of(tag, attributes)):
                # The commonest case, and the same as below without the stack.
                ends = None
                if inner:
                    pieces.append(inner)
                    size += len(inner)
                    if links or (tag == "a" and _leads_away(attributes, blocks[-1])):
                        self._linked += len(inner.strip())
            elif (
                ends
                and tag in _LEAVES
                and not (code or pieces or (attributes and role_of(tag, attributes)))
            ):
                ends = None
                size += len(inner)
                if links:
                    self._linked += len(inner.strip())
                start = len(lines)
                if self._add_line(inner, tag) or tag in _CELLS:
                    boxes.append(Box(tag, attributes, 0, start, len(lines)))
                    self._lead = "\n" if tag in _CLOSE_SET or self._lists else "\n\n"
            elif ends and tag == "div" and not (code or pieces or inner.strip()):
                ends = None
            else:
                role = role_of(tag, attributes)
                if role & HEADER and not mains and _SECTIONS.isdisjoint(blocks[-4:]):
                    role |= EXTRA
                if role & MAIN:
                    mains += 1
                elif (
                    role & (FRAME | UNSEEN | EXTRA)
                    and not (ends or code or (mains and role & MENU))
                    and tag in _BLOCKS
                    and tag != "form"
                    and (
                        end := source.end_of_idle(
                            token.end(), tag, sure=role & (FRAME | UNSEEN) > 0
                        )
                    )
                ):
                    tokens, tail = _TOKEN.finditer(markup, end), ""
                if code:
                    role &= UNSEEN
                    code += 1
                elif tag in _BLOCKS:
                    if pieces:
                        self._end_line()
                    blocks.append(tag)
                    code = tag in _CODE
                    self._lists += tag in _LISTS
                elif tag == "a":
                    if _leads_away(attributes, blocks[-1]):
                        links += 1
                    else:
                        attributes = ""
                elif tag == "button" and blocks[-1] in HEADINGS:
                    role = 0
                opened.append((tag, attributes, role, len(lines), len(boxes), len(pieces), size))
                if inner:
                    pieces.append(inner)
                    size += len(inner)
                    if links:
                        self._linked += len(inner.strip())
            if ends:
                tag, attributes, role, start, first_box, first_piece, size_before = opened.pop()
                if role & MAIN:
                    mains -= 1
                if code > 1:
                    code -= 1
                    if role:
                        del pieces[first_piece:]
                    elif tag in _BLOCKS and pieces and not pieces[-1].endswith("\n"):
                        pieces.append("\n")
                elif tag in _BLOCKS:
                    if pieces:
                        self._end_line()
                    code = 0
                    blocks.pop()
                    self._lists -= tag in _LISTS
                    if tag == "tr":
                        self._join_cells(start, first_box)
                    if len(lines) > start or tag in _CELLS:
                        boxes.append(Box(tag, attributes, role, start, len(lines)))
                        self._lead = "\n" if tag in _CLOSE_SET or self._lists else "\n\n"
                else:
                    if tag == "a" and attributes:
                        links -= 1
                    if len(lines) > start:
                        if role:
                            self._end_line()
                        boxes.append(Box(tag, attributes, role, start, len(lines)))
                    elif role & UNSEEN:
                        del pieces[first_piece:]
                    elif role & _ASIDE:
                        self._aside = max(self._aside, size - size_before)
                        self._role |= role & _ASIDE
            if tail and (pieces or code or not tail.isspace()):
                pieces.append(tail)
                size += len(tail)
                if links:
                    self._linked += len(tail.strip())

    def _end_line(self) -> bool:
        text = "".join(self._pieces)
        self._pieces.clear()
        return self._add_line(text, self._blocks[-1])

    def _add_line(self, text: str, tag: str) -> bool:
        lead, linked = self._lead, self._linked
        if "&" in text:
            text = text.replace("&nbsp;", " ").replace("&lt;", "<").replace("&gt;", ">")
            text = text.replace("&amp;", "&")
        if LINK_EDGE in text:
            parts = text.split(LINK_EDGE)
            linked += sum(map(len, map(str.strip, parts[1::2])))
            text = "".join(parts)
        if tag in _CODE:
            text, tag, linked = text.rstrip().lstrip("\n"), "pre", 0
        else:
            text = text.replace("\n", " ").strip()
            # Most lines need no more, and splitting them is dear.
            if "  " in text or not text.isprintable():
                text = " ".join(text.split())
            if self._lists and tag not in HEADINGS:
                tag = "li"
            if self._lists > 1:
                lead += "  " * min(self._lists - 1, _DEEPEST_INDENT)
        if text:
            role = self._role if self._aside and self._aside > 0.7 * len(text) else 0
            self.lines.append(
                TextLine(text, min(linked, len(text)) if linked else 0, tag, role, lead)
            )
            self._lead = "\n" if self._lists else "\n\n"
        self._linked = self._aside = self._role = 0
        return bool(text)

    def _join_cells(self, start: int, first_box: int) -> None:
        """A row of data becomes one line, with tabs between cells. A row of layout stays apart."""
        lines, boxes = self.lines[start : start + 200], self.boxes[first_box : first_box + 600]
        if not lines or len(lines) == 200 or len(boxes) == 600:
            return
        if any(box.end - box.start > 1 or box.tag in ("pre", "tr", "h1") for box in boxes):
            return
        if any(box.role & (FRAME | UNSEEN) for box in boxes):
            return
        cells = [box for box in boxes if box.tag in _CELLS]
        text = "\t".join(self.lines[c.start].text if c.end > c.start else "" for c in cells)
        linked = sum(line.linked for line in lines)
        self.lines[start:] = [TextLine(text.rstrip(), linked, "tr", 0, lines[0].lead)]
        del self.boxes[first_box:]


def _leads_away(attributes: str, block: str) -> bool:
    """A heading's link to itself leads nowhere."""
    return "href=" in attributes and not (block in HEADINGS and "#" in attributes)
