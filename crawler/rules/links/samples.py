"""Lets a few responses speak for many links that are spelt alike and may be no pages.

Spelling only puts a link in a `Kind`. The first links of a kind are fetched, and the rest are
passed over only once those have proved to be no pages.
"""

import re
from collections import Counter
from typing import NamedTuple

from crawler.base.outcomes import Skip
from crawler.rules.scope import file_extension, looks_binary

# An answer that is plainly no page counts for three errors or redirects.
_MISS, _NO_ANSWER = 3, 1
# A page among them pays for this many further misses in its place.
_MISSES_A_HIT = 8
_MAX_KINDS = 2000
# Libraries are named so, and real scripts hardly ever are.
_NAME_OF_A_LIBRARY = re.compile(r"[A-Z][a-z0-9]*\.js")


class Kind(NamedTuple):
    skip: str
    """The `Skip` for a link that is passed over."""
    name: str
    """As it is shown, such as ".pdf"."""
    place: str
    tries: int


def file_kind(url: str, *, beside_pages: bool, common_name: bool = False) -> Kind | None:
    """For a link that is spelt like a file. `beside_pages`: its folder is known to hold pages.

    `common_name`: many folders have this name, as in /photo/7/view.jpg, so it is a kind by itself.
    """
    folder, _, name = url.partition("?")[0].split("/", 3)[3].rpartition("/")
    if not (extension := file_extension(url)):
        return None
    tries = 1 if looks_binary(url) else 3
    place = folder if beside_pages else f"{folder.partition('/')[0]}/…"
    if _NAME_OF_A_LIBRARY.fullmatch(name):
        return Kind(Skip.TYPE.value, "Name.js", place, _MISSES_A_HIT)
    return Kind(Skip.TYPE.value, name if common_name else f".{extension}", place, tries)


class Samples:
    """How one host has answered the links of each kind."""

    def __init__(self) -> None:
        self._misses: Counter[Kind] = Counter()
        self._hits: Counter[tuple[str, str]] = Counter()

    def are_enough(self, kind: Kind) -> bool:
        """Whether further links of this kind are to be passed over."""
        tries = kind.tries + _MISSES_A_HIT * self._hits[kind.skip, kind.place]
        return self._misses[kind] >= _MISS * tries

    def hit(self, kind: Kind) -> None:
        self._hits[kind.skip, kind.place] += 1

    def miss(self, kind: Kind, *, answered: bool) -> None:
        if len(self._misses) >= _MAX_KINDS and kind not in self._misses:
            self._misses.clear()
            self._hits.clear()
        self._misses[kind] += _MISS if answered else _NO_ANSWER
