"""A walk's scope is what its user meant by the start URL, and the log says what that is."""

import pytest

from tests.promises.spiders.test_sitemaps import KINDS, listing, origin
from tests.sites import hub, numbered, page, page_hits, plain, redirect

EVERYWHERE = ["/", "/blog/a", "/docs/a", "/docs/intro/", "/docs/intro/b", "/web/home/index.html"]
DOCS = {"/docs/a", "/docs/intro/", "/docs/intro/b"}


def site(name, **changes):
    pages = {path: page(f"{name} {path}", links=EVERYWHERE) for path in (*EVERYWHERE, "/docs")}
    return pages | changes


# Each with its start, and the pages that are meant.
CASES = {
    "way_in": (site("a", **{"/docs/": redirect("/docs/intro/")}), "/docs/", DOCS),
    "front": (site("b", **{"/": redirect("/web/home/index.html")}), "/", set(EVERYWHERE[1:])),
    "no_slash": (site("c"), "/docs", {"/docs", *DOCS}),
    "slash_taken_off": (site("d", **{"/docs/": redirect("/docs")}), "/docs/", {"/docs", *DOCS}),
    "one_of_many": (site("e"), "/docs/a", DOCS),
    "own_sitemap": (
        site("f", **{"/docs/sitemap.xml": listing(["/docs/c"]), "/docs/c": page("Only mapped")}),
        "/docs",
        {"/docs", "/docs/c", *DOCS},
    ),
    "sitemap": (site("g", **{"/maps/all.xml": listing(["/blog/a"])}), "/maps/all.xml", {"/blog/a"}),
    "feed": (
        site("h", **{"/feed/": lambda hit: KINDS["feed.rss"](f"{origin(hit)}/docs/a")}),
        "/feed/",
        {"/docs/a"},
    ),
    "json_feed": (
        site(
            "j",
            **{
                "/feed.json": plain(
                    '{"version": "https://jsonfeed.org/version/1.1", "items": [{"url": "/docs/a"}]}'
                )
            },
        ),
        "/feed.json",
        {"/docs/a"},
    ),
    "narrow": (
        hub("Narrow", [f"/manual{path}" for path in numbered(6)])
        | {"/manual/start/": page("Start", links=["/", *(f"/manual{p}" for p in numbered(6))])},
        "/manual/start/",
        {"/manual/start/"},
    ),
}


@pytest.fixture(scope="module")
def hosts(serve):
    return serve.hosts(**{name: pages for name, (pages, _, _) in CASES.items()})


@pytest.fixture(scope="module")
def result(hosts, new_mannerly):
    urls = [hosts[name].url + start for name, (_, start, _) in CASES.items()]
    return new_mannerly().crawl("site", urls=urls)


@pytest.mark.parametrize("name", CASES)
def test_the_pages_that_were_meant_are_fetched_and_no_others(hosts, result, name):
    _, start, meant = CASES[name]
    assert set(result.rows_from(hosts[name])) == meant
    assert {hit.path for hit in page_hits(hosts[name])} == meant | {start}


def test_the_log_begins_with_the_scope(result):
    assert "Scope: the pages " in result.stderr.splitlines()[0]


def test_the_summary_warns_of_a_crawl_that_ended_at_once(hosts, result):
    [note] = result.run["notes"]
    assert f"{hosts.narrow.url}/manual/start/, and 7 links" in note
    assert note.endswith(f"start at {hosts.narrow.url}/manual/")
    assert note in result.output
