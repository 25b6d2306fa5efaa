"""How a job has fared from run to run."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from crawler.base.outcomes import BAD, GOOD, Status
from crawler.base.times import span
from crawler.gates.run_result import RunResult
from crawler.report.charts import DataPoint, LineChart, line
from crawler.store.files.data_folder import Folder
from crawler.store.queries.runs import earlier_names
from crawler.store.runs.jobs import Run
from crawler.store.runs.versions import Version

_MAX_RUNS = 30


@dataclass(frozen=True)
class Trends:
    runs: int
    since: str
    lines: list[LineChart]
    changes: list[Version]


@dataclass(frozen=True)
class _Night:
    run: str
    started_at: str
    status: Status
    items: int
    pages: dict[str, int]
    elapsed: float

    @property
    def success(self) -> float:
        good, bad = (sum(self.pages.get(each, 0) for each in kind) for kind in (GOOD, BAD))
        return good / (good + bad) if good else 0


def trends(db: Connection, folder: Folder, run: Run, run_result: RunResult) -> Trends:
    items = run_result.items + run_result.items_held
    began, status = run_result.started_at, run_result.status
    tonight = _Night(run.name, began, status, items, run_result.pages, run_result.elapsed)
    nights = [*_earlier(db, folder, run), tonight]
    changes = [v for v in run_result.versions if v.changes and nights[0].run <= v.run <= run.name]
    # Another job of the spider may have been the first to use the new extractor.
    marked = {next(night.run for night in nights if night.run >= v.run) for v in changes}

    def readings(what: str) -> list[DataPoint]:
        return [
            DataPoint(
                f"{minute(night.started_at)}, {night.status}",
                getattr(night, what),
                not night.status.exit_code,
                night.run in marked,
            )
            for night in nights
        ]

    lines = [
        line("Valid items", readings("items"), "{:,.0f}".format),
        line("Pages that succeeded", readings("success"), percent),
        line("Time taken", readings("elapsed"), span),
    ]
    return Trends(len(nights), minute(nights[0].started_at), lines, changes)


def minute(moment: str) -> str:
    return f"{moment[:10]} {moment[11:16]} UTC"


def percent(share: float) -> str:
    """Writes a share as a percentage, which is never rounded to 0% or 100%."""
    tenths = round(share * 1000)
    return f"{(min(max(tenths, 1), 999) if 0 < share < 1 else tenths) / 10:g}%"


def _earlier(db: Connection, folder: Folder, run: Run) -> Iterator[_Night]:
    """Reads the job's earlier runs from run.json, which is far quicker than counting pages."""
    names = earlier_names(db, run, _MAX_RUNS - 1)
    for name in reversed(names):
        try:
            told = folder.run_file(name)
            status, items = Status(told["status"]), told["items"] + told["items_held"]
            yield _Night(name, told["started_at"], status, items, told["pages"], told["elapsed"])
        except (OSError, ValueError, KeyError, TypeError):
            continue
