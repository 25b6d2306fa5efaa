"""When our own network is down, a crawl pauses and no URL pays for it."""

import signal
import time

import pytest

from tests.harness import wait_until
from tests.sites import chain, numbered, page_hits

PATHS = numbered(10)
# Long enough to use up every retry of every URL many times over.
OUTAGE = 3

WALK = """
    import errno, os, socket, scrapy

    def connect_ex(self, address, real=socket.socket.connect_ex):
        return errno.ENETUNREACH if os.path.exists("unplugged") else real(self, address)

    socket.socket.connect_ex = connect_ex

    class Walk(scrapy.Spider):
        name = "walk"
        # With no connection kept open, every request meets the network as it is then.
        custom_settings = {"DEFAULT_REQUEST_HEADERS": {"Connection": "close"}}

        async def start(self):
            for url in self.seeds.split(","):
                yield scrapy.Request(url)

        def parse(self, response):
            yield {"url": response.url}
            yield from response.follow_all(css="nav a")
"""


@pytest.fixture
def start(mannerly):
    mannerly.spider(WALK)

    def begin(urls, **settings):
        usual = {"DOWNLOAD_DELAY": 0.15, "RETRY_TIMES": 1}
        return mannerly.start("walk", seeds=",".join(urls), **usual | settings)

    return begin


@pytest.fixture
def hosts(serve):
    return serve.hosts(**{name: chain(name, PATHS) for name in ("one", "two", "three", "four")})


def under_way(crawl, servers, pages=3):
    wait_until(lambda: all(len(page_hits(s)) >= pages for s in servers) or not crawl.running)


def stop(servers):
    for server in servers:
        server.__exit__()


def restart(serve, servers):
    return [serve(server.answer, server.address, server.port) for server in servers]


def assert_nothing_was_charged(result, sites):
    pages = sites * (len(PATHS) + 1)
    assert (result.code, result.pages) == (0, {"ok": pages})
    assert len({row["url"] for row in result.rows}) == len(result.rows) == pages


@pytest.mark.parametrize("retries", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_when_every_site_falls_silent_at_once_no_url_is_charged(serve, hosts, start, retries):
    crawl = start(hosts.urls, RETRY_TIMES=retries)
    under_way(crawl, hosts)
    stop(hosts)
    time.sleep(OUTAGE)
    restart(serve, hosts)
    result = crawl.wait()
    assert_nothing_was_charged(result, 4)
    assert "network" in result.stderr


@pytest.mark.slow
def test_one_site_that_dies_among_live_ones_is_charged(hosts, start):
    crawl = start(hosts.urls)
    under_way(crawl, hosts)
    stop([hosts.one])
    result = crawl.wait()
    assert result.pages["failed"] == 1
    assert [len(result.rows_from(server)) for server in hosts][1:] == [len(PATHS) + 1] * 3
    assert "network" not in result.stderr


@pytest.mark.slow
def test_an_unreachable_network_charges_no_url_even_of_a_lone_site(serve, mannerly, start):
    server = serve(chain("Lone", PATHS))
    crawl = start([f"{server.url}/"], RETRY_TIMES=0)
    under_way(crawl, [server])
    (mannerly.folder / "unplugged").touch()
    time.sleep(OUTAGE)
    (mannerly.folder / "unplugged").unlink()
    result = crawl.wait()
    assert_nothing_was_charged(result, 1)
    assert "network" in result.stderr


@pytest.mark.slow
def test_a_long_outage_interrupts_the_run_and_so_does_a_resume_during_it(serve, mannerly, start):
    server = serve(chain("Long", PATHS))
    job = ([f"{server.url}/"],)
    crawl = start(*job, RETRY_MAX_ELAPSED=1)
    under_way(crawl, [server])
    (mannerly.folder / "unplugged").touch()
    for result in (crawl.wait(), start(*job, RETRY_MAX_ELAPSED=1).wait()):
        assert (result.code, result.pages.keys()) == (4, {"ok", "pending"})
        assert "network" in result.stderr
    (mannerly.folder / "unplugged").unlink()
    assert_nothing_was_charged(start(*job).wait(), 1)


@pytest.mark.slow
def test_a_proxy_that_goes_away_charges_no_url(serve, start):
    proxy = serve(chain("Proxied", PATHS))
    crawl = start(["http://shop.localhost/"], env={"http_proxy": proxy.url}, RETRY_TIMES=0)
    under_way(crawl, [proxy])
    stop([proxy])
    time.sleep(OUTAGE)
    restart(serve, [proxy])
    assert_nothing_was_charged(crawl.wait(), 1)


@pytest.mark.slow
def test_a_run_that_is_resumed_while_its_proxy_is_away_charges_no_url(serve, start):
    proxy = serve(chain("Resumed", PATHS))
    job = {"urls": ["http://shop.localhost/"], "env": {"http_proxy": proxy.url}}
    crawl = start(**job)
    under_way(crawl, [proxy])
    crawl.signal(signal.SIGINT)
    assert crawl.wait().code == 4
    stop([proxy])
    result = start(**job, RETRY_MAX_ELAPSED=1).wait()
    assert (result.code, result.pages.keys()) == (4, {"ok", "pending"})


@pytest.mark.slow
def test_a_run_that_is_resumed_while_every_site_is_silent_charges_no_url(hosts, start):
    crawl = start(hosts.urls)
    under_way(crawl, hosts)
    crawl.signal(signal.SIGINT)
    assert crawl.wait().code == 4
    stop(hosts)
    result = start(hosts.urls, RETRY_MAX_ELAPSED=1).wait()
    assert (result.code, result.pages.keys()) == (4, {"ok", "pending"})
