"""Turns a parsed page into plain text."""

from collections.abc import Sequence

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

# Main-content extraction rereads each block's descendants, so it costs depth times size.
# This many steps take a few seconds.
_MAX_STEPS = 100_000_000
_CHARACTERS_A_STEP = 16
# Keeping the layout indents each line by its depth in lists, which multiplies the text's size.
_MAX_INDENTATION = 30_000_000


def visible_text(tree: HTMLTree, skip: Sequence[str] = (), *, layout: bool = True) -> str:
    """All the text a reader sees, but for the elements that match a selector in `skip`."""
    return extract_plain_text(
        tree, preserve_formatting=layout, alt_texts=False, list_bullets=False, skip_elements=skip
    ).strip()


def main_text(tree: HTMLTree) -> str:
    """The text without navigation, footers and comments; empty where none is found."""
    return extract_plain_text(
        tree, main_content=True, alt_texts=False, list_bullets=False, comments=False
    ).strip()


def main_text_is_affordable(depth: int, tags: int, characters: int) -> bool:
    return depth * (tags + characters // _CHARACTERS_A_STEP) <= _MAX_STEPS and (
        layout_is_affordable(depth, tags)
    )


def layout_is_affordable(depth: int, tags: int) -> bool:
    return depth * tags <= _MAX_INDENTATION
