"""Text, counts and times as a person reads them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.base.terminal import count, printable
from crawler.base.times import day, iso, moment_of, span


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J", r"\x1b[2J"),
        ("a\r\nb", r"a\r\nb"),
        ("\x9b\x7f\0", r"\x9b\x7f\x00"),
        ("\u202egpj.exe", r"\u202egpj.exe"),
        ("\udc80", r"\udc80"),
        ("naïve 日本語 עברית", "naïve 日本語 עברית"),
    ],
    ids=ascii,
)
def test_what_would_steer_a_terminal_is_spelt_out(text, shown):
    assert printable(text) == shown


def test_line_feeds_are_kept_on_request():
    assert printable("a\r\nb", lines=True) == "a\\r\nb"


def test_no_character_can_break_a_line_or_its_encoding():
    shown = printable("".join(map(chr, range(0x10000))))
    assert shown.encode().decode().splitlines() == [shown]


def test_counts_are_grouped_and_plural():
    assert [count(n, "page") for n in (0, 1, 1200)] == ["0 pages", "1 page", "1,200 pages"]


@pytest.mark.parametrize(
    ("seconds", "shown"), [(0.04, "0.0 s"), (10, "10 s"), (120, "2 min"), (9000, "2.5 h")]
)
def test_a_span_takes_the_unit_that_suits_it(seconds, shown):
    assert span(seconds) == shown


def test_times_are_shown_in_utc():
    assert (iso(86399.5), day(86399.5)) == ("1970-01-01T23:59:59.500Z", "1970-01-01")


@pytest.mark.parametrize("text", ["1970-01-02", "1970-01-02 00:00", "1970-01-02T02:00+02:00"])
def test_times_are_read_as_utc_unless_they_say_otherwise(text):
    assert moment_of(text) == 86400


@pytest.mark.parametrize("text", ["", "yesterday", "2024-02-30", "01/02/2024"])
def test_what_is_no_date_is_refused(text):
    with pytest.raises(ValueError, match=r"isoformat|range"):
        moment_of(text)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(0, 4e9), st.floats(0, 1e6))
def test_stored_times_read_back_and_sort_as_text(moment, later):
    assert moment_of(iso(moment)) == pytest.approx(moment, abs=0.0011, rel=0)
    assert iso(moment) <= iso(moment + later)
