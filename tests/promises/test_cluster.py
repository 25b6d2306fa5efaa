"""The state in PostgreSQL and the files in S3: outages, takeovers, and every command."""

import json
import signal
import time

import pytest

from tests.cluster import PASSWORD, SECRET
from tests.harness import Result, wait_until
from tests.sites import hub, numbered, page, page_hits

pytestmark = pytest.mark.servers


def in_bucket(cluster, place):
    """As the harness reads a data folder."""
    return Result(0, "", "", 0, cluster.download(place), None)


def urls_of(hosts, pages):
    return sorted(server.url + path for server in hosts for path in ["/", *numbered(pages)])


def all_have_begun(hosts, pages=3):
    wait_until(lambda: all(len(page_hits(server)) >= pages for server in hosts))


def test_a_crawl_and_its_second_night_keep_nothing_on_this_machine(
    mannerly, serve, cluster, tmp_path
):
    pages = hub("a", numbered(8))
    hosts = serve.hosts(a=pages, b=hub("b", numbered(8)))
    first = mannerly.crawl("site", urls=hosts.urls, LOG_LEVEL="DEBUG", **cluster.keywords)
    assert (first.code, sorted(row["url"] for row in first.rows)) == (0, urls_of(hosts, 8))
    assert PASSWORD not in first.output
    assert SECRET not in first.output
    assert {path.name for path in mannerly.data.rglob("*") if path.is_file()} == {"metrics.prom"}
    stored = in_bucket(cluster, tmp_path / "copy")
    assert (stored.pages, len(stored.items)) == ({"ok": 18}, 18)
    assert stored.warcio_check().returncode == 0
    assert not list(stored.data.glob("spool/*"))

    pages["/p1"] = page("a changed page")
    assert mannerly.crawl("site", urls=hosts.urls, **cluster.keywords).code == 0
    diff = json.loads(mannerly.run("diff", "--json", **cluster.keywords).stdout)
    assert len(diff["changed"]) == 1
    assert mannerly.run("verify", **cluster.keywords).code == 0


def test_a_killed_crawl_resumes_on_another_machine(new_mannerly, serve, cluster):
    hosts = serve.hosts(a=hub("a", numbered(60)), b=hub("b", numbered(60)))
    here, there = new_mannerly(), new_mannerly()
    keywords = {"urls": hosts.urls, "LEASE_SECONDS": 15, **cluster.keywords}
    first = here.start("site", DOWNLOAD_DELAY=0.3, **keywords)
    all_have_begun(hosts, 10)
    assert there.crawl("site", **keywords).code == 2
    first.kill()
    time.sleep(15)
    result = there.crawl("site", **keywords)
    assert (result.code, sorted(row["url"] for row in result.rows)) == (0, urls_of(hosts, 60))
    assert all(len(page_hits(server)) <= 61 + 8 for server in hosts)
    assert there.run("verify", **cluster.keywords).code == 0


@pytest.mark.parametrize("part", ["postgres", "seaweed"])
def test_an_outage_pauses_the_crawl_and_loses_nothing(mannerly, serve, cluster, part):
    hosts = serve.hosts(**{name: hub(name, numbered(80)) for name in "abcd"})
    keywords = {"WORKERS": 2, "DOWNLOAD_DELAY": 0.2, "LEASE_SECONDS": 10, "SPOOL_MAX_AGE": 2}
    process = mannerly.start("site", urls=hosts.urls, **keywords, **cluster.keywords)
    all_have_begun(hosts)
    getattr(cluster, part).stop()
    stopped = time.monotonic()
    time.sleep(12)
    late = [hit for server in hosts for hit in server.log if hit.arrived > stopped + 6]
    getattr(cluster, part).start()
    result = process.wait(150)
    assert (late, result.code) == ([], 0)
    assert "Pausing" in result.stderr
    assert sorted(row["url"] for row in result.rows) == urls_of(hosts, 80)
    assert [len(page_hits(server)) for server in hosts] == [81] * 4
    assert mannerly.run("verify", **cluster.keywords).code == 0


def test_a_frozen_worker_that_wakes_can_neither_fetch_nor_commit(new_mannerly, serve, cluster):
    hosts = serve.hosts(**{name: hub(name, numbered(80)) for name in "abcd"})
    keywords = {"urls": hosts.urls, "LEASE_SECONDS": 8, "DOWNLOAD_DELAY": 0.2, **cluster.keywords}
    sleeper = new_mannerly().start("site", USER_AGENT="sleeper", **keywords)
    all_have_begun(hosts)
    other = new_mannerly()
    heir = other.start("site", "--join", USER_AGENT="heir", **keywords)
    wait_until(lambda: list(other.data.glob("runs/*/metrics.prom")))
    sleeper.signal(signal.SIGSTOP)

    def hits_of(agent):
        return [hit for s in hosts for hit in s.log if hit.headers["User-Agent"] == agent]

    wait_until(lambda: hits_of("heir"))
    before = len(hits_of("sleeper"))
    sleeper.signal(signal.SIGCONT)
    woken, result = sleeper.wait(), heir.wait()
    assert (woken.code, len(hits_of("sleeper"))) == (1, before)
    assert "LEASE_SECONDS" in woken.stderr
    assert (result.code, sorted(row["url"] for row in result.rows)) == (0, urls_of(hosts, 80))
    assert other.run("verify", **cluster.keywords).code == 0


def test_a_state_is_never_used_with_other_files_than_its_own(mannerly, serve, cluster):
    server = serve(hub("a"))
    keywords = cluster.keywords
    assert mannerly.crawl("site", url=server.url, **keywords).code == 0
    for wrong, named in (
        ({"STORE_URL": None}, "STORE_URL"),
        ({"STORE_URL": cluster.seaweed.new_prefix()}, "STORE_URL"),
        ({"STORE_URL": "s3://no-such-bucket"}, "no-such-bucket"),
        ({"STATE_URL": None}, "STATE_URL"),
        ({"STATE_URL": cluster.state_url.replace(PASSWORD, "a-wrong-word")}, "authentication"),
    ):
        result = mannerly.crawl("site", url=server.url, **keywords | wrong)
        assert (result.code, len(result.stderr.splitlines())) == (2, 1)
        assert named in result.stderr
        assert "a-wrong-word" not in result.stderr
