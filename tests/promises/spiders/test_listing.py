"""Declared spiders read lists and sitemaps, and are loud about what they cannot read."""

from types import SimpleNamespace

import pytest

from tests.sites import Reply, error, page, plain

SPIDER = """
    from crawler import Key, ListingSpider, Money, Record, SitemapSpider, Url, css

    class Tool(Record):
        sku: Key[str] = css(".sku")
        price: Money | None = css(".price", ".cost")
        link: Url | None = css("a.more")
        shelf: str | None = css(".shelf")

    class Rows(ListingSpider):
        name = "rows"
        start_urls = {urls}
        next_page = "a.next"
        rows = ".tool"
        record = Tool

        def parse_row(self, response, row):
            if row.css(".trap"):
                raise KeyError("trap")
            if href := row.css("a.detail::attr(href)").get():
                yield self.detail_request(response.urljoin(href), shelf="top")
            else:
                yield from super().parse_row(response, row)

    class Mapped(SitemapSpider):
        name = "mapped"
        start_urls = {urls}
        detail_urls = "/tool/"
        record = Tool
"""


def tool(sku, price="£1.00", more=""):
    return f'<div class="tool"><b class="sku">{sku}</b><i class="price">{price}</i>{more}</div>'


def shelf(title, *tools, then=None):
    onward = f'<a class="next" href="{then}">Next</a>' if then else ""
    return page(title, extra="".join(tools) + onward)


def crawl(mannerly, name, hosts):
    mannerly.spider(SPIDER.format(urls=hosts.urls))
    result = mannerly.crawl(name, RETRY_TIMES=1)
    return SimpleNamespace(
        result=result,
        hosts=hosts,
        rows=lambda host: {
            row["sku"]: row
            for row in result.rows
            if row["provenance"]["source"] == hosts[host].address
        },
        failed=lambda host: " ".join(
            gate["message"]
            for gate in result.run["gates"]
            if gate["source"] == hosts[host].address and not gate["passed"]
        ),
    )


@pytest.fixture(scope="module")
def lists(serve, new_mannerly):
    hosts = serve.hosts(
        good={
            "/": shelf(
                "One",
                tool("a", "1.299,00 €", '<a class="more" href="x/a">More</a>'),
                tool("b", "Call for price"),
                tool("?", more='<a class="detail" href="/c">See</a>'),
                then="/2",
            ),
            "/c": shelf("C", '<b class="sku">c</b> <p class="cost">£3.50</p>'),
            "/2": shelf("Two", tool("a", "1.299,00 €"), tool("d"), then="/"),
        },
        dollars={"/": shelf("Dollars", tool("a", "$5"), tool("b"))},
        redesigned={"/": shelf("New look")},
        broken={"/": shelf("Broken", tool("a"), then="/2"), "/2": error(500)},
        ended={"/": shelf("Ended", tool("a"), then="/2")},
        closed={
            "/robots.txt": plain("User-agent: *\nDisallow: /2"),
            "/": shelf("Closed", tool("a"), then="/2"),
        },
        raising={
            "/": shelf("Trap", tool("a", more='<u class="trap"></u>'), tool("b"), then="/2"),
            "/2": shelf("After", tool("c")),
        },
    )
    return crawl(new_mannerly(), "rows", hosts)


def test_a_circular_list_is_read_once_and_its_key_merges_repeats(lists):
    good = lists.hosts.good
    skus = [r["sku"] for r in lists.result.rows if r["provenance"]["source"] == good.address]
    assert sorted(skus) == ["a", "b", "c", "d"]
    assert len(good.hits("/2")) == 1


def test_a_price_is_exact_or_absent_and_never_zero(lists):
    rows = lists.rows("good")
    assert rows["a"]["price"] == {"amount": "1299.00", "currency": "EUR"}
    assert rows["b"]["price"] is None


def test_a_step_can_join_a_row_with_its_detail_page(lists):
    row = lists.rows("good")["c"]
    assert (row["shelf"], row["price"]["amount"]) == ("top", "3.50")


def test_a_refusal_names_the_url_the_field_the_selector_and_the_text(lists):
    assert f"{lists.hosts.dollars.url}/: price: css('.price') gave '$5'" in str(
        [problem["reason"] for problem in lists.result.run["problems"]]
    ).replace("\\'", "'")
    assert "a" not in lists.rows("dollars")


def test_a_first_page_that_matches_nothing_fails_its_source(lists):
    assert lists.result.code == 3
    assert lists.failed("redesigned")
    assert "rows = '.tool' matched nothing" in lists.result.output


def test_a_lost_page_of_the_list_fails_its_source(lists):
    assert "paging stopped" in lists.failed("broken")
    assert not lists.rows("broken")


@pytest.mark.parametrize("host", ["ended", "closed"])
def test_a_next_page_that_is_gone_or_disallowed_just_ends_the_list(lists, host):
    assert list(lists.rows(host)) == ["a"]


def test_a_row_that_raises_costs_no_other_row_or_page(lists):
    assert sorted(lists.rows("raising")) == ["b", "c"]
    assert "KeyError" in lists.result.output


@pytest.mark.slow
def test_a_sitemap_spider_takes_matching_urls_and_fails_when_it_gets_none(serve, mannerly):
    def sitemap(*paths):
        def answer(hit):
            urls = "".join(f"<url><loc>http://{hit.headers['Host']}{p}</loc></url>" for p in paths)
            return Reply(f"<urlset>{urls}</urlset>", headers={"Content-Type": "text/xml"})

        return answer

    hosts = serve.hosts(
        good={
            "/sitemap.xml": sitemap("/tool/a", "/about"),
            "/tool/a": shelf("A", tool("a")),
        },
        moved={"/": page("Moved"), "/sitemap.xml": sitemap("/item/a")},
        down={
            "/": page("Down"),
            "/robots.txt": plain("Sitemap: /map.xml"),
            "/map.xml": error(500),
        },
    )
    done = crawl(mannerly, "mapped", hosts)
    assert list(done.rows("good")) == ["a"]
    assert "/about" not in hosts.good.paths
    assert "gave no item" in done.failed("moved")
    assert "could not be read" in done.failed("down")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "arguments", "words"),
    [
        ("next_page =", "nextpage =", {}, "did you mean next_page?"),
        ('".tool"', '".tool["', {}, "rows"),
        ('css(".sku")', 'css(".sku[")', {}, "mine.py line 4"),
        ("", "", {"max_page": 3}, "did you mean max_pages?"),
    ],
)
def test_a_mistake_is_one_line_and_costs_no_request(serve, mannerly, old, new, arguments, words):
    site = serve({})
    mannerly.spider(SPIDER.format(urls=[site.url]).replace(old, new))
    result = mannerly.crawl("rows", **arguments)
    assert (result.code, site.log) == (2, [])
    assert words in result.stderr
    assert "Traceback" not in result.stderr
