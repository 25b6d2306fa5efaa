"""Keeping secrets out of archives and logs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.web.secrets import (
    is_secret_header,
    is_secret_name,
    redact_body,
    redact_text,
    redact_url,
)

FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("secret", "names"),
    [
        (True, "api_key apikey apiKey access_token token client_secret signature X-Amz-Signature"),
        (True, "password user[password] password2 password_confirmation pwd auth sig"),
        (False, "key page_token nextPageToken resumptionToken cursor author keyword sort_key"),
        (False, "token_type max_tokens bypass design secretary url"),
    ],
)
def test_secret_names_are_told_from_their_lookalikes(secret, names):
    assert [name for name in names.split() if is_secret_name(name) is not secret] == []


@pytest.mark.parametrize(
    ("secret", "names"),
    [
        (True, "Authorization proxy-authorization Cookie Set-Cookie X-Api-Key X-Auth-Token"),
        (True, "Zyte-Api-Key X-Crawlera-Apikey X-CSRFToken X-RapidAPI-Key X-Session-Id"),
        (False, "Accept ETag WWW-Authenticate Keep-Alive Surrogate-Key X-Request-Id Retry-After"),
    ],
)
def test_secret_headers_are_told_from_the_rest(secret, names):
    assert [name for name in names.split() if is_secret_header(name) is not secret] == []


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:p@ss@A.test:443/@me?to=a@b", "https://A.test:443/@me?to=a@b"),
        ("//me:pw@a.test/", "//a.test/"),
        ("/p?b=%2f+&api%5Fkey=a;b&&c#top", "/p?b=%2f+&api%5Fkey=REDACTED&&c#top"),
        ("/back#access_token=abc&state=1", "/back#access_token=REDACTED&state=1"),
        ("?next=/p?token=abc", "?next=/p?token=REDACTED"),
        ("/p?token=&page_token=abc&q=token=1", None),
        ("https://a.test?mail=me@b.test", None),
    ],
)
def test_a_url_loses_its_secrets_and_nothing_else(url, expected):
    assert redact_url(url) == (expected or url)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "<GET http://me:pw@a.test/?token=a'b> failed",
            "<GET http://a.test/?token=REDACTED> failed",
        ),
        ("['/a?sig=1&p=2', '/b?apikey=3']", "['/a?sig=REDACTED&p=2', '/b?apikey=REDACTED']"),
        ("crawl -a password='two words' -a n=1", "crawl -a password=REDACTED -a n=1"),
        ("postgresql://me:pw@db/state is down", "postgresql://db/state is down"),
        ("http://a.test names me@a.test, key=1", None),
    ],
)
def test_a_log_line_loses_its_secrets(text, expected):
    assert redact_text(text) == (expected or text)


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        (FORM, b"password=a#b&u=\xff+", b"password=REDACTED&u=\xff+"),
        ("", b"user%5Bpassword%5D=a", b"user%5Bpassword%5D=REDACTED"),
        (FORM, b'{"token": 5}', b'{"token": "REDACTED"}'),
        (
            "Application/JSON; v=1",
            b'{"pwd" : "a\\"b",\n"n":1.0}',
            b'{"pwd" : "REDACTED",\n"n":1.0}',
        ),
        ("application/ld+json", b'[{"t\\u006fken":"cut', b'[{"t\\u006fken":"REDACTED"'),
        ("application/json", b'{"token":null,"q":"token"}', None),
        ("application/octet-stream", b"password=a", None),
        ("multipart/form-data", b"no boundary", None),
    ],
)
def test_a_body_loses_its_secrets_and_nothing_else(content_type, body, expected):
    assert redact_body(body, content_type) == (expected or body)


def test_only_the_secret_part_of_a_multipart_body_changes():
    body = (
        b'--X\r\nContent-Disposition: form-data; name="password"\r\n\r\n%b\r\n'
        b'--X\r\nContent-Disposition: form-data; filename="token"; name=f\r\n\r\n\xff\0\r\n--X--'
    )
    redacted = redact_body(body % b"two\r\n\r\nlines", 'multipart/form-data; boundary="X"')
    assert redacted == body % b"REDACTED"


documents = st.recursive(
    st.none() | st.integers() | st.text('a"\\:{],é', max_size=4),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["token", "a", "b"]), inner),
    max_leaves=8,
)


def masked(value, secret=False):
    if isinstance(value, dict):
        return {key: masked(each, secret or key == "token") for key, each in value.items()}
    if isinstance(value, list):
        return [masked(each, secret) for each in value]
    return "REDACTED" if secret and value is not None else value


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(documents)
def test_json_keeps_its_shape_and_loses_every_value_under_a_secret_key(document):
    redacted = redact_body(json.dumps(document).encode(), "application/json")
    assert json.loads(redacted) == masked(document)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("unit", ["a", "://a", "?a", '"\\', "token='", ";name=", " "])
def test_long_repetitive_input_is_read_in_one_pass(unit):
    text = unit * (100_000 // len(unit)) + " @ ="
    assert redact_text(text)
    assert redact_url(text)
    for kind in (FORM, "application/json", "multipart/form-data; boundary=X"):
        assert redact_body(text.encode() + b"\r\n\r\n", kind)
