"""Reads who wrote a page and when it was published, where the page states it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from turbohtml import Element

from crawler.extract.html.tree import parent_of
from crawler.extract.page import Page
from crawler.extract.readings import remembered
from crawler.extract.structured.json_ld import read_json_ld
from crawler.extract.structured.microdata import read_microdata
from crawler.extract.structured.things import StatedValue, Thing
from crawler.extract.text import element_roles
from crawler.extract.values.dates import parse_date, parse_datetime

_WORK = re.compile(r"(?:article|posting)$|^(?:recipe|howto|report|question|review|creativework)$")
_AUTHOR_METAS = ("author", "article:author", "citation_author", "dc.creator", "dcterms.creator")
_DATE_METAS = (
    *("article:published_time", "og:article:published_time", "og:published_time", "datepublished"),
    *("citation_publication_date", "citation_date", "dcterms.issued", "dc.date.issued", "dc.date"),
    *("dcterms.date", "dcterms.created", "pubdate", "publishdate", "publish-date", "date"),
)
_BY = re.compile(r"^(?:(?:written|posted) )?by:? ", re.I)
_NO_NAME = re.compile(r"https?:|www\.|/|.*(?:\{\{|\$\{)|[\W\d]*$|(?:null|none|undefined)$", re.I)
_LATER = re.compile("updated|modified|edited", re.I)
_OF_ANOTHER_DAY = re.compile(
    rf"{_LATER.pattern}|review|revis|join|regist|since|last|until|effective|due|deadline|when|(?<!date)(?<!posted)(?<!published):\s*$",
    re.I,
)
_OF_PUBLICATION = re.compile(r"publish|posted|written|\bby\b|\bmin(?:ute)?s?\b.{0,3}read", re.I)
_DAY, _MONTH = r"\d\d?(?:st|nd|rd|th|\.)?", r"[^\W\d]{3,10}\.?"
_A_DATE = re.compile(rf"\b(?:(?:{_DAY} {_MONTH}|{_MONTH} {_DAY}),? \d{{4}}|\d{{4}}-\d\d-\d\d)\b")
_MAX_NAME, _MAX_DATELINE, _MAX_LINES, _FEW_DATES = 150, 100, 300, 3
_MAX_ELEMENTS = 50
_MAX_METAS = 500
_MAX_ANCESTORS = 12


@dataclass(frozen=True, slots=True)
class Byline:
    author: str | None = None
    published: datetime | date | None = None


@remembered
def read_byline(page: Page, order: str | None = None, language: str | None = None) -> Byline:
    """The first source that says anything decides. `order` is that of dates such as 03/04/2020."""
    stated = _Statements(page)
    author = next(filter(None, map(names, stated.authors())), None)
    moments = (moment(text, order, language) for text in stated.dates())
    return Byline(author, next(filter(None, moments), None))


def names(stated: Iterable[str]) -> str | None:
    """Joined by commas, without addresses and what a template left unfilled."""
    found = (_BY.sub("", " ".join(name.split())) for name in stated if len(name) < 1000)
    kept = [name for name in found if len(name) <= _MAX_NAME and not _NO_NAME.match(name)]
    return ", ".join(list(dict.fromkeys(kept))[:_MAX_ELEMENTS]) or None


def moment(
    text: str, order: str | None = None, language: str | None = None
) -> datetime | date | None:
    """None where it cannot be read safely."""
    for parse in (parse_datetime, parse_date):
        with suppress(ValueError):
            found = parse(text, order, language)
            # Templates print a missing date as the start of Unix time.
            return None if found.isoformat()[:10] in ("1970-01-01", "1969-12-31") else found
    return None


class _Statements:
    """Each source is read only if those before it said nothing."""

    def __init__(self, page: Page) -> None:
        self._page = page

    def authors(self) -> Iterator[list[str]]:
        yield from map(_authors_of, self._in_json_ld)
        yield from (self._metas.get(name, []) for name in _AUTHOR_METAS)
        yield from map(_authors_of, self._in_microdata)
        links = _own(self._page.select("a[rel~=author i]"))
        # The authors of one text stand together. A list of articles has one in each.
        if len({link.closest("article, li") for link in links}) == 1:
            yield [link.text for link in links]

    def dates(self) -> Iterator[str]:
        yield from _dates_of(self._in_json_ld)
        yield from (text for name in _DATE_METAS for text in self._metas.get(name, [])[:1])
        yield from _dates_of(self._in_microdata)
        if b"<time" in self._page.lowered:
            times = [time for time in _own(self._page.select("time")) if _is_a_dateline(time)]
            texts = [time.attr("datetime") or time.text for time in times]
            # Among several days, only the page's layout could tell which is its own.
            if len({text[:10] for text in texts}) == 1 or (texts and self._page.main.is_a_thread):
                yield texts[0]
        yield from _shown_dates(self._page)

    @cached_property
    def _in_json_ld(self) -> list[Thing]:
        page = self._page
        return _own_works(read_json_ld(page).things) if b"+json" in page.lowered else []

    @cached_property
    def _in_microdata(self) -> list[Thing]:
        # A product's page has much microdata to read, and its authors are those of reviews.
        worth_a_look = b"itemprop" in self._page.lowered and 'org/Product"' not in self._page.html
        stated = worth_a_look and self._page.matches(
            "[itemprop~=author], [itemprop~=datePublished], [itemprop~=dateCreated]"
        )
        return _own_works(read_microdata(self._page)) if stated else []

    @cached_property
    def _metas(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for meta in [tag for tag in self._page.meta_tags if "content" in tag.attrs][:_MAX_METAS]:
            name = meta.attr("property") or meta.attr("name")
            if not name and meta.closest("head"):
                name = meta.attr("itemprop")
            found.setdefault((name or "").lower(), []).append(meta.attr("content") or "")
        return found


def _shown_dates(page: Page) -> list[str]:
    """The one date in the short lines around the headline of a piece of writing, or a thread's
    first.
    """
    lines, is_a_thread = page.main.lines[:_MAX_LINES], page.main.is_a_thread
    heading = next((n for n, line in enumerate(lines) if line.tag == "h1"), None)
    # The first heading of a list may be that of an entry.
    headline = set() if heading is None else {*lines[heading].text.casefold().split()}
    is_its_own = 2 * len(headline & {*(page.title or "").casefold().split()}) > len(headline)
    if not (is_its_own or is_a_thread):
        return []
    start, found, is_called_so = heading or 0, [], False
    for number in range(max(start - 2, 0), min(start + (30 if is_a_thread else 8), len(lines))):
        text = lines[number].text
        if len(text) > _MAX_DATELINE and number > start + 2:
            break
        if number == heading or len(text) > _MAX_DATELINE or not (day := _A_DATE.search(text)):
            continue
        before = text[: day.start()] or (
            lines[number - 1].text[-20:] if number - 1 != heading else ""
        )
        if not (_OF_ANOTHER_DAY.search(before) or text.endswith(".")):
            found.append(day[0])
            is_called_so |= _OF_PUBLICATION.search(f"{before} {text}") is not None
    short = (line.text for line in lines if len(line.text) <= _MAX_DATELINE) if found else ()
    is_a_list = len({day[0] for text in short if (day := _A_DATE.search(text))}) > _FEW_DATES
    is_writing = (is_called_so or page.main.is_an_article) and not is_a_list
    return found[:1] if is_a_thread or (len({*found}) == 1 and is_writing) else []


def _own(elements: list[Element]) -> list[Element]:
    return [element for element in elements[:_MAX_ELEMENTS] if not _is_beside_the_text(element)]


def _own_works(things: list[Thing]) -> list[Thing]:
    """What the page itself is, and not the works that it lists or the comments on it."""
    tops = [thing for thing in things if thing.top and not thing.aside]
    tops += [main for thing in tops for main in thing.things("mainentity")]
    works = [thing for thing in tops if any(map(_WORK.search, thing.types))]
    if any("discussionforumposting" in work.types for work in works):
        works = works[:1]
    elif len({(work.text("datepublished") or "")[:10] for work in works} - {""}) > 1:
        works = [work for work in works if work.holds_heading][:1]
    if any("product" in thing.types for thing in tops):
        works = [work for work in works if "review" not in work.types]
    return works + [thing for thing in tops if any(name.endswith("page") for name in thing.types)]


def _authors_of(work: Thing) -> list[str]:
    return [
        (each.raw or each.shown if isinstance(each, StatedValue) else each.text("name")) or ""
        for each in work.properties.get("author", [])[:_MAX_ELEMENTS]
    ]


def _dates_of(works: list[Thing]) -> Iterator[str]:
    for name in ("datepublished", "datecreated"):
        yield from filter(None, (work.text(name) for work in works[:_MAX_ELEMENTS]))


def _is_beside_the_text(element: Element) -> bool:
    above: Element | None = element
    for _ in range(_MAX_ANCESTORS):
        if above is None or above.tag in ("body", "main"):
            break
        role = element_roles.by_name(above)
        if above.tag in ("aside", "nav") or role & element_roles.COMMENT:
            return True
        if above.tag == "footer" or role & (element_roles.FRAME | element_roles.EXTRA):
            return above.closest("article, main") is None
        above = parent_of(above)
    return False


def _is_a_dateline(time: Element) -> bool:
    """A day that a sentence or a table speaks of, or that of a later change, is not."""
    names = f"{time.attr('class')} {time.attr('itemprop')}"
    if "pubdate" in time.attrs or "publish" in names.lower():
        return True
    parent = parent_of(time)
    if parent is None or _LATER.search(names) or parent.tag in ("td", "dd"):
        return False
    before = time.previous_sibling
    said = before.text if before is not None else ""
    if _LATER.search(said[-30:]):
        return False
    if parent.tag != "p":
        return True
    sentence = parent.text.strip()
    return len(sentence) < 100 and not (sentence.endswith(".") and len(said.split()) > 2)
