"""Every reader of prices agrees on which are struck out."""

from decimal import Decimal

import pytest
from parsel import Selector

from crawler.extract.page import Page
from crawler.extract.shown.hints import Hint, element_hints
from crawler.extract.structured.microdata import read_microdata
from crawler.rules.changes.prices import VersionWithPage


@pytest.mark.parametrize(
    ("tag", "attributes", "is_struck"),
    [
        ("del", "", True),
        ("b", 'style="text-decoration: LINE-THROUGH"', True),
        ("b", 'class="grey line-through"', True),
        ("b", 'class="prix-barre"', True),
        ("b", 'data-a-strike="true"', True),
        ("b", 'class="barre-achat"', False),
        ("b", 'class="has-strike"', False),
        ("b", "class style data-label", False),
    ],
)
def test_learning_microdata_and_the_price_gate_agree(tag, attributes, is_struck):
    html = f'<p itemscope><{tag} itemprop="price" {attributes}>19.90</{tag}></p>'
    element = Selector(html).css(tag)[0].root
    [offer] = read_microdata(Page(html, "https://shop.test/"))
    assert [
        bool(element_hints(element.tag, element.attrib) & Hint.STRUCK),
        offer.text("price") is None,
        VersionWithPage({}, lambda: html).has_as_former(Decimal("19.90")),
    ] == [is_struck] * 3
