"""The finished visits and new requests that wait for the next commit."""

import asyncio
import time
from contextlib import suppress

from crawler.store.values.entries import Batch, CommitEntry

INTERVAL = 1.0
_MAX_BYTES = 32 * 2**20
_MAX_DISCOVERED = 20_000
_MAX_UNCOMMITTED_SECONDS = 1.5


class CommitBuffer:
    """Collects the batch that `run.commit_loop` commits next.

    While it is full the frontier hands out no page, so the crawl never outruns the store.
    """

    def __init__(self) -> None:
        self.batch = Batch()
        self._size = 0
        self._discovery = 0
        self._since: float | None = None
        self._committing_since: float | None = None
        self._given_up = False
        self._urgent = asyncio.Event()
        self._committed = asyncio.Event()

    @property
    def empty(self) -> bool:
        return self._since is None and self._committing_since is None

    def full(self, now: float) -> bool:
        oldest = self._committing_since or self._since or now
        too_much = self._size > _MAX_BYTES or self._discovery > _MAX_DISCOVERED
        return too_much or now - oldest > _MAX_UNCOMMITTED_SECONDS

    def add(self, entry: CommitEntry) -> None:
        self.batch.entries.append(entry)
        self._size += len(entry.exchange.data) if entry.exchange else 0
        self._size += sum(len(item.data) for item in entry.items)
        self.grew(len(entry.discovered) + len(entry.listings))

    def grew(self, discovered: int = 0) -> None:
        self._discovery += discovered
        self._since = self._since or time.time()
        if self._size > _MAX_BYTES / 2 or self._discovery > _MAX_DISCOVERED / 2:
            self.hurry()

    def hurry(self) -> None:
        self._urgent.set()

    async def due(self, timeout: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(timeout, 0)):
                await self._urgent.wait()

    def take(self) -> Batch:
        batch, self.batch = self.batch, Batch()
        self._committing_since, self._since = self._since, None
        self._size = self._discovery = 0
        self._urgent.clear()
        return batch

    def taken(self) -> None:
        """The batch that was taken is committed."""
        self._committing_since = None
        self._committed.set()
        self._committed = asyncio.Event()

    def give_up(self) -> None:
        """Nothing more will be committed, so nobody is to wait for that."""
        self._given_up = True
        self.taken()

    async def room(self) -> None:
        """Also sits out a commit: two threads that take turns at every call are both slow."""
        while (self._committing_since or self.full(time.time())) and not self._given_up:
            await self._committed.wait()
