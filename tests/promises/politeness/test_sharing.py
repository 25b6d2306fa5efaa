"""What one job learns of a host binds every job in the data folder, later or at the same time."""

import threading
import time
from itertools import pairwise

import pytest

from crawler.store.cluster.leases import LEASE_SECONDS
from tests.harness import TIMEOUT, wait_until
from tests.sites import (
    TOLERANCE,
    Reply,
    error,
    gaps,
    most_at_once,
    page,
    page_hits,
    plain,
    quiet_after,
)

LIST = """
    import scrapy

    class List(scrapy.Spider):
        name = "list"

        async def start(self):
            for number in range(int(self.pages)):
                yield scrapy.Request(f"{self.url}/{self.folder}/{number}")

        def parse(self, response):
            yield {"url": response.url}
"""


@pytest.fixture
def job(mannerly):
    """Starts a job that fetches numbered pages from a folder of its own."""
    mannerly.spider(LIST)

    def start(server, folder, pages, **settings):
        return mannerly.start(
            "list", url=server.url, folder=folder, pages=pages, feed=f"{folder}.jsonl", **settings
        )

    return start


def any_page(robots="", delay=0):
    return lambda hit: (
        plain(robots) if hit.path == "/robots.txt" else Reply(page(hit.path), delay=delay)
    )


def reach(server, path, crawl):
    wait_until(lambda: path in server.paths or not crawl.running)


@pytest.mark.slow
def test_a_wait_that_a_host_asked_of_a_killed_job_binds_the_next(serve, job):
    usual = any_page()
    busy = error(429, {"Retry-After": "7"})
    server = serve(lambda hit: busy if hit.path == "/a/0" else usual(hit))
    first = job(server, "a", 1)
    reach(server, "/a/0", first)
    [refused] = server.hits("/a/0")
    wait_until(lambda: time.time() > refused.arrived + 2)
    first.kill()
    assert job(server, "b", 1).wait().code == 0
    assert quiet_after(refused, server.log) >= 7 - TOLERANCE


@pytest.mark.slow
def test_a_wait_too_long_to_sit_out_stops_another_job_before_it_asks(serve, job):
    usual = any_page()
    busy = error(503, {"Retry-After": "7200"})
    server = serve(lambda hit: busy if hit.path == "/a/0" else usual(hit))
    assert job(server, "a", 1).wait().code == 4
    second = job(server, "b", 2).wait()
    assert (second.code, second.pages) == (4, {"pending": 2})
    assert server.paths == ["/robots.txt", "/a/0"]


@pytest.mark.slow
def test_a_delay_that_one_job_learned_binds_the_next(serve, job):
    slow, quick = any_page(delay=0.6), any_page()
    server = serve(lambda hit: (slow if hit.path.startswith("/a/") else quick)(hit))
    throttle = {"AUTOTHROTTLE_ENABLED": True, "AUTOTHROTTLE_START_DELAY": 0}
    assert job(server, "a", 3, **throttle).wait().code == 0
    assert job(server, "b", 2, **throttle).wait().code == 0
    # About a second was learned. One quick answer halves that, and jitter may halve it again.
    [gap] = gaps(hit for hit in server.log if hit.path.startswith("/b/"))
    assert gap >= 0.2


@pytest.mark.slow
def test_the_robots_txt_that_one_job_fetched_binds_the_next(serve, job):
    server = serve(any_page("User-agent: *\nDisallow: /b/0\nCrawl-delay: 0.5\n"))
    assert job(server, "a", 1).wait().code == 0
    assert job(server, "b", 3).wait().pages == {"ok": 2, "disallowed": 1}
    assert server.paths == ["/robots.txt", "/a/0", "/b/1", "/b/2"]
    assert min(gaps(server.log)) >= 0.5 - TOLERANCE


class TestTwoJobsAtOnce:
    @pytest.fixture(scope="class")
    @classmethod
    def run(cls, serve, new_mannerly):
        server = serve(any_page(delay=0.05))
        mannerly = new_mannerly()
        mannerly.spider(LIST)
        both = {"url": server.url, "pages": 45, "DOWNLOAD_DELAY": 0.1}
        crawls = [mannerly.start("list", folder=f, feed=f"{f}.jsonl", **both) for f in "ab"]
        return server, [crawl.wait() for crawl in crawls], mannerly

    def test_each_gets_its_own_items(self, run):
        server, results, mannerly = run
        for folder, result in zip("ab", results, strict=True):
            assert result.code == 0
            expected = [f"{server.url}/{folder}/{number}" for number in range(45)]
            assert sorted(row["url"] for row in result.rows) == sorted(expected)
        assert mannerly.run("verify").code == 0

    def test_the_host_sees_one_crawler(self, run):
        server, _, _ = run
        assert most_at_once(server.log) == 1
        # A request that the server is late to see shortens the next gap, but not a longer stretch.
        arrivals = sorted(hit.arrived for hit in server.log)
        assert min(b - a for a, b in zip(arrivals, arrivals[10:], strict=False)) >= 0.9
        assert len(server.hits("/robots.txt")) == 1
        assert len(server.log) == 91

    def test_they_take_turns_and_keep_the_delay_between_turns(self, run):
        server, _, _ = run
        turns = [(a, b) for a, b in pairwise(page_hits(server)) if a.path[1] != b.path[1]]
        assert len(turns) >= 2
        assert min(b.arrived - a.arrived for a, b in turns) >= 0.1 - TOLERANCE


@pytest.mark.slow
def test_the_same_job_twice_is_refused_and_the_first_is_not_disturbed(serve, job):
    refused = threading.Event()

    def answer(hit):
        if hit.path == "/a/1":
            refused.wait(TIMEOUT)
        return any_page()(hit)

    server = serve(answer)
    first = job(server, "a", 3)
    reach(server, "/a/1", first)
    second = job(server, "a", 3).wait()
    refused.set()
    assert second.code == 2
    [line] = second.output.strip().splitlines()
    assert "already running" in line
    result = first.wait()
    assert (result.code, len(result.rows)) == (0, 3)
    assert server.paths == ["/robots.txt", "/a/0", "/a/1", "/a/2"]


@pytest.mark.slow
def test_a_job_that_is_killed_while_it_holds_a_lease_does_not_stall_another(serve, mannerly, job):
    hanging, quick = any_page(delay=600), any_page()
    server = serve(lambda hit: (hanging if hit.path == "/a/0" else quick)(hit))
    holder = job(server, "a", 1)
    reach(server, "/a/0", holder)
    waiter = job(server, "b", 3)
    # A worker's spool appears just before it first asks for a lease.
    wait_until(lambda: len(list(mannerly.data.glob("spool/*.spool"))) == 2 or not waiter.running)
    time.sleep(1)
    assert server.paths == ["/robots.txt", "/a/0"]
    holder.kill()
    killed_at = time.time()
    result = waiter.wait()
    assert (result.code, len(result.rows)) == (0, 3)
    assert server.hits("/b/0")[0].arrived - killed_at < LEASE_SECONDS / 3
