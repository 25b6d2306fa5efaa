"""Under a real scrapyd, a job is a run like any other, and its verdict is plain."""

import json
import subprocess
import threading
from collections import Counter

import pytest

from crawler.demo.server import Reply
from tests.harness import wait_until
from tests.scrapyd import bare_python, scrapyd
from tests.sites import chain, error, hub, numbered, page, page_hits

pytestmark = pytest.mark.servers

SPIDER = """
    from pathlib import Path

    from crawler import Key, ListingSpider, Record, css, page_url
    from house_style import LINKS

    class Note(Record):
        url: Key[str] = page_url()
        title: str = css(Path(__file__).with_name("title.txt").read_text())

    class Notes(ListingSpider):
        name = "notes"
        start_urls = [{url!r}]
        detail_links = LINKS
        record = Note
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="module")
def node(tmp_path_factory, python):
    with scrapyd(tmp_path_factory.mktemp("node"), python, items_dir="items") as started:
        started.deploy()
        yield started


@pytest.fixture
def hook(serve):
    return serve(lambda hit: Reply("ok"))


def run_of(job):
    path = job.node.folder / "data" / "runs" / job.verdict.rpartition(" ")[2] / "run.json"
    return json.loads(path.read_bytes())


def feed_of(job):
    path = job.node.folder / "items" / job.project / job.spider / f"{job.id}.jl"
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def alerts(hook):
    return [json.loads(hit.body) for hit in hook.log]


def test_the_node_has_nothing_of_mannerly(python, tmp_path):
    code = "import importlib.metadata as m; print(m.packages_distributions()); import crawler"
    done = subprocess.run([python, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "No module named 'crawler'" in done.stderr
    assert "scrapyd" in done.stdout
    assert "mannerly" not in done.stdout


def test_a_cancelled_job_resumes_under_a_new_version(node, serve, hook):
    pages, go_on = chain("long", numbered(12)), threading.Event()
    held = pages["/p6"]
    pages["/p6"] = lambda hit: go_on.wait(60) and held
    server = serve(pages, "127.0.0.2")
    job = {"url": server.url, "deny": "p12", "ALERT_WEBHOOK_URL": hook.url, "BOT_NAME": "Nightly"}

    first = node.schedule("site", **job)
    wait_until(lambda: server.hits("/p6"))
    twin = node.schedule("site", **job).wait()
    first.cancel().wait()
    go_on.set()
    assert twin.verdict.startswith("not started (exit status 2)")
    assert "already running" in twin.verdict
    assert first.verdict.startswith("interrupted (exit status 4)")
    assert (run_of(first)["status"], run_of(first)["scrapyd_job"]) == ("interrupted", first.id)

    node.deploy(version="2")
    second = node.schedule("site", _version="2", LOG_LEVEL="ERROR", **job).wait()
    run = run_of(second)
    assert second.verdict == f"passed (exit status 0): run {run_of(first)['run']}"
    assert (run["status"], run["items"], run["scrapyd_job"]) == ("passed", 12, second.id)
    assert run["arguments"] == {"url": server.url, "deny": "p12"}
    fetched = Counter(hit.path for hit in page_hits(server))
    assert fetched == Counter(["/", *numbered(11), "/p6"])
    assert {hit.headers["User-Agent"].partition("/")[0] for hit in server.log} == {"Nightly"}
    assert len({row["url"] for row in feed_of(second)}) == len(feed_of(second)) == 12
    assert "<style" in (node.folder / "data/runs" / run["run"] / "report.html").read_text()
    told = [(alert["status"], alert["scrapyd_job"]) for alert in alerts(hook)]
    assert told == [("not started", twin.id), ("interrupted", first.id)]


def test_a_failed_run_says_so_in_the_log_in_run_json_and_in_an_alert(node, serve, hook):
    server = serve(hub("shut", numbered(4)) | dict.fromkeys(numbered(3), error(403)), "127.0.0.3")
    job = node.schedule("site", url=server.url, ALERT_WEBHOOK_URL=hook.url).wait()
    assert job.verdict.startswith("failed (exit status 3)")
    assert "did not pass the gates" in job.log
    assert run_of(job)["status"] == "failed"
    [alert] = alerts(hook)
    assert (alert["status"], alert["exit_code"]) == ("failed", 3)
    assert job.id in alert["text"]


def test_a_wrong_setting_is_named_in_the_log_and_in_an_alert(node, serve, hook):
    server = serve(hub("unseen"))
    job = node.schedule("site", url=server.url, DOWNLOAD_DELAY="soon", ALERT_WEBHOOK_URL=hook.url)
    assert job.wait().verdict.startswith("not started (exit status 2): setting DOWNLOAD_DELAY=")
    [alert] = alerts(hook)
    assert "DOWNLOAD_DELAY" in alert["error"]
    assert not server.log


def test_a_users_folder_runs_as_it_does_at_home(node, serve, mannerly):
    server = serve(hub("notes", numbered(3)), "127.0.0.4")
    other = serve({"/": page("listed")}, "127.0.0.5")
    folder = mannerly.folder
    mannerly.spider(SPIDER.format(url=server.url))
    mannerly.spider("", "__init__")
    (folder / "spiders" / "title.txt").write_text("h1")
    (folder / "house_style.py").write_text("LINKS = 'nav a'")
    (folder / "mannerly.toml").write_text('bot_name = "Housebot"', "utf-16")
    (folder / "urls.txt").write_text(other.url)
    at_home = mannerly.crawl("notes")
    assert mannerly.run("pack", node.url).code == 0
    assert f"url = {node.url}/" in (folder / "scrapy.cfg").read_text()
    (folder / "setup.py").write_text(
        (folder / "setup.py").read_text().replace("[]", "['urls.txt']")
    )
    node.deploy(folder, "notes")

    job = node.schedule("notes", "notes").wait()
    assert job.verdict.startswith("passed")
    assert sorted(row["title"] for row in feed_of(job)) == [f"notes {p}" for p in numbered(3)]
    for key in ("extractor", "user_agent"):
        assert feed_of(job)[0]["provenance"][key] == at_home.rows[0]["provenance"][key]
    assert server.log[-1].headers["User-Agent"].startswith("Housebot/")
    listed = node.schedule("site", "notes", urls="urls.txt").wait()
    assert [row["title"] for row in feed_of(listed)] == ["listed"]
    assert not list((node.folder / "tmp").iterdir())

    (folder / "house_style.py").write_text("LINKS = nav")
    refused = node.deploy(folder, "notes", version="2", check=False)
    assert refused.returncode
    assert "cannot load house_style.py line 1: NameError" in refused.stderr
    assert node.get("listversions", project="notes")["versions"] == ["1"]


def test_a_feed_can_be_named_after_the_job(serve, mannerly):
    server = serve(hub("named"))
    result = mannerly.crawl("site", url=server.url, _job="nightly", feed="%(_job)s.jsonl")
    assert result.stdout.startswith("Verdict: passed")
    assert (mannerly.folder / "nightly.jsonl").exists()


def test_the_egg_is_not_shadowed_by_the_nodes_folder_or_an_installed_mannerly(tmp_path, mannerly):
    (tmp_path / "node").mkdir()
    (tmp_path / "node" / "settings.py").write_text("raise SystemExit('shadowed')")
    mannerly.spider("""
        import crawler, scrapy

        class Where(scrapy.Spider):
            name = "egg" if ".egg/" in crawler.__file__ else "installed"
    """)
    assert mannerly.run("pack").code == 0
    with scrapyd(tmp_path / "node") as node:
        node.deploy(mannerly.folder)
        assert "egg" in node.get("listspiders", project="mannerly")["spiders"]
