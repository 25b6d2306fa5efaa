"""Pins the private parts of Scrapy that crawler/frontier/engine_hooks.py relies on."""

import pytest

from tests.sites import hub

SPIDER = """
    import asyncio
    import scrapy
    from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

    class RustPanic(BaseException):
        pass

    class Slow:
        def __init__(self, crawler):
            self.crawler = crawler

        @classmethod
        def from_crawler(cls, crawler):
            return cls(crawler)

        async def process_item(self, item):
            if item["name"] == "pipeline":
                raise RustPanic("in the pipeline")
            # Together, the items of one page outlast a commit.
            await asyncio.sleep(0.4)
            if item["name"] == "awaiting":
                request = scrapy.Request(self.crawler.spider.site + "/for-pipeline")
                item["status"] = (await self.crawler.engine.download_async(request)).status
            return item | {"piped": True}

    class Mine(scrapy.Spider):
        name = "mine"
        custom_settings = {"ITEM_PIPELINES": {Slow: 100}}

        async def start(self):
            for name in self.callbacks.split():
                yield scrapy.Request(f"{self.site}/{name}", getattr(self, name))
            await asyncio.sleep(0.3)
            yield scrapy.Request(f"{self.site}/late", self.late)

        async def slow(self, response):
            for number in range(3):
                await asyncio.sleep(0.1)
                yield {"name": f"slow {number}"}

        async def awaiting(self, response):
            request = scrapy.Request(f"{self.site}/for-callback")
            other = await self.crawler.engine.download_async(request)
            return [{"name": "awaiting", "other": other.url}]

        def late(self, response):
            cookies = self.crawler.get_downloader_middleware(CookiesMiddleware)
            return {"name": "late", "finds_jars": hasattr(cookies, "jars")}

        def callback(self, response):
            raise RustPanic("in the callback")

        async def coroutine(self, response):
            await asyncio.sleep(0)
            raise RustPanic("in the coroutine")

        def generator(self, response):
            yield from ()
            raise RustPanic("in the generator")

        async def async_generator(self, response):
            yield None
            raise RustPanic("in the async_generator")

        def pipeline(self, response):
            yield {"name": "pipeline"}
"""
PANICS = ["callback", "coroutine", "generator", "async_generator", "pipeline"]
CALLBACKS = ["slow", "awaiting", *PANICS]


@pytest.fixture(scope="module")
def site(serve):
    paths = [f"/{name}" for name in (*CALLBACKS, "late", "for-callback", "for-pipeline")]
    return serve(hub("Engine", paths))


@pytest.fixture(scope="module")
def result(site, new_mannerly):
    mannerly = new_mannerly()
    mannerly.spider(SPIDER)
    return mannerly.crawl("mine", site=site.url, callbacks=" ".join(CALLBACKS), timeout=60)


@pytest.fixture(scope="module")
def rows(result):
    return {row["name"]: row for row in result.rows + result.held}


def test_a_page_is_committed_only_after_its_async_callback_and_slow_pipeline(site, rows):
    for name in ("slow 0", "slow 1", "slow 2"):
        assert rows[name]["piped"]
        assert rows[name]["provenance"]["final_url"] == f"{site.url}/slow"


def test_callbacks_and_pipelines_can_await_downloads_and_keep_their_own_page(site, rows):
    row = rows["awaiting"]
    assert (row["other"], row["status"]) == (f"{site.url}/for-callback", 200)
    assert row["provenance"]["final_url"] == f"{site.url}/awaiting"


def test_the_run_waits_for_all_that_start_has_to_give(rows):
    assert "late" in rows


def test_a_spider_finds_the_cookie_jars_by_scrapys_class(rows):
    assert rows["late"]["finds_jars"]


@pytest.mark.parametrize("where", PANICS)
def test_a_base_exception_costs_its_page_and_is_named(result, site, where):
    (problem,) = (p for p in result.run["problems"] if p["example"] == f"{site.url}/{where}")
    assert problem["outcome"] == "invalid"
    assert f"RustPanic: in the {where}" in problem["reason"]


def test_the_run_ends_with_every_page_accounted_for(result):
    assert (result.code, result.pages) == (3, {"ok": 3, "invalid": len(PANICS)})
