"""Lets a record be read from what its selectors matched before, if its page is unchanged.

Only the matched text is kept. The types, patterns and validators work on it anew each time.
"""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from parsel import Selector

from crawler.extract.fields.selectors import Match, Query
from crawler.extract.readings import Readings, name_with

# A match's value, or else its decimal, which JSON would make a text; `prose`; and `currency`.
_Kept = tuple[str | bool | int | None, Decimal | None, bool, str | None]


class LazyNodes:
    """A page, or its rows, parsed only for a selector whose matches are not in `readings`.

    `name` stands for all that `load` depends on.
    """

    def __init__(
        self, readings: Readings, name: str, load: Callable[[], Sequence[Selector]]
    ) -> None:
        self._readings, self._name, self._load = readings, name, load
        self._names: dict[tuple[object, ...], str] = {}

    @cached_property
    def nodes(self) -> Sequence[Selector]:
        return self._load()

    def each(self) -> list["LazyNode"]:
        count = self._readings.recall(self._name, int, lambda: len(self.nodes))
        return [LazyNode(self, number) for number in range(count)]

    def matches(self, query: Query, links: bool, most: int) -> list[list[_Kept] | None]:
        """Returns the first few matches in each node, or None for a node's that cannot be kept."""
        asked = (query.language, query.text, query.scope, links, most)
        if asked not in self._names:
            self._names[asked] = name_with(self._name, asked)
        return self._readings.recall(
            self._names[asked],
            list[list[_Kept] | None],
            lambda: [_first(query, node, links, most) for node in self.nodes],
        )


class LazyNode(NamedTuple):
    among: LazyNodes
    number: int

    @property
    def node(self) -> Selector:
        return self.among.nodes[self.number]

    def find(self, query: Query, *, links: bool, most: int) -> Iterator[Match]:
        """As `query.find`, but its first `most` matches have no node."""
        kept = self.among.matches(query, links, most)[self.number]
        for value, decimal, prose, currency in kept or ():
            yield Match(value if decimal is None else decimal, None, prose, currency)
        if kept is None or len(kept) == most:
            yield from islice(query.find(self.node, "", links=links), len(kept or ()), None)


def _first(query: Query, node: Selector, links: bool, most: int) -> list[_Kept] | None:
    try:
        found = list(islice(query.find(node, "", links=links), most))
    except Exception:
        # It is raised again when its own record is read.
        return None
    kept = [_kept(each.value, each) for each in found]
    return kept if all(isinstance(each[0], str | int | None) for each in kept) else None


def _kept(value: Any, match: Match) -> _Kept:
    if isinstance(value, Decimal):
        return None, value, match.prose, match.currency
    return value, None, match.prose, match.currency
