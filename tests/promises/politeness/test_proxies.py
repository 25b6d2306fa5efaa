"""Through real proxies a crawl is as polite as without, and a proxy's errors are its own."""

import base64
import gzip
from contextlib import ExitStack

import pytest

from tests.proxies import TINYPROXY, SecureServer, Tinyproxy, Zyte, trusting
from tests.sites import (
    TOLERANCE,
    Pages,
    chain,
    error,
    gaps,
    hub,
    most_at_once,
    numbered,
    page,
    plain,
    quiet_after,
    redirect,
)

pytestmark = pytest.mark.servers

PASSWORD, KEY = "sesame4711", "0badc0de5ca1ab1e0ddba11f00dfaced"
LOGIN = f"BasicAuth crawler {PASSWORD}"
ROBOTS = {"/robots.txt": plain("User-agent: *\nDisallow: /private")}

OWN_PROXY = """
    import os, scrapy

    class Own(scrapy.Spider):
        name = "own"

        async def start(self):
            yield scrapy.Request(self.url, meta={"proxy": os.environ["OWN"]})

        def parse(self, response):
            yield {"url": response.url}
"""

TELLTALE = """
    import socket, scrapy

    def getaddrinfo(host, *args, real=socket.getaddrinfo, **kwargs):
        is_zyte = host in ("api.zyte.com", b"api.zyte.com")
        return real("127.0.0.1" if is_zyte else host, *args, **kwargs)

    socket.getaddrinfo = getaddrinfo

    class Telltale(scrapy.Spider):
        name = "telltale"

        async def start(self):
            yield scrapy.Request(self.url)

        def parse(self, response):
            yield {"url": response.url, "all": repr((response.meta, response.request.headers))}
            yield from response.follow_all(css="nav a")
"""


@pytest.fixture
def tinyproxy(tmp_path_factory):
    if TINYPROXY is None:
        pytest.skip("needs the Debian package tinyproxy-bin")
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("proxies")
        yield lambda *rules: stack.enter_context(Tinyproxy(folder, *rules))


def site_of(serve, pages, scheme):
    return serve(pages) if scheme == "http" else serve.enter_context(SecureServer(Pages(pages)))


def assert_kept_secret(result, *secrets):
    files = [file for file in result.data.rglob("*") if file.is_file()]
    stored = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in files]
    everything = b"".join([*stored, repr((result.output, result.rows)).encode()])
    for secret in secrets:
        assert secret.encode() not in everything


def token(pair):
    return base64.b64encode(pair.encode()).decode()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_list_is_rotated_while_pace_robots_and_identity_stay_the_sites(
    serve, mannerly, tinyproxy, scheme
):
    pages = hub("Many", [*numbered(8), "/private", "/old"]) | ROBOTS | {"/old": redirect("/p1")}
    site = site_of(serve, pages, scheme)
    proxies = [tinyproxy(LOGIN) for _ in range(3)]
    lines = ["My proxies", "", *(f"{proxy.address}:crawler:{PASSWORD}" for proxy in proxies)]
    (mannerly.folder / "proxies.txt").write_text("\r\n".join(lines), "utf-16")
    result = mannerly.crawl(
        "site",
        url=site.url,
        env=trusting(mannerly.folder) | {"no_proxy": "127.0.0.1"},
        PROXIES_FILE="proxies.txt",
        DOWNLOAD_DELAY=0.2,
        RANDOMIZE_DOWNLOAD_DELAY=False,
        LOG_LEVEL="DEBUG",
    )
    assert (result.code, result.pages) == (0, {"ok": 9, "disallowed": 1, "redirect": 1})
    methods = [{method for method, _ in proxy.requests} for proxy in proxies]
    assert methods == [{"GET" if scheme == "http" else "CONNECT"}] * 3
    if scheme == "http":
        assert sum(len(proxy.requests) for proxy in proxies) == len(site.log)
    assert len(site.hits("/robots.txt")) == 1
    assert not site.hits("/private")
    # A request that has gone out can be held up in a proxy, which shortens the gap after it.
    assert sum(gaps(site.log)) >= 0.2 * (len(site.log) - 2) - TOLERANCE
    assert most_at_once(site.log) == 1
    assert len({hit.headers["User-Agent"] for hit in site.log}) == 1
    assert not any(hit.headers["Proxy-Authorization"] for hit in site.log)
    assert_kept_secret(result, PASSWORD, token(f"crawler:{PASSWORD}"))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_failing_proxies_are_rested_and_cost_no_page(serve, mannerly, tinyproxy, scheme):
    site = site_of(serve, hub("Rested", [*numbered(12), "/private"]) | ROBOTS, scheme)
    failing = [
        tinyproxy(LOGIN),
        tinyproxy("BasicAuth crawler other"),
        tinyproxy("Allow 127.0.0.99"),
    ]
    listed = [serve.refusing(), failing[0].address, f"crawler:{PASSWORD}@{failing[1].address}"]
    listed += [failing[2].address, tinyproxy().address]
    result = mannerly.crawl(
        "site", url=site.url, env=trusting(mannerly.folder), PROXIES=",".join(listed), RETRY_TIMES=0
    )
    assert (result.code, result.pages) == (0, {"ok": 13, "disallowed": 1})
    assert result.stderr.count("is rested") == 4
    assert all(1 <= len(proxy.requests) <= 2 for proxy in failing[:2])
    assert {record.status for record in result.warc if record.type == "response"} <= {200, 404}


@pytest.mark.parametrize(
    ("scheme", "rule", "words"),
    [
        ("http", "BasicAuth crawler other", "refused our credentials"),
        ("https", "BasicAuth crawler other", "refused our credentials"),
        ("http", "Allow 127.0.0.99", "robots.txt is unreachable: the proxy gave an error"),
        ("https", None, "cannot reach the proxy"),
    ],
)
def test_with_no_usable_proxy_the_run_stops_and_never_goes_direct(
    serve, mannerly, tinyproxy, scheme, rule, words
):
    site = site_of(serve, hub("Unreached"), scheme)
    address = tinyproxy(rule).address if rule else serve.refusing().removeprefix("http://")
    env = {f"{scheme}_proxy": f"http://crawler:{PASSWORD}@{address}"}
    result = mannerly.crawl("site", url=site.url, env=env)
    assert (result.code, result.run["status"], site.log, result.warc) == (5, "blocked", [], [])
    assert words in result.stderr
    assert_kept_secret(result, PASSWORD)


def test_a_run_that_loses_its_proxies_stops_and_resumes_through_another(serve, mannerly, tinyproxy):
    pages, first = chain("Lost", numbered(6)), tinyproxy()
    pages["/p3"] = [lambda hit: first.__exit__(), pages["/p3"]]
    site = serve(pages)
    result = mannerly.crawl("site", url=site.url, PROXIES=first.address, RETRY_MAX_ELAPSED=2)
    assert (result.code, result.pages) == (4, {"ok": 3, "pending": 1})
    assert f"no proxy can be used ({first.address}: cannot reach" in result.run["error"]
    result = mannerly.crawl("site", url=site.url, PROXIES=tinyproxy().address)
    assert (result.code, result.pages) == (0, {"ok": 7})
    assert all(hit.headers["Via"] for hit in site.log)


def test_a_site_that_refuses_is_not_tried_from_another_address(serve, mannerly, tinyproxy):
    pages = hub("Strict", numbered(5))
    pages["/"] = [error(429, {"Retry-After": "1"}), pages["/"]]
    site = serve(pages)
    result = mannerly.crawl(
        "site", url=site.url, PROXIES=f"{tinyproxy().address},{tinyproxy().address}"
    )
    refused = site.hits("/")[0]
    assert result.code == 0
    assert quiet_after(refused, site.log) >= 1 - TOLERANCE
    later = [hit for hit in site.log if hit.arrived > refused.arrived]
    assert {hit.headers["Via"] for hit in later} == {refused.headers["Via"]}


def test_a_dead_site_is_not_held_against_the_proxies(serve, mannerly, tinyproxy):
    site = serve(hub("Alive", numbered(4)), "127.0.0.2")
    result = mannerly.crawl(
        "site",
        urls=[serve.refusing("127.0.0.3"), site.url],
        PROXIES=f"{tinyproxy().address} {tinyproxy().address}",
    )
    assert (result.code, result.pages) == (3, {"ok": 5, "failed": 1})
    assert "is rested" not in result.stderr


def test_robots_txt_takes_the_proxy_of_the_request_that_needs_it(serve, mannerly, tinyproxy):
    site = serve(hub("Own"))
    mannerly.spider(OWN_PROXY)
    env = {"OWN": f"http://crawler:{PASSWORD}@{tinyproxy(LOGIN).address}"}
    assert mannerly.crawl("own", url=site.url, env=env).code == 0
    assert [(hit.path, bool(hit.headers["Via"])) for hit in site.log] == [
        ("/robots.txt", True),
        ("/", True),
    ]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"PROXIES": ""}, "PROXIES is empty"),
        ({"env": {"all_proxy": f"socks5://me:{PASSWORD}@127.0.0.1:1"}}, "all_proxy is not an http"),
        ({"ZYTE_SMARTPROXY_ENABLED": 1}, "ZYTE_SMARTPROXY_APIKEY is not set"),
    ],
)
def test_a_proxy_that_is_asked_for_wrongly_is_exit_2(serve, mannerly, given, words):
    site = serve(hub("Unasked"))
    result = mannerly.crawl("site", url=site.url, **given)
    [line] = result.stderr.splitlines()
    assert (result.code, site.log) == (2, [])
    assert words in line
    assert PASSWORD not in line
    assert not result.data.exists()


def through(zyte, host="127.0.0.1", key=KEY):
    url = f"http://{host}:{zyte.port}"
    return {"ZYTE_SMARTPROXY_ENABLED": 1, "ZYTE_SMARTPROXY_URL": url, "ZYTE_SMARTPROXY_APIKEY": key}


@pytest.mark.parametrize("api", [False, True])
def test_through_zyte_its_limits_cost_nothing_and_the_site_sees_who_we_are(serve, mannerly, api):
    pages = hub("Zyte", [*numbered(3), "/moved"]) | ROBOTS
    pages |= {"/moved": redirect("/private"), "/private": page("Private")}
    zyte = serve.enter_context(Zyte(pages, KEY, api=api))
    limit = "/limits/over-user-limit" if api else "too_many_conns"
    busy = "/limits/over-global-limit" if api else "serverbusy"
    date = {"Date": "Tue, 01 Jan 2030 00:00:00 GMT", "Retry-After": "Tue, 01 Jan 2030 00:00:01 GMT"}
    zyte.errors = {
        "/robots.txt": [zyte.error(429, limit), zyte.error(503, busy)],
        "/p2": [zyte.error(429, limit, date)],
    }
    mannerly.spider(TELLTALE)
    # As Zyte's instructions have it, which must do no harm.
    chain_ = '{"scrapy_zyte_smartproxy.ZyteSmartProxyMiddleware": 610}' if api else None
    result = mannerly.crawl(
        "telltale",
        url=f"{'https' if api else 'http'}://shop.test/",
        env=trusting(mannerly.folder),
        **through(zyte, "api.zyte.com" if api else "127.0.0.1"),
        DOWNLOADER_MIDDLEWARES=chain_,
        RETRY_TIMES=0,
        DOWNLOAD_DELAY=0.2,
        RANDOMIZE_DOWNLOAD_DELAY=False,
        LOG_LEVEL="DEBUG",
    )
    assert (result.code, result.pages) == (0, {"ok": 4, "redirect": 1, "disallowed": 1})
    assert sorted(hit.path for hit in zyte.seen) == ["/", "/moved", *numbered(3), "/robots.txt"]
    assert {hit.headers["User-Agent"] for hit in zyte.seen} == {
        result.rows[0]["provenance"]["user_agent"]
    }
    assert all(hit.headers["Zyte-Client" if api else "X-Crawlera-Client"] for hit in zyte.log)
    assert sum(gaps(zyte.log)) >= 0.2 * (len(zyte.log) - 2)
    assert quiet_after(zyte.hits("/p2")[0], zyte.log) >= 1 - TOLERANCE
    assert {record.status for record in result.warc if record.type == "response"} == {200, 302}
    assert_kept_secret(result, KEY[:7], token(f"{KEY}:"))


def test_zytes_ban_is_waited_out_and_is_never_the_sites_answer(serve, mannerly):
    zyte = serve.enter_context(Zyte(hub("Banned", numbered(3)), KEY))
    ban = zyte.error(503, "banned", {"Retry-After": "1"})
    zyte.errors = {"/p1": [ban], "/p2": [zyte.error(403, "domain_forbidden")] * 2}
    settings = through(zyte, key=None) | {"env": {"ZYTE_SMARTPROXY_APIKEY": KEY}}
    result = mannerly.crawl("site", url="http://shop.test/", RETRY_TIMES=1, **settings)
    assert result.pages == {"ok": 3, "failed": 1}
    assert "the proxy gave an error of its own (HTTP 403, domain_forbidden)" in result.stderr
    assert quiet_after(zyte.hits("/p1")[0], zyte.log) >= 1 - TOLERANCE


@pytest.mark.parametrize("key", [KEY, "wrong"])
def test_zytes_refusal_is_no_missing_robots_txt(serve, mannerly, key):
    zyte = serve.enter_context(Zyte(hub("Suspended"), KEY))
    zyte.errors = {"/robots.txt": [zyte.error(403, "user_suspended")] * 20}
    result = mannerly.crawl("site", url="http://shop.test/", **through(zyte, key=key))
    assert (result.code, zyte.seen) == (5, [])
    assert "refused our credentials" in result.run["error"]
