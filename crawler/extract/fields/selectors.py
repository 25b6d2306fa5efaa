"""Says where a field's value is found, and finds it there.

The constructors are typed as returning `Any`, so that `title: str = css("h1")` type-checks.
"""

import html
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from parsel import Selector

from crawler.extract.fields.json_paths import check_path, follow, of_type
from crawler.extract.html.element_text import INLINE_SEAM, collapsed, text_of
from crawler.extract.structured.loose_json import loose_json
from crawler.extract.structured.script_json import script_values

_Language = Literal["css", "xpath", "json_path", "json_ld", "page_url"]

VALUE_ATTRIBUTES = {"meta": "content", "time": "datetime", "input": "value", "link": "href"}
_URL_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("img", "source", "video", "audio", "iframe", "embed", "script"), "src"),
}
_PRICE_PATH = re.compile(r"(?:^|\.)(?:price|lowPrice|highPrice|amount|value)$")
_CURRENCY_KEYS = ("priceCurrency", "currency", "currencyCode", "currency_code")
_VARIABLE = re.compile(r"window\.[\w$.]+")
_XPATH_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[\[\]]|(?:^|[(|,])\s*(?=//)""")
_ENTITY = re.compile(r"&#?\w+;")


class BrokenJson(ValueError):
    """A script that may hold the value cannot be read."""


@dataclass(frozen=True)
class Match:
    """One thing that a selector found."""

    value: Any
    """Text, or a JSON value."""
    node: Any = None
    """What a nested record is read from."""
    prose: bool = False
    """Written for people, where the rest is written for programs."""
    currency: str | None = None
    """As stated beside a price in JSON."""


@dataclass(frozen=True)
class Query:
    """One selector, with the options of the call that named it."""

    language: _Language
    text: str
    options: Mapping[str, Any]
    scope: str | None = None
    """The script for `json_path`, and the type for `json_ld`."""

    def __str__(self) -> str:
        if self.language == "page_url":
            return "page_url()"
        keyword = "type" if self.language == "json_ld" else "within"
        return (
            f"{self.language}({self.text!r}{f', {keyword}={self.scope!r}' if self.scope else ''})"
        )

    def check(self) -> None:
        """Raises ValueError unless the selector is well formed."""
        try:
            if self.language in ("css", "xpath"):
                _try_out(self.language, self.text)
            elif self.language != "page_url":
                check_path(self.text)
            if self.language == "json_path" and self.scope and not _VARIABLE.fullmatch(self.scope):
                _try_out("css", self.scope)
        except Exception as error:
            reason = str(error).partition("\n")[0].rstrip(":")
            raise ValueError(f"{self} is not a valid selector: {reason}") from None

    def find(self, node: Any, url: str, *, links: bool = False) -> Iterable[Match]:
        """Returns the matches. With `links`, an element stands for the address it points to."""
        if self.language == "page_url":
            return [Match(url)]
        markup = isinstance(node, Selector) and hasattr(node.root, "tag")
        if self.language in ("css", "xpath"):
            if not markup:
                return []
            found = node.css(self.text) if self.language == "css" else self._evaluated(node)
            return (_match(each, self.text, links) for each in found)
        documents = list(self._scripts(node)) if markup else [_json_of(node)]
        if self.language == "json_ld":
            documents = list(of_type(documents, self.scope or ""))
        return [self._json_match(*pair) for data in documents for pair in follow(self.text, data)]

    def _evaluated(self, node: Selector) -> list[Selector]:
        expression = self.text if node.root.getparent() is None else _relative(self.text)
        found = node.xpath(expression)
        if inner := _stringified(expression):
            # XPath would run the digits of `12<sup>99</sup>` together.
            first = node.xpath(inner)[:1]
            if first and hasattr(first[0].root, "tag") and INLINE_SEAM in text_of(first[0].root):
                return list(first)
        return list(found)

    def _scripts(self, node: Selector) -> Iterator[Any]:
        variable = None
        if self.language == "json_ld":
            every = node.css("script[type*='ld+json']")
            wanted = (self.scope or "").lower()
            scripts = [script for script in every if wanted in (script.root.text or "").lower()]
        elif self.scope and _VARIABLE.fullmatch(self.scope):
            variable = self.scope
            scripts = node.xpath(".//script[contains(., $name)]", name=variable.split(".")[-1])
        else:
            scripts = node.css(self.scope or "script[type='application/json']")
        broken, found = None, False
        for script in scripts:
            text = script.root if isinstance(script.root, str) else script.root.text
            try:
                for value in script_values(text or "", variable):
                    found = True
                    yield value
            except ValueError as error:
                broken = error
        if broken and not found:
            raise BrokenJson(f"the page's JSON cannot be read: {broken}")

    def _json_match(self, value: Any, holder: Any) -> Match:
        if self.language == "json_ld" and isinstance(value, dict):
            value = value.get("@value", value)
        node, currency = value, None
        if isinstance(value, str):
            if self.language == "json_ld":
                # Templates escape JSON-LD as if it were HTML. Without its ";", "&copy" is a query.
                value = _ENTITY.sub(lambda entity: html.unescape(entity[0]), value)
            value = collapsed(value)
        if holder and _PRICE_PATH.search(self.text):
            stated = (holder.get(key) for key in _CURRENCY_KEYS)
            currency = next((c for c in stated if isinstance(c, str) and c.strip()), None)
        return Match(value, node, currency=currency)


@dataclass(frozen=True)
class Selection:
    """A field's selectors, in the order in which they are tried."""

    queries: tuple[Query, ...]

    def __or__(self, other: object) -> "Selection":
        if not isinstance(other, Selection):
            raise TypeError(
                f"only a selector can follow {self} |, not {other!r}; if a field has the name "
                "of its type, as in `date: date | None`, rename it or write `datetime.date`"
            )
        return Selection(self.queries + other.queries)

    def __str__(self) -> str:
        return " | ".join(map(str, self.queries))


def css(selector: str, *more: str, **options: Any) -> Any:
    """The elements, `::text` or `::attr(name)` that a CSS selector matches."""
    return Selection(tuple(Query("css", text, options) for text in (selector, *more)))


def xpath(selector: str, *more: str, **options: Any) -> Any:
    """The result of an XPath expression. On a row, `//` searches only that row."""
    return Selection(tuple(Query("xpath", text, options) for text in (selector, *more)))


def json_path(path: str, *more: str, within: str | None = None, **options: Any) -> Any:
    """A dotted or JMESPath path into JSON. `within` is a script's selector, or `window.NAME`."""
    return Selection(tuple(Query("json_path", text, options, within) for text in (path, *more)))


def json_ld(path: str, *more: str, type: str = "Product", **options: Any) -> Any:
    """A path into the page's JSON-LD objects of one type."""
    return Selection(tuple(Query("json_ld", text, options, type) for text in (path, *more)))


def page_url(**options: Any) -> Any:
    """The address of the page itself."""
    return Selection((Query("page_url", "", options),))


def _try_out(language: str, text: str) -> None:
    try:
        getattr(Selector(text="<p></p>"), language)(text)
    except ValueError as error:
        # Prefixes are registered on the page's selector, which does not exist yet.
        if "namespace prefix" not in str(error):
            raise


@cache
def _relative(expression: str) -> str:
    """Makes `//` start at the row. From the document, every row would get the first's value."""
    depth = 0

    def respell(token: re.Match[str]) -> str:
        nonlocal depth
        depth += (token[0] == "[") - (token[0] == "]")
        return token[0] + ("" if depth or token[0].endswith(("'", '"', "[", "]")) else ".")

    return _XPATH_TOKEN.sub(respell, expression)


@cache
def _stringified(expression: str) -> str | None:
    """The argument, where the whole expression is `string(…)` or the like."""
    if not (call := re.fullmatch(r"\s*(?:string|normalize-space|number)\((.*)\)\s*", expression)):
        return None
    inner = call[1].strip() or "."
    try:
        _try_out("xpath", inner)
    except ValueError:
        return None
    return _stringified(inner) or inner


def _json_of(node: Any) -> Any:
    if not isinstance(node, Selector):
        return node
    # parsel has read the numbers as floats, so go back to the text where it kept that.
    return loose_json(node._text) if node._text else node.root


def _match(found: Selector, selector: str, links: bool) -> Match:
    root = found.root
    if isinstance(root, str):
        return Match(collapsed(root), found, prose=selector.endswith(("::text", "text()")))
    if isinstance(root, float):
        return Match(
            None if math.isnan(root) else Decimal(int(root)) if root.is_integer() else root
        )
    if not hasattr(root, "tag"):
        return Match(root)
    if links and root.tag in _URL_ATTRIBUTES:
        address = root.get(_URL_ATTRIBUTES[root.tag], "").strip()
        if not address or address.startswith("data:"):
            # A lazily loaded image holds a placeholder until a script swaps it.
            address = root.get("data-src", address).strip()
        if address or not (root.text and root.tag == "link"):
            return Match(address, found)
    if (name := VALUE_ATTRIBUTES.get(root.tag)) and (stated := collapsed(root.get(name, ""))):
        return Match(stated, found)
    return Match(text_of(root), found, prose=True)
