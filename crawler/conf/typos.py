"""Catches the typos that Config cannot: a near-miss name, or a bad value for Scrapy itself."""

import difflib
import json
from collections.abc import Collection, Iterable
from typing import Any

from scrapy.settings import BaseSettings, default_settings

from crawler.base.errors import UserError
from crawler.redaction.credentials import is_key_material
from crawler.redaction.redact import redact_text

# Read by Scrapy, but absent from its list of defaults.
_ALSO_KNOWN = {"CONCURRENT_REQUESTS_PER_IP", "META_COPY_WARN_SKIP_KEYS", "SETTINGS_MODULE"}
# Ours that are checked where they are read, and not in Config.
_ALSO_KNOWN |= {"GATES", "WATCH", "REPLACED_COMPONENTS", "PROXIES", "PROXIES_FILE"}
# A typo in one of these would make a crawl go direct.
_ZYTE = [f"ZYTE_SMARTPROXY_{name}" for name in ("APIKEY", "ENABLED", "URL")]
_OTHERS_PREFIXES = ("ZYTE_", "FILES_", "IMAGES_", "MEDIA_", "PLAYWRIGHT_", "AWS_")
# What is typed for one run is more likely a typo than a name in a project's own code.
_NEAR_WHEN_TYPED, _NEAR_IN_CODE = 0.86, 0.92
# Two letters turn a short name into another word: START_URL is no typo for STATE_URL.
_SHORT = 12
_WHOLE = {"CONCURRENT_ITEMS", "DEPTH_LIMIT", "DEPTH_PRIORITY", "REDIRECT_MAX_TIMES"}
# A webhook's URL is its key, and a database's may hold a password.
_NEVER_SHOWN = ("ALERT_WEBHOOK_URL", "STATE_URL")


def wrong(name: str, value: object, problem: str) -> UserError:
    if name in _NEVER_SHOWN or is_key_material(str(value)):
        value = "..."
    elif isinstance(value, BaseSettings):
        value = json.dumps(value.copy_to_dict(), default=repr)
    return UserError(f"setting {name}={redact_text(repr(value))}: {problem}")


def check_names(settings: BaseSettings, ours: Iterable[str], typed_at: Collection[int]) -> None:
    """`typed_at` are the priorities of what a user types, as against a project's code."""
    known = {*filter(str.isupper, dir(default_settings)), *_ALSO_KNOWN, *ours}
    for name in settings:
        if name in known or name in _ZYTE:
            continue
        if near := _near(name, known, settings.getpriority(name) in typed_at):
            raise UserError(f"there is no setting {name!r}: did you mean {near[0]}?")


def _near(name: str, known: set[str], typed: bool) -> list[str]:
    spelling = name.upper().replace("-", "_")
    if "ZYTE" in spelling and (
        near := difflib.get_close_matches(spelling, _ZYTE, 1, _NEAR_IN_CODE)
    ):
        return near
    if name.startswith(_OTHERS_PREFIXES):
        return []
    if typed and len(spelling) < _SHORT:
        return sorted(other for other in known if _one_typo(spelling, other))
    cutoff = _NEAR_WHEN_TYPED if typed else _NEAR_IN_CODE
    return difflib.get_close_matches(spelling, known, 1, cutoff)


def _one_typo(one: str, other: str) -> bool:
    """Whether they differ by at most one letter, or one swap of neighbours."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    swapped = one[1::-1] + one[2:]
    return other in (one[1:], swapped) or other[1:] in (one, one[1:])


def check_scrapys_types(settings: BaseSettings) -> None:
    """Scrapy reads many settings only when it needs them, and then fails with a traceback."""
    readers: dict[type, tuple[Any, str]] = {
        bool: (settings.getbool, "should be True, False, 1 or 0"),
        int: (settings.getfloat, "should be a number"),
        float: (settings.getfloat, "should be a number"),
        dict: (settings.getdict, "should be a JSON object"),
    }
    for name, default in vars(default_settings).items():
        if name.isupper() and type(default) in readers and settings[name] is not None:
            read, problem = readers[bool if name.endswith("_ENABLED") else type(default)]
            if name in _WHOLE:
                read, problem = settings.getint, "should be a whole number"
            try:
                read(name)
            except (TypeError, ValueError):
                raise wrong(name, settings[name], problem) from None
