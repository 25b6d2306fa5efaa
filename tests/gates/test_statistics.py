from math import comb

import pytest

from crawler.rules.profiles.statistics import (
    count_fell,
    design_effect,
    distributions_differ,
    mean_rose,
    share_rose,
    student_tail,
)


@pytest.mark.parametrize(
    ("t", "freedom", "tail"),
    [(1, 1, 0.25), (2.92, 2, 0.05), (4.541, 3, 0.01), (4.144, 10, 0.001), (-2.571, 5, 0.975)],
)
def test_students_tail_agrees_with_the_tables(t, freedom, tail):
    assert student_tail(t, freedom) == pytest.approx(tail, rel=0.002)


@pytest.mark.parametrize(("was", "old", "now", "new"), [(0, 50, 12, 50), (9, 80, 30, 70)])
def test_a_rise_in_a_share_has_the_hypergeometric_mid_p(was, old, now, new):
    ways = [comb(new, k) * comb(old, was + now - k) for k in range(now, was + now + 1)]
    exact = (sum(ways) - ways[0] / 2) / comb(old + new, was + now)
    assert share_rose(was, old, now, new) == pytest.approx(exact)


@pytest.mark.parametrize("counts", [(5, 10, 5, 10), (9, 10, 1, 10), (0, 0, 3, 3), (0, 5, 0, 0)])
def test_a_share_that_did_not_rise_is_no_evidence(counts):
    assert share_rose(*counts) == 1


def test_the_same_move_is_surer_in_a_larger_sample():
    assert count_fell(200, 100, 0.2) < count_fell(20, 10, 0.2) < 0.001 < count_fell(4, 2, 0.2)
    assert distributions_differ(0.3, 500, 500) < 1e-9 < distributions_differ(0.3, 20, 20)
    low, high = [1, 2, 3], [2, 3, 4]
    assert mean_rose(low, 100, high, 100) < 1e-6 < mean_rose(low, 5, high, 5)


def test_pages_of_identical_rows_count_as_one_row_each():
    rows = dict.fromkeys(range(10), 20)
    assert design_effect(rows, [dict.fromkeys(range(4), 20)]) == 20
    assert design_effect(rows, [dict.fromkeys(range(10), 8)]) == 1
    assert design_effect({0: 50}, [{0: 10}]) == 1
