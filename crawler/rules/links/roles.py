"""Tells a page's links to other pages from those that act, show a utility view, or switch.

An action is never asked for, so it takes more than a word: the site's own `nofollow`, a parameter
that only ever acts, or a verb that is applied to the very page that has the link. With less, the
link is fetched, and `is_view` judges the response.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from urllib.parse import unquote, unquote_plus

from turbohtml import Element

from crawler.extract.page import Page
from crawler.extract.readings import Readings, remembered
from crawler.extract.values.currencies import currency_code, find_signs, is_also_a_word
from crawler.rules.links import words
from crawler.rules.scope import looks_like_a_file
from crawler.urls.normalization import normalise
from crawler.urls.parameters import is_tracking, parameters_of

_MAX_LINKS, _MANY_FOLDERS, _MAX_LABEL = 2000, 3, 24
# How MediaWiki and DokuWiki mark, in any language, what is not a page of the wiki.
_MARKED_AS_A_VIEW = (
    "body.mediawiki.ns-special, body.mediawiki[class*=' action-']:not(.action-view), "
    ".dokuwiki[class*=' mode_']:not(.mode_show):not(.mode_denied), #dokuwiki__detail"
)


class Role(Enum):
    ACTION = auto()
    VIEW = auto()
    """It may be one."""
    SWITCH = auto()
    """It may change the session, as by choosing a currency."""


@dataclass(frozen=True, slots=True)
class LinkRole:
    role: Role
    sign: str
    """What gives it away. For a switch, that part of its URL as it is written."""


class PageLinks:
    """The links of the page at `url`. Without a `page`, each is judged by its spelling alone."""

    def __init__(
        self,
        url: str = "",
        page: Page | None = None,
        *,
        noindex: bool = False,
        in_session: bool = False,
    ) -> None:
        """`in_session`: the site knows us by a cookie, so the links' labels are worth reading."""
        self._url, self._page, self._noindex, self._in_session = url, page, noindex, in_session
        self.readings = page.readings if page else Readings()

    def role(self, link: str) -> LinkRole | None:
        """None for an ordinary link."""
        added = [p for p in parameters_of(link) if p not in self._own and not is_tracking(p, link)]
        query = dict(map(_name_and_value, added))
        view = _view_in(query)
        if sign := _action_in(link, query) or self._by_the_site(link, query, view):
            return LinkRole(Role.ACTION, sign)
        if sign := self._switch(link, added):
            return LinkRole(Role.SWITCH, sign)
        # Where every page says noindex, the answer would not tell.
        if not (view or self._noindex) and (last := _segments(link)[-1:]):
            view = f"/{last[0]}" if last[0] in words.VIEW_SEGMENTS else None
        return LinkRole(Role.VIEW, view) if view else None

    def only_switches(self, link: str, sign: str) -> bool:
        """Whether a switch leads to no page but this one or the front page."""
        path = _path(link)
        return sign in parameters_of(link) and path in ("/", _path(self._url))

    def has_pages_beside(self, link: str) -> bool:
        return _path(link).rpartition("/")[0] in self._folders

    def has_common_name(self, link: str) -> bool:
        return self._names[_path(link).rpartition("/")[2]] >= _MANY_FOLDERS

    def _by_the_site(self, link: str, query: dict[str, str], view: str | None) -> str | None:
        if view and self._is_about_this_page(link):
            return view
        if self._special and f"{self._special}:" in unquote(link) and link not in self._in_the_text:
            return "a wiki's special page"
        if link not in self._nofollow:
            return None
        named = [segment for segment in _segments(link) if not segment.isdecimal()] or [""]
        # As in /warenkorb/hinzufuegen/7.
        verbs = named[-2:] if link.rstrip("/")[-1].isdecimal() else named[-1:]
        acts = any(map(words.ACTING_SEGMENTS.fullmatch, verbs)) or words.CHANGES & set(named)
        if view or acts or named[-1] in words.VIEW_SEGMENTS:
            return "nofollow"
        names = (name for name, value in query.items() if value not in ("view", "show"))
        is_a_page = all(map(words.NAMES_A_PAGE.fullmatch, names))
        is_paging = any(map(words.PAGING.fullmatch, query))
        return None if is_a_page or is_paging or self._is_in_a_pager(link) else "nofollow"

    @remembered
    def _is_in_a_pager(self, link: str) -> bool:
        element = self._nofollow_elements[link]
        label = " ".join(element.text.split())[:100] or element.attr("aria-label") or ""
        marks = f"{element.attr('rel')} {element.attr('class')}"
        return bool(
            words.PAGING_LABEL.search(label.lower())
            or re.search(r"next|prev", marks)
            or element.closest(words.PAGER) is not None
        )

    def _is_about_this_page(self, link: str) -> bool:
        """Whether a parameter of the link names this page, or the link is this page's own URL."""
        if self._special:
            return True
        own = {unquote(_path(self._url)).rpartition("/")[2], *map(_value, self._own)}
        if any(value in own for pair in parameters_of(link) if (value := _value(pair))):
            return True
        name = _path(self._url).rpartition("/")[2]
        return _path(link) == _path(self._url) and bool(name) and "." not in name

    def _switch(self, link: str, added: list[str]) -> str | None:
        """What most links of a page carry is the state that it is in, and switches nothing."""
        if found := words.ENDS_A_SESSION.search(link.split("/", 3)[3]):
            return found[0]
        signs = [pair for pair in added if _is_a_choice(pair)]
        segments = _path(link).split("/")[1:]
        if words.LOCALE.fullmatch(segments[0]) and segments[:1] != _path(self._url).split("/")[1:2]:
            signs.append(f"/{segments[0]}")
        for name, value in pairwise(segments):
            if words.SWITCHES.fullmatch(_bare(name)) and _is_a_choice(f"?={value}", in_path=True):
                signs.append(f"/{name}/{value}")
        if self._in_session and link in self._labelled_as_choices:
            signs += added or [path for path in [_path(link).rstrip("/")] if path]
        links = self._page.links[:_MAX_LINKS] if self._page and signs else []
        return next((s for s in signs if 2 * self._carrying(s, links) <= max(len(links), 2)), None)

    def _carrying(self, sign: str, links: list[str]) -> int:
        if sign not in self._counts:
            self._counts[sign] = sum(carries(link, sign) for link in links)
        return self._counts[sign]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter()

    @cached_property
    def _own(self) -> set[str]:
        return set(parameters_of(self._url))

    @cached_property
    def _folders(self) -> set[str]:
        paths = map(_path, [self._url, *(self._page.links[:_MAX_LINKS] if self._page else ())])
        return {path.rpartition("/")[0] for path in paths if not looks_like_a_file(path)}

    @cached_property
    def _names(self) -> Counter[str]:
        paths = set(map(_path, self._page.links[:_MAX_LINKS] if self._page else ()))
        return Counter(path.rpartition("/")[2] for path in paths)

    @property
    @remembered
    def _nofollow(self) -> set[str]:
        """The URLs that this page links to with `nofollow`, and never without."""
        return set(self._nofollow_elements)

    @cached_property
    def _nofollow_elements(self) -> dict[str, Element]:
        page = self._page
        if page is None or b"nofollow" not in page.lowered:
            return {}
        marked = {_href(link): link for link in page.select("a[rel~=nofollow i][href]")}
        plain = map(_href, page.select("a[href]:not([rel~=nofollow i])")) if marked else ()
        hrefs = marked.keys() - set(plain)
        return {url: marked[href] for href in hrefs if (url := page.resolve(href))}

    @property
    @remembered
    def _labelled_as_choices(self) -> set[str | None]:
        """The links that show nothing but a currency, a language or a flag."""
        page = self._page
        if page is None:
            return set()
        links = page.select("a[href]")[:_MAX_LINKS]
        chosen = [link for link in links if _names_a_choice(link.text)]
        return {page.resolve(_href(link)) for link in (*chosen, *page.select(words.CHOICES))}

    @property
    @remembered
    def _special(self) -> str | None:
        """MediaWiki's name for its special pages in the wiki's language, which its search has."""
        if self._page is None or b'content="mediawiki' not in self._page.lowered:
            return None
        fields = self._page.select("form input[type=hidden][name=title][value*=':']")
        return (fields[0].attr("value") or "").partition(":")[0] if fields else None

    @property
    @remembered
    def _in_the_text(self) -> set[str | None]:
        assert self._page is not None
        links = self._page.select(".mw-parser-output a[href]")
        return {self._page.resolve(_href(link)) for link in links}


def carries(url: str, sign: str) -> bool:
    """Whether the URL has the part by which a link was taken for a switch."""
    return sign in parameters_of(url) or f"{sign}/" in f"{_path(url)}/"


def has_switched(page: Page, sign: str, set_cookies: Iterable[str]) -> bool:
    """Whether the response to `?name=value` stores the value, and claims to be no page."""
    value = sign.partition("=")[2].lower()
    stored = (line.partition(";")[0].partition("=")[2].strip().lower() for line in set_cookies)
    if not value or not any(
        value in re.split(r"\W|%3d|%22", each) or value == each for each in stored
    ):
        return False
    return not (carries(page.canonical or "", sign) or page.matches("link[hreflang]"))


def is_view(page: Page, *, suspected: bool, noindex: bool) -> bool:
    """Whether a response is a utility view. `suspected`: its link was spelt like one."""
    wiki = page.mentions(b"mediawiki", b"dokuwiki")
    if wiki and page.matches(_MARKED_AS_A_VIEW):
        return True
    if not suspected or noindex:
        return suspected
    same_path = page.canonical is not None and _path(page.canonical) == _path(page.url)
    return same_path and normalise(page.canonical or "") != normalise(page.url)


def _action_in(link: str, query: dict[str, str]) -> str | None:
    for name, value in query.items():
        if words.ACTS.fullmatch(name):
            return f"?{name}="
        acts = words.ACTS.fullmatch(value) or words.ACTING_VERBS.fullmatch(value)
        if name in words.VERB_PARAMETERS and acts:
            return f"?{name}={value}"
    return "it fills a cart" if words.PUTS_IN_A_CART.search(link.lower()) else None


def _view_in(query: dict[str, str]) -> str | None:
    for name, value in query.items():
        if name in words.VERB_PARAMETERS and words.VIEWING_VERBS.fullmatch(value):
            return f"?{name}={value}"
    return next((f"?{name}=" for name in query if name in words.VIEW_PARAMETERS), None)


def _is_a_choice(pair: str, *, in_path: bool = False) -> bool:
    name, _, value = pair.partition("=")
    if words.SWITCHES.fullmatch(_bare(name)):
        return True
    if words.LOCALE.fullmatch(value):
        return not words.NAMES_A_PAGE.fullmatch(_bare(name))
    try:
        is_a_code = len(value) == 3 and (in_path or value.isupper()) and not is_also_a_word(value)
        return is_a_code and bool(currency_code(value))
    except ValueError:
        return False


def _names_a_choice(label: str) -> bool:
    """As "USD", "€ Euro", "Prices in £", "DE" and "Deutsch" do, and "$25" does not."""
    label = " ".join(label[:200].split())
    if len(label) > _MAX_LABEL or re.search(r"\d", label):
        return False
    if words.LOCALE.fullmatch(label.lower()) or words.CHOICE_LABEL.search(label.lower()):
        return True
    return any(sign.codes and not sign.wordlike for sign in find_signs(label))


def _name_and_value(pair: str) -> tuple[str, str]:
    name, _, value = unquote_plus(pair[:200]).partition("=")
    return _bare(name), _bare(value)


def _value(pair: str) -> str:
    return unquote(pair.partition("=")[2])


def _bare(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "")


def _path(url: str) -> str:
    return "/" + url.partition("#")[0].partition("?")[0].partition("://")[2].partition("/")[2]


def _segments(url: str) -> list[str]:
    return [_bare(segment).removesuffix(".php") for segment in _path(url).split("/") if segment]


def _href(link: Element) -> str:
    return (link.attr("href") or "").strip().partition("#")[0]
