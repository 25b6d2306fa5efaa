"""Any item becomes JSON without loss, or is refused with the name of the field."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import pytest
import scrapy
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from crawler.extract.values.json_values import NotAValue, plain


class Size(Enum):
    LARGE = "L"


class Model(BaseModel):
    value: Any


@dataclass
class Data:
    value: Any


class Priced(scrapy.Item):
    price = scrapy.Field(serializer=lambda price: f"£{price}")
    unset = scrapy.Field()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Decimal("19.90"), "19.90"),
        (Decimal("1E+3"), "1000"),
        (Decimal("1E+999999"), "1E+999999"),
        (float("nan"), "NaN"),
        (2**80, 2**80),
        (date(2024, 5, 1), "2024-05-01"),
        (datetime(2024, 5, 1, tzinfo=UTC), "2024-05-01T00:00:00+00:00"),
        (timedelta(hours=1), "PT1H"),
        (Size.LARGE, "L"),
        ({"b", "a", 1}, ["a", "b", 1]),
        ("é".encode(), "é"),
        (b"\xff", {"base64": "/w=="}),
        ("a\ud800b\0", "a\ufffdb\0"),
        ("\ud83d\ude00", "😀"),
        ({1: 1, None: 2, (1, 2): 3}, {"1": 1, "null": 2, "[1, 2]": 3}),
        (Data(Model(value=Decimal("1.50"))), {"value": {"value": "1.50"}}),
        (Model(value=b"\xff"), {"value": {"base64": "/w=="}}),
        (Model(value="\ud800"), {"value": "\ufffd"}),
        (Priced(price=5), {"price": "£5"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_kind_of_value_has_one_exact_form(value, expected):
    assert plain(value) == expected


def holding_itself(holder):
    holder.value = [holder]
    return holder


@pytest.mark.parametrize(
    "make",
    [
        object,
        lambda: 10**5000,
        lambda: Model(value=object()),
        lambda: holding_itself(Data(None)),
        lambda: holding_itself(Model(value=None)),
        lambda: {1: "one", "1": "another"},
    ],
    ids=["object", "huge", "in a model", "cycle", "cycle in a model", "clashing keys"],
)
def test_what_json_cannot_hold_is_refused_by_its_fields_name(make):
    with pytest.raises(NotAValue, match=r"^offer"):
        plain({"offer": make()})


def test_numpy_values_become_pythons_own_or_are_refused():
    numpy = pytest.importorskip("numpy")
    assert json.dumps(plain([numpy.int8(1), numpy.array([[True]])])) == "[1, [[true]]]"
    with pytest.raises(NotAValue):
        plain(numpy.dtype)
    with pytest.raises(NotAValue):
        plain(numpy.finfo(float))


TEXT = st.text(st.characters() | st.sampled_from("\ud800\udfff\0"), max_size=5)
LEAVES = TEXT | st.floats() | st.decimals() | st.binary() | st.dates() | st.integers() | st.none()


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.recursive(LEAVES, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=8))
def test_the_result_is_strict_json_in_utf_8(value):
    once = plain(value)
    assert json.loads(json.dumps(once, allow_nan=False, ensure_ascii=False).encode()) == once
    assert plain(once) == once
