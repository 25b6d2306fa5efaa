"""API keys, which are known by a stand-in everywhere but on the wire."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote

from crawler.redaction.known_secrets import spellings

# Only characters that no URL, form or JSON encoding changes.
_STAND_IN = re.compile(r"REDACTED\.([A-Za-z_][A-Za-z0-9_]*)\.")
# A shorter value could stand in a body by chance, so it is replaced only as a parameter's value.
_UNMISTAKABLE = 6

_declared: set[str] = set()


def secret(variable: str) -> str:
    """Stands for the value of this environment variable, in a URL, a header or a body."""
    stand_in = _stand_in(variable)
    if not _STAND_IN.fullmatch(stand_in):
        raise ValueError("secret() takes the name of an environment variable, not its value")
    _declared.add(variable)
    return stand_in


def variables_in(text: str) -> set[str]:
    """Only those that a spider has declared: a site must not be able to ask for any other."""
    return set(_STAND_IN.findall(text)) & _declared if _declared else set()


def reveal(data: bytes, keys: Mapping[str, str], syntax: str) -> bytes:
    """`syntax` is "url", "json" or "plain": how a value must be written there."""
    for variable, value in keys.items():
        written = {"url": quote(value, safe=""), "json": json.dumps(value)[1:-1], "plain": value}
        data = data.replace(_stand_in(variable).encode(), written[syntax].encode())
    return data


def conceal(data: bytes, keys: Mapping[str, str]) -> bytes:
    """For a response, which may echo a key in any of the ways that it can be written."""
    # Longest first, as one key may hold another.
    for variable, value in sorted(keys.items(), key=lambda pair: -len(pair[1])):
        data = _echoes(value).sub(_stand_in(variable).encode(), data)
    return data


@lru_cache(maxsize=64)
def _echoes(value: str) -> re.Pattern[bytes]:
    pattern = spellings(value)
    return re.compile(pattern if len(value) >= _UNMISTAKABLE else rb"(?<==)%s(?!\w)" % pattern)


def _stand_in(variable: str) -> str:
    return f"REDACTED.{variable}."
