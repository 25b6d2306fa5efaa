"""The crawler says who it is, and its headers tell the truth."""

import gzip
import zlib

import brotli
import pytest

from crawler import __version__
from tests.harness import CONTACT_URL
from tests.sites import Reply, hub, page, plain, redirect

try:
    from compression import zstd
except ImportError:
    from backports import zstd

ENCODERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstd.compress,
}


@pytest.fixture(scope="module")
def server(serve):
    pages = hub("Visited", ["/a", "/moved", *(f"/{name}" for name in ENCODERS)])
    pages |= {"/a": page("A", links=["/b"]), "/b": page("B"), "/moved": redirect("/b")}
    for name, encode in ENCODERS.items():
        pages[f"/{name}"] = Reply(encode(page(name).encode()), headers={"Content-Encoding": name})
    return serve(pages)


@pytest.fixture(scope="module")
def result(server, new_mannerly):
    return new_mannerly().crawl("site", url=server.url)


def test_every_request_names_the_crawler_and_its_contact(server, result):
    assert "/robots.txt" in server.paths
    agents = {hit.headers["User-Agent"] for hit in server.log}
    assert agents == {f"Mannerly/{__version__} (+{CONTACT_URL})"}
    assert {row["provenance"]["user_agent"] for row in result.rows} == agents


def test_a_page_request_says_what_it_accepts(server, result):
    headers = server.hits("/a")[0].headers
    assert "text/html" in headers["Accept"]
    assert headers["Accept-Language"]


def test_every_encoding_that_it_offers_it_can_read(server, result):
    offer = server.hits("/a")[0].headers["Accept-Encoding"]
    offered = {name.partition(";")[0].strip() for name in offer.split(",")}
    assert "gzip" in offered
    assert offered <= {row["title"] for row in result.rows}


def test_the_referer_is_the_page_that_held_the_link(server, result):
    assert server.hits("/")[0].headers["Referer"] is None
    assert server.hits("/a")[0].headers["Referer"].rstrip("/") == server.url


def test_it_does_not_dress_up_as_a_browser(server, result):
    names = {name.lower() for hit in server.log for name in hit.headers}
    assert "user-agent" in names
    assert not {name for name in names if name.startswith(("sec-ch-", "sec-fetch-"))}


def test_a_crawl_with_no_contact_warns_once_and_still_gives_its_name_and_purpose(serve, mannerly):
    server = serve(hub("No contact", ["/a", "/b"]))
    result = mannerly.crawl("site", url=server.url, CONTACT_URL=None, PURPOSE="search")
    assert result.code == 0
    assert sum("CONTACT_URL" in line for line in result.output.splitlines()) == 1
    [agent] = {hit.headers["User-Agent"] for hit in server.log}
    assert agent.startswith(f"Mannerly/{__version__}")
    assert "search" in agent


def test_the_bot_name_is_the_robots_token_whatever_the_user_agent(serve, mannerly):
    rules = "User-agent: Pricewatch\nDisallow: /a\n\nUser-agent: Other\nDisallow: /b\n"
    server = serve(hub("Renamed", ["/a", "/b"]) | {"/robots.txt": plain(rules)})
    mannerly.crawl("site", url=server.url, BOT_NAME="Pricewatch", USER_AGENT="Other/2.0")
    assert {hit.headers["User-Agent"] for hit in server.log} == {"Other/2.0"}
    assert "/b" in server.paths
    assert "/a" not in server.paths
