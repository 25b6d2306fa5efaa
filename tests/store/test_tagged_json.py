"""Tagged JSON gives back what it was given, types included, or says that it cannot."""

import json
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Flag, StrEnum
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pytest
import scrapy
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, HttpUrl, field_validator

from crawler.store.values.tagged_json import Unstorable, dumps, loads

BERLIN = ZoneInfo("Europe/Berlin")


class Size(StrEnum):
    LARGE = "L"


class Access(Flag):
    READ = 1
    WRITE = 2


class Point(NamedTuple):
    x: int
    y: tuple


@dataclass(frozen=True, slots=True)
class Cents:
    amount: int

    def __post_init__(self):
        object.__setattr__(self, "amount", self.amount * 100)


class Model(BaseModel):
    url: HttpUrl
    sku: str

    @field_validator("sku")
    @classmethod
    def prefix(cls, sku):
        return f"shop-{sku}"


class Item(scrapy.Item):
    name = scrapy.Field()
    unset = scrapy.Field()


class Exclaimed(Item):
    def __init__(self, name):
        super().__init__(name=f"{name}!")


TEXT = st.text(st.characters() | st.sampled_from("$v\0\ud800"), max_size=4).filter(
    lambda text: json.loads(json.dumps(text)) == text
)
KEYS = st.one_of(
    *(st.none(), st.booleans(), st.integers(), TEXT, st.binary(), st.uuids()),
    *(st.dates(), st.times(), st.timedeltas(), st.datetimes(timezones=st.just(UTC))),
)
VALUES = st.recursive(
    KEYS | st.floats() | st.decimals(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(VALUES)
def test_any_nest_of_values_comes_back_from_printable_ascii(value):
    text = dumps(value)
    assert text.isascii()
    assert "\0" not in text
    # Without a named zone, `fold` has no effect.
    assert repr(loads(text)) == repr(value).replace(", fold=1", "")


@pytest.mark.parametrize(
    "value",
    [
        {"$": "bytes", "v": "AA=="},
        [{1}, frozenset({(1, 2)}), deque([1], 3), Path("a/b")],
        [OrderedDict(b=1, a=2), Counter("aab"), defaultdict(list, a=[1])],
        [Size.LARGE, Access.READ | Access.WRITE, Point(1, (2,))],
        datetime(2024, 10, 27, 2, 30, tzinfo=BERLIN),
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=BERLIN),
        datetime(2024, 3, 31, 2, 30, tzinfo=BERLIN),
        datetime(1, 1, 1, tzinfo=BERLIN),
        Cents(5),
        Model(url="https://a.test/", sku="1"),
        Item(name=Cents(1)),
        Exclaimed("Kettle"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_classes_come_back_without_their_hooks_running_twice(value):
    back = loads(dumps(value))
    assert (type(back), repr(back)) == (type(value), repr(value))


def test_a_restored_item_can_be_filled_further():
    item = loads(dumps(Item(name="Kettle")))
    item["unset"] = 1
    assert dict(item) == {"name": "Kettle", "unset": 1}


def test_what_cannot_come_back_is_refused_at_once():
    @dataclass
    class Local:
        pass

    cycle = []
    cycle.append(cycle)
    for value in (object(), len, Item, Local(), cycle, 10**5000, defaultdict(lambda: 1)):
        with pytest.raises(Unstorable):
            dumps({"value": value})


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        ("unknown", 1),
        ("Decimal", "much"),
        ("timedelta", [10**20]),
        ("datetime", []),
        ("datetime", ["2024-01-01T00:00:00+00:00", "No/Where"]),
        ("object", []),
        ("object", ["builtins:print", "hello"]),
        ("object", ["io:StringIO", {}]),
        ("object", [f"{__name__}:Renamed", {}]),
        ("object", [f"{__name__}:Size", "XL"]),
        ("object", [f"{__name__}:Item", {"dropped": 1}]),
    ],
)
def test_text_that_is_damaged_or_no_longer_fits_is_refused(tag, value):
    with pytest.raises(Unstorable):
        loads(json.dumps({"$": tag, "v": value}))


def test_reading_imports_nothing():
    with pytest.raises(Unstorable):
        loads('{"$": "object", "v": ["this:s", {}]}')
    assert "this" not in sys.modules
