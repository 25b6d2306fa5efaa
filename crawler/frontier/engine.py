"""The one place that reaches into the private parts of Scrapy's engine.

No signal says that a response's callback and all its items are done, and no public call wakes
the engine. tests/frontier/test_engine.py pins what is relied on here.
"""

import asyncio
import contextvars
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, Protocol

from scrapy import Request, signals
from scrapy.core.downloader import Downloader
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import aiter_errback
from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from crawler.frontier.chain import joined
from crawler.frontier.visit import CURRENT, OPEN, Visit, current_visit

# What must pass through any guard: the interpreter's own ways of stopping.
_STOPS = (KeyboardInterrupt, GeneratorExit)
_OUTPUTS_A_ROUND = 50


class Panic(Exception):
    """A BaseException, such as a Rust parser's panic, which would hang Scrapy if it escaped."""


class Watcher(Protocol):
    def landed(self, visit: Visit, result: Request | Response | BaseException) -> bool: ...
    async def take_turn(self, visit: Visit) -> None: ...
    def finished(self, visit: Visit) -> None: ...
    async def fetch(self, request: Request) -> Visit: ...


class UnpacedDownloader(Downloader):
    """Sends at once what the scheduler hands out. Its slots keep count, but hold nothing back."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        for hook in ("process_request", "process_response"):
            self.middleware.methods[hook] = deque(joined(self.middleware.methods[hook], hook))

    def needs_backout(self) -> bool:
        if not super().needs_backout():
            return False
        # A page in the browser holds no slot, or its own requests might never get one.
        drawn = sum(request in OPEN and OPEN[request].in_browser for request in self.active)
        return len(self.active) - drawn >= self.total_concurrency

    async def _enqueue_request(self, request: Request) -> Response:
        key, slot = self._get_slot(request)
        request.meta[self.DOWNLOAD_SLOT] = key
        slot.active.add(request)
        slot.lastseen = monotonic()
        self.signals.send_catch_log(
            signals.request_reached_downloader, request=request, spider=self.crawler.spider
        )
        try:
            visit = OPEN.get(request)
            if visit is None or visit.on_wire is None:
                return await self._download(slot, request)
            response = await self._download(slot, visit.on_wire)
            request.meta.update(visit.on_wire.meta)
            return response
        finally:
            slot.active.remove(request)


class EngineHooks:
    def __init__(
        self,
        engine: ExecutionEngine,
        watcher: Watcher,
        closing: Callable[[str], None],
        crashed: Callable[[Exception], None],
    ) -> None:
        self._engine, self._watcher = engine, watcher
        self._closing, self._crashed = closing, crashed
        self._handle = engine._handle_downloader_output
        self._call_spider = engine.scraper.call_spider_async
        self._process_item = engine.scraper.itemproc.process_item_async
        self._close = engine.close_spider_async
        vars(engine).update(
            _handle_downloader_output=self._on_download,
            download_async=self._download,
            close_spider_async=self._on_close,
        )
        vars(engine.scraper)["call_spider_async"] = self._guarded_callback
        if engine.scraper.concurrent_items == 1:
            vars(engine.scraper)["handle_spider_output_async"] = self._handle_in_order
        vars(engine.scraper.itemproc)["process_item_async"] = self._guarded_pipelines

    @property
    def started(self) -> bool:
        """Whether the spider's start() has given all that it has."""
        engine = self._engine
        return engine.running and engine._start is None and not engine._start_error

    def nudge(self) -> None:
        if (slot := self._engine._slot) is not None and slot.closing is None:
            slot.nextcall.schedule()

    def force_requests(self) -> None:
        """Asks the scheduler though the engine is backing out, as pipelines may await downloads."""
        while self._engine._slot and not self._engine.downloader.needs_backout():
            if not self._engine._start_scheduled_request():
                return

    def _on_download(
        self, result: Request | Response | Failure, request: Request
    ) -> Deferred[None]:
        visit = OPEN[request]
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
            context.run(self._handle, result, request) if go_on else succeed(None)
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
        visit = await self._watcher.fetch(request)
        if visit.abandoned and parent is not None:
            parent.abandoned = True
        if visit.response is None:
            raise visit.error if isinstance(visit.error, Exception) else Panic(repr(visit.error))
        return visit.response

    async def _on_close(self, *, reason: str = "cancelled") -> None:
        self._closing(reason)
        await self._close(reason=reason)

    async def _guarded_callback(
        self, result: Response | Failure, request: Request
    ) -> AsyncIterator[Any]:
        await self._watcher.take_turn(visit := OPEN[request])
        with _no_panic():
            return self._guarded_output(await self._call_spider(result, request), visit)

    async def _guarded_output(
        self, output: Iterable[Any] | AsyncIterator[Any], visit: Visit
    ) -> AsyncIterator[Any]:
        with _no_panic():
            async for value in as_async_generator(output):
                yield value
                await self._watcher.take_turn(visit)

    async def _handle_in_order(
        self, output: Iterable[Any] | AsyncIterator[Any], request: Request, response: Any
    ) -> None:
        """Scrapy's own way takes two tasks and a queue, even for one item at a time."""
        scraper, handled = self._engine.scraper, 0
        values = as_async_generator(output)
        async for value in aiter_errback(values, scraper.handle_spider_error, request, response):
            # Before the first, so that pages which go in step do so through the pipelines too.
            if handled % _OUTPUTS_A_ROUND == 0:
                await asyncio.sleep(0)
            await scraper._process_spidermw_output_async(value, response)
            handled += 1

    async def _guarded_pipelines(self, item: Any) -> Any:
        with _no_panic():
            return await self._process_item(item)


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
            raise
        raise Panic(f"{type(error).__name__}: {error}") from error
