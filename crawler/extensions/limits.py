"""The CLOSESPIDER_* limits, counted across resumes."""

import math
from collections import Counter
from collections.abc import Mapping

from scrapy.settings import BaseSettings

from crawler.frontier.visit import Visit
from crawler.outcomes import Outcome
from crawler.store.entries import Entry

_COUNTED = ("pagecount", "itemcount", "errorcount", "pagecount_no_item")


class Limits:
    def __init__(self, settings: BaseSettings, counters: Mapping[str, int]) -> None:
        names = (*_COUNTED, "timeout", "timeout_no_item")
        self._limits = {name: settings.getfloat(f"CLOSESPIDER_{name.upper()}") for name in names}
        self.counters = Counter(counters)

    def count(self, visit: Visit, entry: Entry, elapsed: float) -> None:
        answered = visit.response is not None and entry.outcome is not Outcome.PENDING
        if visit.ticket.counted and answered:
            self.counters.update(("pagecount", "pagecount_no_item"))
        self.counters["errorcount"] += visit.raised
        if items := sum(item.valid for item in entry.items):
            self.counters["itemcount"] += items
            self.counters["pagecount_no_item"] = 0
            self.counters["last_item_ms"] = int(elapsed * 1000)

    @property
    def pages_left(self) -> float:
        """The most pages that may yet be needed, at an item a page."""
        names = ("pagecount", "itemcount")
        left = (self._limits[name] - self.counters[name] for name in names if self._limits[name])
        return min(left, default=math.inf)

    def reached(self, elapsed: float) -> str | None:
        """Scrapy's name for the first limit that has been reached."""
        values: dict[str, float] = {name: self.counters[name] for name in _COUNTED}
        values["timeout"] = elapsed
        values["timeout_no_item"] = elapsed - self.counters["last_item_ms"] / 1000
        over = (name for name, limit in self._limits.items() if limit and values[name] >= limit)
        return next((f"closespider_{name}" for name in over), None)
