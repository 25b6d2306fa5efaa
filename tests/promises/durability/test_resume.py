"""However a crawl is stopped, the same command takes it up where it was."""

import json
import signal
import time
from pathlib import Path

import pytest

from tests import killer
from tests.harness import wait_until
from tests.killer import Plan
from tests.ordeal import KILLED, MAX_REPEATED_SECONDS, repeated_seconds
from tests.sites import Reply, chain, hub, numbered, page, page_hits, slowly

WALK = """
    import os, resource, scrapy

    class Walk(scrapy.Spider):
        name = "walk"

        async def start(self):
            yield scrapy.Request(self.url + "/", dont_filter=True)

        def parse(self, response):
            path = response.url.removeprefix(self.url)
            if path == os.environ.get("DIE_AT"):
                os.kill(os.getpid(), 9)
            if path == os.environ.get("FULL_AT"):
                resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
            yield {"path": path}
            yield from response.follow_all(css="nav a")
"""
PATHS = numbered(12)
EVERY_PATH = sorted(["/", *PATHS])


@pytest.fixture
def server(serve):
    return serve(chain("Chain", PATHS))


@pytest.fixture
def walk(mannerly, server):
    """Runs the job. `die_at` names the page whose callback is `kill -9`."""
    mannerly.spider(WALK)

    def crawl(*arguments, die_at=None, **keywords):
        if die_at:
            keywords["env"] = {"DIE_AT": die_at}
        result = mannerly.crawl("walk", *arguments, url=server.url, **keywords)
        assert (result.code == KILLED) == bool(die_at)
        return result

    return crawl


def paths(rows):
    return sorted(row["path"] for row in rows)


def assert_whole(result, expected=EVERY_PATH):
    assert (result.code, result.pages) == (0, {"ok": len(expected)})
    assert paths(result.rows) == paths(result.items) == sorted(expected)
    assert result.held == []
    archived = {record.id for record in result.warc}
    assert {row["provenance"]["warc_record"] for row in result.rows} <= archived


def start_and_reach(mannerly, server, path, **keywords):
    mannerly.spider(WALK)
    crawl = mannerly.start("walk", url=server.url, **keywords)
    wait_until(lambda: path in server.paths or not crawl.running)
    return crawl


def lie_idle(server):
    """For longer than the run has run. The next process's start adds to the wait."""
    time.sleep(time.time() - server.log[0].arrived + 0.5)


@pytest.mark.slow
def test_a_kill_costs_about_a_second_of_work(serve, mannerly):
    # All known from the start, so that no commit is hurried for want of links.
    many = numbered(110)
    server = serve(slowly(hub("Wide", many), 0.05))
    start_and_reach(mannerly, server, "/p100").kill()
    starts = [0, time.time()]
    assert_whole(mannerly.crawl("walk", url=server.url), ["/", *many])
    assert repeated_seconds(page_hits(server), starts) < MAX_REPEATED_SECONDS
    assert len(server.hits("/")) == len(server.hits("/robots.txt")) == 1


@pytest.mark.parametrize(
    "number",
    [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)],
    ids=["Ctrl-C", "SIGTERM"],
)
def test_a_signal_stops_a_run_with_no_work_to_repeat(serve, mannerly, number):
    server = serve(slowly(chain("Signal", PATHS), 0.1))
    crawl = start_and_reach(mannerly, server, "/p2")
    crawl.signal(number)
    stopped = crawl.wait()
    assert (stopped.code, stopped.run["status"]) == (4, "interrupted")
    assert stopped.pages == {"ok": len(stopped.held), "pending": 1}
    finished = mannerly.crawl("walk", url=server.url)
    assert_whole(finished)
    assert finished.run_id == stopped.run_id
    assert sorted(hit.path for hit in page_hits(server)) == EVERY_PATH


@pytest.mark.slow
def test_a_second_ctrl_c_leaves_a_page_that_hangs_for_the_resume(serve, mannerly):
    pages = chain("Twice", PATHS)
    server = serve(pages | {"/p5": [Reply(pages["/p5"], delay=600), pages["/p5"]]})
    crawl = start_and_reach(mannerly, server, "/p5")
    crawl.signal(signal.SIGINT)
    # Two signals that arrive together count as one.
    time.sleep(0.3)
    crawl.signal(signal.SIGINT)
    stopped = crawl.wait()
    assert stopped.code == 4
    assert "Traceback" not in stopped.output
    assert_whole(mannerly.crawl("walk", url=server.url))


@pytest.mark.slow
def test_dash_o_adds_each_item_once_though_some_were_added_before_the_interruption(serve, mannerly):
    hosts = serve.hosts(quick=hub("Quick", ["/p1"]), slow=hub("Slow", ["/p1"]))
    hosts.slow.answer.pages["/p1"] = [Reply(page("Slow /p1"), delay=600), page("Slow /p1")]
    feed = mannerly.folder / "all.jsonl"
    feed.write_text('{"url": "last night"}\n')
    crawl = mannerly.start("site", "-o", feed, feed=None, urls=hosts.urls)
    wait_until(lambda: any(mannerly.data.glob("items/**/*.gz")) or not crawl.running)
    wait_until(lambda: "/p1" in hosts.slow.paths or not crawl.running)
    crawl.signal(signal.SIGINT)
    assert crawl.wait().code == 4
    before = feed.read_text().splitlines()
    assert len(before) == 3
    assert mannerly.crawl("site", "-o", feed, feed=None, urls=hosts.urls).code == 0
    after = feed.read_text().splitlines()
    assert after[:3] == before
    assert len(set(after)) == len(after) == 5


@pytest.mark.parametrize(
    "plan",
    [
        Plan(("Worker.commit", "during", "append"), skip=10, fill_disk=True),
        pytest.param(
            Plan(("Sealing.step", "fsync"), skip=2, fill_disk=True), marks=pytest.mark.slow
        ),
        pytest.param(Plan(("deliver_published", "fsync"), fill_disk=True), marks=pytest.mark.slow),
    ],
    ids=["commit", "sealing", "feed"],
)
@pytest.mark.slow
def test_a_full_disk_is_one_plain_line_and_the_run_resumes(mannerly, walk, plan):
    mannerly.spider(Path(killer.__file__).read_text("utf-8"), module="killer")
    crashed = walk(env=plan.env)
    assert crashed.code == 1
    assert crashed.output.count("No space left on device") == 1
    assert "Traceback" not in crashed.output
    assert crashed.rows == []
    assert_whole(walk())
    assert list(mannerly.folder.rglob("*.part")) == []


@pytest.mark.slow
def test_writes_that_the_system_itself_refuses_crash_a_run_that_then_resumes(walk):
    crashed = walk(env={"FULL_AT": "/p6"})
    assert (crashed.code, crashed.run["status"]) == (1, "crashed")
    assert "Traceback" not in crashed.output
    finished = walk()
    assert_whole(finished)
    assert finished.run_id == crashed.run_id


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(
            lambda data: data + b"\x1f\x8b\x08 half a record" + bytes(5000), marks=pytest.mark.slow
        ),
        lambda data: data[: len(data) // 2],
    ],
    ids=["garbage added", "cut in half"],
)
@pytest.mark.slow
def test_a_torn_spool_costs_no_item(mannerly, walk, damage):
    walk(die_at="/p8")
    [spool] = (mannerly.data / "spool").iterdir()
    assert spool.stat().st_size
    spool.write_bytes(damage(spool.read_bytes()))
    result = walk()
    assert_whole(result)
    assert result.warcio_check().returncode == 0
    assert mannerly.run("verify").code == 0


@pytest.mark.slow
def test_fresh_starts_again_and_publishes_nothing_of_the_old_run(walk, server):
    walk(die_at="/p8")
    result = walk("--fresh")
    assert_whole(result)
    assert len(server.hits("/")) == 2
    assert {row["provenance"]["run"] for row in result.items} == {result.run_id}


@pytest.mark.slow
def test_a_run_that_lay_idle_too_long_is_left_and_that_is_said(walk, server):
    walk(die_at="/p3")
    lie_idle(server)
    result = walk(RESUME_MAX_IDLE=0.1)
    assert_whole(result)
    assert "RESUME_MAX_IDLE" in result.stderr
    assert len(server.hits("/")) == 2


@pytest.mark.slow
def test_resume_takes_up_a_run_however_long_it_lay_idle_but_needs_one(walk, server):
    walk(die_at="/p3")
    lie_idle(server)
    assert_whole(walk("--resume", RESUME_MAX_IDLE=0.1))
    assert len(server.hits("/")) == 1
    refused = walk("--resume")
    assert refused.code == 2
    [line] = refused.output.strip().splitlines()
    assert "no unfinished run" in line


@pytest.mark.parametrize(
    "limit",
    ["CLOSESPIDER_ITEMCOUNT", pytest.param("CLOSESPIDER_PAGECOUNT", marks=pytest.mark.slow)],
)
@pytest.mark.slow
def test_a_limit_counts_across_resumes(walk, limit):
    walk(die_at="/p6", **{limit: 9})
    result = walk(**{limit: 9})
    assert (result.code, result.run["status"]) == (0, "partial")
    assert paths(result.rows) == sorted(["/", *numbered(8)])


@pytest.mark.slow
def test_the_time_limit_counts_across_resumes(serve, mannerly):
    server = serve(slowly(chain("Timed", numbered(40)), 0.1))
    start_and_reach(mannerly, server, "/p25").kill()
    asked = len(server.log)
    result = mannerly.crawl("walk", url=server.url, CLOSESPIDER_TIMEOUT=2)
    assert (result.code, result.run["status"]) == (0, "partial")
    assert len(server.log) == asked
    assert len(result.rows) >= 24


@pytest.mark.slow
def test_max_pages_counts_across_resumes(serve, mannerly):
    pages = chain("Capped", PATHS)
    server = serve(pages | {"/p5": [Reply(pages["/p5"], delay=600), pages["/p5"]]})
    crawl = mannerly.start("site", url=server.url, max_pages=8)
    wait_until(lambda: "/p5" in server.paths or not crawl.running)
    crawl.kill()
    result = mannerly.crawl("site", url=server.url, max_pages=8)
    assert result.code == 0
    assert sorted(result.rows_from(server)) == ["/", *numbered(7)]
    assert len(result.rows) == 8


@pytest.mark.slow
def test_long_pages_that_arrive_together_are_committed_one_after_another(serve, mannerly):
    server = serve(hub("Rows", numbered(60)))
    mannerly.spider(
        """
        import os, signal, time, scrapy

        class Rows(scrapy.Spider):
            name = "rows"
            given = 0

            async def start(self):
                for number in range(1, 61):
                    yield scrapy.Request(f"{self.url}/p{number}")

            def parse(self, response):
                for number in range(500):
                    self.given += 1
                    if self.given == int(os.environ.get("DIE_AT", 0)):
                        # No page can finish meanwhile, but a commit that is under way can.
                        time.sleep(4)
                        os.kill(os.getpid(), signal.SIGKILL)
                    yield {"url": response.url, "number": number}
        """
    )
    together = {"url": server.url, "CONCURRENT_REQUESTS_PER_DOMAIN": 60}
    assert mannerly.crawl("rows", env={"DIE_AT": "25000"}, **together).code == -signal.SIGKILL
    [killed] = json.loads(mannerly.run("runs", "--json").stdout)
    assert killed["pages"]["ok"] >= 15
    assert len(mannerly.crawl("rows", **together).rows) == 30_000


@pytest.mark.slow
def test_a_list_that_is_edited_between_a_kill_and_its_resume_is_read_afresh(serve, mannerly):
    paths = numbered(40)
    server = serve(slowly(hub("Listed", [*paths, "/added"]), 0.1))
    urls = [server.url + path for path in paths]
    process = mannerly.start("site", urls=urls, follow=0)
    wait_until(lambda: server.hits("/p20"))
    process.kill()
    result = mannerly.crawl("site", urls=[f"{server.url}/added", *urls], follow=0)
    assert sorted(result.rows_from(server)) == sorted([*paths, "/added"])
