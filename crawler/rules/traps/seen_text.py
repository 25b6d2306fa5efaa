"""What a process has read lately, in a memory of fixed size that all sources share.

It holds hashes, in two generations. What is not met again for a whole one is forgotten, and then
seems new, which cuts nothing.
"""

from array import array
from collections.abc import Hashable, Iterable
from functools import cache

_MARKS = 100_000
# At two lines to a word of 64 bits, about one new line in 500 is taken for an old one.
_WORDS = 2**20


class Seen:
    def __init__(self, marks: int = _MARKS, words: int = _WORDS) -> None:
        self._max_marks, self._words = marks, words
        self._young: dict[int, int] = {}
        self._old: dict[int, int] = {}
        self._filters: list[array[int]] = []
        self._lines = 0

    def is_new(self, *mark: Hashable) -> bool:
        """From now on it is not."""
        return self._swap(hash(mark), 0) is None

    def new(self, scope: Hashable, texts: Iterable[str]) -> list[str]:
        return [text for text in texts if self.is_new(scope, text)]

    def changed(self, scope: Hashable, value: Hashable) -> bool:
        """Whether the scope was last given another value, and not none."""
        return self._swap(hash(scope), now := hash(value)) not in (None, now)

    def new_lines(self, scope: Hashable, lines: Iterable[str]) -> list[str]:
        """As `new`, in less room: a Bloom filter whose bits for a line share a word."""
        if not self._filters or self._lines >= 2 * self._words:
            self._filters = [array("Q", [0]) * self._words, *self._filters[:1]]
            self._lines = 0
        young, old, words = self._filters[0], self._filters[-1], self._words
        salt, masks, found = hash((scope, 0)), _masks(), []
        for line in lines:
            mark = hash(line) ^ salt
            place, bits = mark % words, masks[mark >> 32 & 4095] | masks[mark >> 44 & 4095]
            if (word := young[place]) & bits != bits:
                if old[place] & bits != bits:
                    found.append(line)
                young[place] = word | bits
                self._lines += 1
        return found

    def _swap(self, key: int, value: int) -> int | None:
        if (before := self._young.get(key)) is None:
            before = self._old.get(key)
            if len(self._young) >= self._max_marks:
                self._old, self._young = self._young, {}
        self._young[key] = value
        return before


@cache
def _masks() -> list[int]:
    return [1 << number // 64 | 1 << number % 64 for number in range(4096)]
