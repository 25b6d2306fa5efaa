"""A challenge is told from a page by its content, and is never stored as one."""

import pytest

from tests.public_data import cases
from tests.sites import (
    TOLERANCE,
    Reply,
    error,
    gaps,
    hub,
    numbered,
    page,
    page_hits,
    prose,
    quiet_after,
)

BASE = 0.1
RETRY_TIMES = 2
# Keeps a host that only ever challenges from slowing to a crawl.
MAX_DELAY = 0.3


def bare(title, body):
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>body {{ margin: 4em auto; max-width: 40em; "
        f"font-family: sans-serif; }}</style></head><body>{body}</body></html>"
    )


def proof_of_work(size):
    table = ",".join(str(n * 7919 % 1000) for n in range(size // 4))
    return bare(
        "One moment",
        '<p>Please wait.</p><a href="/bait"></a>'
        f"<script>var t=[{table}];document.cookie='pass='+t.length;location.reload()</script>",
    )


CHALLENGES = {
    "under_the_floor": "<html><body>Wait.</body></html>",
    "vendor_header": Reply(page("Wordy", links=["/bait"]), headers={"cf-mitigated": "challenge"}),
    "vendor_marker": bare(
        "Just a moment...",
        "<noscript>Enable JavaScript and cookies to continue</noscript><script>"
        "window._cf_chl_opt={};</script><script src='/cdn-cgi/challenge-platform/h/b'></script>",
    ),
    "unknown_vendor": proof_of_work(500),
    "unknown_vendor_36_kb": proof_of_work(36_000),
    "lone_form": bare(
        "Are you human?",
        '<form method="post" action="/bait"><img src="/puzzle.png"><input name="answer">'
        '<input type="hidden" name="token" value="9f2c"><button>Continue</button></form>',
    ),
    "as_403": Reply(proof_of_work(500), 403),
    "as_503": Reply(proof_of_work(500), 503),
}
REAL = {
    "short": page("Opening hours", text="We open at nine and close at five, except on Sundays."),
    "embeds_a_captcha": page(
        "Write to us",
        head='<script src="https://captcha.example/recaptcha/api.js"></script>',
        extra='<form method="post"><textarea name="message"></textarea>'
        '<div class="g-recaptcha" data-sitekey="key"></div><button>Send</button></form>',
    ),
    "about_challenges": page(
        "Why sites say they are checking your browser",
        text=f"Some sites ask you to verify you are human with a captcha. {prose('essay', 20)}",
    ),
    "tiny_but_not_html": Reply("Closed today.", headers={"Content-Type": "text/plain"}),
}
APP_SHELL = bare(
    "Storefront",
    '<div id="root"></div><script type="module" src="/assets/index-4f9a1c.js"></script>',
)


def large_pages_then_a_small_one():
    paths = numbered(40)
    pages = {
        path: page(f"Long {path}", links=[following], text=prose(f"long {path}", 300))
        for path, following in zip(["/", *paths], [*paths, "/odd"], strict=True)
    }
    # Too little to go on, were it not for its size.
    stand_in = bare("", "<div class=spinner></div>")
    return pages | {"/odd": [stand_in, page("Long at last", text=prose("odd", 300))]}


def one_template_for_many_urls():
    def notice(hit):
        return bare(
            "Notice",
            "<h1>We will be with you shortly</h1><p>A great many people are visiting at the "
            "moment, and we are letting them in a few at a time. Your place is being kept, and "
            "this page will give way to the one that you wanted when your turn has come.</p>"
            f"<p>Reference {hit.arrived:.6f}</p>",
        )

    paths = numbered(12)
    return hub("Queue", paths) | {path: [notice, page(f"Queue {path}")] for path in paths}


@pytest.fixture(scope="module")
def hosts(serve):
    passing = {
        name: hub(name, ["/p1"]) | {"/p1": [challenge, page(f"Behind {name}")]}
        for name, challenge in CHALLENGES.items()
    }
    real = {name: hub(name, ["/p1"]) | {"/p1": content} for name, content in REAL.items()}
    return serve.hosts(
        **passing,
        **real,
        wall=hub("Wall", numbered(4)) | {"/p1": proof_of_work(500)},
        shell=hub("Shell", ["/p1"]) | {"/p1": APP_SHELL},
        large=large_pages_then_a_small_one(),
        template=one_template_for_many_urls(),
    )


@pytest.fixture(scope="module")
def result(hosts, new_mannerly):
    return new_mannerly().crawl(
        "site",
        urls=hosts.urls,
        RETRY_BACKOFF_BASE=BASE,
        RETRY_TIMES=RETRY_TIMES,
        AUTOTHROTTLE_MAX_DELAY=MAX_DELAY,
    )


@pytest.mark.parametrize("name", CHALLENGES)
def test_a_challenge_is_retried_later_and_only_the_real_page_is_kept(hosts, result, name):
    [wait] = gaps(hosts[name].hits("/p1"))
    assert wait >= BASE - TOLERANCE
    assert result.rows_from(hosts[name])["/p1"]["title"] == f"Behind {name}"


def test_a_challenge_is_never_followed_or_answered(hosts, result):
    asked = {(hit.method, hit.path) for name in CHALLENGES for hit in page_hits(hosts[name])}
    assert asked == {("GET", "/"), ("GET", "/p1")}


def test_a_challenge_is_archived(hosts, result):
    records = result.responses(f"{hosts.unknown_vendor.url}/p1")
    assert len(records) == 2
    assert CHALLENGES["unknown_vendor"].encode() in [record.payload for record in records]


def test_a_challenge_that_never_gives_way_is_counted_as_one_and_gives_no_row(hosts, result):
    assert len(hosts.wall.hits("/p1")) == 1 + RETRY_TIMES
    assert set(result.rows_from(hosts.wall)) == {"/", "/p2", "/p3", "/p4"}
    assert result.pages["challenge"] == 1


def test_a_challenge_slows_the_rest_of_its_host(hosts, result):
    assert quiet_after(hosts.wall.hits("/p1")[0], hosts.wall.log) >= BASE / 4 - TOLERANCE


@pytest.mark.parametrize("name", REAL)
def test_a_real_page_that_resembles_a_challenge_is_asked_for_once(hosts, result, name):
    assert len(hosts[name].hits("/p1")) == 1
    assert name == "tiny_but_not_html" or "/p1" in result.rows_from(hosts[name])


def test_an_app_shell_is_no_refusal_but_needs_rendering(hosts, result):
    assert len(hosts.shell.hits("/p1")) == 1
    assert set(result.rows_from(hosts.shell)) == {"/"}
    assert "needs rendering" in result.stderr


def test_a_page_far_smaller_than_the_rest_of_its_site_is_doubted(hosts, result):
    assert len(hosts.large.hits("/odd")) == 2
    assert result.rows_from(hosts.large)["/odd"]["title"] == "Long at last"


def test_one_template_that_answers_many_urls_comes_to_be_doubted(hosts, result):
    retried = [path for path in numbered(12) if len(hosts.template.hits(path)) == 2]
    assert retried
    rows = result.rows_from(hosts.template)
    assert [rows[path]["title"] for path in retried] == [f"Queue {path}" for path in retried]


def test_a_host_that_keeps_challenging_is_left_alone_and_the_run_says_so(serve, mannerly):
    paths = numbered(30)
    server = serve(hub("Fortress", paths) | dict.fromkeys(paths, proof_of_work(500)))
    result = mannerly.crawl("site", url=server.url, AUTOTHROTTLE_MAX_DELAY=0.1)
    challenged = [hit.path for hit in server.log if hit.path in paths]
    assert len(challenged) == 10
    assert "left alone" in result.stderr
    assert result.pages["failed"] >= len(paths) - len(set(challenged))
    assert result.pages["failed"] + result.pages.get("challenge", 0) == len(paths)
    assert (result.code, result.rows) == (3, [])


def test_a_page_that_lacks_what_the_spider_expects_is_a_challenge(serve, mannerly):
    priced = page("Kettle", extra='<p class="price">12.50</p>')
    server = serve({"/item": [page("Sorry", ["/bait"]), priced]})
    mannerly.spider(f"""
        import scrapy

        class Prices(scrapy.Spider):
            name = "prices"
            start_urls = ["{server.url}/item"]
            expect = ".price"

            def parse(self, response):
                yield {{"price": response.css(".price::text").get()}}
                yield from response.follow_all(css="a")
    """)
    result = mannerly.crawl("prices")
    assert [hit.path for hit in page_hits(server)] == ["/item", "/item"]
    assert [row["price"] for row in result.rows] == ["12.50"]


@pytest.mark.slow
def test_saved_challenges_are_caught_even_as_200_and_no_saved_page_is(serve, mannerly):
    challenges = [case["bytes"] for case in cases("challenges")]
    real = [case["bytes"] for name in ("ordinary", "articles", "products") for case in cases(name)]
    walls = {f"wall{n}.test/": Reply(body) for n, body in enumerate(challenges)}
    pages = {f"page{n}.test/": Reply(body) for n, body in enumerate(real)}
    # Saved pages point at real hosts, so whatever is asked for must come to this proxy.
    proxy = serve(walls | pages)
    result = mannerly.crawl(
        "site",
        urls=[f"http://{key}" for key in walls | pages],
        follow=0,
        RETRY_TIMES=1,
        env={"http_proxy": proxy.url, "https_proxy": proxy.url},
    )
    asked = [hit.host + hit.path for hit in page_hits(proxy)]
    tries = {key: asked.count(key) for key in walls | pages}
    assert tries == dict.fromkeys(walls, 2) | dict.fromkeys(pages, 1)
    assert result.pages["challenge"] == len(walls)


@pytest.mark.slow
@pytest.mark.parametrize("gateway", ["/docs/gate", "/gate?next={path}"])
def test_pages_that_redirect_to_a_challenge_are_asked_for_again(serve, mannerly, gateway):
    paths = [f"/docs/{number}" for number in range(5)]
    wall = proof_of_work(500)

    def answer(hit):
        if hit.path == "/docs/":
            return Reply(page("Docs", paths))
        if "gate" in hit.path:
            return Reply(wall)
        if hit.path not in paths:
            return error(404)
        if len(server.hits(hit.path)) == 1:
            return Reply("", 302, {"Location": gateway.format(path=hit.path)})
        return Reply(page(f"Behind {hit.path}"))

    server = serve(answer)
    result = mannerly.crawl("site", url=f"{server.url}/docs/", AUTOTHROTTLE_MAX_DELAY=0.1)
    assert set(result.rows_from(server)) == {"/docs/", *paths}
    assert "redirect" not in result.pages
