"""Shopify's `/products.json`, and that of a collection. Its prices are in whole units."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from crawler.extract.catalogues.catalogue import CataloguePart, NotACatalogue, Step
from crawler.extract.page import Page
from crawler.extract.structured.embedded_products import is_shopify
from crawler.extract.structured.offers import availability_of
from crawler.extract.structured.product_record import Product
from crawler.extract.values.gtin import valid_gtin
from crawler.extract.values.money import Money
from crawler.urls.normalization import normalise

# Shopify gives at most 250 a page, and pages no further than the 25,000th.
_PAGE_SIZE, _LAST_PAGE, _SAMPLE = 250, 100, 5
# A page with a query or a tag is filtered in ways that the endpoint is not.
_STANDS_FOR = re.compile(
    r"(?P<root>[^/]+//[^/]+(?:/[a-z]{2}(?:-[a-z]{2,4})?)?)"
    r"(?:(?P<collection>/collections/(?!vendors|types)[^/?]+)|/collections|/products(?:/[^/?]+)?)?/?",
    re.I,
)
_CURRENCY = re.compile(
    r"""(?:Shopify\.currency\s*=\s*\{\s*["']?active["']?\s*:|meta\.currency\s*=)\s*["']([A-Z]{3})"""
)


class _Variant(BaseModel):
    id: int
    title: str | None = None
    sku: str | None = None
    barcode: str | None = None
    price: Decimal | None
    compare_at_price: Decimal | None = None
    available: bool | None = None


class _Product(BaseModel):
    id: int
    title: str
    handle: str
    vendor: str | None = None
    variants: list[_Variant]


class _Answer(BaseModel):
    products: list[_Product]


class Shopify:
    """The `Platform` for Shopify."""

    name = "Shopify"

    def first_step(self, page: Page, headers: Mapping[str, str]) -> Step | None:
        says_so = "x-shopid" in headers or headers.get("powered-by", "").lower() == "shopify"
        found = _STANDS_FOR.fullmatch(page.url.partition("?")[0])
        if not (found and (says_so or is_shopify(page.html))):
            return None
        if found["collection"] and "?" in normalise(page.url):
            return None
        stated = _CURRENCY.search(page.html)
        carried = {"root": found["root"], "folder": found["root"] + (found["collection"] or "")}
        return _step({**carried, "currency": stated and stated[1]}, 1)

    def sample(self, first: Step) -> Step:
        return _step(first.carried, 1, _SAMPLE)

    def read(self, step: Step, answer: Any, headers: Mapping[str, str]) -> CataloguePart:
        carried, listing = step.carried, CataloguePart()
        try:
            products = _Answer.model_validate(answer).products
            for product in (each for each in products if each.variants):
                url = f"{carried['root']}/products/{quote(product.handle)}"
                listing.products[url] = [
                    _row(product, each, url, carried["currency"]) for each in product.variants
                ]
        except ValidationError:
            raise NotACatalogue("its answer is no list of products") from None
        if products and products[0].id == carried.get("first"):
            raise NotACatalogue("it gives the same products on every page")
        if products and carried["page"] == _LAST_PAGE:
            raise NotACatalogue("it ends at 25,000 products")
        # A page may be short and not the last, so only an empty one ends the catalogue.
        if products:
            listing.steps.append(_step({**carried, "first": products[0].id}, carried["page"] + 1))
        return listing


def _step(carried: dict[str, Any], page: int, size: int = _PAGE_SIZE) -> Step:
    return Step(
        f"{carried['folder']}/products.json?limit={size}&page={page}", {**carried, "page": page}
    )


def _row(product: _Product, variant: _Variant, url: str, currency: str | None) -> Product:
    several = len(product.variants) > 1
    price, former = (
        Money(amount=amount, currency=currency) if currency and amount and amount > 0 else None
        for amount in (variant.price, variant.compare_at_price)
    )
    own = f"{url}?variant={variant.id}"
    row = Product(url=own if several else url).but(
        name=product.title,
        sku=(variant.sku or "").strip() or None,
        brand=product.vendor or None,
        price=price,
        availability=availability_of(variant.available),
        gtin=valid_gtin(variant.barcode),
        list_price=former,
        variant=variant.title if several else None,
        group=str(product.id) if several else None,
        price_source="api",
    )
    return row.with_clues(as_a_variant=(own, variant.title))
