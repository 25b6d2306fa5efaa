from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.values.amounts import parse_amount
from tests.public_data import cases

quick = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("1.299,00 €", "1299.00"),
        ("$1,299.00", "1299.00"),
        ("1\u202f299,00", "1299.00"),
        ("CHF 1’299.00", "1299.00"),
        ("₹12,34,567.50", "1234567.50"),
        ("12,-", "12"),
        ("1.299,– Kč", "1299"),
        ("12€50", "12.50"),
        ("1.200 € 50", "1200.50"),
        ("$12⁹⁹", "12.99"),
        ("12 ,99 €", "12.99"),
        ("$ 12 . 99", "12.99"),
        ("12:50 kr", "12.50"),
        ("$ 7. 45", "7.45"),
        ("٢٬٥٠٠٫٧٥", "2500.75"),
        ("￥１，２８０", "1280"),
        ("0.125", "0.125"),
        ("$.50", "0.50"),
        ("Rs.450", "450"),
        ("Rs. 450/-", "450"),
        ("-5.00", "-5.00"),
        ("−$5", "-5"),
        ("€-5,10", "-5.10"),
        ("Kettle - $5", "5"),
        ("-20% 15,00 €", "15.00"),
        ("10 - 20 €", "10"),
        ("$10-$20", "10"),
        ("40 € 30 €", "40"),
        ("Was £30, now £20", "20"),
        ("2 for $5", "5"),
        ("35€ 99", "35.99"),
        ("Size 10 $ 25.00", "25.00"),
        ("500 g 3,49", "3.49"),
        ("$1,299", "1299"),
        ("FREE", "0"),
    ],
)
def test_an_amount_is_read_with_all_its_digits(text, amount):
    assert str(parse_amount(text)) == amount


@pytest.mark.parametrize(
    "text", ["", "€", "Sold out", "Free shipping", "30% off", "10-20 %", "2026-03-04", "May 2020"]
)
def test_a_text_without_an_amount_gives_none(text):
    assert parse_amount(text) is None


@pytest.mark.parametrize(
    ("text", "separator", "reason"),
    [
        ("1.299", None, "declare decimal_separator"),
        ("12.500 KWD", None, "declare decimal_separator"),
        ("1,299.00", ",", "does not fit"),
        ("12,50", ".", "does not fit"),
        ("1.2.3", None, "no known way"),
        ("$1.5k", None, "whole units"),
        ("2 million €", None, "whole units"),
        ("99¢", None, "whole units"),
        ("1.50e5", None, "whole units"),
        ("$12 99", None, "units and cents"),
        ("12 99 €", None, "units and cents"),
        ("1 2345 €", None, "two numbers"),
        ("35€ 999", None, "two numbers"),
        ("1250€ 600", None, "two numbers"),
        ("1250€ 600", "€", "two numbers"),
        ("1250 € 600", "€", "two numbers"),
        ("1250€ 600 700", None, "two numbers"),
        ("1250€ 1.600", None, "two numbers"),
        ("1250€ 600 *", None, "two numbers"),
        ("1250€. 60", None, "two numbers"),
        ("$12, 50 sold", None, "two numbers"),
        ("12 €50", None, "decimal separator"),
        ("1250 €600", None, "decimal separator"),
        ("$25 100 ml", None, "two numbers"),
        ("3 of 7", None, "several numbers"),
        ("2.5 kg", None, "measure"),
        ("SKU-123", None, "code"),
        ("9" * 50, None, "too long"),
        ("5", "", "decimal_separator"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_the_reason(text, separator, reason):
    with pytest.raises(ValueError, match=reason):
        parse_amount(text, separator)


def test_a_declared_separator_settles_two_readings():
    assert parse_amount("1.299", ".") == Decimal("1.299")
    assert parse_amount("1.299", ",") == 1299
    assert parse_amount("1250€600", "€") == Decimal("1250.6")
    assert parse_amount("12€ 500 ml", "€") == 12


@quick
@given(
    st.integers(1, 99_999),
    st.sampled_from(["€ ", " € ", " €", "$ ", " $", "£ ", " zł ", " EUR ", "€, ", "€. "]),
    st.integers(0, 9) | st.integers(100, 99_999),
    st.sampled_from([None, ".", ",", "€", "$"]),
)
def test_two_numbers_around_a_sign_are_never_read_as_one_price(first, sign, second, separator):
    with pytest.raises(ValueError, match=r"two numbers|decimal separator"):
        parse_amount(f"{first}{sign}{second}", separator)


@quick
@given(
    st.integers(0, 10**11),
    st.sampled_from([",.", ".,", " ,", " .", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "Price: {} zł *", "EUR {}"]),
)
def test_any_amount_survives_any_common_way_of_writing_it(cents, marks, setting):
    amount = Decimal(cents).scaleb(-2)
    text = setting.format(f"{amount:,f}".translate(str.maketrans(",.", marks)))
    assert parse_amount(text) == parse_amount(text, marks[1]) == amount


@quick
@given(st.text("0123456789.,' -€$%kr٣²⁹·", max_size=14), st.sampled_from([None, ".", ","]))
def test_any_text_is_read_or_refused(text, separator):
    with suppress(ValueError):
        amount = parse_amount(text, separator)
        assert amount is None or amount.is_finite()


def test_the_public_prices_are_read_right_or_refused():
    prices = cases("prices")
    right, wrong = 0, []
    for case in prices:
        with suppress(ValueError):
            amount = parse_amount(case["text"], case["decimal_separator"])
            expected = case["amount"] and Decimal(case["amount"])
            right += amount == expected
            # A few texts are labelled with an amount though they hold no digit.
            no_digit = not any(map(str.isdigit, case["text"]))
            if amount != expected and not (no_digit and amount is None):
                wrong.append(case["text"])
    assert len(prices) - right <= 10
    assert wrong == []
