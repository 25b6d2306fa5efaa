"""Lists of proxies, as people and sellers write them."""

import io

import pytest
from scrapy.settings import Settings

from crawler.base.errors import UserError
from crawler.inputs.proxy_lists import read_proxies
from crawler.proxies.from_settings import listed_proxies
from crawler.urls.proxy_urls import Proxy, parse_proxy

OPEN = [Proxy("http", "10.0.0.1", 8080), Proxy("http", "two.example", 3128)]
CLOSED = [Proxy("http", proxy.host, proxy.port, "ann", "p@ss#1") for proxy in OPEN]


def read(text, encoding="utf-8"):
    return read_proxies(io.BytesIO(text.encode(encoding)), "proxies.txt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "10.0.0.1:8080\ntwo.example:3128",
        "Bought für May, 2026-05-01 10:30\r\nProxies 2026\r\n\r\n# old\r\n"
        " HTTP://10.0.0.1:8080/ # fast\r\nTwo.example:3128;",
        "10.0.0.1:8080, two.example:3128",
        "10.0.0.1 8080\ntwo.example\t3128",
        'proxy\n"10.0.0.1:8080"\n"two.example:3128"',
        "sep=;\nLand;IP Address;Port;Protocol\nUS;10.0.0.1;8080;HTTPS\n;;;\nDE;two.example;3128;",
        'url,note\nhttp://10.0.0.1:8080,"fast, cheap"\ntwo.example:3128,',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text, encoding):
    assert read(text, encoding) == OPEN


@pytest.mark.parametrize(
    "form",
    [
        "{}:{}:ann:p@ss#1",
        "ann:p@ss#1@{}:{}",
        "http://ann:p%40ss%231@{}:{}",
        "{},{},ann,p@ss#1",
        "{}:{}|ann|p@ss#1",
        "host:port:user:password\n{}:{}:ann:p@ss#1",
        "Password,Username,Host,Port\np@ss#1,ann,{},{}",
    ],
)
def test_a_login_is_read_in_each_usual_form(form):
    assert read("\n".join(form.format(proxy.host, proxy.port) for proxy in OPEN)) == CLOSED


@pytest.mark.parametrize("password", ["a,b", "a;b c", "a:b", "a|b", "a/b?c", "1234"])
@pytest.mark.parametrize("form", ["http://ann:{}@one.example:80", "one.example:80:ann:{}"])
def test_a_password_may_hold_a_separator(form, password):
    assert read(form.format(password)) == [Proxy("http", "one.example", 80, "ann", password)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# none yet", "has no proxies"),
        ("socks5://ann:sesame@10.0.0.1:1080", "line 1 is not an http"),
        ("ip,port,protocol\n10.0.0.1,1080,socks5", "line 2 is not an http"),
        ("10.0.0.1\n10.0.0.2:80", "line 1 should be like"),
        ("10.0.0.1:80\n\nann:sesame@two.example", "line 3 should be like"),
        ("10.0.0.1:80,two.example:80,three", "line 1 should be like"),
        ("10.0.0.1:80,socks5://ann:sesame@two.example:80", "line 1 should be like"),
        ("10.0.0.1:99999:ann:sesame", "line 1 has a port"),
    ],
)
def test_a_bad_line_is_named_and_never_quoted(text, words):
    with pytest.raises(UserError, match=words) as caught:
        read(text)
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize(
    "value",
    [
        "10.0.0.1:8080,two.example:3128",
        "10.0.0.1:8080, two.example:3128",
        '["10.0.0.1:8080", "two.example:3128"]',
        ["10.0.0.1:8080", "http://two.example:3128"],
    ],
)
def test_the_setting_is_a_list_or_its_text(value):
    assert listed_proxies(Settings({"PROXIES": value})) == OPEN


def test_a_proxy_never_shows_its_login():
    proxy = parse_proxy("http://ann:sesame@[::1]:3128")
    assert (str(proxy), proxy.url) == ("[::1]:3128", "http://[::1]:3128")
    assert "sesame" not in repr(proxy)
