"""The rules of WATCH: which changes in the data are worth an alert."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from typing import Any, Self

from crawler.base.errors import UserError
from crawler.rules.changes.fields import Fields, Size, number_of, unit_at, value_at

ADDED, CHANGED, REMOVED = "added", "changed", "removed"

_Test = Callable[[Any, Any], bool]
"""Of a field's old value and its new one."""
_EXAMPLE = '[{field = "price.amount", falls = "10%"}]'
_CONDITIONS = ("falls", "rises", "below", "above", "becomes", "changes")
_KEYS = ("field", "event", *_CONDITIONS)


@dataclass(frozen=True)
class WatchRule:
    """One rule of WATCH. It matches a change when all of its conditions hold."""

    given: Mapping[str, Any]
    events: tuple[str, ...]
    field: str | None
    tests: tuple[_Test, ...]
    is_project_wide: bool = False
    """It is set for every spider, also for those whose items have no such field."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Raises ValueError."""
        for key in given.keys() - _KEYS:
            near = get_close_matches(str(key), _KEYS, 1)
            raise ValueError(
                f"{key!r} means nothing: "
                + (f"did you mean {near[0]!r}?" if near else f"use {', '.join(_KEYS)}")
            )
        field, event = given.get("field"), given.get("event")
        tests = tuple(_test(name, given[name]) for name in _CONDITIONS if name in given)
        if event not in (None, ADDED, CHANGED, REMOVED):
            raise ValueError(f"event should be added, changed or removed, not {event!r}")
        if not (event or tests) or bool(tests) != (isinstance(field, str) and bool(field)):
            raise ValueError(f"it needs an event, or a field with one of {', '.join(_CONDITIONS)}")
        compares = not given.keys().isdisjoint({"falls", "rises", "becomes", "changes"})
        if tests and (event == REMOVED or (event == ADDED and compares)):
            raise ValueError(f"a record that is {event} has no old and new value to compare")
        return cls(
            given, (event,) if event else (CHANGED,) if compares else (ADDED, CHANGED), field, tests
        )

    @property
    def is_of_a_move(self) -> bool:
        return not self.given.keys().isdisjoint({"falls", "rises"})

    def matches(self, event: str, old: Fields, new: Fields) -> bool:
        if event not in self.events or self.field is None:
            return event in self.events
        # A price in another currency has neither fallen nor risen.
        if self.is_of_a_move and unit_at(old, self.field) != unit_at(new, self.field):
            return False
        was, now = value_at(old, self.field), value_at(new, self.field)
        return all(test(was, now) for test in self.tests)

    def __str__(self) -> str:
        words = (
            str(v) if k in ("field", "event") else k if v is True else f"{k} {v}"
            for k, v in self.given.items()
        )
        return " ".join(words)


def may_be_a_typo(field: str, item: Fields) -> bool:
    """Whether an item has a field that is named much like this one, or like its first part."""
    return bool(get_close_matches(field.partition(".")[0], list(item), 1, 0.75))


def rules_of(given: object, where: str) -> list[WatchRule]:
    """Raises UserError."""
    tables = [given] if isinstance(given, Mapping) else given
    if not isinstance(tables, list | tuple) or not all(isinstance(t, Mapping) for t in tables):
        raise UserError(f"{where} should be a list of rules, such as {_EXAMPLE}")
    rules = []
    for number, table in enumerate(tables, 1):
        try:
            rules.append(WatchRule.of(table))
        except ValueError as error:
            raise UserError(f"{where}, rule {number}: {error}") from None
    return rules


def _test(name: str, given: Any) -> _Test:
    if name == "becomes":
        return lambda old, new: _is(new, given) and not _is(old, given)
    if name == "changes":
        if given is not True:
            raise ValueError("changes should be true")
        return lambda old, new: not _is(old, new, exactly=True)
    sign = 1 if name in ("rises", "above") else -1
    if name in ("below", "above"):
        if (limit := number_of(str(given).strip())) is None:
            raise ValueError(f"{name} should be a number, not {given!r}")
        return lambda old, new: _is_past(new, limit, sign) and not _is_past(old, limit, sign)
    try:
        return partial(_has_moved, Size.of(0 if given is True else given), sign)
    except ValueError as error:
        raise ValueError(f"{name} {error}, not {given!r}") from None


def _has_moved(size: Size, sign: int, old: Any, new: Any) -> bool:
    was, now = number_of(old), number_of(new)
    return (
        was is not None and now is not None and sign * (now - was) > 0 and size.is_reached(was, now)
    )


def _is_past(value: Any, limit: Decimal, sign: int) -> bool:
    return (number := number_of(value)) is not None and sign * (number - limit) > 0


def _is(value: Any, other: Any, *, exactly: bool = False) -> bool:
    """Compares two values, numbers by their size, so that 5 is 5.00."""
    if not isinstance(value, dict) and (number := number_of(value)) is not None:
        return number == number_of(other)
    return value == other if exactly else str(value).casefold() == str(other).casefold()
