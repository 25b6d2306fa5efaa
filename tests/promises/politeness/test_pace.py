"""Requests to a host are spaced by a floor and by its latency, within two caps."""

import threading

import pytest

from crawler.demo.server import Reply
from tests.sites import (
    TOLERANCE,
    error,
    gaps,
    hub,
    most_at_once,
    numbered,
    page,
    page_hits,
    redirect,
    slowly,
)

FLOOR = 0.2
START_DELAY = 0.5
TARGET_CONCURRENCY = 0.5
NO_FILES = {"/robots.txt": error(404), "/sitemap.xml": error(404)}


class TestTheFloor:
    @pytest.fixture(scope="class")
    @classmethod
    def hosts(cls, serve, new_mannerly):
        hosts = serve.hosts(
            quick=hub("Quick", numbered(12)),
            winding=hub("Winding", ["/old", "/flaky"])
            | {
                "/old": redirect("/new"),
                "/new": page("New"),
                "/flaky": [error(500), page("Flaky")],
            },
            one_port=hub("One port", numbered(3)),
        )
        hosts.other_port = serve(hub("Other port", numbered(3)), hosts.one_port.address)
        new_mannerly().crawl(
            "site",
            urls=hosts.urls,
            DOWNLOAD_DELAY=FLOOR,
            AUTOTHROTTLE_ENABLED=True,
            AUTOTHROTTLE_START_DELAY=FLOOR,
        )
        return hosts

    def test_neither_jitter_nor_quick_answers_go_under_it(self, hosts):
        assert len(page_hits(hosts.quick)) == 13
        assert min(gaps(hosts.quick.log)) >= FLOOR - TOLERANCE

    def test_it_holds_for_robots_txt_redirects_and_retries(self, hosts):
        assert {"/robots.txt", "/new"} <= set(hosts.winding.paths)
        assert len(hosts.winding.hits("/flaky")) == 2
        assert min(gaps(hosts.winding.log)) >= FLOOR - TOLERANCE

    def test_two_ports_of_a_host_share_it(self, hosts):
        assert len(page_hits(hosts.one_port)) == len(page_hits(hosts.other_port)) == 4
        assert min(gaps(hosts.one_port.log + hosts.other_port.log)) >= FLOOR - TOLERANCE

    def test_different_hosts_do_not_share_it(self, hosts):
        assert min(gaps(hosts.quick.log + hosts.winding.log + hosts.one_port.log)) < FLOOR / 2


class TestTheLatencyTerm:
    @pytest.fixture(scope="class")
    @classmethod
    def hosts(cls, serve, new_mannerly):
        # At this latency the rule leaves the delay where it started.
        steady = START_DELAY * TARGET_CONCURRENCY
        hosts = serve.hosts(
            slow=slowly(hub("Slow", numbered(5)) | NO_FILES, 0.4),
            quick=hub("Quick", numbered(8)),
            erring=slowly({"/": page("Erring", links=numbered(6))} | NO_FILES, steady),
        )
        new_mannerly().crawl(
            "site",
            urls=hosts.urls,
            AUTOTHROTTLE_ENABLED=True,
            AUTOTHROTTLE_START_DELAY=START_DELAY,
            AUTOTHROTTLE_TARGET_CONCURRENCY=TARGET_CONCURRENCY,
            DOWNLOAD_DELAY_JITTER=0,
        )
        return hosts

    def test_a_slow_host_is_given_twice_its_latency(self, hosts):
        # From 0.5 s, halfway to 0.8 s at each answer: 0.65, 0.725, 0.76...
        assert len(page_hits(hosts.slow)) == 6
        assert min(gaps(hosts.slow.log)[-3:]) >= 0.725 - TOLERANCE

    def test_a_quick_host_starts_at_the_start_delay_and_is_then_asked_sooner(self, hosts):
        spacing = gaps(hosts.quick.log)
        assert spacing[0] >= START_DELAY / 2 - TOLERANCE
        assert min(spacing[-4:]) < START_DELAY / 2

    def test_quick_errors_never_lower_the_delay(self, hosts):
        assert [hit.status for hit in page_hits(hosts.erring)] == [200] + [404] * 6
        assert min(gaps(hosts.erring.log)) >= START_DELAY - TOLERANCE


def test_the_delay_stops_at_its_maximum(serve, mannerly):
    server = serve(slowly(hub("Capped", numbered(3)) | NO_FILES, 0.05))
    mannerly.crawl(
        "site",
        url=server.url,
        AUTOTHROTTLE_ENABLED=True,
        AUTOTHROTTLE_START_DELAY=0.1,
        # Unclamped, this asks for 25 s or more.
        AUTOTHROTTLE_TARGET_CONCURRENCY=0.001,
        AUTOTHROTTLE_MAX_DELAY=0.3,
        DOWNLOAD_DELAY_JITTER=0,
    )
    spacing = gaps(server.log)
    assert spacing[-1] >= 0.3 - TOLERANCE
    assert max(spacing) < 10
    assert most_at_once(server.log) == 1


@pytest.mark.slow
def test_the_caps_on_a_host_and_on_the_whole_crawl_are_reached_and_never_passed(serve, mannerly):
    sizes = {"large": 16, "small": 4, "smaller": 3}
    hosts = serve.hosts(**{name: slowly(hub(name, numbered(n)), 0.2) for name, n in sizes.items()})
    mannerly.crawl("site", urls=hosts.urls, CONCURRENT_REQUESTS=3, CONCURRENT_REQUESTS_PER_DOMAIN=2)
    assert max(most_at_once(server.log) for server in hosts) == 2
    assert most_at_once([hit for server in hosts for hit in server.log]) == 3


BUSY = """
    import time
    import scrapy

    class Mine(scrapy.Spider):
        name = "mine"

        async def start(self):
            for url in open("urls.txt").read().split():
                yield scrapy.Request(url)

        def parse(self, response):
            if "Huge" in response.text:
                time.sleep(3)
            yield {"url": response.url, "latency": response.meta["download_latency"]}
"""


@pytest.mark.slow
def test_a_page_that_holds_up_the_process_is_not_charged_to_another_host(serve, mannerly):
    asked = threading.Event()

    def other(hit):
        asked.set()
        return Reply(page("Other"), delay=0.5)

    hosts = serve.hosts(huge={"/": lambda _: asked.wait(30) and page("Huge")}, other={"/": other})
    mannerly.spider(BUSY)
    result = mannerly.crawl("mine", urls=hosts.urls)
    [hit] = page_hits(hosts.other)
    measured = result.rows_from(hosts.other)["/"]["latency"]
    assert measured == pytest.approx(hit.finished - hit.arrived, abs=0.4)
