"""The interface that each shop platform's catalogue API has here, and its check against pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from crawler.extract.page import Page
from crawler.extract.structured.offers import GONE
from crawler.extract.structured.product_record import Product


class NotACatalogue(ValueError):
    """The answer is not what the platform's documentation describes."""


@dataclass(frozen=True)
class Step:
    """A request for a part of a catalogue. It holds only plain values, as it is stored."""

    url: str
    carried: dict[str, Any] = field(default_factory=dict)
    """What the answer is read with."""


@dataclass
class CataloguePart:
    """What one answer of the API gives."""

    products: dict[str, list[Product]] = field(default_factory=dict)
    """Each variant, by the URL of its product's page."""
    steps: list[Step] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)
    """The pages of products whose variants it does not give."""


class Platform(Protocol):
    name: str

    def first_step(self, page: Page, headers: Mapping[str, str]) -> Step | None:
        """Returns the first request for the page's products, if the page is this platform's."""

    def sample(self, first: Step) -> Step:
        """Returns a request like the first, for only a few products."""

    def read(self, step: Step, answer: Any, headers: Mapping[str, str]) -> CataloguePart:
        """Reads the JSON that answered a step. Raises NotACatalogue."""


def disagreement(listed: Sequence[Product], shown: Sequence[Product]) -> str | None:
    """How a product's rows in the catalogue differ from those of its page, if they do."""
    priced = [each for each in shown if each.price]
    for row in listed:
        same = [
            each
            for each in priced
            if (each.sku, each.price_kind) == (row.sku, "exact")
            and (each.sku or each.url == row.url)
        ]
        if len(same) != 1 or sum(other.sku == row.sku for other in listed) > 1:
            continue
        if same[0].price != row.price:
            return f"it has {row.price} where the page has {same[0].price}"
        stock = row.availability, same[0].availability
        if all(stock) and (stock[0] in GONE) != (stock[1] in GONE):
            return f"it has {stock[0]} where the page has {stock[1]}"
    if priced and {each.price for each in priced}.isdisjoint(row.price for row in listed):
        return f"it has {listed[0].price} where the page has {priced[0].price}"
    return None
