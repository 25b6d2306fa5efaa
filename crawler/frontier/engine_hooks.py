"""Tells the frontier what becomes of each request in Scrapy's engine.

It notes when a download ends and when a callback and all its items are done, and makes the visit
current for both. `crawler.scrapy_internals.engine` has the private names that this takes.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from scrapy import Request
from scrapy.core.engine import ExecutionEngine
from scrapy.exceptions import DropItem
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import aiter_errback
from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from crawler.frontier.visit import CURRENT, DOWNLOADING, Visit, current_visit
from crawler.scrapy_internals.engine import Engine

# What must pass through any guard: the interpreter's own ways of stopping.
_STOPS = (KeyboardInterrupt, GeneratorExit)
_OUTPUTS_A_ROUND = 50


class Panic(Exception):
    """A BaseException, such as a Rust parser's panic, which would hang Scrapy if it escaped."""


class InvalidItem(DropItem):
    """Tells our own drop from those of the user's pipelines."""


class KeptByPipeline(Exception):
    """A pipeline of the user's has stored an item and returned nothing, so ours get none."""


class Watcher(Protocol):
    def visit_of(self, request: Request) -> Visit: ...
    def landed(self, visit: Visit, result: Request | Response | BaseException) -> bool: ...
    async def take_parse_slot(self, visit: Visit) -> None: ...
    def finished(self, visit: Visit) -> None: ...
    async def fetch(self, request: Request) -> Visit: ...
    async def fetch_for_download(self, waiting: Visit, request: Request) -> Visit: ...


class EngineHooks:
    """Wraps the engine's download, callback and pipeline steps for as long as a spider is open."""

    def __init__(
        self,
        engine: ExecutionEngine,
        watcher: Watcher,
        closing: Callable[[str], None],
        crashed: Callable[[Exception], None],
    ) -> None:
        self._scraper, self._watcher = engine.scraper, watcher
        self._closing, self._crashed = closing, crashed
        self.engine = Engine(engine)
        self.engine.replace(
            on_download=self._on_download,
            download=self._download,
            close=self._on_close,
            callback=self._guarded_callback,
            outputs=self._handle_in_order if engine.scraper.concurrent_items == 1 else None,
            pipelines=self._guarded_pipelines,
        )

    def _on_download(
        self, result: Request | Response | Failure, request: Request
    ) -> Deferred[None]:
        visit = self._watcher.visit_of(request)
        context = contextvars.copy_context()
        context.run(CURRENT.set, visit)
        outcome = result.value if isinstance(result, Failure) else result
        assert outcome is not None
        try:
            go_on = self._watcher.landed(visit, outcome)
        except Exception as error:
            self._crashed(error)
            visit.abandoned, go_on = True, False
        done: Deferred[None] = (
            context.run(self.engine.scrapys_on_download, result, request)
            if go_on
            else succeed(None)
        )
        return done.addBoth(self._finish, visit)

    def _finish(self, result: Any, visit: Visit) -> Any:
        try:
            self._watcher.finished(visit)
        except Exception as error:
            self._crashed(error)
        return result

    async def _download(self, request: Request) -> Response:
        parent = current_visit()
        if parent is not None:
            parent.awaits_downloads = True
        if (waiting := DOWNLOADING.get()) is not None and not waiting.has_landed:
            visit = await self._watcher.fetch_for_download(waiting, request)
        else:
            visit = await self._watcher.fetch(request)
        if visit.abandoned and parent is not None:
            parent.abandoned = True
        if visit.download.response is None:
            raise (
                visit.download.exception
                if isinstance(visit.download.exception, Exception)
                else Panic(repr(visit.download.exception))
            )
        return visit.download.response

    async def _on_close(self, *, reason: str = "cancelled") -> None:
        self._closing(reason)
        await self.engine.scrapys_close(reason=reason)

    async def _guarded_callback(
        self, result: Response | Failure, request: Request
    ) -> AsyncIterator[Any]:
        await self._watcher.take_parse_slot(visit := self._watcher.visit_of(request))
        visit.task = asyncio.current_task()
        with _no_panic():
            return self._guarded_output(await self.engine.scrapys_callback(result, request), visit)

    async def _guarded_output(
        self, output: Iterable[Any] | AsyncIterator[Any], visit: Visit
    ) -> AsyncIterator[Any]:
        visit.task = asyncio.current_task()
        with _no_panic():
            async for value in as_async_generator(output):
                yield value
                await self._watcher.take_parse_slot(visit)

    async def _handle_in_order(
        self, output: Iterable[Any] | AsyncIterator[Any], request: Request, response: Any
    ) -> None:
        """Scrapy's own way takes two tasks and a queue, even for one item at a time."""
        scraper, handled = self._scraper, 0
        values = as_async_generator(output)
        async for value in aiter_errback(values, scraper.handle_spider_error, request, response):
            # Before the first, so that pages which go in step do so through the pipelines too.
            if handled % _OUTPUTS_A_ROUND == 0:
                await asyncio.sleep(0)
            await self.engine.handle_output(value, response)
            handled += 1

    async def _guarded_pipelines(self, item: Any) -> Any:
        if (visit := current_visit()) is not None:
            visit.task = asyncio.current_task()
        with _no_panic(), suppress(KeptByPipeline):
            return await self.engine.scrapys_pipelines(item)
        if visit is not None:
            visit.result.dropped += 1
            visit.result.passed_over += 1
        return None


@contextmanager
def _no_panic() -> Iterator[None]:
    try:
        yield
    except (Exception, *_STOPS):
        raise
    except BaseException as error:
        # A callback that awaits a cancelled task gets this too, though nobody cancelled its own.
        task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
        if task is not None and task.cancelling():
            if (visit := current_visit()) is None or not visit.abandoned:
                raise
            task.uncancel()
        raise Panic(f"{type(error).__name__}: {error}") from error
