"""A page's own product, from its schema.org and Open Graph data."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import BaseModel

from crawler.extract.page import Page
from crawler.extract.structured import json_ld, microdata
from crawler.extract.structured.offers import Offer, OfferReader, TooManyOffers, currency_of
from crawler.extract.structured.open_graph import read_open_graph
from crawler.extract.structured.own_product import names_agree, own_products
from crawler.extract.structured.stated_prices import PriceReader
from crawler.extract.structured.things import Thing
from crawler.extract.values.money import Money
from crawler.extract.values.record_keys import declared_key
from crawler.urls.normalization import normalise, route_of

_NOT_ONE_PRODUCT = {"article", "product.group"}


class Product(BaseModel):
    """What a shop says of one product or variant. What it leaves out is None."""

    schema_version: ClassVar[int] = 1

    url: str
    name: str | None = None
    sku: str | None = None
    brand: str | None = None
    price: Money | None = None
    availability: str | None = None


@dataclass(frozen=True)
class Found:
    """A product and, if it states a price that cannot be read safely, why that is None."""

    product: Product
    fault: str | None = None


@dataclass(frozen=True)
class _Variant:
    name: str | None
    sku: str | None
    brand: str | None
    offer: Offer


def read_products(page: Page, currency: str | None = None) -> list[Found]:
    """The page's own product, or each of its variants that has a SKU; [] for any other page.

    `currency` is the site's declared one, for prices that name none. JSON-LD counts before
    microdata, and microdata before Open Graph. `OfferReader.choose` picks among several offers.
    """
    prices = PriceReader(page, currency)
    scripts = json_ld.read_json_ld(page)
    things = scripts.things + microdata.read_microdata(page)
    open_graph = read_open_graph(page)
    own = own_products(page, things, open_graph)
    if _describes_the_same(open_graph, own):
        own.append(open_graph)
    if not own:
        return _unreadable(page, scripts.broken)
    reader = OfferReader(prices, _only_currency(own))
    try:
        run_results = [
            _variants([thing for thing in own if thing.syntax == syntax], reader, page.url)
            for syntax in dict.fromkeys(thing.syntax for thing in own)
        ]
    except TooManyOffers:
        fault = f"price: {own[0].syntax} states too many offers to read"
        return [Found(Product(url=page.url, name=own[0].text("name")), fault)]
    variants = run_results[0]
    for others in run_results[1:]:
        variants = _filled(variants, others, prices)
    return [
        Found(
            Product(
                url=page.url,
                name=variant.name,
                sku=variant.sku,
                brand=variant.brand,
                price=variant.offer.price,
                availability=variant.offer.availability,
            ),
            variant.offer.fault,
        )
        for variant in variants
    ]


def _describes_the_same(open_graph: Thing, own: list[Thing]) -> bool:
    if own:
        return names_agree(open_graph.text("name"), own[0].text("name"))
    # Many shops call every page a product, so the type alone proves nothing.
    offers = open_graph.things("offers")
    if any(re.search(r"[^\D0]", offer.text("price") or "") for offer in offers):
        return open_graph.types.isdisjoint(_NOT_ONE_PRODUCT)
    stocked = any(offer.text("availability") for offer in offers)
    return "product" in open_graph.types and bool(stocked or open_graph.text("sku"))


def _unreadable(page: Page, scripts: list[str]) -> list[Found]:
    """A product in a script that is beyond repair must not pass for a page without one."""
    for script in scripts:
        one = len(re.findall(r"@type\W{1,20}Product\b", script)) == 1 and "ItemList" not in script
        if one and (price := re.search(r"""["']price["']\s*:\s*([^\n}]{0,40})""", script)):
            fault = f"price: JSON-LD states {price[1].strip()!r} in a script that is not JSON"
            return [Found(Product(url=page.url), fault)]
    return []


def _only_currency(own: list[Thing]) -> str | None:
    stated = {currency_of(offer) for thing in own for offer in thing.things("offers")[:20]} - {None}
    return stated.pop() if len(stated) == 1 else None


def _variants(products: list[Thing], reader: OfferReader, url: str) -> list[_Variant]:
    """What one syntax says: an entry for each SKU that has offers, or one for the whole product."""
    name = next(filter(None, (product.text("name") for product in products)), None)
    brand = next(filter(None, (product.text("brand") for product in products)), None)
    sku = next(filter(None, (_sku(product, url) for product in products)), None)
    entries: list[_Variant] = []
    for product in products:
        shared = reader.offers(product)
        members = list(dict.fromkeys(product.things("hasvariant")))
        for member in members or [product]:
            offers = shared if member is product else reader.offers(member)
            if len(shared) == 1 and "offers" not in member.properties and _is_firm(product):
                offers = offers if offers[0].price or offers[0].fault else shared
            own_sku = _sku(member, url)
            several = len({offer.sku for offer in offers} - {None}) > 1
            for offer in offers[:1] if _holds_strays(member) else offers:
                label = member.text("name") or name
                if several and offer.name and (label or "") in offer.name:
                    label = offer.name
                key = offer.sku if several else own_sku or offer.sku
                entries.append(_Variant(label, key, member.text("brand") or brand, offer))
    by_sku: dict[str, list[_Variant]] = {}
    for entry in entries:
        if entry.sku:
            by_sku.setdefault(entry.sku, []).append(entry)
    if len(by_sku) > 1:
        return [
            replace(same[0], offer=reader.choose([entry.offer for entry in same]))
            for same in by_sku.values()
        ]
    offer = reader.choose([entry.offer for entry in entries])
    priced = next(entry for entry in entries if entry.offer is offer)
    return [_Variant(name or priced.name, priced.sku or sku, brand or priced.brand, offer)]


def _is_firm(group: Thing) -> bool:
    """Whether the group's one offer holds for each variant, and is not the span of their prices."""
    offers = group.properties.get("offers", [])[:1]
    return all(isinstance(o, Thing) and o.text("lowprice") == o.text("highprice") for o in offers)


def _holds_strays(product: Thing) -> bool:
    """Whether cards without a scope of their own have spilt their names and offers into it."""
    names = product.properties.get("name", [])[:20]
    return product.syntax == microdata.SYNTAX and len(set(names)) > 1


def _sku(product: Thing, url: str) -> str | None:
    """The SKU, or else another identifier that the shop evidently uses as one."""
    sku = product.text("sku")
    if sku == "0":
        sku = None
    if sku and " " not in sku:
        return sku
    # A SKU with spaces is often a model's name, which other products share.
    for name in ("productid", "mpn"):
        if (other := product.text(name)) and other in url.split("/")[3:]:
            return other
    stated = re.fullmatch(r"(?:sku:)?([^\s:]+)(?: \D+)?", product.text("productid") or "")
    return sku or (stated[1] if stated and re.search(r"\d", stated[1]) else None)


def _filled(
    variants: list[_Variant], others: list[_Variant], prices: PriceReader
) -> list[_Variant]:
    if len(variants) == len(others) == 1:
        return [_merged(variants[0], others[0], prices)]
    if len(variants) == 1 and not (variants[0].sku or variants[0].offer.price):
        return [replace(other, brand=other.brand or variants[0].brand) for other in others]
    by_sku = {other.sku: other for other in others if other.sku}
    return [
        _merged(variant, by_sku[variant.sku], prices)
        if variant.sku in by_sku
        else replace(variant, brand=variant.brand or others[0].brand)
        for variant in variants
    ]


def _merged(first: _Variant, second: _Variant, prices: PriceReader) -> _Variant:
    if first.sku and second.sku and first.sku != second.sku:
        return first
    offer, other = first.offer, second.offer
    # A later syntax overrules an earlier one only with a price that visitors see.
    if not (offer.price or offer.fault) or (
        other.price
        and other.price != offer.price
        and prices.shows(other.price)
        and not (offer.price and prices.shows(offer.price))
    ):
        offer = replace(offer, price=other.price, fault=other.fault)
    return _Variant(
        first.name or second.name,
        first.sku or second.sku,
        first.brand or second.brand,
        replace(offer, availability=offer.availability or other.availability),
    )


@declared_key.register
def _key_of(product: Product) -> str:
    return (
        f"sku:{product.sku}"
        if product.sku
        else f"url:{normalise(product.url)}{route_of(product.url)}"
    )
