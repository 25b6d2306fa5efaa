"""Money: an exact amount in a named currency, read from text without guessing."""

import re
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ConfigDict, field_serializer, field_validator

from crawler.extract.values.amounts import (
    Figure,
    find_figures,
    says_free,
    tidy,
    two_readings,
    value_of,
)
from crawler.extract.values.currencies import (
    Sign,
    currency_code,
    find_signs,
    is_also_a_word,
    is_priced_whole,
    usual_decimal_separator,
)
from crawler.extract.values.numerals import has_two_readings

# Written out, 1E+999999999 would fill the memory.
_MAX_EXPONENT = 40
_PRICE_LABEL = re.compile(
    r"\b(?:price|cost|from|now|each|preis|prix|precio|preço|prezzo|prijs|pris|cena|цена)\b", re.I
)


class Money(BaseModel):
    """An exact amount and its ISO 4217 currency."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    amount: Decimal
    currency: str

    def __str__(self) -> str:
        return f"{self.amount:f} {self.currency}"

    @field_validator("amount", mode="before")
    @classmethod
    def _is_exact(cls, amount: Any) -> Any:
        if isinstance(amount, float):
            raise ValueError(f"{amount!r} is a float, which is not exact: give a Decimal or a str")
        return amount

    @field_validator("amount")
    @classmethod
    def _can_be_written_out(cls, amount: Decimal) -> Decimal:
        if abs(amount.adjusted()) > _MAX_EXPONENT:
            raise ValueError(f"{amount:.3E} is too large or too small to be an amount")
        return Decimal(f"{amount:f}")

    @field_validator("currency")
    @classmethod
    def _is_a_code(cls, currency: str) -> str:
        return currency_code(currency)

    @field_serializer("amount", when_used="json")
    def _written_out(self, amount: Decimal) -> str:
        return f"{amount:f}"


def parse_money(
    value: str | Decimal | int, currency: str | None = None, decimal_separator: str | None = None
) -> Money | None:
    """The one price in `value`: None if there is none, ValueError if it cannot be read safely.

    `currency` is the site's declared one. A code or an unmistakable sign in the text overrides it.
    """
    declared = None if currency is None else currency_code(currency)
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, Decimal | int):
            raise ValueError(f"a {type(value).__name__} is no exact amount: give text or a Decimal")
        amount = Decimal(value)
        if not amount.is_finite() or abs(amount.adjusted()) > _MAX_EXPONENT:
            raise ValueError(f"{amount:.3E} is not an amount")
        return Money(amount=amount, currency=_currency([], declared))
    text = tidy(value)
    figures = find_figures(text, decimal_separator)
    if not figures:
        free = says_free(text)
        return Money(amount=Decimal(0), currency=_currency([], declared)) if free else None
    beside = [sign for figure in figures for sign in figure.signs]
    code = _currency(beside + [sign for sign in find_signs(text) if not sign.wordlike], declared)
    amounts = {_amount(figure, text, code, decimal_separator) for figure in figures}
    if len(amounts) > 1:
        raise ValueError(f"{text[:60]!r} holds several prices or a range: select only one price")
    _check_setting(figures[0], text)
    return Money(amount=amounts.pop(), currency=code)


def _currency(signs: list[Sign], declared: str | None) -> str:
    signs = [sign for sign in signs if not is_also_a_word(sign.text)] or signs
    if not signs:
        if declared is None:
            raise ValueError("the price names no currency: declare the site's currency")
        return declared
    written = " and ".join(sorted({repr(sign.text) for sign in signs}))
    possible = frozenset.intersection(*(sign.codes for sign in signs))
    if not possible:
        raise ValueError(f"no one ISO 4217 currency is written {written}")
    if declared in possible:
        return declared
    for sign in signs:
        if sign.usual in possible and not (declared and _is_doubtful(sign)):
            return sign.usual
    if declared:
        raise ValueError(f"{written} cannot mean the declared currency {declared}")
    raise ValueError(f"{written} is the sign of several currencies: declare the site's currency")


def _is_doubtful(sign: Sign) -> bool:
    """Whether it is too likely a word or an initial to overrule what the site declared."""
    return is_also_a_word(sign.text) or sign.text == "R"


def _amount(figure: Figure, text: str, code: str, separator: str | None) -> Decimal:
    if not (separator or figure.separator) and has_two_readings(figure.numeral):
        mark = figure.numeral[-4]
        # Ireland and the Netherlands both put the euro sign first, and use opposite marks.
        usual = None if code == "EUR" and figure.before else usual_decimal_separator(code)
        if not is_priced_whole(code) and usual in (None, mark):
            raise two_readings(figure.numeral)
    return value_of(figure, text, separator)


def _check_setting(figure: Figure, text: str) -> None:
    ahead, behind = text[: figure.left], text[figure.right :]
    if re.fullmatch(r"[^\w\s]? ?[-–] ", ahead) or (figure.has_cents and behind == "-"):
        raise ValueError(f"the dash in {text[:60]!r} may be a minus or half of a range")
    bare = not figure.signs and not figure.has_cents
    if bare and re.search(r"[^\W\d_]", ahead + behind) and not _PRICE_LABEL.search(ahead + behind):
        raise ValueError(f"nothing in {text[:60]!r} marks its number as a price")
