"""No site can lead a crawl into a private network, or take its credentials to another host."""

import base64
from types import SimpleNamespace

import pytest

from tests.sites import Reply, hub, page, plain, redirect

SPIDER = """
    import scrapy

    class Anywhere(scrapy.Spider):
        name = "anywhere"
        start_urls = {urls!r}

        async def parse(self, response):
            yield {{"title": response.css("h1::text").get()}}
            for link in response.css("a::attr(href)").getall():
                yield response.follow(link, dont_filter=link.endswith("/forced"))
            for link in response.css("img::attr(src)").getall():
                try:
                    await self.crawler.engine.download_async(scrapy.Request(link))
                except scrapy.exceptions.IgnoreRequest:
                    pass
"""
SIGNED_IN = """
    import scrapy

    class SignedIn(scrapy.Spider):
        name = "signed-in"
        start_urls = [{url!r}]

        def parse(self, response):
            secrets = {{"Authorization": "Bearer secret-token", "X-Api-Key": "secret-key"}}
            for path in {paths!r}:
                yield response.follow(
                    path, self.read, headers=secrets, cookies={{"visitor": "secret-cookie"}}
                )
            login = {{"http_user": "ann", "http_pass": "secret-word"}}
            yield response.follow("/basic", self.read, meta=login)
            with_login = response.url.replace("//", "//ann:secret-word@")
            yield scrapy.Request(with_login + "in-url", self.read)

        def read(self, response):
            yield {{"title": response.css("h1::text").get()}}
"""


def anything(hit):
    return Reply(page(f"Inside {hit.path}"))


@pytest.fixture(scope="module")
def led(serve, new_mannerly):
    """The tests' resolver answers 127.0.0.1 for every name under localhost."""
    inner, allowed = serve(anything, "127.0.0.1"), serve(anything, "127.0.1.5")
    spellings = ["127.0.0.1", "2130706433", "0x7f.1", "127.1", "localhost", "intranet.localhost"]
    links = [f"http://{host}:{inner.port}/{number}" for number, host in enumerate(spellings)]
    links += [f"{inner.url}/forced", "/redirect", "/named", "/refresh", f"{allowed.url}/open"]
    refresh = f'<meta http-equiv="refresh" content="0; url={inner.url}/refreshed">'
    hosts = serve.hosts(
        links={
            "/": page("Links", links=links, extra=f'<img src="{inner.url}/image">'),
            "/redirect": redirect(f"{inner.url}/redirected"),
            "/named": redirect(f"http://intranet.localhost:{inner.port}/resolved"),
            "/refresh": page("Refresh", head=refresh),
        },
        start={"/": redirect(f"{inner.url}/from-start")},
        robots=hub("Robots") | {"/robots.txt": redirect(f"{inner.url}/robots.txt")},
    )
    mannerly = new_mannerly()
    mannerly.spider(SPIDER.format(urls=hosts.urls))
    result = mannerly.crawl("anywhere", ALLOWED_NETWORKS="127.0.1.0/24")
    return SimpleNamespace(inner=inner, allowed=allowed, result=result, **vars(hosts))


def test_no_link_redirect_or_dns_answer_reaches_a_private_address(led):
    assert {"/redirect", "/named", "/refresh"} <= set(led.links.paths)
    assert "/" in led.start.paths
    assert led.inner.log == []


def test_each_refusal_is_counted_as_skipped_with_its_reason(led):
    assert led.result.run["skipped"]["private address"] >= 11
    assert "pending" not in led.result.pages
    assert "Traceback" not in led.result.output


def test_a_start_host_and_the_allowed_networks_are_fetched(led):
    assert {"Links", "Inside /open"} <= {row["title"] for row in led.result.rows}
    assert led.allowed.paths == ["/robots.txt", "/open"]


@pytest.mark.slow
def test_no_sitemap_reaches_a_private_address(serve, mannerly):
    inner = serve(anything, "127.0.0.1")
    named = f"http://intranet.localhost:{inner.port}"
    index = f"<sitemapindex><sitemap><loc>{named}/child.xml</loc></sitemap></sitemapindex>"
    hosts = serve.hosts(
        robots=hub("Robots") | {"/robots.txt": plain(f"Sitemap: {inner.url}/sitemap.xml\n")},
        index=hub("Index") | {"/sitemap.xml": plain(index)},
        entries=hub("Entries") | {"/sitemap.xml": plain(f"{inner.url}/a\n{named}/b\n")},
        moved=hub("Moved") | {"/sitemap.xml": redirect(f"{inner.url}/moved.xml")},
    )
    result = mannerly.crawl("site", urls=hosts.urls)
    assert (result.code, len(result.rows), inner.log) == (0, 4, [])
    assert "/sitemap.xml" in hosts.index.paths


@pytest.mark.slow
def test_a_host_that_another_job_started_from_is_still_private(serve, mannerly):
    inner = serve(hub("Inner", ["/a"]), "127.0.0.1")
    outer = serve({"/": page("Outer", links=[f"{inner.url}/a"])}, "127.0.0.2")
    mannerly.spider(SPIDER.format(urls=[f"{inner.url}/"]))
    assert len(mannerly.crawl("anywhere").rows) == 2
    inner.log.clear()
    mannerly.spider(SPIDER.format(urls=[f"{outer.url}/"]).replace("anywhere", "elsewhere"))
    assert mannerly.crawl("elsewhere").run["skipped"] == {"private address": 1}
    assert inner.log == []


@pytest.fixture(scope="module")
def signed_in(serve, new_mannerly):
    other = serve(anything, "127.0.1.5")
    away = {f"/{code}": redirect(f"{other.url}/{code}", code) for code in (301, 302, 303, 307, 308)}
    refresh = f'<meta http-equiv="refresh" content="0; url={other.url}/refresh">'
    away["/refresh"] = page("Refresh", head=refresh)
    logins = {path: redirect(other.url + path) for path in ("/basic", "/in-url")}
    own = {
        "/": Reply(page("Home"), headers={"Set-Cookie": "session=secret-session"}),
        "/stay": redirect("/stayed"),
        "/stayed": page("Stayed"),
    }
    home = serve(away | logins | own, "127.0.0.2")
    mannerly = new_mannerly()
    mannerly.spider(SIGNED_IN.format(url=f"{home.url}/", paths=[*away, "/stay"]))
    mannerly.crawl("signed-in", ALLOWED_NETWORKS="127.0.1.5/32")
    return SimpleNamespace(home=home, other=other)


@pytest.mark.parametrize(
    "path", ["/301", "/302", "/303", "/307", "/308", "/refresh", "/basic", "/in-url"]
)
def test_credentials_and_cookies_never_follow_a_redirect_to_another_host(signed_in, path):
    (sent,), (followed,) = signed_in.home.hits(path), signed_in.other.hits(path)
    assert "Authorization" in sent.headers
    assert "secret-session" in sent.headers["Cookie"]
    assert "Authorization" not in followed.headers
    assert "secret" not in str(followed.headers)
    assert base64.b64encode(b"ann:secret-word").decode() not in str(followed.headers)


def test_credentials_and_cookies_follow_a_redirect_on_the_same_host(signed_in):
    (hit,) = signed_in.home.hits("/stayed")
    assert hit.headers["Authorization"] == "Bearer secret-token"
    assert set(hit.headers["Cookie"].split("; ")) == {
        "session=secret-session",
        "visitor=secret-cookie",
    }
