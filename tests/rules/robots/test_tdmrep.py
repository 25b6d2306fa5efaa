"""What /.well-known/tdmrep.json reserves."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.rules.robots.tdmrep import Reservations

RULES = [
    ("/press/*.pdf$", 1),
    ("/press/", 0),
    ("/press/embargo/", 1),
    ("/caf%C3%A9", "1"),
    ("/odd", 2),
    ("/o", 1),
    ("/price-%24", 1),
]
FILE = json.dumps([{"location": path, "tdm-reservation": value} for path, value in RULES])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("path", "reserved"),
    [
        ("/press/a.pdf", True),
        ("/press/a.pdf?page=2", False),
        ("/press/embargo/a", False),
        ("/Press/a.pdf", None),
        ("/%70ress/a", False),
        ("/café/menu", True),
        ("/odd", None),
        ("/other", True),
        ("/price-$", True),
        ("/", None),
    ],
)
def test_the_first_rule_that_matches_decides(encoding, path, reserved):
    assert Reservations(FILE.encode(encoding)).reserved(f"https://a.test{path}") is reserved


@pytest.mark.parametrize(
    "body",
    [b"", b"<html>Not found</html>", FILE[:-9].encode(), b"[" * 100_000, b"\xff\xfe\0", b"7"],
)
def test_what_is_no_such_file_has_no_rules(body):
    assert not Reservations(body)


values = st.recursive(st.none() | st.integers(0, 2) | st.text(max_size=8), st.lists, max_leaves=3)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(values | st.fixed_dictionaries({"location": values, "tdm-reservation": values})))
def test_odd_rules_after_the_first_take_nothing_from_it(others):
    body = json.dumps([{"location": "/a", "tdm-reservation": 1}, *others]).encode()
    assert Reservations(body).reserved("https://a.test/a") is True
