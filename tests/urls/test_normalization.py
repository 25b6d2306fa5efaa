"""Resolving links, and telling when two URLs are one page."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from w3lib.url import safe_url_string

from crawler.urls.normalization import (
    absolute,
    canonical_in_link_header,
    host_of,
    normalise,
    origin_of,
    request_key,
    twin_key,
)
from crawler.urls.public_suffixes import is_public_suffix, source_of

BASE = "https://a.test/docs/page?x=1#top"
TOKEN = "0f3a9c1be7d24a55b6c8d9e0f1a2b3c4"

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
PIECES = [
    *"/.%?&=;#@: \\|[]'é\0\ud800aZ2",
    "..",
    "%2e",
    "%2F",
    "%41",
    "%34",
    "utm_x",
    ";jsessionid=",
]
tails = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
urls = st.tuples(st.sampled_from(["http://a.test/", "https://A.test", "http://", ""]), tails).map(
    "".join
)


@pytest.mark.parametrize(
    ("href", "expected"),
    [
        ("next", "https://a.test/docs/next"),
        ("", "https://a.test/docs/page?x=1"),
        ("#part", "https://a.test/docs/page?x=1"),
        ("../up/", "https://a.test/up/"),
        ("//b.test", "https://b.test/"),
        ("  /a\n/b\t ", "https://a.test/a/b"),
        ("/a #b", "https://a.test/a%20"),
        ("\\a\\b", "https://a.test/a/b"),
        ("/?b=2&a=%26&utm_source=x", "https://a.test/?b=2&a=%26&utm_source=x"),
        ("/%7e%2f", "https://a.test/%7e%2f"),
        ("http://me:p@ss@b.test:8080/@me", "http://b.test:8080/@me"),
        ("HTTP://Bücher.test:80/é", "http://xn--bcher-kva.test/%C3%A9"),
        ("/a\0b", "https://a.test/a%00b"),
        ("/a\ud800", "https://a.test/a%EF%BF%BD"),
        ("mailto:me@a.test", None),
        ("javascript:void(0)", None),
        ("ftp://a.test/", None),
        ("http://", None),
        ("http://[::1", None),
        ("http://a.test:99999/", None),
        ("http://a b.test/", None),
        ("http://a..test/", None),
        pytest.param(f"http://{'a.' * 150}test/", None, id="a name too long to exist"),
        ("http://./", None),
        pytest.param("/" + "a" * 1_000_000, None, id="huge"),
    ],
)
def test_a_link_resolves_as_in_a_browser(href, expected):
    assert absolute(href, BASE) == expected


@pytest.mark.parametrize("base", [None, "", "nonsense", "http://\ud800/"])
def test_a_relative_link_needs_a_valid_base(base):
    assert absolute("/page", base) is None


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTP://me:pw@A.Test.:80#top", "http://a.test/"),
        ("https://a.test.:8443/a/./b/../c/", "https://a.test:8443/a/c"),
        ("http://a.test/%7e%41%2f%c3%a9", "http://a.test/~A%2F%C3%A9"),
        ("http://a.test/?q=a%26b%3dc", "http://a.test/?q=a%26b%3Dc"),
        ("http://a.test/100%", "http://a.test/100%25"),
        ("http://a.test/?b=2&a=9&&b=1&a=3", "http://a.test/?a=9&a=3&b=2&b=1"),
        ("http://a.test/p/?UTM_Source=x&gclid=1&fbclid=2&PHPSESSID=3", "http://a.test/p"),
        ("http://a.test/p;jsessionid=A1.node2?id=1", "http://a.test/p?id=1"),
        ("http://a.test/a/b/..;jsessionid=1", "http://a.test/a"),
        (f"http://a.test/(S({TOKEN[:24]}))/p.aspx", "http://a.test/p.aspx"),
        ("http://a.test/?", "http://a.test/"),
    ],
)
def test_spellings_of_one_page_normalise_to_one(url, expected):
    assert normalise(url) == expected


@pytest.mark.parametrize(
    "url",
    [
        "http://a.test/?id=1&page=2&ref=main&source=rss",
        f"http://a.test/?sid={TOKEN}&t=5",
        "http://a.test/?hsa_eligible=1&utm_zone=32",
        "http://a.test/?session=2023-2024&sid=12345",
        "http://a.test/?session=opening-keynote-2024-part-1",
        "http://a.test/?session_id=123e4567-e89b-12d3-a456-426614174000",
        "http://a.test/?flag&name=",
        "http://www.a.test/Case//index.html;v=2",
        "not a URL",
        "mailto:Me@A.test",
    ],
)
def test_whatever_may_select_content_is_kept(url):
    assert normalise(url) == url


@quick
@given(urls)
def test_resolving_or_normalising_twice_changes_nothing(url):
    assert normalise(normalise(url)) == normalise(url)
    if resolved := absolute(url):
        assert absolute(resolved) == resolved
        assert normalise(resolved) == normalise(url)
    assert bool(host_of(url)) == bool(origin_of(url)) == bool(resolved)
    assert len(request_key("GET", url)) == 16


def test_scrapys_own_escaping_does_not_change_identity():
    url = absolute("http://a.test/a|b[1]^{c}`'é 5%?f[x]=|^{}`'\\é 5%")
    assert normalise(safe_url_string(url)) == normalise(url)


def test_requests_are_equal_by_method_normalised_url_and_body():
    key = request_key("POST", "http://a.test/p", b"x")
    assert key == request_key("post", "http://A.test/p?utm_medium=m", b"x")
    assert twin_key(key) == request_key("POST", "http://a.test/p/", b"x") != key
    assert key != request_key("PUT", "http://a.test/p", b"x")
    assert key != request_key("POST", "http://a.test/p", b"y")
    assert key != request_key("POST", "http://a.test/px")


@pytest.mark.parametrize(
    ("url", "host", "origin"),
    [
        ("https://me@WWW.A.test.:443/p", "www.a.test", "https://www.a.test"),
        ("http://a.test:443/", "a.test", "http://a.test:443"),
        ("http://bücher.test", "xn--bcher-kva.test", "http://xn--bcher-kva.test"),
        ("http://[0:0::1]:81/", "::1", "http://[::1]:81"),
        ("http://0x7f.1/", "127.0.0.1", "http://127.0.0.1"),
        ("http://2130706433/", "127.0.0.1", "http://127.0.0.1"),
        ("http://a.test\\@b.test/", "a.test", "http://a.test"),
        ("ftp://a.test/", "", ""),
        ("a.test", "", ""),
    ],
)
def test_host_and_origin_have_one_spelling(url, host, origin):
    assert (host_of(url), origin_of(url)) == (host, origin)


@pytest.mark.parametrize(
    ("host", "source"),
    [
        ("www.shop.example.co.uk", "example.co.uk"),
        ("cdn.a.myshopify.com", "a.myshopify.com"),
        ("a.b.test", "b.test"),
        ("WWW.Example.COM.", "example.com"),
        ("www.a.xn--55qx5d.cn", "a.xn--55qx5d.cn"),
        ("co.uk", "co.uk"),
        ("localhost", "localhost"),
        ("127.0.0.2", "127.0.0.2"),
        ("2001:db8::1", "2001:db8::1"),
        ("::ffff:7f00:1", "::ffff:7f00:1"),
        ("", ""),
    ],
)
def test_a_source_is_an_address_or_a_registrable_domain(host, source):
    assert source_of(host) == source


def test_public_suffixes_are_told_from_sites():
    assert all(map(is_public_suffix, ["com", ".co.uk", "GitHub.io", "test"]))
    assert not any(map(is_public_suffix, ["example.com", "me.github.io", "127.0.0.1", ""]))


@pytest.mark.parametrize(
    ("values", "path"),
    [
        (['</c>; rel="canonical"'], "/c"),
        (["</s.css>; rel=preload", "</c,d;e> ; REL = Canonical"], "/c,d;e"),
        (['</n>; rel=next, </c>; rel="alternate canonical"'], "/c"),
        (['</n>; title="a, </x>; rel=canonical"; rel=next, </c>; rel=canonical'], "/c"),
        (["</n>; rel=next; rel=canonical"], None),
        (['</c>; rel=canonical; anchor="/other"'], None),
        (['</c>; rel=canonical; anchor="page?x=1"'], "/c"),
        (["<ftp://a.test/>; rel=canonical"], None),
        (["</c>; rel=not-canonical", "rel=canonical", "", '<>\\"' * 20_000], None),
    ],
)
def test_the_canonical_is_read_from_link_headers(values, path):
    assert canonical_in_link_header(values, BASE) == (path and f"https://a.test{path}")
