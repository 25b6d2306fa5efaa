"""Text as the trap rule reads it: without dates, times, tokens and echoes of URLs."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from crawler.extract.values.month_names import month_words
from crawler.rules.traps.url_patterns import looks_random

_MAX_CLAUSE = 2000

_CLAUSE = re.compile(
    r"(?:[^.,;!?|•·。、]|[.,](?=\S|\s\d{4}\b)|[?;](?=\S))" + f"{{1,{_MAX_CLAUSE}}}+"
)
_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(r"[\w+=-]{6,}")
_LONG_NUMBER = re.compile(r"\b(?:\d++\.)?\d{7,}+(?:\.\d++)?")
_NOISE = re.compile(
    r"""
      (?<![\w/])(?:https?:/)?/[^\s/]\S*+ | (?<!\S)\?\w++=\S*+           # a URL
    | \b\d{1,4}([-/.])\d\d?\1\d{1,4}(?!\d)T? | \b\d{4}[-/]\d\d?\b | \b\d\d?/\d{4}\b
    | \b\d\d?:\d\d(?::\d\d(?:[.,]\d++)?)?(?:\s?[ap]m\b|Z\b)?
    | \b\d{1,4}\s?[年月日년월일]
    | \b\d++(?:\.\d++)?\s?(?:ms|µs|secs?|(?:milli)?seconds?|queries)\b | \b\d++\.\d++\s?s\b
    | \(\d++\) | \b(?:\d++\s?(?:[-–]|to|of)\s?){0,2}\d++\s(?:results?|match\w*|items?|products?)\b
    | \bshowing\s\d++(?:\s?(?:[-–]|to|of)\s?\d++){0,2}
    | \b(?:token|nonce|csrf|(?:session|request|trace|ray)(?:[\s_-]?id)?|visitor(?:\snumber)?
        |visitors|views|visits|hits)
      (?:\s?[:=\#]\s?|\sis\s|\s(?=\S*\d|\S{8,}$))\S++
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MAY_BE_NOISY = re.compile(r"[\d/?]|token|nonce|csrf|session|request|trace|ray|visit|views|hits")
_CALENDAR_WORDS = frozenset(
    """
    monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thurs fri sat sun
    day week month year
    """.split()  # noqa: SIM905
)
_DAY = r"(?:[0-3]?\d(?:st|nd|rd|th|er)?)"
# § stands for a word of the calendar.
_DATE = re.compile(
    rf"(?:\b(?:{_DAY}|\d{{4}}) (?:of |de )?)?§(?: \d{{1,4}}\w{{0,2}}\b)?(?: (?:de )?\d{{4}}\b)?"
)
_NOT_FOUND = re.compile(
    r"\b404\b|not (?:be )?found|(?:n.t|not) (?:find|exist)|no longer (?:exists|available)"
    r"|no such|no results|nothing (?:was )?(?:found|here)|nicht gefunden|introuvable|non trouv"
    r"|no encontrad|não encontrad|non trovat|niet gevonden|не найден|見つかりません",
    re.IGNORECASE,
)
_APOLOGY = re.compile(r"(?:wh)?oops\b|uh.oh\b|(?:sorry|error)\W*$", re.IGNORECASE)


def clauses(line: str) -> Iterator[str]:
    return (found[0] for found in _CLAUSE.finditer(line))


def words_of(text: str) -> list[str]:
    """In lower case, and numbers without their leading zeros."""
    found = _WORD.findall(text.lower())
    return [word.lstrip("0") or "0" if word[0] == "0" else word for word in found]


def steady_words(clause: str, *, codes: bool = False) -> list[str]:
    """Those that would be the same on another day, and for another visitor.

    `codes` keeps what may be a nonce or a clock, but in a heading is rather a part number.
    """
    if not codes:
        clause = _LONG_NUMBER.sub("00", _TOKEN.sub(_unless_random, clause))
    if _MAY_BE_NOISY.search(clause.casefold()):
        clause = _NOISE.sub(" ", clause)
    words = [word for word in words_of(clause) if codes or word != "0"]
    months = month_words()
    marked = ["§" if word in months or word in _CALENDAR_WORDS else word for word in words]
    if "§" in marked:
        words = _DATE.sub(" ", " ".join(marked)).split()
    return [] if _is_a_row_of_days(words) else words


def without(words: list[str], echoes: Collection[str]) -> list[str]:
    """What joined the echoes is kept only once, however many there were."""
    kept = [word for word in words if word not in echoes]
    return kept if len(kept) == len(words) else list(dict.fromkeys(kept))


def codes_in(text: str) -> list[str]:
    """What looks like random tokens, but for those in URLs."""
    return [word for word in text.split() if "/" not in word and looks_random(word)]


def says_not_found(lines: list[str]) -> bool:
    """Of a page's title and first lines."""
    return bool(_NOT_FOUND.search(" ".join(lines)) or any(map(_APOLOGY.match, lines[:2])))


def _unless_random(token: re.Match[str]) -> str:
    """Zeros, since the token may have been the start of a time, as in 2026-05-01T10:30."""
    return "00" if looks_random(token[0]) else token[0]


def _is_a_row_of_days(words: list[str]) -> bool:
    if not all(len(word) <= 2 and word.isdecimal() and int(word) <= 31 for word in words):
        return False
    return all(after in (day + 1, 1) for day, after in pairwise(map(int, words)))
