"""Logins, paywalls, the deny list and masking, in real crawls."""

import json
from types import SimpleNamespace

import pytest

from crawler.demo.server import Reply
from tests.sites import error, hub, numbered, page, plain, prose, redirect

FORM = '<form method="post"><input name="user"><input type="password" name="pw"></form>'
LOGIN = page("Log in", text="Members only.", extra=FORM)
PAID = (
    '<script type="application/ld+json">{"@type": "Article", "isAccessibleForFree": false}</script>'
)
CONTACT = "Write to ann@example.com, call +1 415 555 0132, or ping 192.0.2.7 with version 1.2.3.4."


@pytest.fixture(scope="module")
def crawl(serve, new_mannerly):
    pages = {}
    server, mannerly = serve(pages), new_mannerly()

    def at(host, path="/"):
        return server.url.replace("127.0.0.1", f"{host}.localhost") + path

    docs = {
        "/docs/paid": page("Paid", ["/docs/free"], head=PAID),
        "/docs/wall": LOGIN,
        "/docs/members": redirect("/docs/door?next=/docs/members"),
        "/docs/staff": redirect("/login"),
        "/docs/private": error(401),
        "/docs/boxed": page("Boxed").replace("<header>", f"<header>{FORM}"),
        "/docs/contact": page("Ask ann@example.com", text=f"{prose(1)} {CONTACT}"),
    }
    pages |= docs | {
        "/docs/": page("Docs", list(docs)),
        "/docs/free": page("Free"),
        "/docs/door?next=/docs/members": LOGIN,
        "/robots.txt": plain(f"Sitemap: {at('maps.ads', '/map.xml')}"),
        "moved.localhost/": redirect(at("www.ads")),
        "parked.localhost/robots.txt": redirect(at("ads", "/robots.txt")),
    }
    (mannerly.folder / "deny.txt").write_text("# ours\n0.0.0.0 ads.localhost\n")
    result = mannerly.crawl(
        "site",
        urls=[f"{server.url}/docs/", *map(at, ("a.b.ads", "bücher", "moved", "parked"))],
        DENY_DOMAINS="*.BÜCHER.localhost, other.example",
        DENY_DOMAINS_FILE="deny.txt",
        MASK="email,phone,ip",
        ALLOWED_NETWORKS="127.0.0.0/8",
    )
    return SimpleNamespace(server=server, mannerly=mannerly, result=result)


def test_walled_pages_are_skipped_with_their_reason(crawl):
    result = crawl.result
    kept = {"/docs/", "/docs/free", "/docs/boxed", "/docs/contact"}
    assert set(result.rows_from(crawl.server)) == kept
    assert result.run["skipped"] == {"login": 3, "paywall": 1, "denied": 4}
    assert result.pages["refused"] == 1


def test_nothing_is_asked_of_a_denied_domain_and_it_fails_no_gate(crawl):
    assert {hit.host for hit in crawl.server.log} == {
        "127.0.0.1",
        "moved.localhost",
        "parked.localhost",
    }
    assert crawl.result.code == 0


def test_a_document_is_masked_but_not_its_url_and_it_still_verifies(crawl):
    row = crawl.result.rows_from(crawl.server)["/docs/contact"]
    assert row["text"].endswith(
        "Write to [email], call [phone], or ping [ip] with version 1.2.3.4."
    )
    assert (row["title"], row["url"]) == ("Ask [email]", f"{crawl.server.url}/docs/contact")
    assert crawl.mannerly.run("verify").code == 0


@pytest.mark.slow
def test_a_site_that_goes_behind_a_login_fails_and_one_that_we_deny_does_not(serve, mannerly):
    closing, paths = hub("Closing", numbered(20)), numbered(20)
    hosts = serve.hosts(closing=closing, denied=hub("Denied", paths), other=hub("Other"))
    assert mannerly.crawl("site", urls=hosts.urls).code == 0
    assert mannerly.crawl("site", urls=hosts.urls, DENY_DOMAINS="127.0.0.3").code == 0

    closing |= {path: redirect("/login") for path in paths} | {"/login": LOGIN}
    for expected in ("items fell from 21 to 1", "for login"):
        result = mannerly.crawl("site", urls=hosts.urls)
        failed = [gate for gate in result.run["gates"] if gate["source"] and not gate["passed"]]
        assert (result.code, {gate["source"] for gate in failed}) == (3, {"127.0.0.2"})
        assert expected in failed[0]["message"]
        closing["/"] = redirect("/login")


MAPPED = """
    from crawler import Record, SitemapSpider, css

    class Title(Record):
        title: str = css("h1")

    class Mapped(SitemapSpider):
        name = "mapped"
        start_urls = {urls}
        record = Title
"""


@pytest.mark.slow
def test_a_denied_source_that_begins_at_a_sitemap_fails_no_gate(serve, mannerly):
    def mapped(name):
        return {
            "/sitemap.txt": lambda hit: plain(f"http://{hit.headers['Host']}/\n"),
            "/": page(name),
        }

    hosts = serve.hosts(denied=mapped("Denied"), other=mapped("Other"))
    mannerly.spider(MAPPED.format(urls=[f"{url}sitemap.txt" for url in hosts.urls]))
    assert mannerly.crawl("mapped").pages == {"ok": 2}
    result = mannerly.crawl("mapped", DENY_DOMAINS="127.0.0.2")
    assert (result.code, result.pages) == (0, {"ok": 1})


@pytest.mark.slow
def test_a_setting_keeps_walled_pages(serve, mannerly):
    server = serve({"/": page("Paid", ["/login"], head=PAID), "/login": LOGIN})
    assert mannerly.crawl("site", url=server.url, SKIP_WALLED_PAGES=0).pages == {"ok": 2}


STAFF = """
    import scrapy
    from scrapy.exceptions import IgnoreRequest
    from crawler import Key, Record, css
    from crawler.extract.records import read_record
    from crawler.extract.values.site_conventions import Site

    class Person(Record):
        mail: Key[str] = css("b")
        age: int = css("i")

    class Staff(scrapy.Spider):
        name = "staff"

        async def start(self):
            yield scrapy.Request(self.url)

        def parse(self, response):
            yield scrapy.Request(response.url, self.inside, method="POST", body="pw=word")

        async def inside(self, response):
            for row in response.css("li"):
                yield {"contact": row.css("b::text").get()}
                yield read_record(Person, row, Site(response.url))
            try:
                await self.crawler.engine.download_async(scrapy.Request(self.picture))
            except IgnoreRequest as error:
                yield {"picture": str(error)}
"""


@pytest.mark.slow
def test_a_spider_of_your_own_logs_in_and_its_items_stay_apart_when_masked(serve, mannerly):
    people = {"ann@example.com": 30, "bob@example.com": 40, "cy@example.com": "ask dee@example.com"}
    rows = "".join(f"<li><b>{mail}</b><i>{age}</i></li>" for mail, age in people.items())
    inside = page("Staff", extra=f"<ul>{rows}</ul>")
    server = serve(
        {"/": redirect("/login"), "/login": lambda hit: Reply(inside if hit.body else LOGIN)}
    )
    mannerly.spider(STAFF)
    picture = server.url.replace("127.0.0.1", "img.ads.localhost")
    result = mannerly.crawl(
        "staff", url=server.url, picture=picture, MASK="email", DENY_DOMAINS="ads.localhost"
    )
    rows = result.rows + result.held
    assert [row["contact"] for row in rows if "contact" in row] == ["[email]"] * 3
    assert [(row["mail"], row["age"]) for row in rows if "age" in row] == [
        ("[email]", 30),
        ("[email]", 40),
    ]
    assert rows[-1]["picture"] == "denied: ads.localhost"
    assert {hit.host for hit in server.log} == {"127.0.0.1"}
    [invalid] = result.aside
    assert "ask [email]" in invalid["invalid"]
    assert "example.com" not in json.dumps([invalid, result.run]) + result.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"DENY_DOMAINS_FILE": "absent.txt"}, "No such file"),
        ({"DENY_DOMAINS_FILE": "/dev/null"}, "has no domains"),
        ({"DENY_DOMAINS_FILE": ""}, "is empty"),
        ({"DENY_DOMAINS": ""}, "is empty"),
        ({"DENY_DOMAINS": " , "}, "is empty"),
        ({"DENY_DOMAINS": "deny.txt"}, "DENY_DOMAINS_FILE"),
        ({"DENY_DOMAINS": "a.test,b c.test"}, "'b c.test' is not a domain"),
        ({"MASK": "email,names"}, "'email', 'phone' or 'ip'"),
    ],
)
def test_a_wrong_setting_is_one_line_and_begins_no_run(serve, mannerly, setting, said):
    server = serve(hub("Unasked"))
    result = mannerly.crawl("site", url=server.url, **setting)
    [line] = result.output.splitlines()
    assert (result.code, result.run, server.log) == (2, None, [])
    assert said in line


@pytest.mark.servers
def test_a_page_is_drawn_without_what_a_denied_host_has(serve, mannerly):
    pages = {}
    server = serve(pages)
    site = server.url.replace("127.0.0.1", "shop.localhost")
    script = f'<script src="{site.replace("//", "//ads.")}/ad.js"></script>'
    pages["/"] = page("Shop", extra=script)
    result = mannerly.crawl(
        "site",
        url=site,
        render=1,
        DENY_DOMAINS="ads.shop.localhost",
        ALLOWED_NETWORKS="127.0.0.0/8",
    )
    assert result.pages == {"ok": 1}
    assert {hit.host for hit in server.log} == {"shop.localhost"}
    assert "denied" in result.output
