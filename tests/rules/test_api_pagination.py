"""Each kind of paging finds the next page, or says that there is none."""

from decimal import Decimal

import pytest

from crawler.rules.api_pagination import ApiPage, Paging, by_cursor, by_link, by_number, by_offset

URL = "https://api.example/v1/items?page=1"


def page(data=None, records=3, links=()):
    return ApiPage(URL, data, records, list(links))


def test_one_page_has_no_next():
    assert Paging().after(None, page()) is None


def test_a_number_goes_up_by_one_even_from_the_text_of_a_url():
    assert by_number().after("7", page()) == 8


def test_an_offset_goes_up_by_the_records_that_came():
    assert by_offset().after(20, page(records=7)) == 27


@pytest.mark.parametrize(
    ("given", "cursor"),
    [("ab", "ab"), (0, 0), (Decimal("1.50"), "1.50"), (None, None), ("", None), (False, None)],
)
def test_a_cursor_is_passed_on_as_it_came(given, cursor):
    assert by_cursor("after", "meta.next").after(None, page({"meta": {"next": given}})) == cursor


def test_a_link_header_is_read_for_its_next():
    links = ['<?page=9>; rel="last", <?page=2>; rel="next"']
    assert by_link().after(None, page(links=links)) == "https://api.example/v1/items?page=2"
    assert by_link().after(None, page(links=['<?page=1>; rel="prev"'])) is None


def test_a_link_in_the_body_is_made_absolute():
    assert by_link("next").after(None, page({"next": "/p2"})) == "https://api.example/p2"
    assert by_link("next").after(None, page({"next": None})) is None


@pytest.mark.parametrize(
    ("paging", "given"),
    [
        (by_cursor("after", "next"), {"id": 1}),
        (by_cursor("after", "next"), True),
        (by_link("next"), {"href": "/p2"}),
        (by_link("next"), 2),
        (by_link("next"), "ftp://api.example/"),
    ],
)
def test_an_unreadable_next_is_not_taken_for_the_end(paging, given):
    with pytest.raises(ValueError, match="'next' leads to"):
        paging.after(None, page({"next": given}))
