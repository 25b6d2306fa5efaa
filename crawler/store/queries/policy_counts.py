"""What a run under the crawl policy has spent its requests on."""

import json
from dataclasses import dataclass

from sqlalchemy import (
    Connection,
    select,
)

from crawler.store.db.policy_schema import graphs
from crawler.store.db.schema import runs

# Among the run's counters.
NEW, RECRAWLED, EXPIRED = "policy_new", "policy_recrawled", "policy_expired"
REQUESTS, PASSES, TARGET = "policy_requests", "policy_passes", "policy_target_a_kilosecond"


@dataclass(frozen=True)
class PolicyCounts:
    rate: float
    """Pages asked for a second. Each retry and redirect counts, and robots.txt does not."""
    target_rate: float | None
    new: int
    recrawled: int
    expired: int
    passes: int

    def __str__(self) -> str:
        target = f" against a target of {self.target_rate:g}" if self.target_rate else ""
        return (
            f"{self.new:,} new and {self.recrawled:,} recrawled, "
            f"at {self.rate:,.3g} pages a second{target}"
        )


def policy_counts_of(db: Connection, run: int) -> PolicyCounts | None:
    row = db.execute(select(runs.c.counters, runs.c.elapsed).where(runs.c.id == run)).one()
    if NEW not in (counters := json.loads(row.counters)):
        return None
    rate = round(counters[REQUESTS] / max(row.elapsed, 0.001), 3)
    counts = (counters[name] for name in (NEW, RECRAWLED, EXPIRED, PASSES))
    return PolicyCounts(rate, counters[TARGET] / 1000 or None, *counts)


def has_graphs(db: Connection) -> bool:
    """The policy loads numpy, which a folder without a broad crawl need not wait for."""
    return db.scalar(select(graphs.c.id).limit(1)) is not None
