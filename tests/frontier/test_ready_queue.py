"""Slow hosts pass the others, and starve none."""

from dataclasses import replace

from crawler.frontier.host import ActiveSource, Host
from crawler.frontier.ready_queue import ReadyQueue
from crawler.store.values.entries import HostId
from tests.rules.throttling.test_host_delay import RULES


def host(gap):
    return Host(HostId("a", "a"), ActiveSource("a"), replace(RULES, adaptive=False, floor=gap))


def test_a_slow_host_goes_first_and_alone_when_the_processor_is_short():
    line, quick, slow = ReadyQueue(), host(0.1), host(2)
    for each in (quick, slow, quick):
        line.join(each)
    assert [line.next(slow_only=short) for short in (1, 1, 0, 0)] == [slow, None, quick, None]


def test_quick_hosts_keep_a_share_among_any_number_of_slow_ones():
    line, quick = ReadyQueue(), [host(0.1) for _ in range(100)]
    for each in (*quick, *(host(2) for _ in range(1000))):
        line.join(each)
    assert {line.next(slow_only=False) for _ in range(600)} >= set(quick)
