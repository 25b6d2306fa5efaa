"""A login in a URL moves into a header."""

import base64
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.urls.userinfo import split_login


def basic(pair):
    return f"Basic {base64.b64encode(pair).decode()}"


@pytest.mark.parametrize(
    ("url", "bare", "header"),
    [
        ("http://u:p@a.test/x@y", "http://a.test/x@y", basic(b"u:p")),
        ("http://u@a.test", "http://a.test", basic(b"u:")),
        ("http://u@mail.test:p:q@[::1]:81?x", "http://[::1]:81?x", basic(b"u@mail.test:p:q")),
        ("http://u:p\udce9@a.test/", "http://a.test/", basic(b"u:p\xe9")),
        ("http://u:p\ud800@a.test/", "http://a.test/", basic(b"u:p?")),
        ("http://@a.test/", "http://a.test/", None),
    ],
    ids=ascii,
)
def test_the_login_leaves_the_url(url, bare, header):
    assert split_login(url) == (bare, header)


@pytest.mark.parametrize(
    "url",
    [
        "http://a.test/@me",
        "http://a.test?to=me@b.test",
        "http://a.test#me@b.test",
        "mailto:me@b.test",
        "a.test/?next=http://u:p@b.test/",
    ],
)
def test_an_at_sign_elsewhere_is_no_login(url):
    assert split_login(url) == (url, None)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(min_size=1), st.text())
def test_any_escaped_login_arrives_as_it_was(user, password):
    url = f"https://{quote(user, safe='')}:{quote(password, safe='')}@a.test/"
    assert split_login(url) == ("https://a.test/", basic(f"{user}:{password}".encode()))
