"""Shows that a worker is alive while long work on the store keeps it from committing."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import update
from sqlalchemy.exc import DBAPIError

from crawler.store.db.database import Database
from crawler.store.db.schema import workers

_BEATS_A_LEASE = 6


class Heartbeat:
    """Updates the worker's row from a thread, but only within `beating`.

    So it does not beat for a process whose reactor hangs, and that one's work is taken over.
    """

    def __init__(self, database: Database, worker: str, lease: float) -> None:
        self._database, self._worker, self._interval = database, worker, lease / _BEATS_A_LEASE
        self._depth = 0
        self._stopped = threading.Event()
        self.heard_at = time.time()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    @contextmanager
    def beating(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def stop(self) -> None:
        self._stopped.set()

    def _beat(self) -> None:
        while not self._stopped.wait(self._interval / 2):
            if self._depth and (now := time.time()) - self.heard_at >= self._interval:
                with suppress(OSError, DBAPIError):
                    self._database.touch(
                        update(workers).filter_by(name=self._worker).values(pulse=now)
                    )
                    self.heard_at = now
