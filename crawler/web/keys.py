"""API keys, which are known by a stand-in everywhere but on the wire."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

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
    for variable, value in keys.items():
        escaped = json.dumps(value)[1:-1]
        encoded = {quote(value, safe=""), quote(value), quote_plus(value)}
        forms = {value, escaped, escaped.replace("/", "\\/"), *encoded}
        lead = "" if len(value) >= _UNMISTAKABLE else "="
        for form in sorted(forms, key=len, reverse=True):
            data = data.replace(f"{lead}{form}".encode(), f"{lead}{_stand_in(variable)}".encode())
    return data


def _stand_in(variable: str) -> str:
    return f"REDACTED.{variable}."
