"""Reads a product's offers, and chooses the one whose price an ordinary buyer pays now."""

from dataclasses import dataclass, replace

from crawler.extract.structured import offer_terms
from crawler.extract.structured.offer_terms import Period, Terms
from crawler.extract.structured.stated_prices import PriceReader
from crawler.extract.structured.things import StatedValue, Thing
from crawler.extract.values.money import Money

GONE = ("OutOfStock", "SoldOut", "Discontinued", "Reserved")

_MAX_STEPS = 100_000
_ORDERABLE = ("InStock", "LimitedAvailability", "OnlineOnly", "InStoreOnly")
_LATER = ("PreOrder", "PreSale", "BackOrder", "MadeToOrder")
_AVAILABILITY = {name.lower(): name for name in (*_ORDERABLE, *_LATER, *GONE)} | {
    "oos": "OutOfStock",
    "availablefororder": "BackOrder",
}
_NOT_NEW = {"used": "used", "openbox": "used", "refurbished": "refurbished", "damaged": "damaged"}


class TooManyOffers(Exception):
    """References let a small page state more offers than can be read in good time."""


@dataclass(frozen=True)
class Offer:
    thing: Thing
    """The offer itself; or the product, where that states its own price."""
    price: Money | None = None
    fault: str | None = None
    list_price: Money | None = None
    tax_included: bool | None = None
    is_lowest: bool = False
    """Of a range."""
    availability: str | None = None
    condition: str | None = None
    terms: Terms = Terms.ORDINARY
    quantity: float = 1
    period: Period = Period.CURRENT


class OfferReader:
    """Reads the offers of one product. `currency` is what its other descriptions state."""

    def __init__(
        self, prices: PriceReader, currency: str | None, name: str, calendar: offer_terms.Calendar
    ) -> None:
        self._prices, self._currency, self._name, self._calendar = prices, currency, name, calendar
        self._steps = 0

    def offers(self, product: Thing) -> list[Offer]:
        offers = []
        for offer in self._things(product, "offers") or [product]:
            members = [] if offer is product else self._things(offer, "offers")
            read = [self._offer(member, offer, product) for member in members]
            # An AggregateOffer only sums up its members, so they are the better witnesses.
            stated = any(member.price or member.fault for member in read)
            offers += read if stated else [self._offer(offer, product, product)]
        return offers

    def choose(self, offers: list[Offer]) -> Offer:
        """The lowest price among the offers on the best terms, which is marked if they differ.

        If one of those offers cannot be read, the lowest is unknown, and its fault is the result.
        """
        stated = [offer for offer in offers if offer.price or offer.fault] or offers
        rank = min(map(self._rank, stated))
        best = sorted((offer for offer in stated if self._rank(offer) == rank), key=_as_text)
        if faulty := [offer for offer in best if offer.fault]:
            return faulty[0]
        if not (priced := {offer.price.amount: offer for offer in best[::-1] if offer.price}):
            return best[0]
        chosen = priced[min(priced)]
        rivals = {o.price for o in stated if o.price and self._rank(o)[:5] == rank[:5]}
        return replace(chosen, is_lowest=chosen.is_lowest or len(rivals) > 1 or chosen.quantity > 1)

    def in_one_currency(self, offers: list[Offer]) -> str | None:
        return self._prices.main_currency([offer.price for offer in offers if offer.price])

    def _rank(self, offer: Offer) -> tuple[float, ...]:
        # A stale date counts for nothing on a price that the page still shows as its own.
        is_shown = bool(offer.period and offer.price and self._prices.is_current(offer.price))
        return (
            *(offer.terms, offer.quantity, offer.condition is not None),
            *(Period.CURRENT if is_shown else offer.period, offer.tax_included is False),
            *(offer.availability in GONE, offer.availability in _LATER),
        )

    def _offer(self, offer: Thing, parent: Thing, product: Thing) -> Offer:
        self._spend(1)
        around = (offer, parent, product)
        conditions = (name for each in around for name in each.terms("itemcondition"))
        stocks = (_AVAILABILITY.get(name) for each in around for name in each.terms("availability"))
        bare = Offer(
            offer,
            availability=next(filter(None, stocks), None),
            condition=_NOT_NEW.get(next(conditions, "").removesuffix("condition")),
            terms=offer_terms.terms_of(offer, self._name),
            quantity=self._quantity(offer),
            period=self._calendar.period_of(offer),
        )
        specifications = self._things(offer, "pricespecification")
        currency = next(filter(None, map(currency_of, (offer, *specifications, parent))), None)
        former = [each for each in specifications if offer_terms.is_former(each)]
        others = [
            self._specified(bare, each, currency) for each in specifications if each not in former
        ]
        read = self._best(self._priced(bare, offer, "price", currency), others, currency)
        listed = next((self._priced(bare, each, "price", currency).price for each in former), None)
        if read.terms is Terms.CLOSED:
            return replace(read, price=None, fault=None)
        return replace(read, list_price=listed)

    def _best(self, own: Offer, specified: list[Offer], currency: str | None) -> Offer:
        """Chooses between an offer's own price and those of its price specifications."""
        specified = [each for each in specified if each.price or each.fault]
        if own.fault:
            return own
        if own.price and not any(each.price == own.price for each in specified):
            taxed = [
                each for each in specified if each.tax_included and not (each.terms or each.period)
            ]
            if len(taxed) == 1 and taxed[0].price and own.price.amount < taxed[0].price.amount:
                return taxed[0]
            holders = [own.thing, *(() if specified else own.thing.things("pricespecification"))]
            said = (_truth(each.text("valueaddedtaxincluded")) for each in holders)
            return replace(
                own, tax_included=next((each for each in said if each is not None), None)
            )
        if not specified or (not own.price and "lowprice" in own.thing.properties):
            low = self._priced(own, own.thing, "lowprice", currency)
            high = self._priced(own, own.thing, "highprice", currency)
            return replace(low, is_lowest=low.price != high.price)
        rank = min(map(self._rank, specified))
        best = [each for each in specified if self._rank(each) == rank]
        same = next((each for each in best if each.price == own.price), None)
        return same or self.choose(best)

    def _specified(self, bare: Offer, specification: Thing, currency: str | None) -> Offer:
        terms = offer_terms.terms_of(specification, self._name)
        # The price of a measure is that of the item only where there is no other.
        quantity = self._quantity(specification) + offer_terms.is_of_a_measure(specification) / 2
        own = replace(
            bare,
            terms=max(bare.terms, terms),
            quantity=max(bare.quantity, quantity),
            period=max(bare.period, self._calendar.period_of(specification)),
            tax_included=_truth(specification.text("valueaddedtaxincluded")),
        )
        read = self._priced(own, specification, "price", currency)
        if read.price or read.fault:
            return read
        return replace(self._priced(own, specification, "minprice", currency), is_lowest=True)

    def _quantity(self, thing: Thing) -> float:
        least = offer_terms.min_quantity(thing, self._name)
        return max(least, 1 + offer_terms.needs_a_larger_order(thing))

    def _priced(self, offer: Offer, holder: Thing, name: str, currency: str | None) -> Offer:
        prices: dict[Money, StatedValue] = {}
        self._spend(len(holder.properties.get(name, ())))
        for text in dict.fromkeys(holder.texts(name)):
            self._spend(len(text.raw or "") + len(text.shown or ""))
            try:
                if money := self._prices.read(
                    text, currency_of(holder) or currency or self._currency
                ):
                    prices[money] = text
            except ValueError as error:
                return replace(offer, fault=_fault(holder, [text], str(error)))
        first = next(iter(prices), None)
        if first and (rivals := [p for p in prices if p != first and p.currency == first.currency]):
            texts = [prices[first], prices[rivals[0]]]
            return replace(offer, fault=_fault(holder, texts, "one offer states different prices"))
        return replace(offer, price=first)

    def _things(self, thing: Thing, name: str) -> list[Thing]:
        self._spend(len(thing.properties.get(name, ())))
        return thing.things(name)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise TooManyOffers


def currency_of(thing: Thing) -> str | None:
    return thing.text("pricecurrency") or thing.text("currency")


def availability_of(in_stock: bool | None) -> str | None:
    return None if in_stock is None else "InStock" if in_stock else "OutOfStock"


def _as_text(offer: Offer) -> str:
    """A sort key that breaks ties, whatever the page's order. A fuller offer comes first."""
    said = (offer.price, offer.fault, offer.list_price, offer.availability, offer.tax_included)
    return " ".join("~" if each is None else str(each) for each in (not offer.is_lowest, *said))


def _truth(text: str | None) -> bool | None:
    return {"true": True, "1": True, "false": False, "0": False}.get(
        (text or "").lower().rpartition("/")[2]
    )


def _fault(offer: Thing, texts: list[StatedValue], reason: str) -> str:
    raw = " and ".join(repr((text.raw or text.shown or "")[:80]) for text in texts)
    return f"price: {offer.syntax} states {raw}: {reason}"
