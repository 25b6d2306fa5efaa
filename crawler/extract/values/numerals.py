"""The value of one written number, whatever marks group its digits and set off its fraction."""

import re
from decimal import Decimal

DECLARE = "declare decimal_separator as '.' or ','"

_MAX_DIGITS = 40
# Threes, or India's twos before the last three.
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>\D)\d{3}(?:(?P=mark)\d{3})*|[1-9]\d?(?:[, ]\d\d)+[, ]\d{3}"
)
_TWO_READINGS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def has_two_readings(numeral: str) -> bool:
    """Whether its one mark could set off either thousands or a fraction, as in "1.299"."""
    return _TWO_READINGS.fullmatch(numeral) is not None


def read_numeral(numeral: str, decimal_separator: str | None = None) -> Decimal:
    """Reads ASCII digits and marks. Of two readings, it takes the thousands unless told."""
    separator = decimal_separator or _separator(numeral)
    whole, mark, fraction = numeral.partition(separator) if separator else (numeral, "", "")
    if len(numeral) > _MAX_DIGITS:
        raise ValueError(f"{numeral[:_MAX_DIGITS]!r}… is too long to be an amount")
    if (mark and not fraction.isdigit()) or (
        whole and not whole.isdigit() and not _GROUPED.fullmatch(whole)
    ):
        if decimal_separator:
            raise ValueError(
                f"{numeral!r} does not fit the declared decimal_separator {decimal_separator!r}"
            )
        raise ValueError(f"the digits of {numeral!r} are grouped in no known way")
    return Decimal((re.sub(r"\D", "", whole) or "0") + ("." + fraction if mark else ""))


def _separator(numeral: str) -> str | None:
    if _GROUPED.fullmatch(numeral):
        return None
    marks = re.findall("[.,]", numeral)
    return marks[-1] if marks else None
