"""Texts agree when they are nearly the same, and only then."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.similarity import agree, normal_text


def words(stem, number=200):
    return " ".join(f"{stem}{n}" for n in range(number))


STORY = words("café")
CHINESE = "".join(map(chr, range(0x4E00, 0x4F00)))
PREAMBLE = words("preamble", 16_000)
CASES = {
    "a footer added": (STORY, f"{STORY} Print this page", True),
    "case and spacing": (STORY, STORY.upper().replace(" ", "\n "), True),
    "Unicode form": (STORY, unicodedata.normalize("NFD", STORY), True),
    "no spaces": (CHINESE, f"{CHINESE}完", True),
    "two words": ("Sold out", "Sold out", True),
    "two other words": ("Sold out", "In stock", False),
    "half rewritten": (STORY, f"{words('café', 100)} {words('thé', 100)}", False),
    "reordered": (STORY, " ".join(reversed(STORY.split())), False),
    "empty": ("", "", False),
    "blank": (" \n", " \n", False),
    "long preamble": (PREAMBLE + words("a", 30_000), PREAMBLE + words("b", 30_000), False),
    "long and the same": (PREAMBLE, f"{PREAMBLE} The end", True),
}


@pytest.mark.parametrize(("one", "other", "same"), CASES.values(), ids=CASES)
def test_texts_agree_when_they_share_most_runs_of_words(one, other, same):
    assert agree(one, other) is agree(other, one) is same


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text())
def test_spacing_and_unicode_form_make_no_difference_to_normal_text(text):
    respelt = unicodedata.normalize("NFD", text).replace(" ", "\t\xa0")
    assert normal_text(f" {respelt}\n") == normal_text(text)
