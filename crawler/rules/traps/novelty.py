"""Whether a page brings its source any text that the run has not had from there."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from html import unescape
from itertools import filterfalse, islice

from crawler.extract.page import Page
from crawler.rules.traps.clauses import (
    clauses,
    codes_in,
    says_not_found,
    steady_words,
    without,
    words_of,
)
from crawler.rules.traps.seen_text import Seen
from crawler.rules.traps.url_patterns import shape_of

_FIRST_LINES, _MAX_LINES = 80, 5000
# A page with more clauses to weigh than this is given the benefit of the doubt.
_MAX_CLAUSES = 2000
_MAX_LINKS = 500
# In words. Up to here a clause may be a link's label; from there on, a row of them.
_LABEL, _ROW = 8, 3
_ENOUGH = 12
_MANY_CODES = 6
_LONG_LINE, _SHORT_PAGE = 60, 1000
# Combinations of facets are paged too, but seldom this far.
_LONG_LIST = 12
_MAX_HTML = 300_000
# Selecting these from the tree costs ten times as much.
_INLINE = re.compile(r">([^<>]{1,200}+)</(?:a|span|option|button|b|strong|em)>", re.IGNORECASE)
_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
_SEARCHES = ("q", "query", "search", "keyword", "keywords", "term")
_LINE = re.compile(r".+")
_YEAR = re.compile(r"(?:19|20|21)\d\d")
_PLACE_IN_LIST = re.compile(r"\b(\d{1,4}) ?(?:of|/|von|de|sur|di|van) ?(\d{1,4})\b")


class Novelty(Enum):
    NEWS = auto()
    LISTING = auto()
    """What it lists was seen elsewhere, but on no earlier page of its list."""
    NAME = auto()
    """Only its own name or one number is new. So it is with a bare product, and with a trap."""
    REPEAT = auto()


@dataclass(frozen=True)
class PageSketch:
    """A page as the rule sees it."""

    url: str
    title: str
    text: str
    leads: Sequence[str] = ()
    """The links that no earlier page gave."""
    html: Page | None = None
    """Asked only where the text leaves a doubt."""


class NoveltyCheck:
    """`fruitful` says of a pattern whether its pages have been bringing news."""

    def __init__(
        self, seen: Seen, source: str, page: PageSketch, fruitful: Callable[[str], bool]
    ) -> None:
        self._seen, self._source, self._page, self._fruitful = seen, source, page, fruitful
        self._shape = shape_of(page.url)
        self._echoes = set(words_of(" ".join(f"{p.slot} {p.value}" for p in self._shape.pieces)))
        if page.leads:
            self._echoes |= self._shape.counts
        self._head = [
            page.title,
            *(line[0] for line in islice(_LINE.finditer(page.text), _FIRST_LINES)),
        ]

    @cached_property
    def _lines(self) -> list[str]:
        return [self._page.title, *filter(None, self._page.text.split("\n", _MAX_LINES))]

    def finding(self, steps: int) -> Novelty:
        """`steps` is how many pages of its pattern led to it, each linking to the next."""
        shape, page = self._shape, self._page
        names = self._new_names()
        is_a_copy = not self._is_new("text", page.title, page.text)
        weigh = self._weigh_combination if shape.combines and not names else self._weigh
        lines = [] if is_a_copy else self._seen.new_lines(self._source, self._head)
        worded, numbers = weigh(lines)
        # Most pages show their news early, and need not be read to the end.
        if not (worded or is_a_copy) and len(self._head) > _FIRST_LINES:
            rest = self._seen.new_lines(self._source, self._lines[len(self._head) :])
            worded, more = weigh(rest)
            lines, numbers = lines + rest, numbers | more
        missing = len(page.text) < _SHORT_PAGE and says_not_found(self._head[:3])
        if worded and not (missing and self._is_an_error_page()):
            return Novelty.NEWS
        if missing or shape.session or shape.loops:
            return Novelty.REPEAT
        if len(numbers) > 1 or self._has_codes(lines):
            return Novelty.NEWS
        if any(map(self._leads_to_news, page.leads[:_MAX_LINKS])):
            return Novelty.NEWS
        may_be_named = names and not (shape.dated or self._offers_to_narrow())
        by_name = self._by_name(names, numbers) if may_be_named else Novelty.REPEAT
        paged = (shape.plain and shape.numbered) or steps >= _LONG_LIST
        if by_name is not Novelty.NEWS and paged and self._lists_more(is_a_copy):
            return Novelty.LISTING
        return by_name

    def _by_name(self, names: Collection[str], numbers: Collection[str]) -> Novelty:
        """For a page with no new wording, whose URL has a piece that is new."""
        headed, title = self._is_called(names, self._lines[:2]), self._own_title()
        if len(self._shape.query) <= 1 and (
            (title and not any(map(_YEAR.fullmatch, title)))
            or (headed and not self._page.leads)
            or (self._is_called(names, self._lines) and self._is_a_record(names))
        ):
            return Novelty.NEWS
        priced = numbers and _CURRENCY.search(self._page.text, 0, _SHORT_PAGE)
        return Novelty.NAME if headed or title or priced else Novelty.REPEAT

    def _offers_to_narrow(self) -> bool:
        """Whether it links to URLs like its own but for one more choice, as a facet does."""
        own = set(words_of(self._page.url))
        longer = (url for url in self._links if own < set(words_of(url[:_SHORT_PAGE])))
        alike = (url for url in longer if shape_of(url).pattern == self._shape.pattern)
        return len(list(islice(alike, _ROW))) == _ROW

    def _is_new(self, *mark: str) -> bool:
        return self._seen.is_new(self._source, *mark)

    def _new_names(self) -> list[str]:
        """The pieces of its URL that no earlier page's had. A number is new to its slot."""
        return [
            piece.value
            for piece in self._shape.pieces
            if self._is_new("piece", piece.slot if piece.form == "{n}" else "", piece.value)
            and piece.slot not in _SEARCHES
        ]

    def _weigh(self, lines: list[str]) -> tuple[bool, set[str]]:
        """Whether there is new wording, and the numbers in what is new but for its wording."""
        worded = count = 0
        numbers: set[str] = set()
        # The longest first, since prose settles it soonest.
        for line in sorted(lines, key=len, reverse=True):
            # A line that is partly known is read to its end, or it would be news bit by bit.
            known = False
            for words in self._clauses([line]):
                if (count := count + 1) > _MAX_CLAUSES:
                    return True, numbers
                if not self._is_new("clause", text := " ".join(words)):
                    known = True
                elif (wording := _wording(text)) and self._is_new("wording", wording):
                    worded += len(words)
                else:
                    numbers.update(filter(str.isdecimal, words))
                if worded >= _ENOUGH and not known:
                    break
            if worded >= _ENOUGH:
                break
        return bool(worded), numbers

    def _weigh_combination(self, lines: list[str]) -> tuple[bool, set[str]]:
        """Where a URL only recombines others, known names in a new order are no new wording."""
        words = set(filter(str.isalpha, words_of("\n".join(lines)[: 20 * _SHORT_PAGE])))
        if self._seen.new_lines((self._source, "word"), words - self._echoes):
            worded, numbers = self._weigh(lines)
        else:
            worded, numbers = self._weigh(list(filter(_is_prose, lines)))
            numbers |= self._weigh(list(filterfalse(_is_prose, lines)))[1]
        # A few are a count of results, or the range of their prices.
        return worded, numbers if len(numbers) >= _MANY_CODES else set()

    def _clauses(self, lines: Iterable[str]) -> Iterator[list[str]]:
        for line in lines:
            prose = _is_prose(line)
            for clause in clauses(line):
                for part in [clause] if prose else self._apart(clause):
                    words = without(steady_words(part), self._echoes)
                    if 0 < len(words) <= _LABEL and not prose and line is not self._page.title:
                        words = without(words, self._link_echoes)
                    if words:
                        yield words

    def _apart(self, clause: str) -> list[str]:
        """Links side by side read as one clause, which would be new in each new order."""
        if clause.count(" ") < _ROW or len(self._page.text) > 20 * _SHORT_PAGE:
            return [clause]
        labels, rest = [], clause
        for label in self._labels:
            if label in rest:
                labels.append(label)
                rest = rest.replace(label, "\n")
        return [*labels, *rest.split("\n")] if len(labels) > 1 else [clause]

    @cached_property
    def _labels(self) -> list[str]:
        html = self._page.html.html[:_MAX_HTML] if self._page.html else ""
        labels = {" ".join(unescape(text).split()) for text in set(_INLINE.findall(html))}
        return sorted(labels - {""}, key=lambda label: (-len(label), label))[:_MAX_LINKS]

    @property
    def _links(self) -> list[str]:
        return self._page.html.links[:_MAX_LINKS] if self._page.html else []

    @cached_property
    def _link_echoes(self) -> set[str]:
        """A label that only spells out its link is news if the page behind it proves to be."""
        urls = (*self._page.leads[:_MAX_LINKS], *self._neighbours())
        return {word for url in urls for word in words_of(url.split("/", 3)[-1][-200:])}

    def _neighbours(self) -> Iterator[str]:
        """The links that differ from the page's own URL only in numbers, such as to go back."""
        start, *more = re.split(r"\d+", self._page.url.split("/", 3)[-1], maxsplit=1)
        own = "/".join([*self._page.url.split("/", 3)[:3], start])
        for url in self._links if more else ():
            if url.startswith(own) and url[len(own) : len(own) + 1].isdigit():
                yield url

    @cached_property
    def _gist(self) -> frozenset[str]:
        found = islice(self._clauses(self._lines), _MAX_CLAUSES)
        return frozenset(" ".join(words) for words in found)

    def _is_an_error_page(self) -> bool:
        """Whatever it suggests instead, its heading is that of an earlier one."""
        heading = without(steady_words(" ".join(self._lines[:2])), self._echoes)
        return not self._is_new("error", " ".join(heading))

    def _leads_to_news(self, url: str) -> bool:
        shape = shape_of(url)
        other = shape.pattern != self._shape.pattern and not shape.session
        return other and shape.plain and self._fruitful(shape.pattern)

    def _has_codes(self, lines: list[str]) -> bool:
        """More of them than a page has tokens."""
        codes = set(codes_in(" ".join(lines)[: 20 * _SHORT_PAGE]))
        if len(codes) < _MANY_CODES:
            return False
        own = (code for code in codes if not self._link_echoes.issuperset(words_of(code)))
        return len(self._seen.new((self._source, "code"), own)) >= _MANY_CODES

    def _is_called(self, names: Collection[str], lines: list[str]) -> bool:
        """Whether the lines have a new piece of its URL, other than within a URL."""
        text = " ; ".join(lines)[: 20 * _SHORT_PAGE]
        told = set(steady_words(text, codes=True))
        wanted = (words_of(name) for name in names if len(name) < 16 or "-" in name[:8])
        return any(words and told.issuperset(words[-1:]) for words in wanted)

    def _own_title(self) -> list[str]:
        """Its title, if that has a number or a code that is neither in its URL nor seen before."""
        words = without(steady_words(self._page.title[:_SHORT_PAGE], codes=True), self._echoes)
        coded = not all(map(str.isalpha, words))
        return words if coded and self._is_new("title", " ".join(words)) else []

    def _is_a_record(self, names: Collection[str]) -> bool:
        """Unlike a trap's page it has data of its own, or knows the last page."""
        dashes = [piece.value.count("-") for piece in self._shape.pieces if piece.form == "{n}"]
        kind = (self._source, self._shape.pattern, *dashes)
        words = {word for name in names for word in words_of(name)}
        if self._numbers_its_entries(words):
            return True
        # Facets in a slug vary too, but add no word to those that were in other URLs.
        if self._seen.changed(kind, self._gist) and self._seen.new(kind, words):
            return True
        places = _PLACE_IN_LIST.findall(f"{self._page.title} {self._page.text}")
        end = next((end for at, end in places if at in names and int(at) < int(end)), None)
        return self._shape.plain and end is not None and not self._seen.changed((kind, "end"), end)

    def _numbers_its_entries(self, names: set[str]) -> bool:
        """As page 17 may list the posts 17.1, 17.2 and 17.3."""
        parts = (part for line in self._lines[1:] for part in clauses(line))
        lines = {" ".join(steady_words(part[:200])) for part in islice(parts, _MAX_LINKS)}
        entries = [_wording(line) for line in lines if not names.isdisjoint(line.split())]
        return any(wording and times > 1 for wording, times in Counter(entries).items())

    def _lists_more(self, is_a_copy: bool) -> bool:
        labels = (" ".join(words) for words in self._clauses(self._labels))
        links = filter(self._leads_to_news, self._links)
        entries = [*(() if is_a_copy else (*self._gist, *labels)), *links]
        listed = self._seen.new((self._source, self._shape.series), entries)
        # The first page of a list has nothing to be compared with, and one number is a counter.
        first = self._is_new("series", self._shape.series)
        lone = len({word for text in listed for word in text.split() if word.isdecimal()}) == 1
        worded = self._seen.new(
            (self._source, self._shape.series, "wording"), map(_wording, listed)
        )
        return not first and bool(listed) and (bool(worded) or not lone)


def _is_prose(line: str) -> bool:
    return len(line) > _LONG_LINE and line.rstrip()[-1:] in ".!?:。"


def _wording(text: str) -> str:
    return " ".join(word for word in text.split() if not word.isdecimal())
