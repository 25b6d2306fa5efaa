"""Checks a product's markup against what its page shows, and fills in what the markup lacks."""

import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

from crawler.extract.shown import details, words
from crawler.extract.shown.mentions import AmountKind, Mention
from crawler.extract.shown.own_price import HIGHEST_TAX, SURE, ScoredAmount, ShownPrices
from crawler.extract.shown.page_currency import CurrencyEvidence
from crawler.extract.shown.template import Lesson, Rival, Template
from crawler.extract.structured.product_record import Found, Product
from crawler.extract.values.currencies import find_signs
from crawler.extract.values.money import Money, parse_money

_NEAR = Decimal("0.6")


class PageCheck:
    """Checks the products of one page. `currency` is the markup's or the site's, if known."""

    def __init__(self, shown: ShownPrices, currency: str | None, template: Template) -> None:
        self._shown, self._subject = shown, shown.subject
        self._currency, self._template = currency, template
        self._read: dict[str, Money | None] = {}
        self.lesson = Lesson()

    def one(self, found: Found) -> Found:
        """Checks or finds the price of a product with no variants, and adds stock and codes."""
        self.lesson.rivals = [Rival(it.mention.slot, str(it.amount)) for it in self._shown.rivals]
        found = self._checked(found) if found.product.price else self._filled(found)
        product, subject, rivals = found.product, self._subject, self._shown.rivals
        is_certain = product.price and (len(rivals) == 1 or product.price_source != "page")
        if is_certain:
            equal = (n for n, it in enumerate(rivals) if self._money(it.mention) == product.price)
            self.lesson.known = next(equal, None)
        stock = product.availability or details.stated_stock(subject)
        if not stock and product.price_source == "page" and details.can_be_bought(subject):
            stock = "InStock"
        sku, gtin = details.codes(subject)
        values = {"sku": product.sku or sku, "gtin": product.gtin or gtin, "availability": stock}
        return replace(found, product=product.but(name=product.name or subject.name, **values))

    def several(self, variants: list[Found]) -> list[Found]:
        """Checks variants against the page's one price, which may be that of any of them."""
        rivals = self._shown.rivals
        if len(rivals) != 1 or (shown := self._money(best := rivals[0].mention)) is None:
            return variants
        stated = {each.product.price for each in variants}
        if shown in stated:
            taxed = self._shown.tax_of(best)
            return [self._marked(each, taxed) for each in variants]
        struck = {*map(self._money, self._shown.former_beside(best))} - {None}
        if not struck & stated and (net := self._net_of(rivals[0], variants)):
            # The rate may differ from one to the next, so the others are only marked.
            return [
                Found(self._as_shown(each.product.but(tax_included=False), best))
                if each.product.price == net
                else self._marked(each, False)
                for each in variants
            ]
        gap = f"its page strikes out the stated price, and shows {shown} for one of the variants"
        return [
            Found(each.product.but(price=None), gap=gap) if each.product.price in struck else each
            for each in variants
        ]

    def _net_of(self, best: ScoredAmount, variants: list[Found]) -> Money | None:
        """The one stated price that the page shows with tax added."""
        products = {each.product.price: each.product for each in variants if each.product.price}
        nets = [
            price
            for price, product in products.items()
            if self._adds_tax(best, product)
            and (len(products) == 1 or _is_a_tax(price.amount, best.amount) or self._shows(price))
        ]
        return nets[0] if len(nets) == 1 else None

    def _marked(self, found: Found, tax_included: bool | None) -> Found:
        if found.product.tax_included is not None:
            return found
        return replace(found, product=found.product.but(tax_included=tax_included))

    def _checked(self, found: Found) -> Found:
        rivals = self._shown.rivals
        if len(rivals) == 1 and self._overrules(rivals[0], found.product):
            return Found(self._as_shown(found.product, rivals[0].mention))
        mention = self._shows(found.product.price)
        if mention is None and (ordinary := self._instead_of_members(found.product.price)):
            return Found(self._as_shown(found.product.but(list_price=None), ordinary))
        return Found(self._described(found.product, mention)) if mention else found

    def _instead_of_members(self, stated: Money | None) -> Mention | None:
        """If the stated price is shown as the members' price, returns the ordinary one."""
        shown = self._shown
        theirs = (each for each in shown.mentions if each.kind is AmountKind.MEMBERS)
        mention = next((each for each in theirs if stated and self._money(each) == stated), None)
        if not (stated and mention):
            return None
        others = [each.mention for each in shown.rivals] or shown.former_beside(mention)
        price = self._money(others[0]) if len(others) == 1 else None
        is_higher = price and price.currency == stated.currency and price.amount > stated.amount
        return others[0] if is_higher else None

    def _filled(self, found: Found) -> Found:
        """Takes the price from the page, for a product whose markup gives none."""
        rivals, lesson = self._shown.rivals, self.lesson
        lesson.has_asked, lesson.settled = True, self._template.settle(lesson.rivals)
        best = None if lesson.settled is None else rivals[lesson.settled]
        if best is None and len(rivals) > 1:
            amounts = " and ".join(repr(each.mention.text) for each in rivals[:3])
            gap = found.gap or f"its page shows {amounts}, and not which of them is the price"
            return replace(found, gap=gap, is_in_doubt=not (found.fault or found.gap))
        # Where the markup has a price that will not do, the page may only be repeating that.
        if best is None or found.gap or (found.fault and best.points < SURE):
            return replace(found, gap=found.gap or "its page shows none")
        try:
            self._parsed(best.mention)
        except ValueError as error:
            return replace(found, gap=f"its page shows {best.mention.text!r}, but {error}")
        return Found(self._as_shown(found.product, best.mention))

    def _overrules(self, best: ScoredAmount, product: Product) -> bool:
        """Whether the shown price replaces the stated one.

        That takes evidence against the stated amount, since the page may be showing an extra.
        """
        stated, shown = product.price, self._money(best.mention)
        if not (stated and shown) or shown == stated or shown.currency != stated.currency:
            return False
        formers = [*filter(None, map(self._money, self._shown.former_beside(best.mention)))]
        if stated in formers:
            return shown.amount < stated.amount
        if best.mention.tax_included and not self._shows(stated):
            # What is struck out is the stated price with its tax.
            gross = (each.amount for each in formers if shown.amount < each.amount)
            if any(_is_a_tax(stated.amount, each) for each in gross):
                return True
        # The JSON in a script is no statement to buyers, so a plainly shown price counts before it.
        is_embedded = product.price_source == "page"
        is_newer = _is_plain(best.mention) and (is_embedded or self._is_stale(stated, best))
        return is_newer or self._adds_tax(best, product)

    def _is_stale(self, stated: Money, best: ScoredAmount) -> bool:
        """Whether the stated price is nowhere on the page, which shows another of its size.

        An extra costs far less, and an amount within one unit may be the same, rounded or cut.
        """
        is_near = _NEAR * stated.amount <= best.amount <= stated.amount / _NEAR
        is_another = abs(best.amount - stated.amount) >= 1 and not best.mention.is_lowest
        is_absent = all(self._money(each) != stated for each in self._shown.mentions)
        is_net = best.mention.tax_included is False
        return best.points >= SURE and is_near and is_another and is_absent and not is_net

    def _adds_tax(self, best: ScoredAmount, product: Product) -> bool:
        stated, shown, taxed = product.price, self._money(best.mention), best.mention.tax_included
        if not (stated and shown) or shown.currency != stated.currency or taxed is False:
            return False
        if not stated.amount < shown.amount <= stated.amount * HIGHEST_TAX:
            return False
        same = self._shows(stated)
        is_untaxed = product.tax_included is False or (same and same.tax_included is False)
        adds_up = not same and _is_plain(best.mention) and _is_a_tax(stated.amount, shown.amount)
        return bool(taxed or is_untaxed or adds_up)

    def _as_shown(self, product: Product, mention: Mention) -> Product:
        price = self._money(mention)
        nets = [self._money(each) for each in self._shown.own if each.tax_included is False]
        nets += [product.price] * (product.tax_included is False)
        has_tax = price and any(
            net and net.amount < price.amount <= net.amount * HIGHEST_TAX for net in nets
        )
        values = {"tax_included": has_tax or None, "price_kind": None, "price_source": "page"}
        return self._described(product.but(price=price, **values), mention)

    def _described(self, product: Product, mention: Mention) -> Product:
        """Adds the list price, tax note and "from" that the page shows around the price."""
        formers = map(self._money, self._shown.former_beside(mention))
        listed = (product.but(list_price=each).list_price for each in formers)
        taxed = self._shown.tax_of(mention)
        return product.but(
            list_price=product.list_price or next(filter(None, listed), None),
            tax_included=taxed if product.tax_included is None else product.tax_included,
            price_kind="from" if mention.is_lowest else product.price_kind,
        )

    def _shows(self, price: Money | None) -> Mention | None:
        """Returns where the page shows this amount as a price of its own product."""
        return next((each for each in self._shown.own if self._money(each) == price), None)

    def _money(self, mention: Mention) -> Money | None:
        if mention.text not in self._read:
            self._read[mention.text] = None
            with suppress(ValueError):
                self._read[mention.text] = self._parsed(mention)
        return self._read[mention.text]

    def _parsed(self, mention: Mention) -> Money | None:
        try:
            return parse_money(mention.text, self._currency, mention.decimal_separator)
        except ValueError:
            if self._currency or not (code := self._currency_of(mention)):
                raise
        return parse_money(mention.text, code, mention.decimal_separator)

    def _currency_of(self, mention: Mention) -> str | None:
        """Infers an amount's currency. A sign that only CSS draws is that of the other amounts."""
        if (code := self._evidence.currency_of(mention.text)) or mention.is_signed:
            return code
        usual = {sign.usual for each in self._shown.mentions for sign in find_signs(each.text)}
        return usual.pop() if len(usual) == 1 else None

    @cached_property
    def _evidence(self) -> CurrencyEvidence:
        return CurrencyEvidence(self._subject.page)


def _is_plain(mention: Mention) -> bool:
    """Whether an amount has no label, or one that only calls it the price."""
    label = mention.ahead
    is_called_so = words.PRICE.search(label) or words.FROM.search(label)
    return bool(is_called_so or mention.tax_included or not re.search(r"[^\W\d]", label))


def _is_a_tax(net: Decimal, gross: Decimal) -> bool:
    """Whether `gross` is `net` plus a usual rate of tax, in steps of half a percent."""
    rate = round(200 * (gross / net - 1)) / Decimal(200)
    is_usual = Decimal("0.05") <= rate <= HIGHEST_TAX - 1
    return is_usual and abs(net * (1 + rate) - gross) <= Decimal("0.011")
