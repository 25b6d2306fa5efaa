"""Times as they are stored and shown: UTC, ISO 8601."""

import re
from datetime import UTC, datetime
from functools import lru_cache

DAY = 86_400.0
MAX_SKEW = 5.0
"""A stored time that is further ahead than this came from a clock that was wrong, or ours is."""


@lru_cache(maxsize=64)
def iso(moment: float) -> str:
    text = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


def day(moment: float) -> str:
    return iso(moment)[:10]


def moment_of(text: str) -> float:
    """Reads a date or a time, taken as UTC unless it says otherwise. Raises ValueError."""
    parsed = datetime.fromisoformat(text)
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()


def span(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def without_clock_times(text: str) -> str:
    return re.sub(r"\d\d?:\d\d(?::\d\d)?", "", text)
