"""Learns from one host's answers which query parameters choose no page.

A *session id* is no part of a URL's identity. It shows itself by being written into the link to the
front page, by being issued anew to a visitor who has none, by a redirect that only adds it, or by
two of its values giving one page.

Any other parameter stays in the URL. Once many of its values have given the same bytes, a URL that
differs in nothing else from one that was read is not asked for.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from zlib import crc32

from crawler.base.times import without_clock_times
from crawler.extract.page import Page
from crawler.rules.links import words
from crawler.urls.normalization import host_of, normalise
from crawler.urls.parameters import is_random, may_be_session, parameters_of, without_parameters

_MAX_NAMES, _MAX_PARAMETERS, _MAX_LINKS = 64, 6, 1000
# The answers that are remembered for comparison, of one host and of all that are in memory.
_MAX_ANSWERS, _MAX_IN_ALL = 5000, 80_000
# Equal answers, on at least two pages, before a parameter counts as ignored.
_PROOF, _PAGES_OF_PROOF = 8, 2
# Until it has this many, one URL in ten is fetched all the same.
_CHECKED_UNTIL, _ONE_IN = 16, 10
_MOST_LINKS = 0.8


class HostParameters:
    """`session_names` are those that earlier answers have proved, and are worth keeping."""

    def __init__(self, session_names: Iterable[str] = ()) -> None:
        self.session_names = set(session_names)
        self.disproved: list[str] = []
        """Names that were taken for ignored and have chosen a page, for the caller to empty."""
        self.suspect: tuple[str, str] | None = None
        """An id that most links of a page have, and a URL to ask for without it, for `answered`."""
        self._suspected: set[str] = set()
        self._in_all_links: set[str] = set()
        self._choosing: dict[str, set[str]] = defaultdict(set)
        """By name, the paths at which it has been seen to choose."""
        self._read: dict[int, tuple[str, int, int]] = {}
        """By the hash of a URL less one parameter, and its name: the first value, and digests of
        the answer.
        """
        self._equal: dict[str, Counter[str]] = defaultdict(Counter)

    def read(self, page: Page, hosts: int = 1) -> None:
        """Compares a page with those whose URLs differ from its own in one parameter.

        `hosts` are in memory together, and the more they are, the fewer pages each remembers.
        """
        if len(self._read) >= (room := min(_MAX_ANSWERS, _MAX_IN_ALL // hosts)):
            self._read = dict(list(self._read.items())[-room // 2 :])
        url, whole = normalise(page.url), hash(page.html)
        self._read[hash((url, ""))] = ("", whole, whole)
        for pair, name, rest in _candidates(url):
            mine = (pair, whole, _gist(page, pair))
            other = self._read.setdefault(hash((rest, name)), mine)
            if other is mine:
                if self._read.get(hash((rest, "")), ("", None))[1] == whole:
                    self._were_equal(pair, rest)
            elif other[0] != pair and (other[1] == whole or other[2] == mine[2]):
                self._were_equal(pair, rest)
            elif other[0] != pair:
                self.disproved += [name] * self._is_ignored(name)
                self._chooses(name, rest)

    def redirected(self, url: str, target: str) -> list[str]:
        """Takes in a redirect. Returns the session ids that it only adds or replaces."""
        url, target = normalise(url), normalise(target)
        for pair, _, rest in _candidates(url):
            if rest == target:
                self._were_equal(pair, rest)
        before, added = (list(filter(may_be_session, parameters_of(u))) for u in (url, target))
        same = without_parameters(url, before) == without_parameters(target, added)
        return added if same and not before else []

    def session_ids(self, page: Page) -> list[str]:
        """Those in the page's links, each as `name=value`."""
        marks = (b"sid=", b"sess", *sorted(f"{it.lower()}=".encode() for it in self.session_names))
        if not page.mentions(*marks):
            return []
        host = host_of(page.url)
        links = [link for link in page.links[:_MAX_LINKS] if host_of(link) == host]
        carriers: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for link in links:
            for pair in parameters_of(link):
                name, _, value = pair.partition("=")
                if may_be_session(pair) or (name in self.session_names and is_random(value)):
                    carriers[name].append((pair, without_parameters(link, [pair])))
        return [
            pair
            for name, found in carriers.items()
            for pair in self._session_ids(name, found, page.url, len(links))
        ]

    def answered(self, pair: str, links: Iterable[str]) -> None:
        """Takes what a suspect's URL led to without it. A new value there was issued to us."""
        name = pair.partition("=")[0]
        given = {p for link in links for p in parameters_of(link) if p.startswith(f"{name}=")}
        if len(given) == 1 and pair not in given and may_be_session(given.pop()):
            self.session_names.add(name)

    def ignored_in(self, url: str, *, checking: bool) -> str | None:
        """The parameter in which alone `url` differs from one that was read, if the host ignores
        it.

        `checking`: a few such URLs are to be fetched all the same.
        """
        for _, name, rest in _candidates(normalise(url)) if self._equal and "?" in url else ():
            if self._is_ignored(name) and any(hash((rest, n)) in self._read for n in (name, "")):
                due = self._equal[name].total() < _CHECKED_UNTIL
                return None if checking and due and crc32(url.encode()) % _ONE_IN == 0 else name
        return None

    def _session_ids(
        self, name: str, found: list[tuple[str, str]], url: str, links: int
    ) -> set[str]:
        if name not in self.session_names:
            for rest, times in Counter(rest for _, rest in found).items():
                if times > 1:
                    self._chooses(name, rest)
        choosing = self._choosing.get(name, ())
        pairs = {pair for pair, rest in found if _path(rest) not in choosing}
        if name in self.session_names:
            return pairs
        if choosing or len(pairs) != 1:
            return set()
        # No front page is chosen by an id, nor is a page that was reached without one.
        plain = {normalise(url), normalise("/".join(url.split("/", 3)[:3]))}
        places = {normalise(rest) for _, rest in found}
        in_most = len(found) >= _MOST_LINKS * links and len({*map(_path, places)}) > 1
        inherited = pairs <= set(parameters_of(url))
        if places & plain and len(places) > 1:
            self._in_all_links.add(name)
            return pairs
        if in_most and not inherited and name not in self._suspected | self._in_all_links:
            self._suspected.add(name)
            self.suspect = found[0]
        return pairs if name in self._in_all_links and (in_most or not inherited) else set()

    def _were_equal(self, pair: str, rest: str) -> None:
        name, _, value = pair.partition("=")
        if len(self._equal) >= _MAX_NAMES and name not in self._equal:
            return
        self._equal[name][rest if len(self._equal[name]) < _PROOF else ""] += 1
        on_two_pages = may_be_session(pair) and len(self._equal[name]) >= _PAGES_OF_PROOF
        if on_two_pages or (is_random(value) and self._is_ignored(name)):
            self.session_names.add(name)

    def _is_ignored(self, name: str) -> bool:
        equal = self._equal.get(name)
        proved = equal is not None and equal.total() >= _PROOF and len(equal) >= _PAGES_OF_PROOF
        return proved and name not in self._choosing

    def _chooses(self, name: str, url: str) -> None:
        if len(self._choosing) < _MAX_NAMES and len(self._choosing[name]) < _MAX_NAMES:
            self._choosing[name].add(_path(url))


def _candidates(url: str) -> list[tuple[str, str, str]]:
    """Each parameter that may be ignored, with its name and the URL without it."""
    pairs = parameters_of(url)
    return [
        (pair, pair.partition("=")[0], without_parameters(url, [pair]))
        for pair in (pairs if len(pairs) <= _MAX_PARAMETERS else ())
        if may_be_session(pair) or not _is_known_to_choose(pair)
    ]


def _is_known_to_choose(pair: str) -> bool:
    """A short list has no second page, and an untranslated page no German, but others have."""
    name = re.sub(r"[-_]", "", pair.partition("=")[0].lower())
    kinds = (words.PAGING, words.NAMES_A_PAGE, words.SWITCHES)
    return any(kind.fullmatch(name) for kind in kinds) or name in words.VERB_PARAMETERS


def _gist(page: Page, pair: str) -> int:
    """A digest of the page, less what only repeats the parameter."""
    name, _, value = pair.partition("=")
    if may_be_session(pair):
        return hash(without_clock_times(f"{page.title} {page.visible_text}".replace(value, "")))
    return hash(re.sub(rf"[?&](?:amp;)?{re.escape(name)}=[^&\"'\s#<>]*", "", page.html))


def _path(url: str) -> str:
    return url.partition("?")[0].rstrip("/")
