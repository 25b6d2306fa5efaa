"""Matches the licences in a receipt against what `export --license` asks for."""

import re
from collections.abc import Collection, Iterable

ANY, NONE = "any", "none"

_CREATIVE_COMMONS = re.compile(r"cc(?:(0)|-(by(?:-nc)?(?:-sa|-nd)?))(?:-(\d\.\d))?")
_PLACE = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?/\S*|localhost(?::\d+)?/\S*")


def wanted_licenses(text: str) -> frozenset[str]:
    """Reads --license into ANY, NONE or the starts of URLs. Raises ValueError."""
    return frozenset(map(_wanted, text.lower().replace(",", " ").split() or [""]))


def has_license(urls: Iterable[str], wanted: Collection[str]) -> bool:
    """A URL matches by whole segments, so `…/by` takes in `…/by/4.0/` and not `…/by-nc/4.0/`."""
    places = list(map(_place, urls))
    if not places:
        return NONE in wanted
    starts = tuple(each for each in wanted if each not in (ANY, NONE))
    return ANY in wanted or any(place.startswith(starts) for place in places)


def _wanted(word: str) -> str:
    if word in (ANY, NONE):
        return word
    if short := _CREATIVE_COMMONS.fullmatch(word):
        path = "publicdomain/zero" if short[1] else f"licenses/{short[2]}"
        return _place(f"creativecommons.org/{path}/{short[3] or ''}")
    if not _PLACE.fullmatch(place := _place(word)):
        raise ValueError(
            f"should be URLs, names such as cc-by or cc0, any or none: {word!r} is not"
        )
    return place


def _place(url: str) -> str:
    return re.sub(r"\A(?:https?://)?(?:www\.)?", "", url.lower()).rstrip("/") + "/"
