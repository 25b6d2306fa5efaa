"""The typed columns that rows have in a database table or a spreadsheet.

These are flat and lossless: a decimal or a time gets a type of its own, and mixed values are text.
Parquet and shards keep nesting, and follow what Arrow's JSON reader would guess: see
`schema_inference`.
"""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from crawler.extract.values.field_types import FieldType, typed
from crawler.rules.changes.fields import number_of

_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?", re.ASCII
)


class ColumnType(Enum):
    BOOL = auto()
    INT = auto()
    FLOAT = auto()
    DECIMAL = auto()
    DATE = auto()
    LOCAL_TIME = auto()
    TIME = auto()
    """It has a time zone, and is written in UTC."""
    TEXT = auto()


_WIDER = {
    frozenset((narrow, wide)): wide
    for narrow, wide in (
        (ColumnType.INT, ColumnType.FLOAT),
        (ColumnType.INT, ColumnType.DECIMAL),
        (ColumnType.FLOAT, ColumnType.DECIMAL),
        (ColumnType.DATE, ColumnType.LOCAL_TIME),
        (ColumnType.DATE, ColumnType.TIME),
    )
}


def column_types(
    rows: Iterable[Mapping[str, Any]], types: Mapping[str, str]
) -> dict[str, ColumnType | None]:
    """Returns for each column of flattened rows the type that holds all its values, or None."""
    found: dict[str, ColumnType | None] = {}
    for row in rows:
        for name, value in row.items():
            old = found.setdefault(name, None)
            if value is not None and old is not ColumnType.TEXT:
                new = type_of(name, value, types)
                found[name] = (
                    new
                    if old in (None, new)
                    else _WIDER.get(frozenset((old, new)), ColumnType.TEXT)
                )
    return found


def parents_of(names: Iterable[str]) -> set[str]:
    """Returns the names that others are a part of, as `price` is for `price.amount`.

    A row without a price has `price` as null, which must not become a column beside those.
    """
    return {name[:dot] for name in names for dot, letter in enumerate(name) if letter == "."}


def type_of(name: str, value: Any, types: Mapping[str, str]) -> ColumnType:
    """Returns a value's type.

    Text is a decimal only in a price or a field that has had one, since "1.10" may be a version.
    """
    if isinstance(value, bool):
        return ColumnType.BOOL
    if isinstance(value, int):
        return ColumnType.INT if abs(value) <= 2**53 else ColumnType.DECIMAL
    if not isinstance(value, str):
        return ColumnType.FLOAT if isinstance(value, float) else ColumnType.TEXT
    if types.get(name) == FieldType.DECIMAL or name.endswith(".amount"):
        return ColumnType.TEXT if number_of(value) is None else ColumnType.DECIMAL
    if (
        (found := _MOMENT.fullmatch(value))
        and isinstance(moment := typed(value, FieldType.TIME), datetime)
        and 1 < moment.year < 9999
    ):
        return (
            ColumnType.TIME if found[2] else ColumnType.LOCAL_TIME if found[1] else ColumnType.DATE
        )
    return ColumnType.TEXT


def as_type(value: Any, kind: ColumnType | None) -> Any:
    if value is None or kind in (ColumnType.BOOL, ColumnType.INT, ColumnType.FLOAT):
        return value
    if kind is ColumnType.DECIMAL:
        return Decimal(str(value))
    if kind is ColumnType.TEXT or kind is None:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    moment = datetime.fromisoformat(value)
    if kind is ColumnType.TIME:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return moment.date() if kind is ColumnType.DATE else moment
