"""Each source's verdict in a run, and its fill rates beside its baseline's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from crawler.gates.source_gates import Gate
from crawler.rules.profiles.profile import Profile
from crawler.store.queries.tallies import counts_by_source
from crawler.store.queries.verdicts import profile_and_baseline, verdicts_of
from crawler.store.runs.jobs import Run

if TYPE_CHECKING:
    from crawler.policy.inspection import SourceScore

FAILED, ACCEPTED, UNFINISHED, PASSED = _ORDER = ("failed", "accepted", "unfinished", "passed")
_MAX_FIELDS = 30
_NOTABLE_FALL = 0.05


@dataclass(frozen=True)
class SourceSummary:
    name: str
    verdict: str
    failures: list[Gate]
    urls: int
    bad: int
    items: int


@dataclass(frozen=True)
class Fill:
    field: str
    rate: float
    before: float | None

    @property
    def change(self) -> float:
        return 0 if self.before is None else self.rate - self.before

    @property
    def fell(self) -> bool:
        return self.change < -_NOTABLE_FALL


@dataclass(frozen=True)
class Fills:
    source: SourceSummary
    baseline: str | None
    fields: list[Fill]
    """Those that fell furthest come first."""
    left_out: int


def sources(db: Connection, run: int) -> list[SourceSummary]:
    """Returns the run's sources: failed ones first, and the larger before the smaller."""
    (urls, bad, given), found = counts_by_source(db, run), []
    for row in verdicts_of(db, run):
        name, passed, accepted, stored = row.source, row.passed, row.accepted, row.gates
        verdict = ACCEPTED if accepted else {True: PASSED, False: FAILED, None: UNFINISHED}[passed]
        gates = [] if verdict == PASSED else json.loads(stored or "[]")
        failures = [Gate(**gate) for gate in gates if not gate["passed"]]
        found.append(
            SourceSummary(name, verdict, failures, urls[name], bad[name], given.get(name, 0))
        )
    return sorted(found, key=lambda s: (_ORDER.index(s.verdict), -s.items, -s.urls, s.name))


def fills(db: Connection, run: Run, shown: Sequence[SourceSummary]) -> list[Fills]:
    found = []
    for source in shown:
        own, baseline = profile_and_baseline(db, run, source.name)
        if own is None or own.profile is None:
            continue
        now, before = _rates(own.profile), _rates(baseline.profile) if baseline else {}
        fields = [
            Fill(name, now.get(name, 0), before.get(name, 0) if before else None)
            for name in now | before
        ]
        fields.sort(key=lambda fill: fill.change if fill.fell else 0)
        if fields:
            name = baseline.name if baseline and before else None
            found.append(Fills(source, name, fields[:_MAX_FIELDS], len(fields[_MAX_FIELDS:])))
    return found


def _rates(stored: str | None) -> dict[str, float]:
    if stored is None:
        return {}
    profile = Profile.from_json(stored)
    return {name: profile.fill_rate(name) for name in profile.fields}


def leading_domains(db: Connection, run: Run) -> "dict[str, list[SourceScore]]":
    """Returns the best and worst domains by what the policy knows now, after any later run."""
    # It loads numpy, which other reports need not wait for.
    from crawler.policy.inspection import graph_of, leading_sources

    if (graph := graph_of(db, run.job)) is None:
        return {}
    top, trashiest = leading_sources(db, graph)
    return {"Top domains": top, "Trashiest domains": trashiest}
