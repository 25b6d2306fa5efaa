"""The fields in which two versions of a record differ, and by how much."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from crawler.urls.parameters import (
    may_be_session,
    parameters_of,
    without_parameters,
    without_session,
)
from crawler.urls.product_pages import outside_its_collection

Fields = Mapping[str, Any]
Changed = dict[str, dict[str, Any]]
"""`old` and `new`, by the field's dotted name."""

_ABSENT = object()
_NUMBER = re.compile(r"[+-]?(?:\d{1,40}(?:\.\d{1,40})?|\.\d{1,40})", re.ASCII)
# The parts of a price and of a quantity.
_NUMBER_PARTS, _UNIT_PARTS = ("amount", "value"), ("currency", "unit")


def changed_fields(old: Fields, new: Fields, prefix: str = "") -> Changed:
    """Returns `old` and `new` for each field that differs. One that a side lacks is null."""
    found: Changed = {}
    old = _with_prices_spelt_as(new, old)
    for name in {**old, **new}:
        was, now = old.get(name, _ABSENT), new.get(name, _ABSENT)
        if type(was) is dict and type(now) is dict:
            found |= changed_fields(was, now, f"{prefix}{name}.")
        elif not _same(was, now):
            found[prefix + name] = {"old": old.get(name), "new": new.get(name)}
    return found


def own_fields(item: Fields) -> dict[str, Any]:
    return {name: value for name, value in item.items() if name != "provenance"}


def flattened(row: Fields, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.") or {prefix + name: None}
        else:
            flat[prefix + name] = value
    return flat


def value_at(row: Any, name: str) -> Any:
    """Returns the value at a dotted name, such as `price.amount`, or None if there is none."""
    if not isinstance(row, Mapping) or name in row:
        return row[name] if isinstance(row, Mapping) else None
    first, dot, rest = name.partition(".")
    return value_at(row.get(first), rest) if dot else None


def may_have(row: Any, name: str) -> bool:
    """Whether it has the field, or null where the field would be."""
    first, dot, rest = name.partition(".")
    if not isinstance(row, dict) or name in row:
        return row is None or isinstance(row, dict)
    return bool(dot) and first in row and may_have(row[first], rest)


def fills_a_gap(old: Fields | None, new: Fields) -> bool:
    """Whether a record has a number that its last version, if there is one, lacks."""
    return any(
        (old or {}).get(name) is None and number_of(v) is not None for name, v in new.items()
    )


def last_known(versions: Iterable[Fields]) -> dict[str, Any]:
    """Returns the first of the versions, with each number it lacks from the next that has it."""
    known, *earlier = map(dict, versions)
    for version in earlier:
        known |= {
            n: v for n, v in version.items() if known.get(n) is None and number_of(v) is not None
        }
    return known


def number_of(value: Any) -> Decimal | None:
    """Returns the number in a number, a decimal that is stored as text, a price or a quantity."""
    if isinstance(value, dict):
        value = next((value[part] for part in _NUMBER_PARTS if part in value), None)
    if type(value) in (int, float) or (type(value) is str and _NUMBER.fullmatch(value)):
        return Decimal(str(value))
    return None


def unit_at(row: Fields, name: str) -> Any:
    """The currency or the unit that goes with a field's number."""
    whole = value_at(row, name)
    if not isinstance(whole, dict):
        whole = value_at(row, name.rpartition(".")[0]) if "." in name else row
    parts = (whole[part] for part in _UNIT_PARTS if isinstance(whole, Mapping) and part in whole)
    return next(parts, None)


def percent_change(old: Any, new: Any) -> Decimal | None:
    was, now = number_of(old), number_of(new)
    return 100 * (now - was) / abs(was) if was and now is not None else None


def is_part_of(name: str, field: str) -> bool:
    """Whether `name` is the field, a part of it, or what it is a part of."""
    return f"{name}.".startswith(f"{field}.") or field.startswith(f"{name}.")


def url_of(item: Fields) -> str | None:
    """Where a person would look at a record: for a row of an API, the URL that it gives itself."""
    provenance, own = item.get("provenance") or {}, item.get("url")
    is_a_link = isinstance(own, str) and own.startswith(("http://", "https://"))
    is_of_an_api = "json" in (provenance.get("content_type") or "")
    return own if is_a_link and is_of_an_api else provenance.get("final_url")


def as_if_read_alike(old: Fields, new: Fields) -> Fields:
    """Fills a version that an older `products` read with the fields that it now reads too.

    Otherwise the first run after an upgrade would show every product as changed.
    """
    schemas = [(each.get("provenance") or {}).get("schema") for each in (old, new)]
    old = _with_prices_spelt_as(new, old)
    if schemas != ["Product/1", "Product/2"] or "price_source" not in new:
        return old
    kept = {name: value for name, value in old.items() if value is not None or name == "price"}
    is_the_same_page = new["group"] or outside_its_collection(old["url"]) == new["url"]
    return {**new, **kept, "url": new["url"] if is_the_same_page else old["url"]}


def _with_prices_spelt_as(new: Fields, old: Fields) -> Fields:
    """Gives a product's old prices their new spelling, since a shop may write 7 for 7.00."""
    if "price_source" not in new or not old:
        return old
    same = {
        name: new[name]
        for name in ("price", "list_price")
        if (amount := number_of(new.get(name))) is not None
        and (amount, unit_at(new, name)) == (number_of(old.get(name)), unit_at(old, name))
    }
    return {**old, **same}


def only_lost_a_session_id(old: Any, new: Any) -> bool:
    """Whether a URL was first stored before its site had shown which parameter that is."""
    if not (isinstance(old, str) and old.startswith(("http://", "https://"))):
        return False
    ids = list(filter(may_be_session, parameters_of(old)))
    return "#" not in old and without_session(without_parameters(old, ids)) == new


@dataclass(frozen=True)
class Size:
    """How far a number must move: by an amount, or by a share of its old value."""

    amount: Decimal
    is_percent: bool

    @classmethod
    def of(cls, given: object) -> Self:
        """Raises ValueError."""
        text = str(given).strip()
        amount = number_of(text.removesuffix("%").strip())
        if amount is None or amount < 0:
            raise ValueError('should be a share such as "10%", or an amount such as 5')
        return cls(amount, text.endswith("%"))

    def is_reached(self, old: Decimal, new: Decimal) -> bool:
        least = abs(old) * self.amount / 100 if self.is_percent else self.amount
        return old != new and abs(new - old) >= least


def _same(one: Any, other: Any) -> bool:
    """Whether two values are equal as JSON, where 1, 1.0 and true all differ."""
    if type(one) is not type(other) or one != other:
        return False
    return type(one) is not list or (
        json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    )
