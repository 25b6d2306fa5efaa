"""Whether two texts are the same text, or nearly: MinHash over runs of five words."""

import operator
import re
import struct
import unicodedata

from rensa import RMinHash

NEAR = 0.8
"""The share of their runs that near duplicates have in common: their Jaccard similarity."""
AGREES = 0.7
"""Enough where one page names the other as its canonical."""

# Signatures are stored, so none of these can change without a migration.
_RUN, _SLOTS, _SEED = 5, 128, 1
_SIGNATURE = struct.Struct(f"<{_SLOTS}H")
# Two texts share a band 99.8% of the time at a similarity of 0.9, and 12% at 0.5.
_BANDS, _BAND_BYTES = 8, 6 * 2
_WORDS_AT_ONCE = 20_000

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han: each character counts as a word.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U000323af"
)
_ANY_UNSPACED = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def normal_text(text: str) -> str:
    """Equal for texts that differ only in spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def words_of(text: str) -> list[str]:
    folded = text.casefold()
    spaced = folded.isascii() or not _ANY_UNSPACED.search(folded)
    return folded.split() if spaced else _WORD.findall(folded)


def signature_of(text: str) -> bytes:
    """Takes normal text that is not empty."""
    words = words_of(text)
    sketch = RMinHash(_SLOTS, _SEED)
    if len(words) < _RUN:
        sketch.update([" ".join(words)])
    for start in range(0, len(words), _WORDS_AT_ONCE):
        part = words[start : start + _WORDS_AT_ONCE + _RUN - 1]
        runs = zip(*(part[offset:] for offset in range(_RUN)), strict=False)
        sketch.update(list(map(" ".join, runs)))
    return _SIGNATURE.pack(*(value & 0xFFFF for value in sketch.digest()))


def similarity(one: bytes, other: bytes) -> float:
    """From two signatures. It is off by 0.04 at most, two times in three."""
    return int(sum(map(operator.eq, _SIGNATURE.unpack(one), _SIGNATURE.unpack(other)))) / _SLOTS


def bands(signature: bytes) -> list[bytes]:
    """Texts that share none of these are not worth comparing."""
    return [
        bytes([number]) + signature[number * _BAND_BYTES :][:_BAND_BYTES]
        for number in range(_BANDS)
    ]
