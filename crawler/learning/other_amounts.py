"""Tells a product's price from the other amounts on its page, for a selector that reads one.

Those are former prices, savings and other products' prices. It also finds a reduced price that
stands beside the one that is read.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from parsel import Selector

from crawler.extract.fields.declarations import Rule
from crawler.extract.fields.selectors import Query
from crawler.extract.fields.types import MONEY
from crawler.extract.html.element_text import text_of
from crawler.extract.shown import words
from crawler.extract.shown.hints import Hint, element_hints, hints_in_names
from crawler.extract.structured.products import read_products
from crawler.extract.values.currencies import find_signs
from crawler.learning.naming import Element, selectors_for
from crawler.learning.samples import Sample, meaning
from crawler.urls.parameters import words_in_name

_NOT_THE_PRICE = Hint.STRUCK | Hint.FORMER | Hint.OTHER
_REDUCED = {"sale", "special", "now", "offer", "deal", "promo", "reduced", "discounted", "final"}
_ITSELF, _MAX_TEXT = Query("xpath", ".", {}), 60


def is_the_price(rule: Rule) -> bool:
    """Whether a field holds the price to pay, and not another amount such as `list_price`."""
    is_a_price = rule.type is MONEY or (rule.is_numeric and "price" in rule.name)
    is_another = hints_in_names(rule.name) & (_NOT_THE_PRICE | Hint.USUAL)
    return bool(is_a_price and not is_another and not rule.many)


def is_another_amount(rule: Rule, query: Query, sample: Sample) -> bool:
    """Whether a selector reads a former price, a saving or another product's price."""
    if not is_the_price(rule) or sample.read(rule, query).value is None:
        return False
    if (element := _holder(rule, query, sample)) is None:
        return bool(hints_in_names(query.text.replace(".", " ")) & (_NOT_THE_PRICE | Hint.ASIDE))
    return _is_marked(element, sample) or is_a_neighbours(rule, query, sample)


def is_a_neighbours(rule: Rule, query: Query, sample: Sample) -> bool:
    """Whether a selector reads from a side box, or from among related products."""
    element = _holder(rule, query, sample)
    boxes = () if element is None else (element, *_boxes_around(element, sample))
    return any(
        each.tag in ("nav", "footer")
        or ((each.tag == "aside" or _hints(each) & Hint.ASIDE) and each.xpath(".//a[@href]"))
        for each in boxes
    )


def lower_prices(rule: Rule, query: Query, sample: Sample) -> dict[Any, bool]:
    """Finds lower prices beside the one that is read, each with whether it surely applies."""
    own = sample.means(rule, query)
    if query.language not in ("css", "xpath"):
        keys = _reduced_keys(query, sample) if own is not None else ()
        stated = (sample.means(rule, each) for each in keys)
        return {each: True for each in stated if _is_lower(each, own)}
    if (element := _holder(rule, query, sample)) is None or is_a_neighbours(rule, query, sample):
        return {}
    has_fallen = own is None or _is_marked(element, sample)
    found: dict[Any, bool] = {}
    for each in _amounts_beside(element, sample):
        alone = Sample(sample.document, Selector(root=each, type="html"), sample.site)
        value = alone.means(rule, _ITSELF)
        if (
            value is not None
            and not _is_marked(each, sample)
            and (has_fallen or _is_lower(value, own))
        ):
            found[value] = found.get(value) or has_fallen or _is_called_reduced(each, sample)
    return found


def price_boxes(rule: Rule, query: Query, sample: Sample) -> Iterator[Query]:
    """Yields selectors for the small boxes around a price, which may hold it on other pages."""
    element = _holder(rule, query, sample)
    for box in islice(_boxes_around(element, sample), 3) if element is not None else ():
        names = (name for _, name in selectors_for(box, sample.node.root, rule.name)[:8])
        own = (name for name in names if [each.root for each in sample.node.css(name)] == [box])
        if len(text_of(box)) < 2 * _MAX_TEXT and (name := next(own, None)):
            yield Query("css", name, {})


def price_on(sample: Sample) -> Any:
    """The `meaning` of the price that `products` would read there."""
    found = [] if sample.is_a_row else read_products(sample.document.page, sample.site.currency)
    return meaning(found[0].product.price) if found else None


def _is_lower(one: Any, other: Any) -> bool:
    amounts = [each[0] if isinstance(each, tuple) else each for each in (one, other)]
    return one is not None and bool(0 < amounts[0] < amounts[1])


def _reduced_keys(query: Query, sample: Sample) -> Iterator[Query]:
    """Yields the JSON paths of reduced prices beside this one, such as `salePrice`."""
    path = query.text.rpartition(".")[0]
    for match in islice(replace(query, text=path or "@").find(sample.node, sample.site.url), 1):
        for key in match.value if isinstance(match.value, dict) else ():
            named = {*words_in_name(key)}
            if key.isidentifier() and named & _REDUCED and named <= {*_REDUCED, "price", "amount"}:
                yield replace(query, text=f"{path}.{key}".lstrip("."))


def _holder(rule: Rule, query: Query, sample: Sample) -> Element | None:
    """Returns the innermost element with the value, or the first match if none is read."""
    if query.language not in ("css", "xpath"):
        return None
    bare = replace(query, text=re.sub(r"::.*|/(?:text\(\)|@[\w-]+)$", "", query.text))
    found = (getattr(each.node, "root", None) for each in bare.find(sample.node, sample.site.url))
    elements = [each for each in islice(found, 20) if hasattr(each, "tag")]
    value = sample.means(rule, query)
    wanted = _digits(str(value[0] if isinstance(value, tuple) and value else value)).strip("0")
    element = next(
        (e for e in elements if wanted in _digits(text_of(e))), next(iter(elements), None)
    )
    while element is not None and wanted:
        inner = (each for each in element.iterchildren("*") if wanted in _digits(text_of(each)))
        if (child := next(inner, None)) is None:
            break
        element = child
    return element


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def is_shown(query: Query) -> bool:
    """Whether a selector reads what a visitor sees, and not what is written for programs."""
    return query.language == "css" and not re.search(r"::attr|\b(?:meta|input|time)\b", query.text)


def _boxes_around(element: Element, sample: Sample) -> Iterator[Element]:
    """Yields an element's ancestors, short of the one that holds the page's heading."""
    return takewhile(
        lambda box: box is not sample.node.root and box.tag != "body" and box.find(".//h1") is None,
        element.iterancestors() if element is not sample.node.root else (),
    )


def _amounts_beside(element: Element, sample: Sample) -> Iterator[Element]:
    """The innermost elements with an amount of money, in it and next to it or its wrappers."""
    wrappers = (
        e for e in islice(_boxes_around(element, sample), 3) if text_of(e) == text_of(element)
    )
    near = [element]
    for box in (element, *wrappers):
        near += (
            e for way in (True, False) for e in islice(box.itersiblings("*", preceding=way), 1)
        )
    for box in (each for each in near if len(text_of(each)) < 3 * _MAX_TEXT):
        for each in box.iter("*") if not box.xpath("descendant-or-self::a") else ():
            if _is_an_amount(each) and not any(map(_is_an_amount, each.iterchildren("*"))):
                yield each


def _is_an_amount(element: Element) -> bool:
    text = text_of(element)
    return bool(len(text) < _MAX_TEXT and re.search(r"\d", text) and find_signs(text))


def _names(element: Element) -> str:
    values = (value for name, value in element.attrib.items() if name == "class" or "id" in name)
    return " ".join((*values, *(name for name in element.attrib if name.startswith("data-"))))


def _hints(element: Element) -> int:
    struck = element_hints(element.tag, element.attrib) & Hint.STRUCK
    return struck | hints_in_names(_names(element))


def _is_called_reduced(element: Element, sample: Sample) -> bool:
    boxes = (element, *islice(_boxes_around(element, sample), 2))
    own = [each for each in boxes if text_of(each) == text_of(element)]
    said = " ".join((*map(_names, own), re.split(r"\d", text_of(element))[0])).lower()
    return any(each.tag == "ins" for each in own) or not _REDUCED.isdisjoint(
        re.split("[^a-z]+", said)
    )


def _is_marked(element: Element, sample: Sample) -> bool:
    """Whether an amount is struck out, or named or labelled as something other than the price."""
    boxes = (element, *islice(_boxes_around(element, sample), 3))
    if any(_hints(each) & _NOT_THE_PRICE for each in boxes):
        return True
    return any(_has_another_label(e) for e in boxes if text_of(e) == text_of(element))


def _has_another_label(element: Element) -> bool:
    before, parent = element.getprevious(), element.getparent()
    ahead = (parent.text if parent is not None else "") if before is None else before.tail
    if before is not None and isinstance(before.tag, str) and not (ahead or "").strip():
        ahead = text_of(before) if before.tag not in ("h1", "h2", "h3") else ""
    own = re.split(r"\d", text_of(element))[0]
    # A number before the label is part of it, as in "in the last 30 days:", or else another price.
    label = f"{ahead} {own}" if ahead and (":" in ahead or not re.search(r"\d", ahead)) else own
    label = re.sub(r"\d+", "", label)
    is_net = words.NO_TAX.search((element.tail or "")[:20])
    return len(label) < 50 and bool(
        is_net or words.FORMER.search(label) or words.ANOTHER_AMOUNT.search(label)
    )
