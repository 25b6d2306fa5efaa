"""Every kind of spider reads imported pages, and an import never passes for a newer crawl."""

import pytest

from tests import warcs
from tests.promises.provenance.old_site import (
    FORM,
    KEY,
    ROBOTS,
    SITE,
    TEXT,
    at,
    first_file,
    titles,
    verified,
)
from tests.shops import prices, product, rows_of
from tests.sites import hub, page
from tests.warcs import (
    exchange,
    imported,
    reparsed,
    response,
    write,
)

ASKING = f"""
    import scrapy

    class Asking(scrapy.Spider):
        name = "asking"

        async def start(self):
            for word in ("ash", "elm", "oak"):
                yield scrapy.FormRequest("{SITE}/search", formdata={{"q": word}})
            yield scrapy.Request("{SITE}/bearer")
            yield scrapy.Request("{SITE}/api?api_key={KEY}")

        def parse(self, response):
            yield {{"sent": response.request.body.decode(), "got": response.text[:16]}}
"""


@pytest.mark.slow
def test_a_plain_spider_gets_each_post_and_only_the_named_job_gets_what_is_private(mannerly):
    mannerly.spider(ASKING)
    file = write(mannerly.folder / "first.warc.gz", first_file())
    assert "--for SPIDER" in mannerly.run("import", file).stdout
    assert imported(mannerly, file, "--for", "asking", "-a", "user=ann")["private"] == 0
    others = reparsed(mannerly, "asking", "user=bob").rows
    assert {row["sent"]: row["got"] for row in others} == {
        f"q={w}": f'{{"found": "{w}"}}' for w in ("ash", "elm")
    }
    assert {
        (row["provenance"]["robots_verdict"], row["provenance"]["robots_record"]) for row in others
    } == {(None, None)}
    assert len(reparsed(mannerly, "asking", "user=ann").rows) == 4
    assert verified(mannerly)[1:] == (0, {})


BOOKS = """
    from crawler import ListingSpider, Record, css

    class Tool(Record):
        name: str = css("h1")

    class Tools(ListingSpider):
        name = "tools"
        start_urls = ["https://shop.test/"]
        detail_links = "nav a"
        record = Tool
"""


@pytest.mark.slow
def test_products_a_declared_spider_and_broad_need_no_earlier_crawl(mannerly):
    records = exchange("https://shop.test/", page("Shop", ["/t1", "/t2"]))
    for number in (1, 2):
        records += exchange(f"https://shop.test/t{number}", product(number, f"{number}.50"))
    # One that is years away says nothing of that day.
    records += exchange(
        "https://shop.test/robots.txt", ROBOTS, headers=TEXT, at="2023-01-01T00:00:00Z"
    )
    url = "url=https://shop.test/"
    imported(mannerly, write(mannerly.folder / "a.warc.gz", records), "--for", "broad", "-a", url)
    rows = reparsed(mannerly, "products", url).rows
    assert prices(rows) == {"T1": "1.50", "T2": "2.50"}
    assert [row["provenance"]["robots_verdict"] for row in rows] == [None, None]
    mannerly.spider(BOOKS)
    assert sorted(row["name"] for row in reparsed(mannerly, "tools").rows) == ["Tool 1", "Tool 2"]
    assert titles(reparsed(mannerly, "broad", url)) == ["Shop", "Tool 1", "Tool 2"]


@pytest.mark.slow
def test_reparse_reads_the_imported_pages_in_its_scope_that_nothing_links_to(mannerly):
    names = ("docs/a", "docs/deep/b", "docs/denied", "docs/closed", "blog/c")
    records = [response(at(name), page(name)) for name in names]
    records += exchange(at("docs/search"), page("Found"), sent=FORM, posted="q=ash")
    records += [response(at("docs/cut"), page("cut")[:400], fields={"WARC-Truncated": "length"})]
    records += [response(at("docs/logo.png"), b"\x89PNG", headers={"Content-Type": "image/png"})]
    records += [response(at("robots.txt"), "User-agent: *\nDisallow: /docs/closed", headers=TEXT)]
    imported(mannerly, write(mannerly.folder / "a.warc.gz", records))
    result = reparsed(mannerly, "site", f"url={at('docs/')}", "deny=denied")
    assert (result.code, titles(result)) == (0, ["docs/a", "docs/deep/b"])
    assert result.pages == {"ok": 2, "disallowed": 1, "skipped": 4}


@pytest.mark.slow
def test_an_old_capture_never_passes_for_newer_than_a_crawl(mannerly, serve):
    site = serve(hub("Live", ["/a", "/b"]))
    mannerly.crawl("site", url=site.url)
    now = warcs.now()
    records = [
        response(f"{site.url}/a", page("Old")),
        response(f"{site.url}/b", page("New"), at=now),
    ]
    records.append(response(f"{site.url}/", page("Yet to come"), at="2999-01-01T00:00:00Z"))
    told = imported(mannerly, write(mannerly.folder / "a.warc.gz", records), code=3)
    assert told["records"] == {"imported": 2, "unusable": 1}
    assert titles(reparsed(mannerly, "site", f"url={site.url}")) == ["Live", "Live /a", "New"]
    # Nor does an import answer for the site in a crawl.
    crawled = mannerly.crawl("site", url=site.url, HTTPCACHE_ENABLED=True)
    assert {row["title"]: row["provenance"]["imported"] for row in crawled.rows} == {
        "Live": False,
        "Live /a": False,
        "Live /b": False,
    }


@pytest.mark.slow
def test_nor_does_it_replace_an_item_whose_response_is_another_jobs(mannerly, serve):
    site = serve({"/": page("Today")})
    mannerly.crawl("site", url=site.url.replace("//", "//ann:plum-tree@"))
    imported(
        mannerly, write(mannerly.folder / "a.warc.gz", [response(f"{site.url}/", page("Old"))])
    )
    assert "the imported copy is older" in reparsed(mannerly, "site", f"url={site.url}").output
    assert [row["title"] for row in rows_of(mannerly, "export", "site")] == ["Today"]
