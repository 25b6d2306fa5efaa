from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from parsel import Selector

from crawler.extract.fields.selectors import css, json_ld, json_path, page_url, xpath
from crawler.extract.fields.types import Country, Url
from crawler.extract.records import Record, faults_of, read_record
from crawler.extract.values.money import Money
from crawler.extract.values.quantities import Quantity
from crawler.extract.values.site_conventions import Site

URL = "https://shop.test/a/b"
P = css("p")
PRICE = json_ld("offers.price")


class Stock(Enum):
    IN = "InStock"
    OUT = "OutOfStock"


def money(amount, currency="EUR"):
    return Money(amount=Decimal(amount), currency=currency)


def ld(text):
    return f'<script type="application/ld+json">{text}</script>'


def product(offers):
    return ld(f'{{"@type": "Product", "offers": {offers}}}')


def read(annotation, selection, node, **site):
    kind = type("Thing", (Record,), {"__annotations__": {"x": annotation}, "x": selection})
    node = Selector(text=node, type="html") if isinstance(node, str) else node
    record = read_record(kind, node, Site(URL, **site))
    return record.x, faults_of(record)


@pytest.mark.parametrize(
    ("annotation", "selection", "node", "expected"),
    [
        (str, P, "<p> a\n<b>b</b>c<br>d<script>x</script><style>y</style>&nbsp;</p>", "a bc d"),
        (str, css("div"), "<div><p>a</p><p>b</p></div>", "a b"),
        (str, P, "<p>1<!-- -->2 <b>3</b><sup>4</sup></p>", "12 3 4"),
        (str, P, "<p> </p><p>a</p><p>b</p>", "a"),
        (str, css("b"), "<b>" * 1500 + "deep", "deep"),
        (str, css("h1", "h2") | xpath("//p"), "<h1></h1><p>a</p>", "a"),
        (str, css("meta"), "<meta content=' a '>", "a"),
        (str, xpath("normalize-space(//p)"), "<p> a </p>", "a"),
        (str | None, P, "<p> \u200b</p>", None),
        (str, css("p", default="none"), "<b>", "none"),
        (str | None, css("p", pattern=r"#(\d+)"), "<p>a</p>", None),
        (int, P, "<p>In stock (22 available)</p>", 22),
        (int, P, "<p>1,299 reviews</p>", 1299),
        (int, P, "<p>0</p>", 0),
        (int, xpath("count(//p)"), "<p></p><p></p>", 2),
        (int, css("p::attr(class)", convert={"Three": 3}.get), "<p class=Three>", 3),
        (int | None, P, "<p>none</p>", None),
        (Decimal, P, "<p>−3,5 °C</p>", Decimal("-3.5")),
        (float, css("p", pattern=r"([\d.]+) out", between=(0, 4.7)), "<p>4.7 out of 5</p>", 4.7),
        (bool, P, "<p>Out of stock</p>", False),
        (bool, xpath("boolean(//b)"), "<p>", False),
        (Stock, css("link"), "<link href='https://schema.org/InStock'>", Stock.IN),
        (Literal["new", "used"], P, "<p>Used</p>", "used"),
        (date, css("time"), "<time datetime=2026-04-03>yesterday</time>", date(2026, 4, 3)),
        (date, css("p", date_order="DMY"), "<p>03/04/2026</p>", date(2026, 4, 3)),
        (Country, P, "<p>UK</p>", "GB"),
        (Url, css("a"), "<a href=' ../c d#v=1 '>x</a>", "https://shop.test/c%20d#v=1"),
        (Url, css("img"), "<img src='data:,' data-src=i.png>", "https://shop.test/a/i.png"),
        (Url, css("a", base_url="/z/"), "<a href=c>", "https://shop.test/z/c"),
        (Url | None, css("a"), "<a href='#'>x</a><a>y</a>", None),
        (Url, page_url(), "<p>", URL),
        (list[int], P, "<p>1</p><p></p><p>1</p>", [1, 1]),
        (list[str], css("p", convert=lambda text: text.split(",")), "<p>a, b</p>", ["a", "b"]),
        (list[str] | None, P, "<b>", None),
        (Money, P, "<p>1.299,00 €</p><p>€1299</p>", money("1299")),
        (Money, P, "<p>€12<sup>.99</sup></p>", money("12.99")),
        (Money, css("p", first=True), "<p>€1</p><p>€2</p>", money("1")),
        (Money, css("p", currency=css("i")), "<p>5.00</p><i>€</i>", money("5")),
        (Money, css("p", currency="CAD"), "<p>$5</p>", money("5", "CAD")),
        (Money, css("p", convert=lambda t: t.replace(" ", ".")), "<p>€1<b>50</b>", money("1.5")),
        (Money | None, P, "<p>Call for price</p>", None),
        (Money, P | css("b"), "<p>Call for price</p><b>€2</b>", money("2")),
        (Money, PRICE, product('[{"price": 1.299, "priceCurrency": "EUR"}]'), money("1.299")),
        (Money, PRICE | P, ld('{"@type": "Product",,') + "<p>€2</p>", money("2")),
        (str, json_ld("a"), ld('{"@graph": [{"@type": ["Product"], "a": "&amp;"}]}'), "&"),
        (str | None, json_ld("a"), ld('{"related": {"@type": "Product", "a": "b"}}'), None),
        (str, json_path("a.1.@id"), {"a": [{}, {"@id": 7}]}, "7"),
        (list[str], json_path("a[?n > `1`].s"), {"a": [{"n": Decimal(2), "s": "x"}]}, ["x"]),
        (Decimal, json_path("a"), Selector(text='{"a": 0.10}'), Decimal("0.10")),
        (int, json_path("a", within="#d"), '<script id=d>{"a": 1}</script>', 1),
        (int, json_path("a", within="script"), '<script>f(); x = {"a": 1}; g()</script>', 1),
        (
            str,
            json_path("a", within="window.S"),
            """<script>window.R = {"a": 0}; window.S = {a: 'it\\'s "}"', b: !0};</script>""",
            'it\'s "}"',
        ),
        (int, json_path("a", within="window.S"), """<script>S=JSON.parse('{"a":1}')</script>""", 1),
    ],
)
def test_a_value_is_found_and_read(annotation, selection, node, expected):
    assert read(annotation, selection, node) == (expected, [])


@pytest.mark.parametrize(
    ("annotation", "selection", "node", "words"),
    [
        (str, css("p", "b"), "<i>", "css('p') | css('b'): required"),
        (list[str], P, "<i>", "required"),
        (str, json_path("a"), {"a": {"b": 1}}, "an object"),
        (Money, P, "<p>€<span>12</span><sup>99</sup></p>", "parts the digits"),
        (Money, css("div"), "<div><p>€12</p><p>990</p></div>", "parts the digits"),
        (Money, xpath("string(//p)"), "<p>€12<sup>99</sup></p>", "parts the digits"),
        (Decimal, css("p", pattern=r"(\d+)"), "<p>12<sup>99</sup></p>", "parts the digits"),
        (Money, P, "<p>€1</p><p>€2</p>", "'€1', '€2': several matches"),
        (Money, P | css("b"), "<p>$5</p><b>€9</b>", "currency"),
        (Money, css("p", currency=css("i")), "<p>5.00</p><i>pts</i>", "pts"),
        (Money, json_path("a", currency="EUR"), {"a": 1.1}, "float"),
        (Money, json_path("a", currency="EUR", convert=Decimal), {"a": 1.1}, "float"),
        (Money, json_path("a", currency="EUR"), {"a": True}, "not a number"),
        (Money, PRICE, product('{"price": "1.299", "priceCurrency": "EUR"}'), "decimal"),
        (Money, json_path("price", currency="USD"), {"price": 1, "currency": "EUR"}, "in EUR"),
        (Money | None, PRICE, ld('{"@type": "Product",,'), "JSON cannot be read"),
        (int, json_path("a", within="window.S"), "<script>S = {a: 1 + 2}</script>", "JSON"),
        (int, json_path("a"), {"a": Decimal("1e999999")}, "believable"),
        (int, P, "<p>1.5</p>", "whole"),
        (int, P, "<p>1.2k</p>", "abbreviated"),
        (int, P, "<p>100+ sold</p>", "bound"),
        (int, css("p", convert=lambda text: {}[text]), "<p>a</p>", "KeyError"),
        (Decimal, P, "<p>1.299</p>", "decimal_separator"),
        (Decimal, P, "<p>10.00 - 20.00</p>", "several numbers"),
        (bool, P, "<p>Not in stock yet</p>", "neither"),
        (Literal["A"], P, "<p>A-</p>", "not one of"),
        (datetime, P, "<p>2026-01-01</p>", "no time"),
        (date, css("p", between=(date(2000, 1, 1), None)), "<p>1970-01-01</p>", "below"),
        (Quantity, css("p", between=(1, 9)), "<p>5 g</p>", "0.005 kg is below"),
        (Url, css("a"), "<a href='javascript:go()'>", "http(s)"),
        (Url, P, "<p>Read more</p>", "element's text"),
    ],
)
def test_a_doubtful_value_is_refused(annotation, selection, node, words):
    value, (fault,) = read(annotation, selection, node)
    assert value is None
    assert words in fault


def test_json_keeps_its_own_point_and_currency_whatever_the_site_shows():
    page = product('{"price": "19.99", "priceCurrency": "CHF"}')
    site = {"currency": "EUR", "decimal_separator": ","}
    assert read(Money, PRICE, page, **site) == (money("19.99", "CHF"), [])


@pytest.mark.parametrize(
    "selection", [css("b"), xpath("//b"), xpath("(//i | //b)[1]"), xpath("string(//b[. != '//'])")]
)
def test_selectors_on_a_row_stay_in_that_row(selection):
    rows = Selector(text="<li><b>1</b></li><li><b>2</b></li>").css("li")
    assert [read(int, selection, row)[0] for row in rows] == [1, 2]
