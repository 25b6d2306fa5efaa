"""Maps a function over partitions: here, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import TypeVar

from crawler.base.errors import UserError
from crawler.base.extras import require
from crawler.redaction.redact import redact_text

_A = TypeVar("_A")
_R = TypeVar("_R")

_CONNECT_TIMEOUT = 10


@dataclass(frozen=True)
class Executor:
    pool: futures.Executor | None = None
    width: int = 1

    def map(self, function: Callable[[_A], _R], partitions: Iterable[_A]) -> Iterator[_R]:
        """In order, with only so many under way that memory does not grow with the job."""
        if self.pool is None:
            yield from map(function, partitions)
            return
        pending: deque[futures.Future[_R]] = deque()
        try:
            for partition in partitions:
                pending.append(self.pool.submit(function, partition))
                if len(pending) > 2 * self.width:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except (futures.BrokenExecutor, futures.CancelledError):
            raise UserError("a worker process or the Dask cluster has gone: try again") from None
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def executor(workers: int, dask_address: str | None) -> Iterator[Executor]:
    if dask_address:
        with _dask(dask_address) as remote:
            yield remote
    elif workers > 1:
        # A fork would share this process's connections.
        context = multiprocessing.get_context("spawn")
        with futures.ProcessPoolExecutor(workers, context, _follow_the_parent) as pool:
            yield Executor(pool, workers)
    else:
        yield Executor()


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    require("dask", "DASK_SCHEDULER_ADDRESS")
    from distributed import Client

    where = f"the Dask scheduler at {redact_text(address)}"
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"{where} cannot be reached") from None
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise UserError(f"{where} has no workers")
        # By value, so that asking does not need what is asked about.
        lacking = client.run(lambda: not __import__("importlib.util").util.find_spec("crawler"))
        if any(lacking.values()):
            raise UserError(f"{where} has workers without Mannerly: install it there")
        yield Executor(client.get_executor(pure=False), threads)


def _follow_the_parent() -> None:
    def die_with_it() -> None:
        if (parent := multiprocessing.parent_process()) is not None:
            wait([parent.sentinel])
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=die_with_it, daemon=True).start()
