"""When a host is next due.

After each good response, delay = (delay + latency / AUTOTHROTTLE_TARGET_CONCURRENCY) / 2. The
latency leaves out the time to connect, and any time for which we were too busy to read. Jitter
never takes the gap under DOWNLOAD_DELAY or Crawl-delay.

A 429 or a challenge doubles the gap, up to AUTOTHROTTLE_MAX_DELAY. An error doubles it only up to
RETRY_BACKOFF_BASE or twice the usual gap, whichever is longer.
"""

from dataclasses import dataclass

from crawler.rules.retries import with_jitter

# A slow-down halves with each good page while it is long, and tails off gently once it is cheap.
_FAST_FADE = 0.5
_SLOW_FADE = 0.8
_IDLE_HALF_LIFE = 600.0
_ABOVE_THE_FLOOR = 0.1
_GOLDEN = 0.618
# A Date has whole seconds, and is as old as the download that it came with.
_CLOCKS_AGREE = 60.0


@dataclass(frozen=True, slots=True)
class PaceRules:
    floor: float
    adaptive: bool
    start_delay: float
    target_concurrency: float
    max_delay: float
    jitter: float
    step: float
    """The back-off base, which sets the scale of slow-downs."""
    concurrency: int = 1


@dataclass(slots=True)
class Pace:
    """What is known of a host's pace. It is stored, and shared by every job."""

    delay: float | None = None
    """AutoThrottle's delay; None until the first response."""
    slowdown: float = 0.0
    """The least gap for now, after errors or refusals."""
    sent_at: float = 0.0
    luck: float = 0.5
    """The draw, from 0 to 1, that jitters the next gap."""
    paused_until: float = 0.0
    asked_until: float = 0.0
    """The part of the pause that the host asked for, without our jitter."""
    crawl_delay: float = 0.0
    """What its robots.txt last asked for, for those who plan ahead without reading that."""
    retry_after_at: float = 0.0
    retry_after: float = 0.0
    """The last Retry-After. Its time is the host's if our clock differed, and is never rewound."""

    def gap(self, rules: PaceRules) -> float:
        """The gap between requests, before jitter."""
        return max(self._calm_gap(rules), min(self.slowdown, rules.max_delay))

    def due(self, rules: PaceRules, *, crowded: bool = False) -> float:
        """`crowded` says that another host on the same address has just answered 429."""
        gap = self.gap(rules)
        least = max(rules.floor, min(self.slowdown, rules.max_delay))
        if crowded:
            gap = least = max(gap, min(self._doubled(rules), rules.max_delay))
        # Jitter is even around the gap. Where the floor cuts it off, a little is kept above.
        low = max(least, gap * (1 - rules.jitter))
        high = max(2 * gap - low, gap * (1 + rules.jitter * _ABOVE_THE_FLOOR))
        high = min(high, max(rules.max_delay, rules.floor * (1 + rules.jitter * _ABOVE_THE_FLOOR)))
        return max(self.paused_until, self.sent_at + low + (high - low) * self.luck)

    def sent(self, now: float) -> None:
        self.sent_at = max(self.sent_at, now)

    def draw(self, chance: float) -> None:
        """Steps of about the golden ratio never run long or short for several gaps together."""
        self.luck = (self.luck + _GOLDEN + (chance - 0.5) / 10) % 1

    def answered(self, rules: PaceRules, latency: float, *, good: bool) -> None:
        """AutoThrottle's rule. An error page is quick to serve, so it never lowers the delay."""
        if rules.adaptive:
            old = self._delay(rules)
            new = _clamp((old + latency / rules.target_concurrency) / 2, rules)
            self.delay = new if good else max(old, new)
        if good and self.slowdown:
            self.slowdown *= _FAST_FADE if self.slowdown > rules.step else _SLOW_FADE
            if self.slowdown <= max(self._calm_gap(rules), rules.step / 100):
                self.slowdown = 0.0

    def refused(self, rules: PaceRules) -> None:
        """A 429 or a challenge: the host wants less of us."""
        self.slowdown = min(self._doubled(rules), rules.max_delay)

    def erred(self, rules: PaceRules) -> None:
        """An error may be one page's own, so errors alone never slow a host to a crawl."""
        limit = min(max(rules.step, 2 * self._calm_gap(rules)), rules.max_delay)
        self.slowdown = max(self.slowdown, min(self._doubled(rules), limit))

    def pause(self, until: float, *, asked_until: float = 0.0) -> None:
        self.paused_until = max(self.paused_until, until)
        self.asked_until = max(self.asked_until, asked_until)

    def told_to_wait(
        self, now: float, seconds: float, luck: float, host_time: float | None = None
    ) -> None:
        """By Retry-After, which is never shortened. `host_time` is the response's Date."""
        if now + seconds >= self.asked_until:
            at = now if host_time is None or abs(host_time - now) <= _CLOCKS_AGREE else host_time
            self.retry_after_at, self.retry_after = at, seconds
        self.pause(now + with_jitter(seconds, luck), asked_until=now + seconds)

    def rewind(self, now: float) -> bool:
        """If the last request is dated ahead of now, has its waits begin now, and says so.

        Nothing tells how much of them has passed, so they bind in full.
        """
        if (ahead := self.sent_at - now) <= 0:
            return False
        self.sent_at = now
        self.paused_until = max(self.paused_until - ahead, 0.0)
        self.asked_until = max(self.asked_until - ahead, 0.0)
        return True

    def rested(self, now: float) -> None:
        """Brings a stored pace up to now: a slow-down fades while the host is left in peace."""
        self.rewind(now)
        # A run whose clock was wrong may have moved the pause, or misdated it from the start.
        if self.retry_after_at <= now < (until := self.retry_after_at + self.retry_after):
            self.pause(until, asked_until=until)
        self.slowdown *= 0.5 ** (max(0.0, now - self.sent_at) / _IDLE_HALF_LIFE)

    def _delay(self, rules: PaceRules) -> float:
        return _clamp(rules.start_delay if self.delay is None else self.delay, rules)

    def _calm_gap(self, rules: PaceRules) -> float:
        return self._delay(rules) if rules.adaptive else rules.floor

    def _doubled(self, rules: PaceRules) -> float:
        return max(2 * self.gap(rules), rules.step / 4)


def _clamp(delay: float, rules: PaceRules) -> float:
    return max(rules.floor, min(delay, rules.max_delay))
