"""Text for a person to read. What comes from a site stays text."""

import re

# Control characters, and those that reorder or break a line.
_UNPRINTABLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_A_LINE = re.compile(f"[\n{_UNPRINTABLE}]")
_IN_LINES = re.compile(f"[{_UNPRINTABLE}]")


def printable(text: str, *, lines: bool = False) -> str:
    return (_IN_LINES if lines else _IN_A_LINE).sub(lambda found: ascii(found[0])[1:-1], text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
