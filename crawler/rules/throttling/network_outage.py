"""Tells the loss of our own network from the failure of a site.

The system's error may say that the network is down, or most hosts may fall silent at once. A lone
site that falls silent is taken to be down itself.
"""

from collections import OrderedDict

_WITNESSES = 8
_MAX_SUSPECTS = 50_000
_DOUBT = 5.0
FIRST_WAIT = 0.5
_MAX_WAIT = 15.0


class OutageDetector:
    """The hosts that answered last are the witnesses: if most fall silent at once, it is us."""

    def __init__(self) -> None:
        self._witnesses: OrderedDict[str, None] = OrderedDict()
        self._silent: set[str] = set()
        self._suspects: set[str] = set()
        self._silent_since: float | None = None
        self.since: float | None = None
        self.paused_until = 0.0

    @property
    def witnesses(self) -> list[str]:
        return [host for host in self._witnesses if host not in self._suspects]

    def in_doubt(self, host: str, now: float) -> bool:
        """Whether a witness has just fallen silent, and the others are yet to be heard from."""
        if host not in self._silent or len(self.witnesses) < 2:
            return False
        self._silent_since = now if self._silent_since is None else self._silent_since
        return now - self._silent_since < _DOUBT

    def answered(self, host: str) -> None:
        self._witnesses[host] = None
        self._witnesses.move_to_end(host)
        if len(self._witnesses) > _WITNESSES:
            self._witnesses.popitem(last=False)
        # The network works, so a host that stays silent from now on has only itself to blame.
        if len(self._suspects) < _MAX_SUSPECTS:
            self._suspects |= self._silent
        self._suspects.discard(host)
        self._silent.clear()
        self._silent_since = None
        self.since, self.paused_until = None, 0.0

    def is_ours(self, host: str, now: float, *, plainly_ours: bool) -> bool:
        """Notes a failure to connect. If the fault is ours, everything pauses for a while."""
        if host in self._suspects:
            return self.since is not None
        if plainly_ours or host in self._witnesses:
            self._silent.add(host)
        most_are_silent = len(self._silent) >= max(2, len(self.witnesses) // 2 + 1)
        if not (plainly_ours or most_are_silent or self.since is not None):
            return False
        self.since = now if self.since is None else self.since
        self.paused_until = now + min(max(FIRST_WAIT, (now - self.since) / 2), _MAX_WAIT)
        return True
