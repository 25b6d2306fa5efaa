"""What one host's answers have shown about the notices that it serves in place of pages."""

from enum import StrEnum

LIFE = 7 * 86_400.0
"""In seconds. A text that only the evidence of other answers condemns is believed after this."""

_MAX_GRACE = 60 * 86_400.0
_MAX_PROVED, _MAX_SUSPECTS = 16, 256


def is_in_grace(age: float, missed_runs: int) -> bool:
    """Whether a page's last version outweighs a stand-in. A rare job gets two runs to see it go."""
    return age < LIFE or (missed_runs < 2 and age < _MAX_GRACE)


class StandInMemory:
    """The fingerprints of proved stand-ins, and of short texts with the pages that gave each."""

    def __init__(self, proved: dict[str, tuple[str, float]]) -> None:
        """`proved` outlives the run, and is changed in place."""
        self._proved = proved
        self._suspects: dict[str, set[int]] = {}
        self.front_pages: set[str] = set()
        """Some sites answer every unknown path with their front page."""
        self.errors_read = self.repeats = 0
        self.last_error = ""
        """The hash of the last not-found page that was learned from."""

    def proved(self, mark: str, now: float) -> str | None:
        kind, at = self._proved.get(mark, (None, 0.0))
        return kind if abs(now - at) < LIFE else None

    def prove(self, mark: str, kind: str, now: float) -> None:
        if self.proved(mark, now) is None:
            self._proved.pop(mark, None)
            self._proved[mark] = (kind, now)
        if len(self._proved) > _MAX_PROVED:
            del self._proved[next(iter(self._proved))]

    def count(self, mark: str, page: object) -> int:
        """How many different pages have given this text, with this one."""
        pages = self._suspects.pop(mark, set())
        self._suspects[mark] = pages
        if len(self._suspects) > _MAX_SUSPECTS:
            del self._suspects[next(iter(self._suspects))]
        pages.add(hash(page))
        return len(pages)


class Notice(StrEnum):
    """The values are stored, and shown after "a stand-in: "."""

    MAINTENANCE = "a maintenance notice"
    MISSING = "a not-found page"
    CONSENT = "a consent wall"
    PARKED = "a parked domain"
    REPLACED = "a short text with nothing of the page's last version"
    REPEATED = "one short text for several URLs"
