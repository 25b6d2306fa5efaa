"""Retry-After is read as servers write it, and back-off doubles up to its cap."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.rules.retries import RetryRules, retry_after, with_jitter

DATE = "Sun, 06 Nov 1994 08:49:37 GMT"
NOW = 784111777.0
LATER = "Sun, 06 Nov 1994 08:51:37 GMT"


@pytest.mark.parametrize(
    ("value", "wait"),
    [
        ("120", 120),
        (" 007 ", 7),
        ("1.5", 1.5),
        ("30, 45", 45),
        (LATER, 120),
        (f"{LATER}, {LATER}", 120),
        ("Sunday, 06-Nov-94 08:51:37 GMT", 120),
        ("Sun Nov  6 08:51:37 1994", 120),
        ("Sun, 06 Nov 1994 09:51:37 +0100", 120),
    ],
)
def test_seconds_and_every_form_of_date_are_read(value, wait):
    assert retry_after(value, None, NOW) == wait


@pytest.mark.parametrize(
    "value",
    [None, "", "soon", "0", "-5", "nan", "inf", "1e3", "١٢", "1700000000", "9" * 400, DATE, ","],
    ids=lambda value: repr(value)[:20],
)
def test_nonsense_asks_for_no_wait(value):
    assert retry_after(value, None, NOW) is None


@pytest.mark.parametrize(
    ("value", "date", "now"),
    [
        (LATER, DATE, NOW + 7200),
        (LATER, DATE, NOW - 7200),
        (LATER, "yesterday", NOW),
        ("Thu, 01 Jan 1970 00:02:00 GMT", "Thu, 01 Jan 1970 00:00:00 GMT", NOW),
    ],
)
def test_a_date_is_measured_by_the_servers_clock_if_it_gives_one(value, date, now):
    assert retry_after(value, date, now) == 120


PIECES = [*LATER.split(), *"-+:,. ", "", "99", "0", "9" * 30, "+9999", "1:2", "1.2.3", "\0", "٣"]
HEADERS = st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join) | st.text()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(HEADERS, HEADERS)
def test_any_header_gives_a_believable_wait_or_none(value, date):
    wait = retry_after(value, date, NOW)
    assert wait is None or 0 < wait <= 366 * 86400


@pytest.mark.parametrize(
    ("failures", "luck", "wait"), [(1, 0, 2), (2, 0, 4), (4, 0, 16), (4, 1, 24), (10**6, 1, 900)]
)
def test_back_off_doubles_with_jitter_up_to_the_cap(failures, luck, wait):
    assert RetryRules(4, 2, 900).backoff(failures, luck) == wait


def test_what_was_asked_is_never_shortened_and_gains_up_to_a_quarter():
    assert [with_jitter(100, luck) for luck in (0, 1)] == [100, 125]
