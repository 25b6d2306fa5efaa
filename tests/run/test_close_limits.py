"""The CLOSESPIDER_* limits count pages, items, errors and time across resumes."""

from types import SimpleNamespace

import pytest
from scrapy.settings import Settings

from crawler.base.outcomes import Outcome
from crawler.run.close_limits import CloseLimits


def count(limits, *, items=(), at=0, counted=True, raised=False, outcome=Outcome.OK, response=200):
    queued = SimpleNamespace(counted=counted)
    download, result = SimpleNamespace(response=response), SimpleNamespace(raised=raised)
    visit = SimpleNamespace(queued=queued, download=download, result=result)
    entry = SimpleNamespace(outcome=outcome, items=[SimpleNamespace(valid=v) for v in items])
    limits.count(visit, entry, at)


def limited(name, limit, counters=()):
    return CloseLimits(Settings({f"CLOSESPIDER_{name.upper()}": limit}), dict(counters))


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("pagecount", {}),
        ("itemcount", {"items": [True, False]}),
        ("errorcount", {"raised": True}),
        ("pagecount_no_item", {"items": [False]}),
    ],
)
def test_a_limit_is_reached_exactly_and_across_a_resume(name, page):
    before = limited(name, 2)
    count(before, **page)
    assert before.reached(10**6) is None
    after = limited(name, "2", before.counters)
    count(after, **page)
    assert after.reached(0) == f"closespider_{name}"


@pytest.mark.parametrize(
    "page", [{"counted": False}, {"outcome": Outcome.PENDING}, {"response": None}]
)
def test_sitemaps_retries_and_unanswered_requests_are_no_pages(page):
    limits = limited("pagecount", 1)
    count(limits, **page)
    assert limits.reached(0) is None


def test_an_item_restarts_the_count_of_pages_without_one():
    limits = limited("pagecount_no_item", 2)
    for items in ([], [True], []):
        count(limits, items=items)
    assert limits.reached(0) is None


@pytest.mark.parametrize(("name", "end"), [("timeout", 10), ("timeout_no_item", 18)])
def test_time_runs_from_the_start_or_from_the_last_item(name, end):
    limits = limited(name, 10)
    count(limits, items=[True], at=8)
    assert (limits.reached(end - 0.1), limits.reached(end)) == (None, f"closespider_{name}")
