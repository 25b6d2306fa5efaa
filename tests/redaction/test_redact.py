"""Keeping secrets out of archives and logs."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.redaction.credentials import Secrecy, is_secret_header, is_secret_name, secrecy
from crawler.redaction.known_secrets import LOST, KnownSecrets
from crawler.redaction.redact import redact_body, redact_text, redact_url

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
    ("name", "value", "expected"),
    [
        ("password", "a", Secrecy.SURE),
        ("api_key", "demo", Secrecy.SURE),
        ("key", "AIzaSyD4x9Qw7LmN2pR8vT1k", Secrecy.SURE),
        ("appid", "0b0e0e3c-5f7a-4c1d-9a55-3d1c2b7e9f10", Secrecy.SURE),
        ("token", "my-own-long-phrase", Secrecy.LIKELY),
        ("access", "9f86d081884c7d65a1", Secrecy.BY_SHAPE),
        ("token", "BTC", Secrecy.NONE),
        ("pass", "day", Secrecy.NONE),
        ("key", "2026-01-31", Secrecy.NONE),
        ("page_token", "9f86d081884c7d65a1", Secrecy.NONE),
        ("commit", "9f86d081884c7d65a1", Secrecy.NONE),
    ],
)
def test_a_supplied_value_is_judged_by_its_name_and_its_shape(name, value, expected):
    assert secrecy(name, value) is expected


KEY = "k3y/with+signs=9"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:p@ss@A.test:443/@me?to=a@b", "https://A.test:443/@me?to=a@b"),
        ("//me:pw@a.test/", "//a.test/"),
        (f"/p?b=%2f+&k={quote(KEY, safe='')}&&c#top", "/p?b=%2f+&k=REDACTED&&c#top"),
        (f"/back#access_token={KEY}&state=1", "/back#access_token=REDACTED&state=1"),
        (f"?next=/p?token={KEY}", "?next=/p?token=REDACTED"),
        (f"?next=%2Fp%3Ft%3D{quote(quote(KEY, safe=''))}", "?next=%2Fp%3Ft%3DREDACTED"),
        ("/p;jsessionid=8F14E45F?id=1&PHPSESSID=ab12", "/p?id=1"),
        ("/p?pin=4711&page=4711", "/p?pin=REDACTED&page=4711"),
        ("/p?token=BTC&api_key=printed-by-the-site", None),
        ("https://a.test?mail=me@b.test", None),
    ],
)
def test_a_url_loses_the_users_secrets_and_nothing_else(known, url, expected):
    known.add(KEY, "key")
    known.add("4711", "pin")
    assert redact_url(url) == (expected or url)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("ab1/+= &é", min_size=4, max_size=12), st.sampled_from([str, quote]))
def test_an_archived_echo_is_restored_as_it_was_or_marked_as_lost(tail, spelled):
    secret, secrets = f"Zx81kQpLm4Vb{tail}", KnownSecrets()
    secrets.add(secret, "key")
    body = f"<p>You sent {spelled(secret)}.</p>".encode()
    concealed = secrets.conceal(body, {})
    assert b"Zx81" not in concealed
    assert secrets.restore(concealed, {}) in (body, b"<p>You sent %b.</p>" % LOST)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "<GET http://me:pw@a.test/?api_key=a'b> failed",
            "<GET http://a.test/?api_key=REDACTED> failed",
        ),
        ("['/a?token=BTC&p=2', '/b?apikey=3']", "['/a?token=BTC&p=2', '/b?apikey=REDACTED']"),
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
        (FORM, b"password=a#b&u=\xff+", b"password=REDACTED&u=REDACTED"),
        (FORM, b"q=\xff+&token=a", b"q=\xff+&token=REDACTED"),
        ("text/xml", b"<a><password>x y</password></a>", b"<a><password>REDACTED</password></a>"),
        ("", b"user%5Bpassword%5D=a", b"user%5Bpassword%5D=REDACTED"),
        (FORM, b'{"token": 5}', b'{"token": "REDACTED"}'),
        (
            "Application/JSON; v=1",
            b'{"pwd" : "a\\"b",\n"n":1.0}',
            b'{"pwd" : "REDACTED",\n"n":"REDACTED"}',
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
        b'--X\r\nContent-Disposition: form-data; name="token"\r\n\r\n%b\r\n'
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
