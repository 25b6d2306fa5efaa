import json
import tracemalloc
from decimal import Decimal

import pytest

from benchmarks.gates import Shop
from crawler.rules.profiles.field_profiles import MAX_FIELDS
from crawler.rules.profiles.profile import SAMPLE, Profile
from crawler.rules.profiles.quantiles import Spread


def profile(rows):
    return Profile.of_rows((row, f"https://a.test/{n}") for n, row in enumerate(rows))


def column(values):
    return profile({"x": value} for value in values).fields["x"]


def test_none_and_nothing_are_empty_but_zero_and_false_are_values():
    one = column([0, False, Decimal(0), "a", None, "", [], {}])
    assert one.filled == 4
    assert one.empty_examples == ["https://a.test/4", "https://a.test/5"]


def test_a_missing_structure_is_its_fields_left_empty():
    seen = profile([{"price": None}, {"price": {"amount": "1.50"}}, {}, {"never": None}])
    assert list(seen.fields) == ["price.amount", "never"]
    assert seen.fill_rate("price.amount") == 0.25


def test_decimal_strings_are_numbers():
    numbers = column(f"{n}.50" for n in range(101)).numbers
    assert (numbers.at(0), numbers.median, numbers.at(0.95)) == (0.5, 50.5, 95.5)
    assert (numbers.low[0], numbers.high[0]) == ("https://a.test/0", "https://a.test/100")


def test_shares_are_fair_to_the_end_of_a_sorted_sample():
    found = column(["a"] * 3000 + ["b"] * 2000)
    shares = {value: count / found.seen for value, count in found.top.items()}
    assert shares == pytest.approx({"a": 0.6, "b": 0.4}, abs=0.05)


def test_long_texts_with_the_same_opening_are_told_apart():
    assert column("Menu " * 100 + f"word{n} " * 500 for n in range(10)).distinct == 10


@pytest.mark.parametrize("text", ["café", "it’s", "Москва", "東京都", "Ελλάδα", "Łódź", "£5"])
@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
def test_text_read_in_the_wrong_encoding_is_mojibake(text, encoding):
    assert column([text.encode().decode(encoding, "replace")]).mojibake == 1
    assert column([text]).mojibake == 0


@pytest.mark.parametrize("text", ["SÃO PAULO", "«\xa0été\xa0»", "„groß“", "Ångström", "3×4"])
def test_real_accents_are_not_mojibake(text):
    assert column([text]).mojibake == 0


def test_odd_values_are_profiled_and_stored():
    odd = [float("nan"), float("inf"), 10**400, "\ud800" * 99, b"x", [{"a": 1}], ("a",), 1e-9]
    seen = profile({"x": value, 3: {"a": {"b": {"c": {"d": 1}}}}} for value in odd)
    assert seen.fields["x"].filled == len(odd)
    assert Profile.from_json(seen.to_json()) == seen


def test_thousands_of_keys_take_little_memory_and_hide_no_common_field():
    rows = (
        {f"key {n} {k}": "value" for k in range(4)} | ({"late": n} if n >= 2000 else {})
        for n in range(SAMPLE + 100)
    )
    tracemalloc.start()
    seen = profile(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000
    assert (seen.sampled, len(seen.fields), seen.fields["late"].filled) == (5000, MAX_FIELDS, 3000)


def test_a_profile_is_a_few_kilobytes_and_reads_back():
    seen = Shop(1000, seed=1, per_page=10).night().profile()
    assert len(seen.to_json()) < 8000
    assert Profile.from_json(seen.to_json()) == seen


def test_a_profile_from_another_version_still_reads():
    stored = {"items": 3, "novel": 1, "fields": {"a": {"filled": 2, "novel": 1}}}
    assert Profile.from_json(json.dumps(stored)).fields["a"].filled == 2


def test_samples_are_short_pieces_of_free_text():
    seen = profile(
        {"url": f"https://a.test/{n}", "kind": "x", "text": f"{n} " + "word " * 500}
        for n in range(30)
    )
    assert {one.field for one in seen.samples} == {"text"}
    assert all(len(one.text) <= 160 for one in seen.samples)
    assert all(one.url.endswith("/" + one.text.split()[0]) for one in seen.samples)


def test_nothing_has_no_spread():
    assert Spread.of([]) is None
    assert Profile.of_rows([]) == Profile()
