"""Our reading of py3langid's model gives what the library gives."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from crawler.extract.text.language_model import model
from tests.sites import prose


@pytest.fixture(scope="module")
def library():
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text(max_size=60))
@example(prose(1))
@example("DER FLUSS LÄUFT AN DER ALTEN MÜHLE VORBEI")
@example("Река тече поред старог млина, a reka teče pored starog mlina.")
@example("川は古い水車小屋のそばを流れている。แม่น้ำไหลผ่านโรงสีเก่า")
def test_every_language_gets_the_same_share(library, text):
    ours = dict(model().likeliest(text, 1000))
    assert ours == pytest.approx(dict(library.rank(text)), abs=1e-4)
