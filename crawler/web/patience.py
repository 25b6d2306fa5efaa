"""When to leave a host alone for the rest of a run."""

from dataclasses import dataclass

from crawler.web.retry import RetryRules

_CHALLENGES = 10
_ERRORS = 20


@dataclass(slots=True)
class Patience:
    """Counts the ways in which a host has let us down since it last gave a real answer."""

    challenges: int = 0
    unreachable: int = 0
    rate_limits: int = 0
    errors: int = 0
    since: float | None = None
    silent: bool = False
    """The last request got no answer at all."""
    ran_out: str | None = None
    """Why the host is left alone, once it is."""

    def answered(self) -> None:
        self.challenges = self.unreachable = self.rate_limits = self.errors = 0
        self.since = None

    def challenged(self) -> None:
        self.unreachable = 0
        self.challenges += 1
        if self.challenges >= _CHALLENGES:
            self.ran_out = f"{_CHALLENGES} challenges in a row"

    def could_not_connect(self, rules: RetryRules) -> None:
        self.unreachable += 1
        # More than any one URL may use up, so that a closed port alone never does it.
        if self.unreachable >= 3 * (max(rules.times, 2) + 1):
            self.ran_out = f"no connection {self.unreachable} times in a row"

    def erred(self, rules: RetryRules, now: float) -> None:
        self.errors += 1
        self.since = now if self.since is None else self.since
        if self.errors >= _ERRORS and now - self.since > rules.max_elapsed:
            self.ran_out = "nothing but errors for longer than RETRY_MAX_ELAPSED"
