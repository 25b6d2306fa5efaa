"""Rendering without its extra, or asked for wrongly: one clear line, and nothing else changes."""

from tests.sites import hub, page

WITHOUT_THE_EXTRA = """
    import sys

    import scrapy

    sys.modules["scrapy_playwright"] = sys.modules["playwright"] = None

    class Shop(scrapy.Spider):
        name = "shop"

        async def start(self):
            yield scrapy.Request(self.url + "/")
            yield scrapy.Request(self.url + "/app", meta={"render": True})

        def parse(self, response):
            yield {"title": response.css("h1::text").get()}
"""


def test_a_spider_that_renders_without_the_extra_is_told_what_to_install(serve, mannerly):
    server = serve(hub("No extra", ["/app"]))
    mannerly.spider(WITHOUT_THE_EXTRA)
    result = mannerly.crawl("shop", url=server.url, render=1)
    assert result.code == 2
    [line] = result.stderr.splitlines()
    assert "pip install 'playwright" in line
    assert server.log == []


def test_one_request_that_renders_without_the_extra_fails_alone(serve, mannerly):
    server = serve(hub("One request", ["/app"]))
    mannerly.spider(WITHOUT_THE_EXTRA)
    result = mannerly.crawl("shop", url=server.url, render=0)
    assert result.pages == {"ok": 1, "failed": 1}
    assert "pip install 'playwright" in result.stderr
    assert [row["provenance"]["rendered"] for row in result.rows] == [False]


def test_a_render_argument_that_is_neither_yes_nor_no_is_refused(serve, mannerly):
    result = mannerly.crawl("site", url=serve({}).url, render="maybe")
    assert result.code == 2
    assert "-a render='maybe' should be 1 or 0" in result.stderr


def test_scrapy_playwrights_handlers_leave_other_requests_to_ours(serve, mannerly):
    handlers = '{"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"}'
    server = serve({"/": page("Plain")})
    result = mannerly.crawl("site", url=server.url, DOWNLOAD_HANDLERS=handlers)
    assert (result.code, [row["provenance"]["rendered"] for row in result.rows]) == (0, [False])
