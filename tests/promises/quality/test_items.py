"""Every item is validated, kept once and given its receipt, whichever spider made it."""

import gzip
import hashlib
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.sites import Reply, hub, numbered, page, page_hits, plain, prose, redirect

PROVENANCE = {
    *("requested_url", "final_url", "canonical_url", "fetched_at", "status", "content_type"),
    *("robots_verdict", "robots_rule", "content_hash", "content_length", "usage"),
    *("warc_record", "robots_record", "source", "run", "user_agent", "schema", "extractor"),
}
ROBOTS = "User-agent: *\nAllow: /\n"
LANDED = page("Landed", head='<link rel="canonical" href="landed">').encode()
VARIANTS = ["/a?utm_source=mail", "/a?PHPSESSID=0a1b2c3d4e5f"]


def canonical(to):
    return f'<link rel="canonical" href="{to}">'


def stamped(hit):
    """One page at several addresses, never with quite the same text."""
    return page("Stamped", text=prose(hit.path))


def untexted(title):
    pictures = "".join(f'<img src="/{title}-{n}.jpg" width="640" height="480">' for n in range(9))
    return f"<!doctype html><html><head><title>{title}</title></head><body>{pictures}</body></html>"


class TestDocuments:
    @pytest.fixture(scope="class")
    @classmethod
    def hosts(cls, serve):
        receipts = {
            "/old": redirect("/landed"),
            "/by-header": Reply(page("By header"), headers={"Link": '</stated>; rel="canonical"'}),
            "/not-http": page("Not http", head=canonical("file:///srv/page.html")),
        }
        copies = {
            "/original": page("Original"),
            "/mirror": page("Original"),
            "/story": page("Story"),
            "/story/print": page("Story", head=canonical("/story")),
            "/false-claim": page("False claim", head=canonical("/story")),
        }
        galleries = {"/cats": untexted("cats"), "/dogs": untexted("dogs")}
        return serve.hosts(
            receipts=hub("Receipts", receipts)
            | receipts
            | {"/robots.txt": plain(ROBOTS)}
            | {"/landed": Reply(gzip.compress(LANDED), headers={"Content-Encoding": "gzip"})},
            variants={"/": page("Variants", links=["/a", "/a#part", *VARIANTS])}
            | dict.fromkeys(["/a", *VARIANTS], stamped),
            queries=hub("Queries", ["/a?id=1", "/a?id=2", "/b?q=x%26y&utm_medium=mail", "/A?id=1"]),
            slash=hub("Slash", ["/dir"]) | {"/dir": redirect("/dir/", 301), "/dir/": page("Dir")},
            copies=hub("Copies", copies) | copies,
            galleries=hub("Galleries", galleries) | galleries,
        )

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, hosts, new_mannerly):
        return new_mannerly().crawl("site", urls=hosts.urls)

    def test_a_document_is_the_main_text_with_its_title_and_language(self, hosts, result):
        row = result.rows_from(hosts.receipts)["/landed"]
        assert row["url"] == f"{hosts.receipts.url}/landed"
        assert (row["title"], row["language"]) == ("Landed", "en")
        assert prose("Landed") in row["text"]
        assert "village press" not in row["text"]

    def test_the_receipt_says_what_was_asked_and_what_came(self, hosts, result):
        url = hosts.receipts.url
        receipt = result.rows_from(hosts.receipts)["/landed"]["provenance"]
        expected = {
            "requested_url": f"{url}/old",
            "final_url": f"{url}/landed",
            "canonical_url": f"{url}/landed",
            "status": 200,
            "content_hash": f"sha256:{hashlib.sha256(LANDED).hexdigest()}",
            "content_length": len(LANDED),
            "robots_verdict": "allowed",
            "usage": {"search": None, "ai_input": None, "ai_train": None},
            "source": hosts.receipts.address,
            "run": result.run_id,
        }
        assert set(receipt) >= PROVENANCE
        assert {key: receipt[key] for key in expected} == expected
        assert receipt["content_type"].startswith("text/html")
        assert receipt["schema"]
        assert receipt["extractor"]

    def test_the_time_of_the_fetch_is_in_utc(self, hosts, result):
        receipt = result.rows_from(hosts.receipts)["/landed"]["provenance"]
        fetched = datetime.fromisoformat(receipt["fetched_at"])
        served = datetime.fromtimestamp(hosts.receipts.hits("/landed")[0].arrived, UTC)
        assert fetched.utcoffset() == timedelta(0)
        assert abs(fetched - served) < timedelta(seconds=30)

    def test_the_receipt_leads_to_the_archived_page_and_robots_txt(self, hosts, result):
        receipt = result.rows_from(hosts.receipts)["/landed"]["provenance"]
        payloads = {record.id: record.payload for record in result.warc}
        assert gzip.decompress(payloads[receipt["warc_record"]]) == LANDED
        assert payloads[receipt["robots_record"]] == ROBOTS.encode()

    def test_a_canonical_may_come_by_header_and_must_be_http(self, hosts, result):
        rows = result.rows_from(hosts.receipts)
        stated = {path: row["provenance"]["canonical_url"] for path, row in rows.items()}
        assert stated["/by-header"] == f"{hosts.receipts.url}/stated"
        assert (stated["/not-http"], stated["/"]) == (None, None)

    def test_spellings_of_one_url_give_one_document(self, hosts, result):
        assert [row["title"] for row in result.rows].count("Stamped") == 1

    def test_urls_that_differ_in_earnest_are_all_fetched_just_as_linked(self, hosts, result):
        linked = {"/", "/a?id=1", "/a?id=2", "/b?q=x%26y&utm_medium=mail", "/A?id=1"}
        assert {hit.path for hit in page_hits(hosts.queries)} == linked
        assert set(result.rows_from(hosts.queries)) == linked

    def test_a_redirect_is_no_duplicate_of_its_own_chain(self, hosts, result):
        assert set(result.rows_from(hosts.slash)) == {"/", "/dir/"}

    def test_copies_merge_but_a_canonical_with_other_text_does_not(self, hosts, result):
        titles = sorted(row["title"] for row in result.rows_from(hosts.copies).values())
        assert titles == ["Copies", "False claim", "Original", "Story"]
        assert result.pages["duplicate"] >= 2

    def test_empty_text_never_merges(self, hosts, result):
        assert set(result.rows_from(hosts.galleries)) == {"/", "/cats", "/dogs"}

    def test_published_items_lie_under_their_spider_source_and_day(self, hosts, result):
        stored = {item["provenance"]["final_url"] for item in result.items}
        assert stored >= {row["url"] for row in result.rows}
        for server in hosts:
            folder = result.data / "items" / "spider=site" / f"source={server.address}"
            assert list(folder.glob("date=????-??-??/*.jsonl.gz"))


KINDS = """
    import dataclasses
    import pydantic
    import scrapy

    @dataclasses.dataclass
    class AsDataclass:
        kind: str
        number: int

    class AsItem(scrapy.Item):
        kind = scrapy.Field()
        number = scrapy.Field()

    class AsModel(pydantic.BaseModel):
        kind: str
        number: int
        link: pydantic.HttpUrl = pydantic.HttpUrl("https://shop.example/a")

    class Kinds(scrapy.Spider):
        name = "kinds"
        start_urls = ["{url}/"]

        def parse(self, response):
            for number in range(20):
                yield dict(kind="dict", number=number)
            yield dict(kind="dict", number=0)
            for kind in (AsDataclass, AsItem, AsModel):
                yield kind(kind=kind.__name__, number=1)
            yield from response.follow_all(css="a")
"""


class TestAPlainSpider:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, serve):
        rules = {"/robots.txt": plain("User-agent: *\nDisallow: /p3\n")}
        return serve(hub("Plain", numbered(3)) | rules)

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, server, new_mannerly):
        mannerly = new_mannerly()
        mannerly.spider(KINDS.format(url=server.url))
        return mannerly.crawl("kinds")

    def test_every_dict_of_a_page_is_kept_even_a_repeat(self, result):
        dicts = [row for row in result.rows if row["kind"] == "dict"]
        by_page = Counter(row["provenance"]["final_url"] for row in dicts)
        assert list(by_page.values()) == [21, 21, 21]

    @pytest.mark.parametrize("kind", ["AsDataclass", "AsItem", "AsModel"])
    def test_other_kinds_of_item_are_kept_too(self, result, kind):
        assert [row["number"] for row in result.rows if row["kind"] == kind] == [1, 1, 1]

    def test_a_pydantic_url_is_written_as_text(self, result):
        links = {row["link"] for row in result.rows if row["kind"] == "AsModel"}
        assert links == {"https://shop.example/a"}

    def test_every_item_has_a_receipt_that_it_never_declared(self, result):
        urls = {record.id: record.url for record in result.warc}
        assert len(result.rows) == len(result.items) == result.run["items"] == 3 * 24
        for row in result.rows:
            assert set(row["provenance"]) >= PROVENANCE
            assert urls[row["provenance"]["warc_record"]] == row["provenance"]["final_url"]

    def test_it_is_as_good_a_guest_as_ours(self, server, result):
        assert "/p3" not in server.paths
        assert (result.code, result.pages) == (0, {"ok": 3, "disallowed": 1})


def test_a_spiders_own_pipelines_run_beside_ours(serve, mannerly):
    server = serve(hub("Piped", numbered(2)))
    mannerly.spider(f"""
        import scrapy
        from scrapy.exceptions import DropItem

        class Shout:
            def process_item(self, item):
                if item["title"].endswith("/p2"):
                    raise DropItem("not wanted")
                item["title"] = item["title"].upper()
                return item

        class Piped(scrapy.Spider):
            name = "piped"
            start_urls = ["{server.url}/"]
            custom_settings = {{"ITEM_PIPELINES": {{Shout: 300}}}}

            def parse(self, response):
                yield {{"title": response.css("h1::text").get()}}
                yield from response.follow_all(css="a")
    """)
    result = mannerly.crawl("piped")
    assert result.code == 0
    for rows in (result.rows, result.items):
        assert sorted(row["title"] for row in rows) == ["PIPED", "PIPED /P1"]
        assert all(set(row["provenance"]) >= PROVENANCE for row in rows)


def test_an_invalid_item_is_kept_aside_with_the_reason(serve, mannerly):
    server = serve(hub("Priced", numbered(3)))
    mannerly.spider(f"""
        import pydantic
        import scrapy

        class Offer(pydantic.BaseModel):
            price: int = pydantic.Field(gt=0)

        class Offers(scrapy.Spider):
            name = "offers"
            start_urls = ["{server.url}/"]

            def parse(self, response):
                offer = Offer(price=5)
                if response.url.endswith("/p2"):
                    # pydantic does not check an assignment, so the pipeline must.
                    offer.price = -1
                yield offer
                yield from response.follow_all(css="a")
    """)
    result = mannerly.crawl("offers")
    assert [row["price"] for row in result.rows] == [5, 5, 5]
    assert result.pages == {"ok": 3, "invalid": 1}
    [aside] = result.aside
    assert "price" in aside["invalid"]
    assert aside["item"]["price"] == -1
    assert aside["provenance"]["final_url"] == f"{server.url}/p2"
