"""WooCommerce's Store API. Its prices are in minor units, and variations are asked for apart."""

import html
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import unquote, urlencode

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from crawler.extract.catalogues.catalogue import CataloguePart, NotACatalogue, Step
from crawler.extract.page import Page
from crawler.extract.structured.offers import availability_of
from crawler.extract.structured.product_record import Product
from crawler.extract.values.money import Money
from crawler.urls.normalization import link_in_header, normalise, origin_of

_PAGE_SIZE, _SAMPLE = 100, 5
_API = "https://api.w.org/"
_SIGNS = re.compile(
    r"plugins/woocommerce/|woocommerce-(?:no-js|page)|content=.WooCommerce|<body[^<>]{0,2000}woocommerce"
)
_CATEGORY = re.compile(r"/product-category/(?:[^/]+/)*?([^/]+)/?$")
_WHOLE_SHOP = {"home", "post-type-archive-product", "woocommerce-shop"}


class _Range(BaseModel):
    min_amount: Decimal
    max_amount: Decimal


class _Prices(BaseModel):
    currency_code: str
    currency_minor_unit: int = Field(ge=0, le=8)
    price: str | Decimal | None = None
    regular_price: str | Decimal | None = None
    price_range: _Range | None = None

    def money(self, amount: str | Decimal | None) -> Money | None:
        if not re.fullmatch("0*[1-9][0-9]{0,20}", str(amount)):
            return None
        return Money(
            amount=Decimal(str(amount)).scaleb(-self.currency_minor_unit),
            currency=self.currency_code,
        )


class _Named(BaseModel):
    id: int = 0
    name: str = ""


class _Product(BaseModel):
    id: int
    name: str
    permalink: str
    prices: _Prices
    parent: int = 0
    sku: str | None = None
    variation: str = ""
    brands: list[_Named] = []
    variations: list[_Named] = []
    is_in_stock: bool | None = None
    is_on_backorder: bool = False


_ANSWER = TypeAdapter(list[_Product])


class WooCommerce:
    """The `Platform` for WooCommerce."""

    name = "WooCommerce"

    def first_step(self, page: Page, headers: Mapping[str, str]) -> Step | None:
        if not _SIGNS.search(page.html) or (query := _part_of_the_shop(page)) is None:
            return None
        named = (
            page.resolve(link.attr("href") or "") for link in page.select(f'link[rel="{_API}"]')
        )
        root = next(named, None) or link_in_header([headers.get("link", "")], page.url, _API)
        root = root or f"{origin_of(page.url)}/wp-json/"
        return _step({"endpoint": f"{root.rstrip('/')}/wc/store/v1/products", "query": query}, 1)

    def sample(self, first: Step) -> Step:
        return _step({**first.carried, "is_a_sample": True}, 1, _SAMPLE)

    def read(self, step: Step, answer: Any, headers: Mapping[str, str]) -> CataloguePart:
        carried = dict(step.carried)
        try:
            products = _ANSWER.validate_python(answer)
            read = _variations if "parents" in carried else _products
            listing = read(products, carried)
        except ValidationError:
            raise NotACatalogue("its answer is no list of products") from None
        if products and products[0].id == carried.get("first"):
            raise NotACatalogue("it gives the same products on every page")
        pages = headers.get("x-wp-totalpages", "")
        if products and not (pages.isdecimal() and int(pages) <= carried["page"]):
            listing.steps.append(_step({**carried, "first": products[0].id}, carried["page"] + 1))
        else:
            parents = carried.get("parents", {}).values()
            listing.unlisted = [parent["url"] for parent in parents if parent["awaited"]]
        return listing


def _part_of_the_shop(page: Page) -> dict[str, str] | None:
    """The query for the products that the page stands for, if there is one."""
    body = page.tree.select_one("body")
    names = (body.attr("class") or "").split() if body else []
    path = page.url.split("/", 3)[3]
    if re.search(r"[?&](?!product_cat=|post_type=|page_id=)", normalise(page.url)):
        return None
    terms = [name.removeprefix("term-") for name in names if name.startswith("term-")]
    if "tax-product_cat" in names and terms:
        return {"category": next(filter(str.isdecimal, reversed(terms)), terms[0])}
    if found := _CATEGORY.search(f"/{path}"):
        return {"category": unquote(found[1])}
    return {} if _WHOLE_SHOP.intersection(names) or path in ("", "shop/", "shop") else None


def _step(carried: dict[str, Any], page: int, size: int = _PAGE_SIZE) -> Step:
    # By id, so that a product which is added meanwhile moves no other to the next page.
    query = {**carried["query"], "orderby": "id", "order": "asc", "per_page": size, "page": page}
    joint = "&" if "?" in carried["endpoint"] else "?"
    return Step(
        f"{carried['endpoint']}{joint}{urlencode(query, safe=',')}", {**carried, "page": page}
    )


def _products(products: list[_Product], carried: dict[str, Any]) -> CataloguePart:
    listing, parents = CataloguePart(), {}
    for product in products:
        row = _row(product)
        if product.variations and not carried.get("is_a_sample"):
            awaited = [each.id for each in product.variations]
            parents[str(product.id)] = {
                "url": product.permalink,
                "name": row.name,
                "brand": row.brand,
                "awaited": awaited,
            }
        else:
            # Its page's markup gives the id for a product that has no SKU.
            sku = None if product.variations else row.sku or str(product.id)
            kind = "from" if product.variations else row.price_kind
            listing.products[product.permalink] = [row.but(sku=sku, price_kind=kind)]
    if parents:
        query = {"type": "variation", "parent": ",".join(parents)}
        onward = {"endpoint": carried["endpoint"], "query": query, "parents": parents}
        listing.steps.append(_step(onward, 1))
    return listing


def _variations(variations: list[_Product], carried: dict[str, Any]) -> CataloguePart:
    """Reads variations, and removes each from its parent's `awaited` list in `carried`."""
    listing = CataloguePart()
    carried["parents"] = parents = {id: dict(parent) for id, parent in carried["parents"].items()}
    owners = {id: key for key, parent in parents.items() for id in parent["awaited"]}
    for each in (each for each in variations if each.id in owners):
        parent = parents[group := owners.pop(each.id)]
        parent["awaited"] = [id for id in parent["awaited"] if id != each.id]
        label = " / ".join(re.split(r"(?:^|, )[^,:]+: ", html.unescape(each.variation))).strip(" /")
        values = {"name": parent["name"], "brand": parent["brand"], "variant": label or None}
        listing.products.setdefault(parent["url"], []).append(_row(each).but(group=group, **values))
    return listing


def _row(product: _Product) -> Product:
    prices, span = product.prices, product.prices.price_range
    return Product(url=product.permalink).but(
        name=html.unescape(product.name),
        sku=html.unescape(product.sku or "") or None,
        brand=html.unescape(product.brands[0].name) if product.brands else None,
        price=prices.money(span.min_amount if span else prices.price),
        availability="BackOrder"
        if product.is_on_backorder
        else availability_of(product.is_in_stock),
        list_price=None if span else prices.money(prices.regular_price),
        price_kind="from" if span else "exact",
        price_source="api",
    )
