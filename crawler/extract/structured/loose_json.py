"""Reads JSON as pages really embed it, with every number exact."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

# Each choice runs to the end of the text if it is never closed, so no stretch is scanned twice.
_NOISE = re.compile(
    r'(?P<string>"(?:[^"\\]++|\\.?)*+"?)|//[^\n]*?(?:<!\[CDATA\[|(?=\n)|\Z)|/\*.*?(?:\*/|\Z)'
    r"|<!\[CDATA\[|\]\]>|<!--|-->",
    re.S,
)
_SPARE_COMMA = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)|,(?=\s*+[\]}])', re.S)
# A quote ends a string only where JSON could go on from it.
_LOOSE_STRING = re.compile(
    r'"((?:[^"\\]++|\\.?|"(?!\s*+(?:[:}\]]|,\s*+["{}\[\]]|\Z)))*+)("?)', re.S
)
_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|(\'))?')


def loose_json(text: str) -> Any:
    """The value in `text`, with every number a Decimal; ValueError if it is beyond repair.

    Forgives comments, CDATA and comment wrappers, trailing commas and semicolons, a document
    escaped as HTML, and raw line breaks, bare quotes and unknown escapes in strings. NaN and
    Infinity read as None.
    """
    text = text.strip("\ufeff \t\r\n")
    try:
        return _strict(text)
    except ValueError:
        for repaired in _repairs(text):
            with suppress(ValueError):
                return _strict(repaired)
        raise


def _repairs(text: str) -> Iterator[str]:
    yield _repaired(text)
    yield _repaired(html.unescape(text))
    yield _repaired(_LOOSE_STRING.sub(_with_quotes_escaped, text))


def _with_quotes_escaped(found: re.Match[str]) -> str:
    # A missing comma must not join two values into one string.
    if re.search(r'"(?:\s*+"|,\s*+(?:[\d-]|true|false|null))', found[1]):
        return found[0]
    inside = re.sub(r'(\\.)|"', lambda quote: quote[1] or '\\"', found[1])
    return f'"{inside}{found[2]}'


def _strict(text: str) -> Any:
    try:
        return json.loads(
            text,
            strict=False,
            parse_float=Decimal,
            parse_int=Decimal,
            parse_constant=lambda _: None,
        )
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("the JSON holds a number that is out of range") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON: {error}") from None


def _repaired(text: str) -> str:
    text = _NOISE.sub(lambda found: _ESCAPE.sub(_escape, found["string"] or " "), text)
    return _SPARE_COMMA.sub(lambda found: found[1] or "", text).strip().rstrip(";,")


def _escape(found: re.Match[str]) -> str:
    return found[0] if found[1] else found[2] or "\\\\"
