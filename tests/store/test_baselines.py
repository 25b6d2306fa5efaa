"""A source is compared with its own job's baselines, back to the last accepted one."""

import pytest
from sqlalchemy import insert

from crawler.store.db.schema import run_sources, runs
from crawler.store.runs.baselines import stored_profiles
from crawler.store.runs.jobs import load_run

MARKS = {
    "p": {"baseline": True},
    "a": {"baseline": True, "accepted": True},
    "f": {},
    "o": {"baseline": True},
}


@pytest.mark.parametrize(
    ("nights", "found"),
    [("pfp", "20"), ("ppap", "32"), ("ppppp", "432"), ("po", "0"), ("ff", "")],
)
def test_history_skips_failed_runs_and_other_jobs_and_stops_at_an_accepted_one(db, nights, found):
    """Each night is passed, accepted, failed, or another job's."""
    blank = {"spider": "s", "arguments": "{}", "mode": "crawl", "started_at": 0, "active_at": 0}
    for n, night in enumerate(nights + "f"):
        job = "other" if night == "o" else "mine"
        db.execute(insert(runs).values(id=100 + n, name=f"night {n}", job=job, **blank))
        row = {"run": 100 + n, "source": "a.test", "profile": str(n), **MARKS[night]}
        db.execute(insert(run_sources).values(row))
    tonight = load_run(db, 100 + len(nights))
    assert stored_profiles(db, tonight, ["a.test", "new.test"], 3) == {
        "a.test": list(found),
        "new.test": [],
    }
