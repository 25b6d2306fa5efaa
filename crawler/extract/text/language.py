"""Names the language of a text."""

import re
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crawler.extract.text.language_model import Model

_SAMPLE = 1200
_TOO_SHORT = 16
_CONFIDENT = 0.5
_OVERRULES_DECLARED = 0.9
_BEYOND_DOUBT = 0.999
_TAG = re.compile(r"\s*([a-z]{2})(?:[-_].*|\s*)", re.ASCII | re.IGNORECASE)
# The model also knows varieties that have no ISO 639-1 code; these count for their parent.
_PARENTS = {
    **dict.fromkeys(("wuu", "yue"), "zh"),
    **dict.fromkeys(("ary", "arz"), "ar"),
    "pcm": "en",
    "ext": "es",
    "grc": "el",
    "hbo": "he",
    "gug": "gn",
    "kik": "ki",
    "uzs": "uz",
    "sdh": "ku",
    "fuv": "ff",
    "ltg": "lv",
}
_LOADING = threading.Lock()


@dataclass(frozen=True, slots=True)
class Language:
    code: str
    """By ISO 639-1."""
    confidence: float
    """How likely the model finds it from the text alone, so low where only the page says so."""


def identify(text: str, declared: str | None = None) -> Language | None:
    """The language of `text`, or None. `declared`, a BCP 47 tag, settles doubtful cases.

    Templates often declare a language that the text is not in, so clear evidence overrules it.
    """
    tag = _TAG.fullmatch(declared or "")
    stated = tag[1].lower() if tag else None
    sample = _sample(text, _SAMPLE)
    # In bytes, since a few Chinese characters tell as much as several Latin words.
    if len(sample.encode(errors="replace")) < _TOO_SHORT:
        return Language(stated, 0.0) if stated else None
    # Most texts leave no doubt after a third as much.
    for part in (_sample(text, _SAMPLE // 3), sample) if len(sample) > _SAMPLE // 2 else (sample,):
        ranked = [(_PARENTS.get(code, code), share) for code, share in model().likeliest(part, 5)]
        if ranked[0][1] >= _BEYOND_DOUBT:
            break

    def judged(code: str) -> Language:
        share = float(sum(share for other, share in ranked if other == code))
        return Language(code, round(min(share, 1.0), 3))

    best, fallback = judged(ranked[0][0]), judged(stated) if stated else None
    if len(best.code) != 2:
        return fallback if best.confidence < _OVERRULES_DECLARED else None
    if stated and len(sample) < _SAMPLE // 6:
        return best if best.confidence >= _OVERRULES_DECLARED else fallback
    return best if best.confidence >= _CONFIDENT else fallback


def _sample(text: str, size: int) -> str:
    """From three places, so that a foreign abstract or a code listing does not decide."""
    if len(text) > size:
        starts = (len(text) * n // 3 for n in range(3))
        text = " ".join(text[at : at + size // 3] for at in starts)
    return " ".join(text.split())


def model() -> "Model":
    """Its first use on a machine takes a second, which a crawl begins ahead on another thread."""
    with _LOADING:
        from crawler.extract.text import language_model

        return language_model.model()
