"""Puts finished sources through their gates, and publishes those that pass."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from scrapy.crawler import Crawler
from sqlalchemy import Select, select, text

from crawler.config import config_of
from crawler.outcomes import Outcome
from crawler.quality.gates import gates_for
from crawler.quality.tallies import run_tally, source_tallies
from crawler.store.bulk import update_rows
from crawler.store.publishing import publish, write_files
from crawler.store.schema import run_sources
from crawler.store.worker import Worker

_AT_ONCE = 200


@dataclass(frozen=True)
class Gating:
    worker: Worker
    least_success: float
    historic: bool
    needs_items: bool
    """The spider has no other way to notice that it matches nothing at all."""

    @classmethod
    def of(cls, worker: Worker, crawler: Crawler) -> "Gating":
        config, needs_items = config_of(crawler), getattr(crawler.spider, "needs_items", False)
        return cls(worker, config.min_success_rate, config.reparse_before is not None, needs_items)

    def ripe_sources(self) -> bool:
        """Judges some of those that have no more to fetch. Says whether there may be more."""
        ripe = select(run_sources).where(text("ripe"), ~run_sources.c.entangled)
        return self._judge(ripe, run_is_complete=False) is not None

    def all_sources(self, *, finished: bool) -> None:
        with self.worker.database.read() as db:
            complete = finished and run_tally(db, self.worker.run.id).complete
        unjudged = select(run_sources).where(run_sources.c.passed.is_(None))
        after: str | None = ""
        while after is not None:
            query = unjudged.where(run_sources.c.source > after).order_by(run_sources.c.source)
            after = self._judge(query, run_is_complete=complete, finished=finished)

    def _judge(
        self, query: Select[Any], *, run_is_complete: bool, finished: bool = True
    ) -> str | None:
        """Returns the last source, if there may be more."""
        worker, run = self.worker, self.worker.run
        query = query.where(run_sources.c.run == run.id).limit(_AT_ONCE)
        # Only this worker writes the run's rows, so they can be counted outside the write lock.
        with worker.database.read() as db:
            rows = db.execute(query).all()
            if not rows:
                return None
            tallies = source_tallies(db, run.id, [row.source for row in rows])
        with worker.database.write() as db:
            verdicts = []
            for row in rows:
                tally = tallies[row.source]
                gates = gates_for(
                    row.source,
                    tally,
                    seeded=row.seeded,
                    least_success=self.least_success,
                    needs_items=self.needs_items
                    and finished
                    and not row.entangled
                    and bool(tally.good or not tally.pages),
                )
                passed = all(gate.passed for gate in gates)
                if passed and (tally.items or tally.pages.total() > tally.pages[Outcome.PENDING]):
                    # Links from another source may be missing if that one had a bad night.
                    complete = (
                        finished and tally.complete and (run_is_complete or not row.entangled)
                    )
                    publish(db, run, row.source, complete=complete, historic=self.historic)
                stored = json.dumps([asdict(gate) for gate in gates]) if gates else None
                verdicts.append(
                    {
                        "run": run.id,
                        "source": row.source,
                        "ripe": False,
                        "passed": passed,
                        "gates": stored,
                    }
                )
            update_rows(db, run_sources, verdicts)
        write_files(worker.database, worker.folder, run, worker.scratch)
        return str(rows[-1].source) if len(rows) == _AT_ONCE else None
