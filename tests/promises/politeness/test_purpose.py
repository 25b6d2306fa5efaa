"""What a site asks is recorded, and with a PURPOSE nothing is kept of what it refuses."""

import gzip
import json
from types import SimpleNamespace

import pytest

from crawler.demo.server import Reply
from tests.sites import TOLERANCE, error, gaps, hub, page, plain, redirect

TDMREP = "/.well-known/tdmrep.json"
SECRET = "Withheldword"
ROBOTS = """User-agent: *
Content-Signal: search=yes
Content-Usage: /signalled train-ai=n
Allow: /

User-agent: GPTBot
User-agent: CCBot
Disallow: /open
"""


def tdmrep(*rules):
    stated = [{"location": location, "tdm-reservation": value} for location, value in rules]
    return Reply(json.dumps(stated), headers={"Content-Type": "application/json"})


def tag(content, name="robots"):
    return f'<meta name="{name}" content="{content}">'


def secret(name, links=(), head=""):
    return page(f"{SECRET} {name}", links, head=head)


def sitemap(*paths):
    def answer(hit):
        urls = "".join(f"<url><loc>http://{hit.headers['Host']}{p}</loc></url>" for p in paths)
        return Reply(f"<urlset>{urls}</urlset>", headers={"Content-Type": "application/xml"})

    return answer


def files_with(text, data):
    files = [file for file in data.rglob("*") if file.is_file()]
    assert any(file.suffix == ".gz" for file in files)
    opened = {
        f: gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files
    }
    return [file.name for file, content in opened.items() if text.encode() in content]


def usages(result, server):
    keys = ("usage", "usage_directives", "training_crawlers_barred", "tdmrep_record")
    rows = result.rows_from(server)
    return {path: {key: row["provenance"][key] for key in keys} for path, row in rows.items()}


@pytest.fixture(scope="module")
def training(serve, new_mannerly):
    noai = {"X-Robots-Tag": "noai"}
    refused = {
        "/header": Reply(secret("header"), headers={"Content-Usage": "train-ai=n", "ETag": '"1"'}),
        "/tag": secret("tag", ["/closed-off"], tag("1", "tdm-reservation") + tag("nofollow")),
        "/missing": Reply(secret("missing"), 404, noai),
        "/flaky": [Reply(secret("flaky"), 503, noai), page("Flaky")],
        "/cut": [
            b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"
            + secret(1, [], tag("noai")).encode(),
            page("Cut"),
        ],
        "/stub": secret(
            "stub", head=tag("noai") + '<meta http-equiv="refresh" content="0;/moved">'
        ),
        "/reserved/a": secret("reserved"),
        "/signalled": secret("signalled"),
    }
    kept = {
        "/open": page("Open"),
        "/reserved/free": page("Free"),
        "/dead-end": page("Dead end", ["/unseen", "/listed", "/late"], head=tag("none")),
        "/first": page("First", ["/second"]),
    }
    others = {path: page(path) for path in ("/listed", "/unseen", "/late", "/moved")} | {
        "/": secret("hub", [*kept, *refused], tag("noai")),
        "/second": page("Second", ["/late"]),
        "/robots.txt": plain(ROBOTS),
        "/sitemap.xml": sitemap("/listed"),
        TDMREP: tdmrep(("/reserved/free", 0), ("/reserved/", 1)),
    }
    server, mannerly = serve(refused | kept | others), new_mannerly()
    result = mannerly.crawl("site", url=server.url, PURPOSE="ai-train")
    return SimpleNamespace(server=server, mannerly=mannerly, result=result, paths=server.paths)


def test_a_page_known_to_be_refused_is_not_fetched(training):
    assert training.paths[:3] == ["/robots.txt", TDMREP, "/"]
    assert training.paths.count(TDMREP) == 1
    assert not {"/reserved/a", "/signalled"} & set(training.paths)


def test_nothing_of_a_refused_page_is_anywhere_in_the_data_folder(training):
    result = training.result
    assert (result.code, result.run["skipped"]["usage"]) == (0, 5)
    assert files_with(SECRET, result.data) == []
    [record] = result.responses(f"{training.server.url}/header")
    assert "refuses ai-train" in record.warc_headers["Mannerly-Reason"]
    assert record.warc_headers["WARC-Truncated"]


def test_a_refused_start_page_still_leads_on_and_a_nofollow_page_does_not(training):
    assert set(training.result.rows_from(training.server)) == {
        *("/open", "/reserved/free", "/dead-end", "/first", "/second", "/late", "/listed"),
        *("/flaky", "/cut", "/moved"),
    }
    assert not {"/unseen", "/closed-off"} & set(training.paths)


def test_provenance_says_what_the_site_asked(training):
    said = usages(training.result, training.server)
    [file] = training.result.responses(training.server.url + TDMREP)
    assert said["/open"] == {
        "usage": {"search": True, "ai_input": None, "ai_train": None},
        "usage_directives": [],
        "training_crawlers_barred": ["CCBot", "GPTBot"],
        "tdmrep_record": file.id,
    }
    assert said["/reserved/free"]["usage"] == {"search": True, "ai_input": True, "ai_train": True}
    assert said["/dead-end"]["usage"]["search"] is False
    assert said["/dead-end"]["usage_directives"] == ["nofollow", "noindex"]
    assert said["/dead-end"]["training_crawlers_barred"] == []


@pytest.mark.slow
def test_reparse_gives_the_same_with_no_request_and_the_next_run_keeps_the_file(training):
    server, mannerly = training.server, training.mannerly
    command = ("reparse", "site", "-a", f"url={server.url}")
    assert mannerly.run(*command, PURPOSE="ai-train").run["skipped"] == {"nofollow": 1, "usage": 6}
    mannerly.run(*command, "-O", "again.jsonl")
    rows = [json.loads(line) for line in (mannerly.folder / "again.jsonl").read_text().splitlines()]
    again = {row["url"].removeprefix(server.url): row["provenance"] for row in rows}
    before = usages(training.result, server)
    assert {path: {k: again[path][k] for k in before["/open"]} for path in again} == before
    assert server.paths == training.paths

    second = mannerly.crawl("site", url=server.url, PURPOSE="ai-train")
    assert usages(second, server) == before
    assert server.paths.count(TDMREP) == 1
    assert [hit.headers["If-None-Match"] for hit in server.hits("/header")] == [None, None]
    assert files_with(SECRET, second.data) == []
    assert mannerly.run("verify").code == 0


@pytest.mark.slow
def test_a_tdmrep_that_cannot_be_used_costs_no_page(serve, mannerly):
    everything = tdmrep(("/", 1))
    forbids = plain("User-agent: *\nDisallow: /.well-known/\nDisallow: /hidden")
    only_hidden = plain("User-agent: *\nDisallow: /hidden")
    files = {
        "html": {TDMREP: page("Not found")},
        "broken": {TDMREP: plain('[{"location": "/", "tdm-')},
        "down": {TDMREP: error(503)},
        "silent": {TDMREP: b""},
        "huge": {TDMREP: tdmrep(*[("/", 1)] * 20_000)},
        "forbidden": {TDMREP: everything, "/robots.txt": forbids},
        "hidden": {TDMREP: redirect("/hidden"), "/hidden": everything, "/robots.txt": only_hidden},
        "moved": {TDMREP: redirect("/tdm.json"), "/tdm.json": tdmrep(("/a", 1))},
    }
    hosts = serve.hosts(**{name: hub(name, ["/a"]) | own for name, own in files.items()})
    result = mannerly.crawl("site", urls=hosts.urls, PURPOSE="ai-input", DOWNLOAD_DELAY=0.2)
    assert (result.code, result.pages) == (0, {"ok": 15, "skipped": 1})
    assert TDMREP not in hosts.forbidden.paths
    assert "/hidden" not in hosts.hidden.paths
    assert "/a" not in hosts.moved.paths
    assert min(gaps(hosts.moved.log)) >= 0.2 - TOLERANCE
    assert result.output.count("Could not read") == 3


@pytest.mark.slow
def test_with_no_purpose_all_is_kept_and_a_304_may_bring_a_refusal(serve, mannerly):
    first = Reply(page("Changing"), headers={"ETag": '"1"'})
    later = Reply("", 304, {"ETag": '"1"', "X-Robots-Tag": "noai"})
    server = serve({"/": page("Home", ["/p"], head=tag("noai")), "/p": [first, later]})
    for _ in range(2):
        result = mannerly.crawl("site", url=server.url)
    assert TDMREP not in server.paths
    assert [row["provenance"]["usage"]["ai_train"] for row in result.rows] == [False, False]
    again = mannerly.run("reparse", "site", "-a", f"url={server.url}", PURPOSE="ai-train")
    assert again.run["skipped"] == {"usage": 2}


@pytest.mark.slow
def test_reparse_does_not_bring_back_what_the_site_has_refused_since(serve, mannerly):
    server = serve(hub("Reserved", ["/later"]) | {TDMREP: tdmrep(("/later", 1))})
    assert mannerly.crawl("site", url=server.url).pages == {"ok": 2}
    refused = {"ok": 1, "skipped": 1}
    assert mannerly.crawl("site", url=server.url, PURPOSE="ai-train").pages == refused
    again = mannerly.run("reparse", "site", "-a", f"url={server.url}", PURPOSE="ai-train")
    assert again.pages == refused


DOWNLOADS = """
    import scrapy
    from scrapy.exceptions import IgnoreRequest

    class Own(scrapy.Spider):
        name = "own"

        async def start(self):
            for path in ("/", "/refused"):
                yield scrapy.Request(self.url + path)

        async def parse(self, response):
            try:
                request = scrapy.Request(self.url + "/file")
                file = (await self.crawler.engine.download_async(request)).text
            except IgnoreRequest as error:
                file = str(error)
            yield {"title": response.css("title::text").get(), "file": file}
"""


@pytest.mark.slow
def test_a_spider_of_your_own_never_sees_a_refused_page_or_download(serve, mannerly):
    file = Reply(SECRET, headers={"Content-Type": "text/plain", "tdm-reservation": "1"})
    server = serve({"/": page("Home"), "/refused": secret(1, head=tag("noai")), "/file": file})
    mannerly.spider(DOWNLOADS)
    result = mannerly.crawl("own", url=server.url, PURPOSE="ai-train")
    assert [(r["title"], r["file"]) for r in result.rows] == [
        ("Home", "usage: the page refuses ai-train")
    ]
    assert files_with(SECRET, result.data) == []


@pytest.mark.servers
def test_a_refusal_that_a_script_adds_takes_the_shell_and_its_data_with_it(serve, mannerly):
    script = """fetch("/api" + location.pathname).then(r => r.json()).then(data => {
        document.head.insertAdjacentHTML("beforeend", data.head);
        root.innerHTML = data.body;
    });"""

    def app(title):
        return f'<title>{title}</title><div id="root"></div><script src="/app.js"></script>'

    def data(head, body):
        headers = {"Content-Type": "application/json", "X-Robots-Tag": "noindex"}
        return Reply(json.dumps({"head": head, "body": body}), headers=headers)

    server = serve(
        {
            "/app.js": Reply(script, headers={"Content-Type": "text/javascript"}),
            "/": app(SECRET),
            "/api/": data(tag("noindex"), secret("drawn", ["/open", "/plain"])),
            "/open": app("Open"),
            "/api/open": data("", page("Willing")),
            "/plain": Reply(app(SECRET), headers={"X-Robots-Tag": "noindex"}),
        }
    )
    result = mannerly.crawl("site", url=server.url, render=1, PURPOSE="search")
    assert result.pages == {"ok": 1, "skipped": 2}
    assert "/api/plain" not in server.paths
    assert files_with(SECRET, result.data) == []
    assert [
        bool(result.responses(server.url + p)[0].payload) for p in ("/open", "/api/open", "/")
    ] == [True, True, False]
    again = mannerly.run("reparse", "site", "-a", f"url={server.url}", "-a", "render=1")
    assert again.pages == result.pages
    assert mannerly.run("verify").code == 0
