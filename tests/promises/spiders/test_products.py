"""`products` gives a shop's products with no selectors."""

import json

import pytest

from tests.sites import page


def product(name, sku, price, currency="EUR", links=()):
    offer = {"@type": "Offer", "price": price, "priceCurrency": currency, "availability": "InStock"}
    markup = {"@type": "Product", "name": name, "sku": sku, "brand": "Acme", "offers": offer}
    script = f'<script type="application/ld+json">{json.dumps(markup)}</script>'
    return page(name, links=links, head=script)


@pytest.fixture(scope="module")
def shop(serve, new_mannerly):
    links = ["/p/saw", "/p/saw-again", "/p/nail", "/p/tack", "/p/odd", "/about", "/tools/2"]
    site = serve(
        {
            "/tools/": page("Tools", links=links),
            "/tools/2": page("More tools", links=["/p/axe"]),
            "/p/saw": product("Saw", "S-1", "1299.00", links=["/p/far"]),
            "/p/saw-again": product("Saw", "S-1", "1299.00"),
            "/p/axe": product("Axe", "A-1", 19.9),
            "/p/nail": product("Nail", None, "0.05"),
            "/p/tack": product("Tack", None, "0.05"),
            "/p/odd": product("Odd", "O-1", "12.34.5"),
            "/p/far": product("Far", "F-1", "1.00"),
            "/about": page("About us"),
        }
    )
    return site, new_mannerly().crawl("products", url=f"{site.url}/tools/")


def test_a_category_gives_the_products_one_link_outside_it_and_no_further(shop):
    site, result = shop
    assert {row["name"] for row in result.rows} == {"Saw", "Axe", "Nail", "Tack"}
    assert "/p/far" not in site.paths


def test_a_product_has_the_contracts_fields(shop):
    site, result = shop
    row = result.rows_from(site)["/p/axe"]
    assert {name: value for name, value in row.items() if name != "provenance"} == {
        "url": f"{site.url}/p/axe",
        "name": "Axe",
        "sku": "A-1",
        "brand": "Acme",
        "price": {"amount": "19.9", "currency": "EUR"},
        "availability": "InStock",
    }


def test_a_product_is_its_sku_or_else_its_url(shop):
    assert sorted(row["sku"] or "" for row in shop[1].rows) == ["", "", "A-1", "S-1"]


def test_a_page_with_no_product_is_no_error(shop):
    assert shop[1].code == 0
    assert shop[1].pages == {"ok": 7, "duplicate": 1, "invalid": 1}


def test_an_unreadable_price_is_invalid_with_its_url_field_and_text(shop):
    site, result = shop
    [problem] = result.run["problems"]
    assert all(words in str(problem) for words in (f"{site.url}/p/odd", "price", "12.34.5"))


@pytest.mark.slow
def test_a_bare_dollar_needs_the_declared_currency(serve, mannerly):
    site = serve({"/": product("Saw", "S-1", "$5.00", currency=None)})
    assert mannerly.crawl("products", url=site.url).code == 3
    [row] = mannerly.crawl("products", url=site.url, currency="CAD").rows
    assert row["price"] == {"amount": "5.00", "currency": "CAD"}
