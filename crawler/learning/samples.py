"""Pages as the learner sees them, and what a field should read on one."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeVar

from parsel import Selector

from crawler.extract.fields.declarations import Rule
from crawler.extract.fields.reading import Reading, read_field
from crawler.extract.fields.selectors import Query, Selection
from crawler.extract.html.css_or_xpath import select
from crawler.extract.page import Page
from crawler.extract.values.json_values import plain
from crawler.extract.values.site_conventions import Site
from crawler.rules.changes.fields import number_of

_T = TypeVar("_T")
STRAIGHT_QUOTES = str.maketrans("’‘“”–—", "''\"\"--")


class FetchedPage:
    """A fetched page, as both of our parsers read it."""

    def __init__(self, html: str, url: str) -> None:
        self.html, self.url = html, url

    @cached_property
    def root(self) -> Selector:
        return Selector(text=self.html or "<html>", type="html")

    @cached_property
    def page(self) -> Page:
        return Page(self.html, self.url)

    @cached_property
    def classes(self) -> frozenset[str]:
        return frozenset(" ".join(self.root.root.xpath("//@class")).split())

    def sample(self, conventions: Site, node: Selector | None = None) -> "Sample":
        site = replace(conventions, url=self.url, base_url=self.page.base)
        return Sample(self, self.root if node is None else node, site)

    def rows(self, conventions: Site, selector: str) -> list["Sample"]:
        return [self.sample(conventions, row) for row in select(self.root, selector)]


@dataclass(eq=False)
class Sample:
    """What one record is read from: a whole page, or one of its rows."""

    document: FetchedPage
    node: Selector
    site: Site
    _read: dict[tuple[str, str], Reading] = field(default_factory=dict)

    @property
    def is_a_row(self) -> bool:
        return self.node is not self.document.root

    def declare(self, conventions: Mapping[str, str]) -> None:
        self.site, self._read = replace(self.site, **conventions), {}

    def read(self, rule: Rule, *queries: Query) -> Reading:
        """Reads a field as the spider would, by the first selector to give or refuse a value."""
        reading = Reading()
        for query in queries:
            if (key := (f"{rule.name} {rule.type_name}", repr(query))) not in self._read:
                alone = replace(rule, selection=Selection((query,)))
                self._read[key] = read_field(alone, self.node, self.site, lambda *_: None)
            reading = self._read[key]
            if reading.value is not None or (reading.refusal and reading.selectors == str(query)):
                break
        return reading

    def means(self, rule: Rule, *queries: Query) -> Any:
        return meaning(self.read(rule, *queries).value)

    def source(self, rule: Rule, queries: Sequence[Query]) -> Query:
        """Returns the first selector that matches anything, or else the first."""
        return next((each for each in queries if self.read(rule, each).raw is not None), queries[0])


@dataclass(frozen=True)
class Example:
    """A sample, with the value that a field should read on it."""

    sample: Sample
    spellings: tuple[str, ...]
    """Texts by which the value may be found on the page."""
    accepts: Callable[[Any], bool]

    def is_met_by(self, rule: Rule, *queries: Query) -> bool:
        value = self.sample.read(rule, *queries).value
        return value is not None and self.accepts(value)


def folded(text: str) -> str:
    return " ".join(text.translate(STRAIGHT_QUOTES).casefold().split())


def meaning(value: Any) -> Any:
    """Makes a value comparable: 5 equals 5.00, and a value equals its stored form."""
    stored = plain(value)
    if isinstance(stored, dict):
        number = number_of(stored)
        unit = stored.get("currency") or stored.get("unit")
        return (number, unit) if number is not None else repr(sorted(stored.items()))
    if isinstance(stored, list):
        return tuple(map(meaning, stored))
    if isinstance(stored, str) and re.fullmatch(r"-?\d{1,30}\.\d{1,30}", stored):
        return Decimal(stored)
    return " ".join(stored.split()) if isinstance(stored, str) else stored


def means(wanted: Any, value: Any) -> bool:
    return bool(meaning(value) == wanted)


def last_segment(url: str) -> str:
    return url.rstrip("/").rpartition("/")[2]


def spread(things: Sequence[_T], most: int) -> list[_T]:
    """Returns up to `most` of the things, evenly spaced over the list."""
    count = min(most, len(things))
    return [things[at * len(things) // count] for at in range(count)]
