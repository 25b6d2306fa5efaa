"""The thread on which a crawl's store work runs, so that Scrapy's event loop never waits on it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from crawler.store.cluster.crash_witness import OWN_THREAD
from crawler.store.worker import Worker

_P = ParamSpec("_P")
_T = TypeVar("_T")


class StoreThread:
    """Runs one piece of work at a time."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=f"{OWN_THREAD} store")

    async def call(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await asyncio.wrap_future(self._executor.submit(work, *args, **kwargs))

    async def retrying(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """For work that can be repeated, as it is after an outage of the database or the bucket."""
        return await self.call(self._worker.despite_outages, partial(work, *args, **kwargs))

    def close(self) -> None:
        self._executor.shutdown(wait=False)
