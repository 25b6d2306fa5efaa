"""The practice site's shop: a paged listing, and product pages marked up with JSON-LD."""

import json
from dataclasses import dataclass
from html import escape

from crawler.demo.pages import NAME, layout, paragraphs

CURRENCY = "GBP"
_PER_PAGE = 3


@dataclass(frozen=True)
class DemoProduct:
    sku: str
    name: str
    price: str
    description: str
    in_stock: bool = True

    @property
    def path(self) -> str:
        return f"/shop/{self.name.lower().replace(' ', '-')}"


PRODUCTS = (
    DemoProduct(
        "TD-101",
        "Hand trowel",
        "12.50",
        "A narrow steel blade on an ash handle, marked in centimetres so that bulbs go in at the "
        "right depth. The handle is painted orange, which makes it harder to lose in the weeds.",
    ),
    DemoProduct(
        "TD-102",
        "Watering can",
        "24.00",
        "It holds nine litres and balances well when full. The brass rose turns upwards for a "
        "soft shower over seedlings, and comes off altogether for soaking the roots of a tree.",
    ),
    DemoProduct(
        "TD-103",
        "Jute twine",
        "3.20",
        "Two hundred metres in a tin with a hole in the lid. It is gentle on stems, lasts for one "
        "summer out of doors, and can then be thrown on the heap along with the vines.",
    ),
    DemoProduct(
        "TD-104",
        "Cold frame",
        "89.99",
        "A low cedar box with a sloping glass lid that props open at three heights. It arrives "
        "flat, takes half an hour to build, and gives you salad leaves well into December.",
        in_stock=False,
    ),
    DemoProduct(
        "TD-105",
        "Slate labels",
        "7.75",
        "Twelve pointed offcuts from a roofing yard, with a wax pencil. The writing survives rain "
        "and sunshine alike, but rubs away with a drop of oil when the row is sown afresh.",
    ),
    DemoProduct(
        "TD-106",
        "Oak greenhouse",
        "1249.00",
        "Tall enough to stand in, with staging down one side and a roof vent that opens by itself "
        "on warm days. You will need a level brick base and a patient friend to put it up.",
    ),
)


def shop_pages() -> dict[str, str]:
    """The HTML of every page of the shop, by path."""
    lists = [PRODUCTS[start : start + _PER_PAGE] for start in range(0, len(PRODUCTS), _PER_PAGE)]
    listings = {
        _listing_path(number): _listing(number, products, last=number == len(lists))
        for number, products in enumerate(lists, start=1)
    }
    return listings | {product.path: _product_page(product) for product in PRODUCTS}


def api_page(number: int) -> str:
    """The same products as JSON. The prices are JSON numbers, with their trailing zeros."""
    products = PRODUCTS[(number - 1) * _PER_PAGE : number * _PER_PAGE] if number > 0 else ()
    rows = [
        f'{{"sku": "{product.sku}", "name": {json.dumps(product.name)}, '
        f'"price": {product.price}, "in_stock": {json.dumps(product.in_stock)}}}'
        for product in products
    ]
    return f'{{"total": {len(PRODUCTS)}, "items": [{", ".join(rows)}]}}'


def _listing_path(number: int) -> str:
    return "/shop/" if number == 1 else f"/shop/?page={number}"


def _listing(number: int, products: tuple[DemoProduct, ...], *, last: bool) -> str:
    cards = [
        f'<section class="product"><h2><a href="{product.path}">{escape(product.name)}</a></h2>'
        f"<p>{escape(product.description.partition('. ')[0])}.</p>"
        f'<p class="price">£{product.price}</p></section>'
        for product in products
    ]
    if not last:
        cards.append(f'<a class="next" rel="next" href="{_listing_path(number + 1)}">Next page</a>')
    return layout(f"The shop, page {number}", "\n".join(cards))


def _product_page(product: DemoProduct) -> str:
    availability = "InStock" if product.in_stock else "OutOfStock"
    markup = {
        "@context": "https://schema.org",
        "@type": "Product",
        "name": product.name,
        "sku": product.sku,
        "brand": {"@type": "Brand", "name": NAME},
        "offers": {
            "@type": "Offer",
            "price": product.price,
            "priceCurrency": CURRENCY,
            "availability": f"https://schema.org/{availability}",
        },
    }
    content = (
        f"{paragraphs(product.description)}\n"
        f'<p class="price">£{product.price}</p>\n'
        f'<p class="stock">{"In stock" if product.in_stock else "Sold out"}</p>\n'
        f'<p>Item <span class="sku">{product.sku}</span></p>'
    )
    head = f'<script type="application/ld+json">{json.dumps(markup)}</script>'
    return layout(product.name, content, head)
