"""Whether two texts are the same text."""

import re
import unicodedata

_SHINGLE = 4
_AGREEMENT = 0.8
_LONGEST = 200_000
# Scripts that are written without spaces count each character as a word.
_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+"
)


def normal_text(text: str) -> str:
    """Equal for texts that differ only in spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def agree(one: str, other: str) -> bool:
    """Whether they share four fifths of their runs of four words. Empty text agrees with none."""
    if min(len(one), len(other)) < max(len(one), len(other)) / 2:
        return False
    first, second = _shingles(one), _shingles(other)
    return bool(first) and len(first & second) >= _AGREEMENT * len(first | second)


def _shingles(text: str) -> set[tuple[str, ...]]:
    if len(text) > _LONGEST:
        # Both ends, or a long shared preamble would make any two texts the same.
        text = f"{text[: _LONGEST // 2]} {text[-_LONGEST // 2 :]}"
    words = _WORD.findall(unicodedata.normalize("NFC", text).casefold())
    starts = range(max(len(words) - _SHINGLE + 1, 1) if words else 0)
    return {tuple(words[start : start + _SHINGLE]) for start in starts}
