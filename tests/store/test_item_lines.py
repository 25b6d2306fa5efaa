"""An item's line is what the standard library would write, and is one line to any reader."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.store.values.item_lines import line_of

TEXT = st.text() | st.text(st.sampled_from('\0\b\f\n\x1f\x7f\x85\u2028\u2029"\\/é😀'))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(TEXT, VALUES, max_size=4))
def test_a_line_is_json_dumps_with_the_line_ends_escaped(row):
    escapes = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    assert line_of(row).decode() == json.dumps(row, ensure_ascii=False).translate(escapes) + "\n"


def test_half_a_surrogate_pair_is_replaced():
    assert json.loads(line_of({"a": "x\ud800", "b": ["\udc00"]})) == {
        "a": "x\ufffd",
        "b": ["\ufffd"],
    }
