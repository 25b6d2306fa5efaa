"""Reads a product's stock and its codes from the lines around its heading."""

import re

from crawler.extract.shown import words
from crawler.extract.shown.hints import Hint
from crawler.extract.shown.layout import Line
from crawler.extract.shown.subject import Subject
from crawler.extract.values.gtin import valid_gtin

_MAX_STATEMENT, _STOCK_LINES, _CODE_LINES, _MAX_PICTURES = 60, 40, 150, 30
_STATES = (
    (words.GONE, "OutOfStock"),
    (words.PREORDER, "PreOrder"),
    (words.BACKORDER, "BackOrder"),
    (words.IN_STOCK, "InStock"),
)
_VALUE = re.compile(r"[.:#： ]*([A-Za-z0-9][\w./-]{2,39})(?: ?[|•].*)?")
_CHOICE = re.compile(r"variant|swatch|option|pickup|(?:^|\s)(?:size|colou?r|store)", re.I)
_NAMED_GONE = re.compile(r"(?:^|\s)(?:product-)?(?:out[-_]?of[-_]?stock|unavailable)(?!\S)", re.I)
_LEAD_IN = re.compile(
    r".*: ?|\W*(?:\d+ )?|(?:this|ce|dieses|este|questo) produ\w+ (?:is |n')?", re.I
)
_SHOWN_BY_A_SCRIPT = ("v-show", "v-if", "v-else", "x-show", "ng-show", "ng-if", "ng-hide")
_CODE_FIELDS = "input[name=sku i], input[name=asin i], input[name=product_sku i]"


def stated_stock(subject: Subject) -> str | None:
    """Returns the product's availability, by its name in schema.org.

    A line in an element that is named for stock counts before any other.
    """
    found = []
    for line in subject.near(3, _STOCK_LINES):
        is_named = bool(subject.hints_of(line.spot) & Hint.STOCK)
        if (state := _state_in(line, is_named=is_named)) and not _is_of_a_choice(line):
            found.append((not is_named, line.number, state))
    return min(found)[2] if found else None


def can_be_bought(subject: Subject) -> bool:
    return any(
        words.BUY.search(button.text)
        and not subject.hints_of(button.spot) & Hint.HIDDEN
        and button.spot.element.closest("[disabled], .disabled") is None
        for button in subject.buttons
    )


def codes(subject: Subject) -> tuple[str | None, str | None]:
    """Returns the product's SKU and GTIN. A barcode that is no valid GTIN serves as the SKU."""
    barcode = _labelled(subject, words.BARCODE)
    gtin = valid_gtin(barcode)
    sku = _labelled(subject, words.CODE) or _code_in_form(subject)
    return sku or (None if gtin else barcode), gtin


def presentation(subject: Subject) -> str | None:
    """Returns the text under the heading and the first pictures, to tell products apart."""
    if subject.heading is None:
        return None
    text = [line.text for line in subject.near(0, _STOCK_LINES)]
    pictures = subject.page.select("img")[:_MAX_PICTURES]
    return ascii((text, [each.attr("data-src") or each.attr("src") for each in pictures]))


def _labelled(subject: Subject, label: re.Pattern[str]) -> str | None:
    """Returns the code that follows a label such as "SKU:", in its line or in the next cell."""
    lines = subject.near(6, _CODE_LINES)
    for line, following in zip(lines, [*lines[1:], None], strict=True) if lines else ():
        if len(line.text) <= _MAX_STATEMENT and (found := label.match(line.text)):
            rest = line.text[found.end() :]
            if not rest.strip(".:#： ") and following and following.number == line.number + 1:
                rest = following.text
            if (code := _VALUE.fullmatch(rest)) and re.search(r"\d|[A-Z]-[A-Z]", code[1]):
                return code[1]
    return None


def _code_in_form(subject: Subject) -> str | None:
    """Returns the SKU that the page's forms send, if they agree or the URL has it too."""
    codes = {(field.attr("value") or "").strip() for field in subject.page.select(_CODE_FIELDS)}
    codes = codes & {*re.split("[/?&=.]", subject.page.url)} or codes
    return code if len(codes) == 1 and _VALUE.fullmatch(code := codes.pop()) else None


def _state_in(line: Line, *, is_named: bool) -> str | None:
    text = line.text.strip(" .!")
    if len(text) > _MAX_STATEMENT * (1 + is_named) or re.search(r"\b(?:when|if|wenn)\b", text):
        return None
    for pattern, state in _STATES:
        if found := pattern.search(text):
            denied = words.NOT.search(text, 0, found.start()) if state == "InStock" else None
            if is_named or _LEAD_IN.fullmatch(text, 0, (denied or found).start()):
                return "OutOfStock" if denied else state
    names = (spot.element.attr("class") or "" for spot in line.spot.nearest(2))
    return "OutOfStock" if is_named and any(map(_NAMED_GONE.search, names)) else None


def _is_of_a_choice(line: Line) -> bool:
    """Whether a line on stock is about one size, colour or store, and not the product."""
    return any(
        spot.tag == "label"
        or _CHOICE.search(spot.element.attr("class") or "")
        or any(name in spot.element.attrs for name in _SHOWN_BY_A_SCRIPT)
        for spot in line.spot.nearest(3)
        if spot.end - spot.start < 3
    )
