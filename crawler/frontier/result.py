"""What the spider and the pipelines make of one response."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from crawler.store.values.entries import DiscoveredRequest, Item, Listing
from crawler.store.values.policy import PageContent


@dataclass(eq=False, slots=True)
class Result:
    """The third part of a visit. Callbacks and pipelines reach it through `current_visit()`."""

    items: list[Item] = field(default_factory=list)
    discovered: list[DiscoveredRequest] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    content: PageContent | None = None
    """For the crawl policy."""
    scope: str | None = None
    """For a listed URL, the folder that the walk takes it to mean."""
    skipped: str | None = None
    invalid: str | None = None
    raised: bool = False
    faults: list[tuple[object, str]] = field(default_factory=list)
    """Items that the spider knows to be invalid, each with the reason."""
    objection: str | None = None
    """Why the whole source fails."""
    provenance: dict[str, Any] | None = None
    """What all the page's items share, once the first has had it worked out."""
    repeats: Counter[bytes] = field(default_factory=Counter)
    """How often this page has given each dont_filter request."""
    masked_alike: dict[bytes, dict[bytes, int]] = field(default_factory=dict)
    """By the digest of a masked item, the place of each item that came to that."""

    def skip(self, reason: str) -> None:
        """The page counts as skipped, unless it gives an item."""
        self.skipped = reason

    def invalidate(self, reason: str, *, raised: bool = False) -> None:
        """The page counts as invalid, for the first reason that is given."""
        self.invalid = self.invalid or reason
        self.raised |= raised
