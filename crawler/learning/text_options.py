"""Proposes the options, such as a `pattern`, with which a text may give a value."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crawler.extract.fields.declarations import Rule
from crawler.extract.fields.types import MONEY, TEXT
from crawler.extract.html.element_text import INLINE_SEAM, without_seams
from crawler.learning.samples import STRAIGHT_QUOTES, Example

Options = Mapping[str, Any]


@dataclass(frozen=True)
class RaisedCents:
    """A `convert` for a price such as `12<sup>99</sup>`. Its `repr` is its source."""

    mark: str

    def __call__(self, text: str) -> str:
        return self.mark.join(text.rsplit(" ", 1))

    def __repr__(self) -> str:
        return f'lambda text: "{self.mark}".join(text.rsplit(" ", 1))'


@dataclass(frozen=True)
class InCents:
    """A `convert` for a price of 1899 that stands for 18.99. Its `repr` is its source."""

    def __call__(self, cents: str) -> str:
        return f"{int(cents) // 100}.{int(cents) % 100:02}"

    def __repr__(self) -> str:
        return 'lambda cents: f"{int(cents) // 100}.{int(cents) % 100:02}"'


def options_for(text: str, example: Example, rule: Rule) -> Iterator[Options]:
    """Yields sets of options that may turn the text into the example's value, plainest first."""
    assert rule.type is not None
    yield {}
    if rule.type is TEXT:
        yield from ({"pattern": each} for each in _patterns(without_seams(text), example.spellings))
    if "date_order" in rule.type.options:
        yield from ({"date_order": order} for order in ("DMY", "MDY", "YMD"))
    if rule.type.numeric:
        yield from ({"decimal_separator": mark} for mark in ".,")
    if rule.type is MONEY and text.isdecimal():
        yield {"convert": InCents()}
    if rule.type.numeric and INLINE_SEAM in text:
        mark = "," if re.search(r"\d\.\d{3}", text) else "."
        yield {"convert": RaisedCents(mark)}
        yield {"pattern": r"\d[\d.,]* \d\d", "convert": RaisedCents(mark)}
    elif rule.type.numeric:
        # The number after a label, or the first of several.
        for label in re.findall(r"([^\W\d][^\d:]{1,20}:?) ?\D{0,3}\d", text)[:4]:
            yield {"pattern": _literal(label.split()[0]) + r"[^\d€$£]*(\D{0,3}\d[\d.,]*)"}
        yield {"pattern": r"\d[\d.,]*"}


def _patterns(text: str, spellings: Sequence[str]) -> Iterator[str]:
    """Yields patterns for a value that stands after a label, before a site's name or in a URL."""
    for value in spellings:
        whole = rf"(?<![^\W_]){re.escape(value.translate(STRAIGHT_QUOTES))}(?![^\W_])"
        if not (found := re.search(whole, text.translate(STRAIGHT_QUOTES), re.I)):
            continue
        before, after = text[: found.start()], text[found.end() :]
        is_a_code = " " not in value and any(map(str.isdigit, value))
        shape = r"[^\W_]+" if value.isalnum() else r"[^\s/?&]+"
        # A word beside the value may be this record's own, so marks and labels come first.
        end = re.match(r"\.[a-z]{2,5}\b| ?[^\w\s] ?", after)
        tail = _literal(end[0]) if end else "" if after else "$"
        label = re.search(r"[^\W\d]+ ?[:#=/.] ?$|^[^\W\d]+[ _-]$", before)
        prefixes = [_literal(label[0])] if label else [] if before else ["^"]
        if is_a_code:
            prefixes += [""] * bool(tail)
            for prefix in prefixes:
                yield f"{prefix}({shape}){'' if prefix and value.isalnum() else tail}"
        elif tail:
            last = re.findall(r" ?[^\w\s] ?$|\w+ $", before)
            prefixes += map(_literal, last)
            yield from (f"{prefix}(.+?){tail}".replace("(.+?)$", "(.+)") for prefix in prefixes)
        if is_a_code and before:
            yield _literal(re.findall(r"[^\W\d]*[\W_]*$", before)[0][-20:]) + f"({shape})"


def _literal(text: str) -> str:
    return re.sub(r"\d+", r"\\d+", re.escape(text).replace("\\ ", " ").replace("\\-", "-"))
