from dataclasses import replace

import pytest

from benchmarks.gates import (
    FAULTS,
    KINDS,
    Shop,
    catches,
    edit,
    ordinary_nights,
    shrink,
    slide,
    times,
)
from crawler.gates.drift import drift_gates
from crawler.gates.thresholds import GateRules
from crawler.rules.profiles.profile import Profile


def judged(now, *history, rules=None, sources=1, whole=True):
    rules = GateRules.of(rules or {})
    return drift_gates("a.test", now, history, rules, sources=sources, whole=whole)


def failed(*profiles, **how):
    return [gate for gate in judged(*profiles, **how) if not gate.passed]


def names(*profiles, **how):
    return [gate.name for gate in failed(*profiles, **how)]


def column(values, name="x", per_page=1):
    rows = [({name: value}, f"https://a.test/{n // per_page}") for n, value in enumerate(values)]
    return replace(Profile.of_rows(rows), items=len(rows))


def prices(factor=1, count=60):
    return [f"{(10 + n) * factor:.2f}" for n in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_each_fault_is_caught_among_fifty_items(seed):
    missed = {name for name, caught in catches(Shop(50, seed, growth=0)).items() if not caught}
    assert missed <= {"an 80% field empties in a quarter"}


def test_each_fault_is_caught_among_five_hundred_items():
    assert catches(Shop(500, 0, growth=0)) == dict.fromkeys(FAULTS, True)


@pytest.mark.parametrize(("size", "shops", "nights"), [(20, 4, 8), (200, 1, 8), (20_000, 1, 2)])
def test_under_one_ordinary_night_in_a_hundred_fails(size, shops, nights):
    verdicts = [
        bool(gates)
        for how in KINDS.values()
        for seed in range(shops)
        for gates in ordinary_nights(Shop(size, seed, **how), nights)
    ]
    assert sum(verdicts) < len(verdicts) / 100


def test_a_first_run_has_no_drift_gates():
    assert judged(column(prices())) == []


def test_passed_gates_are_summed_up_one_a_kind():
    shop = Shop(100, 0)
    before = shop.night().profile()
    gates = judged(shop.night().profile(), before)
    assert [(gate.name, gate.passed, gate.source) for gate in gates] == [
        (name, True, "a.test")
        for name in ("items", "fill", "sizes", "numbers", "categories", "text")
    ]


def test_a_message_says_what_moved_from_what_to_what_and_where():
    (gate,) = failed(column([None] * 15 + prices()[15:], "price"), column(prices(), "price"))
    assert gate.message == (
        "a.test: price was filled in 100% of 60 rows, now 75% of 60; "
        "see https://a.test/0 and https://a.test/1"
    )
    (gate,) = failed(column(prices(100), "price"), column(prices(), "price"))
    assert "price rose: the median went from 40 to 4,000; see https://a.test/59" in gate.message


def test_a_fall_in_items_names_the_pages_that_gave_none():
    (gate,) = failed(Profile(items=0, missing_examples=["https://a.test/1"]), Profile(items=2))
    assert gate.message == "a.test: items fell from 2 to 0; see https://a.test/1"


def test_a_gate_needs_both_its_threshold_and_significance():
    assert names(column([None] * 200 + ["a"] * 4800), column(["a"] * 5000)) == []
    assert names(column([None] * 300 + ["a"] * 4700), column(["a"] * 5000)) == ["fill"]
    few = judged(column([None] * 2 + ["a"] * 8), column(["a"] * 10))
    assert all(gate.passed for gate in few)
    assert "within chance" in few[1].message


def test_more_sources_call_for_more_evidence():
    pair = column([None] * 9 + ["a"] * 41), column(["a"] * 50)
    assert (names(*pair), names(*pair, sources=100)) == (["fill"], [])


@pytest.mark.parametrize("empty", [None, "\n  ", [""]])
@pytest.mark.parametrize(("filled", "sources"), [(50, 1000), (45, 23)])
def test_a_quarter_that_empties_is_caught_among_many_sources(empty, filled, sources):
    before = ["a"] * filled + [None] * (50 - filled)
    now = [value if n % 4 else empty for n, value in enumerate(before)]
    assert names(column(now), column(before), sources=sources) == ["fill"]


def test_a_field_that_vanishes_is_caught_and_a_new_one_is_not():
    (gate,) = failed(column(prices(), "new"), column(prices(), "old"))
    assert "old was filled in 100% of 60 rows, now 0% of 60; see https://" in gate.message


def test_a_fault_that_follows_pages_does_not_excuse_itself():
    now = column([None] * 20 + ["a"] * 40, per_page=20)
    assert names(now, column(["a"] * 60, per_page=20)) == ["fill"]


@pytest.mark.parametrize(
    ("before", "now", "gates"),
    [
        (prices(), prices(100)[:20] + prices()[20:], ["numbers"]),
        (prices(), ["0.00"] * 60, ["categories"]),
        (prices(), [f"{price} EUR" for price in prices()], ["numbers"]),
        (range(10, 70), range(1000, 7000, 100), ["numbers"]),
        (["EUR"] * 60, ["USD"] * 60, ["categories"]),
        (["Size 1"] * 54 + ["Size 2"] * 6, ["Error 404"] * 60, ["categories"]),
        (["in"] * 48 + ["out"] * 12, ["in"] * 60, ["categories"]),
        ([f"Chair {n}" for n in range(60)], ["Error 503"] * 60, ["text"]),
        ([f"{n} " * 200 for n in range(10, 70)], [f"{n} " * 20 for n in range(10, 70)], ["text"]),
        (prices(), prices(0.8), []),
        (["9.99"] * 60, ["10.49"] * 60, []),
        (range(1, 61), range(1001, 1061), []),
        (["build 7"] * 60, ["build 8"] * 60, []),
        (["2026-01-01", "2026-01-02"] * 30, ["2026-01-03"] * 60, []),
        (["0.00"] * 55 + prices()[:5], ["0.00"] * 40 + prices()[:20], []),
    ],
)
def test_faults_are_told_from_ordinary_change(before, now, gates):
    assert names(column(now), column(before)) == gates


def test_slow_slides_are_caught():
    assert slide(Shop(50, 0, growth=0)) is not None
    counts = [Profile(items=round(1000 * 0.95**night)) for night in reversed(range(10))]
    assert names(*counts[:2]) == []
    assert failed(*counts)[0].message.endswith("from 1,000 to 630, in a slide over 9 runs")
    assert names(*(column(prices(0.9**night)) for night in reversed(range(10)))) == ["numbers"]


def test_a_run_cut_short_is_judged_only_on_what_no_part_of_the_site_explains():
    shop = Shop(400, 0)
    before, night = shop.night().profile(), shop.night()
    cheapest = sorted(night.rows, key=lambda pair: float(pair[0]["price"]["amount"]))[:50]
    part = shrink(replace(night, items=50, rows=cheapest))
    part = edit("rating", lambda _: None)(edit("category", lambda _: "rugs")(part))
    assert names(part.profile(), before, whole=False) == []
    assert names(times(0.01)(part).profile(), before, whole=False) == ["numbers"]
    assert names(edit("name", lambda _: "")(part).profile(), before, whole=False) == ["fill"]


@pytest.mark.parametrize(
    "rules", [{"numbers": False}, {"fields": {"x": False}}, {"fields": {"x": {"numbers": 5}}}]
)
def test_a_gate_can_be_loosened_or_turned_off(rules):
    pair = column(prices(3)), column(prices())
    assert (names(*pair), names(*pair, rules=rules)) == (["numbers"], [])


def test_a_great_many_failures_are_cut_short():
    before = Profile.of_rows(({f"f{k}": "a" for k in range(30)}, f"u{n}") for n in range(50))
    gates = failed(column(["a"] * 50), before)
    assert (len(gates), gates[-1].message) == (11, "a.test: 20 more fields moved")
