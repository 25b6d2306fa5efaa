"""Mending one field from the values that its pages last gave."""

import json
from dataclasses import replace
from datetime import date
from functools import partial

import pytest

from crawler import Money, Record, Site, Url, css
from crawler.extract.values.json_values import plain
from crawler.learning.from_history import CannotMend, PastRecord, mend
from crawler.learning.samples import FetchedPage
from tests.garden_shop import TOOLS, html, new_layout, plain_layout, repriced


def rule_of(kind, selection):
    name = "price" if kind is Money else "field"
    body = {"__annotations__": {name: kind}, name: selection, "__module__": __name__}
    return type("Item", (Record,), body).__rules__[name]


def sample(body):
    return FetchedPage(body, "https://shop.example/p").sample(Site("", currency="GBP"))


def mended(rule, before, tonight):
    """What the mended field reads tonight."""
    pairs = []
    for old, new in zip(map(sample, before), map(sample, tonight), strict=True):
        had = {rule.name: plain(old.read(rule, *rule.selection.queries).value)}
        pairs.append(PastRecord(new, had, partial(lambda it: it, old)))
    found = mend(rule, pairs)
    return found and [pair.sample.read(rule, *found.queries).value for pair in pairs]


PRICE = rule_of(Money, css(".price"))
BEFORE = [*map(plain_layout, TOOLS)]
TONIGHT = repriced(TOOLS, 1, 7)


def prices_after(layout, tools=TONIGHT):
    found = mended(
        PRICE, BEFORE, [html(tool.name, f"<h1>{tool.name}</h1>{layout(tool)}") for tool in tools]
    )
    return found and [each.amount for each in found]


def stale_markup(tool):
    offer = {"price": str(tool.was or tool.price), "priceCurrency": "GBP"}
    data = json.dumps({"@type": "Product", "name": tool.name, "offers": offer})
    was = f"<del>£{tool.was}</del>" if tool.was else ""
    return (
        f'<script type="application/ld+json">{data}</script>{was}<b class="cost">£{tool.price}</b>'
    )


@pytest.mark.parametrize(
    "layout",
    [
        lambda t: f'<s class="a">£{t.was or t.price}</s><b class="css-1a2b3c">£{t.price}</b>',
        lambda t: f'<p>Was <b class="a">£{t.was or t.price}</b></p><b class="b">£{t.price}</b>',
        lambda t: f'<b class="list-price">£{t.was or t.price}</b><b class="b">£{t.price}</b>',
        lambda t: f'<aside><b class="b">£9.99</b></aside><div><b class="b">£{t.price}</b></div>',
        lambda t: f'<del class="price">£{t.price + 9}</del><ins>£{t.price}</ins>',
        lambda t: f"<p>£{int(t.price)}<sup>{str(t.price)[-2:]}</sup></p>",
        stale_markup,
    ],
)
def test_tonights_price_is_found_among_decoys(layout):
    assert prices_after(layout) == [tool.price for tool in TONIGHT]


def test_a_sound_selector_is_left_even_when_every_price_has_changed():
    tonight = repriced(TOOLS, *range(len(TOOLS)))
    assert mended(PRICE, BEFORE, [*map(plain_layout, tonight)]) is None


def test_a_former_price_is_never_taken_even_when_it_alone_gives_back_the_old_values():
    tonight = repriced(TOOLS, *range(len(TOOLS)))
    with pytest.raises(CannotMend):
        mended(PRICE, BEFORE, [*map(new_layout, tonight)])


def test_two_prices_that_nothing_tells_apart_are_refused():
    with pytest.raises(CannotMend, match="nothing says which is right"):
        prices_after(
            lambda t: f'<b class="gold">£{t.was or t.price}</b><b class="blue">£{t.price}</b>'
        )


def test_a_fixed_text_does_not_stand_in_for_a_value_that_is_mostly_the_same():
    rule = rule_of(str, css(".stock"))
    before = [f'<p class="stock">{"Sold out" if n == 3 else "In stock"}</p>' for n in range(12)]
    with pytest.raises(CannotMend):
        mended(rule, before, ['<a class="filter">In stock</a>'] * 12)


@pytest.mark.parametrize(
    ("kind", "selection", "old", "new", "last"),
    [
        (
            list[str],
            css(".tag"),
            '<i class="tag">aN</i><i class="tag">b</i>',
            "<ul><li>aN<li>b</ul>",
            ["a4", "b"],
        ),
        (
            date,
            css(".on"),
            '<p class="on">N May 2026</p>',
            '<time datetime="2026-05-0N"></time>',
            date(2026, 5, 4),
        ),
        (
            Url,
            css(".photo"),
            '<img class="photo" src="/N.jpg">',
            '<img src="/logo.png"><figure><img src="/N.jpg"></figure>',
            "https://shop.example/4.jpg",
        ),
        (
            str,
            css(".ref", pattern=r"Ref (\w+)"),
            '<p class="ref">Ref AN</p>',
            '<p class="code">AN</p>',
            "A4",
        ),
        (
            str,
            css(".ref", convert=str.upper),
            '<p class="ref">aN</p>',
            '<p class="code">aN</p>',
            "A4",
        ),
        (int, css(".left"), '<p class="left">2N left</p>', '<p data-stock="2N"></p>', 24),
        (str, css("h1"), "<h1>Thing N</h1>", "<h1>The Shop</h1><h2>Thing N</h2>", "Thing 4"),
    ],
)
def test_each_type_is_mended(kind, selection, old, new, last):
    pages = [[markup.replace("N", str(n)) for n in range(1, 5)] for markup in (old, new)]
    assert mended(rule_of(kind, selection), *pages)[-1] == last


def test_a_price_that_a_few_pages_have_rightly_lost_is_no_reason_to_mend():
    tonight = [plain_layout(t).replace(f'"price">£{t.price}', '"x">') for t in TOOLS[:2]] + BEFORE[
        2:
    ]
    assert mended(replace(PRICE, optional=True), BEFORE, tonight) is None


def beside(tool, regular, reduced):
    return (
        f"<div>{regular % (tool.was or tool.price)}{reduced % tool.price if tool.was else ''}</div>"
    )


@pytest.mark.parametrize(
    ("regular", "reduced"),
    [
        ('<b class="regular">£%s</b>', '<b class="sale">£%s</b>'),
        ('<b class="amount">£%s</b>', "<strong>Now only £%s</strong>"),
        ('<b class="amount">£%s</b>', "<ins><i>£%s</i></ins>"),
    ],
)
def test_a_reduced_price_that_only_the_changed_pages_have_comes_first(regular, reduced):
    assert prices_after(lambda t: beside(t, regular, reduced)) == [t.price for t in TONIGHT]


def test_a_second_price_that_says_nothing_of_itself_is_a_reason_to_refuse():
    with pytest.raises(CannotMend, match="may not be its price"):
        prices_after(
            lambda t: beside(t, '<b class="css-1a2b3">£%s</b>', '<b class="css-9z8y7">£%s</b>')
        )


def in_a_script(**product):
    return f'<script type="application/json">{json.dumps(product, default=float)}</script>'


@pytest.mark.parametrize(
    "layout",
    [
        lambda t: in_a_script(price=t.was or t.price, salePrice=t.price if t.was else None),
        lambda t: in_a_script(price=int(t.price * 100)),
        lambda t: (
            f'<meta itemprop="price" content="{t.was or t.price}"><b class="b">£{t.price}</b>'
        ),
        lambda t: f'<b class="b">£{t.price}</b><small>statt <i>£{t.was or t.price}</i></small>',
        lambda t: (
            f"<p><del>£{t.was}</del><ins>£{t.price}</ins></p>" if t.was else f"<p>£{t.price}</p>"
        ),
    ],
)
def test_the_price_to_pay_is_told_from_its_copies(layout):
    assert prices_after(layout) == [tool.price for tool in TONIGHT]


def test_a_box_that_has_only_a_struck_out_price_is_no_price():
    with pytest.raises(CannotMend):
        prices_after(lambda t: f"<div><del>£{t.was or t.price}</del> See the basket</div>")


def test_a_page_that_has_sold_out_is_not_given_its_neighbours_price():
    other = '<div class="related"><a href="/b">Try this</a><b class="b">£5.00</b></div>'
    tonight = [
        html(
            "A", "<h1>A</h1>" + (other if t.was else f'<p class="own"><b class="b">£{t.price}</b>')
        )
        for t in TONIGHT
    ]
    assert [each is None for each in mended(PRICE, BEFORE, tonight)] == [
        bool(t.was) for t in TONIGHT
    ]


def test_values_that_were_all_alike_are_not_taken_from_a_side_box():
    side = '<aside><a href="/b">Bench</a><i class="availability">In stock</i></aside>'
    now = ["Sold out" if n in (3, 8) else "In stock" for n in range(12)]
    tonight = [f'<h1>A</h1><p class="x9f2k">{each}</p>{side}' for each in now]
    assert (
        mended(rule_of(str, css(".stock")), ['<p class="stock">In stock</p>'] * 12, tonight) == now
    )


def test_what_would_fill_the_records_that_had_no_value_is_something_else():
    before = [f'<p class="by">Maker {n}</p>' * (n % 3) for n in range(12)]
    tonight = [
        f"<ul>{f'<li>Maker {n}' * bool(n % 3)}{'<li>Free' * (n % 2 + 1)}</ul>" for n in range(12)
    ]
    with pytest.raises(CannotMend, match="also fills the records that had none"):
        mended(rule_of(str | None, css(".by")), before, tonight)
