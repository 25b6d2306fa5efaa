"""When challenges have become common enough to tell someone."""

from collections import deque
from dataclasses import dataclass

# A host is left alone after ten challenges in a row, so its rule must speak before that.
_HOST_WINDOW, _HOST_SAMPLE = 20, 10
_ALL_WINDOW, _ALL_SAMPLE = 200, 50
_MIN_CHALLENGES = 5
# Among many hosts some always challenge, and only the rate over all of them is news.
_MANY_HOSTS = 50


@dataclass(frozen=True, slots=True)
class Rise:
    host: str | None
    """None where it is over all hosts."""
    challenges: int
    pages: int

    def __str__(self) -> str:
        where = f"on {self.host}" if self.host else "over all hosts"
        share = self.challenges / self.pages
        return f"{self.challenges} of the last {self.pages} pages {where} ({share:.0%})"


class ChallengeWatch:
    """Reports once when the share of challenges among the latest pages is over `rate`."""

    def __init__(self, rate: float, *, has_alerted: bool = False) -> None:
        self._rate, self._alerted = rate, has_alerted
        self._all: deque[bool] = deque(maxlen=_ALL_WINDOW)
        self._hosts: dict[str, deque[bool]] = {}

    def answered(self, host: str, *, challenged: bool) -> Rise | None:
        if self._alerted:
            return None
        rise = None
        if len(self._hosts) < _MANY_HOSTS:
            own = self._hosts.setdefault(host, deque(maxlen=_HOST_WINDOW))
            own.append(challenged)
            rise = self._rise(host, own, _HOST_SAMPLE)
        self._all.append(challenged)
        rise = rise or self._rise(None, self._all, _ALL_SAMPLE)
        self._alerted = rise is not None
        return rise

    def _rise(self, host: str | None, latest: deque[bool], sample: int) -> Rise | None:
        challenges = latest.count(True)
        enough = len(latest) >= sample and challenges >= _MIN_CHALLENGES
        over = enough and challenges / len(latest) > self._rate
        return Rise(host, challenges, len(latest)) if over else None
