"""Reads one field's value from a page, or says why it cannot."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from crawler.extract.fields.declarations import SITE_OPTIONS, Rule
from crawler.extract.fields.lazy_nodes import LazyNode
from crawler.extract.fields.selectors import BrokenJson, Match, Query, Selection
from crawler.extract.fields.types import MONEY, TEXT, URL, DeclaredType, as_text
from crawler.extract.html.element_text import BLOCK_SEAM, INLINE_SEAM, collapsed, without_seams
from crawler.extract.values.currencies import currency_code, find_signs
from crawler.extract.values.money import parse_money
from crawler.extract.values.numerals import has_two_readings
from crawler.extract.values.quantities import Quantity
from crawler.extract.values.site_conventions import Site

# How many matches are kept for a later night.
_FEW, _MANY = 2, 200
_POINTED = re.compile(r"-?\d+\.\d+")
_PARTED = "markup parts the digits, so the decimal point is unknown; select a whole number"
_CURRENCY = DeclaredType("currency", lambda raw, site, unit: as_text(raw))


@dataclass(frozen=True)
class Reading:
    value: Any = None
    selectors: str = ""
    raw: Any = None
    refusal: str | None = None


def read_field(rule: Rule, node: Any, site: Site, nested: Callable[[Any, Site], Any]) -> Reading:
    """The first selector that gives a value wins.

    One that finds a value and refuses it ends the search, or a sale price that cannot be read
    would be replaced by the ordinary price unnoticed.
    """
    seen, broken = None, None
    for query in rule.queries:
        raw, values, raws = None, [], []
        try:
            for match in _matches(rule, query, node, site):
                raw = match.value
                seen = raw if seen is None else seen
                if rule.type is None:
                    found = [nested(match.node, _site_for(query, match, node, site))]
                else:
                    found = list(_values(rule.type, query, match, node, site))
                values += (found := [value for value in found if value is not None])
                raws += [raw] * len(found)
                if values and not rule.many and _takes_first(rule, query):
                    break
            if not rule.many and (other := _disagreeing(values)):
                raw = [raws[0], raws[other]]
                raise ValueError("several matches disagree; narrow the selector, or say first=True")
        except BrokenJson as error:
            broken = str(error)
        # A user's `convert` may fail in any way on text that it did not expect.
        except Exception as error:
            return Reading(None, str(query), raw, reason_of(error))
        if values:
            return Reading(
                *((values, str(query), raws) if rule.many else (values[0], str(query), raws[0]))
            )
    return Reading(None, str(rule.selection), seen, broken)


def _matches(rule: Rule, query: Query, node: Any, site: Site) -> Iterable[Match]:
    links = rule.type is URL
    if isinstance(node, LazyNode) and query.language != "page_url":
        if rule.type is not None:
            is_one_enough = not rule.many and _takes_first(rule, query)
            return node.find(query, links=links, most=_FEW if is_one_enough else _MANY)
        node = node.node
    return query.find(node, site.url, links=links)


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def _takes_first(rule: Rule, query: Query) -> bool:
    return bool(query.options.get("first", rule.type in (None, TEXT, URL)))


def _disagreeing(values: list[Any]) -> int:
    sizes = [(v.value, v.unit) if isinstance(v, Quantity) else v for v in values]
    return next((index for index, size in enumerate(sizes) if size != sizes[0]), 0)


def _values(kind: DeclaredType, query: Query, match: Match, node: Any, site: Site) -> Iterator[Any]:
    raw, options = match.value, query.options
    if isinstance(raw, float) and kind.numeric:
        # A type that is exact refuses it here, before `pattern` or `convert` can disguise it.
        kind.read(raw, site, None)
    if raw is not None and "pattern" in options:
        raw = _captured(options["pattern"], as_text(raw), kind.numeric)
    if raw is None or raw == "":
        return
    if convert := options.get("convert"):
        raw = convert(raw if isinstance(raw, dict | list) else without_seams(as_text(raw)))
    elif kind.numeric and isinstance(raw, str) and raw != without_seams(raw):
        raise ValueError(_PARTED)
    elif kind is URL and match.prose and not re.match(r"(?i)https?://|/", raw):
        raise ValueError("this is an element's text; select the link or its attribute")
    site = _site_for(query, match if kind is MONEY else Match(None), node, site)
    for each in raw if convert and isinstance(raw, list | tuple) else [raw]:
        if isinstance(each, str):
            each = collapsed(each)
        if each is None or each == "":
            continue
        if kind.numeric and not match.prose:
            each = _machine_number(each, match, query, site)
        yield kind.read(each, site, options.get("unit"))


def _captured(pattern: Any, text: str, numeric: bool) -> str | None:
    if not (found := re.search(pattern, without_seams(text))):
        return None
    start, end = found.span(1 if found.re.groups else 0)
    if start < 0:
        return None
    if numeric and INLINE_SEAM in (text[start - 1 : start], text[end : end + 1]):
        raise ValueError(_PARTED)
    return text[start:end].strip(f" {BLOCK_SEAM}{INLINE_SEAM}")


def _machine_number(raw: Any, match: Match, query: Query, site: Site) -> Any:
    """Attributes and JSON write 19.99 with a point, even where the page shows 19,99."""
    if not isinstance(raw, str) or not _POINTED.fullmatch(raw):
        return raw
    if not has_two_readings(raw.lstrip("-")) or isinstance(match.value, Decimal):
        return Decimal(raw)
    if site.decimal_separator != "." and "decimal_separator" not in query.options:
        raise ValueError("the point may be a decimal one here; give this field decimal_separator=")
    return raw


def _site_for(query: Query, match: Match, node: Any, site: Site) -> Site:
    changes = {name: value for name, value in query.options.items() if name in SITE_OPTIONS}
    if isinstance(selection := changes.get("currency"), Selection):
        changes["currency"] = _currency_at(selection, node, site)
    if match.currency:
        declared = changes.get("currency")
        stated = _code(match.currency, declared or site.currency)
        if declared and currency_code(declared) != stated:
            raise ValueError(f"the page prices it in {stated}, not {declared}")
        changes["currency"] = stated
    return replace(site, **changes) if changes else site


def _currency_at(selection: Selection, node: Any, site: Site) -> str | None:
    rule = Rule("currency", "currency", False, True, False, selection, _CURRENCY)
    reading = read_field(rule, node, site, lambda node, site: None)
    if reading.refusal:
        raise ValueError(f"its currency, {reading.selectors}: {reading.refusal}")
    return _code(reading.value, site.currency) if reading.value else site.currency


def _code(sign: str, declared: str | None) -> str:
    """A sign such as $ is settled by the declared currency, as it is in a price."""
    with suppress(ValueError):
        return currency_code(sign)
    if find_signs(sign) and (money := parse_money(f"1 {sign}", declared)):
        return money.currency
    raise ValueError(f"{sign[:40]!r} is not a currency")
