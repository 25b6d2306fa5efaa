"""Turns one syntax's description of a product into a record for each of its variants."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, urlsplit

from crawler.extract.page import Page
from crawler.extract.structured import embedded_products, json_ld, microdata, open_graph
from crawler.extract.structured.offer_terms import Terms
from crawler.extract.structured.offers import Offer, OfferReader
from crawler.extract.structured.own_product import group_of
from crawler.extract.structured.product_record import Found, PriceSource, Product
from crawler.extract.structured.things import Thing
from crawler.extract.values.gtin import valid_gtin
from crawler.urls.normalization import host_of, normalise
from crawler.urls.public_suffixes import source_of

_SOURCES: dict[str, PriceSource] = {
    json_ld.SYNTAX: "json-ld",
    microdata.SYNTAX: "microdata",
    microdata.RDFA: "microdata",
    open_graph.SYNTAX: "open-graph",
    embedded_products.SYNTAX: "page",
}
_GTINS = ("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "ean", "upc", "isbn")
_OF_AN_OFFER = ("price", "list_price", "tax_included", "availability", "condition")
_VARIES_BY = ("color", "size", "material", "pattern", "variant")


@dataclass(frozen=True)
class _Entry:
    """One offer, with what tells its variant from the others."""

    offer: Offer
    name: str | None
    brand: str | None
    sku: str | None
    gtin: str | None
    mpn: str | None
    url: str | None
    label: str | None


def variants_of(products: list[Thing], reader: OfferReader, page: Page) -> list[Found]:
    """Returns a record for each variant. Offers differ by their SKUs, GTINs, URLs or names."""
    name = _first(products, lambda each: each.text("name"))
    brand = _first(products, lambda each: each.text("brand"))
    sku = _first(products, lambda each: _sku(each, page.url))
    entries = [entry for each in products for entry in _entries(each, products, reader, page)]
    code = reader.in_one_currency([entry.offer for entry in entries])
    entries = [e for e in entries if not e.offer.price or e.offer.price.currency == code]
    ordinary = [entry for entry in entries if entry.offer.terms is Terms.ORDINARY]
    has_a_price = any(entry.offer.price or entry.offer.fault for entry in ordinary)
    parts = _parted(ordinary if has_a_price else entries, 0)
    group = _first(products, group_of)
    if not group and len(parts) > 1:
        group = sku or page.canonical or page.url
    found, alike = [], Counter((part[0].sku, part[0].gtin, part[0].label) for part in parts)
    for part in parts:
        offer = reader.choose([entry.offer for entry in part])
        entry = next(entry for entry in part if entry.offer.thing is offer.thing)
        if len(parts) == 1:
            url = entry.url if group else None
            entry = replace(entry, name=name or entry.name, sku=entry.sku or sku, url=url)
        elif entry.url and (
            alike[marks := (entry.sku, entry.gtin, entry.label)] > 1 or not any(marks)
        ):
            entry = replace(entry, label=variant_mark(entry.url))
        product = _product(entry, offer, page).but(
            name=entry.name or name,
            brand=entry.brand or brand,
            variant=entry.label if group else _first(products, _own_label),
            group=group,
            price_source=_SOURCES[products[0].syntax],
        )
        if len(parts) == 1 and not group:
            product = product.with_clues(as_a_variant=_as_a_variant(offer, name, page))
        closed = "its only price is for members, businesses, rent or instalments"
        found.append(Found(product, offer.fault, closed if offer.terms is Terms.CLOSED else None))
    return found


def _product(entry: _Entry, offer: Offer, page: Page) -> Product:
    return Product(url=entry.url or page.url).but(
        **{key: getattr(entry, key) for key in ("sku", "gtin", "mpn")},
        **{key: getattr(offer, key) for key in _OF_AN_OFFER},
        price_kind="from" if offer.is_lowest else "exact",
    )


def _own_label(product: Thing) -> str | None:
    """Returns a product's colour or size, unless it names several to choose from."""
    is_a_choice = any(len(product.properties.get(name, ())) > 1 for name in _VARIES_BY)
    return None if is_a_choice else _label(product, None, False)


def _as_a_variant(offer: Offer, name: str | None, page: Page) -> tuple[str | None, str | None]:
    """Returns the URL and label that a lone offer would have as a variant.

    It may be the last that is left of several, and is to stay the same record.
    """
    items = [*offer.thing.things("itemoffered")[:1], offer.thing]
    url = _first(items, lambda thing: _url(thing, page))
    if url and not url.startswith((f"{page.url}?", f"{page.url}&", f"{page.url}#")):
        url = None
    label = _first(items, lambda thing: _label(thing, name, True))
    return url, label or (url and variant_mark(url))


def _first(products: list[Thing], read: Callable[[Thing], str | None]) -> str | None:
    return next(filter(None, map(read, products)), None)


def _entries(
    product: Thing, all_of_them: list[Thing], reader: OfferReader, page: Page
) -> Iterator[_Entry]:
    shared, name = reader.offers(product), product.text("name")
    members = list(dict.fromkeys(product.things("hasvariant")))
    is_one_of_several = bool(members) or (len(all_of_them) > 1 and bool(group_of(product)))
    # A variant that has a page of its own may be only a link to it.
    described = [each for each in members if each.properties.keys() - {"url", "@id"}]
    for member in described or [product]:
        offers = shared if member is product else reader.offers(member)
        if len(shared) == 1 and "offers" not in member.properties and not shared[0].is_lowest:
            offers = offers if offers[0].price or offers[0].fault else shared
        offers = offers[:1] if _holds_strays(member) else offers
        own = _Entry(
            offers[0],
            member.text("name") or name,
            member.text("brand"),
            _sku(member, page.url),
            _gtin(member),
            member.text("mpn"),
            _url(member, page) if is_one_of_several else None,
            _label(member, name if members else None, is_one_of_several),
        )
        yield from _of_offers(own, member, offers, page, is_one_of_several)


def _of_offers(
    own: _Entry, product: Thing, offers: list[Offer], page: Page, is_a_variant: bool
) -> Iterator[_Entry]:
    """What an offer says of its item counts where the offers differ, or the product is silent."""
    items = [_item_of(offer, product) for offer in offers]
    skus = [_first(each, lambda thing: thing.text("sku")) for each in items]
    gtins = [_first(each, _gtin) for each in items]
    # Several sellers' offers are of one thing, whatever they call it and wherever they lead.
    is_a_market = len({offer.thing.text("seller") for offer in offers} - {None}) > 1
    is_a_choice = len(offers) > 1 and not is_a_market
    for offer, item, sku, gtin in zip(offers, items, skus, gtins, strict=True):
        name = _first(item, lambda thing: thing.text("name")) if is_a_choice else None
        url = _first(item, lambda thing: _url(thing, page)) if is_a_choice or is_a_variant else None
        yield replace(
            own,
            offer=offer,
            name=name if name and (own.name or "") in name else own.name,
            sku=sku if len({*skus} - {None}) > 1 else own.sku or sku,
            gtin=gtin if len({*gtins} - {None}) > 1 or len({*skus}) > 1 else own.gtin or gtin,
            mpn=_first(item, lambda thing: thing.text("mpn"))
            or (None if len({*skus}) > 1 else own.mpn),
            url=url if is_a_choice or not own.url or "?" in (url or "") else own.url,
            label=own.label
            or (_first(item, lambda t: _label(t, own.name, True)) if is_a_choice else None),
        )


def _item_of(offer: Offer, product: Thing) -> list[Thing]:
    stated = [*offer.thing.things("itemoffered")[:1], offer.thing]
    return [thing for thing in stated if thing is not product]


_MARKS: tuple[Callable[[_Entry], str | None], ...] = (
    lambda entry: entry.sku,
    lambda entry: entry.gtin and entry.gtin.zfill(14),
    lambda entry: entry.url and variant_mark(entry.url),
    lambda entry: None if entry.offer.period or entry.offer.condition else entry.label,
)


def variant_mark(url: str) -> str:
    """Returns a key that is equal for the URLs of one variant, whatever their paths."""
    parts = urlsplit(url)
    if chosen := parse_qs(parts.query).get("variant"):
        return chosen[0]
    return urlsplit(normalise(url)).query + parts.fragment or parts.path.rstrip("/")


def _parted(entries: list[_Entry], level: int) -> list[list[_Entry]]:
    """Groups entries by variant, trying each of `_MARKS` in turn from `level` on."""
    if level == len(_MARKS):
        return [entries]
    parts: dict[str | None, list[_Entry]] = {}
    for entry in entries:
        parts.setdefault(_MARKS[level](entry), []).append(entry)
    unmarked = parts.pop(None, [])
    # One that has no mark at all only sums up the others.
    taken = [{mark(entry) for part in parts.values() for entry in part} for mark in _MARKS]
    others = [
        entry
        for entry in unmarked
        if any(
            mark(entry) and mark(entry) not in seen and seen != {None}
            for mark, seen in zip(_MARKS[level + 1 :], taken[level + 1 :], strict=True)
        )
    ]
    if len(parts) + bool(others) < 2:
        return _parted(entries, level + 1)
    return [each for part in (*parts.values(), others) if part for each in _parted(part, level + 1)]


def _url(thing: Thing, page: Page) -> str | None:
    stated = thing.text("url") or ""
    url = page.resolve(stated) if stated else None
    sources = {source_of(host_of(own)) for own in (page.url, page.canonical or page.url)}
    if not url or source_of(host_of(url)) not in sources:
        return None
    return url + "".join(stated.partition("#")[1:])


def _label(thing: Thing, whole: str | None, may_be_its_name: bool) -> str | None:
    """Returns the name of a variant, such as "Blue / M". `whole` is its product's name."""
    if said := " / ".join(filter(None, map(thing.text, _VARIES_BY))):
        return said
    name = thing.text("name") if may_be_its_name else None
    return name and (name.removeprefix(whole or "").strip(" -–—/|,:()") or None)


def _gtin(thing: Thing) -> str | None:
    return next(filter(None, (valid_gtin(thing.text(name)) for name in _GTINS)), None)


def _holds_strays(product: Thing) -> bool:
    """Whether other products' cards lack an `itemscope`, so that this one has their offers."""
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
