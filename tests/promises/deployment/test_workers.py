"""WORKERS: several processes share one run."""

import os
import signal
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from crawler.demo.server import Reply
from tests.harness import wait_until
from tests.sites import (
    TOLERANCE,
    chain,
    error,
    gaps,
    hub,
    most_at_once,
    numbered,
    page_hits,
    slowly,
)
from tests.small_web import SmallWeb, fetches

pytestmark = pytest.mark.slow

WHO = """
    import os

    import scrapy

    class Who(scrapy.Spider):
        name = "who"

        async def start(self):
            for url in open(self.urls).read().split():
                yield scrapy.Request(url, callback=self.reader())

        def reader(self):
            return (lambda response: self.parse(response)) if hasattr(self, "loose") else self.parse

        def parse(self, response):
            yield {"url": response.url, "pid": os.getpid()}
            yield from response.follow_all(css="nav a", callback=self.reader())
"""


def sites(serve, number, pages, shape=hub, delay=0.05):
    built = {f"s{n}": slowly(shape(f"site {n}", numbered(pages)), delay) for n in range(number)}
    return serve.hosts(**built)


def urls_of(hosts, pages):
    return sorted(server.url + path for server in hosts for path in ["/", *numbered(pages)])


def processes(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(pid) for pid in children.read_text().split()]


def are_gone(pids):
    def is_gone(pid):
        try:
            return ") Z" in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True

    return all(map(is_gone, pids))


def all_have_begun(hosts, pages=2):
    wait_until(lambda: all(len(page_hits(server)) >= pages for server in hosts))


def test_two_workers_give_one_result_one_feed_and_one_verdict(mannerly, serve):
    hosts = sites(serve, 6, 30)
    mannerly.spider(WHO)
    result = mannerly.crawl("who", urls=hosts.urls, WORKERS=2, DOWNLOAD_DELAY=0.3)
    assert (result.code, result.run["workers"], result.pages) == (0, 2, {"ok": 186})
    assert sorted(row["url"] for row in result.rows) == urls_of(hosts, 30)
    assert len({row["pid"] for row in result.rows}) == 2
    assert len(result.items) == 186
    assert result.stderr.count("Run passed") == len(list(result.data.glob("runs/*"))) == 1
    for server in hosts:
        assert set(Counter(server.paths).values()) == {1}
        assert most_at_once(server.log) == 1
        assert len({row["pid"] for row in result.rows_from(server).values()}) == 1
    assert not [*result.data.glob("spool/*"), *result.data.glob("held/**/*.gz")]
    assert mannerly.run("verify").code == 0

    asked = [len(server.log) for server in hosts]
    again = mannerly.run("reparse", "who", "-a", "urls=urls.txt", WORKERS=2)
    assert (again.code, again.run["workers"], again.run["items"]) == (0, 2, 186)
    assert [len(server.log) for server in hosts] == asked


def test_a_source_that_fails_in_any_worker_fails_the_run(mannerly, serve):
    broken = hub("broken", numbered(6)) | {path: error(403) for path in numbered(6)}
    hosts = serve.hosts(a=hub("a", numbered(6)), b=broken, c=hub("c", numbered(6)))
    result = mannerly.crawl("site", urls=hosts.urls, WORKERS=3)
    assert (result.code, len(result.rows), len(result.held)) == (3, 14, 1)


@pytest.mark.parametrize("stop", ["Ctrl-C", "a signal to the first", "kill -9 of the first"])
def test_they_all_stop_and_the_same_command_resumes(mannerly, serve, stop):
    hosts = sites(serve, 4, 150)
    process = mannerly.start("site", urls=hosts.urls, WORKERS=2, DOWNLOAD_DELAY=0.3)
    all_have_begun(hosts)
    others = processes(process)
    if stop == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.signal(signal.SIGKILL if "kill" in stop else signal.SIGTERM)
    first = process.wait()
    wait_until(lambda: are_gone(others), 10)
    assert "kill" in stop or (first.code, first.run["status"]) == (4, "interrupted")
    result = mannerly.crawl("site", urls=hosts.urls, WORKERS=2)
    assert result.code == 0
    assert sorted(row["url"] for row in result.rows) == urls_of(hosts, 150)
    assert "kill" in stop or sum(len(page_hits(server)) for server in hosts) == 4 * 151


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_lost_workers_sources_go_on_at_their_pace_with_their_cookies(mannerly, serve, fate):
    def site(name):
        pages = chain(name, numbered(60))
        return pages | {"/": Reply(pages["/"], headers={"Set-Cookie": f"visit={name}"})}

    hosts = serve.hosts(**{name: site(name) for name in "abcd"})
    settings = {"DOWNLOAD_DELAY": 0.25, "RANDOMIZE_DOWNLOAD_DELAY": False, "LEASE_SECONDS": 8}
    process = mannerly.start("site", urls=hosts.urls, WORKERS=2, **settings)
    all_have_begun(hosts, 4)
    [mate] = processes(process)
    # On one machine, a process that is frozen in a transaction holds up all the others.
    with closing(sqlite3.connect(mannerly.data / "state.sqlite", timeout=60)) as db:
        db.execute("BEGIN IMMEDIATE")
        os.kill(mate, fate)
    result = process.wait(500)
    assert result.code == 0
    assert sorted(row["url"] for row in result.rows) == urls_of(hosts, 60)
    assert "has gone" in result.stderr
    assert are_gone([mate])
    for name in "abcd":
        assert min(gaps(hosts[name].log)) >= 0.25 - 10 * TOLERANCE
        assert {hit.headers.get("Cookie") for hit in page_hits(hosts[name])[1:]} == {
            f"visit={name}"
        }
    assert mannerly.run("verify").code == 0


def test_a_limit_counts_for_all_workers_together(mannerly, serve):
    hosts = sites(serve, 4, 200)
    result = mannerly.crawl("site", urls=hosts.urls, WORKERS=2, CLOSESPIDER_PAGECOUNT=400)
    assert (result.code, result.run["status"]) == (0, "partial")
    assert 400 <= len(result.rows) == result.pages["ok"] <= 440


def test_requests_that_live_in_memory_stay_with_their_worker_and_are_never_lost(mannerly, serve):
    hosts = sites(serve, 4, 60)
    mannerly.spider(WHO)
    first = mannerly.start("who", urls=hosts.urls, loose=1, DOWNLOAD_DELAY=0.5)
    all_have_begun(hosts)
    second = mannerly.start("who", "--join", urls=hosts.urls, loose=1)
    wait_until(lambda: len(list(mannerly.data.glob("spool/*.spool"))) == 2)
    first.kill()
    left = second.wait()
    assert left.code == 1
    assert "only in its memory" in left.stderr
    result = mannerly.crawl("who", urls=hosts.urls, loose=1, WORKERS=2)
    assert result.code == 0
    assert sorted(row["url"] for row in result.rows) == urls_of(hosts, 60)


def test_the_same_job_twice_is_refused_unless_it_joins(mannerly, serve):
    hosts = sites(serve, 2, 100)
    first = mannerly.start("site", urls=hosts.urls, DOWNLOAD_DELAY=1)
    all_have_begun(hosts)
    assert mannerly.crawl("site", urls=hosts.urls, WORKERS=2).code == 2
    second = mannerly.start("site", "--join", urls=hosts.urls)
    wait_until(lambda: len(list(mannerly.data.glob("spool/*.spool"))) == 2)
    first.signal(signal.SIGTERM)
    assert "goes on with the others" in first.wait().stderr
    result = second.wait()
    assert (result.code, result.run["workers"]) == (0, 2)
    assert sorted(row["url"] for row in result.rows) == urls_of(hosts, 100)
    assert sum(len(page_hits(server)) for server in hosts) == 202


def test_duplicates_are_found_across_workers(mannerly, serve):
    hosts = serve.hosts(**{name: slowly(hub("one text", numbered(40)), 0.1) for name in "abcd"})
    result = mannerly.crawl("site", urls=hosts.urls, WORKERS=2)
    assert (result.code, len(result.rows), result.pages) == (0, 41, {"ok": 41, "duplicate": 123})


def test_the_policys_target_rate_is_for_all_workers_together(mannerly, serve):
    proxy = serve(SmallWeb(farms=0))
    result = mannerly.crawl(
        "broad",
        urls=[f"http://site-{number}.test/" for number in range(20)],
        env={"http_proxy": proxy.url},
        WORKERS=2,
        POLICY_TARGET_RATE=10,
        CLOSESPIDER_TIMEOUT=40,
    )
    began = proxy.log[0].arrived
    assert (result.code, result.run["workers"]) == (0, 2)
    assert 170 <= sum(began + 12 <= hit.arrived < began + 32 for hit in page_hits(proxy)) <= 225
    assert (
        len(result.rows) == len({row["url"] for row in result.rows}) >= len(fetches(proxy.log)) - 5
    )
    assert mannerly.run("verify").code == 0
