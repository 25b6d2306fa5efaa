"""Puts a record's faults into lines of text."""

from typing import Any

from pydantic import BaseModel

from crawler.base.terminal import printable
from crawler.extract.fields.reading import Reading
from crawler.extract.html.element_text import without_seams


def absence(reading: Reading | None) -> str:
    if reading is None:
        return "required, but it has no selector and was given no value"
    return f"required, but {'nothing matched' if reading.raw is None else 'this holds no value'}"


def fault_line(name: str, reading: Reading | None, reason: str) -> str:
    where = f"{name}: {reading.selectors}" if reading else name
    if reading and reading.raw is not None:
        where += f" gave {_quoted(reading.raw)}"
    # A reason may quote the site, whose text must not break the line or steer a terminal.
    return printable(f"{where}: {_shortened(reason, 240)}")


def _quoted(raw: Any) -> str:
    if isinstance(raw, str):
        return repr(_shortened(without_seams(raw), 80))
    if isinstance(raw, list):
        return ", ".join(map(_quoted, raw[:3])) + ", …" * (len(raw) > 3)
    try:
        return _shortened(repr(raw) if isinstance(raw, dict | BaseModel) else str(raw), 80)
    except (ValueError, RecursionError):
        return "a value too large to show"


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
