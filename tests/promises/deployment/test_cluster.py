"""The state in PostgreSQL and the files in S3: outages, takeovers, and every command."""

import json
import shutil
import signal
import subprocess
import time

import pytest

from tests.cluster import PASSWORD, SECRET, free_ports
from tests.harness import BIN, Result, wait_until
from tests.sites import error, hub, numbered, page, page_hits
from tests.small_web import SmallWeb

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
    stopped = time.time()
    time.sleep(12)
    late = [hit for server in hosts for hit in server.log if hit.arrived > stopped + 6]
    getattr(cluster, part).start()
    result = process.wait(500)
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


def test_move_leaves_alone_a_folder_that_has_other_files(mannerly, serve, cluster):
    assert mannerly.crawl("site", url=serve(hub("a")).url).code == 0
    files = cluster.folder(mannerly.data).files
    with files.replacing("runs/of-another-program") as file:
        file.write(b"theirs")
    assert mannerly.run("move", **cluster.keywords).code == 2
    assert files.read("runs/of-another-program") == b"theirs"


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


def test_a_moved_folder_goes_on_where_it_was_and_every_command_works_there(
    mannerly, serve, cluster, tmp_path
):
    pages = hub("a", numbered(8))
    hosts = serve.hosts(a=pages, b=hub("mirrored", numbered(8)), c=hub("mirrored", numbered(8)))
    keywords = cluster.keywords

    def said(*command):
        result = mannerly.run(*command, "--json", **keywords)
        assert result.code == 0
        return json.loads(result.stdout)

    def exported(*options, **settings):
        assert mannerly.run("export", "site", "-O", "all.jsonl", *options, **settings).code == 0
        return (mannerly.folder / "all.jsonl").read_text()

    assert mannerly.crawl("site", urls=hosts.urls).code == 0
    before = exported()
    assert said("move")["runs"] == 1
    assert mannerly.run("move", **keywords).code == 2
    shutil.rmtree(mannerly.data)
    assert exported(**keywords) == before

    pages |= {path: error(403) for path in numbered(3)}
    assert mannerly.crawl("site", urls=hosts.urls, **keywords).code == 3
    assert [run["status"] for run in said("runs")] == ["passed", "failed"]
    assert said("accept", "last")["accepted"] == ["127.0.0.2"]
    assert len(said("diff")["not_checked"]) == 3
    assert said("explain", f"{hosts.a.url}/p1")["outcome"] == "refused"
    assert said("report")["report"].startswith(cluster.store_url)
    assert said("reparse", "site", "-a", "urls=urls.txt", "--source", "127.0.0.3")["items"] == 9
    assert said("fixture", "site", f"{hosts.a.url}/p5")
    assert mannerly.run("check", **keywords).code == 0
    assert "a /p5" in mannerly.run("fetch", "--archived", f"{hosts.a.url}/p5", **keywords).stdout
    assert mannerly.run("doctor", hosts.b.url, DOWNLOAD_DELAY=0, **keywords).code == 0
    assert said("export", "site", "-O", "corpus/", "--language", "en")["items"] == 18

    said("forget", "127.0.0.3", "--yes")
    said("forget", "--url", f"{hosts.a.url}/p8", "--yes")
    urls = [json.loads(line)["url"] for line in exported(**keywords).splitlines()]
    assert sorted(urls) == urls_of([hosts.a], 7) + urls_of([hosts.c], 8)
    assert not list(cluster.download(tmp_path / "copy").glob("**/source=127.0.0.3"))
    assert said("verify")["mismatches"] == 0
    assert mannerly.crawl("site", url=hosts.c.url, RETENTION_DAYS=1e-6, **keywords).code == 0
    assert len(exported("--history", **keywords).splitlines()) == 9


def test_broad_runs_there_too(mannerly, serve, cluster):
    web = SmallWeb(sites=5, pages=8, farms=0)
    keywords = cluster.keywords
    keywords["env"] |= {"http_proxy": serve(web).url}
    result = mannerly.crawl(
        "broad", url="http://site-0.test/", WORKERS=2, POLICY_MAX_BYTES="1GB", **keywords
    )
    assert (result.code, sorted(row["url"] for row in result.rows)) == (0, sorted(web.links))
    assert mannerly.run("graph", "domains", "-O", "domains.csv", **keywords).code == 0
    assert "site-4.test" in (mannerly.folder / "domains.csv").read_text()
    assert mannerly.run("forget", "site-4.test", "--yes", **keywords).code == 0
    assert mannerly.run("verify", **keywords).code == 0


@pytest.fixture
def dask(tmp_path):
    [port] = free_ports(1)
    address, quiet = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    scheduler = ["scheduler", "--port", str(port), "--dashboard-address", "127.0.0.1:0"]
    worker = [
        "worker",
        address,
        "--nthreads",
        "2",
        "--no-nanny",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with (log := tmp_path / "dask.log").open("ab") as file:
        processes = [
            subprocess.Popen([BIN / "dask", *each, *quiet], cwd=tmp_path, stderr=file)
            for each in (scheduler, worker)
        ]
    try:
        wait_until(lambda: "Registered to" in log.read_text())
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_export_and_verify_give_the_same_in_processes_and_on_dask(mannerly, serve, cluster, dask):
    mannerly.spider("""
        import scrapy

        class Many(scrapy.Spider):
            name = "many"

            async def start(self):
                yield scrapy.Request(self.url)

            def parse(self, response):
                yield from ({"number": n, "text": "x" * (n % 10)} for n in range(2500))
    """)
    keywords = cluster.keywords
    assert mannerly.crawl("many", url=serve(hub("a")).url, **keywords).code == 0
    files = cluster.folder(mannerly.data).files
    for settings in ({"WORKERS": 2}, {"DASK_SCHEDULER_ADDRESS": dask}):
        export = mannerly.run(
            "export", "many", "-O", "-:jsonl", "--min-length", 5, **settings, **keywords
        )
        numbers = [json.loads(line)["number"] for line in export.stdout.splitlines()]
        assert numbers == [n for n in range(2500) if n % 10 >= 5]
    [(path, _)] = files.under("items")
    damaged = files.read(path)[:-10]
    with files.replacing(path) as file:
        file.write(damaged)
    for settings in ({"WORKERS": 2}, {"DASK_SCHEDULER_ADDRESS": dask}):
        result = mannerly.run("verify", "--json", **settings, **keywords)
        told = json.loads(result.stdout)
        assert (result.code, told["items"], told["mismatches"]) == (3, 2500, 1)
