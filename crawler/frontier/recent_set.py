"""A bounded memory of what was seen lately."""

from collections.abc import Hashable
from typing import Generic, TypeVar

_T = TypeVar("_T", bound=Hashable)


class RecentSet(Generic[_T]):
    """Two generations: what is not seen again for a whole one is forgotten."""

    def __init__(self, generation: int = 40_000) -> None:
        self._size = generation
        self._young: set[_T] = set()
        self._old: set[_T] = set()

    def __contains__(self, value: _T) -> bool:
        return value in self._young or value in self._old

    def add(self, value: _T) -> bool:
        """Whether it is new, as far as is remembered."""
        if value in self._young:
            return False
        new = value not in self._old
        if len(self._young) >= self._size:
            self._old, self._young = self._young, set()
        self._young.add(value)
        return new
