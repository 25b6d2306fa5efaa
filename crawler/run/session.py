"""What a run remembers across resumes besides its pages: cookies and `spider.state`."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crawler.store.runs.sessions import merged
from crawler.store.values import tagged_json

logger = logging.getLogger(__name__)

# A small session goes into every commit. A large one is saved less often, to bound its cost.
_LARGE = 100_000
_MAX_OF_THE_TIME = 0.05


class Session:
    """The parts of a run's state that components register with `keep`. Each commit saves them."""

    def __init__(self, stored: str | None) -> None:
        self._saved: dict[str, str] = json.loads(stored or "{}")
        self._parts: dict[str, Callable[[], object]] = {}
        self._adopters: dict[str, Callable[[Any], object]] = {}
        self._not_before = 0.0
        self._told: set[str] = set()
        self.text = stored or "{}"
        """As it was last saved or taken in."""

    def keep(
        self, name: str, current: Callable[[], object], adopt: Callable[[Any], object] | None = None
    ) -> Any:
        """Saves what `current` gives from now on. Returns what was saved before, or None.

        `adopt` is given that again, with what the run's other workers have added.
        """
        self._parts[name] = current
        if adopt is not None:
            self._adopters[name] = adopt
        try:
            return tagged_json.loads(self._saved[name]) if name in self._saved else None
        except tagged_json.Unstorable as error:
            logger.warning(
                "The saved %s no longer fits the spider, and is dropped: %s", name, error
            )
            return None

    def changes(self, *, final: bool, mid_page: bool = False) -> str | None:
        """`mid_page`: the spider's state may tell of items that this commit does not hold."""
        began = time.monotonic()
        if began < self._not_before and not final:
            return None
        before = dict(self._saved)
        for name, current in self._parts.items():
            if mid_page and name == "spider.state":
                continue
            try:
                self._saved[name] = tagged_json.dumps(current())
            except tagged_json.Unstorable as error:
                if name not in self._told:
                    self._told.add(name)
                    logger.warning("%s will not survive a resume: %s", name, error)
        large = sum(map(len, self._saved.values())) > _LARGE
        cost = time.monotonic() - began
        self._not_before = began + cost / _MAX_OF_THE_TIME if large else 0.0
        if self._saved == before:
            return None
        self.text = json.dumps(self._saved)
        return self.text

    def take_in(self, stored: str) -> None:
        """Before we go on with sources that another worker may have begun."""
        for name, text in json.loads(stored).items():
            if name in self._adopters and text != self._saved.get(name):
                with suppress(tagged_json.Unstorable):
                    before = tagged_json.loads(self._saved.get(name, "null"))
                    self._adopters[name](
                        merged(before, self._parts[name](), tagged_json.loads(text))
                    )
                    self._saved[name] = text
        self.text = json.dumps(self._saved)
