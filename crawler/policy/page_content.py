"""Reduces a page's text to what the policy keeps: a digest, a sketch and a term vector."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from crawler.store.graph.records import SKETCH, TERMS, Array
from crawler.store.values.policy import PageContent

MAX_LINKS = 5000

_SAMPLE = 12_000
_MIN_TERM = 4
_STEM = 6
_MIX = np.uint32(0x9E3779B1)
_SPACE, _LETTER, _IDEOGRAPH = 0, 1, 2
_CLASSES = np.full(0x10000, _LETTER, "u1")
_CLASSES[:0xC0] = [chr(code).isalnum() for code in range(0xC0)]
_CLASSES[0x2000:0x3040] = _CLASSES[0xFF00:0xFF10] = _SPACE
# In scripts that are written without spaces, each character starts a word.
_CLASSES[0x0E00:0x0F00] = _CLASSES[0x3040:0xA000] = _IDEOGRAPH


def read_content(
    text: str, links: Sequence[str], language: str | None = None, topic: str = ""
) -> PageContent:
    """`text` is the page's main text, and `links` the absolute URLs that may be followed."""
    half = _SAMPLE // 2
    words, telling = _words(text if len(text) <= _SAMPLE else f"{text[:half]} {text[-half:]}")
    return PageContent(
        digest=zlib.crc32(text.encode(errors="replace")),
        sketch=_sketch(words),
        terms=_terms(words[telling]),
        closeness=_closeness(words, topic),
        links=links[:MAX_LINKS],
        language=language,
    )


def _words(text: str) -> tuple[Array, Array]:
    """A hash of each word's first letters, and whether it is long enough to tell a subject."""
    codes = np.frombuffer(f" {text.lower()}{' ' * _STEM}".encode("utf-16-le", "replace"), "<u2")
    classes = _CLASSES.take(codes)
    edges = np.flatnonzero((classes[1:] != classes[:-1]) | (classes[1:] == _IDEOGRAPH)) + 1
    is_word = classes[edges[:-1]] != _SPACE
    starts, lengths = edges[:-1][is_word], np.diff(edges)[is_word]
    ideograph = classes[starts] == _IDEOGRAPH
    lengths += ideograph & (classes[starts + 1] == _IDEOGRAPH)
    hashes = np.zeros(len(starts), "u4")
    for offset in range(_STEM):
        hashes = (hashes + codes.take(starts + offset) * (lengths > offset)) * _MIX
    return (hashes ^ hashes >> 15) * _MIX, ideograph | (lengths >= _MIN_TERM)


def _sketch(words: Array) -> bytes:
    """One-permutation MinHash of pairs of words, a byte for each part of the hash space."""
    pairs = np.sort((words[:-1] * _MIX ^ words[1:]) * _MIX if len(words) > 1 else words)
    if not len(pairs):
        return bytes(SKETCH)
    least = np.searchsorted(pairs, np.arange(SKETCH, dtype="u4") * (2**32 // SKETCH))
    return bytes((pairs.take(least, mode="wrap") >> 8).astype("u1").data)


def _terms(words: Array) -> bytes:
    terms, counts = np.unique(words, return_counts=True)
    signs = (terms >> 16 & 1) * 2.0 - 1
    vector = np.bincount(terms >> 20 & TERMS - 1, signs * (1 + np.log(counts)), TERMS)
    return bytes((vector * (127 / max(np.abs(vector).max(), 1e-9))).round().astype("i1").data)


def _closeness(words: Array, topic: str) -> float:
    """The share of the topic's words that the page uses, a single mention counting half."""
    wanted = _topic_words(topic)
    if not len(wanted):
        return 0.0
    counts = (words[:, None] == wanted).sum(axis=0)
    return float(np.mean(counts / (counts + 1)) ** 0.5)


@lru_cache(maxsize=4)
def _topic_words(topic: str) -> Array:
    words, telling = _words(topic)
    return np.unique(words[telling] if telling.any() and len(words) > 4 else words)[:64]
