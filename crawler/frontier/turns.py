"""Has pages take turns at being read, so that they are finished in order and not side by side.

A page is committed whole. A hundred long pages that shared the processor evenly would all finish
at the last moment, and a kill before then would repeat every one. Each would also hold its tree.
"""

import asyncio
import heapq
import itertools

_AT_ONCE = 4
_LONGEST_LINE = 32
_MOST_PASSED = 200
# In rounds of the event loop, which a busy machine does not distort. Scrapy takes about six to
# call a callback and two for an item, so one that takes longer is awaiting something.
_PATIENCE = 12


class Turns:
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._round = 0
        self._holders: dict[int, int] = {}
        """Each with the round in which it last gave something."""
        self._line: list[tuple[int, asyncio.Future[None]]] = []
        self._watching = False

    @property
    def crowded(self) -> bool:
        """Each page in the line holds its body, so only slow hosts are served for now."""
        return len(self._line) > _LONGEST_LINE

    def number(self, *, pressing: bool = False) -> int:
        """A page's place in the line: the lowest goes first."""
        return 2 * next(self._numbers) - (2 * _MOST_PASSED + 1 if pressing else 0)

    async def take(self, number: int) -> None:
        """To be awaited before a page is parsed, and before each step of its callback."""
        if number in self._holders or (len(self._holders) < _AT_ONCE and not self._line):
            self._holders[number] = self._round
            return
        loop = asyncio.get_running_loop()
        heapq.heappush(self._line, (number, turn := loop.create_future()))
        if not self._watching:
            self._watching = True
            loop.call_soon(self._watch)
        await turn

    def give_back(self, number: int) -> None:
        self._holders.pop(number, None)

    def _watch(self) -> None:
        self._round += 1
        self._holders = {n: at for n, at in self._holders.items() if self._round - at < _PATIENCE}
        while self._line and len(self._holders) < _AT_ONCE:
            number, turn = heapq.heappop(self._line)
            if not turn.cancelled():
                self._holders[number] = self._round
                turn.set_result(None)
        self._watching = bool(self._line)
        if self._watching:
            asyncio.get_running_loop().call_soon(self._watch)
