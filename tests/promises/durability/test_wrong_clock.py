"""A clock that was wrong for one run locks nothing, and shortens no wait that a host asked for."""

import json
import os
import time
from pathlib import Path

import pytest

from crawler.base.times import DAY, moment_of
from tests.harness import wait_until
from tests.sites import error, hub, numbered, page, page_hits, plain

slow = pytest.mark.slow
YEAR = 365 * DAY
RESOLVER = Path(__file__).parents[2] / "resolver" / "sitecustomize.py"


@pytest.fixture
def off_by(tmp_path):
    """The environment of a command whose clock is wrong by some seconds."""
    (folder := tmp_path / "clock").mkdir()
    shift = "time.time = lambda real=time.time: real() + float(os.environ['CLOCK_ERROR'])"
    (folder / "sitecustomize.py").write_text(f"{RESOLVER.read_text()}\nimport os, time\n{shift}\n")
    return lambda seconds: {"PYTHONPATH": os.fspath(folder), "CLOCK_ERROR": str(seconds)}


def exported(mannerly, *arguments):
    result = mannerly.run("export", *arguments, "-O", "-:jsonl")
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.slow
def test_a_host_is_crawled_again_and_its_robots_txt_read_afresh(serve, mannerly, off_by):
    pages = hub("Ahead", numbered(3)) | {"/robots.txt": plain("User-agent: *\nCrawl-delay: 0.1")}
    server = serve(pages)
    assert mannerly.crawl("site", url=server.url, env=off_by(YEAR)).code == 0
    pages["/robots.txt"] = plain("User-agent: *\nDisallow: /p3")
    result = mannerly.crawl("site", url=server.url, timeout=60)
    assert (result.code, len(result.rows)) == (0, 3)
    assert (len(server.hits("/robots.txt")), len(server.hits("/p3"))) == (2, 1)


@slow
@pytest.mark.parametrize("errors", [(YEAR, 0), (-YEAR, 0), (0, -YEAR, 0)], ids=str)
def test_a_long_retry_after_binds_in_full_and_no_longer(serve, mannerly, off_by, errors):
    server = serve({"/": error(429, {"Retry-After": "7200"})})
    for seconds in errors:
        result = mannerly.crawl("site", "--json", "--fresh", url=server.url, env=off_by(seconds))
        assert result.code == 4
    [hit] = page_hits(server)
    again = moment_of(json.loads(result.stdout)["run_again_at"])
    assert hit.arrived + 7199 <= again <= time.time() + 7201


@slow
def test_a_run_that_was_put_off_resumes_once_the_wait_is_over(serve, mannerly, off_by):
    sites = {
        f"{n}.localhost/": [error(429, {"Retry-After": "3"}), page(f"Site {n}")] for n in "abc"
    }
    server = serve(sites)
    urls = [server.url.replace("127.0.0.1", f"{n}.localhost") for n in "abc"]
    first = mannerly.crawl("site", urls=urls, RETRY_MAX_ELAPSED=1, env=off_by(YEAR))
    assert first.code == 4
    result = mannerly.crawl("site", urls=urls, timeout=60)
    assert (result.code, result.run_id, len(result.rows)) == (0, first.run_id, 3)


@slow
def test_a_retry_that_a_killed_run_left_is_made(serve, mannerly, off_by):
    server = serve(hub("Retried", ["/p1"]) | {"/p1": [error(500), page("Mended")]})
    process = mannerly.start("site", url=server.url, RETRY_BACKOFF_BASE=60, env=off_by(YEAR))
    wait_until(lambda: "HTTP 500" in mannerly.run("explain", f"{server.url}/p1").stdout, 50)
    process.kill()
    result = mannerly.crawl("site", url=server.url, timeout=60)
    assert (result.code, result.pages) == (0, {"ok": 2})


@slow
def test_broad_fetches_its_seeds_again(serve, mannerly, off_by):
    server = serve(hub("Broad", numbered(2)))
    for seconds in (YEAR, 0):
        result = mannerly.crawl("broad", urls=[server.url], env=off_by(seconds), timeout=90)
        assert result.code == 0
    assert [len(server.hits(path)) for path in ("/", "/p1")] == [2, 2]


SHOP = """
    import scrapy

    class Shop(scrapy.Spider):
        name = "shop"

        async def start(self):
            yield scrapy.Request(self.url + "/")

        def parse(self, response):
            yield {"url": response.url, "title": response.css("title::text").get()}
"""


@slow
@pytest.mark.parametrize("errors", [(YEAR, 0), (0, -YEAR)], ids=str)
def test_the_later_run_has_the_last_word(serve, mannerly, off_by, errors):
    server = serve({"/": [page("Old"), page("New")]})
    mannerly.spider(SHOP)
    for seconds in errors:
        assert mannerly.crawl("shop", url=server.url, env=off_by(seconds)).code == 0
    assert [row["title"] for row in exported(mannerly, "shop")] == ["New"]
    assert [row["title"] for row in exported(mannerly, "shop", "--run", "last")] == ["New"]
    assert mannerly.run("reparse", "shop", "-a", f"url={server.url}").code == 0
    assert [row["title"] for row in exported(mannerly, "shop")] == ["New"]
    assert [row["title"] for row in exported(mannerly, "shop", "--history")] == ["Old", "New"]
