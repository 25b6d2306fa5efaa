"""Lays a shop's page out as short lines of text, and notes the element behind each part."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from turbohtml import Element, Node, Text

from crawler.extract.shown.hints import Hint, element_hints
from crawler.extract.shown.words import BUY
from crawler.extract.text.lines import BLOCKS, UNREAD
from crawler.extract.values.amounts import tidy
from crawler.extract.values.currencies import find_signs

_MAX_ELEMENTS, _MAX_LABEL = 60_000, 400
_ENDS_A_LINE = BLOCKS | {"br", "hr", "button", "label", "input"}
_LOOSE_CENTS = re.compile(r"[.,]\d\d ?(\D{0,4})")
_CENTS = re.compile(r"\d\d(?![\d.,%]| ?%)")
_HIDDEN_PRICE = int(Hint.HIDDEN | Hint.PRICE)


@dataclass(slots=True, eq=False)
class Spot:
    """An element with its hints and its extent: it holds the page's `lines[start : end + 1]`."""

    element: Element
    tag: str
    parent: "Spot | None"
    hints: int
    start: int
    end: int = 0

    def upwards(self) -> Iterator["Spot"]:
        """Yields this element and then its ancestors."""
        spot: Spot | None = self
        while spot is not None:
            yield spot
            spot = spot.parent

    def nearest(self, count: int) -> list["Spot"]:
        """Returns this element and its closest ancestors, `count` in all."""
        return list(islice(self.upwards(), count))


@dataclass(slots=True, eq=False)
class Line:
    """One line of the page's text, as a browser would break it at block elements."""

    number: int
    before: int
    """How many characters the lines above it have."""
    text: str = ""
    parts: list[tuple[int, Spot]] = field(default_factory=list)
    """Where the text of each element begins."""

    @property
    def spot(self) -> Spot:
        return self.parts[0][1]

    def spot_at(self, index: int) -> Spot:
        return next((spot for at, spot in reversed(self.parts) if at <= index), self.spot)


def lines_of(body: Element, struck: Collection[Element] = ()) -> list[Line]:
    """Returns the non-empty lines of a page's body.

    Cents that have an element of their own, as in `12<sup>99</sup>`, come out as "12·99". `struck`
    are the elements that a style sheet strikes out.
    """
    lines = [Line(0, 0)]
    stack: list[tuple[Iterator[Node], Spot]] = [(iter(body), Spot(body, "body", None, 0, 0))]
    budget, spaced = _MAX_ELEMENTS, False
    while stack:
        nodes, spot = stack[-1]
        for node in nodes if budget > 0 else ():
            if type(node) is Text:
                data = node.data
                if not data.isspace() and (text := tidy(data)):
                    if not lines[-1].text and _ends_the_price_above(text, lines):
                        lines.pop()
                    _add(lines[-1], text, spot, spaced or data[0].isspace())
                spaced = data[-1:].isspace()
            elif type(node) is Element and ((tag := node.tag) not in UNREAD or tag == "input"):
                budget -= 1
                hints = element_hints(tag, node.attrs)
                hints |= Hint.STRUCK.value if struck and node in struck else 0
                if tag in _ENDS_A_LINE or hints & _HIDDEN_PRICE == _HIDDEN_PRICE:
                    _end(lines)
                inner = Spot(node, tag, spot, hints, len(lines) - 1)
                if tag == "input" and node.attr("type") in ("submit", "button", "image"):
                    _add(lines[-1], tidy(node.attr("value") or node.attr("alt") or ""), inner, True)
                elif tag == "button" and (label := _label_of_a_buying_icon(node)):
                    _add(lines[-1], label, inner, True)
                stack.append((iter(node), inner))
                break
        else:
            stack.pop()
            spot.end = len(lines) - 1 - (not lines[-1].text)
            if spot.tag in _ENDS_A_LINE:
                _end(lines)
    return [line for line in lines if line.text]


def _label_of_a_buying_icon(button: Element) -> str | None:
    label = tidy((button.attr("aria-label") or button.attr("title") or "")[:_MAX_LABEL])
    return label if BUY.match(label) and not button.text.strip() else None


def _ends_the_price_above(text: str, lines: list[Line]) -> bool:
    """Whether the text is the cents of the last line's price, as ",99 €" is after "24"."""
    above = lines[-2].text if len(lines) > 1 else ""
    cents = _LOOSE_CENTS.fullmatch(text) if above[-1:].isdigit() and len(above) < 20 else None
    return bool(cents and (not cents[1] or find_signs(cents[1])))


def _end(lines: list[Line]) -> None:
    if (last := lines[-1]).text:
        lines.append(Line(len(lines), last.before + len(last.text)))


def _add(line: Line, text: str, spot: Spot, spaced: bool) -> None:
    """Appends text to a line, with a separator where two numbers or words would run together."""
    if not text or len(line.text) > 2000:
        return
    gap = " " if spaced and line.text else ""
    if line.text[-1:].isdigit() and text[0].isdigit():
        has_cents = re.search(r"[.,·]\d\d$", line.text[-3:])
        is_raised = not spaced or spot.tag in ("sup", "small")
        gap = "·" if is_raised and _CENTS.match(text) and not has_cents else " | "
    elif line.text[-1:].isdigit() and text[0] in ".," and text[1:2].isdigit():
        gap = ""
    elif re.search(r"\w[^\W\d]$|\d[^\W\d]$|\D\.\d$", line.text[-2:] + text[0]):
        gap = " "
    line.parts.append((len(line.text) + len(gap), spot))
    line.text += gap + text
