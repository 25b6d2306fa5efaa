"""Writes the selectors that a person might for an element, each with a cost. The lowest is best.

What says what the element means is cheap: `itemprop`, a label beside it, a class that is a word.
Position and generated names are dear, as they are the first things that a redesign changes.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from crawler.extract.html.element_text import text_of
from crawler.extract.shown import words
from crawler.urls.parameters import words_in_name

Element = Any
"""Of lxml."""
Named = tuple[float, str]

_PLAIN_NAME = re.compile(r"-?[A-Za-z_][\w-]*", re.A)
_PLAIN_VALUE = re.compile(r"[\w:./-]{1,50}(?: [\w-]{1,20})?", re.A)
_LABEL = re.compile(r"[^\d'\"\\\n]{2,32}")
_TELLING_ATTRIBUTES = {"itemprop": 1.0, "property": 2.0, "name": 2.5, "rel": 1.5, "aria-label": 3.0}
_TELLING_TAGS = {"h1": 1.5, "title": 3.5, "time": 3.0, "main": 3.0, "article": 3.0, "ins": 3.0}
_TELLING_TAGS |= dict.fromkeys(("h2", "h3", "h4"), 4.0)
_LABEL_TAGS = ("th", "dt", "label", "td")
_OF_OTHER_THINGS = {"description", "keywords", "category", "brand", "image", "currency", "reviewed"}
_STYLING = re.compile(
    r"(?:[mp][trblxyse]?|[wh]|col|row|d|g|gap|text|font|bg|border|flex|grid|items|justify|align|pull"
    r"|float|is|has|js|u|no|fs|fw|clearfix|container|wrapper|wrap|inner|active|selected|first|last|odd"
    r"|even|block|inline|hidden|visible|small|large|bold|left|right|center|span\d+|btn)(?:[-_].*)?"
)
_MODULE = re.compile(r"(.*[a-z]{3}_{1,3})[\w-]{5,8}")
_GENERATED_COST, _POSITION_COST, _MAX_ANCESTORS = 6.0, 8.0, 7


def own_names(element: Element, field: str = "") -> list[Named]:
    """Returns selectors that name just the element, such as `.price`, the cheapest first."""
    tag, wanted = element.tag if _has_a_plain_tag(element) else "*", {*words_in_name(field)}
    found = [(_TELLING_TAGS.get(tag, 5.5), tag)]
    for attribute, value in element.attrib.items():
        if attribute in ("class", "id"):
            sign = "." if attribute == "class" else "#"
            found += (each for name in value.split()[:12] for each in _by_name(sign, name, wanted))
        elif _PLAIN_NAME.fullmatch(attribute) and _PLAIN_VALUE.fullmatch(value):
            cost = _TELLING_ATTRIBUTES.get(
                attribute, 2.8 if attribute.startswith("data-") else None
            )
            if cost and not (is_generated(value) or re.search(r"\d", value)):
                shown = value if _PLAIN_NAME.fullmatch(value) else f"'{value}'"
                prefix = tag if tag in ("meta", "link", "input", "a") else ""
                found.append((cost + fit_of(value, field), f"{prefix}[{attribute}={shown}]"))
    return sorted(found)


def selectors_for(element: Element, within: Element, field: str = "") -> list[Named]:
    """Returns selectors of one or two steps, the cheapest first. They may match others too."""
    if element is within:
        return own_names(element, field)[:3]
    own = own_names(element, field)[:3]
    found = [*own, *_by_label(element, within, own[0], field)]
    found += [(cost + 0.6, element.tag + name) for cost, name in own if name[0] in ".["]
    for depth, above in enumerate(islice(_ancestors(element, within), _MAX_ANCESTORS)):
        for outer_cost, outer in own_names(above, field)[:2]:
            for cost, name in own if outer_cost < 5.5 or not depth else ():
                # A bare tag is no worse than the name that it stands under.
                cost = min(cost, 3.0) if name == element.tag and depth < 3 else cost
                both = max(cost, outer_cost) + 0.5 + 0.1 * min(cost, outer_cost) + 0.1 * depth
                found.append((both, f"{outer} {name}"))
                found += [(both + 0.3, f"{outer} > {name}")] * (not depth)
    placed = [_by_position(element, within, from_the_end=each) for each in (False, True)]
    return sorted({*found, (_POSITION_COST, placed[0])} | {(_POSITION_COST + 0.1, placed[1])})


def _by_position(element: Element, within: Element, *, from_the_end: bool) -> str:
    """Writes a path of `:nth-of-type` steps, whose last may count from the end.

    The two forms differ on a page with one more sibling, which shows that either may be wrong.
    """
    steps: list[str] = []
    for each in (element, *_ancestors(element, within)):
        cost, name = own_names(each)[0]
        if cost < 3 and each is not element:
            return " > ".join([name, *steps[::-1]])
        before, after = (
            len([*each.itersiblings(each.tag, preceding=way)]) for way in (True, False)
        )
        tag = each.tag if _has_a_plain_tag(each) else "*"
        place = (
            f"last-of-type({after + 1})"
            if from_the_end and each is element
            else f"of-type({before + 1})"
        )
        steps.append(f"{tag}:nth-{place}" if before + after and tag != "*" else tag)
    return " > ".join(steps[::-1])


def is_generated(name: str) -> bool:
    """Whether a class or id was made up by a program: `css-1x2yz`, `kQzXpT`, `product-4711`."""
    if re.match(r"(?:css|sc|jsx|svelte|astro|emotion)-|_", name) or re.search(r"\d{3}", name):
        return True
    parts = re.findall("[A-Za-z0-9]+", name)
    return any(
        re.search(
            r"\d[A-Za-z]{2}|[A-Za-z]\d+[A-Za-z]|[A-Z][a-z]?[A-Z][a-z]?[A-Z].*[a-z]|^[a-z][A-Z][A-Z]",
            part,
        )
        or (len(part) > 4 and re.search("[^aeiouy]{5}", part, re.I))
        for part in parts
    )


def _by_name(sign: str, name: str, wanted: set[str]) -> Iterator[Named]:
    if not _PLAIN_NAME.fullmatch(name):
        return
    parts = words_in_name(name)
    cost = 2.6 + 0.1 * len(parts) + 0.8 * bool(re.search(r"\d", name))
    cost -= 1.0 if wanted & {*parts} else 0
    module = _MODULE.fullmatch(name) if sign == "." else None
    if is_generated(name):
        yield _GENERATED_COST, sign + name
        if module and not is_generated(module[1]):
            yield cost + 0.6, f"[class*={module[1]}]"
    else:
        yield (4.8 if _STYLING.fullmatch(name) and not wanted & {*parts} else cost), sign + name


def _by_label(element: Element, within: Element, own: Named, field: str) -> Iterator[Named]:
    """Yields selectors that go by a label, such as `th:contains('UPC') + td`."""
    inner, wanted = "", {*words_in_name(field)}
    for each in (element, *islice(_ancestors(element, within), 2)):
        earlier = (other for other in each.itersiblings(preceding=True) if _has_a_plain_tag(other))
        before = next(earlier, None) if _has_a_plain_tag(each) else None
        if before is not None and len(before) < 4 and (label := _label(text_of(before))):
            is_meant = before.tag in _LABEL_TAGS or text_of(before).endswith(":")
            # In a table of records, the cell before is another of the record's values.
            is_a_value = before.tag == "td" and (
                len(each.getparent()) > 2 or each.getparent() is within
            )
            # A label says little of one thing among many in the box beside it.
            is_all = text_of(each) == text_of(element) != "" or wanted & {*words_in_name(label)}
            may_be_one = len(label.split()) < 3 and not re.fullmatch(r"h\d", before.tag)
            if (is_meant or may_be_one) and (not is_a_value or text_of(before).endswith(":")):
                cost = (1.9 if is_meant else 4.2) + 2.5 * (not is_all)
                cost += 3 * bool(words.NO_TAX.search(label))
                yield cost, f"{before.tag}:contains('{label}') + {each.tag}{inner}"
        prefix = each.text or "" if each.tag in ("p", "li", "td") else ""
        label = _label(re.split(r"(?<=:)|\d", prefix)[0])
        if label and (each is not element or ":" in prefix):
            yield 2.9, f"{each.tag}:contains('{label}'){inner}"
        inner = f" {own[1]}"


def _has_a_plain_tag(element: Element) -> bool:
    return isinstance(element.tag, str) and bool(_PLAIN_NAME.fullmatch(element.tag))


def fit_of(name: str, field: str) -> float:
    """What to add to a selector's cost for the name that the page gives the value."""
    parts, wanted = {*words_in_name(name)}, {*words_in_name(field)}
    return -0.5 if parts & wanted else 4 if parts & _OF_OTHER_THINGS else 0


def _label(text: str) -> str | None:
    label = text.strip(" \t\n\r:：\xa0")
    return label if _LABEL.fullmatch(label) and re.search(r"[^\W\d]{2}", label) else None


def _ancestors(element: Element, within: Element) -> Iterator[Element]:
    for above in element.iterancestors():
        if above is within or above.tag == "html":
            return
        yield above
