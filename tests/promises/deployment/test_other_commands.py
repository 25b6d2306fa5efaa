"""Every other way to make a request is as polite as `crawl`, and as well archived."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.harness import BIN, FAST, TIMEOUT
from tests.sites import TOLERANCE, Reply, gaps, hub, page, plain, redirect

ROOT = Path(__file__).parents[3]
DELAY = 0.3
RULES = plain(f"User-agent: *\nDisallow: /closed\nCrawl-delay: {DELAY}\n")
SPIDER = """
    import scrapy

    class Titles(scrapy.Spider):
        name = "titles"

        async def start(self):
            yield scrapy.Request(self.url)

        def parse(self, response):
            yield {"title": response.css("h1::text").get()}
            yield from response.follow_all(css="a")
"""
DOWNLOADS = """
    import asyncio
    import scrapy
    from scrapy.exceptions import IgnoreRequest

    class Downloads(scrapy.Spider):
        name = "downloads"
        custom_settings = {
            "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
            "FILES_STORE": "files",
        }

        async def start(self):
            yield scrapy.Request(self.url)

        async def parse(self, response):
            statuses = await asyncio.gather(
                *(self.status(response.urljoin(path)) for path in ("/a", "/old", "/closed/b"))
            )
            files = [response.urljoin(path) for path in ("/1.pdf", "/2.pdf", "/closed/3.pdf")]
            yield {"statuses": statuses, "file_urls": files}

        async def status(self, url):
            try:
                return (await self.crawler.engine.download_async(scrapy.Request(url))).status
            except IgnoreRequest:
                return None
"""
PROBES = {
    "fetch": ["fetch"],
    "shell": ["shell", "-c", "response and response.css('h1::text').get()"],
    "parse": ["parse", "--spider", "titles", "-c", "parse"],
}


@pytest.fixture
def server(serve):
    own = {"/robots.txt": RULES, "/old": redirect("/a"), "/a": page("Village news")}
    return serve(hub("Village", ["/a", "/closed"]) | own)


@pytest.mark.parametrize("command", PROBES)
def test_a_probe_is_polite_and_archived_but_leaves_no_run(server, mannerly, command):
    mannerly.spider(SPIDER)
    result = mannerly.run(*PROBES[command], f"{server.url}/old", **FAST)
    assert (result.code, server.paths) == (0, ["/robots.txt", "/old", "/a"])
    assert "Village news" in result.stdout
    assert min(gaps(server.log)) >= DELAY - TOLERANCE
    assert all(hit.headers["User-Agent"].startswith("Mannerly/") for hit in server.log)
    assert all(result.responses(server.url + path) for path in server.paths)
    assert (result.run, result.items) == (None, [])


@pytest.mark.parametrize("command", PROBES)
def test_a_probe_obeys_robots_txt_and_says_so(server, mannerly, command):
    mannerly.spider(SPIDER)
    result = mannerly.run(*PROBES[command], f"{server.url}/closed", **FAST)
    assert server.paths == ["/robots.txt"]
    assert "robots.txt" in result.output
    assert "Traceback" not in result.output


@pytest.mark.slow
def test_runspider_is_a_run_like_any_other(server, mannerly):
    mannerly.spider(SPIDER)
    (mannerly.folder / "spiders" / "mine.py").rename(mannerly.folder / "alone.py")
    result = mannerly.run("runspider", "alone.py", "-a", f"url={server.url}/", **FAST)
    assert (result.code, result.pages) == (0, {"ok": 2, "disallowed": 1})
    assert sorted(item["title"] for item in result.items) == ["Village", "Village news"]
    assert min(gaps(server.log)) >= DELAY - TOLERANCE


@pytest.mark.slow
def test_scrapy_crawl_works_from_the_projects_root_with_its_data_elsewhere(server, tmp_path):
    command = [BIN / "scrapy", "crawl", "site", "-a", f"url={server.url}/"]
    command += ["-O", tmp_path / "out.jsonl"]
    for name, value in (FAST | {"DATA_DIR": tmp_path / "elsewhere"}).items():
        command += ["-s", f"{name}={value}"]
    had_data = (ROOT / "data").exists()
    env = {"PATH": os.environ["PATH"]}
    done = subprocess.run(command, cwd=ROOT, env=env, timeout=TIMEOUT, check=False)
    (run,) = tmp_path.glob("elsewhere/runs/*/run.json")
    assert (done.returncode, json.loads(run.read_bytes())["items"]) == (0, 2)
    assert len((tmp_path / "out.jsonl").read_bytes().splitlines()) == 2
    assert (ROOT / "data").exists() == had_data


@pytest.mark.slow
def test_mannerly_toml_gives_settings_and_the_command_line_overrides_it(server, mannerly):
    (mannerly.folder / "mannerly.toml").write_text(
        'BOT_NAME = "Owl"\nCONTACT_URL = "https://owl.example/"\nDATA_DIR = "nest"\n'
    )
    mannerly.spider(SPIDER)
    result = mannerly.crawl("titles", url=f"{server.url}/a", DATA_DIR=None)
    (agent,) = {hit.headers["User-Agent"] for hit in server.log}
    assert agent.startswith("Owl/")
    assert FAST["CONTACT_URL"] in agent
    assert (result.code, mannerly.data.exists()) == (0, False)
    assert (mannerly.folder / "nest" / "state.sqlite").exists()


@pytest.mark.parametrize(
    ("text", "words"), [("DOWNLOAD_DELAY = ", "mannerly.toml"), ("CONTACT_ULR = 1", "CONTACT_URL")]
)
def test_a_mistake_in_mannerly_toml_is_exit_2_with_one_line(server, mannerly, text, words):
    (mannerly.folder / "mannerly.toml").write_text(text)
    result = mannerly.crawl("site", url=f"{server.url}/")
    assert (result.code, len(result.output.splitlines()), server.log) == (2, 1, [])
    assert words in result.output


@pytest.fixture(scope="module")
def downloads(serve, new_mannerly):
    files = {
        path: Reply(f"%PDF-1.4 {path}", headers={"Content-Type": "application/pdf"})
        for path in ("/1.pdf", "/2.pdf", "/closed/3.pdf")
    }
    pages = hub("Files", ["/a", "/new", "/closed/b"]) | {"/old": redirect("/new")}
    server = serve(pages | files | {"/robots.txt": RULES})
    mannerly = new_mannerly()
    mannerly.spider(DOWNLOADS)
    result = mannerly.crawl("downloads", url=f"{server.url}/")
    return SimpleNamespace(server=server, result=result, folder=mannerly.folder)


def test_a_callbacks_own_downloads_obey_robots_txt(downloads):
    assert [row["statuses"] for row in downloads.result.rows] == [[200, 200, None]]
    assert "/closed/b" not in downloads.server.paths


def test_the_files_pipeline_obeys_robots_txt(downloads):
    saved = sorted(file.read_text() for file in downloads.folder.glob("files/full/*"))
    assert saved == ["%PDF-1.4 /1.pdf", "%PDF-1.4 /2.pdf"]
    assert "/closed/3.pdf" not in downloads.server.paths


def test_downloads_outside_the_queue_are_paced_and_archived(downloads):
    server = downloads.server
    assert (downloads.result.code, len(server.log)) == (0, 7)
    assert min(gaps(server.log)) >= DELAY - TOLERANCE
    assert all(downloads.result.responses(server.url + path) for path in server.paths)
