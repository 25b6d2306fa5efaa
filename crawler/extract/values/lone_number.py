"""Reads the one number in a text that is not a price, such as a count or a rating."""

import re
from decimal import Decimal

from crawler.extract.values.amounts import tidy
from crawler.extract.values.numerals import DECLARE, has_two_readings, read_numeral

_NUMERAL = re.compile(r"(?:[1-9]\d{0,2}(?: \d{3}(?!\d))+|\d+|(?<![\w.,])[.,]\d+)(?:[.,']\d+)*")
_SCALED = re.compile(
    r" ?(?:[万萬億亿千만천]|(?:[kKMB]|bn|mn|(?i:mio|mrd|mln|mil|mill[io]\w+|billions?|thousands?"
    r"|hundred|dozen|lakhs?|crores?|tsd|tys|тыс|млн|млрд))(?!\w))|m(?!\w)"
)
_BOUNDED = re.compile(r"(?i)(?:[<>≤≥]=?|\b(?:over|under|than|up to|at least|at most)) ?$")


def lone_number(text: str, separator: str | None, *, whole: bool = False) -> Decimal | None:
    """None if there is none, and ValueError if there are several or it has two readings.

    With `whole` it is known to have no fraction, so that the mark in "1,299" parts thousands.
    """
    if re.search("[¼-¾⅐-⅞]|\\d[⁰¹²³⁴-⁹]", text):
        raise ValueError("a fraction or a raised digit is not read; use convert=")
    text = tidy(text)
    if not (found := _NUMERAL.search(text)):
        return None
    ahead, behind = text[: found.start()], text[found.end() :]
    if re.search(r"\d", behind):
        raise ValueError("there are several numbers here; pick one with pattern=")
    if _SCALED.match(behind):
        raise ValueError("the number is abbreviated; use convert=")
    if behind.startswith("+") or _BOUNDED.search(ahead):
        raise ValueError("this is a bound, not the number itself; take it with pattern=")
    if separator is None and not whole and has_two_readings(found[0]):
        raise ValueError(f"the mark may part thousands or decimals; {DECLARE}")
    if re.fullmatch("[-–] ", ahead):
        raise ValueError("the dash may be a minus or a bullet")
    value = read_numeral(found[0], separator)
    minus = re.search(r"(?<!\w)[-–][^\w\s]?$", ahead)
    return value.copy_negate() if minus and value else value
