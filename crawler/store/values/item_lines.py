"""An item as it is stored: one line of JSON, with its fields first and `provenance` last."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json, to_json
from stringzilla import Str

from crawler.extract.values.json_values import whole_characters

_RECORDS = ("warc_record", "robots_record", "tdmrep_record")
CITED = (
    *("final_url", "canonical_url", "usage", "usage_directives", "training_crawlers_barred"),
    "license",
)
"""The keys of a receipt whose change matters to whoever has a copy of the record."""
NO_BODY = {**dict.fromkeys(_RECORDS), "body_dropped": True}
"""For a receipt whose records retention has dropped."""

_PROVENANCE = b'"provenance": {'
_ENCODER = json.JSONEncoder(ensure_ascii=False)
# Some readers take these for the end of a line.
_LINE_ENDS = {letter.encode(): b"\\u%04x" % ord(letter) for letter in "\x85\u2028\u2029"}


def line_of(row: Mapping[str, Any]) -> bytes:
    """As `json.dumps` writes it, and in UTF-8."""
    members = [b"%b: %b" % (_written(name), _written(value)) for name, value in row.items()]
    line = b"{%b}\n" % b", ".join(members)
    for letter, escape in _LINE_ENDS.items():
        line = line.replace(letter, escape) if letter in Str(line) else line
    return line


def _written(value: Any) -> bytes:
    if type(value) is str:
        # Several times as quick for a long text.
        return to_json(whole_characters(value))
    if value is None or type(value) in (int, bool):
        return to_json(value)
    return whole_characters(_ENCODER.encode(value)).encode()


def split(line: bytes) -> tuple[bytes, dict[str, Any]]:
    """All that comes before the provenance, unread, and the provenance."""
    head, _, rest = line.rpartition(_PROVENANCE)
    return head, from_json(b"{" + rest.rstrip()[:-1], cache_strings="keys")


def records_in(receipt: Mapping[str, Any]) -> set[str]:
    """The records in the archive that a receipt, or a part of one, names."""
    licenses = (each["record"] for each in receipt.get("rsl") or ())
    return set(filter(None, (*map(receipt.get, _RECORDS), *licenses)))


def fields_of(line: bytes) -> dict[str, Any]:
    """Provenance is most of a small item's line, so it is cut off unread."""
    return parsed(line.rpartition(_PROVENANCE)[0].removesuffix(b", ") + b"}")


def parsed(line: bytes) -> dict[str, Any]:
    try:
        row: dict[str, Any] = from_json(line, cache_strings="keys")
    except ValueError:
        # The quicker parser allows less nesting.
        row = json.loads(line)
    return row


def without_provenance(line: bytes) -> bytes:
    """The times of a version in a history become fields."""
    row = parsed(line)
    provenance = row.pop("provenance", {})
    return line_of(
        row | {name: provenance[name] for name in ("first_seen", "last_seen") if name in provenance}
    )


def restated(line: bytes, values: Mapping[str, Any]) -> bytes:
    """The line with these values in its provenance."""
    if not values:
        return line
    head, provenance = split(line)
    return head + line_of({"provenance": {**provenance, **values}})[1:]
