"""A source passes by its success rate, and a run by how its sources fared."""

from collections import Counter

import pytest

from crawler.base.outcomes import Outcome, Skip
from crawler.gates.run_status import is_resumable, sources_gate, status_of
from crawler.gates.source_gates import gates_for
from crawler.store.queries.tallies import Tally


def tally(skips=(), **pages):
    return Tally(Counter({Outcome(name): n for name, n in pages.items()}), Counter(skips))


def gates(counts, *, seeded=True, least=0.97):
    return gates_for("a.test", counts, seeded=seeded, min_success=least)


@pytest.mark.parametrize(
    ("pages", "passed"),
    [
        ({"ok": 97, "failed": 3}, True),
        ({"ok": 96, "failed": 3}, False),
        ({"ok": 1, "unchanged": 48, "duplicate": 48, "invalid": 3}, True),
        ({"ok": 96, "challenge": 1, "refused": 1, "failed": 1, "invalid": 1}, False),
        ({"ok": 1, "failed": 1}, True),
        ({"ok": 1, "failed": 2, "redirect": 500}, False),
        ({"ok": 1, "gone": 50, "disallowed": 50, "skipped": 50}, True),
        ({"challenge": 1}, False),
    ],
)
def test_97_percent_must_succeed_but_one_bad_page_is_forgiven(pages, passed):
    assert all(gate.passed for gate in gates(tally(**pages))) is passed


def test_a_source_with_nothing_to_judge_has_no_gate():
    assert gates(tally(redirect=1)) == gates(tally(gone=1), seeded=False) == []


def test_a_listed_source_of_empty_shells_fails_and_says_why():
    (gate,) = gates(tally([Skip.RENDERING], skipped=1))
    assert not gate.passed
    assert "needs rendering" in gate.message


@pytest.mark.parametrize(
    ("ok", "least", "told"),
    [(9699, 0.97, "96.9%, where 97% is needed"), (9720, 0.974, "97.2%, where 97.4% is needed")],
)
def test_a_rate_that_falls_short_is_never_shown_as_enough(ok, least, told):
    assert told in gates(tally(ok=ok, failed=10_000 - ok), least=least)[0].message


@pytest.mark.parametrize(
    ("counts", "complete"),
    [
        (tally([Skip.SCOPE], ok=5, gone=1, skipped=1), True),
        (tally([Skip.MAX_PAGES], ok=5, skipped=1), False),
        (tally(ok=500, failed=1), False),
        (tally(ok=5, pending=1), False),
        (tally(gone=5), False),
    ],
)
def test_a_source_is_complete_only_if_nothing_can_have_been_missed(counts, complete):
    assert counts.complete is complete


@pytest.mark.parametrize(
    ("passed", "failed", "enough"), [(1, 0, True), (48, 1, False), (40, 10, True), (39, 11, False)]
)
def test_from_fifty_sources_up_a_fifth_may_fail(passed, failed, enough):
    assert sources_gate(passed, failed, 0.2).passed is enough


@pytest.mark.parametrize(
    ("ending", "pages", "failed", "status", "code"),
    [
        ("finished", {"ok": 1}, 0, "passed", 0),
        ("closespider_pagecount", {"ok": 1}, 0, "partial", 0),
        ("closespider_timeout", {"pending": 1}, 0, "partial", 0),
        ("crashed", {"ok": 1}, 0, "crashed", 1),
        ("start_error", {}, 0, "crashed", 1),
        ("finished", {"invalid": 2}, 1, "failed", 3),
        ("closespider_pagecount", {"ok": 1, "failed": 2}, 1, "failed", 3),
        ("shutdown", {"ok": 1}, 1, "interrupted", 4),
        ("postponed", {}, 0, "interrupted", 4),
        ("offline", {}, 0, "interrupted", 4),
        ("finished", {"disallowed": 1}, 0, "blocked", 5),
        ("finished", {"challenge": 5}, 1, "blocked", 5),
    ],
)
def test_the_status_and_exit_code_are_the_contracts(ending, pages, failed, status, code):
    found = status_of(ending, tally(**pages), sources_gate(1, failed, 0.2))
    assert (found, found.exit_code, is_resumable(ending)) == (status, code, code in (1, 4))
