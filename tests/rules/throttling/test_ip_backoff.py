"""One 429 slows the other hosts on an address, and several pause it."""

import pytest

from crawler.rules.throttling.ip_backoff import WINDOW, IpBackoff, IpBackoffs

ADDRESS = "192.0.2.1"


def heard(*complaints):
    ip_backoffs = IpBackoffs()
    ip_backoffs.add(IpBackoff(ADDRESS, *complaint) for complaint in complaints)
    return ip_backoffs


@pytest.mark.parametrize(
    ("address", "host", "now", "crowded"),
    [
        (ADDRESS, "b", 101, True),
        (ADDRESS, "a", 101, False),
        (ADDRESS, "b", 100 + WINDOW, False),
        ("192.0.2.2", "b", 101, False),
        (None, "b", 101, False),
    ],
)
def test_a_complaint_slows_only_its_neighbours_and_not_for_long(address, host, now, crowded):
    assert heard(("a", 100, 5)).crowded(address, host, now) is crowded


@pytest.mark.parametrize(
    "complaints",
    [
        [],
        [("a", 199, 30), ("b", 200, 30)],
        [("a", 198, 30), ("a", 199, 30), ("a", 200, 30)],
        [("a", 0, 30), ("b", 100, 30), ("c", 200, 30)],
    ],
)
def test_few_or_scattered_complaints_pause_nothing(complaints):
    assert heard(*complaints).paused_until(ADDRESS) < 200


def test_several_complaints_pause_the_address_for_as_long_as_all_of_them_asked():
    assert heard(("a", 0, 86400), ("b", 1, 30), ("c", 2, 10)).paused_until(ADDRESS) == 12


def test_a_late_complaint_does_not_lift_a_pause():
    ip_backoffs = heard(("a", 0, 600), ("b", 0, 600), ("c", 0, 600), ("d", 100, 5))
    assert ip_backoffs.paused_until(ADDRESS) == 600


def test_an_older_complaint_does_not_replace_a_newer_one():
    assert heard(("a", 100, 5), ("a", 0, 5)).crowded(ADDRESS, "b", 110)


def test_complaints_are_forgotten_only_once_their_wait_is_over():
    ip_backoffs = heard(*((host, 0, 600) for host in "abc"))
    ip_backoffs.expire(599)
    assert ip_backoffs.paused_until(ADDRESS) == 600
    ip_backoffs.expire(600)
    assert ip_backoffs.paused_until(ADDRESS) == 0
