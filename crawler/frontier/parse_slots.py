"""Has pages take turns at being read, so that they are finished in order and not side by side.

A page is committed whole. A hundred long pages that shared the processor evenly would all finish
at the last moment, and a kill before then would repeat every one. Each would also hold its tree.
Short pages go in step, many at once: the processor is quicker at a stage that it has just run.
"""

import asyncio
import heapq
import itertools
from dataclasses import dataclass, field

_AT_ONCE = 4
_SHORT_AT_ONCE, _BYTES_AT_ONCE = 32, 2**18
_MAX_LINE = 32
_MAX_PASSED = 200
# In rounds of the event loop, which a busy machine does not distort. Scrapy takes about six to
# call a callback and two for an item, so one that takes longer is awaiting something.
_PATIENCE = 12


@dataclass(order=True, frozen=True, slots=True)
class ParseSlot:
    """A page's place in the queue: the lowest goes first."""

    rank: int
    number: int
    size: int = field(compare=False)


class ParseSlots:
    """Limits how many responses are parsed at once, and gives out the slots in order."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._round = 0
        self._holders: dict[int, tuple[int, int]] = {}
        """By number, the round in which each last gave something, and its size."""
        self._line: list[tuple[ParseSlot, asyncio.Future[None]]] = []
        self._watching = False

    @property
    def crowded(self) -> bool:
        """Each page in the queue holds its body, so only slow hosts are served for now."""
        return len(self._line) > _MAX_LINE

    def new(self, size: int, *, pressing: bool = False) -> ParseSlot:
        number = next(self._numbers)
        return ParseSlot(number - _MAX_PASSED if pressing else number, number, size)

    async def take(self, parse_slot: ParseSlot) -> None:
        """To be awaited before a page is parsed, and before each step of its callback."""
        if parse_slot.number in self._holders or (
            not self._line and self._has_room_for(parse_slot)
        ):
            self._holders[parse_slot.number] = (self._round, parse_slot.size)
            return
        loop = asyncio.get_running_loop()
        heapq.heappush(self._line, (parse_slot, called := loop.create_future()))
        if not self._watching:
            self._watching = True
            loop.call_soon(self._watch)
        await called

    def give_back(self, parse_slot: ParseSlot) -> None:
        self._holders.pop(parse_slot.number, None)

    def _has_room_for(self, parse_slot: ParseSlot) -> bool:
        holders = self._holders
        if not _AT_ONCE <= len(holders) < _SHORT_AT_ONCE:
            return len(holders) < _AT_ONCE
        return sum([size for _, size in holders.values()], parse_slot.size) <= _BYTES_AT_ONCE

    def _watch(self) -> None:
        self._round += 1
        since = self._round - _PATIENCE
        self._holders = {n: held for n, held in self._holders.items() if held[0] > since}
        while self._line and self._has_room_for(self._line[0][0]):
            parse_slot, called = heapq.heappop(self._line)
            if not called.cancelled():
                self._holders[parse_slot.number] = (self._round, parse_slot.size)
                called.set_result(None)
        self._watching = bool(self._line)
        if self._watching:
            asyncio.get_running_loop().call_soon(self._watch)
