"""Reads a price from markup. Where it has two readings, the page's visible prices decide."""

import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from functools import cached_property

from crawler.extract.page import Page
from crawler.extract.shown.own_price import ShownPrices
from crawler.extract.shown.page_currency import CurrencyEvidence
from crawler.extract.structured.things import StatedValue
from crawler.extract.values.amounts import Figure, find_figures, tidy
from crawler.extract.values.currencies import (
    currency_code,
    find_signs,
    has_thousandths,
    is_priced_whole,
    usual_decimal_separator,
)
from crawler.extract.values.money import Money, parse_money
from crawler.extract.values.numerals import has_two_readings

_MAX_LINES = 400
_MAX_LINE = 160
_MAX_CURRENCIES = 8
# Shops go on using codes that were replaced long ago, or that never were codes.
_MISNAMED = {"RUR": "RUB", "BYR": "BYN", "TRL": "TRY", "NTD": "TWD", "UKP": "GBP", "GRN": "UAH"}


class PriceReader:
    """Reads the prices that one page states. `declared` is the site's currency, if known."""

    def __init__(self, page: Page, declared: str | None, shown: ShownPrices) -> None:
        self._page, self._own = page, shown
        self.declared = None if declared is None else currency_code(declared)
        self._shown: dict[str, set[Decimal]] = {}

    def read(self, price: StatedValue, currency: str | None) -> Money | None:
        """Returns the price, or None if none is stated. Raises ValueError for a doubtful one."""
        if not re.search(r"[^\D0]", price.raw or price.shown or ""):
            # Shops print 0 for "ask us" and "sold out".
            return None
        code = self._code(currency)
        try:
            money = self._from_attribute(price.raw, code) if price.raw else None
        except ValueError:
            if not price.shown or (money := parse_money(price.shown, code)) is None:
                raise
        if money is None and price.shown:
            money = parse_money(price.shown, code)
        if money is None:
            raise ValueError("it holds no amount")
        if money.amount < 0:
            raise ValueError("it is negative")
        if currency and money.currency != code:
            raise ValueError(f"its currency is stated as {currency!r}")
        return money if money.amount else None

    def shows(self, money: Money) -> bool:
        """Whether a visitor sees this price on the page."""
        return money.amount in self._amounts(money.currency)

    def is_current(self, money: Money) -> bool:
        """Whether the page presents it as its product's one price."""
        return [each.amount for each in self._own.rivals] == [money.amount]

    def main_currency(self, prices: list[Money]) -> str | None:
        """Picks among several currencies: the shown, the declared, the local or the commonest."""
        counts = Counter(price.currency for price in prices)
        if len(counts) < 2:
            return next(iter(counts), None)
        signed = {
            (each.amount, code)
            for each in self._own.rivals
            for sign in find_signs(each.mention.text)
            for code in sign.codes
        }
        shown = {each.currency for each in prices if (each.amount, each.currency) in signed}
        codes = shown or counts.keys() & {code for _, code in signed} or {*counts}
        if self.declared in codes:
            return self.declared
        local = CurrencyEvidence(self._page).among(codes)
        return local or max(sorted(codes), key=counts.__getitem__)

    def known_code(self, stated: str | None) -> str | None:
        with suppress(ValueError):
            return self._code(stated)
        return self.declared

    def _code(self, stated: str | None) -> str | None:
        if stated is None:
            return self.declared
        with suppress(ValueError):
            return currency_code(_MISNAMED.get(stated.upper(), stated))
        # The sign has to stand for a currency by itself, or as one that the site declared.
        with suppress(ValueError):
            text = tidy(f"1 {stated}")
            if any(f.signs for f in find_figures(text)) and (m := parse_money(text, self.declared)):
                return m.currency
        raise ValueError(f"its currency, {stated[:40]!r}, is not an ISO 4217 code")

    def _from_attribute(self, raw: str, code: str | None) -> Money | None:
        if code and has_two_readings(raw):
            return Money(amount=self._settle(raw, code), currency=code)
        money = parse_money(raw, code)
        if money is None or not re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", raw):
            return money
        amount, code = money.amount, money.currency
        if is_priced_whole(code):
            # "24.990" becomes 24.99 on its way through a float.
            if amount < 1000 and amount % 1 and not self.shows(money):
                if amount * 1000 not in self._amounts(code):
                    raise ValueError(f"{code} prices have no fraction, and the page shows no match")
                return Money(amount=Decimal(int(amount * 1000)), currency=code)
        elif raw.isdigit() and amount >= 100 and self._shows_only_a_hundredth(money):
            raise ValueError(f"the page shows {amount / 100}, so it may be in cents")
        return money

    def _shows_only_a_hundredth(self, money: Money) -> bool:
        unseen = str(money.amount) not in self._digits
        return unseen and money.amount / 100 in self._amounts(money.currency)

    def _settle(self, raw: str, code: str) -> Decimal:
        """Reads a number such as "1.299". schema.org means a fraction, but shops often do not."""
        thousands, fraction = Decimal(re.sub("[.,]", "", raw)), Decimal(raw.replace(",", "."))
        seen = {thousands, fraction} & self._amounts(code)
        if len(seen) == 1:
            return thousands if thousands in seen else fraction
        usual = usual_decimal_separator(code)
        if not seen:
            if is_priced_whole(code) and not raw.endswith(".000"):
                return thousands
            if "," in raw and usual == ".":
                return thousands
            if "." in raw and (has_thousandths(code) or (usual == "." and raw.endswith("0"))):
                return fraction
        raise ValueError(f"it may be {thousands} or {fraction} {code}, and the page does not say")

    def _amounts(self, code: str) -> set[Decimal]:
        if code not in self._shown:
            amounts = self._shown[code] = set()
            for written in self._written if len(self._shown) <= _MAX_CURRENCIES else ():
                with suppress(ValueError):
                    if money := parse_money(written, code):
                        amounts.add(money.amount)
        return self._shown[code]

    @cached_property
    def _lines(self) -> list[str]:
        lines = dict.fromkeys(self._page.visible_text.splitlines())
        short = [line for line in lines if len(line) <= _MAX_LINE and re.search(r"\d", line)]
        return [tidy(line) for line in short[:_MAX_LINES]]

    @cached_property
    def _written(self) -> list[str]:
        """Each number that looks like a price, with its sign."""
        written: dict[str, None] = {}
        for line in self._lines:
            figures: list[Figure] = []
            with suppress(ValueError):
                figures = find_figures(line)
            written.update(
                (line[f.left : f.right], None) for f in figures if f.signs or f.has_cents
            )
        return list(written)[:_MAX_LINES]

    @cached_property
    def _digits(self) -> set[str]:
        """Every whole number on the page, price or not."""
        text = "\n".join(self._lines)
        ungrouped = re.sub(r"(?<=\d)[.,' ](?=\d{3}(?!\d))", "", text)
        return set(re.findall(r"\d+", f"{text} {ungrouped}"))
