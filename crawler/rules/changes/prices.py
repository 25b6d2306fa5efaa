"""Whether a price has jumped too far to be believed, and whether its pages explain the move."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from crawler.extract.page import Page
from crawler.extract.shown.hints import Hint, element_hints
from crawler.rules.changes.fields import Fields, changed_fields, flattened, number_of
from crawler.urls.parameters import words_in_name

MONEY_WORDS = frozenset({"price", "amount", "cost", "cents", "fee", "salary", "rent"})

_FORMER_WORDS = frozenset({"list", "old", "was", "regular", "original", "compare", "rrp", "msrp"})
_SALE_WORDS = _FORMER_WORDS | {
    "sale",
    "discount",
    "promo",
    "promotion",
    "saving",
    "savings",
    "deal",
}
# These may be anything tonight, whatever they were.
_EXTRAS = frozenset({"discount", "saving", "savings", "shipping", "delivery", "change", "stock"})
# No sale takes off more than this factor.
_MAX_SALE_FACTOR = 20
_NAMED_FORMER = ", ".join(f"[class*=price i][class*={word} i]" for word in sorted(_FORMER_WORDS))
_FIGURE = r"\d(?:[\d.,'’]|[ \xa0\u202f](?=\d{3})){0,20}"
_LABELLED = re.compile(
    r"\b(?:was|rrp|msrp|uvp|statt|avant|antes|(?:list|regular|original|old|normal) price)\b"
    rf"[^\d\n]{{0,8}}({_FIGURE})",
    re.IGNORECASE,
)
_IN_JSON = re.compile(
    rf"""(?:{"|".join(sorted(_FORMER_WORDS))})(?:_?at)?_?price\W{{1,16}}(\d[\d.]{{0,20}})"""
    r"|(?:list|strikethrough)price[^{}]{0,200}?\Wprice\W{1,8}(\d[\d.]{0,20})"
    r"|\Wprice\W{1,8}(\d[\d.]{0,20})[^{}]{0,200}?(?:list|strikethrough)price",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class NumberChange:
    """How one number differs between two versions of a record."""

    field: str
    old: Decimal
    new: Decimal

    def is_beyond(self, factor: float) -> bool:
        """A first price is no jump, and one that becomes nothing is."""
        low, high = sorted((abs(self.old), abs(self.new)))
        return bool(self.old) and high > low * Decimal(factor)


@dataclass(frozen=True)
class VersionWithPage:
    """A version of a record, with a way to get the text of its page."""

    fields: Fields
    body: Callable[[], str]

    def has_as_former(self, price: Decimal) -> bool:
        """Whether the price is struck out there, or is given as the list price."""
        named = flattened(self.fields).items()
        listed = (value for name, value in named if _FORMER_WORDS & set(words_in_name(name)))
        return price in map(number_of, listed) or _digits(str(price)) in _former_prices(self.body())


def is_money(field: str) -> bool:
    words = set(words_in_name(field))
    return bool(words & MONEY_WORDS) and not words & _EXTRAS


def comes_with_a_sale(field: str) -> bool:
    return bool(_SALE_WORDS & set(words_in_name(field)))


def moves(old: Fields, new: Fields) -> Iterator[NumberChange]:
    for name, values in changed_fields(old, new).items():
        was, now = number_of(values["old"]), number_of(values["new"])
        if was is not None and now is not None and was != now:
            yield NumberChange(name, was, now)


def is_explained(move: NumberChange, old: VersionWithPage, new: VersionWithPage) -> bool:
    """Whether a sale has begun or ended.

    A selector that has moved to the old price looks like a sale's end, but leaves it struck out.
    """
    if move.is_beyond(_MAX_SALE_FACTOR):
        return False
    if move.new < move.old:
        return new.has_as_former(move.old)
    return old.has_as_former(move.new) and _digits(str(move.new)) not in _struck(new.body())


def _former_prices(body: str) -> set[str]:
    in_json = {_digits(next(filter(None, found))) for found in _IN_JSON.findall(body)}
    return _struck(body) | in_json


def _struck(body: str) -> set[str]:
    """Returns the digits of each price that a page strikes out, or labels as a former one."""
    page = Page(body, "http://page.invalid/")
    marked = [e for e in page.select("body *") if element_hints(e.tag, e.attrs) & Hint.STRUCK]
    marked += page.select(_NAMED_FORMER)
    struck = " | ".join((each.text or "")[:100] for each in marked[:2000])
    figures = [*re.findall(_FIGURE, struck), *_LABELLED.findall(page.visible_text)]
    return set(map(_digits, figures))


def _digits(figure: str) -> str:
    """Reduces a figure to digits that are equal for 1.299,00, 1299 and a price in cents."""
    return re.sub(r"\D", "", figure).strip("0")
