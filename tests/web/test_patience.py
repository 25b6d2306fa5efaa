"""A host is left alone only after it has let us down many times in a row."""

import pytest

from crawler.web.patience import Patience
from crawler.web.retry import RetryRules

RULES = RetryRules(4, 2, 900)
LETDOWNS = [
    (lambda patience, _: patience.challenged(), 10, "challenges"),
    (lambda patience, _: patience.could_not_connect(RULES), 15, "no connection"),
    (lambda patience, n: patience.erred(RULES, n * 100), 20, "errors"),
    (lambda patience, n: patience.erred(RULES, n * 10), 92, "errors"),
]


@pytest.mark.parametrize(("let_down", "times", "why"), LETDOWNS)
def test_patience_runs_out_at_its_limit_and_says_why(let_down, times, why):
    patience = Patience()
    for number in range(times):
        assert patience.ran_out is None
        let_down(patience, number)
    assert why in patience.ran_out


@pytest.mark.parametrize(("let_down", "times"), [row[:2] for row in LETDOWNS])
def test_one_real_answer_restores_it(let_down, times):
    patience = Patience()
    for number in range(3 * (times - 1)):
        if number % (times - 1) == 0:
            patience.answered()
        let_down(patience, number)
    assert patience.ran_out is None


@pytest.mark.parametrize("retries", [0, 4, 50])
def test_one_urls_retries_never_use_it_up(retries):
    patience = Patience()
    for _ in range(retries + 1):
        patience.could_not_connect(RetryRules(retries, 2, 900))
    assert patience.ran_out is None
