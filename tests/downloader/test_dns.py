"""Look-ups are shared, cached for a time, and never starved by those that hang."""

import asyncio
import errno
import socket
import threading
from unittest.mock import Mock

import pytest
from scrapy.utils.defer import deferred_f_from_coro_f

from crawler.downloader.dns import Resolver
from crawler.downloader.errors import ErrorKind, download_error_of
from tests.downloader.servers import page

HERE = ("127.0.0.1",)


@pytest.fixture
def hang():
    """A look-up that answers only once `hang.over` is set."""
    over = threading.Event()
    yield Mock(side_effect=lambda: over.wait(30) and HERE, over=over)
    over.set()


async def outcome(resolver, name):
    try:
        return await resolver.resolve(name)
    except Exception as error:
        return download_error_of(error).fault


@pytest.mark.parametrize(
    ("host", "addresses"),
    [
        ("127.0.0.9", ("127.0.0.9",)),
        ("[::1]", ("::1",)),
        ("localhost", ("127.0.0.1", "::1")),
        ("Shop.Localhost.", ("127.0.0.1", "::1")),
    ],
)
@deferred_f_from_coro_f
async def test_literals_and_localhost_need_no_look_up(monkeypatch, host, addresses):
    monkeypatch.setattr(socket, "getaddrinfo", Mock(side_effect=AssertionError))
    assert await Resolver(5, 10).resolve(host) == addresses


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (socket.gaierror(socket.EAI_NONAME, ""), ErrorKind.DNS),
        (socket.gaierror(socket.EAI_AGAIN, ""), ErrorKind.DNS_TEMPORARY),
        (OSError(errno.EMFILE, ""), ErrorKind.LOCAL),
        (UnicodeError("label too long"), ErrorKind.DNS),
    ],
)
@deferred_f_from_coro_f
async def test_a_failure_has_its_fault_and_is_not_remembered(names, error, fault):
    names["a.test"] = Mock(side_effect=[error, HERE * 2])
    resolver = Resolver(5, 10)
    assert [await outcome(resolver, "a.test") for _ in range(2)] == [fault, HERE]


@deferred_f_from_coro_f
async def test_answers_expire(names):
    names["a.test"], clock = Mock(return_value=HERE), Mock()
    resolver = Resolver(5, 10, ttl=300, clock=clock)
    for clock.return_value, calls in [(0, 1), (299, 1), (300, 2)]:
        await resolver.resolve("a.test")
        assert names["a.test"].call_count == calls


@deferred_f_from_coro_f
async def test_a_full_cache_forgets_the_least_recently_used_name(names):
    names.update({name: Mock(return_value=HERE) for name in "abc"})
    resolver = Resolver(5, 2)
    for name in "abacab":
        await resolver.resolve(name)
    assert [names[name].call_count for name in "abc"] == [1, 2, 1]


@deferred_f_from_coro_f
async def test_callers_share_a_look_up_even_if_one_gives_up(names, hang):
    names["a.test"], resolver = hang, Resolver(5, 0)
    first, second = (asyncio.create_task(resolver.resolve("a.test")) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    hang.over.set()
    assert (await second, hang.call_count) == (HERE, 1)


@deferred_f_from_coro_f
async def test_look_ups_that_time_out_make_way_for_live_ones(names, hang):
    names.update(a=hang, b=hang, live=HERE)
    resolver = Resolver(0.3, 10, capacity=2)
    outcomes = await asyncio.gather(*(outcome(resolver, name) for name in names))
    assert outcomes == [ErrorKind.DNS_TEMPORARY, ErrorKind.DNS_TEMPORARY, HERE]
    assert all(thread.daemon for thread in threading.enumerate() if thread.name == "dns")


@deferred_f_from_coro_f
async def test_hanging_threads_are_bounded_and_a_name_has_only_one(names, hang):
    names.update(dict.fromkeys("abcd", hang))
    resolver = Resolver(0.02, 10, capacity=1)
    outcomes = [await outcome(resolver, name) for name in "aabcd"]
    assert outcomes == [ErrorKind.DNS_TEMPORARY] * 4 + [ErrorKind.LOCAL]


@deferred_f_from_coro_f
async def test_a_host_that_cannot_be_reached_is_looked_up_again(net, names):
    server = await net.serve(page(), host="127.0.0.3")
    names["moving.test"] = Mock(side_effect=[("127.0.0.2",), ("127.0.0.3",)])
    url = f"http://moving.test:{server.port}/"
    assert (await net.download_error(url)).fault is ErrorKind.NO_CONNECTION
    assert (await net.get(url)).body == b"hello"
