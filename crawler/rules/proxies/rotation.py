"""Which proxy takes the next request, which ones rest, and when none is of any use.

A proxy rests if it cannot be reached, refuses our credentials or is over a limit. If it gets no
answer from the site, up to three others are tried, and it rests only if one of them gets through.
After a site's refusal, the host keeps the same proxy for RETRY_MAX_ELAPSED.

When every proxy fails, the crawl tries at least every 15 s. It stops after RETRY_MAX_ELAPSED, or
after RETRY_TIMES more tries if the credentials are refused or no proxy has ever answered.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from crawler.rules.proxies.errors import ProxyError, ProxyProblem
from crawler.rules.retries import RetryRules
from crawler.urls.proxy_urls import Proxy

_FIRST_REST, _MAX_REST = 30.0, 600.0
_MAX_WHEN_ALL_FAIL = 15.0
_SECOND_OPINIONS = 3
_MAX_HOSTS = 10_000
_SHOWN_UP = ProxyError(ProxyProblem.FAILED, "it could not fetch what another proxy could")


class Culprit(Enum):
    PROXY = auto()
    """The proxy rests, and the URL keeps its attempts."""
    UNKNOWN = auto()
    """Another proxy is asked, and the URL keeps its attempts."""
    LIMIT = auto()
    """The proxy has a limit for this host. The host waits, and the URL keeps its attempts."""
    HOST = auto()
    """It counts as a failed attempt."""


@dataclass(slots=True)
class _Health:
    failures: int = 0
    """In a row."""
    error: ProxyError | None = None
    since: float = 0.0
    failed_at: float = 0.0
    tried_at: float = 0.0
    asked_until: float = 0.0
    answered_at: float = 0.0
    """When the latest request that it got an answer to was begun."""


@dataclass(slots=True)
class _HostHistory:
    """What one host has met."""

    turn: int
    failed: dict[Proxy, float] = field(default_factory=dict)
    """When each proxy first failed it, since its last answer."""
    refused: Proxy | None = None
    refused_at: float = 0.0


class Rotation:
    def __init__(self, proxies: Sequence[Proxy], rules: RetryRules) -> None:
        self._rules = rules
        self._proxies = list(dict.fromkeys(proxies))
        self._health = {proxy: _Health() for proxy in self._proxies}
        self._histories: OrderedDict[str, _HostHistory] = OrderedDict()
        self._failing = 0
        self._hosts_seen = 0

    def __len__(self) -> int:
        return len(self._proxies)

    def choose(self, host: str, now: float) -> Proxy | None:
        """Each host goes round the list. None if all are resting."""
        history = self._history(host)
        # A change of address must not get round a refusal.
        kept = history.refused if now - history.refused_at <= self._rules.max_elapsed else None
        if kept is not None and not self._health[kept].failures and kept not in history.failed:
            return kept if self._ready_at(kept) <= now else None
        chosen = None
        for step in range(len(self)):
            proxy = self._proxies[(history.turn + step) % len(self)]
            if self._ready_at(proxy) <= now and (chosen is None or proxy not in history.failed):
                chosen = (proxy, history.turn + step + 1)
                if proxy not in history.failed:
                    break
        if chosen is None:
            return None
        proxy, history.turn = chosen
        if self._health[proxy].failures and self._failing < len(self):
            # One request is enough to learn whether it is back.
            self._health[proxy].tried_at = now
        return proxy

    @property
    def next_ready(self) -> float:
        return min(map(self._ready_at, self._proxies))

    def is_failing(self, proxy: Proxy) -> bool:
        return self._health[proxy].failures > 0

    def answered(self, host: str, proxy: Proxy, began: float, now: float) -> list[Proxy]:
        """The site's answer came. Returns the proxies that this shows to be failing."""
        health, history = self._health[proxy], self._history(host)
        self._failing -= health.failures > 0
        health.failures, health.error = 0, None
        health.answered_at = max(health.answered_at, began)
        history.failed.pop(proxy, None)
        shown = [
            other
            for other, at in history.failed.items()
            if self._health[other].answered_at < at and not self.is_failing(other)
        ]
        for other in shown:
            self._rest(other, _SHOWN_UP, now)
        history.failed.clear()
        return shown

    def refused(self, host: str, proxy: Proxy, now: float) -> None:
        """The site refused a request that came through this proxy."""
        history = self._history(host)
        history.refused, history.refused_at = proxy, now

    def failed(
        self, host: str, proxy: Proxy, error: ProxyError, began: float, now: float
    ) -> Culprit:
        health, history = self._health[proxy], self._history(host)
        is_new = proxy not in history.failed
        since = history.failed.setdefault(proxy, now)
        if error.problem is ProxyProblem.BANNED:
            del history.failed[proxy]
            self.refused(host, proxy, now)
            return Culprit.HOST
        if error.problem is ProxyProblem.FAILED and health.error is _SHOWN_UP:
            error = _SHOWN_UP
        elif error.problem is ProxyProblem.FAILED:
            in_doubt = sum(not self.is_failing(other) for other in history.failed)
            untried = any(
                p not in history.failed and self._ready_at(p) <= now for p in self._proxies
            )
            worth_it = is_new and untried and in_doubt <= _SECOND_OPINIONS
            return Culprit.UNKNOWN if worth_it else Culprit.HOST
        works = health.answered_at > since and not health.failures
        if works and error.problem is not ProxyProblem.UNREACHABLE:
            # It has served other hosts meanwhile, so this is about the one.
            may_wait = error.problem is ProxyProblem.BUSY and now - since <= self._rules.max_elapsed
            return Culprit.LIMIT if may_wait else Culprit.HOST
        # The requests that were under way together are one failure.
        if began >= health.failed_at or not health.failures:
            self._rest(proxy, error, now)
        health.asked_until = max(health.asked_until, now + (error.wait or 0.0))
        return Culprit.PROXY

    def hopeless(self, now: float) -> str | None:
        """Why to stop, if every proxy is failing and more waiting is no use."""
        if self._failing < len(self):
            return None
        every = self._health.values()
        problems = {health.error.problem for health in every if health.error}
        has_worked = any(health.answered_at for health in every)
        # One that has worked may be restarting, and a limit passes. A wrong password stays wrong.
        may_pass = ProxyProblem.BUSY in problems or (
            has_worked and problems != {ProxyProblem.DENIED}
        )
        tried_enough = sum(health.failures for health in every) >= len(self) + self._rules.times
        waited = max(now, min(health.asked_until for health in every)) - max(h.since for h in every)
        if waited <= self._rules.max_elapsed and (may_pass or not tried_enough):
            return None
        proxy, health = max(self._health.items(), key=lambda pair: pair[1].tried_at)
        which = f"{proxy}" if len(self) == 1 else f"all {len(self)} fail, such as {proxy}"
        return f"{which}: {health.error and health.error.reason}"

    def _rest(self, proxy: Proxy, error: ProxyError, now: float) -> None:
        health = self._health[proxy]
        if not health.failures:
            self._failing += 1
            health.since = now
        health.failures += 1
        health.error, health.failed_at, health.tried_at = error, now, now

    def _ready_at(self, proxy: Proxy) -> float:
        health = self._health[proxy]
        if not health.failures:
            return health.asked_until
        if self._failing < len(self):
            rest = min(_FIRST_REST * 2 ** min(health.failures - 1, 10), _MAX_REST)
        else:
            rest = min(max(self._rules.backoff(health.failures, 0), 0.05), _MAX_WHEN_ALL_FAIL)
        return max(health.asked_until, health.tried_at + rest)

    def _history(self, host: str) -> _HostHistory:
        if host not in self._histories:
            self._histories[host] = _HostHistory(self._hosts_seen)
            self._hosts_seen += 1
            if len(self._histories) > _MAX_HOSTS:
                self._histories.popitem(last=False)
        self._histories.move_to_end(host)
        return self._histories[host]
