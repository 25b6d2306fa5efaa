"""Finds where a page presents its own product: the heading, and the buttons that buy it.

It also tells that product from the cards around it. A card is a small box that presents another
product and links to its page.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from math import sqrt

from turbohtml import Element

from crawler.extract.page import Page
from crawler.extract.shown import words
from crawler.extract.shown.hints import Hint
from crawler.extract.shown.layout import Line, Spot, lines_of
from crawler.extract.shown.style_sheets import struck_by_style

_MAX_NAME, _MAX_LABEL, _CARD_LINES, _MAX_LINKS = 300, 45, 25, 40
_RECOMMENDED_LINES = 6
_HEADINGS = {"h1": 3.0, "h2": 1.5, "h3": 1.0, "h4": 0.7}
_OF_LARGE_BOXES = int(Hint.HIDDEN | Hint.ASIDE)
_TOKEN = re.compile(r"[\u2e80-\ud7af]|[^\W\u2e80-\ud7af]+")
_BUTTON = re.compile("btn|button|cart|buy", re.I)
_A_PRICE = re.compile(r"\d[.,]\d\d|[$€£¥]")
_NO_PAGE = re.compile(
    r"^(?:#|javascript|mailto|tel:|$)|[?&]add-to-cart=|\.(?:jpe?g|png|webp|gif)\b", re.I
)


class Subject:
    """A page laid out as lines, with the heading of its own product.

    `names` are what the page's markup calls that product. `heading` is None if no line fits.
    """

    def __init__(self, page: Page, names: Iterable[str | None] = ()) -> None:
        self.page = page
        body = page.tree.select_one("body")
        self.lines = lines_of(body, struck_by_style(page)) if body else []
        self._titles = [tokens(name) for name in (page.title, *names) if name]
        self._cards: dict[Spot, bool] = {}
        self._outer: dict[Spot, tuple[int, Spot]] = {}
        found = max(self._headings(), key=lambda each: each[0], default=None)
        self.heading = found[1] if found else None
        self.name = _text_of(found[1]) if found else None
        self._around = {*self.heading.spot.upwards()} if self.heading else set()

    def hints_of(self, spot: Spot) -> int:
        """Returns the hints of an element and its ancestors, up to one that has the heading."""
        return self._up_to_the_heading(spot)[0]

    def box_with(self, spot: Spot) -> Spot:
        """Returns the smallest element that holds both this one and the heading."""
        return self._up_to_the_heading(spot)[1]

    def is_beside(self, spot: Spot) -> bool:
        """Whether the element is in a menu, or belongs to another product."""
        is_aside = self.hints_of(spot) & Hint.ASIDE or spot.start in self._recommended
        return bool(is_aside) or self.is_in_a_card(spot)

    def near(self, above: int, below: int) -> list[Line]:
        """The lines around the heading that are shown, and are about the product."""
        if self.heading is None:
            return []
        lines = self.lines[max(0, self.heading.number - above) : self.heading.number + 1 + below]
        return [
            line
            for line in lines
            if line is not self.heading
            and not (self.hints_of(line.spot) & Hint.HIDDEN or self.is_beside(line.spot))
        ]

    def is_in_a_card(self, spot: Spot) -> bool:
        for each in spot.upwards():
            if each in self._around or each.end - each.start > _CARD_LINES:
                break
            if each not in self._cards:
                self._cards[each] = self._is_a_card(each)
            if self._cards[each]:
                return True
        return False

    def link_of_card(self, spot: Spot) -> str | None:
        """Returns the URL that the card around this element links to most often."""
        card = next((each.element for each in spot.upwards() if self._cards.get(each)), None)
        links = [card, *card.select("a[href]")[:_MAX_LINKS]] if card is not None else []
        targets = Counter(link.attr("href") or "" for link in links if self._leads_away(link))
        return self.page.resolve(targets.most_common(1)[0][0]) if targets else None

    @property
    def is_headed_by_a_link(self) -> bool:
        """Whether the heading links to another page, as on a product's page of reviews."""
        return self.heading is not None and self._is_a_link(self.heading)

    @cached_property
    def buttons(self) -> list[Line]:
        """The lines with a button that buys the page's own product."""
        return [
            line
            for line in self.lines
            if len(line.text) <= 2 * _MAX_LABEL
            and (spot := _buying_control(line))
            and not self.is_beside(spot)
        ]

    @cached_property
    def _recommended(self) -> set[int]:
        """The numbers of the lines under a heading such as "You may also like"."""
        numbers: set[int] = set()
        for line in self.lines[self.heading.number + 1 :] if self.heading else ():
            if is_a_heading(line) and words.OTHER_PRODUCTS.search(line.text, 0, _MAX_NAME):
                ends = (spot.end for spot in line.spot.upwards() if spot.end > line.number)
                end = min(next(ends, 0), line.number + _RECOMMENDED_LINES)
                numbers.update(range(line.number + 1, end + 1))
        return numbers

    def _up_to_the_heading(self, spot: Spot) -> tuple[int, Spot]:
        path = []
        while spot not in self._outer and spot not in self._around and spot.parent is not None:
            path.append(spot)
            spot = spot.parent
        hints, box = self._outer.get(spot, (0, spot))
        for each in reversed(path):
            # The name of a large box says little of one price in it.
            hints |= each.hints if each.end - each.start < 6 else each.hints & _OF_LARGE_BOXES
            self._outer[each] = hints, box
        return hints, box

    def _is_a_card(self, spot: Spot) -> bool:
        """Whether it is a link to another page, or a box with a linked heading or picture."""
        element = spot.element
        if spot.tag == "a":
            return self._leads_away(element) and not words.BUY.search(element.text)
        links = [a for a in element.select("a[href]")[:_MAX_LINKS] if self._leads_away(a)]
        pictured = {link.attr("href") for link in links if link.select_one("img, picture")}
        named = {link.attr("href") for link in links if not words.SMALL_PRINT.search(link.text)}
        headed = any(
            link.closest("h2, h3, h4, h5") or link.select_one("h2, h3, h4") for link in links
        )
        if headed or pictured & named:
            return True
        may_repeat = pictured or (spot.end - spot.start < 6 and any(map(_presents_a_page, links)))
        return bool(may_repeat) and _has_a_twin(spot)

    def _is_a_link(self, line: Line) -> bool:
        """Whether the whole line links to another page, and not just a brand's name in it."""
        return all(
            any(spot.tag == "a" and self._leads_away(spot.element) for spot in part.nearest(4))
            for _, part in line.parts
        )

    def _leads_away(self, link: Element) -> bool:
        if (href := link.attr("href")) is None or _NO_PAGE.search(href.strip()):
            return False
        # The page's own URL may have a parameter more, such as the category that led to it.
        target, own = self.page.resolve(href), (self.page.url, self.page.canonical or "")
        return not any(
            url == target or url.startswith((f"{target}?", f"{target}&", f"{target}#"))
            for url in own
        )

    def _headings(self) -> Iterator[tuple[float, Line]]:
        """Yields each line that may be the product's name, with its score."""
        for line in self.lines:
            if not 2 < len(line.text) <= _MAX_NAME:
                continue
            own, near = tokens(line.text), line.spot.nearest(4)
            agreement = max((likeness(own, title) for title in self._titles), default=0)
            rank = max(_HEADINGS.get(spot.tag, 1.5 * bool(spot.hints & Hint.NAME)) for spot in near)
            if rank < _HEADINGS["h1"] and agreement < (0.5 if rank else 0.67):
                continue
            points = rank + 6 * agreement
            points -= 3 * self._is_a_link(line)
            for spot in line.spot.upwards():
                points -= 3 * bool(spot.hints & Hint.HIDDEN)
                points -= 2.5 * bool(spot.hints & Hint.ASIDE and spot.end - spot.start < 40)
            # A card's badge may name the category, as the title does.
            boxes = (spot for spot in line.spot.nearest(5) if spot.end - spot.start <= _CARD_LINES)
            if points > 1 and (rank or not any(map(_has_a_twin, boxes))):
                yield points, line


def is_a_heading(line: Line) -> bool:
    return any(spot.tag in _HEADINGS for spot in line.spot.nearest(3))


def likeness(one: set[str], other: set[str]) -> float:
    """Returns the cosine similarity of two sets of words, from 0 to 1."""
    return float(len(one & other) / sqrt(len(one) * len(other) or 1))


def tokens(text: str) -> set[str]:
    """Words, or single characters in the scripts that have no spaces."""
    return {*_TOKEN.findall(text[:_MAX_NAME].casefold())}


def _text_of(heading: Line) -> str:
    """Returns the heading's text, spelt as on the page if the line is a whole `<h1>` or such."""
    whole = next((spot for spot in heading.spot.nearest(4) if spot.tag in _HEADINGS), None)
    text = " ".join(whole.element.text.split()) if whole and whole.start == whole.end else ""
    return text if 0 < len(text) <= len(heading.text) + 5 else heading.text


def _buying_control(line: Line) -> Spot | None:
    """Returns the line's buy button, which is known by its words or by its class or id."""
    if found := words.BUY.search(line.text, 0, _MAX_LABEL):
        return spot if _is_a_control(spot := line.spot_at(found.start())) else None
    controls = (each for each in line.spot.nearest(3) if each.tag in ("button", "input", "a"))
    return next((each for each in controls if each.hints & Hint.BUY), None)


def _is_a_control(spot: Spot) -> bool:
    return any(
        each.tag in ("button", "input", "a")
        or _BUTTON.search(f"{each.element.attr('class')} {each.element.attr('role')}")
        for each in spot.nearest(4)
    )


def _presents_a_page(link: Element) -> bool:
    return link.select_one("img") is not None or not words.SMALL_PRINT.search(link.text[:200])


def _has_a_twin(spot: Spot) -> bool:
    """Whether a box beside it is built alike, and has a link and a price too."""

    def build(element: Element) -> tuple[object, ...]:
        inside = [each.tag for each in islice(element, 5) if isinstance(each, Element)]
        return element.tag, (element.attr("class") or "").split()[:1], inside[:3]

    own = spot.element
    beside = (*islice(own.previous_siblings, 4), *islice(own.next_siblings, 4))
    return any(
        isinstance(other, Element)
        and build(other) == build(own)
        and any(map(_presents_a_page, other.select("a[href]")[:5]))
        and _A_PRICE.search(other.text[:2000])
        for other in beside
    )
