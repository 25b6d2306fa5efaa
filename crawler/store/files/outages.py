"""A database or bucket that fails, and the waiting for one that may come back."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from crawler.base.errors import UserError
from crawler.base.times import span

logger = logging.getLogger(__name__)

_T = TypeVar("_T")

_FIRST_PAUSE, _MAX_PAUSE = 0.1, 2.0


class StoreOutage(OSError):
    """What was tried has had no effect on the state, and may be tried again."""


class Refusal(StoreOutage, UserError):
    """A failure that waiting cannot mend, such as a wrong key or a missing permission.

    It ends a command with exit status 2. A run that is under way crashes, and can be resumed.
    """


class Waiting:
    def __init__(self, longest: float) -> None:
        self.longest = longest
        """Another thread may lower it."""

    def until_done(self, work: Callable[[], _T]) -> _T:
        began, pause = None, _FIRST_PAUSE
        while True:
            try:
                result = work()
            except Refusal:
                raise
            except StoreOutage as outage:
                if began is None and self.longest:
                    logger.warning("Pausing: %s.", outage)
                began = began or time.monotonic()
                if time.monotonic() - began >= self.longest:
                    raise
                time.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE)
            else:
                if began is not None:
                    logger.warning("Going on, after %s.", span(time.monotonic() - began))
                return result
