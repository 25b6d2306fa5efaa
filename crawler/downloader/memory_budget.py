"""Bounds the memory that large bodies hold between them while they arrive."""

from __future__ import annotations

from typing import Protocol

SMALL_BODY = 256 * 1024
BODY_BUDGET = 48 * 1024 * 1024


class Pausable(Protocol):
    def pause(self) -> None: ...
    def resume(self) -> None: ...


class MemoryBudget:
    """Pauses readers of large bodies while they hold more than `limit` bytes together.

    One reader, the leader, is outside the budget and never paused, so that there is always
    progress, and so that one huge file alone holds nobody up.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held: dict[Pausable, int] = {}
        self._total = 0
        self._paused: set[Pausable] = set()
        self._leader: Pausable | None = None

    def hold(self, reader: Pausable, size: int) -> None:
        """Notes that the reader now holds `size` bytes."""
        if size <= SMALL_BODY or reader is self._leader:
            return
        self._total += size - self._held.get(reader, 0)
        self._held[reader] = size
        self._rebalance()
        if self._total > self._limit and reader in self._held and reader not in self._paused:
            self._paused.add(reader)
            reader.pause()

    def release(self, reader: Pausable) -> None:
        if reader is self._leader:
            self._leader = None
        self._total -= self._held.pop(reader, 0)
        self._paused.discard(reader)
        self._rebalance()

    def _rebalance(self) -> None:
        if self._total > self._limit and self._leader is None:
            # The largest, because that leaves the most room for the others.
            self._leader = max(self._held, key=self._held.__getitem__)
            self._total -= self._held.pop(self._leader)
            if self._leader in self._paused:
                self._paused.remove(self._leader)
                self._leader.resume()
        while self._paused and self._total <= self._limit:
            self._paused.pop().resume()
