"""Units of measure, each as an exact multiple of an SI unit."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

_INCH, _POUND = Fraction("0.0254"), Fraction("0.45359237")
_US_GALLON, _UK_GALLON = 231 * _INCH**3, Fraction("0.00454609")
_POUND_FORCE = _POUND * Fraction("9.80665")

# For each SI unit: spellings, the first of which is the unit's name, and its size.
_SIZES: dict[str, dict[str, str | int | Fraction]] = {
    "kg": {
        "μg, mcg, microgram": "1e-9",
        "mg, milligram, мг": "1e-6",
        "g, gram, gramm, gramme, gramo, grammi, г": "1e-3",
        "kg, kgs, kilo, kilogram, kilogramm, kilogramme, кг": 1,
        "t, tonne, metric ton": 1000,
        "oz, ounce": _POUND / 16,
        "troy oz, ozt, troy ounce": "0.0311034768",
        "lb, lbs, pound": _POUND,
        "stone": _POUND * 14,
        "US ton, short ton": _POUND * 2000,
        "UK ton, long ton": _POUND * 2240,
    },
    "m": {
        "nm, nanometre": "1e-9",
        "μm, micron, micrometre": "1e-6",
        "mm, millimetre, мм": "1e-3",
        "cm, centimetre, см": "1e-2",
        "dm, decimetre": "1e-1",
        "m, metre, metro, м": 1,
        "km, kilometre, км": 1000,
        'in, inch, inches, ", zoll': _INCH,
        "ft, foot, feet, '": _INCH * 12,
        "yd, yds, yard": _INCH * 36,
        "mi, mile": _INCH * 63360,
    },
    "m2": {
        "mm2": "1e-6",
        "cm2, sq cm": "1e-4",
        "m2, sq m, sqm, qm, square metre, м2": 1,
        "ha, hectare": 10**4,
        "km2, sq km, square kilometre": 10**6,
        "in2, sq in, square inch, square inches": _INCH**2,
        "ft2, sq ft, sqft, square foot, square feet": (_INCH * 12) ** 2,
        "yd2, sq yd, square yard": (_INCH * 36) ** 2,
        "acre": (_INCH * 12) ** 2 * 43560,
        "mi2, sq mi, square mile": (_INCH * 63360) ** 2,
    },
    "m3": {
        "ml, millilitre, cc, cm3, ccm, мл": "1e-6",
        "cl, centilitre": "1e-5",
        "dl, decilitre": "1e-4",
        "l, ltr, litre, litro, dm3, л": "1e-3",
        "hl, hectolitre": "1e-1",
        "m3, cubic metre": 1,
        "in3, cu in": _INCH**3,
        "ft3, cu ft, cubic foot, cubic feet": (_INCH * 12) ** 3,
        "US gallon, US gal": _US_GALLON,
        "UK gallon, UK gal": _UK_GALLON,
        "US quart, US qt": _US_GALLON / 4,
        "UK quart, UK qt": _UK_GALLON / 4,
        "US pint, US pt": _US_GALLON / 8,
        "UK pint, UK pt": _UK_GALLON / 8,
        "US cup": _US_GALLON / 16,
        "metric cup": "0.00025",
        "US fl oz, US fluid ounce": _US_GALLON / 128,
        "UK fl oz, UK fluid ounce": _UK_GALLON / 160,
    },
    "s": {
        "ms, millisecond": "1e-3",
        "s, sec, secs, second": 1,
        "min, mins, minute, minuten": 60,
        "h, hr, hrs, hour, std, stunden, heure": 3600,
        "d, day": 86400,
        "week": 604800,
    },
    "W": {
        "mW": "1e-3",
        "W, watt": 1,
        "kW, kilowatt": 1000,
        "MW, megawatt": 10**6,
        "metric hp, PS": "735.49875",
        "mechanical hp, bhp": _POUND_FORCE * _INCH * 12 * 550,
    },
    "J": {
        "J, joule": 1,
        "kJ, kilojoule": 1000,
        "mJ": "1e-3",
        "MJ": 10**6,
        "mWh": "3.6",
        "Wh": 3600,
        "kWh": 3_600_000,
        "MWh": 3_600_000_000,
        "small calorie": "4.184",
        "kcal, kilocalorie": 4184,
    },
    "K": {"K, kelvin": 1, "°C, celsius": 1, "°F, fahrenheit": Fraction(5, 9)},
    "V": {"mV": "1e-3", "V, volt": 1, "kV": 1000, "MV": 10**6},
    "A": {"mA": "1e-3", "A, amp, ampere": 1},
    "C": {"mAh": "3.6", "Ah": 3600},
    "Hz": {"Hz, hertz": 1, "kHz": 1000, "MHz": 10**6, "GHz": 10**9},
    "N": {"N, newton": 1, "kN": 1000},
    "N m": {"Nm, N m, N·m": 1},
    "Pa": {
        "Pa": 1,
        "hPa, mbar": 100,
        "kPa": 1000,
        "bar": 10**5,
        "MPa": 10**6,
        "psi": _POUND_FORCE / _INCH**2,
    },
    "m/s": {"m/s": 1, "km/h, kph, kmh": Fraction(5, 18), "mph": "0.44704"},
}
_ZEROS = {"°C": Fraction("273.15"), "°F": Fraction("459.67") * 5 / 9}
_AMBIGUOUS = {
    "ton": ("tonne", "US ton", "UK ton"),
    "gallon, gal": ("US gallon", "UK gallon"),
    "quart, qt": ("US quart", "UK quart"),
    "pint, pt": ("US pint", "UK pint"),
    "fl oz, floz, fluid ounce": ("US fl oz", "UK fl oz"),
    "cup": ("US cup", "metric cup"),
    "hp, horsepower": ("metric hp", "mechanical hp"),
    "cal, calorie": ("kcal", "small calorie"),
    "°, degree": ("°C", "°F"),
}
# What shops also write for these units, so that a declared one settles it.
_LOOSE = {"oz": ("troy oz", "US fl oz", "UK fl oz"), "m": ("min",)}
# In the other case a single letter is another unit, or none: 5k, 5T.
_EITHER_CASE = "lgmwvh"


@dataclass(frozen=True)
class Unit:
    name: str
    si: str
    size: Fraction
    zero: Fraction


def declared_unit(text: str) -> Unit:
    """Raises ValueError unless the text names exactly one unit."""
    return unit_named(text, None)


def unit_named(text: str, declared: Unit | None) -> Unit:
    spelling = _respelled(text)
    lower = spelling.lower()
    for spellings, meanings in _AMBIGUOUS.items():
        if lower.removesuffix("s") in spellings.split(", "):
            if declared and declared in map(declared_unit, meanings):
                return declared
            choices = " or ".join(f"unit={meaning!r}" for meaning in meanings)
            raise ValueError(f"{text!r} has several sizes; declare {choices}")
    exact, caseless = _tables()
    found = {exact[spelling]} if spelling in exact else caseless.get(lower, set())
    if not found and len(lower) > 3:
        found = caseless.get(lower.removesuffix("s"), set())
    if len(found) != 1:
        raise ValueError(f"{text!r:.30} is not a known unit")
    (unit,) = found
    return declared if declared and declared.name in _LOOSE.get(unit.name, ()) else unit


def _respelled(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("^", "")
    text = re.sub(r"(?i)\bu\.s\.", "US ", text).replace(".", " ")
    text = re.sub(r"(?i)^imp(?:erial)?\b", "UK", " ".join(text.split()))
    text = re.sub(r"(?i)^(?:° |degrees? )(?=[cf])", "°", text)
    text = re.sub(r"(?i)^°(?=celsius|fahrenheit)", "", text)
    return re.sub(r"(?i)(met|lit)er", r"\1re", text)


@cache
def _tables() -> tuple[dict[str, Unit], dict[str, set[Unit]]]:
    exact: dict[str, Unit] = {}
    caseless: dict[str, set[Unit]] = {}
    for si, sizes in _SIZES.items():
        for spellings, size in sizes.items():
            names = spellings.split(", ")
            unit = Unit(names[0], si, Fraction(size), _ZEROS.get(names[0], Fraction(0)))
            for name in names:
                exact[name] = unit
                if len(name) > 1 or name.lower() in _EITHER_CASE:
                    caseless.setdefault(name.lower(), set()).add(unit)
    return exact, caseless
