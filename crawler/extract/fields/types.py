"""The types that a field may have, and how each is read from text or from a JSON value."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import ada_url
from pydantic import AfterValidator

from crawler.extract.values.countries import country_code
from crawler.extract.values.dates import parse_date, parse_datetime
from crawler.extract.values.lone_number import lone_number
from crawler.extract.values.money import Money, parse_money
from crawler.extract.values.quantities import Quantity, parse_quantity
from crawler.extract.values.site_conventions import Site
from crawler.urls.normalization import absolute

_T = TypeVar("_T")
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "1", "instock", "available", "✓", "✔"), True),
    **dict.fromkeys(("false", "no", "n", "0", "outofstock", "soldout", "unavailable", "✗"), False),
}
_SCHEMA_ORG = re.compile(r"^https?://schema\.org/")
_MAX_DIGITS = 100


def _absolute(text: str, base: str | None = None) -> str:
    if (url := absolute(text, base)) is None:
        raise ValueError("not an http(s) URL")
    # A crawl has no use for a fragment, but a record may: it can name a variant.
    fragment = text.partition("#")[2].strip()
    return ada_url.join_url(url, f"#{fragment}") if fragment else url


def _filled(value: Any) -> Any:
    if value is None or (isinstance(value, str) and not value.strip()):
        raise ValueError("a key cannot be empty")
    return value


KEY = AfterValidator(_filled)
_URL = AfterValidator(lambda text: _absolute(text))
_COUNTRY = AfterValidator(lambda text: country_code(text))

Key = Annotated[_T, KEY]
Url = Annotated[str, _URL]
Country = Annotated[str, _COUNTRY]


@dataclass(frozen=True)
class DeclaredType:
    name: str
    read: Callable[[Any, Site, str | None], Any]
    """From a raw value, the site and the declared unit. None where the text holds no value."""
    options: frozenset[str] = frozenset()
    """Those that it takes beside the ones that every type takes."""

    @property
    def numeric(self) -> bool:
        return "decimal_separator" in self.options


def field_type(annotation: Any, marks: list[Any]) -> DeclaredType | None:
    if _URL in marks:
        return URL
    if _COUNTRY in marks:
        return _COUNTRY_TYPE
    choices: tuple[Any, ...]
    if get_origin(annotation) is Literal:
        choices = get_args(annotation)
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        choices = tuple(annotation)
    else:
        return next((kind for each, kind in _TYPES.items() if each is annotation), None)
    spellings: dict[str, Any] = {as_text(getattr(c, "value", c)): c for c in choices}
    return DeclaredType(f"one of {list(spellings)}", partial(_choice, spellings))


def as_text(raw: Any) -> str:
    if isinstance(raw, str):
        return raw
    if isinstance(raw, bool):
        return str(raw).lower()
    if isinstance(raw, int | Decimal):
        return format(_exact(raw), "f")
    if isinstance(raw, float):
        return repr(raw)
    kind = "an object" if isinstance(raw, dict) else f"a {type(raw).__name__}"
    raise ValueError(f"{kind} where one value was expected")


def _exact(raw: Any) -> Decimal:
    if isinstance(raw, float):
        raise ValueError("a float may have lost digits; read JSON with parse_float=Decimal")
    if isinstance(raw, bool) or not isinstance(raw, int | Decimal):
        raise ValueError(f"{as_text(raw)} is not a number")
    number = Decimal(raw)
    if not number.is_finite() or abs(number.adjusted()) > _MAX_DIGITS:
        raise ValueError("not a believable number")
    return number


def _decimal(raw: Any, site: Site, unit: str | None) -> Decimal | None:
    return lone_number(raw, site.decimal_separator) if isinstance(raw, str) else _exact(raw)


def _int(raw: Any, site: Site, unit: str | None) -> int | None:
    separator = site.decimal_separator
    number = lone_number(raw, separator, whole=True) if isinstance(raw, str) else _exact(raw)
    if number is None:
        return None
    if number != number.to_integral_value():
        raise ValueError("not a whole number")
    return int(number)


def _float(raw: Any, site: Site, unit: str | None) -> float | None:
    if isinstance(raw, float) and math.isfinite(raw):
        return raw
    return None if (number := _decimal(raw, site, unit)) is None else float(number)


def _money(raw: Any, site: Site, unit: str | None) -> Money | None:
    if isinstance(raw, Money):
        return raw
    value = raw if isinstance(raw, str) else _exact(raw)
    return parse_money(value, site.currency, site.decimal_separator)


def _quantity(raw: Any, site: Site, unit: str | None) -> Quantity | None:
    if isinstance(raw, Quantity):
        return raw
    return parse_quantity(
        raw if isinstance(raw, str) else _exact(raw), unit, site.decimal_separator
    )


def _date(raw: Any, site: Site, unit: str | None) -> date:
    if isinstance(raw, date):
        return raw.date() if isinstance(raw, datetime) else raw
    return parse_date(as_text(raw), site.date_order, site.language)


def _datetime(raw: Any, site: Site, unit: str | None) -> datetime:
    if isinstance(raw, datetime):
        return raw
    return parse_datetime(as_text(raw), site.date_order, site.language)


def _url(raw: Any, site: Site, unit: str | None) -> str | None:
    if not isinstance(raw, str):
        raise ValueError(f"{as_text(raw)} is not a URL")
    base = absolute(site.base_url, site.url) if site.base_url else None
    return None if raw == "#" else _absolute(raw, base or site.url)


def _bool(raw: Any, site: Site, unit: str | None) -> bool:
    if (truth := _TRUTHS.get(_folded(as_text(raw)))) is None:
        raise ValueError("neither yes nor no; say what it means with convert=")
    return truth


def _choice(spellings: dict[str, Any], raw: Any, site: Site, unit: str | None) -> Any:
    if raw in spellings.values() and isinstance(raw, Enum):
        return raw
    if (text := as_text(raw)) in spellings:
        return spellings[text]
    alike = [choice for name, choice in spellings.items() if _folded(name) == _folded(text)]
    if len(alike) != 1:
        raise ValueError(f"not one of {list(spellings)}")
    return alike[0]


def _folded(text: str) -> str:
    """Makes "In stock" and "InStock" one word, but not "A-" and "A", or "-1" and "1"."""
    return re.sub(r"(?<=[^\W\d])[ _-](?=[^\W\d])", "", _SCHEMA_ORG.sub("", text)).casefold()


_NUMBER = frozenset({"between", "decimal_separator"})
_DATE = frozenset({"between", "date_order", "language"})

TEXT = DeclaredType("str", lambda raw, site, unit: as_text(raw))
URL = DeclaredType("Url", _url, frozenset({"url", "base_url"}))
MONEY = DeclaredType("Money", _money, _NUMBER | {"currency"})
_COUNTRY_TYPE = DeclaredType(
    "Country",
    lambda raw, site, unit: country_code(as_text(raw), site.language),
    frozenset({"language"}),
)
_TYPES: dict[object, DeclaredType] = {
    str: TEXT,
    bool: DeclaredType("bool", _bool),
    int: DeclaredType("int", _int, _NUMBER),
    float: DeclaredType("float", _float, _NUMBER),
    Decimal: DeclaredType("Decimal", _decimal, _NUMBER),
    Money: MONEY,
    Quantity: DeclaredType("Quantity", _quantity, _NUMBER | {"unit"}),
    date: DeclaredType("date", _date, _DATE),
    datetime: DeclaredType("datetime", _datetime, _DATE),
}
