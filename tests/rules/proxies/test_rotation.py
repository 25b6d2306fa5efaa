"""The choice among proxies, by an injected clock."""

import pytest

from crawler.rules.proxies.errors import ProxyError, ProxyProblem
from crawler.rules.proxies.rotation import Culprit, Rotation
from crawler.rules.retries import RetryRules
from crawler.urls.proxy_urls import Proxy

A, B, C = (Proxy("http", name, 80) for name in "abc")
RULES = RetryRules(times=4, base=2, max_elapsed=900)


def fail(rotation, proxy, problem, now, host="shop", wait=None):
    return rotation.failed(host, proxy, ProxyError(problem, problem.name, wait), now, now)


def stops_after(rotation, problem, start):
    for now in range(start, start + 2000):
        if proxy := rotation.choose("shop", now):
            fail(rotation, proxy, problem, now)
        if rotation.hopeless(now):
            return now - start
    return None


def test_each_host_goes_round_the_whole_list():
    rotation = Rotation([A, B, A], RULES)
    turns = [(rotation.choose("one", 1), rotation.choose("two", 1)) for _ in range(3)]
    assert turns == [(A, B), (B, A), (A, B)]


def test_a_failing_proxy_rests_twice_as_long_each_time_and_is_tried_by_one_request():
    rotation, tried = Rotation([A, B], RULES), []
    for now in range(1, 500):
        chosen = [rotation.choose("shop", now) for _ in range(4)]
        if A in chosen:
            assert now == 1 or chosen.count(A) == 1
            tried.append(now)
            fail(rotation, A, ProxyProblem.UNREACHABLE, now)
        rotation.answered("shop", B, now, now)
    assert tried == [1, 31, 91, 211, 451]


def test_requests_that_fail_together_are_one_failure():
    rotation = Rotation([A], RULES)
    for number in range(100):
        rotation.failed(f"host{number}", A, ProxyError(ProxyProblem.DENIED, "no"), 1, 2)
    assert (rotation.hopeless(2), rotation.next_ready) == (None, 4)


@pytest.mark.parametrize(
    ("problem", "has_worked", "low", "high"),
    [
        (ProxyProblem.UNREACHABLE, False, 5, 60),
        (ProxyProblem.UNREACHABLE, True, 900, 920),
        (ProxyProblem.DENIED, True, 5, 60),
        (ProxyProblem.BUSY, False, 900, 920),
    ],
)
def test_it_waits_long_only_for_what_may_pass(problem, has_worked, low, high):
    rotation = Rotation([A, B], RULES)
    if has_worked:
        rotation.answered("shop", A, 1, 1)
    assert low <= stops_after(rotation, problem, 10) <= high


def test_a_proxys_retry_after_is_kept_and_a_very_long_one_ends_the_wait():
    rotation = Rotation([A], RULES)
    fail(rotation, A, ProxyProblem.BUSY, 1, wait=100)
    rotation.answered("other", A, 0.5, 2)
    assert (rotation.choose("shop", 100), rotation.choose("shop", 101)) == (None, A)
    fail(rotation, A, ProxyProblem.BUSY, 102, wait=3600)
    assert rotation.hopeless(102)


@pytest.mark.parametrize(
    ("problem", "soon", "late"),
    [
        (ProxyProblem.DENIED, Culprit.HOST, Culprit.HOST),
        (ProxyProblem.BUSY, Culprit.LIMIT, Culprit.HOST),
    ],
)
def test_one_host_cannot_keep_a_working_proxy_at_rest(problem, soon, late):
    rotation = Rotation([A], RULES)
    assert fail(rotation, A, problem, 1) is Culprit.PROXY
    rotation.answered("other", A, 5, 5)
    assert (fail(rotation, A, problem, 6), fail(rotation, A, problem, 1000)) == (soon, late)
    assert rotation.choose("other", 1000) == A


def test_a_dead_site_gets_a_few_second_opinions_and_rests_no_proxy():
    proxies = [Proxy("http", "many", port) for port in range(1, 20)]
    rotation = Rotation(proxies, RULES)
    blames = [fail(rotation, rotation.choose("shop", 1), ProxyProblem.FAILED, 1) for _ in range(6)]
    assert blames == [Culprit.UNKNOWN] * 3 + [Culprit.HOST] * 3
    assert not any(map(rotation.is_failing, proxies))


def test_a_proxy_that_fails_where_another_works_is_rested():
    rotation = Rotation([A, B], RULES)
    assert fail(rotation, A, ProxyProblem.FAILED, 1) is Culprit.UNKNOWN
    assert rotation.answered("shop", B, 2, 2) == [A]
    assert {rotation.choose("shop", 3) for _ in range(4)} == {B}
    assert fail(rotation, A, ProxyProblem.FAILED, 40) is Culprit.PROXY


def test_a_site_keeps_seeing_the_address_that_it_refused():
    rotation = Rotation([A, B, C], RULES)
    rotation.refused("shop", B, 1)
    assert {rotation.choose("shop", 900) for _ in range(3)} == {B}
    assert {rotation.choose("other", 900) for _ in range(3)} == {A, B, C}
    assert {rotation.choose("shop", 902) for _ in range(3)} == {A, B, C}
