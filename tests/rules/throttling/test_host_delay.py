"""A host's pace follows its latency and its complaints, and never goes under the floor."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.rules.throttling.host_delay import Pace, PaceRules

RULES = PaceRules(
    floor=0.1, adaptive=True, start_delay=1, target_concurrency=0.5, max_delay=60, jitter=0, step=2
)
FIXED = replace(RULES, adaptive=False)


@pytest.mark.parametrize(
    ("delay", "latency", "good", "expected"),
    [
        (None, 0.25, True, 0.75),
        (1, 2, True, 2.5),
        (0.1, 0, True, 0.1),
        (50, 500, True, 60),
        (4, 0.01, False, 4),
        (1, 2, False, 2.5),
    ],
)
def test_the_delay_follows_autothrottle_and_only_a_good_page_lowers_it(
    delay, latency, good, expected
):
    pace = Pace(delay)
    pace.answered(RULES, latency, good=good)
    assert pace.gap(RULES) == pytest.approx(expected)


def test_turning_autothrottle_off_removes_only_the_latency_term():
    pace = Pace(delay=30)
    pace.answered(FIXED, 20, good=True)
    assert pace.gap(FIXED) == 0.1
    pace.refused(FIXED)
    assert pace.gap(FIXED) > 0.1


def test_a_crawl_delay_over_the_maximum_is_still_obeyed():
    assert Pace(luck=0).due(replace(RULES, floor=300, jitter=0.5)) == 300


def test_refusals_double_the_gap_up_to_the_maximum_and_good_pages_undo_them():
    pace, gaps = Pace(), []
    for _ in range(7):
        pace.refused(RULES)
        gaps.append(pace.gap(RULES))
    assert gaps == [2, 4, 8, 16, 32, 60, 60]
    for _ in range(30):
        pace.answered(RULES, 0, good=True)
    assert pace.gap(RULES) == 0.1


def test_errors_alone_slow_a_host_only_a_little():
    pace = Pace()
    for _ in range(100):
        pace.erred(FIXED)
    assert pace.gap(FIXED) == FIXED.step


@pytest.mark.parametrize(("now", "left"), [(1000, 40), (1600, 20), (2200, 10), (0, 40)])
def test_a_slow_down_halves_with_ten_minutes_of_peace(now, left):
    pace = Pace(slowdown=40, sent_at=1000)
    pace.rested(now)
    assert pace.slowdown == pytest.approx(left)


def test_a_shorter_pause_never_replaces_a_longer_one():
    pace = Pace()
    pace.pause(120, asked_until=100)
    pace.pause(10)
    assert (pace.due(RULES), pace.asked_until) == (120, 100)


def test_a_clock_that_steps_back_makes_no_host_due_sooner():
    pace = Pace()
    pace.sent(100)
    pace.sent(50)
    assert pace.due(RULES) == 101


def test_a_neighbours_complaint_doubles_the_gap():
    assert Pace().due(RULES, crowded=True) == 2 * Pace().due(RULES)


def test_jitter_is_even_around_the_gap():
    rules = replace(RULES, jitter=0.5)
    assert [Pace(4, luck=luck).due(rules) for luck in (0, 0.5, 1)] == [2, 4, 6]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.builds(
        PaceRules,
        floor=st.floats(0, 100),
        adaptive=st.booleans(),
        start_delay=st.floats(0, 100),
        target_concurrency=st.floats(0.01, 10),
        max_delay=st.floats(0, 100),
        jitter=st.floats(0, 3),
        step=st.floats(0, 10),
    ),
    st.lists(st.tuples(st.sampled_from(["good", "bad", "refused", "erred"]), st.floats(0, 500))),
    st.floats(0, 1),
    st.booleans(),
)
def test_whatever_happens_the_wait_lies_between_floor_and_maximum(rules, events, luck, crowded):
    pace = Pace(luck=luck)
    for event, latency in events:
        if event in ("good", "bad"):
            pace.answered(rules, latency, good=event == "good")
        else:
            getattr(pace, event)(rules)
    limit = max(rules.max_delay, rules.floor * (1 + rules.jitter / 10))
    assert rules.floor - 1e-9 <= pace.due(rules, crowded=crowded) <= limit + 1e-9


@pytest.mark.parametrize("seed", range(20))
def test_jitter_evens_out_within_a_few_gaps(seed):
    chance, pace, lucks = random.Random(seed), Pace(), []
    for _ in range(30):
        pace.draw(chance.random())
        lucks.append(pace.luck)
    assert sum(lucks) == pytest.approx(15, abs=2)
    assert min(lucks) < 0.15 < 0.85 < max(lucks)


@pytest.mark.parametrize("error", [3600.0, 4e7, -3600.0, -4e7])
def test_a_retry_after_binds_in_full_and_no_longer_if_the_clock_was_wrong(error):
    now, pace = 2e9, Pace()
    pace.sent(now + error)
    pace.told_to_wait(now + error, 600, luck=0, host_time=now)
    pace.rested(now + 1)
    assert now + 600 <= pace.due(FIXED) <= now + 601
