"""A page is failed for ending the process only on evidence. A kill from outside is none."""

import json
import os
import signal

import pytest

from crawler.store.cluster import crash_witness, memory_watch
from tests.harness import wait_until
from tests.sites import hub, numbered

slow = pytest.mark.slow

SPIDER = """
    import ctypes, os, signal, threading, time
    from os import _exit
    from pathlib import Path

    import scrapy

    def dawdle():
        os.kill(os.getpid(), 0)
        ballast = b"x" * 2**26
        time.sleep(0.1)
        Path("pid.part").write_text(str(os.getpid()))
        Path("pid.part").replace("pid")
        time.sleep(600)

    class Walk(scrapy.Spider):
        name = "walk"

        async def start(self):
            for url in self.seeds.split(","):
                yield scrapy.Request(url + "/")

        def parse(self, response):
            if response.url == os.environ.get("AT"):
                eval(os.environ["DO"])
            yield {"url": response.url}
            callback = (lambda r: self.parse(r)) if hasattr(self, "lambdas") else self.parse
            yield from response.follow_all(css="nav a", callback=callback)
"""
PAGES = hub("Walk", numbered(12))


def kill_in_the_callback(mannerly, at, kill, **job):
    marker = mannerly.folder / "pid"
    process = mannerly.start("walk", env={"AT": at, "DO": "dawdle()"}, **job)
    wait_until(lambda: marker.exists() or not process.running)
    kill(process, int(marker.read_text()))
    marker.unlink()
    return process.wait()


def kill_the_group(process, _):
    process.kill()


def kill_the_process(_, pid):
    os.kill(pid, signal.SIGKILL)


def hang_up(process, _):
    process.signal(signal.SIGHUP)


def abort(_, pid):
    os.kill(pid, signal.SIGABRT)


@slow
def test_no_number_of_kills_during_one_callback_costs_its_page(serve, mannerly):
    server = serve(PAGES)
    mannerly.spider(SPIDER)
    for kill in (kill_the_process, abort, abort, kill_the_group, hang_up):
        last = kill_in_the_callback(mannerly, f"{server.url}/p6", kill, seeds=server.url)
        assert last.code < 0
    assert f"4 processes have died while reading {server.url}/p6" in last.stderr
    result = mannerly.crawl("walk", seeds=server.url)
    assert (result.code, result.pages, len(result.rows)) == (0, {"ok": 13}, 13)


@slow
def test_a_killed_page_that_its_parent_no_longer_gives_has_not_failed(serve, mannerly):
    pages = dict(PAGES)
    server = serve(pages)
    mannerly.spider(SPIDER)
    job = {"seeds": server.url, "lambdas": 1}
    kill_in_the_callback(mannerly, f"{server.url}/p12", kill_the_group, **job)
    pages.update(hub("Walk", numbered(11)))
    assert mannerly.crawl("walk", **job).pages == {"ok": 12, "skipped": 1}


@slow
def test_workers_that_follow_the_first_into_death_blame_no_page(serve, mannerly):
    hosts = serve.hosts(a=PAGES, b=PAGES)
    mannerly.spider(SPIDER)
    job = {"seeds": ",".join(server.url for server in hosts), "WORKERS": 2}

    def kill_the_first(process, pid):
        process.signal(signal.SIGKILL)
        wait_until(lambda: not process.running)
        wait_until(lambda: "running" not in mannerly.run("runs").stdout)

    for _ in range(4):
        kill_in_the_callback(mannerly, f"{hosts.b.url}/p6", kill_the_first, **job)
    assert mannerly.crawl("walk", **job).pages == {"ok": 26}


def run_until_it_ends(mannerly, at, deed, **job):
    for _ in range(4):
        # The other workers take a moment to follow the first into death.
        wait_until(lambda: "running" not in mannerly.run("runs").stdout)
        result = mannerly.crawl("walk", env={"AT": at, "DO": deed}, **job)
        if result.run and result.run["status"] == "passed":
            return result
    pytest.fail("the job is stuck")


@slow
@pytest.mark.parametrize(
    ("deed", "evidence"),
    [
        ("ctypes.string_at(0)", "Segmentation fault"),
        ("os.abort()", "Aborted"),
        ("os._exit(0)", "os._exit()"),
        ("_exit(7)", "os._exit()"),
        ("(t := threading.Thread(target=_exit, args=[7])).start() or t.join()", "os._exit()"),
        ("ctypes.CDLL(None).exit(1)", "of exit()"),
        ("os.kill(os.getpid(), 9)", "os.kill()"),
        ("os.killpg(0, 9)", "os.killpg()"),
        ("signal.raise_signal(9)", "signal.raise_signal()"),
    ],
)
def test_a_page_that_ends_the_process_fails_with_the_evidence(serve, mannerly, deed, evidence):
    server = serve(PAGES)
    mannerly.spider(SPIDER)
    result = run_until_it_ends(mannerly, f"{server.url}/p6", deed, seeds=server.url)
    assert (result.pages, len(result.rows)) == ({"ok": 12, "failed": 1}, 12)
    assert evidence in json.dumps(result.run)


@slow
def test_a_page_that_ends_worker_after_worker_fails_alone(serve, mannerly):
    hosts = serve.hosts(a=PAGES, b=PAGES)
    mannerly.spider(SPIDER)
    job = {"seeds": ",".join(server.url for server in hosts), "WORKERS": 2}
    result = run_until_it_ends(mannerly, f"{hosts.b.url}/p6", "os.abort()", **job)
    assert result.pages == {"ok": 25, "failed": 1}


@pytest.mark.servers
def test_the_evidence_is_kept_in_postgresql(serve, mannerly, postgres):
    server = serve(PAGES)
    mannerly.spider(SPIDER)
    job = {"seeds": server.url, "STATE_URL": postgres.new_database()}
    for _ in range(3):
        kill_in_the_callback(mannerly, f"{server.url}/p3", kill_the_group, **job)
    env = {"AT": f"{server.url}/p6", "DO": "os.abort()"}
    results = [mannerly.crawl("walk", env=env, **job) for _ in range(3)]
    if results[-1].code:
        results.append(mannerly.crawl("walk", env=env, **job))
    urls = {row["url"].removeprefix(server.url) for row in results[-1].rows}
    assert urls == PAGES.keys() - {"/p6"}


@pytest.mark.parametrize(
    ("record", "since", "blamed"),
    [
        ("Memory 900000000 boot 4\n", ("boot", 5), True),
        ("Memory 900000000 boot 4\n", ("boot", 4), False),
        ("Memory 900000000 boot 4\n", ("after a power cut", 5), False),
        ("", ("boot", 5), False),
    ],
)
def test_growth_is_evidence_only_with_a_kill_by_the_kernel(monkeypatch, record, since, blamed):
    monkeypatch.setattr(memory_watch, "oom_kills", lambda: since)
    assert ("out-of-memory" in (crash_witness.cause_of_death(record) or "")) == blamed
