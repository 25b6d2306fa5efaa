"""The loss of our own network is told from the failure of a site."""

import pytest

from crawler.rules.throttling.network_outage import OutageDetector


def after_answers_from(hosts):
    outage = OutageDetector()
    for host in hosts:
        outage.answered(host)
    return outage


@pytest.mark.parametrize(
    ("answered", "silent", "ours"),
    [
        ("", "xyz", False),
        ("a", "aaaa", False),
        ("ab", "ab", True),
        ("abcd", "ab", False),
        ("abcd", "abc", True),
        ("abcd", "uvwxyz", False),
        ("abcd", "abcx", True),
        ("abcdefghijklmnop", "abcdefgh", False),
        ("abcdefghijklmnop", "lmnop", True),
    ],
)
def test_it_is_us_when_most_hosts_that_just_answered_fall_silent(answered, silent, ours):
    outage = after_answers_from(answered)
    verdicts = [outage.is_ours(host, 100, plainly_ours=False) for host in silent]
    assert verdicts[-1] is ours
    assert (outage.paused_until > 100) is ours


def test_the_pause_grows_with_the_outage_up_to_a_cap():
    outage, waits = OutageDetector(), []
    for now in (0, 4, 20, 3600):
        outage.is_ours("a", now, plainly_ours=True)
        waits.append(outage.paused_until - now)
    assert waits == [0.5, 2, 10, 15]


def test_any_answer_ends_the_outage():
    outage = OutageDetector()
    outage.is_ours("a", 100, plainly_ours=True)
    assert not outage.witnesses
    outage.answered("b")
    assert (outage.since, outage.paused_until, bool(outage.witnesses)) == (None, 0, True)


def test_a_host_that_stays_silent_while_others_answer_is_blamed_until_it_answers():
    outage = OutageDetector()
    outage.is_ours("a", 100, plainly_ours=True)
    outage.answered("b")
    assert not outage.is_ours("a", 101, plainly_ours=True)
    outage.answered("a")
    assert outage.is_ours("a", 102, plainly_ours=True)
