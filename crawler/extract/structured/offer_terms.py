"""For whom and when an offer or one of its prices holds, as schema.org lets a shop say."""

import re
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum

from crawler.extract.structured.things import Thing

_FORMER_TYPES = {"strikethroughprice", "listprice", "msrp", "srp", "regularprice"}
_OTHER_TYPES = {"minimumadvertisedprice", "invoiceprice", "installment", "downpayment"}
_OTHER_TYPES |= {"subscription", "activationfee", "cleaningfee", "distancefee"}
_CHARGES = {"deliverychargespecification", "paymentchargespecification", "offerforlease"}
_FOR_SOME = ("validformembertier", "billingduration", "billingincrement", "leaselength")
_PERIODS = re.compile("mon|ann|wee|day|hur|month|year|week|hour|night")
_NAMED_SO = re.compile(
    r"\b(?:members?(?:hip)?|club|loyalty|trade|wholesale|business|b2b|rental|rent|lease|monthly"
    r"|subscri\w+|instal+ments?|student)\b(?:[ -](?:price|only|offer|rate|plan|customers?)|s?$| &)"
    r"|per month|/ ?mo(?:nth)?\b",
    re.I,
)
_UNITS = r"(?:units?|pcs\.?|pieces|items|stück|stk\.?|pièces|unidades|pezzi|stuks|шт\.?)"
_NAMED_FOR_MANY = re.compile(
    r"(?:qty|quantity|buy|min(?:imum|\.)?)\W*([0-9]{1,6})(?: ?\+| or more|-[0-9]+)?"
    rf"(?: {_UNITS})?"
    rf"|([0-9]{{1,6}})(?:(?: ?\+| ?[-–] ?[0-9]+) ?{_UNITS}|(?: {_UNITS})? or more(?: {_UNITS})?)"
    rf"|(?:from|ab|dès|desde|от|≥|>=) ?([0-9]{{1,6}}) ?{_UNITS}",
    re.I,
)
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]+)?")


class Terms(IntEnum):
    """Who may buy at a price. A lower value is preferred."""

    ORDINARY = 0
    BULK = 1
    CLOSED = 2
    """Only for members or businesses, or not the price of buying the thing outright."""


class Period(IntEnum):
    """Whether a price holds today. A lower value is preferred.

    Shops leave stale dates, so no value rules an offer out.
    """

    CURRENT = 0
    ENDED = 1
    NOT_BEGUN = 2


def terms_of(thing: Thing, product_name: str = "") -> Terms:
    """Says who may buy at the price of an offer or of a price specification."""
    buyers = thing.terms("eligiblecustomertype")
    label = (thing.text("name") or "").replace(product_name, "")
    units = [thing, *thing.things("referencequantity")[:1]]
    is_closed = (
        _OTHER_TYPES.intersection(thing.terms("pricetype") + thing.terms("pricecomponenttype"))
        or thing.types & _CHARGES
        or any(name in thing.properties for name in _FOR_SOME)
        or (buyers and not {"enduser", "consumer", "public"}.intersection(buyers))
        or "leaseout" in thing.terms("businessfunction")
        or any(_PERIODS.match(t) for each in units for t in each.terms("unitcode", "unittext"))
        or (label not in product_name and _NAMED_SO.search(label))
    )
    if is_closed:
        return Terms.CLOSED
    return Terms.BULK if min_quantity(thing, product_name) > 1 else Terms.ORDINARY


def min_quantity(thing: Thing, product_name: str) -> float:
    for quantity in thing.things("eligiblequantity")[:1]:
        stated = quantity.text("minvalue") or quantity.text("value") or ""
        return float(stated) if _NUMBER.fullmatch(stated) else 1
    label = (thing.text("name") or "").replace(product_name, "").strip(" -–—:,()")
    named = _NAMED_FOR_MANY.fullmatch(label)
    return max(1, int(next(filter(None, named.groups())))) if named else 1


def needs_a_larger_order(thing: Thing) -> bool:
    """Whether a price holds only for an order that is worth more than one of the item."""
    volumes = thing.things("eligibletransactionvolume")[:1]
    least = next((each.text("minprice") or each.text("price") for each in volumes), None) or ""
    price = thing.text("price") or ""
    return all(map(_NUMBER.fullmatch, (least, price))) and float(least) > float(price)


def is_former(specification: Thing) -> bool:
    return bool(_FORMER_TYPES.intersection(specification.terms("pricetype")))


def is_of_a_measure(specification: Thing) -> bool:
    """Whether it is the price of a kilo or a litre, say, and not of the item."""
    return any(
        unit not in ("c62", "h87", "ea", "each", "item", "piece")
        for each in (specification, *specification.things("referencequantity")[:1])
        for unit in each.terms("unitcode", "unittext")
    )


@dataclass
class Calendar:
    """Holds offers' dates against today, and notes what came of each."""

    today: date | None
    compared: dict[str, int] = field(default_factory=dict)

    def compare(self, day: str) -> int:
        """1 for a day to come, -1 for one gone by, and 0 for today or where that is unknown."""
        today = self.today.isoformat() if self.today else day
        return (day > today) - (day < today)

    def period_of(self, thing: Thing) -> Period:
        if 1 in self._sides(thing, "validfrom", "availabilitystarts"):
            return Period.NOT_BEGUN
        ended = -1 in self._sides(thing, "pricevaliduntil", "validthrough", "availabilityends")
        return Period.ENDED if ended else Period.CURRENT

    def _sides(self, thing: Thing, *names: str) -> list[int]:
        texts = (thing.text(name) or "" for name in names)
        days = [text[:10] for text in texts if re.match(r"\d{4}-\d\d-\d\d", text)]
        return [self.compared.setdefault(day, self.compare(day)) for day in days]
