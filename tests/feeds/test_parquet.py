"""Parquet has one schema for all rows, and loses no value to it."""

import json
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pq = pytest.importorskip("pyarrow.parquet")
write_parquet = pytest.importorskip("crawler.feeds.parquet").write_parquet


def read_back(values):
    out = BytesIO()
    write_parquet([{"value": value} for value in values], out)
    return pq.ParquetFile(out).read(use_threads=False).column("value").to_pylist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, None, 2**62], [1, None, 2**62]),
        ([1, 0.5], [1.0, 0.5]),
        ([2**53 + 1, 0.5], ["9007199254740993", "0.5"]),
        ([2**63], ["9223372036854775808"]),
        ([True, 1], ["true", "1"]),
        (["1", 1], ['"1"', "1"]),
        ([[], ["a"]], [[], ["a"]]),
        ([{}], ["{}"]),
        ([{"a": 1}, {"b": "x"}], [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
    ],
)
def test_a_column_takes_the_type_that_holds_it_exactly_or_else_json(values, expected):
    assert repr(read_back(values)) == repr(expected)


def test_the_last_of_many_rows_still_shapes_the_schema():
    values = [None] * 4500 + [{"amount": "1.50"}]
    assert read_back(values) == values


def holds(stored, value):
    if isinstance(stored, dict):
        return value.keys() <= stored.keys() and all(holds(stored[k], value.get(k)) for k in stored)
    if isinstance(stored, list):
        return len(stored) == len(value) and all(map(holds, stored, value))
    return stored == value or json.loads(stored) == value


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "a.b", ""]), inner),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=3))
def test_any_values_can_be_read_back(values):
    assert holds(read_back(values), values)
