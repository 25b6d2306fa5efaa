"""Puts finished sources through their gates, and publishes those that pass."""

import json
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from sqlalchemy import Connection

from crawler.base.dataclass_values import values_of
from crawler.gates.judging import Judge, SourceVerdict, Standards
from crawler.store.dataset.change_feed import note_changes
from crawler.store.dataset.product_identity import save_identities, settled_identities
from crawler.store.dataset.publishing import publish_held_items, retire_old_items
from crawler.store.dataset.removal import count_refusals
from crawler.store.queries.record_pairs import hold
from crawler.store.queries.tallies import has_items, run_tally
from crawler.store.queries.verdicts import save_verdicts, take_judged, to_judge
from crawler.store.runs.baselines import make_baselines
from crawler.store.runs.jobs import Mode
from crawler.store.worker import Worker

# No commit is made while a batch is judged, so one of large sources has fewer of them.
_MAX_SOURCES, _MAX_PAGES = 200, 5000


@dataclass(frozen=True)
class Gating:
    """Has `Judge` weigh each finished source, and stores the verdict with the publication.

    It runs on the store's thread: during the crawl for sources that are done, and at the end for
    the rest. The items of a source that fails are held.
    """

    worker: Worker
    standards: Standards
    waits_for_the_end: Callable[[], bool] = bool

    def ripe_sources(self) -> bool:
        """Judges some of those that have no more to fetch. Says whether there may be more."""
        return not self.waits_for_the_end() and self._judge(None) is not None

    def all_sources(self, *, finished: bool) -> None:
        with self.worker.database.read() as db:
            complete = finished and run_tally(db, self.worker.run.id).complete
        after: str | None = ""
        while after is not None:
            after = self._judge(after, run_is_complete=complete, finished=finished)
        if finished:
            with self.worker.database.write() as db:
                make_baselines(db, self.worker.run.id)

    def _judge(
        self,
        after: str | None,
        *,
        run_is_complete: bool = False,
        finished: bool = True,
    ) -> str | None:
        """`after` is None before the end. Returns the last source, if there may be more."""
        worker, run, standards = self.worker, self.worker.run, self.standards
        at_the_end = after is not None
        # Only this worker writes its sources' rows, so they can be counted outside the write lock.
        with worker.database.read() as db:
            if not (due := to_judge(db, run.id, worker.ownership(db), after, _MAX_SOURCES)):
                return None
            rows = due[: bisect(list(accumulate(row.fetched for row in due)), _MAX_PAGES) or 1]
            # Whether the whole run has no items is known only at its end.
            if not at_the_end and standards.counts_items and not has_items(db, run.id):
                return None
            identities = settled_identities(db, worker.folder, run, [row.source for row in rows])
        if identities:
            with worker.database.write() as db:
                save_identities(db, identities)
        with worker.database.read() as db:
            judge = Judge(db, worker.folder, run, standards, finished, run_is_complete)
            judgements = judge.judge(rows)
        verdicts = [self._row(judgement) for judgement in judgements]
        with worker.database.write() as db:
            ours = take_judged(
                worker.ownership(db), [row.source for row in rows], at_the_end=at_the_end
            )
            if run.mode is Mode.CRAWL:
                count_refusals(db, run, list(ours))
            self._publish(db, [each for each in judgements if each.source in ours])
            save_verdicts(db, [row for row in verdicts if row["source"] in ours])
        worker.write_files()
        return str(rows[-1].source) if len(rows) < len(due) or len(due) == _MAX_SOURCES else None

    def _publish(self, db: Connection, judgements: list[SourceVerdict]) -> None:
        run, historic = self.worker.run, self.standards.historic
        hold(db, {id: why for each in judgements for id, why in each.jumps.items()})
        passed = {each.source: each for each in judgements if each.is_due}
        alike = defaultdict(list)
        for source, each in () if historic else passed.items():
            alike[each.complete, each.incremental].append(source)
        for (complete, incremental), sources in alike.items():
            retire_old_items(db, run, sources, complete=complete, incremental=incremental)
        publish_held_items(db, run, list(passed), historic=historic)
        note_changes(db, run.spider, passed, run.id)

    def _row(self, judgement: SourceVerdict) -> dict[str, Any]:
        gates = [values_of(gate) for gate in judgement.gates]
        return {
            "run": self.worker.run.id,
            "source": judgement.source,
            "ripe": False,
            "passed": judgement.passed,
            "gates": json.dumps(gates) if gates else None,
            "profile": judgement.profile and judgement.profile.to_json(),
            "whole": judgement.whole,
            "complete": judgement.complete,
            "incremental": judgement.incremental,
            "historic": self.standards.historic,
        }
