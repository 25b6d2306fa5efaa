"""Finds each amount of money that a page shows, and says what kind of amount it is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from crawler.extract.shown import words
from crawler.extract.shown.hints import Hint
from crawler.extract.shown.layout import Line, Spot
from crawler.extract.shown.subject import Subject
from crawler.extract.values.amounts import RANGE_JOINER, Figure, find_figures
from crawler.extract.values.currencies import Sign, find_signs, has_thousandths, is_also_a_word

_MAX_LINE, _MAX_LABEL, _MAX_MENTIONS = 250, 45, 1500
_DIGIT = re.compile(r"\d")
_TAX_BY_NAME = {Hint.WITH_TAX.value: True, Hint.NO_TAX.value: False}
_TAX_NAMES = sum(_TAX_BY_NAME)
# Begins a line that is about the amount above it, such as "per kg" or "incl. VAT".
_QUALIFIER = re.compile(r"[/(+]|per |ex|in[ck]|zz", re.I)


class AmountKind(Enum):
    PRICE = auto()
    FORMER = auto()
    """Struck out, or called the list price."""
    OTHER = auto()
    """Of delivery, a saving, an instalment, a unit or an extra."""
    MEMBERS = auto()
    """Only for the holders of a card, or the like."""
    NEIGHBOUR = auto()
    """Of another product."""


@dataclass(frozen=True, eq=False)
class Mention:
    """One amount of money that a page shows, with the words around it."""

    text: str
    """The figure with its sign."""
    line: Line
    spot: Spot
    kind: AmountKind
    hints: int
    ahead: str
    """Its label: the words before it, or the short line above where it stands alone."""
    behind: str
    is_signed: bool
    is_lowest: bool
    """Of a range, or after "from"."""
    tax_included: bool | None

    @property
    def decimal_separator(self) -> str | None:
        """A point if the currency has three decimal places, as in "1.250 KWD". Else None."""
        if not re.search(r"\d\.\d{3}(?![\d.,])", self.text):
            return None
        codes = (sign.usual for sign in find_signs(self.text))
        return "." if any(code and has_thousandths(code) for code in codes) else None

    @cached_property
    def slot(self) -> str:
        """Names the amount's place in the site's template, so that pages can be compared."""
        near = self.spot.nearest(5)
        names = [(each.tag, (each.element.attr("class") or "").split()[:1]) for each in near]
        return re.sub(r"[\d\W]+", " ", f"{self.ahead[-20:]} {names}")[:150]


def tax_in(text: str) -> bool | None:
    """True if the text says "with tax", False if "without", and None if neither or both."""
    without, taxed = words.NO_TAX.search(text), words.WITH_TAX.search(text)
    return None if bool(without) == bool(taxed) else bool(taxed)


def mentions_in(subject: Subject) -> list[Mention]:
    found: list[Mention] = []
    for line in subject.lines:
        if len(line.text) <= _MAX_LINE and _DIGIT.search(line.text):
            with suppress(ValueError):
                found += _of_a_line(subject, line)
        if len(found) > _MAX_MENTIONS:
            break
    return found


def _of_a_line(subject: Subject, line: Line) -> Iterator[Mention]:
    text = line.text
    figures = sorted(find_figures(text), key=lambda figure: figure.start)
    above, below = (_label(subject, line, step) for step in (-1, 1))
    labels_lead = bool(figures) and tax_in(text[: figures[0].left]) is not None
    for number, figure in enumerate(figures):
        spot = line.spot_at(figure.start)
        hints = subject.hints_of(spot)
        left = figures[number - 1].right if number else 0
        right = figures[number + 1].left if number + 1 < len(figures) else len(text)
        ahead, behind = text[left : figure.left], text[figure.right : right]
        if (written := _as_money(figure, text, hints, (ahead, behind), (above, below))) is None:
            continue
        ends_a_range = bool(number and RANGE_JOINER.fullmatch(ahead))
        begins_one = right < len(text) and bool(RANGE_JOINER.fullmatch(behind))
        if not number and not re.search(r"\w", ahead):
            ahead = f"{above} {ahead}" if _labels_the_next(line, above) else ahead
        is_last = number + 1 == len(figures)
        if right == len(text) and not behind.strip() and _QUALIFIER.match(below):
            behind = below
        kind = AmountKind.OTHER if ends_a_range else _kind(hints, ahead, behind)
        before = _parted(ahead, labels_lead)[1] if number else ahead
        after = behind if is_last else _parted(behind, labels_lead)[0]
        if kind is not AmountKind.FORMER and _is_for_members(subject, line, before, after, number):
            kind = AmountKind.MEMBERS
        elif kind is AmountKind.PRICE and _is_an_extra(spot):
            kind = AmountKind.OTHER
        if subject.is_beside(spot):
            kind = AmountKind.NEIGHBOUR
        is_lowest = begins_one or bool(words.FROM.search(ahead))
        is_signed = bool(figure.signs) or len(written) > figure.right - figure.left
        said = (tax_in(after[:40]), tax_in(before), _TAX_BY_NAME.get(hints & _TAX_NAMES))
        taxed = next((each for each in said if each is not None), None)
        yield Mention(written, line, spot, kind, hints, ahead, behind, is_signed, is_lowest, taxed)


def _as_money(
    figure: Figure, text: str, hints: int, around: tuple[str, str], lines: tuple[str, str]
) -> str | None:
    """Returns the figure with its currency sign, or None if it is no amount of money.

    `around` is the text on either side of it, and `lines` are the labels above and below.
    """
    written = text[figure.left : figure.right]
    if figure.signs:
        return written if hints & Hint.PRICE or not all(map(_is_a_word, figure.signs)) else None
    if sign := _sign_beside(text, figure, *lines):
        return f"{written} {sign}"
    return written if _is_a_bare_price(figure, hints, *around) else None


def _parted(between: str, labels_lead: bool) -> tuple[str, str]:
    """Splits the words between two amounts into those about the first and about the second."""
    if opened := re.fullmatch(r"(.*)(\([^()]*)", between):
        return opened[1], opened[2]
    leads = labels_lead or between.rstrip().endswith(":")
    return ("", between) if leads else (between, "")


def _is_for_members(subject: Subject, line: Line, before: str, after: str, place: int) -> bool:
    """Whether an amount is labelled as the members' price.

    The label may be on the next line, if the amount is the second of two.
    """
    if words.FOR_MEMBERS.search(before) or words.FOR_MEMBERS.search(after[:_MAX_LABEL]):
        return True
    near = [each.text for each in subject.lines[max(0, line.number - 1) : line.number + 3]]
    label = _label(subject, line, 1)
    if after.strip() or not words.FOR_MEMBERS.match(label) or re.search("[:?]", label):
        return False
    return bool((place or _DIGIT.search(near[0])) and not _DIGIT.search("".join(near[3:])))


def _is_an_extra(spot: Spot) -> bool:
    """Whether the element is in the label of a checkbox that is not ticked."""
    label = next((each.element for each in spot.nearest(4) if each.tag == "label"), None)
    return bool(label and label.select_one("input[type=checkbox i]:not([checked])"))


def _label(subject: Subject, line: Line, step: int) -> str:
    """Returns the line above (`step` -1) or below (1), if it is short and has no number."""
    number = line.number + step
    if not 0 <= number < len(subject.lines) or subject.lines[number] is subject.heading:
        return ""
    text = subject.lines[number].text
    return text if len(text) <= _MAX_LABEL and not re.search(r"\d(?! ?%|\d ?%)", text) else ""


def _labels_the_next(line: Line, above: str) -> bool:
    """Whether the line above and this one have a small box to themselves, as a table's cells do."""
    box = next((each for each in line.spot.upwards() if each.start < line.number), None)
    return bool(above) and box is not None and (above.endswith(":") or box.end - box.start < 2)


def _sign_beside(text: str, figure: Figure, above: str, below: str) -> str | None:
    """Returns a currency sign that has a line to itself, next to a line with only the figure."""
    is_alone = figure.end - figure.start == len(text)
    signs = (each for each in (above, below) if [s.text for s in find_signs(each)] == [each])
    return next(signs, None) if is_alone else None


def _is_a_word(sign: Sign) -> bool:
    return not sign.codes or is_also_a_word(sign.text) or sign.text.lower().startswith("pound")


def _is_a_bare_price(figure: Figure, hints: int, ahead: str, behind: str) -> bool:
    """Whether a number with no currency sign is a price, by its label or its element."""
    if re.fullmatch(r":[-–][ *]*", behind):
        return True
    if behind.strip(" ,.-*"):
        return False
    if ahead.strip():
        return bool(words.PRICE.search(ahead)) and (figure.has_cents or bool(hints & Hint.PRICE))
    is_whole = behind.startswith((",-", ".-")) or re.search(r"\d[ ,.]\d{3}$", figure.numeral)
    return bool(hints & Hint.PRICE and (figure.has_cents or is_whole))


def _kind(hints: int, ahead: str, behind: str) -> AmountKind:
    is_a_part = words.SAVING.search(ahead) or (
        words.TAX_ITSELF.search(ahead) and tax_in(ahead) is None
    )
    is_other = (
        (hints & Hint.OTHER and not words.ONCE.search(ahead))
        or words.AFTER_ANOTHER_AMOUNT.search(behind)
        or words.ANOTHER_AMOUNT.search(ahead.rpartition("!")[2])
        or (is_a_part and not words.PRICE.search(ahead))
        or re.search(r"(?:^|[ (])[-+] ?$", ahead)
    )
    if is_other:
        return AmountKind.OTHER
    is_former = hints & Hint.STRUCK or words.FORMER.search(ahead)
    return AmountKind.FORMER if is_former else AmountKind.PRICE
