"""Splits the name of a field or a parameter into its words."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words_in_name(name: str) -> list[str]:
    """`APIKey`, `apiKey` and `api_key` all give "api" and "key"."""
    return [word.lower() for word in _WORD.findall(name)]
