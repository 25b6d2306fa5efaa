"""Text for a person to read. What comes from a site stays text."""

import re
from collections.abc import Container, Iterable, Sequence
from difflib import get_close_matches

# Control characters, and those that reorder or break a line.
_UNPRINTABLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_A_LINE = re.compile(f"[\n{_UNPRINTABLE}]")
_IN_LINES = re.compile(f"[{_UNPRINTABLE}]")
_MAX_NAMED = 5


def printable(text: str, *, lines: bool = False) -> str:
    return (_IN_LINES if lines else _IN_A_LINE).sub(lambda found: ascii(found[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str]) -> str:
    """Writes a list as "a, b, c, d, e and 3 more"."""
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def did_you_mean(typed: str, names: Iterable[str]) -> str | None:
    near = get_close_matches(typed, names, 1)
    return f"did you mean {near[0]}?" if near else None


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Lays out a table for a terminal. `right` has the columns that are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if column in right else str.ljust for column in range(len(widths))]
    cells = (zip(pads, row, widths, strict=True) for row in rows)
    return ["  ".join(pad(cell, width) for pad, cell, width in row).rstrip() for row in cells]
