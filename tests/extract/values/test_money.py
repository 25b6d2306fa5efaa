from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.values.currencies import currency_code
from crawler.extract.values.money import Money, parse_money


@pytest.mark.parametrize(
    ("value", "declared", "money"),
    [
        ("1.299,00 €", None, "1299.00 EUR"),
        ("£51.77", None, "51.77 GBP"),
        ("£5", "USD", "5 GBP"),
        ("£5", "EGP", "5 EGP"),
        ("$5", "cad", "5 CAD"),
        ("$5 AUD", "USD", "5 AUD"),
        ("NZD $5", None, "5 NZD"),
        ("AU $5", None, "5 AUD"),
        ("Price in CAD: $5", "USD", "5 CAD"),
        ("R$ 5,90", None, "5.90 BRL"),
        ("199 kr.", "DKK", "199 DKK"),
        ("ALL $5", "USD", "5 USD"),
        ("500 TRY", None, "500 TRY"),
        ("$24.990", "CLP", "24990 CLP"),
        ("¥1,299", "JPY", "1299 JPY"),
        ("$1,299", "USD", "1299 USD"),
        ("1.299 €", None, "1299 EUR"),
        ("9,50 € 9.50", None, "9.50 EUR"),
        ("£9.50 (incl. 20% VAT)", None, "9.50 GBP"),
        ("Price: 12", "EUR", "12 EUR"),
        ("Free", "EUR", "0 EUR"),
        (Decimal("1.299"), "EUR", "1.299 EUR"),
        (7, "EUR", "7 EUR"),
        ("Ask us", None, "None"),
    ],
)
def test_money_is_read_in_the_currency_that_is_certain(value, declared, money):
    assert str(parse_money(value, declared)) == money


@pytest.mark.parametrize(
    ("value", "declared", "reason"),
    [
        *[(text, None, "declare the site's") for text in ("$5", "5 kr", "¥5", "Rs 5", "5", 5)],
        ("$5", "EUR", "cannot mean"),
        ("TOP 10", "EUR", "cannot mean"),
        ("5000 تومان", "IRR", "no one ISO 4217"),
        ("₿5", "EUR", "no one ISO 4217"),
        ("€5 / £4", None, "no one ISO 4217"),
        ("£5 - £9", None, "range"),
        ("5 – 9 €", None, "range"),
        ("Was £30 now £20", None, "several prices"),
        ("£10.00 (12.00 inc VAT)", None, "several prices"),
        ("1,299 €", None, "decimal_separator"),
        ("$1.299", "USD", "decimal_separator"),
        ("1.299", "KWD", "decimal_separator"),
        ("Only 3 left", "EUR", "marks its number"),
        ("- £5", None, "minus"),
        (1.5, "EUR", "float"),
        (True, "EUR", "bool"),
        (Decimal("NaN"), "EUR", "not an amount"),
        ("5", "EURO", "ISO 4217"),
    ],
)
def test_money_that_could_mislead_is_refused(value, declared, reason):
    with pytest.raises(ValueError, match=reason):
        parse_money(value, declared)


@pytest.mark.parametrize(
    ("amount", "currency"), [(1.5, "EUR"), ("NaN", "EUR"), ("1E+999999", "EUR"), ("1", "XXX")]
)
def test_the_model_holds_only_exact_amounts_and_real_currencies(amount, currency):
    with pytest.raises(ValueError, match="Money"):
        Money(amount=amount, currency=currency)


@pytest.mark.parametrize(("amount", "plain"), [("1E+3", "1000"), ("1E-8", "0.00000001")])
def test_json_has_no_exponent_and_reads_back(amount, plain):
    money = Money(amount=Decimal(amount), currency="EUR")
    assert money.model_dump(mode="json") == {"amount": plain, "currency": "EUR"}
    assert Money.model_validate_json(money.model_dump_json()) == money


def test_a_currency_code_is_upper_cased():
    assert currency_code(" eur ") == "EUR"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789., -€$£krUSD", max_size=14), st.sampled_from([None, "USD", "JPY"]))
def test_whatever_is_read_reads_the_same_when_printed(text, declared):
    money = None
    with suppress(ValueError):
        money = parse_money(text, declared)
    assert money is None or parse_money(str(money), None, ".") == money
