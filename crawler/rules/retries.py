"""Whether and when to try again."""

import re
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

# RFC 9110 section 9.2.2.
IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})

# A wait of years is a mistake, such as a timestamp sent as seconds, and would ban the host.
_MAX_BELIEVABLE = 366 * 86400.0
_SECONDS = re.compile(r"[0-9]{1,12}(?:\.[0-9]+)?")


@dataclass(frozen=True, slots=True)
class RetryRules:
    times: int
    base: float
    max_elapsed: float

    def backoff(self, failures: int, luck: float) -> float:
        """The wait after this many failures in a row: doubling, plus up to a half by luck."""
        wait = self.base * 2.0 ** min(failures - 1, 60) * (1 + luck / 2)
        return min(wait, self.max_elapsed)


def with_jitter(asked: float, luck: float) -> float:
    """Never less than was asked, and spread out so that waiting clients do not return at once."""
    return asked * (1 + luck / 4)


def retry_after(value: str | None, server_date: str | None, now: float) -> float | None:
    """The wait that a Retry-After asks for (RFC 9110 section 10.2.3), or None if it is nonsense.

    A date is measured against the response's own Date, since the server's clock may be off.
    """
    value = (value or "").strip()
    # Proxies that repeat the header leave "30, 30".
    numbers = [part.strip() for part in value.split(",")]
    if all(_SECONDS.fullmatch(number) for number in numbers):
        wait = max(map(float, numbers))
    elif (until := http_date(value)) is not None:
        sent = http_date(server_date or "")
        wait = until - (now if sent is None else sent)
    else:
        return None
    return wait if 0 < wait <= _MAX_BELIEVABLE else None


def http_date(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
