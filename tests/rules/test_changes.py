"""Which changes match WATCH, which prices a page shows as former ones, and which pages are gone."""

from decimal import Decimal

import pytest

from crawler.base.errors import UserError
from crawler.extract.page import Page
from crawler.rules.changes.discontinued import says_discontinued
from crawler.rules.changes.fields import as_if_read_alike, only_lost_a_session_id, own_fields
from crawler.rules.changes.prices import NumberChange, VersionWithPage, is_explained
from crawler.rules.changes.watch import rules_of


def priced(amount, currency="EUR"):
    return {"price": {"amount": amount, "currency": currency}}


@pytest.mark.parametrize(
    ("rule", "old", "new", "matches"),
    [
        ({"falls": "10%"}, "100", "90.00", True),
        ({"falls": "10%"}, "100", "90.01", False),
        ({"falls": "10%"}, "100", "120", False),
        ({"falls": 5}, "100", "95", True),
        ({"falls": True}, "100", "99.99", True),
        ({"rises": "10 %"}, "100", "110", True),
        ({"rises": "10%"}, None, "110", False),
        ({"below": 50}, "50", "49.99", True),
        ({"below": 50}, "49", "48", False),
        ({"above": "50"}, None, "51", True),
        ({"falls": "10%", "below": 50}, "100", "60", False),
        ({"changes": True}, "5.0", "5.00", False),
        ({"changes": True}, "5", None, True),
        ({"becomes": 0}, "5", "0.00", True),
    ],
)
def test_a_rule_on_a_price(rule, old, new, matches):
    [rule] = rules_of([{"field": "price.amount", **rule}], "WATCH")
    assert rule.matches("changed", priced(old), priced(new)) is matches


def test_a_price_in_another_currency_has_not_fallen_and_a_new_one_may_be_below():
    falls, below = rules_of([{"field": "price", "falls": "1%"}, {"field": "price", "below": 9}], "")
    assert not falls.matches("changed", priced("100"), priced("80", "GBP"))
    assert (falls.matches("added", {}, priced("8")), below.matches("added", {}, priced("8"))) == (
        False,
        True,
    )


@pytest.mark.parametrize(
    "wrong",
    [
        "falls",
        [{}],
        [{"field": "price"}],
        [{"falls": "5%"}],
        [{"field": "a", "falls": "much"}],
        [{"event": "sold"}],
        [{"field": "a", "below": "5%"}],
        [{"event": "removed", "field": "a", "below": 5}],
    ],
)
def test_a_rule_that_could_never_match_is_refused(wrong):
    with pytest.raises(UserError, match="WATCH"):
        rules_of(wrong, "WATCH")


@pytest.mark.parametrize(
    ("body", "explained"),
    [
        ("<del>1.299,00 €</del>", True),
        ('<span style="text-decoration: line-through">$1,299</span>', True),
        ('<span class="price--old">1 299 kr</span>', True),
        ("<p>Was: £1299.00</p>", True),
        ('{"price": 77900, "compare_at_price": 129900}', True),
        ('{"priceType": "https://schema.org/StrikethroughPrice", "price": "1299.00"}', True),
        ("<p>1.299,00 €, or 779 € a year</p>", False),
        ("<del>999 €</del>", False),
    ],
)
def test_a_fall_is_explained_by_the_old_price_shown_as_such(body, explained):
    move = NumberChange("price.amount", Decimal("1299.00"), Decimal(779))
    assert (
        is_explained(move, VersionWithPage({}, str), VersionWithPage({}, lambda: body)) is explained
    )


def test_a_list_price_in_the_record_explains_a_sale_and_its_end():
    sale, usual = (
        VersionWithPage({"list_price": {"amount": "100.00"}}, str),
        VersionWithPage({}, str),
    )
    assert is_explained(NumberChange("price", Decimal(100), Decimal(60)), usual, sale)
    assert is_explained(NumberChange("price", Decimal(60), Decimal(100)), sale, usual)
    assert not is_explained(NumberChange("price", Decimal(100), Decimal("0.60")), usual, sale)


@pytest.mark.parametrize(
    ("html", "is_gone"),
    [
        ("<p>Sorry, this item has been discontinued.</p>", True),
        ("<h1>No longer available</h1>", True),
        ("<p>Dieser Artikel ist leider nicht mehr verfügbar.</p>", True),
        ("<p>This product is out of stock.</p>", False),
        ("<p>Phone orders are no longer available.</p>", False),
        ("<script>t = 'This product is no longer available'</script><p>A saw</p>", False),
    ],
)
def test_a_page_says_that_its_product_is_gone(html, is_gone):
    assert says_discontinued(Page(html, "http://a.test/")) is is_gone


@pytest.mark.parametrize(
    ("rest", "is_so"),
    [
        ("?PHPSESSID=1793d594", True),
        (";jsessionid=db20a3", True),
        ("?sid=0f3a9c1be7d24a55b6", True),
        ("?id=7", False),
    ],
)
def test_a_url_that_has_only_lost_its_session_id_has_not_changed(rest, is_so):
    assert only_lost_a_session_id(f"http://a.test/a{rest}", "http://a.test/a") is is_so


def test_neither_trailing_zeros_nor_a_collections_path_is_news_of_a_product():
    def version(schema, url, amount, **more):
        price = {"amount": amount, "currency": "EUR"}
        return {"url": url, "price": price, "provenance": {"schema": schema}, **more}

    new = version("Product/2", "https://a.example/products/x", "7", price_source="api", group=None)
    old = version("Product/1", "https://a.example/collections/all/products/x", "7.00")
    assert own_fields(as_if_read_alike(old, new)) == own_fields(new)
    assert as_if_read_alike(new | {"price": old["price"]}, new) == new
