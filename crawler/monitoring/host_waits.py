"""Which hosts are waiting, why, and for how long."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from crawler.frontier.host import Host
from crawler.rules.throttling.ip_backoff import IpBackoffs
from crawler.store.values.entries import HostId

# Every host waits a moment for its lease and its robots.txt, which is no news.
_MOMENT = 1.0
_MAX_REMEMBERED = 4096


class Why(StrEnum):
    RETRY_AFTER = "Retry-After"
    BACK_OFF = "back-off"
    CHALLENGE = "challenge"
    CRAWL_DELAY = "Crawl-delay"
    ROBOTS = "robots.txt"
    LEASE = "another job's lease"
    NETWORK = "our network"


class Wait(NamedTuple):
    host: str
    why: Why
    seconds: float
    known_end: bool = True
    """Whether `seconds` are yet to come. If not, they have gone by."""


class Waits:
    """Works out the hosts' waits, and remembers since when each has had its cause."""

    def __init__(self) -> None:
        self._since: dict[HostId, tuple[Why, float]] = {}
        self._asked: dict[HostId, float] = {}

    def asked(self, host: HostId, until: float) -> None:
        """A host that asks for a long wait may leave memory before anyone has looked at it."""
        self._asked[host] = until
        if len(self._asked) > _MAX_REMEMBERED:
            del self._asked[next(iter(self._asked))]

    def among(
        self,
        hosts: Mapping[HostId, Host],
        ip_backoffs: IpBackoffs,
        offline_since: float | None,
        now: float,
    ) -> list[Wait]:
        if offline_since is not None:
            return [Wait("all hosts", Why.NETWORK, now - offline_since, known_end=False)]
        self._asked = {id: until for id, until in self._asked.items() if until > now}
        waits = [
            Wait(id.name, Why.RETRY_AFTER, until - now)
            for id, until in self._asked.items()
            if id not in hosts
        ]
        before, self._since = self._since, {}
        for id, host in hosts.items():
            if (found := _cause(host, ip_backoffs, now)) is None:
                continue
            why, until = found
            if until > now:
                waits.append(Wait(id.name, why, until - now))
                continue
            earlier, since = before.get(id, (why, now))
            since = since if earlier is why else now
            self._since[id] = (why, since)
            if now - since >= _MOMENT:
                waits.append(Wait(id.name, why, now - since, known_end=False))
        return waits


def _cause(host: Host, ip_backoffs: IpBackoffs, now: float) -> tuple[Why, float] | None:
    """Returns why a host waits and until when, if known. The ordinary gap is no wait."""
    if not host.busy:
        return None
    if not host.arrived or host.source.yielding:
        return Why.LEASE, 0.0
    pace = host.record.pace
    until = max(host.wake_at or 0.0, pace.paused_until, host.postponed_until or 0.0)
    if pace.asked_until > now or (pace.asked_until > pace.sent_at and pace.paused_until > now):
        return Why.RETRY_AFTER, until
    if None in host.site_files.values():
        return Why.ROBOTS, until
    if until <= now or host.downloading:
        return None
    if host.breaker.challenges:
        return Why.CHALLENGE, until
    only_retries = not host.queue.fresh and host.queue.next_time(out_of_band_only=False) == until
    paused = max(pace.paused_until, ip_backoffs.paused_until(host.record.address)) > now
    if paused or only_retries or pace.slowdown > host.crawl_delay:
        return Why.BACK_OFF, until
    return (Why.CRAWL_DELAY, until) if host.crawl_delay > host.base_rules.floor else None
