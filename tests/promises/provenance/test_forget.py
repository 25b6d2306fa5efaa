"""`forget` and RETENTION_DAYS leave nothing of what they erase, and lose nothing else."""

import gzip
import json
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from crawler.base.times import iso
from crawler.demo.server import Reply
from tests import killer
from tests.harness import wait_until
from tests.killer import Plan
from tests.shops import Shop, product
from tests.sites import hub, numbered, page, page_hits, plain, prose, redirect, slowly

PATHS = ["/story-a", "/story-b", "/story-c"]


def site(word, own):
    """Every page has the site's word in it, and one has nothing in common with the other site."""
    pages = {p: page(p, text=f"{prose(p, 30)} {word}{p[-1]}") for p in PATHS}
    pages[own] = page(f"{word} alone")
    return pages | {"/": page(f"{word} front", links=list(pages))}


def traces(data, text):
    """The files that hold the text, compressed or not."""
    found = []
    for file in filter(Path.is_file, data.rglob("*")):
        content = file.read_bytes()
        if file.suffix == ".gz":
            content = gzip.decompress(content)
        if text.encode() in content:
            found.append(str(file.relative_to(data)))
    return found


def exported(mannerly):
    lines = mannerly.run("export", "site", "-O", "-:jsonl").stdout.splitlines()
    return sorted(json.loads(line)["url"] for line in lines)


def urls(server, *paths):
    return [server.url + path for path in paths]


@pytest.fixture(scope="module")
def corpus(serve, new_mannerly):
    """An original and its edited mirror in one run, with the original's pages coming first."""
    hosts = serve.hosts(
        original=site("quince", "/only-here"), mirror=slowly(site("medlar", "/only-there"), 0.3)
    )
    mannerly = new_mannerly()
    result = mannerly.crawl("site", urls=hosts.urls)
    assert result.pages == {"ok": 7, "duplicate": 3}
    original = hosts["original"]
    source = result.rows_from(original)["/"]["provenance"]["source"]
    return SimpleNamespace(
        data=mannerly.data, hosts=hosts, original=original, mirror=hosts["mirror"], source=source
    )


@pytest.fixture
def copy(corpus, mannerly):
    shutil.copytree(corpus.data, mannerly.data)
    return mannerly


def assert_original_is_gone(mannerly, corpus):
    result = mannerly.run("verify")
    assert result.code == 0
    assert traces(mannerly.data, "quince") == traces(mannerly.data, "only-here") == []
    assert not list(mannerly.data.rglob(f"source={corpus.source}"))
    mirrored = sorted(urls(corpus.mirror, "/", "/only-there", *PATHS))
    assert exported(mannerly) == sorted(row["url"] for row in result.items) == mirrored
    assert result.aside == []


def test_a_forgotten_source_leaves_no_trace_and_its_copies_come_forward(copy, corpus):
    assert {Path(file).parts[0] for file in traces(copy.data, "quince")} >= {
        "warc",
        "items",
        "runs",
        "state.sqlite",
    }
    assert "Erased" in copy.run("forget", corpus.source, "--yes").stdout
    assert_original_is_gone(copy, corpus)


@pytest.mark.slow
def test_without_yes_it_only_says_what_would_go(copy, corpus):
    before = exported(copy)
    assert before == sorted(
        urls(corpus.original, "/", "/only-here", *PATHS) + urls(corpus.mirror, "/", "/only-there")
    )
    told = json.loads(copy.run("forget", corpus.original.url, "--json").stdout)
    assert (told["erased"], told["items"]) == (False, 5)
    assert exported(copy) == before
    assert json.loads(copy.run("forget", "--list", "--json").stdout) == []


@pytest.mark.slow
def test_a_name_of_which_nothing_is_stored_is_banned_with_a_word_of_warning(copy):
    told = copy.run("forget", "*.mistyped.test", "--yes").stdout
    assert "Erased mistyped.test: 0 items" in told
    assert "check the spelling" in told


@pytest.mark.slow
def test_a_forgotten_source_is_not_asked_for_anything_until_the_ban_is_lifted(copy, corpus):
    copy.run("forget", corpus.source, "--yes")
    asked = len(corpus.original.log)
    result = copy.crawl("site", urls=corpus.hosts.urls)
    assert (result.code, result.run["skipped"]) == (0, {"forgotten": 1})
    copy.run("fetch", corpus.original.url)
    assert "forget --lift" in copy.run("doctor", corpus.original.url).stdout
    assert len(corpus.original.log) == asked
    assert "forgotten" in copy.run("explain", f"{corpus.original.url}/story-a").stdout
    assert copy.run("forget", corpus.source, "--lift").code == 0
    assert copy.crawl("site", urls=corpus.hosts.urls).code == 0
    assert len(exported(copy)) == 7
    assert corpus.original.log[asked].path == "/robots.txt"
    [note] = json.loads(copy.run("forget", "--list", "--json").stdout)
    assert note["at"] < note["lifted_at"]


@pytest.mark.slow
def test_a_forgotten_url_goes_alone_and_is_kept_only_as_a_hash(copy, corpus):
    copy.crawl("site", urls=corpus.hosts.urls)
    url, asked = f"{corpus.original.url}/story-b", len(corpus.original.hits("/story-b"))
    assert copy.run("forget", "--url", f"{url}/?utm_source=letter", "--yes").code == 0
    assert traces(copy.data, "quinceb") == traces(copy.data, url) == []
    assert traces(copy.data, "quincea")
    result = copy.crawl("site", urls=corpus.hosts.urls)
    assert (result.code, result.run["skipped"]) == (0, {"forgotten": 1})
    assert len(corpus.original.hits("/story-b")) == asked
    assert traces(copy.data, url) == []
    assert f"{corpus.mirror.url}/story-b" in exported(copy)
    assert copy.run("verify").code == result.warcio_check().returncode == 0


@pytest.mark.slow
def test_held_items_and_an_unfinished_run_with_its_cookies_are_erased_too(serve, mannerly):
    pages = slowly(hub("quince", numbered(60)), 0.1)
    cookie = {"Content-Type": "text/html", "Set-Cookie": "visitor=quincecookie"}
    pages["/"] = Reply(page("quince", links=numbered(60)), 200, cookie)
    pages["/p16"] = Reply(page("quince, slowly"), delay=60)
    hosts = serve.hosts(gone=pages, kept=slowly(hub("medlar", numbered(60)), 0.1))
    process = mannerly.start("site", urls=hosts.urls)
    wait_until(lambda: hosts["gone"].hits("/p15"))
    refused = mannerly.run("forget", hosts["gone"].url, "--yes")
    assert (refused.code, "is still going" in refused.stderr) == (2, True)
    process.kill()
    assert mannerly.run("forget", hosts["gone"].url, "--yes").code == 0
    assert traces(mannerly.data, "quince") == []
    asked = len(hosts["gone"].log)
    result = mannerly.crawl("site", urls=hosts.urls)
    assert (result.code, len(result.rows), len(hosts["gone"].log)) == (0, 61, asked)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("by_url", [False, True], ids=["domain", "url"])
def test_it_can_be_killed_at_every_step(corpus, new_mannerly, by_url):
    """The same command again gets a step further each time."""
    mannerly = new_mannerly()
    shutil.copytree(corpus.data, mannerly.data)
    mannerly.spider(Path(killer.__file__).read_text("utf-8"), module="killer")
    every = urls(corpus.original, "/", "/only-here", *PATHS)
    what = [f"--url={url}" for url in every] if by_url else [corpus.source]
    # A command that has no spider to load does not load the killer by itself.
    env = {"PYTHONPATH": str(mannerly.folder / "spiders")}
    (mannerly.folder / "spiders" / "sitecustomize.py").write_text("import killer")
    while True:
        plan = Plan(spared=tuple(killer.steps_struck(mannerly.folder)))
        if mannerly.run("forget", *what, "--yes", env=env | plan.env).code != -signal.SIGKILL:
            break
    assert len(killer.steps_struck(mannerly.folder)) > 15
    if by_url:
        assert traces(mannerly.data, "quince") == []
        mannerly.run("forget", corpus.source, "--yes")
    assert_original_is_gone(mannerly, corpus)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["--before", "RETENTION_DAYS"])
def test_what_is_old_goes_but_a_body_that_a_304_confirmed_stays(serve, mannerly, how):
    def steady(request):
        if request.headers.get("if-none-match"):
            return Reply("", 304, {"ETag": '"1"'})
        return Reply(page("Steady"), 200, {"Content-Type": "text/html", "ETag": '"1"'})

    news = ["quince"]
    pages = {"/": page("Front", ["/steady", "/news"]), "/steady": steady}
    pages["/news"] = lambda _: Reply(page(news[-1]), 200, {"Content-Type": "text/html"})
    server, other = serve(pages), serve(hub("Other"))
    mannerly.crawl("site", url=server.url)
    line = time.time()
    time.sleep(10 * (how == "RETENTION_DAYS"))
    news.append("medlar")
    assert mannerly.crawl("site", url=server.url).pages == {"ok": 2, "unchanged": 1}
    if how == "--before":
        assert mannerly.run("forget", "--before", iso(line), "--yes").code == 0
    else:
        days = (time.time() - line) / 86_400
        # The run takes a moment to start, in which the line moves on by as much.
        assert "RETENTION_DAYS" in mannerly.crawl("site", url=other.url, RETENTION_DAYS=days).output
    assert traces(mannerly.data, "quince") == []
    assert set(urls(server, "/", "/news", "/steady")) <= set(exported(mannerly))
    assert mannerly.run("verify").code == 0
    asked = len(page_hits(server))
    assert mannerly.crawl("site", url=server.url).pages == {"ok": 2, "unchanged": 1}
    assert len(page_hits(server)) == asked + 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ([], "name a domain"),
        (["a.test", "--before", "2026-01-01"], "name a domain"),
        (["https://a.test/page"], "give it with --url"),
        (["co.uk"], "shared by many sites"),
        (["not a domain"], "is not a domain"),
        (["a.test,b.test"], "is not a domain"),
        (["ann@a.test"], "is not a domain"),
        (["--before", "yesterday"], "should be like"),
        (["a.test", "--lift"], "no such ban"),
    ],
)
def test_a_wrong_request_gets_one_line(copy, arguments, told):
    result = copy.run("forget", *arguments, "--yes")
    assert (result.code, result.stderr.count("\n")) == (2, 1)
    assert told in result.stderr


PICTURED = """
    import scrapy
    from scrapy.exceptions import IgnoreRequest

    class Pictured(scrapy.Spider):
        name = "pictured"
        custom_settings = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}}

        async def start(self):
            yield scrapy.Request(self.url)

        async def parse(self, response):
            try:
                await self.crawler.engine.download_async(scrapy.Request(self.picture))
            except IgnoreRequest as error:
                yield {"error": str(error), "file_urls": [self.picture]}
"""


@pytest.mark.slow
@pytest.mark.parametrize("by_url", [False, True], ids=["domain", "url"])
def test_a_ban_binds_a_spiders_own_downloads_and_its_media(copy, corpus, by_url):
    picture = f"{corpus.original.url}/story-a"
    copy.run("forget", f"--url={picture}" if by_url else corpus.source, "--yes")
    copy.spider(PICTURED)
    asked = len(corpus.original.log)
    result = copy.crawl(
        "pictured",
        url=corpus.mirror.url,
        picture=picture,
        FILES_STORE="files",
        ALLOWED_NETWORKS="127.0.0.0/8",
    )
    assert [(row["error"], row["files"]) for row in result.rows] == [("forgotten", [])]
    assert len(corpus.original.log) == asked


@pytest.mark.slow
def test_items_still_verify_when_their_robots_txt_lay_with_a_forgotten_source(serve, mannerly):
    keeper = serve({"/robots.txt": plain("User-agent: *\nDisallow: /quince")}, "127.0.0.2")
    server = serve(hub("Tenant") | {"/robots.txt": redirect(f"{keeper.url}/robots.txt")})
    assert mannerly.crawl("site", url=server.url, ALLOWED_NETWORKS="127.0.0.0/8").code == 0
    assert mannerly.run("forget", "127.0.0.2", "--yes").code == 0
    assert traces(mannerly.data, "quince") == []
    assert mannerly.run("verify").code == 0


@pytest.mark.slow
def test_an_old_tdmrep_json_stays_for_as_long_as_the_pages_that_went_by_it(serve, mannerly):
    rules = plain('[{"location": "/", "tdm-reservation": 0}]')
    server = serve(hub("Open") | {"/.well-known/tdmrep.json": rules})
    mannerly.crawl("site", url=server.url, PURPOSE="ai-train")
    line = time.time()
    [row] = mannerly.crawl("site", url=server.url, PURPOSE="ai-train").rows
    assert len(server.hits("/.well-known/tdmrep.json")) == 1
    result = mannerly.run("forget", "--before", iso(line), "--yes")
    assert row["provenance"]["tdmrep_record"] in {record.id for record in result.warc}


@pytest.mark.slow
def test_an_old_price_leaves_the_charts_of_later_reports(serve, mannerly):
    shop, runs = Shop(serve, 4), []
    for price in ("31.17", "33.00", "35.00"):
        shop.pages["/t1"] = product(1, price)
        runs.append((mannerly.crawl("products", url=shop.url).run_id, time.time()))
    report, result = (mannerly.data / "runs" / runs[2][0] / n for n in ("report.html", "run.json"))
    before = json.loads(result.read_text())
    assert "UTC: 31.17<" in report.read_text()
    assert mannerly.run("forget", "--before", iso(runs[0][1]), "--yes").code == 0
    assert ["UTC: 31.17<" in report.read_text(), "UTC: 33<" in report.read_text()] == [False, True]
    assert json.loads(result.read_text()) == before
