"""Turns a parsed page into plain text."""

import logging
from collections.abc import Sequence

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

# lxml gives up on what lies deeper, and this many tags take trafilatura some seconds.
_TRAFILATURA_DEPTH = 250
_TRAFILATURA_TAGS = 50_000
# Keeping the layout indents each line by its depth in lists, which multiplies the text's size.
_MAX_INDENTATION = 30_000_000


def visible_text(tree: HTMLTree, skip: Sequence[str] = (), *, layout: bool = True) -> str:
    """All the text a reader sees, but for the elements that match a selector in `skip`."""
    return extract_plain_text(
        tree, preserve_formatting=layout, alt_texts=False, list_bullets=False, skip_elements=skip
    ).strip()


def trafilatura_text(html: str) -> str:
    """The main text by trafilatura, which is an extra. Empty where it finds none."""
    import trafilatura

    # It logs an error for each page in which it finds nothing.
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    try:
        return (trafilatura.extract(html, include_comments=False) or "").strip()
    except (RecursionError, ValueError):
        return ""


def trafilatura_is_affordable(depth: int, tags: int) -> bool:
    return depth <= _TRAFILATURA_DEPTH and tags <= _TRAFILATURA_TAGS


def layout_is_affordable(depth: int, tags: int) -> bool:
    return depth * tags <= _MAX_INDENTATION
