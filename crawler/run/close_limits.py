"""The CLOSESPIDER_* limits, counted across resumes."""

import math
from collections import Counter
from collections.abc import Mapping

from scrapy.settings import BaseSettings

from crawler.base.outcomes import Outcome
from crawler.conf.scrapy_components import CLOSE_SPIDER, ComponentUse, choice_of
from crawler.frontier.visit import Visit
from crawler.store.values.entries import CommitEntry

_SUMMED = ("pagecount", "itemcount", "errorcount")
_COUNTED = (*_SUMMED, "pagecount_no_item")
LEVELS = ("pagecount_no_item", "last_item_ms")


class CloseLimits:
    """Stands in for Scrapy's CloseSpider extension, with counts that include earlier processes."""

    def __init__(self, settings: BaseSettings, counters: Mapping[str, int]) -> None:
        names = (*_COUNTED, "timeout", "timeout_no_item")
        limits = {name: settings.getfloat(f"CLOSESPIDER_{name.upper()}") for name in names}
        self._limits = {name: limit for name, limit in limits.items() if limit}
        if choice_of(settings, CLOSE_SPIDER) is not ComponentUse.AS_USUAL:
            self._limits = {}
        self.counters = Counter(counters)
        self._by_others: Counter[str] = Counter()
        self._reported = 0

    def hear(self, ours: Mapping[str, int], of_all: Mapping[str, int], elapsed: float) -> None:
        """Learns from a commit what the run's other workers have done."""
        by_others = Counter({name: of_all.get(name, 0) - ours.get(name, 0) for name in _SUMMED})
        if by_others["itemcount"] > self._by_others["itemcount"]:
            self._got_items(elapsed)
        self._by_others, self._reported = by_others, ours.get("pagecount", 0)

    def others_should_know(self, workers: int) -> bool:
        """Whether a limit would be passed, if every worker had done as much since its commit."""
        return (self.counters["pagecount"] - self._reported) * 2 * (workers - 1) >= self.pages_left

    def count(self, visit: Visit, entry: CommitEntry, elapsed: float) -> None:
        answered = visit.download.response is not None and entry.outcome is not Outcome.PENDING
        if visit.queued.counted and answered:
            self.counters.update(("pagecount", "pagecount_no_item"))
        self.counters["errorcount"] += visit.result.raised
        if items := sum(item.valid for item in entry.items):
            self.counters["itemcount"] += items
            self._got_items(elapsed)

    def total(self, name: str) -> int:
        return self.counters[name] + self._by_others[name]

    def _got_items(self, elapsed: float) -> None:
        self.counters["pagecount_no_item"] = 0
        self.counters["last_item_ms"] = int(elapsed * 1000)

    @property
    def pages_left(self) -> float:
        """The most pages that may yet be needed, at an item a page."""
        names = ("pagecount", "itemcount")
        left = (self._limits[name] - self.total(name) for name in names if name in self._limits)
        return min(left, default=math.inf)

    def reached(self, elapsed: float) -> str | None:
        """Scrapy's name for the first limit that has been reached."""
        if not self._limits:
            return None
        values: dict[str, float] = {name: self.total(name) for name in _COUNTED}
        values["timeout"] = elapsed
        values["timeout_no_item"] = elapsed - self.counters["last_item_ms"] / 1000
        over = (name for name, limit in self._limits.items() if values[name] >= limit)
        return next((f"closespider_{name}" for name in over), None)
