"""A source that cannot pass is left alone, and one that still can is not."""

import pytest

from tests.sites import error, numbered, page, page_hits

SPIDER = """
    import scrapy

    class Walk(scrapy.Spider):
        name = "walk"

        async def start(self):
            for url in open(self.urls).read().split():
                yield scrapy.Request(url)

        def parse(self, response):
            if "broken" in response.url:
                raise ValueError("no such selector")
            yield {"title": response.css("h1::text").get()}
            for link in response.css("nav a::attr(href)").getall():
                yield response.follow(link, priority=int("/members/" in link))
"""


def closing(paths, **others):
    return {"/": page("front", links=[*paths, *others])} | dict.fromkeys(paths, error(403)) | others


def hub_with_a_closed_section():
    """The closed pages come first, while little is known of the rest."""
    members = [f"/members{path}" for path in numbered(70)]
    shelves = {f"/shelf/{n}": [f"/book/{n}-{m}" for m in range(10)] for n in range(25)}
    pages = {shelf: page(shelf, links=books) for shelf, books in shelves.items()}
    books = {book: page(book) for books in shelves.values() for book in books}
    return closing(members, **pages) | books


@pytest.fixture(scope="module")
def night(serve, new_mannerly):
    broken = [f"/broken{path}" for path in numbered(300)]
    hosts = serve.hosts(
        blocking=closing(numbered(300)),
        broken={"/": page("front", links=broken)} | {path: page(path) for path in broken},
        section=hub_with_a_closed_section(),
    )
    mannerly = new_mannerly()
    mannerly.spider(SPIDER)
    return hosts, mannerly.crawl("walk", urls=hosts.urls, MIN_SUCCESS_RATE=0.75)


@pytest.mark.parametrize("name", ["blocking", "broken"])
def test_a_source_that_cannot_pass_gets_no_more_requests(night, name):
    hosts, _ = night
    assert 75 < len(page_hits(hosts[name])) < 250


def test_its_remaining_urls_get_an_outcome_and_the_summary_says_why(night):
    _, result = night
    assert result.code == 3
    assert "pending" not in result.pages
    assert sum(result.pages.values()) == 301 + 301 + 346
    assert set(result.run["left_alone"]) == {"127.0.0.2", "127.0.0.3"}
    assert "127.0.0.2 was left alone after" in result.stderr
    assert "STOP_EARLY=0" in result.stderr


def test_a_source_with_a_closed_section_is_crawled_in_full_and_passes(night):
    hosts, result = night
    assert len(page_hits(hosts.section)) == 346
    assert len(result.rows) == 276


@pytest.mark.slow
def test_with_stop_early_off_every_url_is_tried(serve, mannerly):
    site = serve(closing(numbered(200)))
    mannerly.spider(SPIDER)
    result = mannerly.crawl("walk", urls=[f"{site.url}/"], STOP_EARLY=False)
    assert result.pages == {"ok": 1, "refused": 200}
