"""The records that were added, changed, removed or not checked from one run to another."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, Row

from crawler.base.errors import UserError
from crawler.base.outcomes import GOOD, Outcome
from crawler.store.archive.segments import SegmentReader, reading
from crawler.store.files.data_folder import Folder
from crawler.store.queries.diff_matching import (
    ChangeKind,
    compared,
    count_differences,
    differing_rows,
    earlier_rows,
)
from crawler.store.queries.past_runs import LAST, find_run, last_run_of, no_run_of, run_before
from crawler.store.runs.jobs import Run

_ABSENT = object()
_PROVENANCE = b', "provenance": {'


@dataclass(slots=True)
class Difference:
    url: str | None
    source: str
    item: dict[str, Any]
    """Its newest fields, without provenance."""
    fields: dict[str, dict[str, Any]] | None = None
    """For a changed record, `old` and `new` by the field's dotted name."""
    outcome: str | None = None
    """For a missing record, what became of its page in the later run, if that had it."""
    reason: str | None = None

    def to_json(self) -> str:
        entry: dict[str, Any] = {"url": self.url, "source": self.source}
        if self.fields is not None:
            entry["fields"] = self.fields
        if self.reason is not None:
            entry["outcome"], entry["reason"] = self.outcome, self.reason
        entry["item"] = self.item
        return json.dumps(entry)


def runs_to_compare(db: Connection, names: list[str]) -> tuple[Run, Run]:
    """Two runs; or one run, a spider or nothing, for a run and the one before it in its job."""
    if len(names) > 2:
        raise UserError(f"name two runs, one run or one spider, not {' '.join(names)!r}")
    if len(names) == 2:
        return find_run(db, names[0]), find_run(db, names[1])
    name = names[0] if names else LAST
    new = last_run_of(db, name) if names else None
    if new is None and name != LAST and not name[:1].isdigit():
        raise no_run_of(db, name)
    new = new or find_run(db, name)
    if (old := run_before(db, new)) is None:
        raise UserError(
            f"{new.name} is the first run of its job, so there is none before it to compare with"
        )
    return old, new


@contextmanager
def diff(db: Connection, folder: Folder, old: Run, new: Run) -> Iterator["Diff"]:
    with compared(db, old, new):
        yield Diff(db, folder, old, new)


class Diff:
    def __init__(self, db: Connection, folder: Folder, old: Run, new: Run) -> None:
        self._db, self._folder, self.old, self.new = db, folder, old, new
        self.counts = count_differences(db)
        self.unreadable = 0
        """How many records have been left out of the lists, as their files are damaged."""

    def records(self, kind: ChangeKind, limit: int | None = None) -> Iterator[Difference]:
        """By source, and then in the order of the crawl."""
        with reading(self._folder) as reader, reading(self._folder) as old_reader:
            if kind is ChangeKind.CHANGED:
                pairs = zip(
                    differing_rows(self._db, kind, "new", limit),
                    earlier_rows(self._db, limit),
                    strict=True,
                )
                for row, earlier in pairs:
                    if (new := self._line(reader, row)) and (
                        old := self._line(old_reader, earlier)
                    ):
                        found = _difference(new)
                        found.fields = changed_fields(_fields(old), found.item)
                        yield found
                return
            for row in differing_rows(
                self._db, kind, "new" if kind is ChangeKind.ADDED else "old", limit
            ):
                if line := self._line(reader, row):
                    found = _difference(line)
                    if kind is not ChangeKind.ADDED:
                        found.outcome, found.reason = row.outcome, self._reason(kind, row)
                    yield found

    def json_lines(self) -> Iterator[str]:
        """One JSON object, with a record on each line."""
        yield f'{{"old_run": "{self.old.name}", "new_run": "{self.new.name}",\n'
        yield f'"counts": {json.dumps(self.counts)}'
        for kind in ChangeKind:
            yield f',\n"{kind}": ['
            for number, record in enumerate(self.records(kind)):
                yield f"{',' if number else ''}\n  {record.to_json()}"
            yield "\n]" if self.counts[kind] else "]"
        yield "}\n"

    def _line(self, reader: SegmentReader, row: Row[Any]) -> bytes | None:
        line = reader.unpacked_or_none(row)
        self.unreadable += line is None
        return line

    def _reason(self, kind: ChangeKind, row: Row[Any]) -> str:
        if kind is ChangeKind.REMOVED:
            if row.outcome is None:
                return "not found by a run that saw the whole source"
            if row.outcome in (*GOOD, Outcome.INVALID):
                return "its page no longer gives it"
        elif self.old.job != self.new.job and row.outcome in (None, *GOOD, Outcome.REDIRECT):
            return "the later run is of another job, which does not answer for it"
        elif row.outcome is None:
            return "not reached, by a run that did not see the whole source"
        return str(row.reason or "the run stopped first")


def changed_fields(
    old: dict[str, Any], new: dict[str, Any], prefix: str = ""
) -> dict[str, dict[str, Any]]:
    """A field that one side lacks is null there."""
    found: dict[str, dict[str, Any]] = {}
    for name in old | new:
        was, now = old.get(name, _ABSENT), new.get(name, _ABSENT)
        if type(was) is dict and type(now) is dict:
            found |= changed_fields(was, now, f"{prefix}{name}.")
        elif not _same(was, now):
            found[prefix + name] = {"old": old.get(name), "new": new.get(name)}
    return found


def _same(one: Any, other: Any) -> bool:
    """As JSON, where 1, 1.0 and true all differ."""
    if type(one) is not type(other) or one != other:
        return False
    return type(one) is not list or (
        json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    )


def _difference(line: bytes) -> Difference:
    fields = _parsed(line)
    provenance = fields.pop("provenance")
    return Difference(provenance["final_url"], provenance["source"], fields)


def _fields(line: bytes) -> dict[str, Any]:
    """Provenance is the last key and most of the line, so it is cut off unread."""
    return _parsed((line.rpartition(_PROVENANCE)[0] or b"{") + b"}")


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = from_json(line, cache_strings="keys")
    except ValueError:
        # The quicker parser allows less nesting.
        fields = json.loads(line)
    return dict(fields)
