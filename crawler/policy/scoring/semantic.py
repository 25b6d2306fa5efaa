"""Semantic value: a link counts for more between pages about the same thing."""

import numpy as np

from crawler.store.graph.records import Array

UNKNOWN = 0.3
"""The likeness that is assumed where one of two texts has not been seen."""

HEARSAY = 0.7
"""How much of a page's closeness to the topic is expected of a page that it links to."""

_TOPIC = 30.0


def likeness(ones: Array, others: Array) -> Array:
    """The cosine of each pair of term vectors, from 0 to 1."""
    ones, others = ones.astype("f4"), others.astype("f4")
    norms = np.sqrt(np.einsum("ij,ij->i", ones, ones) * np.einsum("ij,ij->i", others, others))
    cosine = np.einsum("ij,ij->i", ones, others) / np.maximum(norms, 1e-9)
    return np.where(norms > 0, np.maximum(cosine, 0), UNKNOWN)


def blend(mean: Array, terms: Array, pages: int) -> Array:
    """A source's term vector, once it has given one more page."""
    return np.asarray((mean + (terms.astype("f4") - mean) / min(pages, 8)).round())


def factor(urls: Array) -> Array:
    """By the mean likeness over a URL's backlinks, each weighted by the authority it brings."""
    brought = urls["authority"]
    mean = np.where(brought > 0, urls["semantic"] / np.maximum(brought, 1e-37), UNKNOWN)
    return np.asarray((1 + np.minimum(mean, 1)) / (1 + UNKNOWN))


def topic_factor(urls: Array) -> Array:
    return np.asarray(_TOPIC ** urls["closeness"])
