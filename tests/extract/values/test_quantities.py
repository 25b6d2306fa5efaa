from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.values.quantities import parse_quantity


@pytest.mark.parametrize(
    ("text", "unit", "value", "si"),
    [
        ("500g", None, "0.5", "kg"),
        ("Weight: 1,5 KG", None, "1.5", "kg"),
        ("0.125 kg", None, "0.125", "kg"),
        ("2 lb 4 oz", None, "1.0205828325", "kg"),
        ("500 g (1.1 lbs)", None, "0.5", "kg"),
        ("5'11\"", None, "1.8034", "m"),
        ("1½ in", None, "0.0381", "m"),
        ("1 200 m²", None, "1200", "m2"),
        ("10 sq. ft.", None, "0.9290304", "m2"),
        ("6 x 330 ml", None, "0.00198", "m3"),
        ("330ml × 6 cans", None, "0.00198", "m3"),
        ("2 liters", None, "0.002", "m3"),
        ("1 gallon", "US gallon", "0.003785411784", "m3"),
        ("1 imperial pint", None, "0.00056826125", "m3"),
        ("1 oz", "UK fl oz", "0.0000284130625", "m3"),
        ("1h 30min", None, "5400", "s"),
        ("PT1H30M", None, "5400", "s"),
        ("5 mW", None, "0.005", "W"),
        ("5 MW", None, "5000000", "W"),
        ("2 kWh", None, "7200000", "J"),
        ("-40 °F", None, "233.15", "K"),
        ("20℃", None, "293.15", "K"),
        ("36 km/h", None, "10", "m/s"),
        ("250", "g", "0.25", "kg"),
        ("2 kg", "g", "2", "kg"),
    ],
)
def test_a_measurement_is_kept_as_written_and_in_si(text, unit, value, si):
    found = parse_quantity(text, unit)
    assert (found.text, found.value, found.unit) == (text, Decimal(value), si)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        *((text, None) for text in ("2 tons", "1 gallon", "1 pint", "12 fl. oz.", "90 hp", "20°")),
        *((text, None) for text in ("250", "1.250 kg", "5-10 kg", "up to 5 kg", "5 mw", "5k")),
        *((text, None) for text in ("10 x 20 cm", "1 kg 2.2 lb", "5 g/l", "110/220 V", "10² m")),
        *((text, None) for text in ("2 kg (5 kg)", "-5 kg", "1h 30m", "1/0 in", "Max: 2 x 3")),
        ("2 m", "kg"),
        ("1 pint", "ml"),
    ],
)
def test_a_doubtful_measurement_is_refused(text, unit):
    with pytest.raises(ValueError, match=r"\w"):
        parse_quantity(text, unit)


def test_text_without_a_number_holds_no_measurement():
    assert parse_quantity("n/a") is None


@settings(derandomize=True, deadline=None)
@given(st.decimals(0, 10**9, places=3))
def test_conversion_loses_no_digit(number):
    assert parse_quantity(f"{number:,f} lb", None, ".").value == number * Decimal("0.45359237")


@settings(derandomize=True, deadline=None)
@given(st.text("0123456789 .,/-x()½'\"kgmlPT°", max_size=12))
def test_any_text_is_read_or_refused_with_a_reason(text):
    with suppress(ValueError):
        parse_quantity(text)
