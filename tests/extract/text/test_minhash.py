"""A signature tells how alike two texts are."""

import hashlib
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.text.minhash import NEAR, normal_text, signature_of, similarity


def words(stem, number=200):
    return " ".join(f"{stem}{n}" for n in range(number))


STORY = words("café")
CHINESE = "".join(map(chr, range(0x4E00, 0x4F00)))
KHMER = "".join(chr(0x1780 + n * n % 31) + chr(0x1780 + n % 29) for n in range(200))
PREAMBLE = words("preamble", 25_000)
CASES = {
    "a footer added": (STORY, f"{STORY} Print this page", True),
    "case and spacing": (STORY, STORY.upper().replace(" ", "\n "), True),
    "Unicode form": (STORY, unicodedata.normalize("NFD", STORY), True),
    "Chinese": (CHINESE, f"{CHINESE}完", True),
    "Chinese reversed": (CHINESE, CHINESE[::-1], False),
    "Khmer": (KHMER, KHMER[3:], True),
    "two words": ("Sold out", "Sold out", True),
    "two other words": ("Sold out", "In stock", False),
    "half rewritten": (STORY, f"{words('café', 100)} {words('thé', 100)}", False),
    "reordered": (STORY, " ".join(reversed(STORY.split())), False),
    "long preamble": (PREAMBLE + words("a", 30_000), PREAMBLE + words("b", 30_000), False),
    "long and the same": (PREAMBLE, f"The start {PREAMBLE}", True),
}


@pytest.mark.parametrize(("one", "other", "same"), CASES.values(), ids=CASES)
def test_texts_are_near_when_they_share_most_runs_of_words(one, other, same):
    signatures = [signature_of(normal_text(text)) for text in (one, other)]
    assert (similarity(*signatures) >= NEAR) is same


def test_a_signature_is_what_stored_ones_were_made_as():
    assert hashlib.sha256(signature_of(STORY)).hexdigest()[:16] == "615b048ea5f11de4"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text())
def test_spacing_and_unicode_form_make_no_difference_to_normal_text(text):
    respelt = unicodedata.normalize("NFD", text).replace(" ", "\t\xa0")
    assert normal_text(f" {respelt}\n") == normal_text(text)


def test_a_long_text_is_read_in_pieces_to_the_same_effect(monkeypatch):
    text = STORY.replace(". ", ".\u2003\n É ")
    whole = normal_text(text), signature_of(normal_text(text))
    monkeypatch.setattr("crawler.extract.text.minhash._PIECE", 20)
    assert (normal_text(text), signature_of(normal_text(text))) == whole
