"""Reads a product's offers, and chooses the one whose price is reported."""

import re
from dataclasses import dataclass

from crawler.extract.structured.stated_prices import PriceReader
from crawler.extract.structured.things import StatedValue, Thing, term
from crawler.extract.values.money import Money

_MAX_STEPS = 100_000
_ORDERABLE = ("InStock", "LimitedAvailability", "OnlineOnly", "InStoreOnly")
_LATER = ("PreOrder", "PreSale", "BackOrder", "MadeToOrder")
_GONE = ("OutOfStock", "SoldOut", "Discontinued", "Reserved")
_AVAILABILITY = {name.lower(): name for name in (*_ORDERABLE, *_LATER, *_GONE)} | {
    "oos": "OutOfStock",
    "availablefororder": "BackOrder",
}
_NOT_NEW = ("used", "refurbished", "damaged")
# Prices that not every buyer pays for one item today.
_OTHER_PRICE_TYPES = {
    *("strikethroughprice", "listprice", "msrp", "srp", "minimumadvertisedprice"),
    *("invoiceprice", "installment", "downpayment", "subscription"),
}
_CHARGES = {"deliverychargespecification", "paymentchargespecification"}


class TooManyOffers(Exception):
    """References let a small page state more offers than can be read in good time."""


@dataclass(frozen=True)
class Offer:
    sku: str | None = None
    name: str | None = None
    price: Money | None = None
    availability: str | None = None
    new: bool = True
    fault: str | None = None


class OfferReader:
    """Reads the offers of one product. `currency` is what its other descriptions state."""

    def __init__(self, prices: PriceReader, currency: str | None) -> None:
        self._prices = prices
        self._currency = currency
        self._steps = 0

    def offers(self, product: Thing) -> list[Offer]:
        offers = []
        for offer in self._things(product, "offers") or [product]:
            members = [] if offer is product else self._things(offer, "offers")
            read = [self._offer(member, offer) for member in members]
            # An AggregateOffer only sums up its members, so they are the better witnesses.
            stated = any(member.price or member.fault for member in read)
            offers += read if stated else [self._offer(offer, product)]
        return offers

    def choose(self, offers: list[Offer]) -> Offer:
        """The lowest price among the offers that are new and in stock, as far as any are.

        Of several currencies, the declared one counts, or else the first. If one of those offers
        cannot be read, the lowest price is unknown, and that offer's fault is the result.
        """
        stated = [offer for offer in offers if offer.price or offer.fault] or offers
        rank = min(map(_rank, stated))
        best = [offer for offer in stated if _rank(offer) == rank]
        if faulty := [offer for offer in best if offer.fault]:
            return faulty[0]
        prices = [offer.price for offer in best if offer.price]
        if not prices:
            return best[0]
        codes = [price.currency for price in prices]
        code = self._prices.declared if self._prices.declared in codes else codes[0]
        lowest = min((p for p in prices if p.currency == code), key=lambda price: price.amount)
        return next(offer for offer in best if offer.price == lowest)

    def _offer(self, offer: Thing, parent: Thing) -> Offer:
        self._spend(1)
        item = next(iter(self._things(offer, "itemoffered")), None)
        item = item if item is not parent else None
        own = offer is not parent
        price, fault = self._price(offer, parent)
        return Offer(
            sku=(offer.text("sku") if own else None) or (item.text("sku") if item else None),
            name=(item.text("name") if item else None) or (offer.text("name") if own else None),
            price=price,
            availability=_availability(offer) or _availability(parent),
            new=not term(offer.text("itemcondition") or "").startswith(_NOT_NEW),
            fault=fault,
        )

    def _price(self, offer: Thing, parent: Thing) -> tuple[Money | None, str | None]:
        specifications = self._things(offer, "pricespecification")
        payable = [spec for spec in specifications if _is_payable(spec)]
        # A price for a quantity is the price of the item only where there is no other.
        plain = [spec for spec in payable if "referencequantity" not in spec.properties]
        taxed = [spec for spec in plain if spec.text("valueaddedtaxincluded") != "false"]
        fallback = next(filter(None, map(currency_of, (offer, *specifications, parent))), None)
        specified = taxed or plain or payable
        for holders, name in (([offer], "price"), (specified, "price"), ([offer], "lowprice")):
            prices: dict[Money, StatedValue] = {}
            for holder in holders:
                self._spend(len(holder.properties.get(name, ())))
                for text in dict.fromkeys(holder.texts(name)):
                    self._spend(len(text.raw or "") + len(text.shown or ""))
                    try:
                        currency = currency_of(holder) or fallback or self._currency
                        if money := self._prices.read(text, currency):
                            prices[money] = text
                    except ValueError as error:
                        return None, _fault(offer, [text], str(error))
            if prices:
                first = next(iter(prices))
                if rivals := [p for p in prices if p != first and p.currency == first.currency]:
                    texts = [prices[first], prices[rivals[0]]]
                    return None, _fault(offer, texts, "one offer states different prices")
                return first, None
        return None, None

    def _things(self, thing: Thing, name: str) -> list[Thing]:
        self._spend(len(thing.properties.get(name, ())))
        return thing.things(name)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise TooManyOffers


def currency_of(thing: Thing) -> str | None:
    return thing.text("pricecurrency") or thing.text("currency")


def _fault(offer: Thing, texts: list[StatedValue], reason: str) -> str:
    raw = " and ".join(repr((text.raw or text.shown or "")[:80]) for text in texts)
    return f"price: {offer.syntax} states {raw}: {reason}"


def _term(thing: Thing, name: str) -> str:
    """A member of an enumeration, whether it is given as text or as a reference."""
    values = thing.properties.get(name, [])[:1]
    reference = values[0].text("@id") if values and isinstance(values[0], Thing) else None
    return re.sub(r"[\s_-]", "", term(reference or thing.text(name) or ""))


def _availability(thing: Thing) -> str | None:
    return _AVAILABILITY.get(_term(thing, "availability"))


def _is_payable(specification: Thing) -> bool:
    return not (
        _term(specification, "pricetype") in _OTHER_PRICE_TYPES
        or _term(specification, "pricecomponenttype") in _OTHER_PRICE_TYPES
        or not specification.types.isdisjoint(_CHARGES)
        or "validformembertier" in specification.properties
    )


def _rank(offer: Offer) -> tuple[bool, bool, bool]:
    return offer.availability in _GONE, not offer.new, offer.availability in _LATER
