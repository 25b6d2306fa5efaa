"""What a run has changed in the data: counts, some records of each kind, and the biggest movers."""

import heapq
from dataclasses import dataclass, field
from decimal import Decimal

from sqlalchemy import Connection

from crawler.report import charts
from crawler.report.trends import minute
from crawler.rules.changes import wording
from crawler.rules.changes.fields import (
    changed_fields,
    number_of,
    own_fields,
    percent_change,
    unit_at,
    url_of,
    value_at,
)
from crawler.rules.changes.prices import is_money
from crawler.store.files.data_folder import Folder
from crawler.store.queries.changes import Change, changes_of_run, values_before
from crawler.store.runs.jobs import Run

_MAX_READ, _MAX_LISTED, _MAX_MOVERS, _MAX_POINTS, _MAX_LINES = 20_000, 8, 6, 30, 4


@dataclass(frozen=True)
class Listed:
    name: str | None
    url: str | None
    lines: list[str]


@dataclass(frozen=True)
class Mover:
    name: str | None
    url: str | None
    field: str
    old: str
    new: str
    percent: str
    fell: bool
    chart: charts.LineChart


@dataclass
class Changes:
    listed: dict[str, list[Listed]] = field(default_factory=dict)
    """By kind."""
    movers: list[Mover] = field(default_factory=list)
    read: int = 0
    """How many changed records the movers were chosen from."""


def changes(db: Connection, folder: Folder, run: Run) -> Changes:
    found, moved = Changes(), []
    limits = {"changed": _MAX_READ, "added": _MAX_LISTED, "removed": _MAX_LISTED}
    for kind, limit in limits.items():
        for change in changes_of_run(db, folder, run.id, kind, limit):
            if change.item is None:
                continue
            new, old = own_fields(change.item), own_fields(change.old or change.item)
            differing = changed_fields(old, new)
            if len(listed := found.listed.setdefault(kind, [])) < _MAX_LISTED:
                lines = [wording.change(name, *both.values()) for name, both in differing.items()]
                lines = lines[:_MAX_LINES] or [wording.glimpse(new)]
                listed.append(Listed(wording.name_of(new), url_of(change.item), lines))
            found.read += kind == "changed"
            # A price outranks a count, which moves further every night.
            sizes = [
                (is_money(name), abs(size), name)
                for name, values in differing.items()
                if (size := percent_change(*values.values()))
                and unit_at(old, name) == unit_at(new, name)
            ]
            if sizes:
                moved.append((max(sizes), change.cursor, change))
                moved = heapq.nlargest(_MAX_MOVERS, moved)
    found.movers = [_mover(db, folder, run, change, name) for (*_, name), _, change in moved]
    return found


def _mover(db: Connection, folder: Folder, run: Run, change: Change, name: str) -> Mover:
    assert change.item is not None
    old, new = value_at(change.old, name), value_at(change.item, name)
    unit = unit_at(own_fields(change.item), name)
    points = [
        charts.DataPoint(minute(item["provenance"]["first_seen"]), float(number))
        for item in values_before(db, folder, run.spider, change.cursor)[-_MAX_POINTS:]
        if (number := number_of(value_at(item, name))) is not None
    ] or [charts.DataPoint("", float(number_of(new) or 0))]
    size = percent_change(old, new) or Decimal(0)
    return Mover(
        wording.name_of(change.item),
        url_of(change.item),
        name,
        str(number_of(old)),
        f"{number_of(new)} {unit or ''}".strip(),
        wording.percent(size),
        size < 0,
        charts.line(name, points, "{:,.10g}".format),
    )
