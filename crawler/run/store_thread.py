"""The thread for a crawl's store work, so that Scrapy's event loop never waits on a write."""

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

    def __init__(self, worker: Worker, *, is_local: bool) -> None:
        """`is_local`: the state is in SQLite, and the files are on this machine."""
        self._worker, self._is_local = worker, is_local
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=f"{OWN_THREAD} store")

    async def call(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await asyncio.wrap_future(self._executor.submit(work, *args, **kwargs))

    async def retrying(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """For work that can be repeated, as it is after an outage of the database or the bucket."""
        return await self.call(self._worker.despite_outages, partial(work, *args, **kwargs))

    async def read(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """For reading one page's records. In a local store that is done here and now.

        No writer can hold such a read up, and on the thread it would cost three times as much, as
        it gives up the interpreter and waits for it again at each of its many system calls.
        """
        if self._is_local:
            return work(*args, **kwargs)
        return await self.retrying(work, *args, **kwargs)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
