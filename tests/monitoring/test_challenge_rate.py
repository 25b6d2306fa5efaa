"""A rising challenge rate is told once, and only on enough evidence."""

import pytest

from crawler.monitoring.alerts.challenge_rate import ChallengeWatch, Rise


def rises(answers, rate=0.2, **options):
    watch = ChallengeWatch(rate, **options)
    return [r for host, bad in answers if (r := watch.answered(host, challenged=bad))]


def host(pattern, name="a.test"):
    return [(name, mark == "x") for mark in pattern]


def test_a_host_that_turns_on_us_is_told_of_once_however_well_it_began():
    assert rises(host("." * 5000 + "x" * 500)) == [Rise("a.test", 5, 20)]


@pytest.mark.parametrize("pattern", ["x" * 9, "xxxx" + "." * 100, "....x" * 100])
def test_too_few_pages_too_few_challenges_or_a_rate_at_the_limit_are_no_rise(pattern):
    assert rises(host(pattern)) == []


def test_ten_thousand_hosts_that_all_challenge_make_one_alert():
    answers = [(f"h{n}.test", True) for _ in range(3) for n in range(10_000)]
    assert rises(answers) == [Rise(None, 50, 50)]


def test_one_host_among_very_many_is_no_news():
    crowd = [(f"h{n}.test", False) for n in range(10_000)]
    assert rises(crowd + host("x" * 10)) == []


@pytest.mark.parametrize("options", [{"rate": 1}, {"has_alerted": True}])
def test_it_is_silent_when_turned_off_or_when_it_spoke_before_a_resume(options):
    assert rises(host("x" * 300), **options) == []
