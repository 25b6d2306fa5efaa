"""Reads what a page's microdata or RDFa says of products and articles into things."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from turbohtml import Element, Node, Text

from crawler.extract.html.tree import first_element, parent_of
from crawler.extract.page import Page
from crawler.extract.shown.hints import Hint, element_hints
from crawler.extract.structured.things import StatedValue, Thing, term

SYNTAX, RDFA = "microdata", "RDFa"

_MAX_ELEMENTS = 20_000
_MAX_NODES_A_VALUE = 200
_MAX_NODES_A_PAGE = 100_000
_MAX_TEXT = 2000
_PRICES = {"price", "lowprice", "highprice", "minprice"}
_WANTED = _PRICES | {
    *("name", "sku", "productid", "mpn", "brand", "url", "availability", "itemcondition"),
    *("pricecurrency", "currency", "pricetype", "pricecomponenttype", "valueaddedtaxincluded"),
    *("gtin", "gtin8", "gtin12", "gtin13", "gtin14", "isbn", "color", "size", "material", "seller"),
    *("productgroupid", "inproductgroupwithid", "pricevaliduntil", "validfrom", "validthrough"),
    *("eligiblecustomertype", "businessfunction", "validformembertier", "billingduration"),
    *("minvalue", "value", "unitcode", "unittext"),
    *("author", "datepublished", "datecreated"),
}
_HOLDS_OTHERS = {"product", "itemlist", "offercatalog"}
_ASIDE = re.compile(
    r"related|recommend|up-?sell|cross-?sell|similar|recently|also-?(?:bought|like|viewed)", re.I
)
_STRUCK = int(Hint.STRUCK | Hint.REPLACED)


@dataclass(frozen=True)
class _Context:
    """What holds for everything inside an element."""

    owner: Thing | None = None
    aside: bool = False
    # Whether a box of recommendations begins between the owner and here.
    foreign: bool = False
    struck: bool = False
    link: str | None = None


def read_microdata(page: Page) -> list[Thing]:
    elements = page.select("[itemscope], [itemtype], [itemprop]")[:_MAX_ELEMENTS]
    things = {
        element: Thing(SYNTAX, _terms(element.attr("itemtype")))
        for element in elements
        if "itemscope" in element.attrs or "itemtype" in element.attrs
    }
    return _read(page, {element: element.attr("itemprop") for element in elements}, things)


def read_rdfa(page: Page) -> list[Thing]:
    things = {
        element: Thing(RDFA, _terms(element.attr("typeof")))
        for element in page.select("[typeof]")[:_MAX_ELEMENTS]
    }
    stated = page.select("[typeof], [typeof] :is([property], [rel][resource])") if things else []
    properties = {}
    for element in stated[:_MAX_ELEMENTS]:
        # A relation that has no object of its own takes the things inside it.
        outer = parent_of(element) if element in things else None
        hanging = outer.attr("rel") if outer and outer not in things else None
        properties[element] = element.attr("property") or element.attr("rel") or hanging
    return _read(page, properties, things)


def _terms(names: str | None) -> set[str]:
    return {term(name) for name in (names or "").split()}


def _read(
    page: Page, properties: dict[Element, str | None], things: dict[Element, Thing]
) -> list[Thing]:
    if not things:
        return []
    contexts = _Contexts(page, things)
    # Values nested in values are each read in full, so all of them draw on one allowance.
    steps = iter(range(_MAX_NODES_A_PAGE))
    for element, stated in properties.items():
        context = contexts.around(element)
        names = [term(name) for name in (stated or "").split()[:5]]
        if thing := things.get(element):
            thing.top = not names or context.owner is None
            thing.aside = contexts.inside(element).aside
            thing.aside |= bool(thing.top and context.owner and context.owner.types & _HOLDS_OTHERS)
            thing.holds_heading = element in contexts.over_heading
        if context.owner is None or context.foreign:
            continue
        for name in names:
            if name in (*_PRICES, "offers") and (context.struck or _is_struck(element)):
                continue
            if thing:
                context.owner.add(name, thing)
            elif name in _WANTED:
                context.owner.add(name, _value(element, name, steps))
                if name == "name" and (link := context.link or _link_in(element, steps)):
                    context.owner.add("@link", StatedValue(link))
    return list(things.values())


class _Contexts:
    """Each element's context, worked out once however many descendants ask."""

    def __init__(self, page: Page, things: dict[Element, Thing]) -> None:
        self._things = things
        self._known: dict[Element, _Context] = {}
        # HTML Standard 5.2.2: itemref gives an item the properties of elements outside it.
        self._by_itemref = {
            name: thing
            for element, thing in things.items()
            for name in (element.attr("itemref") or "").split()
        }
        self.over_heading: set[Element] = set()
        headings = page.select("h1")
        # Where every card has an h1, it tells nothing.
        for heading in headings if len(headings) <= 2 else headings[:1]:
            element: Element | None = heading
            while element is not None:
                self.over_heading.add(element)
                element = parent_of(element)

    def _is_recommendations(self, element: Element) -> bool:
        """Whether the element is named as a box of recommendations."""
        if element in self.over_heading or element.tag in ("html", "body", "main"):
            return False
        return _ASIDE.search(f"{element.attr('class')} {element.attr('id')}") is not None

    def around(self, element: Element) -> _Context:
        parent = parent_of(element)
        return self._with_itemref(element, _Context() if parent is None else self.inside(parent))

    def inside(self, element: Element) -> _Context:
        path = []
        above: Element | None = element
        while above is not None and above not in self._known:
            path.append(above)
            above = parent_of(above)
        context = _Context() if above is None else self._known[above]
        for step in reversed(path):
            context = self._known[step] = self._enter(step, self._with_itemref(step, context))
        return context

    def _with_itemref(self, element: Element, context: _Context) -> _Context:
        owner = self._by_itemref.get(element.attr("id") or "")
        return replace(context, owner=owner, foreign=False) if owner else context

    def _enter(self, element: Element, context: _Context) -> _Context:
        box, thing = self._is_recommendations(element), self._things.get(element)
        return _Context(
            owner=thing or context.owner,
            aside=context.aside or box,
            foreign=thing is None and (context.foreign or box),
            struck=context.struck or (element not in self.over_heading and _is_struck(element)),
            link=element.attr("href") if element.tag == "a" else context.link,
        )


def _is_struck(element: Element) -> bool:
    return bool(element_hints(element.tag, element.attrs) & _STRUCK)


def _link_in(element: Element, steps: Iterator[int]) -> str | None:
    """Returns the target of a name that is wholly a link, as on a card in a list."""
    link = element if element.tag == "a" else first_element(element)
    if link is None or link.tag != "a":
        return None
    is_whole = _shown(link, "name", steps) == _shown(element, "name", steps)
    return link.attr("href") if is_whole else None


def _value(element: Element, name: str, steps: Iterator[int]) -> StatedValue:
    attributes = ["content", "resource"]
    if element.tag in ("data", "meter", "input"):
        attributes.append("value")
    if element.tag == "time":
        attributes.append("datetime")
    if element.tag == "link" or name in ("url", "availability", "itemcondition"):
        attributes.append("href")
    raw = next(filter(None, map(element.attr, attributes)), "")
    # In "More by <a>Acme</a>", the link is the brand and the rest is its label.
    link = first_element(reversed(element.children)) if name == "brand" else None
    shown = _shown(link, name, steps) if link is not None and link.tag == "a" else ""
    return StatedValue(
        " ".join(raw[:_MAX_TEXT].split()) or None, shown or _shown(element, name, steps) or None
    )


def _shown(element: Element, name: str, steps: Iterator[int]) -> str:
    """The element's text; of a price, without what is struck out."""
    text = ""
    stack: list[Node | None] = [next(iter(element), None)]
    for _ in islice(steps, _MAX_NODES_A_VALUE):
        if not stack or len(text) > _MAX_TEXT:
            break
        if (node := stack.pop()) is None:
            continue
        stack.append(node.next_sibling)
        if isinstance(node, Element):
            if node.tag in ("br", "div", "p") and name not in _PRICES:
                text += " "
            if node.tag not in ("script", "style") and not (name in _PRICES and _is_struck(node)):
                stack.append(next(iter(node), None))
        elif isinstance(node, Text):
            piece = node.data
            # Run together, 12<sup>99</sup> would read as 1299.
            apart = name in _PRICES and piece[:1].isdigit() and not text.endswith((".", ","))
            text += " " + piece if apart else piece
            text = re.sub(r"\s+", " ", text)
    # Half a price would read as another price.
    is_cut = name in _PRICES and any(node is not None for node in stack)
    return "" if is_cut else text[:_MAX_TEXT].strip()
