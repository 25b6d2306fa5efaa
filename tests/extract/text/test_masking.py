"""What is masked in a text, and what only looks as if it should be."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.text.masking import Mask

ALL = Mask({"email", "phone", "ip"})
PERSONAL = {
    "[email]": [
        "ann@example.com",
        "Ann.O'Neil+news@mail.example.co.uk",
        "jürgen@bücher.example",
        "ann [at] example [dot] com",
    ],
    "[phone]": [
        "+1 415 555 0132",
        "+1 (555) 123-4567",
        "+14155550132",
        "(555) 123-4567",
        "555-123-4567",
        "415.555.0132",
        "1-800-555-0199",
        "+44 (0)20 7946 0958",
        "020 7946 0958",
        "07700 900123",
        "0044 20 7946 0958",
        "030/1234567",
        "01 23 45 67 89",
        "+33\xa01\xa023\xa045\xa067\xa089",
        "03-1234-5678",
    ],
    "[ip]": [
        "192.0.2.17",
        "8.8.8.8",
        "10.0.0.1",
        "2001:db8::1",
        "2001:0DB8:85a3:0000:0000:8a2e:0370:7334",
        "fe80::1ff:fe23:4567:890a",
        "::ffff:192.0.2.1",
        "::1",
    ],
}


@pytest.mark.parametrize(
    "around", ["{}", "Try {}.", "Ann ({}), or", "连{}谢", "in 2024 {} 12 times"]
)
@pytest.mark.parametrize(
    ("text", "shown"), [(text, shown) for shown, texts in PERSONAL.items() for text in texts]
)
def test_it_is_masked_wherever_it_stands(around, text, shown):
    assert ALL.text(around.format(text)) == around.format(shown)


@pytest.mark.parametrize(
    "text",
    [
        "Python 3.11.2, version 10.2.0.4, v1.2.3.4, Chrome/120.0.0.0 and 1.2.3.4.5",
        "Upgrade to 2.4.1.7, as section 4.2.5.3 says; pkg==10.0.0.1; 10.0.19041.1",
        "36.7.2.1. Data structures, as in Section\xa055.2.2.1",
        "012 013 023 123, and the EUI 08:00:2b:01:02:03:04:05",
        "2024-01-15, 15.01.2024, 01/02/2024 10:30:45, 01-02-2024, 1999-2004",
        "2024-01-15T10:30:00+01:00 and 2024-01-15 10:30:00.123456 +0100",
        "$1,299.00, 1 299 000 €, 1.299.000,50, +1 000 000 and 100 200 3000",
        "ISBN 978-0-306-40615-7, 0-306-40615-2, 0306406152, 9780306406157",
        "SKU 555-123-4567, AB-555-123-4567, 555-123-4567-XL, order no. 020 7946 0958",
        "std::vector, a::b, dead::beef, Face::add, x[::1], x[1::2], ::, 00:1a:2b:3c:4d:5e",
        "logo@2x.png, lodash@4.17.21, @ann, a @ b",
        "+37.7749295, -122.4194155, 3.14159265358979, 1700000000",
        "https://example.com/story/415-555-0132 and 550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_what_only_resembles_one_stays(text):
    assert ALL.text(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tel: 5551234567, fax 555 0199", "Tel: [phone], fax [phone]"),
        ("555-123-4567 555-123-4568", "[phone] [phone]"),
        ("555-123-4567/555-123-4568", "[phone]/[phone]"),
        ("the server at 1.2.3.4:8080", "the server at [ip]:8080"),
        ("see http://[2001:db8::1]:80/?to=ann@example.com", "see http://[[ip]]:80/?to=[email]"),
    ],
)
def test_the_words_around_it_count(text, expected):
    assert ALL.text(text) == expected


def test_only_the_kinds_asked_for_are_masked():
    text = "ann@example.com 555-123-4567 192.0.2.1"
    assert Mask({"phone"}).text(text) == "ann@example.com [phone] 192.0.2.1"


def test_an_item_keeps_its_shape_its_urls_and_its_codes():
    kept = {"url": "http://192.0.2.1/a", "sku": "555-123-4567", "count": 5551234567, "none": None}
    given = {"people": [{"phone": "5551234567"}], "votes": {"a@b.org": 1, "c@d.org": 2}}
    shown = {"people": [{"phone": "[phone]"}], "votes": {"[email]": 1, "[email] 2": 2}}
    assert ALL.value(kept | given) == kept | shown


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text("0123456789abf+().:@/- ", max_size=60))
def test_no_noise_before_an_address_hides_it(noise):
    assert ALL.text(f"{noise}\nor ann@example.com, 192.0.2.1").endswith("\nor [email], [ip]")
