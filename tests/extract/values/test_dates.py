from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import format_datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.values.dates import parse_date, parse_datetime

quick = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-25",
        "20261225",
        "2026-12-25T23:30:00.5-08:00",
        "2026/12/25",
        "25/12/2026",
        "12/25/2026",
        "25. 12. 2026",
        "Fri, 25 Dec 2026 10:00:00 +0100",
        "Published on December 25th, 2026 at 3:15 pm",
        "25-Dec-2026",
        "Freitag, 25. Dezember 2026",
        "le 25 déc. 2026 à 10h30",
        "25 de diciembre de 2026",
        "25 grudnia 2026 r.",
        "25 декабря 2026 г.",
        "25 Aralık 2026",
        "2026. december 25.",
        "２０２６年12月25日",
        "2026년 12월 25일",
    ],
)
def test_a_day_is_read_however_it_is_written(text):
    assert parse_date(text) == date(2026, 12, 25)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("03/04/2026", None),
        ("25/12/2026", "MDY"),
        ("25/12/2026", "YMD"),
        ("2026/03/04", "DMY"),
        ("25/12/26", "DMY"),
        ("December 2026", None),
        ("25 December", None),
        ("2026", None),
        ("2026-02-30", None),
        ("0001-01-01", None),
        ("yesterday", None),
        ("3 days ago", None),
        ("25–27 December 2026", None),
        ("2026-12-25 to 2026-12-27", None),
        ("Monday 25 December 2026", None),
        ("5 listopad 2026", None),
        ("1798192594", None),
    ],
)
def test_a_doubtful_day_is_refused(text, order):
    with pytest.raises(ValueError, match=r"\w"):
        parse_date(text, order)


def test_a_language_settles_a_month_that_two_share():
    assert [parse_date("5 listopada 2026", None, each).month for each in ("pl", "hr")] == [11, 10]


@pytest.mark.parametrize(
    ("text", "clock"),
    [
        ("2026-12-25 10:00", "10:00:00"),
        ("2026-12-25T10:00:00.25Z", "10:00:00.250000+00:00"),
        ("2026-12-25T10:00-05:00", "10:00:00-05:00"),
        ("20261225T100000Z", "10:00:00+00:00"),
        ("Fri, 25 Dec 2026 10:00:00 CST", "10:00:00-06:00"),
        ("Dec 25, 2026 12:05 a.m. EST", "00:05:00-05:00"),
        ("3 PM, 25 December 2026", "15:00:00"),
        ("am 25.12.2026 um 12:30 Uhr MEZ", "12:30:00+01:00"),
        ("25 Dec 2026 10:00 GMT+5:30", "10:00:00+05:30"),
        ("2026年12月25日 午後3時5分", "15:05:00"),
    ],
)
def test_a_moment_has_a_zone_only_if_the_text_does(text, clock):
    assert parse_datetime(text).isoformat() == f"2026-12-25T{clock}"


@pytest.mark.parametrize("clock", ["", "10:00 IST", "10:00-12:00", "13:00 pm", "25:00", "9:00 ET"])
def test_a_doubtful_time_is_refused(clock):
    with pytest.raises(ValueError, match=r"\w"):
        parse_datetime(f"25 December 2026 {clock}")


@quick
@given(st.dates(date(1900, 1, 1), date(2099, 1, 1)))
def test_a_numeric_date_is_right_or_refused_and_right_with_its_order(day):
    for order, form in {"DMY": "%d/%m/%Y", "MDY": "%m-%d-%Y", "YMD": "%Y.%m.%d"}.items():
        assert parse_date(day.strftime(form), order) == day
        with suppress(ValueError):
            assert parse_date(day.strftime(form)) == day


@quick
@given(st.integers(0, 2**32))
def test_the_standard_forms_come_back_unchanged(seconds):
    moment = datetime.fromtimestamp(seconds, UTC)
    assert parse_datetime(moment.isoformat()) == parse_datetime(format_datetime(moment)) == moment
