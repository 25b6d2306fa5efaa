"""Turns a field's declaration into a rule, and refuses a declaration with a mistake in it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from crawler.extract.fields.selectors import Query, Selection
from crawler.extract.fields.types import KEY, DeclaredType, field_type
from crawler.extract.values.money import Money
from crawler.extract.values.quantities import Quantity
from crawler.extract.values.site_conventions import Site
from crawler.extract.values.units import declared_unit

FIELD_OPTIONS = ("between", "default")
"""These hold for the whole field, on whichever of its selectors they are written."""
SITE_OPTIONS = frozenset(field.name for field in fields(Site))
_FOR_ANY_VALUE = frozenset({"pattern", "convert", "default", "first"})
_OPTIONS = _FOR_ANY_VALUE | SITE_OPTIONS | {"between", "unit"}
_MONEY_NAME = re.compile(r"(?i)(?:^|_)(?:price|cost|fee|salary|msrp|rrp|subtotal)s?(?:_|$)")
_SUPPORTED = (
    "str, int, Decimal, float, bool, date, datetime, Money, Url, Country, Quantity, "
    "a Literal, an Enum, a Record, or a list of one of these"
)


@dataclass(frozen=True)
class Rule:
    """One field of a record: its type, its selectors and its limits."""

    name: str
    type_name: str
    key: bool
    optional: bool
    many: bool
    selection: Selection | None = None
    type: DeclaredType | None = None
    record: Any = None
    """The class, where the field holds nested records."""
    between: tuple[Any, Any] | None = None
    default: Any = ...

    @property
    def queries(self) -> tuple[Query, ...]:
        """The field's selectors, in the order in which they are tried."""
        return self.selection.queries if self.selection else ()

    @property
    def is_numeric(self) -> bool:
        return self.type is not None and self.type.numeric

    def check_range(self, value: Any) -> None:
        if self.between is None or value is None:
            return
        low, high = self.between
        for member in value if isinstance(value, list) else [value]:
            size, unit = _size(member)
            if low is not None and size < low:
                raise ValueError(f"{size}{unit} is below the believable {low}")
            if high is not None and size > high:
                raise ValueError(f"{size}{unit} is above the believable {high}")


def rule_for(name: str, info: FieldInfo, selection: Selection | None, base: type) -> Rule:
    """Checks a field's declaration. `base` is `Record`. Raises ValueError for a mistake."""
    inner, marks, optional = _unwrapped(info.annotation, info.metadata)
    key, many = KEY in marks, get_origin(inner) is list and bool(get_args(inner))
    if many:
        inner, marks, _ = _unwrapped(get_args(inner)[0], [])
    record = inner if isinstance(inner, type) and issubclass(inner, base) else None
    kind = field_type(inner, marks)
    shown = kind.name if kind else inner.__name__ if isinstance(inner, type) else repr(inner)
    type_name = f"list[{shown}]" if many else f"Key[{shown}]" if key else shown
    queries = selection.queries if selection else ()
    if key and (optional or any("default" in query.options for query in queries)):
        raise ValueError("a key is required, so it cannot be None or have a default")
    if (many and KEY in marks) or (key and (many or record)):
        raise ValueError("a key is one plain value; several Key fields make a compound key")
    if inner is float and (
        _MONEY_NAME.search(name) or any("currency" in q.options for q in queries)
    ):
        raise ValueError("a float cannot hold money exactly; use Money or Decimal")
    rule = Rule(
        name, type_name + " | None" * optional, key, optional, many, selection, kind, record
    )
    if selection is None:
        return rule
    if not kind and not record:
        raise ValueError(f"a selector cannot fill a {shown}; use {_SUPPORTED}")
    allowed = _FOR_ANY_VALUE | kind.options if kind else SITE_OPTIONS | {"default", "first"}
    for query in queries:
        _check(query, allowed, shown)
    if (between := _shared(selection, "between")) is not ...:
        rule = replace(rule, between=_bounds(between, inner in (date, datetime)))
    if (default := _shared(selection, "default")) is not ...:
        rule = replace(rule, default=_checked_default(default, info, rule.type_name))
    return rule


def _unwrapped(annotation: Any, marks: list[Any]) -> tuple[Any, list[Any], bool]:
    optional = False
    while True:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            annotation, marks = arguments[0], [*marks, *arguments[1:]]
        elif origin in (Union, UnionType) and NoneType in arguments:
            optional = True
            if len(arguments) > 2:
                return annotation, marks, optional
            annotation = next(each for each in arguments if each is not NoneType)
        else:
            return annotation, marks, optional


def _check(query: Query, allowed: frozenset[str], type_name: str) -> None:
    query.check()
    for name, value in query.options.items():
        if name not in _OPTIONS:
            raise ValueError(
                f"{name}= is not an option; this field takes {', '.join(sorted(allowed))}"
            )
        if name not in allowed:
            raise ValueError(f"{name}= does not apply to {type_name}")
        if name == "currency" and isinstance(value, Selection):
            for each in value.queries:
                _check(each, frozenset({"pattern", "convert", "first"}), "a currency")
        elif name in SITE_OPTIONS:
            if not isinstance(value, str):
                raise ValueError(f"{name}= takes text, not {value!r}")
            Site(**{"url": "", name: value})
        elif check := _CHECKS.get(name):
            check(value)


def _check_pattern(pattern: Any) -> None:
    try:
        re.compile(pattern).search("")
    except (re.error, TypeError) as error:
        raise ValueError(f"pattern={pattern!r} is not a regular expression: {error}") from None


def _check_convert(convert: Any) -> None:
    if not callable(convert):
        raise ValueError(f"convert= takes a function, not {convert!r}")


_CHECKS: dict[str, Callable[[Any], object]] = {
    "pattern": _check_pattern,
    "convert": _check_convert,
    "unit": lambda unit: declared_unit(str(unit)),
}


def _shared(selection: Selection, name: str) -> Any:
    """An option of the whole field, on whichever of its selectors it is written."""
    given = [query.options[name] for query in selection.queries if name in query.options]
    if any(value != given[0] for value in given):
        raise ValueError(f"{name}= holds for the whole field, so give it once")
    return given[0] if given else ...


def _bounds(between: Any, dates: bool) -> tuple[Any, Any]:
    wanted = f"between= takes (low, high) as {'dates' if dates else 'numbers'}, not {between!r}"
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise ValueError(wanted)
    if dates and any(end is not None and type(end) is not date for end in between):
        raise ValueError(wanted)
    try:
        low, high = (end if dates or end is None else Decimal(str(end)) for end in between)
        if low is not None and high is not None and low > high:
            raise ValueError(wanted)
    except InvalidOperation:
        raise ValueError(wanted) from None
    return low, high


def _checked_default(default: Any, info: FieldInfo, type_name: str) -> Any:
    try:
        return TypeAdapter(info.rebuild_annotation()).validate_python(default)
    except ValidationError:
        raise ValueError(f"default={default!r} is not a {type_name}") from None


def _size(value: Any) -> tuple[Any, str]:
    if isinstance(value, Money):
        return value.amount, f" {value.currency}"
    if isinstance(value, Quantity):
        return value.value, f" {value.unit}"
    if isinstance(value, float):
        return Decimal(repr(value)), ""
    return value.date() if isinstance(value, datetime) else value, ""
