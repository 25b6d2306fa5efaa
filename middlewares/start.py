"""Marks what start() gives, and reads it no faster than the store can take it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler

from crawler.base import meta
from crawler.run.scheduler import frontier_of

logger = logging.getLogger(__name__)

_AT_ONCE = 500
_REQUESTS_BETWEEN, _RATION_LASTS = 4, 0.5


class StartMiddleware:
    """A spider middleware that sends start requests straight to the scheduler, marked as such.

    It pauses whenever the commit buffer is full, so a long list never piles up in memory.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = crawler.spidercls
        if hasattr(spider, "start_requests") and spider.start is Spider.start:
            logger.warning(
                "Scrapy no longer calls start_requests(): make it `async def start(self)`."
            )
        return cls(crawler)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        frontier = frontier_of(self._crawler)
        number = 0
        async for output in start:
            if isinstance(output, Request):
                output.meta[meta.START] = True
                # Not through the engine's loop, which takes a turn of the reactor for each one.
                self._crawler.engine.crawl(output)
            else:
                yield output
            number += 1
            if number % _AT_ONCE == 0:
                # A long list would otherwise get one slice for every hundred pages that are read.
                frontier.ration(_REQUESTS_BETWEEN, _RATION_LASTS)
                await asyncio.sleep(0)
                await frontier.buffer.room()
