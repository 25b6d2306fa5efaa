"""The dataset stays right when a later night, a resume or a reparse sees things differently."""

import json
import time

import pytest

from tests.harness import wait_until
from tests.sites import Reply, error, hub, page, plain, redirect

pytestmark = pytest.mark.slow

DICTS = """
    import scrapy

    class Dicts(scrapy.Spider):
        name = "dicts"

        async def start(self):
            yield scrapy.Request(self.url)

        def parse(self, response):
            title = response.css("title::text").get()
            yield {"title": title}
            if title == "Raises":
                raise ValueError(title)
            yield from response.follow_all(css="a")
"""


def sitemap(origin, paths):
    entries = "".join(f"<url><loc>{origin}{path}</loc></url>" for path in paths)
    return Reply(f"<urlset>{entries}</urlset>", headers={"Content-Type": "application/xml"})


def exported(mannerly, spider, *options):
    assert mannerly.run("export", spider, "-O", "export.jsonl", *options).code == 0
    lines = (mannerly.folder / "export.jsonl").read_text("utf-8").splitlines()
    return sorted(json.loads(line)["title"] for line in lines)


def test_state_that_a_half_run_callback_left_loses_no_item(serve, mannerly):
    server = serve({"/": page("Rows")})
    mannerly.spider("""
        import asyncio, pathlib, scrapy

        class Rows(scrapy.Spider):
            name = "rows"

            async def start(self):
                yield scrapy.Request(self.url)

            async def parse(self, response):
                seen = self.state.setdefault("seen", set())
                for number in set(range(30)) - seen:
                    seen.add(number)
                    yield {"number": number}
                    await asyncio.sleep(0.1)
                    if len(seen) == 20:
                        pathlib.Path("halfway").touch()
    """)
    first = mannerly.start("rows", url=server.url)
    wait_until((mannerly.folder / "halfway").exists)
    first.kill()
    assert len(mannerly.crawl("rows", url=server.url).rows) == 30


def test_default_credentials_do_not_follow_a_redirect_to_another_host(serve, mannerly):
    other = serve({"/there": page("There")}, address="127.0.0.2")
    server = serve({"/": redirect(f"{other.url}/there")})
    mannerly.spider(DICTS)
    headers = '{"Authorization": "Bearer hunter2", "X-Api-Key": "hunter2"}'
    mannerly.crawl(
        "dicts", url=server.url, DEFAULT_REQUEST_HEADERS=headers, ALLOWED_NETWORKS="127.0.0.2/32"
    )
    assert "hunter2" in str(server.hits("/")[0].headers)
    assert other.paths == ["/robots.txt", "/there"]
    assert not any("hunter2" in str(hit.headers) for hit in other.log)


def test_a_folder_that_answers_late_still_gets_its_pages_from_the_sitemap(serve, mannerly):
    pages = {"/a/": page("A"), "/b/": [error(500), page("B")], "/b/1": page("Only listed")}
    server = serve(pages | {"/sitemap.xml": lambda hit: sitemap(server.url, ["/b/1"])})
    result = mannerly.crawl(
        "site", urls=[f"{server.url}/a/", f"{server.url}/b/"], RETRY_BACKOFF_BASE=1
    )
    assert set(result.rows_from(server)) == {"/a/", "/b/", "/b/1"}


def test_a_page_that_always_asks_for_a_long_wait_does_not_hold_up_the_rest(serve, mannerly):
    paths = ["/stuck", "/1", "/2"]
    server = serve(hub("Hub", paths) | {"/stuck": Reply("", 503, {"Retry-After": "3"})})
    mannerly.spider(DICTS)
    settings = {"url": server.url, "RETRY_MAX_ELAPSED": 1, "RETRY_TIMES": 1}
    assert mannerly.crawl("dicts", **settings).code == 4
    time.sleep(3)
    result = mannerly.crawl("dicts", **settings)
    assert (result.code, result.pages) == (0, {"ok": 3, "failed": 1})


def test_reparse_gives_each_of_several_equal_requests_its_own_answer(serve, mannerly):
    server = serve({"/next": [page("One"), page("Two"), page("Last")]})
    mannerly.spider("""
        import scrapy

        class Session(scrapy.Spider):
            name = "session"

            async def start(self):
                yield scrapy.Request(self.url)

            def parse(self, response):
                yield {"title": (title := response.css("title::text").get())}
                if title != "Last":
                    yield scrapy.Request(self.url, dont_filter=True)
    """)
    mannerly.crawl("session", url=f"{server.url}/next")
    assert mannerly.run("reparse", "session", "-a", f"url={server.url}/next").run["items"] == 3


def test_a_callback_that_is_cancelled_or_exits_costs_its_own_page(serve, mannerly):
    server = serve(hub("Hub", ["/cancel", "/exit"]))
    mannerly.spider("""
        import asyncio, sys, scrapy

        class Stops(scrapy.Spider):
            name = "stops"

            async def start(self):
                yield scrapy.Request(self.url + "/cancel")
                yield scrapy.Request(self.url + "/exit", self.leave)

            def leave(self, response):
                sys.exit(0)

            async def parse(self, response):
                raise asyncio.CancelledError
    """)
    result = mannerly.crawl("stops", url=server.url)
    assert (result.code, result.pages) == (3, {"invalid": 2})


def test_the_pages_of_a_sitemap_that_is_refused_one_night_are_not_removed(serve, mannerly):
    pages = {"/": page("Home"), "/listed": page("Listed")}
    pages["/robots.txt"] = lambda hit: plain(f"Sitemap: {server.url}/map.xml\n")
    pages["/map.xml"] = [lambda hit: sitemap(server.url, ["/listed"]), error(403)]
    server = serve(pages)
    for _ in range(2):
        mannerly.crawl("site", url=server.url)
    assert exported(mannerly, "site") == ["Home", "Listed"]


def test_an_invalid_page_that_still_gives_items_replaces_its_old_ones(serve, mannerly):
    server = serve({"/": page("Home", ["/p"]), "/p": [page("Before"), page("Raises")]})
    mannerly.spider(DICTS)
    for _ in range(2):
        mannerly.crawl("dicts", url=server.url)
    assert exported(mannerly, "dicts") == ["Home", "Raises"]


def test_a_page_that_comes_to_refuse_our_purpose_leaves_the_dataset(serve, mannerly):
    refusing = Reply(page("Refusing"), headers={"X-Robots-Tag": "noai"})
    server = serve({"/": page("Home", ["/p"]), "/p": [page("Willing"), refusing]})
    for _ in range(2):
        result = mannerly.crawl("site", url=server.url, PURPOSE="ai-train")
    assert exported(mannerly, "site", "--purpose", "ai-train") == ["Home"]
    assert not any(b"Refusing" in record.payload for record in result.warc)
