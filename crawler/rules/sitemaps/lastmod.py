"""Reads the dates in sitemaps and feeds."""

import re
from datetime import datetime, timedelta, timezone
from email.utils import parsedate_to_datetime

_LAST_ZONE = timezone(timedelta(hours=-12))
_W3C_DATE = re.compile(
    r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)?"
    r" ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?)?",
    re.IGNORECASE | re.ASCII,
)


def lastmod_end(lastmod: str) -> float | None:
    """The POSIX time at which the year, month, day, minute or second that it names ends.

    With no zone, that is when it has ended everywhere on Earth.
    """
    text = lastmod.strip()
    try:
        if match := _W3C_DATE.fullmatch(text):
            return _w3c_end(match).timestamp()
        moment = parsedate_to_datetime(text)  # RSS has the dates of RFC 822
        unit = 1 if re.search(r":\d\d:\d\d", text) else 60
        return moment.replace(tzinfo=moment.tzinfo or _LAST_ZONE).timestamp() + unit
    except (ValueError, OverflowError, IndexError):
        return None


def _w3c_end(match: re.Match[str]) -> datetime:
    *parts, offset = match.groups()
    given = [int(part) for part in parts if part]
    year, month, day, hour, minute, second = given + [0, 1, 1, 0, 0, 0][len(given) :]
    zone = _LAST_ZONE
    if offset:
        digits = "0000" if offset.isalpha() else offset[1:].replace(":", "")
        shift = timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0))
        zone = timezone(-shift if offset[0] == "-" else shift)
    start = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    if len(given) == 1:
        return start.replace(year=year + 1)
    if len(given) == 2:
        return (start + timedelta(days=31)).replace(day=1)
    return start + timedelta(seconds={3: 86_400, 5: 60, 6: 1}[len(given)])
