"""Why this process stops crawling, and the one way to make it stop."""

import asyncio

from scrapy.crawler import Crawler

from crawler.gates.run_status import CRASHED
from crawler.run.crash_message import describe


class Stopper:
    """Closes the spider for the first reason that it is given, and remembers that reason."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._closing: asyncio.Task[None] | None = None
        self._crash: str | None = None
        self._why: str | None = None
        self.ending: str | None = None
        """Scrapy's close reason, or one of those in `crawler.gates.run_status`."""
        self.until: float | None = None
        """When it is worth running again, if a host has asked for a long wait."""

    @property
    def stopping(self) -> bool:
        return self.ending is not None

    @property
    def crashed(self) -> bool:
        return self.ending == CRASHED

    @property
    def error(self) -> str | None:
        return self._crash or self._why

    def stop(self, ending: str, *, until: float | None = None, error: str | None = None) -> None:
        if self.ending is None:
            self.ending, self.until, self._why = ending, until, error
            self._closing = asyncio.ensure_future(self._close_spider(ending))

    def crash(self, error: Exception) -> None:
        """Nothing more is committed, so the run resumes from its last good commit."""
        self._crash = self._crash or describe(error)
        self.stop(CRASHED)
        self.ending = CRASHED

    async def _close_spider(self, ending: str) -> None:
        engine = self._crawler.engine
        # A spider that is still being opened cannot be closed yet.
        while engine.start_time is None and engine.spider is not None:
            await asyncio.sleep(0.01)
        if engine.spider is not None:
            await engine.close_spider_async(reason=ending)
