"""Reads a date or a moment from text, and invents no part of it.

It refuses a date with no day or with a two-digit year, a relative date, a range, a Unix time, and a
date whose order is in doubt or is not the declared one. A moment has a zone only if the text has
one, and a zone with several meanings is refused.
"""

import re
from datetime import date, datetime, time, timedelta, timezone

from crawler.extract.values.month_names import folded, months_named

ORDERS = ("DMY", "MDY", "YMD")

_MAX_LENGTH = 200
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|o|e)?"
_NAME = r"(?P<name>[^\W\d_]{3,})"
_YEAR = r"(?P<year>\d{4})"
_GAP = r"[ .,/-]*"
_FORMS = [
    re.compile(rf"(?<!\d){form}(?!\d)")
    for form in (
        rf"{_YEAR}-(?P<month>\d\d?)-(?P<day>\d\d?)",
        r"^(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?=t|$)",
        rf"{_YEAR} ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일]",
        rf"{_YEAR}(?P<ymd>[./]) ?(?P<month>\d\d?)(?P=ymd) ?(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<mark>[./-]) ?(?P<second>\d\d?)(?P=mark) ?{_YEAR}",
        rf"(?<!:){_DAY}{_GAP}(?:(?:of|de) )?{_NAME}{_GAP}(?:del? )?{_YEAR}",
        rf"\b{_NAME}{_GAP}{_DAY}[ .,/-]+{_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}(?!:)",
    )
]
_CLOCKS = [
    re.compile(rf"(?<![\d:+]){form}")
    for form in (
        r"(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d)(?:[.,](?P<f>\d+))?)?(?!\d)",
        r"(?<=^ t)(?P<h>\d\d)(?P<m>\d\d)(?P<s>\d\d)?(?!\d)",
        r"(?P<h>\d\d?) ?[h時时시] ?(?P<m>\d\d?)(?!\d)(?:[分분] ?(?:(?P<s>\d\d?)[秒초])?)?",
        r"(?P<h>\d\d?)(?:\.(?P<m>\d\d))?(?= ?(?:[ap]\.?m\b|uhr))",
    )
]
_HALF_AFTER = re.compile(r"^ ?(?:(?P<am>a)|p)\.? ?m\b\.?")
_HALF_BEFORE = re.compile(r"(?P<am>午前|上午|오전)|午後|下午|오후|\bpm ?$")
_OFFSET = re.compile(r" ?(?:gmt|utc)? ?([+-])(\d\d?)(?::?([0-5]\d))?(?![\d:])(?: ?\([a-z ]+\))?")
# In hours. BST, CST, IST and the like each name several zones, and are left out.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1}
_ZONES |= {"mesz": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_ZONES |= {"est": -5, "edt": -4, "mdt": -6, "pst": -8, "pdt": -7}
# RFC 2822 §4.3 settles these, for text in its own form.
_MAIL_ZONES = {"cst": -6, "cdt": -5, "mst": -7}
_MAIL = re.compile(r"(?:[a-z]{3}, )?\d\d? [a-z]{3} \d{4} \d\d:\d\d(?::\d\d)? [a-z]{3}")
_AFTER_CLOCK = re.compile(r"\b(?:uhr|uur|h|hs|hrs|on|le|am|el|il)\b")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RELATIVE = re.compile(r"\b(?:ago|before|after|yesterday|today|tomorrow|now|hace|vor|il y a)\b")


def parse_date(text: str, order: str | None = None, language: str | None = None) -> date:
    """The day as the site wrote it, whatever the zone. Raises ValueError where it is not sure."""
    day, rest = _day(_prepared(text), order, language)
    if clock := _clock(rest):
        after = rest[clock.end() :]
        offset = _OFFSET.match(_HALF_AFTER.sub("", after))
        rest = rest[: clock.start()] + (after.replace(offset[0], "", 1) if offset else after)
    _refuse_numbers(rest.removesuffix("z"))
    return day


def parse_datetime(text: str, order: str | None = None, language: str | None = None) -> datetime:
    """With a zone only if the text names one. Raises ValueError where it is not sure."""
    text = _prepared(text)
    day, rest = _day(text, order, language)
    if not (clock := _clock(rest)):
        raise ValueError("there is no time of day here; a field of type date would take it")
    before, after = rest[: clock.start()], rest[clock.end() :]
    parts = clock.groupdict()
    hour, minute, second = (int(parts.get(name) or 0) for name in "hms")
    if half := _HALF_AFTER.match(after) or _HALF_BEFORE.search(before):
        if hour > 12:
            raise ValueError(f"{hour} is not an hour of a 12-hour clock")
        hour = hour % 12 + (0 if half["am"] else 12)
        after = _HALF_AFTER.sub("", after)
    elif re.search("[晚夜晨傍]|中午", before):
        raise ValueError("the part of the day is not understood")
    if not (parts.get("s") or before.endswith(" t")) and re.match(r" ?-\d\d?(?!\d)", after):
        raise ValueError("this may be a span of time, or a time and its zone")
    zone, after = _zone(after, mail=_MAIL.fullmatch(text) is not None)
    _refuse_numbers(before + after)
    micro = int((parts.get("f") or "")[:6].ljust(6, "0"))
    return datetime.combine(day, time(hour, minute, second, micro), zone)


def _prepared(text: str) -> str:
    if len(text) > _MAX_LENGTH:
        raise ValueError("too long to be a date; narrow it with pattern=")
    text = " ".join(folded(text).replace("−", "-").split())
    if _RELATIVE.search(text):
        raise ValueError("a relative date depends on when it is read")
    return text


def _day(text: str, order: str | None, language: str | None) -> tuple[date, str]:
    """The date, and the text without it."""
    for match in (match for form in _FORMS for match in form.finditer(text)):
        parts = match.groupdict()
        if "name" in parts:
            if not (months := months_named(parts["name"], language)):
                continue
            if len(months) > 1:
                raise ValueError("this month differs between languages; declare language=")
            month, day = min(months), int(parts["day"])
        elif "first" in parts:
            month, day = _month_and_day(int(parts["first"]), int(parts["second"]), order)
        elif "ymd" in parts and order not in (None, "YMD"):
            raise ValueError(f"the year comes first, but the declared order is {order}")
        else:
            month, day = int(parts["month"]), int(parts["day"])
        year = int(parts["year"])
        # Systems write 0001-01-01 and 9999-12-31 for "no date", and Thai years run 543 ahead.
        if not 1000 <= year < 2400:
            raise ValueError(f"{year} is not a believable year")
        try:
            found = date(year, month, day)
        except ValueError:
            stated = f" in the order {order}" if order and "first" in parts else ""
            raise ValueError(f"there is no such date{stated}") from None
        _check_weekday(text[: match.start()], found)
        return found, f"{text[: match.start()]} {text[match.end() :]}"
    raise ValueError("not a whole date, with a day, a month and a year of four digits")


def _month_and_day(first: int, second: int, order: str | None) -> tuple[int, int]:
    if order == "YMD":
        raise ValueError("the year comes last, but the declared order is YMD")
    if order is None and first != second and max(first, second) <= 12:
        raise ValueError("either number may be the month; declare date_order='DMY' or 'MDY'")
    return (first, second) if order == "MDY" or (not order and second > 12) else (second, first)


def _check_weekday(before: str, day: date) -> None:
    for word in re.findall("[a-z]{3,}", before)[-1:]:
        named = [name for name in _WEEKDAYS if word in (name, name[:3])]
        if named and named[0] != _WEEKDAYS[day.weekday()]:
            raise ValueError(f"{day} is not a {named[0].title()}")


def _clock(text: str) -> re.Match[str] | None:
    return next((match for form in _CLOCKS if (match := form.search(text))), None)


def _zone(after: str, mail: bool) -> tuple[timezone | None, str]:
    if offset := _OFFSET.match(after):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        if span > timedelta(hours=14):
            raise ValueError("no zone is that far from UTC")
        return timezone(-span if offset[1] == "-" else span), after[offset.end() :]
    if not (words := re.findall(r"[^\W\d_]+", _AFTER_CLOCK.sub("", after))):
        return None, after
    hours = (_ZONES | _MAIL_ZONES if mail else _ZONES).get(words[0])
    if hours is None:
        raise ValueError(f"{words[0]!r:.20} after the time is not a zone with one meaning")
    return timezone(timedelta(hours=hours)), after


def _refuse_numbers(rest: str) -> None:
    if re.search(r"\d", rest):
        raise ValueError("there is more here than one date; narrow it with pattern=")
