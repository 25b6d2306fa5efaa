"""Finds the JSON in a script's text, and follows paths into JSON."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jmespath

from crawler.extract.structured.loose_json import loose_json

_DOTTED = re.compile(r"(?!@$|@\.)[\w@$:-]+(?:\.[\w@$:-]+)*")
_STRING = r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_ASSIGNMENT = re.compile(
    rf"""(?<![\w$.])(?P<name>[\w$.]++(?:\[["'][\w$]++["']\])?)\s*+=\s*+
    (?:(?=[{{\[])|JSON\.parse\(\s*+(?P<quoted>{_STRING}))|{_STRING}|{_COMMENT}""",
    re.DOTALL | re.VERBOSE,
)
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[\[\]{{}}]", re.DOTALL)
_JAVASCRIPT = re.compile(
    rf"(?P<string>{_STRING})|{_COMMENT}|(?<![\w$])(?P<key>[\w$]++)(?=\s*+:)|\bundefined\b|![01]\b",
    re.DOTALL,
)
_CONSTANTS = {"undefined": "null", "!0": "true", "!1": "false"}
_RESPELLED = {'"': '\\"', "\\'": "'", "\\x": "\\u00"}


def check_path(path: str) -> None:
    if not _DOTTED.fullmatch(path := _without_root(path)):
        jmespath.compile(path)


def follow(path: str, data: Any) -> list[tuple[Any, Any]]:
    """Each value at the path, with the object that holds it where that is known.

    A dotted path goes through every member of a list, as JSON-LD writes one offer or many alike.
    """
    if not _DOTTED.fullmatch(path := _without_root(path)):
        return [(value, None) for value in _members(jmespath.search(path, data))]
    found = [(data, None)]
    for step in path.split("."):
        found = [pair for value, _ in found for pair in _step(value, step)]
    return [(member, holder) for value, holder in found for member in _members(value)]


# Every field of a record asks for the same few scripts.
@lru_cache(maxsize=16)
def script_values(text: str, variable: str | None = None) -> tuple[Any, ...]:
    """The script as JSON, or else each object that it assigns (to `variable`, if one is named)."""
    if variable is None and text.lstrip().startswith(("{", "[", "<!", "/*<!", "//<!")):
        try:
            return (loose_json(text),)
        except ValueError:
            if not _ASSIGNMENT.search(text) or text.lstrip()[0] in "{[":
                raise
    values, errors, position = [], [], 0
    while match := _ASSIGNMENT.search(text, position):
        position = match.end()
        if not match["name"]:
            continue
        if not match["quoted"]:
            position = _end_of_literal(text, position)
        if variable is None or _bare(match["name"]) == _bare(variable):
            try:
                if match["quoted"]:
                    values.append(loose_json(loose_json(_as_json(match["quoted"]))))
                else:
                    values.append(loose_json(_as_json(text[match.end() : position])))
            except ValueError as error:
                errors.append(error)
    if errors and not values:
        raise errors[0]
    return tuple(values)


def of_type(data: Any, wanted: str) -> Iterator[dict[str, Any]]:
    """The JSON-LD objects of a type that the page is about, and not those that they mention."""
    stack = [data]
    while stack:
        node = stack.pop()
        if isinstance(node, list):
            stack += reversed(node)
        elif isinstance(node, dict):
            types = [re.split("[/:#]", str(name))[-1] for name in _members(node.get("@type"))]
            if wanted.lower() in map(str.lower, types):
                yield node
            else:
                stack += [node.get("mainEntity"), node.get("@graph")]


def _without_root(path: str) -> str:
    return path.removeprefix("$.")


def _members(value: Any) -> list[Any]:
    return [m for m in (value if isinstance(value, list) else [value]) if m is not None]


def _step(value: Any, step: str) -> list[tuple[Any, Any]]:
    if isinstance(value, list) and re.fullmatch(r"-?\d+", step):
        return [(value[int(step)], None)] if -len(value) <= int(step) < len(value) else []
    return [(m[step], m) for m in _members(value) if isinstance(m, dict) and step in m]


def _bare(name: str) -> str:
    return re.sub(r"""\[["'](.*)["']\]""", r".\1", name).removeprefix("window.")


def _as_json(literal: str) -> str:
    """Respells what JavaScript allows in plain data. Code stays, and so is refused as not JSON."""

    def respell(token: re.Match[str]) -> str:
        if token["string"]:
            inner = re.sub(r'\\.|"', lambda m: _RESPELLED.get(m[0], m[0]), token["string"][1:-1])
            return f'"{inner}"'
        return f'"{token["key"]}"' if token["key"] else _CONSTANTS.get(token[0], " ")

    return _JAVASCRIPT.sub(respell, literal)


def _end_of_literal(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth == 0:
            return token.end()
    return len(text)
