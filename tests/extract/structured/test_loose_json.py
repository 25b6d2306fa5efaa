import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.structured.loose_json import loose_json


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": [1, 2,],};', {"a": [1, 2]}),
        ('//<![CDATA[\n{"a": "http://b/*c*/"}\n//]]>', {"a": "http://b/*c*/"}),
        ('<!-- {"a": /* one */ 1 // it\'s "one"\n} -->', {"a": 1}),
        ('{"a": "b\nc"}', {"a": "b\nc"}),
        ("{&quot;a&quot;: 1}", {"a": 1}),
        ('{"a": "&quot;b,]",}', {"a": "&quot;b,]"}),
        (r"""{"a": "it\'s 5\d"}""", {"a": r"it's 5\d"}),
        ('{"a": "a 12" pan", "b": 1}', {"a": 'a 12" pan', "b": 1}),
        ("[NaN]", [None]),
    ],
)
def test_common_faults_are_forgiven(text, value):
    assert loose_json(text) == value


def test_numbers_keep_every_digit():
    assert [repr(n) for n in loose_json("[19.90, 3]")] == ["Decimal('19.90')", "Decimal('3')"]
    assert loose_json("0.1") == Decimal("0.1")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<html>",
        '{"a": }',
        '["a" "b"]',
        '{"a": 1,299}',
        "[" * 50_000,
        "/*" * 20_000,
        '"\\' * 9999,
    ],
    ids=lambda text: text[:12],
)
def test_what_is_beyond_repair_is_refused(text):
    with pytest.raises(ValueError, match="JSON"):
        loose_json(text)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), st.lists(st.text('/*"\\,]}<!->a') | st.integers())))
def test_repairs_never_touch_what_is_inside_strings(value):
    assert loose_json(f"/* data */ {json.dumps(value)};") == value
