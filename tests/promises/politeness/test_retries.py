"""The crawler waits when told, backs off when it is not, and knows when to give up."""

import math
import threading
import time
from email.utils import formatdate

import pytest

from tests.sites import (
    TOLERANCE,
    chain,
    error,
    gaps,
    hub,
    numbered,
    page,
    page_hits,
    quiet_after,
    slowly,
)

BASE = 0.1
RETRY_TIMES = 3
WAIT = 2
HOUR = 3600


def wait_for(seconds, status=429):
    return error(status, {"Retry-After": str(seconds)})


def wait_for_date(clock_error):
    def answer(hit):
        now = math.ceil(time.time()) + clock_error
        dates = {"Date": now, "Retry-After": now + WAIT}
        return error(429, {name: formatdate(at, usegmt=True) for name, at in dates.items()})

    return answer


TOLD_TO_WAIT = {
    "seconds": wait_for(WAIT),
    "seconds_on_a_503": wait_for(WAIT, 503),
    "date": wait_for_date(0),
    "date_by_a_slow_clock": wait_for_date(-HOUR),
    "date_by_a_fast_clock": wait_for_date(HOUR),
} | {f"seconds_again_{n}": wait_for(WAIT) for n in range(4)}
NOT_TOLD = {
    "bare_429": error(429),
    "nonsense": wait_for("soon"),
    "negative": wait_for(-5),
}
PASSING = {"502": error(502), "503": error(503), "408": error(408), "dropped_connection": b""}
FINAL = (401, 403, 404, 410)


def troubled(name, *answers):
    """/p1 gives the answers and then its page; /p2 and /p3 are fine."""
    return hub(name, numbered(3)) | {"/p1": [*answers, page(f"{name} at last")]}


@pytest.fixture(scope="module")
def hosts(serve):
    once = TOLD_TO_WAIT | NOT_TOLD | PASSING
    return serve.hosts(
        **{name: troubled(name, answer) for name, answer in once.items()},
        thrice=troubled("Thrice", *[error(500)] * 3),
        broken=hub("Broken", numbered(3)) | {"/p1": error(500)},
        final=hub("Final", [f"/{n}" for n in FINAL]) | {f"/{n}": error(n) for n in FINAL},
    )


@pytest.fixture(scope="module")
def result(hosts, new_mannerly):
    return new_mannerly().crawl(
        "site", urls=hosts.urls, RETRY_BACKOFF_BASE=BASE, RETRY_TIMES=RETRY_TIMES
    )


@pytest.mark.parametrize("name", TOLD_TO_WAIT)
def test_retry_after_pauses_the_whole_host_and_then_the_page_is_got(hosts, result, name):
    server = hosts[name]
    assert quiet_after(server.hits("/p1")[0], server.log) >= WAIT - TOLERANCE
    assert "/p1" in result.rows_from(server)


def test_hosts_told_the_same_wait_do_not_all_come_back_together(hosts, result):
    servers = [hosts[name] for name in TOLD_TO_WAIT if name.startswith("seconds")]
    waits = [quiet_after(server.hits("/p1")[0], server.log) for server in servers]
    assert max(waits) - min(waits) > 2 * TOLERANCE


@pytest.mark.parametrize("name", NOT_TOLD)
def test_a_429_with_no_usable_wait_pauses_the_host_by_the_back_off(hosts, result, name):
    server = hosts[name]
    assert quiet_after(server.hits("/p1")[0], server.log) >= BASE - TOLERANCE
    assert "/p1" in result.rows_from(server)


@pytest.mark.parametrize("name", PASSING)
def test_a_passing_fault_is_retried_after_a_wait(hosts, result, name):
    [wait] = gaps(hosts[name].hits("/p1"))
    assert wait >= BASE - TOLERANCE
    assert "/p1" in result.rows_from(hosts[name])


def test_each_wait_is_double_the_last(hosts, result):
    waits = gaps(hosts.thrice.hits("/p1"))
    assert len(waits) == 3
    for n, wait in enumerate(waits):
        assert wait >= BASE * 2**n - TOLERANCE
    assert "/p1" in result.rows_from(hosts.thrice)


def test_a_url_fails_after_its_last_try_and_the_rest_of_its_host_is_kept(hosts, result):
    assert len(hosts.broken.hits("/p1")) == 1 + RETRY_TIMES
    assert set(result.rows_from(hosts.broken)) == {"/", "/p2", "/p3"}
    assert result.pages["failed"] == 1


def test_a_refusal_or_a_missing_page_is_final(hosts, result):
    assert [len(hosts.final.hits(f"/{status}")) for status in FINAL] == [1] * len(FINAL)
    assert (result.pages["refused"], result.pages["gone"]) == (2, 2)


@pytest.mark.slow
def test_retries_also_end_when_their_time_is_up(serve, mannerly):
    server = serve(hub("Endless", numbered(2)) | {"/p1": error(500)})
    result = mannerly.crawl(
        "site", url=server.url, RETRY_TIMES=50, RETRY_BACKOFF_BASE=BASE, RETRY_MAX_ELAPSED=1
    )
    # Waits of 0.1, 0.2, 0.4 and 0.8 s pass the second.
    assert 2 <= len(server.hits("/p1")) <= 5
    assert result.pages == {"ok": 2, "failed": 1}


def test_a_post_is_sent_again_only_if_the_spider_says_that_is_safe(serve, mannerly):
    server = serve({path: [error(503), page(path)] for path in ("/order", "/search")})
    mannerly.spider("""
        import scrapy

        class Forms(scrapy.Spider):
            name = "forms"

            async def start(self):
                yield scrapy.Request(f"{self.url}/order", method="POST", body="n=1")
                yield scrapy.Request(
                    f"{self.url}/search", method="POST", body="q=2", meta={"idempotent": True}
                )

            def parse(self, response):
                yield {"title": response.css("h1::text").get()}
    """)
    result = mannerly.crawl("forms", url=server.url, ALLOWED_NETWORKS="127.0.0.0/8")
    assert [(hit.method, hit.body) for hit in server.hits("/order")] == [("POST", b"n=1")]
    assert [(hit.method, hit.body) for hit in server.hits("/search")] == [("POST", b"q=2")] * 2
    assert result.pages == {"ok": 1, "failed": 1}


@pytest.mark.slow
def test_a_waiting_host_never_delays_another_even_with_one_slot_between_them(serve, mannerly):
    hosts = serve.hosts(
        waiting=hub("Waiting") | {"/": [wait_for(4), page("Waiting")]},
        bystander=chain("Bystander", numbered(10)),
    )
    mannerly.crawl("site", urls=hosts.urls, CONCURRENT_REQUESTS=1)
    refusal, retry = hosts.waiting.hits("/")
    assert refusal.finished < hosts.bystander.hits("/p10")[0].arrived < retry.arrived


class SharedAddress:
    """A crawl in which neighbours say 429 while calm.localhost is halfway through its pages."""

    BASE = 0.8

    def __init__(self, serve, mannerly, ip_backoffs):
        self._halfway = threading.Event()
        pages = slowly(chain("Calm", numbered(24)), 0.04)
        middle = pages["/p10"]
        pages["/p10"] = lambda _: self._halfway.set() or middle
        for name in ip_backoffs:
            pages[f"{name}.localhost/"] = [self._refuse, page(name)]
        server = serve(pages)
        urls = [f"http://{name}.localhost:{server.port}/" for name in ["calm", *ip_backoffs]]
        mannerly.crawl("site", urls=urls, RETRY_BACKOFF_BASE=self.BASE)

        calm = [hit for hit in page_hits(server) if hit.host == "calm.localhost"]
        refusals = [hit for hit in server.log if hit.status == 429]
        assert (len(calm), len(refusals)) == (25, len(ip_backoffs))
        self.gaps_before, self.gaps_after = gaps(calm[:11]), gaps(calm[10:])

    def _refuse(self, hit):
        self._halfway.wait(timeout=30)
        return wait_for(WAIT)


@pytest.mark.slow
def test_a_429_slows_the_other_hosts_on_its_address_which_were_quick_until_then(serve, mannerly):
    crawl = SharedAddress(serve, mannerly, ["a"])
    slowed = crawl.BASE / 4 - TOLERANCE
    assert min(crawl.gaps_before) < slowed
    assert sum(gap >= slowed for gap in crawl.gaps_after) >= 2


@pytest.mark.slow
def test_429s_from_three_hosts_pause_their_address(serve, mannerly):
    crawl = SharedAddress(serve, mannerly, ["a", "b", "c"])
    assert max(crawl.gaps_after) >= crawl.BASE - TOLERANCE
