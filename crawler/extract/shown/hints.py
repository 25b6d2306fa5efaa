"""Says what an element's tag, style and names suggest about a price in it.

This is the one place that decides whether a price is struck out. The readers of pages and of
microdata, `learn` and the price gate all ask it.
"""

import re
from collections.abc import Mapping
from enum import IntFlag
from functools import lru_cache
from typing import Any

_MAX_NAMES = 400
_NAMING_ATTRIBUTES = ("class", "id", "data-testid", "data-test", "data-price-type")


class Hint(IntFlag):
    """What an element's tag, style, classes and id suggest about its content."""

    HIDDEN = 1
    STRUCK = 2
    ASIDE = 4
    """A menu, a basket, reviews or other products."""
    PRICE = 8
    CURRENT = 16
    """Named as the price to pay, which suggests that there is another."""
    FORMER = 32
    """Named as an old price, which some templates call the only one too."""
    USUAL = 64
    """Named as the regular price, which it may still be."""
    OTHER = 128
    """Named as an amount of another kind, such as a saving or a unit price."""
    NAME = 256
    STOCK = 512
    WITH_TAX = 1024
    NO_TAX = 2048
    BUY = 4096
    REPLACED = 8192
    """Named as an old price in words that templates do not use for the price to pay."""


_FORMER = r"old|was|former|prev(?:ious)?|before|orig(?:inal)?|compare(?: at)?|list(?:ed)?|retail"
_FORMER += "|non sale"
_WORDS = {
    Hint.HIDDEN: [r"^(?:[a-z]{2,3} )?(?<!not )(?:hidden|hide)$|^d none$"],
    # In French, "barre" before a noun is a bar.
    Hint.STRUCK: [r"line through|(?:price|text)?strike\w*|crossed(?: out)?|barre$|barrato|tachado"],
    Hint.REPLACED: [r"(?:old|was|compare(?: at)?) ?price\w*|\w*price ?(?:old|was|compare)\w*"],
    Hint.ASIDE: [
        r"related|recommend\w*|similar|recently|(?:up|cross) ?sell\w*|also|sponsored|comparison",
        r"mini ?(?:cart|basket)|(?:cart|basket) (?:drawer|total|summary|preview|dropdown|mini)",
        r"(?:nav|menu|breadcrumb)s?|navbar|navigation|megamenu|footer|reviews|comments?|facets?",
        r"modal|popup|popover|tooltip|newsletter|announcement|filters?|addons?|accessories",
        r"frequently",
    ],
    Hint.PRICE: [r"\w*(?:price|preis|prix|prezzo|precio|preco|prijs|cijena)\w*|cena|pris|money"],
    Hint.CURRENT: [
        r"(?=.*pri[cx])(?:.* )?(?:(?<!non )sale|special|current|final|now|new|our|pay|actual)"
    ],
    Hint.FORMER: [rf"(?:{_FORMER}) ?pri[cx]e?|price(?: item)? ?(?:{_FORMER})|rrp|msrp|uvp|^was$"],
    Hint.USUAL: [r"(?=.*pri[cx])(?:.* )?(?:regular|normal|standard|full|base)"],
    Hint.OTHER: [
        r"shipping|delivery|instal+ments?|financ\w+|monthly|savings?|you ?save|coupon|^save$",
        r"unit ?price|price (?:per )?unit|per unit|member\w*|loyalty|subscri\w+|tiers?|warranty",
        r"klarna|afterpay|affirm|price save|discount amount|tax amount|ecotax",
    ],
    Hint.NAME: [r"(?:prod(?:uct)?|item|goods|pdp) ?(?:name|title)"],
    Hint.STOCK: [r"(?:in|out ?of)? ?stock(?! photo)|availability"],
    Hint.BUY: [r"add ?(?:to ?)?(?:cart|basket|bag)|buy ?(?:now|btn|button)|(?:btn|button) buy"],
    Hint.WITH_TAX: [r"inc(?:l|luding)? ?(?:tax|vat|gst|btw)"],
    Hint.NO_TAX: [r"ex(?:cl?|cluding)? ?(?:tax|vat|gst|btw)"],
}
_NAMED = {hints: re.compile(rf"\b(?:{'|'.join(words)})\b") for hints, words in _WORDS.items()}
_TAGS = {
    **dict.fromkeys(("del", "s", "strike"), Hint.STRUCK),
    **dict.fromkeys(("nav", "footer", "dialog"), Hint.ASIDE),
    "noscript": Hint.HIDDEN,
    "ins": Hint.CURRENT,
}
# Such a name tells what the box around a price has in it.
_STATE = re.compile(r"\b(?:has|with|no|not|show|without|on)\b")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_HIDDEN = re.compile(r"display: ?none|visibility: ?hidden")


def element_hints(tag: str, attributes: Mapping[str, Any]) -> int:
    """Returns the `Hint` flags of one element, from turbohtml's `attrs` or lxml's `attrib`."""
    hints = int(_TAGS.get(tag, 0))
    for name, value in attributes.items():
        if name in _NAMING_ATTRIBUTES:
            names = value if isinstance(value, str) else " ".join(value or ())
            hints |= hints_in_names(names[:_MAX_NAMES])
        elif name == "data-label" and value:
            hints |= hints_in_names(value[:_MAX_NAMES].replace(" ", "-"))
        elif name == "style" and value:
            hints |= Hint.HIDDEN * bool(_HIDDEN.search(value))
            hints |= Hint.STRUCK * ("line-through" in value.lower())
        elif name == "hidden" or ("strike" in name and value == "true"):
            hints |= Hint.HIDDEN if name == "hidden" else Hint.STRUCK
    return int(hints)


@lru_cache(maxsize=8192)
def hints_in_names(names: str) -> int:
    """Returns the `Hint` flags that these space-separated classes or ids give."""
    each = names.split()
    if len(each) != 1:
        hints = 0
        for name in each:
            hints |= hints_in_names(name)
        # As in "hidden md:block".
        is_responsive = re.search(r"(?:md|lg|xl)[:-](?:block|flex|inline|grid)", names)
        return hints & ~Hint.HIDDEN.value if is_responsive else hints
    words = " ".join(_WORD.findall(names)).lower()
    if ":" in names or "[" in names:
        return 0
    hints = sum(hints.value for hints, pattern in _NAMED.items() if pattern.search(words))
    return hints & Hint.PRICE.value if _STATE.search(words) else hints
