"""Notices that a crawl waits for something in the user's code that will not come, and says what."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import scrapy

import crawler
from crawler.base.errors import UserError
from crawler.base.times import span
from crawler.frontier.frontier import Frontier
from crawler.frontier.visit import Visit
from crawler.redaction.redact import redact_url

# A longer pause between two looks was this process's own, as when it was suspended.
_MAX_CHECK_GAP = 2.0
_NOT_THE_USERS = tuple(str(Path(str(each.__file__)).parent) for each in (asyncio, crawler, scrapy))


class StallWatch:
    """A crawl has stalled if pages are open, none is on the wire, and none gets on for `limit`."""

    def __init__(self, frontier: Frontier, limit: float) -> None:
        self._frontier, self._limit = frontier, limit
        self._progress, self._looked_at, self._waited = 0, time.monotonic(), 0.0

    def look(self) -> UserError | None:
        """If it has stalled, ends the waits and gives the error. The pages stay pending."""
        visits, now = list(self._frontier.open.values()), time.monotonic()
        moves = self._frontier.progress != self._progress or any(map(_is_on_the_wire, visits))
        self._waited = (
            0 if moves or not visits else self._waited + min(now - self._looked_at, _MAX_CHECK_GAP)
        )
        self._progress, self._looked_at = self._frontier.progress, now
        if self._waited <= self._limit:
            return None
        tasks = {visit: task for visit in visits if (task := visit.task or visit.download.task)}
        places = {visit: found for visit, task in tasks.items() if (found := _waits_in(task))}
        culprit = next(reversed(places), visits[0])
        place = places.get(culprit) or _any_wait()
        for visit, task in tasks.items():
            visit.abandoned = True
            task.cancel()
        return _stall(place, self._waited, f"on {redact_url(culprit.request.url)}")


def within(
    limit: float, crash: Callable[[Exception], None], step: Callable[[], Awaitable[None]]
) -> Callable[[], Awaitable[None]]:
    """The opening or the closing of the pipelines, which ends the crawl if it outlasts `limit`."""

    async def bounded() -> None:
        task = asyncio.ensure_future(step())
        if (await asyncio.wait([task], timeout=limit))[0]:
            return task.result()
        crash(_stall(_any_wait(), limit, "as the spider opens or closes"))
        task.cancel()
        return None

    return bounded


def _stall(place: str, seconds: float, when: str) -> UserError:
    return UserError(
        f"{place} has waited {span(seconds)} {when}, with nothing under way that could end the "
        "wait (if it is meant to take so long, raise RETRY_MAX_ELAPSED)"
    )


def _any_wait() -> str:
    """Scrapy gives a coroutine of the user's a task of its own."""
    places = filter(None, map(_waits_in, asyncio.all_tasks()))
    return next(places, "a middleware, a callback or a pipeline")


def _is_on_the_wire(visit: Visit) -> bool:
    download = visit.download
    return download.wire is not None and download.captured is None and download.error is None


def _waits_in(task: asyncio.Task[Any]) -> str | None:
    """The innermost function of the user's that the task is suspended in."""
    place = None
    awaited: Any = task.get_coro()
    while (frame := getattr(awaited, "cr_frame", None)) is not None:
        if not (code := frame.f_code).co_filename.startswith(_NOT_THE_USERS):
            place = f"{code.co_qualname} ({Path(code.co_filename).name} line {frame.f_lineno})"
        awaited = awaited.cr_await
    return place
