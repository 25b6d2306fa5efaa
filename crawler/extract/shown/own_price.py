"""Picks the price of a page's own product from the amounts that the page shows.

Each amount that is not known to be something else gets points: for being named a price, and for
being near the heading and the buy button. The best is believed if no other amount comes close.
"""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from math import log2

from crawler.extract.shown import words
from crawler.extract.shown.hints import Hint
from crawler.extract.shown.mentions import AmountKind, Mention, mentions_in, tax_in
from crawler.extract.shown.subject import Subject
from crawler.extract.values.amounts import parse_amount, says_free

HIGHEST_TAX = Decimal("1.28")
"""The most by which a sales tax multiplies a price."""
SURE = 4.5
"""The points of an amount that is named a price and stands by the heading."""

_ENOUGH, _LEAD, _NEAR_LINES = 1.0, 1.5, 6
_NOTE_LINES, _MAX_NOTE = 4, 200
_BADGE = re.compile(r"\W*(?:save )?([0-9]{1,2}) ?%(?: off)?\W*", re.I)
_ABOUT_ALL_PRICES = re.compile(r"\*|(?:all|alle|tous|todos|tutti) (?:\w+ )?(?:pri|pre)", re.I)


@dataclass(frozen=True)
class ScoredAmount:
    """An amount that may be the product's price, with its score."""

    mention: Mention
    amount: Decimal
    """Only to tell amounts apart. The currency may yet settle what its marks mean."""
    points: float


class ShownPrices:
    """The amounts on one page, ranked by how likely each is to be its product's price."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.mentions = mentions_in(subject)

    @cached_property
    def rivals(self) -> list[ScoredAmount]:
        """The best candidate and those that come close to it. If it is alone, it is the price."""
        best: dict[Decimal, ScoredAmount] = {}
        times = Counter(each.amount for each in self._candidates if each.points > 0)
        for each in (each for each in self._candidates if not each.mention.hints & Hint.HIDDEN):
            # The price is often repeated, as beside the button.
            repeated = 0.25 * min(2, times[each.amount] - 1) * (each.points >= _ENOUGH)
            best.setdefault(each.amount, replace(each, points=each.points + repeated))
        ranked = sorted((e for e in best.values() if e.points >= _ENOUGH), key=lambda e: -e.points)
        ranked = [
            each
            for each in ranked[:20]
            if not any(_gives_way(each, o) or self._is_cut_to(each, o) for o in ranked[:20])
        ]
        return [each for each in ranked if each.points > ranked[0].points - _LEAD]

    def former_beside(self, price: Mention) -> list[Mention]:
        """Returns the former and list prices near a price, the nearest first."""
        near = [
            each
            for each in self.mentions
            if abs(each.line.number - price.line.number) <= _NEAR_LINES
            and (
                each.kind is AmountKind.FORMER
                or (each.kind is AmountKind.PRICE and _is_usual(each))
            )
            and not each.hints & Hint.HIDDEN
        ]
        return sorted(near, key=lambda each: abs(each.line.number - price.line.number))

    def tax_of(self, price: Mention) -> bool | None:
        """Whether a price includes tax, by its label, a note below it or one on all prices."""
        # A page that gives the same amount with and without tax has no tax on it.
        said = {each.tax_included for each in self.own if each.text == price.text} - {None}
        if said:
            return True in said
        top, subject = price.line.number, self.subject
        near = [each for each in self.mentions if 0 <= each.line.number - top <= _NOTE_LINES + 1]
        if any(each.kind is AmountKind.PRICE and each.text != price.text for each in near):
            return None
        priced = {each.line for each in near}
        below = [each for each in subject.lines[top:][: _NOTE_LINES + 1] if each not in priced]
        for notes in (below, (e for e in subject.lines if _ABOUT_ALL_PRICES.match(e.text))):
            said = {
                tax_in(note.text)
                for note in notes
                if len(note.text) <= _MAX_NOTE and not subject.hints_of(note.spot) & Hint.HIDDEN
            } - {None}
            if said:
                return said.pop() if len(said) == 1 else None
        return None

    @property
    def own(self) -> list[Mention]:
        """Every amount that may be the product's price, the likeliest first."""
        return [each.mention for each in self._candidates]

    @cached_property
    def _candidates(self) -> list[ScoredAmount]:
        found = []
        for mention in self.mentions if self.subject.heading else ():
            amount = amount_of(mention) if mention.kind is AmountKind.PRICE else None
            # Shops print 0 for "ask us" and "sold out".
            if amount is not None and (amount > 0 or (amount == 0 and self._is_free)):
                found.append(ScoredAmount(mention, amount, self._points(mention)))
        return sorted(found, key=lambda each: -each.points)

    def _is_cut_to(self, high: ScoredAmount, low: ScoredAmount) -> bool:
        """Whether two unlabelled amounts stand by a badge that gives the discount between them."""
        first, last = sorted(each.mention.line.number for each in (high, low))
        if low.amount >= high.amount or last - first > 2:
            return False
        labels = [text for e in (high, low) for text in (e.mention.ahead, e.mention.behind)]
        if any(re.search(r"\w", text) and not _BADGE.fullmatch(text) for text in labels):
            return False
        lines = (line.text for line in self.subject.lines[max(0, first - 1) : last + 2])
        badges = filter(None, map(_BADGE.fullmatch, (*labels, *lines)))
        return any(abs(100 - 100 * low.amount / high.amount - int(e[1])) < 1 for e in badges)

    @cached_property
    def _is_free(self) -> bool:
        return any(
            says_free(line.text) and self.subject.hints_of(line.spot) & Hint.PRICE
            for line in self.subject.near(0, 3)
        )

    def _points(self, mention: Mention) -> float:
        subject, line, hints = self.subject, mention.line, mention.hints
        assert subject.heading is not None
        gap = line.before - subject.heading.before - len(subject.heading.text)
        lines = line.number - subject.heading.number
        points = 3 - 0.7 * log2(1 + abs(lines) / 2) - 0.3 * log2(1 + abs(gap) / 200)
        points -= min(1.5, max(0, -0.5 * lines))
        box = subject.box_with(mention.spot)
        points -= 1.5 * (box.parent is None and abs(lines) > _NEAR_LINES)
        reach = [button.number - line.number for button in subject.buttons]
        if reach:
            nearest = min(each if each >= 0 else -3 * each for each in reach)
            points += max(0.0, 2 - 0.4 * log2(1 + nearest))
        names = bool(hints & Hint.PRICE) + bool(words.PRICE.search(mention.ahead))
        points += (0, 2, 2.5)[names]
        points += 0.7 * bool(hints & Hint.CURRENT) - 3 * bool(hints & Hint.HIDDEN)
        # One in a sentence is seldom the price, unless it has an element of its own.
        wordiness = len(re.findall(r"\w+", f"{mention.ahead} {mention.behind}")) - 4
        stands_out = len(mention.spot.element.text.strip()) <= len(mention.text) + 2
        is_set_off = stands_out and (hints & Hint.PRICE or line is subject.heading)
        points -= min(1 if is_set_off else 4, 0.4 * max(0, wordiness))
        return points - 1.5 * (not mention.is_signed)


def amount_of(mention: Mention) -> Decimal | None:
    if re.fullmatch(r"[1-9][.,]\d{3}", mention.text):
        return Decimal(re.sub("[.,]", "", mention.text))
    with suppress(ValueError):
        return parse_amount(mention.text, mention.decimal_separator)
    return None


def _is_usual(mention: Mention) -> bool:
    hints = mention.hints
    is_named_so = hints & Hint.FORMER or (hints & Hint.USUAL and not hints & Hint.CURRENT)
    return bool(is_named_so or words.USUAL.search(mention.ahead))


def _gives_way(one: ScoredAmount, other: ScoredAmount) -> bool:
    """Whether `other` displaces `one`, as the same price with tax or as its reduction."""
    first, second = one.mention, other.mention
    is_beside = abs(first.line.number - second.line.number) <= 3 and not second.hints & Hint.HIDDEN
    taxes = first.tax_included, second.tax_included
    if first.tax_included is not None and one.amount < other.amount * (HIGHEST_TAX - 1):
        # As in "£120, incl. VAT £20".
        return is_beside and tax_in(first.ahead) is not None
    if taxes in ((False, True), (False, None)) or (taxes == (None, True) and is_beside):
        if one.amount < other.amount <= one.amount * HIGHEST_TAX:
            return True
    elif taxes in ((True, False), (None, False)):
        return False
    is_a_pair = first.line is second.line and "" in (first.ahead.strip(), second.ahead.strip())
    is_marked = (_is_usual(first) and not _is_usual(second)) or (
        second.hints & Hint.CURRENT and not first.hints & Hint.CURRENT
    )
    is_marked = is_marked or bool(re.fullmatch(r"[ |(]*-\d\d? ?%\)?", second.behind))
    is_marked = is_marked or bool(
        words.REDUCED.search(second.ahead) and not words.REDUCED.search(first.ahead)
    )
    is_a_pair &= first.spot is not second.spot and not re.search(
        r"\w", first.behind + second.behind
    )
    return bool(is_beside and (is_marked or is_a_pair) and other.amount < one.amount)
