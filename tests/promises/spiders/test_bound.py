"""A bound on the stored frontier drops the least valuable URLs, and counts them."""

import json

import pytest

from tests.sites import Reply, error, hub, numbered, page, page_hits

BOUND, LINKS, VALUABLE = 40, 300, 10
SPIDER = f"""
    import scrapy

    class Wide(scrapy.Spider):
        name = "wide"

        async def start(self):
            yield scrapy.Request(self.url)

        def parse(self, response):
            for number in range({LINKS}):
                yield response.follow(f"/cheap/{{number}}", self.read)
            for number in range({VALUABLE}):
                yield response.follow(f"/dear/{{number}}", self.read, priority=5)

        def read(self, response):
            yield {{"title": response.css("h1::text").get()}}
"""


@pytest.fixture(scope="module")
def server(serve):
    return serve(lambda hit: error(404) if hit.path == "/robots.txt" else Reply(page(hit.path)))


@pytest.fixture(scope="module")
def result(server, new_mannerly):
    mannerly = new_mannerly()
    mannerly.spider(SPIDER)
    return mannerly.crawl("wide", url=f"{server.url}/", FRONTIER_MAX_URLS=BOUND)


def test_no_more_than_the_bound_is_kept_and_the_most_valuable_are_among_them(server, result):
    assert BOUND // 2 < len(result.rows) <= BOUND
    assert sum(path.startswith("/dear/") for path in server.paths) == VALUABLE


def test_what_is_dropped_is_counted_and_told(server, result):
    fetched = len(page_hits(server))
    dropped = 1 + LINKS + VALUABLE - fetched
    assert (result.code, result.pages) == (0, {"ok": fetched, "skipped": dropped})
    assert result.run["skipped"] == {"frontier full": dropped}
    assert "frontier full" in result.output


@pytest.mark.slow
def test_pages_behind_a_dropped_url_do_not_count_as_removed(serve, mannerly):
    paths = numbered(30)
    pages = hub("Wide", paths) | {path: page(path, links=[f"{path}/more"]) for path in paths}
    server = serve(pages | {f"{path}/more": page(f"More of {path}") for path in paths})
    mannerly.crawl("site", url=f"{server.url}/")
    bounded = mannerly.crawl("site", url=f"{server.url}/", FRONTIER_MAX_URLS=25)
    exported = mannerly.run("export", "site", "-O", "all.jsonl", "--json")
    assert bounded.run["skipped"]["frontier full"] > 0
    assert json.loads(exported.stdout)["items"] == 61
