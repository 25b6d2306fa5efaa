"""A key is written rightly on the wire, and found again however it is echoed."""

import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest

from crawler.redaction.api_keys import conceal, reveal, secret, variables_in

KEY = 'Ab/+ =&"é-9z'
KEYS = {"UNIT_KEY": KEY}
STAND_IN = secret("UNIT_KEY")


@pytest.mark.parametrize(
    ("syntax", "written"),
    [("plain", KEY), ("url", quote(KEY, safe="")), ("json", json.dumps(KEY)[1:-1])],
)
def test_a_key_is_revealed_in_the_syntax_of_its_place(syntax, written):
    assert reveal(f"<{STAND_IN}>".encode(), KEYS, syntax) == f"<{written}>".encode()


@pytest.mark.parametrize(
    "echo",
    [
        KEY,
        quote(KEY),
        quote_plus(KEY),
        quote(quote(KEY, safe="")),
        re.sub("%..", lambda escape: escape[0].lower(), quote(KEY, safe="")),
        json.dumps(KEY)[1:-1].replace("/", "\\/"),
        json.dumps(KEY)[1:-1].replace("+", "\\u002B").replace("&", "\\u0026"),
        html.escape(KEY),
        html.escape(KEY).replace("/", "&#x2F;").replace("+", "&#43;"),
    ],
)
def test_an_echo_is_concealed_however_it_is_escaped(echo):
    assert conceal(f"<{echo}>".encode(), KEYS) == f"<{STAND_IN}>".encode()


def test_a_short_key_is_concealed_only_as_a_whole_value():
    text = conceal(b"demo ?k=demo&kind=demolition", {"UNIT_KEY": "demo"})
    assert text.decode() == f"demo ?k={STAND_IN}&kind=demolition"


def test_a_key_that_holds_another_is_concealed_whole():
    assert conceal(b"abcdef-tail", {"A": "abcdef", "B": "abcdef-tail"}) == b"REDACTED.B."


def test_only_declared_variables_are_read():
    assert variables_in(f"?a={STAND_IN}&b=REDACTED.HOME.") == {"UNIT_KEY"}


def test_a_value_given_for_a_name_is_refused_and_not_repeated():
    with pytest.raises(ValueError, match="name of an environment variable") as error:
        secret("sk-live-123")
    assert "sk-live" not in str(error.value)
