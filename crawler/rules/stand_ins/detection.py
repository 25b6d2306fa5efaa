"""Judges whether a short page is a notice that stands in for the page that was asked for.

Wording is one sign. The others need no language: the text has nothing of the page's last version,
it answers several URLs, or it is what the site says of a path that does not exist.

Apart from the site's known not-found page, only a page with at most 1,500 characters of main text
and no product data can be a stand-in. Pages that passed before the proof came are fetched again. On
a page with no earlier version, a lone notice is known only by its words.

A stand-in on a page with recent items ends as `failed`, and the items stay. On any other page, it
ends as `gone` if it says "not found", as `skipped` if it only repeats one text, and otherwise as
`failed`.
"""

import re
from functools import cached_property
from urllib.parse import unquote

from crawler.base.times import without_clock_times
from crawler.extract.page import Page
from crawler.extract.readings import remembered
from crawler.rules.challenges import refusal_phrases
from crawler.rules.challenges.generic_signs import without_echoes
from crawler.rules.challenges.page_features import Features
from crawler.rules.challenges.site_memory import digest
from crawler.rules.scope import is_front_page
from crawler.rules.stand_ins import phrases
from crawler.rules.stand_ins.memory import Notice, StandInMemory

# In characters of main text: a line, a few sentences, a paragraph, and the wordiest notice.
_LINE, _BARE, _BRIEF, _SHORT = 120, 300, 600, 1500
_BARE_LINKS, _FEW_LINKS = 2, 5
# Of a text's words, the share that were in the last version. Unrelated texts share their commonest.
_SOMETHING_LEFT = 0.5
_URLS_TO_PROVE = 3
_WORD = re.compile(r"\w{3,}")
_SUBJECT = re.compile(r"\b(?:[^\W\d]{4,}|[^\W\d]+\d+)\b")
_WITHOUT_DIGITS = re.compile(r"\b[^\W\d]{3,}+\b")
_OFFERS = (b'"product"', b'"productgroup"', b"schema.org/product", b"product:price")
_CONTROLS = "button, input[type=submit i], input[type=button i], a"
_MARKED = {
    # DokuWiki's, WordPress's and Drupal's classes.
    "missing": ".dokuwiki.notFound.mode_show, body.error404",
    "outage": "body.maintenance-page, body.maintenance, body#maintenance",
}


class ShortPage:
    """A page that says little enough to be a notice."""

    def __init__(self, page: Page) -> None:
        self.page, self.readings, self.features = page, page.readings, Features(page)
        self.text = refusal_phrases.plain(page.main_text)

    @classmethod
    def of(cls, page: Page) -> "ShortPage | None":
        """None for a page that is too long, has no text, or offers a product."""
        if page.mentions(*_OFFERS) or not 0 < len(page.main_text) <= _SHORT:
            return None
        return cls(page)

    @cached_property
    def path(self) -> str:
        return "/" + unquote(self.page.url.split("/", 3)[3]).lower()

    @cached_property
    def body(self) -> str:
        """Its text, less a heading that repeats its title, and what repeats its address."""
        heading = self.features.heading
        rest = self.text.removeprefix(heading) if heading in self.features.title else self.text
        text = without_echoes(rest.strip() or self.text, self.page.url)
        name = self.path.partition("?")[0].rstrip("/").rpartition("/")[2]
        is_named = name and name in text
        return re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", text) if is_named else text

    @property
    @remembered
    def mark(self) -> str:
        """Equal for one notice at different URLs and times."""
        return digest(" ".join(_WITHOUT_DIGITS.findall(self.body)) or self.text, 6)

    @property
    @remembered
    def exact_mark(self) -> str:
        """Equal only where nothing but the time tells two pages apart."""
        media = [each.attr("src") for each in self.page.select("[src]:not(script)")[:20]]
        said = without_clock_times(f"{self.features.title}|{self.text}")
        return digest(f"{said}|{self.page.links[:200]}|{media}", 6)

    @cached_property
    def titled_mark(self) -> str:
        """Some sites make up a page for any path, which only its title tells from the real ones."""
        return digest(f"{self.mark}|{self.features.title}", 6)

    @cached_property
    def long_mark(self) -> str:
        """For a not-found page whose text goes on with a list of posts, which may change."""
        return digest(
            self.body[:_LINE] if _is_headed_not_found(self.features.headline) else self.body, 6
        )

    @property
    def is_bare(self) -> bool:
        """A login page is none: the gates have a message of their own for that."""
        is_small = len(self.text) <= _BARE and len(self.page.links) <= _BARE_LINKS
        return is_small and not self.page.matches("input[type=password i]")

    @property
    def has_own_subject(self) -> bool:
        """Whether, in the site's template, its heading and its text both name some other thing."""
        heading = self.features.heading
        site = f"{self.features.title.replace(heading, '')} {self.page.url.split('/')[2]}"
        for kind in (phrases.OUTAGE, phrases.LATER, phrases.NOT_FOUND, phrases.OF_ANY_NOTICE):
            heading = re.sub(rf"\w*(?:{kind.pattern})\w*", " ", heading)
        named = {word for word in _SUBJECT.findall(heading) if word not in site}
        text = self.text.removeprefix(self.features.heading)
        return bool(self.features.links and named & set(_SUBJECT.findall(text)))

    @property
    def is_front_page(self) -> bool:
        return is_front_page(self.page.url)

    def has_replaced(self, last: Page) -> bool:
        old, new = (set(_WORD.findall(text)) for text in (last.main_text.lower(), self.body))
        return bool(old) and len(old & new) <= _SOMETHING_LEFT * min(len(new), len(old))

    def is_far_less_than(self, last: Page, *, by_links_too: bool) -> bool:
        """Whether it has lost its title and half of its text, and if asked, half of its links."""
        shrunk = len(self.text) <= min(_BARE, len(last.main_text) / 2)
        lost_links = 2 * len(self.page.links) <= len(last.links)
        return shrunk and self.page.title != last.title and (lost_links or not by_links_too)


@remembered
def may_be_worded(page: Page) -> bool:
    """A quick look at the headline, for a spider that does not need the main text anyway."""
    headline = Features(page).headline
    kinds = (
        phrases.OUTAGE,
        phrases.LATER,
        phrases.CONSENT,
        phrases.BEFORE_YOU_GO_ON,
        phrases.PARKED,
    )
    return _is_headed_not_found(headline) or any(kind.search(headline) for kind in kinds)


@remembered
def by_wording(short: ShortPage, *, redirected: bool, replaced: bool = False) -> Notice | None:
    """`replaced`: it has nothing of the page's last version, so less wording will do."""
    page, features, text = short.page, short.features, refusal_phrases.unquoted(short.text)
    if page.matches(_MARKED["missing"]):
        return Notice.MISSING
    if page.matches(_MARKED["outage"]):
        return Notice.MAINTENANCE
    if phrases.PARKING_SERVICES.search(page.lowered):
        return Notice.PARKED
    is_about_it = phrases.NAMED_AFTER_IT.search(short.path) and not redirected
    if page.matches("pre, code") or (not replaced and (is_about_it or _is_writing(features))):
        return None
    notice = _worded_as(short, text, replaced=replaced)
    may_be_a_subject = notice and not (replaced or redirected)
    if may_be_a_subject and _names_a_fault(features.headline + text) and short.has_own_subject:
        return None
    return notice


def _worded_as(short: ShortPage, text: str, *, replaced: bool) -> Notice | None:
    features = short.features
    headline = features.headline
    said = f"{headline} | {text}"
    alone = features.links <= _FEW_LINKS or replaced
    if _is_headed_not_found(headline) and (
        len(text) <= _BRIEF or phrases.SAYS_NOT_FOUND.search(text)
    ):
        return Notice.MISSING
    if len(text) <= _BARE and phrases.SAYS_NOT_FOUND.search(text[:_LINE]):
        return Notice.MISSING
    if len(text) <= _BRIEF and phrases.OUTAGE.search(said):
        headed = phrases.OUTAGE.search(headline) or phrases.LATER.search(headline)
        if phrases.LATER.search(said) and (alone or features.is_noindex or len(text) <= _LINE):
            return Notice.MAINTENANCE if headed or len(text) <= _BARE else None
        if replaced and len(text) <= _BARE and headed:
            return Notice.MAINTENANCE
    if phrases.PARKED.search(headline) or (alone and phrases.PARKED.search(text[:_BRIEF])):
        return Notice.PARKED
    return Notice.CONSENT if _asks_for_consent(short, replaced=replaced) else None


def judge(
    short: ShortPage,
    last: Page | None,
    memory: StandInMemory,
    now: float,
    *,
    redirected: bool,
    listed: bool,
    displaces: bool = False,
    is_sudden: bool = False,
) -> Notice | None:
    """Teaches `memory` what it finds. `last` is the page's last version, if that was another.

    `displaces`: it has no items, and a temporary redirect has led here from a page that has.
    `is_sudden`: the job's last run still saw `last`, so weaker signs will do, for this one run.
    """
    replaced = last is not None and last is not short.page and short.has_replaced(last)
    notice = by_wording(short, redirected=redirected, replaced=replaced)
    is_front = listed or short.is_front_page
    known = memory.proved(short.mark, now) or memory.proved(short.exact_mark, now)
    # Others answer any path with one of their real pages.
    if _name_in(short.path) not in _WORD.findall(short.features.title):
        known = known or memory.proved(short.titled_mark, now)
    if notice is None and known and not (known == Notice.MISSING and is_front and not replaced):
        return Notice(known)
    if notice is None and last is not None and replaced:
        needed = _URLS_TO_PROVE - (len(short.text) <= _BRIEF)
        repeated = memory.count(short.mark, last.main_text) >= needed
        if repeated or short.is_far_less_than(last, by_links_too=True):
            notice = Notice.REPLACED
        elif is_sudden and short.is_far_less_than(last, by_links_too=False):
            return Notice.REPLACED
    if notice is None and displaces and short.is_bare and not is_front:
        notice = Notice.REPLACED
    if notice is not None:
        memory.prove(short.mark, notice, now)
        return notice
    if is_front:
        memory.front_pages.add(short.mark)
    # Copies of one page are named alike, as /guide, /guide/ and /print/guide.html are.
    name = "" if short.is_front_page else _name_in(short.path)
    is_tiny = len(short.text) <= _BARE and short.page.canonical in (None, short.page.url)
    if is_tiny and memory.count(short.exact_mark, name) >= _URLS_TO_PROVE:
        memory.prove(short.exact_mark, Notice.REPEATED, now)
        return Notice.REPEATED
    return None


def learn_not_found(short: ShortPage, memory: StandInMemory, now: float) -> bool:
    """Takes the answer for a path that does not exist. Says whether pages like it are stand-ins."""
    if short.mark in memory.front_pages or short.page.canonical not in (None, short.page.url):
        return False
    notice = by_wording(short, redirected=True)
    memory.prove(short.mark if notice else short.titled_mark, notice or Notice.MISSING, now)
    return True


def learn_long_not_found(page: Page, memory: StandInMemory, now: float) -> None:
    """As `learn_not_found`. Only pages with its title will be compared with it."""
    if page.title and len(page.main_text) > _SHORT and page.canonical in (None, page.url):
        for mark in (digest(page.title, 6), ShortPage(page).long_mark):
            memory.prove(f"long {mark}", Notice.MISSING, now)


def is_long_not_found(page: Page, memory: StandInMemory, now: float) -> bool:
    has_its_title = page.title and memory.proved(f"long {digest(page.title, 6)}", now)
    return bool(has_its_title and memory.proved(f"long {ShortPage(page).long_mark}", now))


def _names_a_fault(text: str) -> bool:
    return bool(phrases.OUTAGE.search(text) or phrases.NOT_FOUND.search(text))


def _name_in(path: str) -> str:
    place = re.sub(r"(?:/index)?\.\w+$", "", path.partition("?")[0].rstrip("/"))
    return place.rpartition("/")[2]


def _is_writing(features: Features) -> bool:
    """Many templates name an author on every page, notices included."""
    discusses = refusal_phrases.DISCUSSION.search(features.headline)
    return bool(discusses) or features.page.matches(
        "article time, meta[property='article:published_time'], link[rel=prev], link[rel=next]"
    )


def _is_headed_not_found(headline: str) -> bool:
    clauses = [
        *refusal_phrases.clauses(headline),
        *map(str.strip, re.split(r"[|:–—·]| - ", headline)),
    ]
    return any(map(phrases.NOT_FOUND.fullmatch, clauses))


def _asks_for_consent(short: ShortPage, *, replaced: bool) -> bool:
    """A banner lies over a page that has its own headline and text. A wall is all that there is."""
    headline, text = short.features.headline, short.text
    headed = phrases.CONSENT.search(headline) or phrases.BEFORE_YOU_GO_ON.search(headline)
    if headed and text == short.features.heading:
        # The rest was taken for a banner.
        text = refusal_phrases.plain(short.page.visible_text)
    if not (headed or replaced or not short.features.heading) or not phrases.CONSENT.search(text):
        return False
    if not headed and (short.features.has_media or short.features.links > _FEW_LINKS):
        return False
    sentences = [part for part in re.split(r"[.!?。]", text) if len(part) > _LINE / 6]
    about = sum(
        bool(phrases.CONSENT.search(part) or phrases.ACCEPT.search(part)) for part in sentences
    )
    labels = (
        (control.text or control.attr("value") or "").strip().lower()
        for control in short.page.select(_CONTROLS)[:100]
    )
    accepts = any(len(label) < _LINE / 2 and phrases.ACCEPT.search(label) for label in labels)
    # Its buttons may be drawn by a script.
    is_a_wall = phrases.BEFORE_YOU_GO_ON.search(f"{headline} | {text[:_BARE]}") and headed
    accepts |= bool(is_a_wall and len(text) <= _BRIEF and phrases.ACCEPT.search(text))
    return accepts and (3 if headed else 1.5) * about >= len(sentences)
