"""Puts a record and its changes in a few words, for a terminal, an alert or the report."""

import json
from decimal import Decimal
from typing import Any

from crawler.rules.changes.fields import Fields, percent_change

_WIDTH, _CONTEXT = 70, 20
_GLIMPSE, _IN_A_GLIMPSE = 120, 40
_NAMES = ("name", "title", "heading", "sku", "id")


def shown(value: Any) -> str:
    """Writes a value as JSON, but a price or a quantity as "9.99 EUR"."""
    if isinstance(value, dict) and value.keys() in ({"amount", "currency"}, {"value", "unit"}):
        return " ".join(str(part) for part in value.values() if part is not None)
    return json.dumps(value, ensure_ascii=False)


def cut(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def glimpse(fields: Fields) -> str:
    """Writes enough of an item to tell it from others on its page."""
    told = (
        f"{name}={cut(shown(value), _IN_A_GLIMPSE)}"
        for name, value in fields.items()
        if value is not None and name not in ("url", "provenance")
    )
    return cut(", ".join(told), _GLIMPSE)


def name_of(fields: Fields) -> str | None:
    return next((cut(str(fields[name])) for name in _NAMES if fields.get(name)), None)


def percent(change: Decimal) -> str:
    return f"{change:+,.0f}%" if abs(change) >= 10 else f"{change:+.2g}%"


def change(name: str, old: Any, new: Any) -> str:
    """Words one field's change. Long values are shown from where they begin to differ."""
    was, now = shown(old), shown(new)
    parting = (n for n, (a, b) in enumerate(zip(was, now, strict=False)) if a != b)
    start = next(parting, min(len(was), len(now))) - _CONTEXT
    if start > 0 and max(len(was), len(now)) > _WIDTH:
        was, now = f"...{was[start:]}", f"...{now[start:]}"
    size = percent_change(old, new)
    return f"{name}: {cut(was)} -> {cut(now)}" + (f" ({percent(size)})" if size else "")
