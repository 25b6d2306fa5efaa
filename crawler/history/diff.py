"""The records that a run adds, changes, removes or leaves unchecked."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from crawler.base.errors import UserError
from crawler.base.outcomes import GOOD, Outcome
from crawler.rules.changes.fields import (
    Changed,
    Fields,
    Size,
    as_if_read_alike,
    changed_fields,
    is_part_of,
    number_of,
    only_lost_a_session_id,
    own_fields,
    url_of,
)
from crawler.store.dataset.partitions import lines_by_id
from crawler.store.files.data_folder import Folder
from crawler.store.queries.diff_matching import (
    ChangeKind,
    compared,
    count_differences,
    differing_rows,
    leave_out,
)
from crawler.store.queries.past_runs import LAST, find_run, last_run_of, no_run_of, run_before
from crawler.store.runs.jobs import Run
from crawler.store.values.item_lines import parsed


@dataclass(slots=True)
class Difference:
    url: str | None
    source: str
    item: dict[str, Any]
    """Its newest fields, without provenance."""
    fields: Changed | None = None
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
    """Returns the two named runs, or else a run and the one before it in its job.

    That run is the named one, a named spider's last, or the last of all.
    """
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


@dataclass(frozen=True)
class Narrowing:
    """Which changes are wanted. If any is, the other kinds of difference are not."""

    fields: tuple[str, ...] = ()
    size: Size | None = None

    def of(self, changed: Changed) -> Changed:
        return {
            name: values
            for name, values in changed.items()
            if (not self.fields or any(is_part_of(name, field) for field in self.fields))
            and self._is_large(values["old"], values["new"])
            and not only_lost_a_session_id(values["old"], values["new"])
        }

    def _is_large(self, old: Any, new: Any) -> bool:
        if self.size is None:
            return True
        was, now = number_of(old), number_of(new)
        return was is not None and now is not None and self.size.is_reached(was, now)


@contextmanager
def diff(
    db: Connection, folder: Folder, names: list[str], narrowing: Narrowing
) -> Iterator["Diff"]:
    """Unless two runs are named, a record is compared with its own last published version."""
    old, new = runs_to_compare(db, names)
    with compared(db, old, new, with_held=len(names) == 2):
        yield Diff(db, folder, old, new, narrowing)


class Diff:
    """The differences between two runs. It can be read only within the `diff` block."""

    def __init__(
        self, db: Connection, folder: Folder, old: Run, new: Run, narrowing: Narrowing
    ) -> None:
        self._db, self._folder, self.old, self.new = db, folder, old, new
        self._narrowing = narrowing
        self.unreadable = 0
        """How many records have been left out of the lists, as their files are damaged."""
        unwanted = [id for id, found in self._read(ChangeKind.CHANGED, None) if not found.fields]
        leave_out(db, unwanted, all_but_changes=narrowing != Narrowing())
        self.counts, self.unreadable = count_differences(db), 0

    def records(self, kind: ChangeKind, limit: int | None = None) -> Iterator[Difference]:
        """Yields the records of one kind, by source and then in the order of the crawl."""
        return (found for _, found in self._read(kind, limit))

    def _read(self, kind: ChangeKind, limit: int | None) -> Iterator[tuple[int, Difference]]:
        for rows in differing_rows(self._db, kind, limit):
            lines = lines_by_id(
                self._db, self._folder, {id for row in rows for id in row[:2] if id}
            )
            for row in rows:
                if not all(id in lines for id in row[:2] if id):
                    self.unreadable += 1
                    continue
                found = _difference(item := parsed(lines[row.new or row.old]))
                if kind is ChangeKind.CHANGED:
                    found.fields = self._narrowing.of(_changed(parsed(lines[row.old]), item))
                elif kind is not ChangeKind.ADDED:
                    found.outcome, found.reason = row.outcome, self._reason(kind, row)
                yield row.old, found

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

    def _reason(self, kind: ChangeKind, row: Row[Any]) -> str:
        if kind is ChangeKind.REMOVED:
            if row.outcome is None:
                return "not found by a run that saw the whole source"
            if row.outcome in (*GOOD, Outcome.INVALID):
                is_a_copy = row.outcome == Outcome.DUPLICATE
                return "another page has the same" if is_a_copy else "its page no longer gives it"
        elif self.old.job != self.new.job and row.outcome in (None, *GOOD, Outcome.REDIRECT):
            return "the later run is of another job, which does not answer for it"
        elif row.outcome is None:
            return "not reached, by a run that did not see the whole source"
        return str(row.reason or "the run stopped first")


def _changed(old: Fields, new: Fields) -> Changed:
    """A record whose fields are the same is listed only because its page has moved."""
    if not changed_fields(own_fields(old), own_fields(new)):
        return {"provenance.final_url": {"old": url_of(old), "new": url_of(new)}}
    return changed_fields(own_fields(as_if_read_alike(old, new)), own_fields(new))


def _difference(item: Fields) -> Difference:
    return Difference(url_of(item), item["provenance"]["source"], own_fields(item))
