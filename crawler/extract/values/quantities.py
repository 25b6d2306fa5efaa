"""Reads a measurement, and keeps it both as written and in SI units."""

import re
import unicodedata
from decimal import Context, Decimal
from fractions import Fraction
from itertools import pairwise

from pydantic import BaseModel, ConfigDict

from crawler.extract.values.lone_number import lone_number
from crawler.extract.values.units import Unit, declared_unit, unit_named

_MAX_LENGTH = 200
_NUMBER = r"(?:\d+[ -])?\d+/\d+|\d{1,3}(?:[ '’]\d{3})+(?!\d)(?:[.,]\d+)?|[.,]?\d+(?:[.,]\d+)*"
# A 2 or 3 that ends a metric or imperial length is its power, as in m2.
_PART = re.compile(
    rf"(?P<number>{_NUMBER})[ -]?(?P<unit>(?:[mck]?m|dm|ft|in|yd|mi|м)\^?[23](?![\d.,]| ?\w)|\D*)",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?i)^(?:[^\d:]*: ?)?(?:(?:approx|about|ca|net wt|net weight|net)\b\.? ?|~ ?)?"
)
_PACKAGING = re.compile(r"(?i) (?:net|approx\.?|e|℮|(?:bottle|can|bag|jar|tin|tub|pack)s?)$")
_PACK = re.compile(
    r"(?i)(?P<before>\d+) ?[x×*] ?(?P<one>\d.*)|(?P<each>.*\D) ?[x×*] ?(?P<after>\d+)"
)
_RESTATED = re.compile(r"(?P<first>[^()]+?) ?\((?P<second>[^()]+)\)")
_DURATION = re.compile(
    r"P(?:0Y)?(?:0M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?"
)
# Units that are written together and add up, as in 5 ft 11 in.
_ADDED = {("ft", "in"), ("lb", "oz"), ("stone", "lb"), ("kg", "g"), ("m", "cm")}
_ADDED |= {("d", "h"), ("h", "min"), ("min", "s")}
_MARKS = str.maketrans({"″": '"', "”": '"', "′": "'", "−": "-", "º": "°", "⁄": "/"})


class Quantity(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    text: str
    value: Decimal
    unit: str


def parse_quantity(
    written: str | Decimal, unit: str | None = None, decimal_separator: str | None = None
) -> Quantity | None:
    """None where the text holds no number, and ValueError where it cannot be read safely.

    `unit` is that of a bare number. It also settles which gallon is meant, and what is measured.
    """
    declared = declared_unit(unit) if unit else None
    if isinstance(written, Decimal):
        text, found = format(written, "f"), _unit("", declared)
        value, si = Fraction(written) * found.size + found.zero, found.si
    elif not any(character.isnumeric() for character in written):
        return None
    elif len(written) > _MAX_LENGTH:
        raise ValueError("too long to be a measurement; narrow it with pattern=")
    else:
        text = " ".join(written.split())
        value, si = _measured(_prepared(text), declared, decimal_separator)
    if declared and si != declared.si:
        raise ValueError(f"this is measured in {si}, but unit={unit!r} in {declared.si}")
    if si == "K" and value < 0:
        raise ValueError("colder than absolute zero")
    # Exact wherever a decimal can be; ninths, from °F and km/h, are rounded.
    digits = 28 if 10**200 % value.denominator else 400
    exact = Context(prec=digits).divide(Decimal(value.numerator), Decimal(value.denominator))
    return Quantity(text=text, value=exact, unit=si)


def _prepared(text: str) -> str:
    if re.search(r"\d[⁰¹²³⁴-⁹⁻]", text):
        raise ValueError("a raised digit may be a power or a footnote")
    # Without the space, 1½ would become 11/2.
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text).translate(_MARKS).replace("''", '"')
    text = unicodedata.normalize("NFKC", text).translate(_MARKS)
    return _PACKAGING.sub("", _LABEL.sub("", text))


def _measured(text: str, declared: Unit | None, separator: str | None) -> tuple[Fraction, str]:
    if duration := _DURATION.fullmatch(text):
        sizes = zip(duration.groups("0"), (86400, 3600, 60, 1), strict=True)
        return sum((Fraction(count) * size for count, size in sizes), Fraction(0)), "s"
    if restated := _RESTATED.fullmatch(text):
        value, si = _measured(restated["first"], declared, separator)
        other, other_si = _measured(restated["second"], declared, separator)
        if si != other_si or abs(value - other) > abs(value) / 20:
            raise ValueError("two measurements disagree; pick one with pattern=")
        return value, si
    if pack := _PACK.fullmatch(text):
        value, si = _measured((pack["one"] or pack["each"]).strip(), declared, separator)
        if si not in ("kg", "m3"):
            raise ValueError("these may be dimensions, not a multipack; pick one with pattern=")
        return value * int(pack["before"] or pack["after"]), si
    return _summed(text, declared, separator)


def _summed(text: str, declared: Unit | None, separator: str | None) -> tuple[Fraction, str]:
    sign, text = (-1 if text.startswith("-") else 1), re.sub("^[+-]", "", text)
    matches = list(_PART.finditer(text))
    if not matches or "".join(match[0] for match in matches) != text:
        raise ValueError("not a number and a unit; narrow it with pattern=")
    names = [match["unit"].strip(" ,").removesuffix(" and") for match in matches]
    if len(names) > 1 and (not all(names) or set(names) & {"-", "–", "to"}):
        raise ValueError("there is more here than one measurement; pick one with pattern=")
    numbers = [_number(match["number"], separator) for match in matches]
    units = [_unit(name, declared) for name in names]
    for (large, small), number in zip(pairwise(units), numbers[1:], strict=True):
        if (large.name, small.name) not in _ADDED or number * small.size >= large.size:
            raise ValueError("there is more here than one measurement; pick one with pattern=")
    if sign < 0 and units[0].si in ("kg", "m2", "m3"):
        raise ValueError("this cannot be negative")
    total = sum(
        (number * unit.size for number, unit in zip(numbers, units, strict=True)), Fraction(0)
    )
    return sign * total + units[0].zero, units[0].si


def _unit(name: str, declared: Unit | None) -> Unit:
    if name:
        return unit_named(name, declared)
    if declared is None:
        raise ValueError("the number has no unit; declare unit=")
    return declared


def _number(text: str, separator: str | None) -> Fraction:
    if "/" in text:
        *whole, above, below = map(int, re.split("[ /-]", text))
        # 2/4 and 110/220 are alternatives: nobody writes a fraction so.
        if not above < below <= 64 or Fraction(above, below).denominator != below:
            raise ValueError("this may be two measurements, not a fraction")
        return sum(whole) + Fraction(above, below)
    if (number := lone_number(text, separator)) is None:
        raise ValueError("not a number")
    return Fraction(number)
