"""The hosts that are due, in the order in which they get the processor."""

from collections import OrderedDict
from collections.abc import Sequence

from crawler.frontier.host import Host

# A host with this gap needs little of our time, and cannot make up for any that it loses.
_SLOW_GAP = 0.5
_SLOW_IN_A_ROW, _SLOW_TO_ONE = 64, 4


class ReadyQueue:
    """Slow hosts decide how long a run takes, so they pass the others, though not for ever."""

    def __init__(self) -> None:
        self._first: OrderedDict[Host, None] = OrderedDict()
        self._others: OrderedDict[Host, None] = OrderedDict()
        self._passed = 0

    def __len__(self) -> int:
        return len(self._first) + len(self._others)

    def join(self, host: Host) -> None:
        if host not in self._first and host not in self._others:
            (self._first if is_slow(host) else self._others)[host] = None

    def put_first(self, hosts: Sequence[Host]) -> None:
        self._passed = 0
        for host in reversed(hosts):
            self._others.pop(host, None)
            self._first[host] = None
            self._first.move_to_end(host, last=False)

    def next(self, *, slow_only: bool) -> Host | None:
        if self._first and (self._passed < _SLOW_IN_A_ROW or not self._others):
            self._passed += bool(self._others)
            return self._first.popitem(last=False)[0]
        if slow_only or not self._others:
            return None
        self._passed = max(self._passed - _SLOW_TO_ONE, 0)
        return self._others.popitem(last=False)[0]


def is_slow(host: Host) -> bool:
    return host.record.pace.gap(host.rules) >= _SLOW_GAP
