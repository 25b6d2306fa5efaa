"""`doctor` from the outside, judged by the server's log."""

import json

import pytest

from crawler.demo.server import Reply
from tests.harness import FAST
from tests.sites import TOLERANCE, error, gaps, page, plain, redirect

slow = pytest.mark.slow


def doctor(mannerly, url, **settings):
    result = mannerly.run("doctor", url, "--json", **FAST | settings)
    assert (result.code, result.stderr) == (0, "")
    return result, "\n".join(
        f"{f['level']} {f['check']}: {f['message']}" for f in json.loads(result.stdout)["findings"]
    )


def paths(server):
    return [hit.path for hit in server.log]


def listing(root, tag, targets):
    def answer(hit):
        origin = f"http://{hit.headers['Host']}"
        entries = "".join(f"<{tag}><loc>{origin}{path}</loc></{tag}>" for path in targets)
        return Reply(f"<{root}>{entries}</{root}>", headers={"Content-Type": "application/xml"})

    return answer


def tagged(hit):
    if hit.headers["If-None-Match"] == '"1"':
        return Reply(status=304)
    return Reply(page("Shop"), headers={"ETag": '"1"'})


def test_a_site_is_checked_in_six_polite_archived_requests_that_make_no_run(mannerly, serve):
    server = serve(
        {
            "/robots.txt": plain("User-agent: *\nCrawl-delay: 0.1\nSitemap: /index.xml"),
            "/shop": redirect("/shop/"),
            "/shop/": tagged,
            "/index.xml": listing("sitemapindex", "sitemap", ["/1.xml", "/2.xml", "/3.xml"]),
            "/1.xml": listing("urlset", "url", ["/shop/a", "/shop/b"]),
        }
    )
    result, told = doctor(mannerly, f"{server.url}/shop")
    assert paths(server) == ["/robots.txt", "/shop", "/shop/", "/index.xml", "/1.xml", "/shop/"]
    assert json.loads(result.stdout)["requests"] == 6
    assert min(gaps(server.log)) >= 0.1 - TOLERANCE
    assert "got a 304" in told
    assert "2 sitemaps not read" in told
    assert "duration: At least" in told
    assert "for 3 pages" in told
    assert result.responses(f"{server.url}/shop/")
    assert result.run is None


def test_with_no_url_only_the_set_up_is_checked_and_nothing_is_written(mannerly):
    mannerly.spider("import scrapy\nclass Mine(scrapy.Spider):\n    name = 'mine'")
    result = mannerly.run("doctor")
    assert result.code == 0
    assert "No fixture for mine." in result.stdout
    assert "CONTACT_URL" in result.stdout
    assert "personal data" in result.stdout.splitlines()[-1]
    assert not mannerly.data.exists()


SHELL = '<html><head><title>App</title></head><body><div id="root"></div><script src="/app.js">'
CHALLENGE = Reply(page("Wait"), 403, {"cf-mitigated": "challenge"})


@slow
@pytest.mark.parametrize(
    ("pages", "words", "requests"),
    [
        ({"/robots.txt": plain("User-agent: *\nDisallow: /")}, "problem robots: ", 1),
        ({"/robots.txt": error(503)}, "robots.txt is unreachable: HTTP 503", 1),
        ({"/robots.txt": CHALLENGE}, "challenge", 1),
        ({"/robots.txt": plain("User-agent: *\nCrawl-delay: 600")}, "asks for 600 s", 1),
        ({"/robots.txt": plain("User-agent: *\nContent-Signal: search=no")}, "problem usage", 1),
        ({"/": Reply(page("A"), headers={"X-Robots-Tag": "noindex"})}, "problem usage", 2),
        ({"/": CHALLENGE}, "problem challenge: ", 2),
        ({"/": error(429, {"Retry-After": "3600"})}, "wait: 60 min", 2),
        ({"/": error(500)}, "HTTP 500", 2),
        ({"/": redirect("/")}, "a redirect loop", 3),
        ({"/": SHELL + "</script></body></html>"}, "warning rendering", 3),
        ({"/": tagged}, "got a 304", 4),
        ({"/": tagged, "/sitemap.xml": error(429)}, "HTTP 429", 3),
        ({"/": listing("urlset", "url", ["/a"])}, "lists 1 URL", 2),
    ],
)
def test_whatever_a_site_does_is_a_finding_and_is_not_retried(
    mannerly, serve, pages, words, requests
):
    server = serve(pages)
    _, told = doctor(mannerly, f"{server.url}/", PURPOSE="search", ROBOTSTXT_OBEY=False)
    assert words in told
    assert len(server.log) - bool(server.hits("/.well-known/tdmrep.json")) == requests


@slow
def test_a_site_that_is_down_is_a_finding(mannerly, serve):
    assert "robots.txt is unreachable" in doctor(mannerly, serve.refusing())[1]


@slow
def test_it_stops_asking_when_short_waits_add_up(mannerly, serve):
    hops = {f"/{number}": redirect(f"/{number + 1}") for number in range(5)}
    server = serve(hops | {"/robots.txt": plain("User-agent: *\nCrawl-delay: 9")})
    assert "The page was not checked" in doctor(mannerly, f"{server.url}/0")[1]
    assert len(server.log) <= 3


@slow
def test_a_wait_that_was_asked_for_earlier_still_binds(mannerly, serve):
    server = serve({"/": error(429, {"Retry-After": "3600"})})
    doctor(mannerly, server.url)
    assert "warning wait" in doctor(mannerly, server.url)[1]
    assert len(server.log) == 2


@slow
def test_a_redirect_to_an_unlisted_private_host_is_not_followed(mannerly, serve):
    other = serve({"/": page("Inside")}, "127.0.0.2")
    server = serve({"/": redirect(f"{other.url}/")})
    assert "private address" in doctor(mannerly, server.url)[1]
    assert other.log == []


@slow
def test_after_a_crawl_the_stored_robots_txt_and_validators_are_used(mannerly, serve):
    server = serve({"/": tagged, "/robots.txt": plain("User-agent: *\nAllow: /")})
    crawl = mannerly.crawl("site", url=f"{server.url}/")
    result, told = doctor(mannerly, server.url)
    assert '"Allow: /"' in told
    assert "got a 304" in told
    assert paths(server).count("/robots.txt") == 1
    assert result.run_id == crawl.run_id


@slow
@pytest.mark.parametrize("arguments", [["htp://me:hunter2@a.example"], ["a", "b"]])
def test_bad_arguments_are_one_line_and_exit_2(mannerly, arguments):
    result = mannerly.run("doctor", *arguments)
    assert (result.code, len(result.output.splitlines())) == (2, 1)
    assert "hunter2" not in result.output
