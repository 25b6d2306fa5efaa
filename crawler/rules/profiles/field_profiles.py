"""Describes each field of a stream of rows, in bounded memory."""

import re
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random
from typing import Any, NamedTuple
from zlib import crc32

from crawler.rules.profiles.quantiles import MAX_URL_LENGTH, Spread, few
from crawler.rules.profiles.statistics import design_effect

MAX_FIELDS = 100
_MAX_COLUMNS = 400
_MAX_DEPTH = 4
_VALUES = 600  # Of each field: enough to know a share within 4 points.
_TOP = 8
_MARKS = 16
_SHORT = 60
_WINDOW, _WINDOWS = 256, 8
_EXCERPT, _EXCERPTS = 160, 6

_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?", re.ASCII)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./-]\d\d?[./-]\d{4}|\d\d?:\d\d|\d+ \w+ ago"
    rf"|(\w+, )?(\d\d? {_MONTH}|{_MONTH} \d\d?,?) \d{{4}}",
    re.IGNORECASE,
)
# UTF-8 read as Latin-1 or Windows-1252: a lead byte, then continuation bytes. Or U+FFFD.
_NEXT = "[\x80-\xbf" + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore") + "]"
_MOJIBAKE = re.compile(
    f"[Â-ð\ufffd](?:(?<=\ufffd)|(?<=[ÂÃÄÅÎÏÐÑ×ØÙ]){_NEXT}|(?<=[à-ð])(?!\xa0){_NEXT}{{2}})"
)


@dataclass
class FieldProfile:
    filled: int = 0
    empty_examples: list[str] = field(default_factory=list)
    seen: int = 0
    """The random part of the filled values that the counts below are out of."""
    distinct: int = 0
    top: dict[str, int] = field(default_factory=dict)
    """The commonest values that repeat, commonest first; a long one by its start and a hash."""
    rest: int = 0
    """How often the commonest value that is not in `top` came."""
    top_examples: dict[str, str] = field(default_factory=dict)
    """A URL for each value that has a large share."""
    numbers: Spread | None = None
    fractions: int = 0
    """Numbers with a decimal point, which ids and counters never have."""
    dates: int = 0
    lengths: Spread | None = None
    text_examples: list[str] = field(default_factory=list)
    non_ascii: int = 0
    mojibake: int = 0
    mojibake_examples: list[str] = field(default_factory=list)
    clustering: dict[str, float] = field(default_factory=dict)
    """Where rows of one page are alike: how many of them are worth one independent row."""

    @property
    def is_numeric(self) -> bool:
        return self.numbers is not None and self.numbers.count * 2 > self.seen

    @property
    def is_date(self) -> bool:
        return self.dates * 2 > self.seen

    @property
    def is_free_text(self) -> bool:
        varied = self.distinct * 2 > self.seen
        return varied and self.lengths is not None and not (self.is_numeric or self.is_date)


@dataclass(frozen=True)
class Excerpt:
    field: str
    text: str
    url: str


class _Value(NamedTuple):
    page: int
    label: str
    """Empty for a structure that is not looked into."""
    number: float | None = None
    length: int = 0
    start: str = ""
    non_ascii: bool = False
    mojibake: bool = False


class _Column:
    def __init__(self, missed: int) -> None:
        self.pages = array("I")
        self.values: list[_Value] = []
        self.missed = missed
        """How many values may have been thrown away with an earlier column of this name."""


class Table:
    def __init__(self) -> None:
        self.rows = 0
        self._pages: dict[str, int] = {}
        self._rows_on: Counter[int] = Counter()
        self._columns: dict[str, _Column] = {}
        self._missed = 0
        self._random = Random(0)

    def add(self, row: Mapping[str, Any], url: str) -> None:
        page = self._pages.setdefault(url, len(self._pages))
        self.rows += 1
        self._rows_on[page] += 1
        self._add(row, "", page, 1)

    def _add(self, row: Mapping[str, Any], prefix: str, page: int, depth: int) -> None:
        for key, value in row.items():
            name = f"{prefix}{key}"[:200]
            if isinstance(value, dict) and value and depth < _MAX_DEPTH:
                self._add(value, name + ".", page, depth + 1)
                continue
            column = self._columns.get(name) or self._open(name)
            if _is_empty(value):
                continue
            column.pages.append(page)
            if len(column.values) < _VALUES:
                column.values.append(_read(value, page))
            elif (place := int(self._random.random() * len(column.pages))) < _VALUES:
                column.values[place] = _read(value, page)

    def _open(self, name: str) -> _Column:
        if len(self._columns) >= _MAX_COLUMNS:
            # Lossy counting (Manku and Motwani): the rarest go, and a common field never does.
            ranked = sorted(self._columns.items(), key=lambda c: -len(c[1].pages) - c[1].missed)
            best_dropped = ranked[_MAX_COLUMNS // 2][1]
            self._missed = max(self._missed, len(best_dropped.pages) + best_dropped.missed)
            self._columns = dict(ranked[: _MAX_COLUMNS // 2])
        column = self._columns[name] = _Column(self._missed)
        return column

    def describe(self) -> tuple[dict[str, FieldProfile], int]:
        """The fullest fields, and the most rows that any other can have filled."""
        columns = self._columns
        parents = {name[:at] for name in columns for at, c in enumerate(name) if c == "."}
        # `price: null` beside `price.amount` is that field left empty, not another field.
        names = [name for name in columns if columns[name].pages or name not in parents]
        ranked = sorted(names, key=lambda name: -len(columns[name].pages))
        left_out = {name: len(columns[name].pages) for name in ranked[MAX_FIELDS:]}
        urls = list(self._pages)
        return (
            {name: self._describe(columns[name], urls) for name in names if name not in left_out},
            min(self.rows, self._missed + max(left_out.values(), default=0)),
        )

    def _describe(self, column: _Column, urls: Sequence[str]) -> FieldProfile:
        values = column.values = [value for value in column.values if value.label]
        ranked = Counter(value.label for value in values).most_common()
        top = {label: count for label, count in ranked[:_TOP] if count > 1}
        texts = [value for value in values if value.length]
        numbers = [value for value in values if value.number is not None]
        one = FieldProfile(
            filled=min(len(column.pages), self.rows),
            seen=len(values),
            distinct=len(ranked),
            top=top,
            rest=ranked[len(top)][1] if len(ranked) > len(top) else 0,
            numbers=Spread.of([(v.number or 0, urls[v.page]) for v in numbers]),
            fractions=sum("." in value.label for value in numbers),
            dates=sum(1 for v in texts if v.length < 40 and _DATE.match(v.label)),
            lengths=Spread.of([(v.length, urls[v.page]) for v in texts]),
            non_ascii=sum(value.non_ascii for value in texts),
            mojibake=sum(value.mojibake for value in texts),
            mojibake_examples=few(urls[v.page] for v in texts if v.mojibake),
        )
        for label, count in top.items():
            if count * 5 >= len(values):
                page = next(value.page for value in values if value.label == label)
                one.top_examples[label] = urls[page][:MAX_URL_LENGTH]
        if numbers:
            one.text_examples = few(urls[v.page] for v in texts)
        if one.filled < self.rows:
            filled = Counter(column.pages)
            one.empty_examples = few(urls[p] for p, n in self._rows_on.items() if filled[p] < n)
        if len(urls) < self.rows:
            one.clustering = self._clustering(column, one)
        return one

    def _clustering(self, column: _Column, one: FieldProfile) -> dict[str, float]:
        values = column.values
        seen = Counter(value.page for value in values)

        def effect(*marked: list[int]) -> float:
            return design_effect(seen, [Counter(pages) for pages in marked])

        effects = {
            "fill": design_effect(self._rows_on, [Counter(column.pages)]),
            "top": effect(*([v.page for v in values if v.label == label] for label in one.top)),
            "mojibake": effect([v.page for v in values if v.mojibake]),
        }
        if one.numbers:
            middle = one.numbers.median
            effects["numbers"] = effect([v.page for v in values if (v.number or 0) > middle])
        if one.lengths:
            middle = one.lengths.median
            effects["lengths"] = effect([v.page for v in values if v.length > middle])
        return {what: round(size, 1) for what, size in effects.items() if size > 1}

    def page_marks(self) -> list[int]:
        return sorted(crc32(url.encode(errors="replace")) for url in self._pages)[:_MARKS]

    @property
    def pages(self) -> int:
        return len(self._pages)

    def examples(self) -> list[str]:
        return few(self._pages)

    def excerpts(self, described: Mapping[str, FieldProfile]) -> list[Excerpt]:
        """A random few values of the longest text fields."""
        lengths = {
            name: one.lengths.median
            for name, one in described.items()
            if one.lengths and not (one.is_numeric or one.is_date)
            if one.is_free_text or one.lengths.median > _SHORT
        }
        urls = list(self._pages)
        texts = {
            name: [v for v in self._columns[name].values if v.length and "://" not in v.start[:8]]
            for name in sorted(lengths, key=lambda name: -lengths[name])
        }
        names = [name for name in texts if texts[name]][:3]
        return [
            Excerpt(name, " ".join(value.start.split()), urls[value.page][:MAX_URL_LENGTH])
            for name in names
            for value in self._random.sample(
                texts[name], min(len(texts[name]), _EXCERPTS // len(names))
            )
        ]


def _is_empty(value: Any) -> bool:
    """Blank text too, which is what a selector gives once the words have moved to a child."""
    if isinstance(value, str):
        return not value or value.isspace()
    if isinstance(value, (list, tuple)):
        return all(one is None or (isinstance(one, str) and _is_empty(one)) for one in value)
    return not value and not isinstance(value, (int, float, Decimal))


def _read(value: Any, page: int) -> _Value:
    if not isinstance(value, str):
        if isinstance(value, (list, tuple)):
            # A list is known by its first few texts, which is where tags and paragraphs show.
            value = ", ".join(one[:_WINDOW] for one in value[:5] if isinstance(one, str)) or [value]
        if isinstance(value, (list, dict, set, bytes)):
            return _Value(page, "")
        value = str(value)
    length = len(value)
    if length <= _SHORT:
        if _NUMBER.fullmatch(value):
            return _Value(page, value, float(value))
        label = looked_at = value
    else:
        step = max(_WINDOW, length // _WINDOWS)
        looked_at = " ".join([value[at : at + _WINDOW] for at in range(0, length, step)])
        label = f"{value[:40]}… #{crc32(looked_at.encode(errors='replace'), length):08x}"
    foreign = not looked_at.isascii()
    garbled = foreign and _MOJIBAKE.search(looked_at) is not None
    return _Value(page, label, None, length, value[:_EXCERPT], foreign, garbled)
