"""Reads licences in Really Simple Licensing (RSL 1.0), and says which uses they leave open.

A document has `<content>` rules, each with a path pattern and one or more `<license>` offers. For
each use, the narrowest rule that speaks of it decides, in whichever document it stands. Among
equally narrow rules a refusal wins (§3.1.1, §4.9). Mannerly pays nothing, holds no token, sends no
report and does not know who runs it, so an offer on any such condition grants nothing.

An offer allows a use if it permits it by name, as `ai-all` or as `all`, and is free or asks only
for attribution. A free offer with no `<permits>` allows every use. An offer that permits only other
uses refuses this one. A DOCTYPE, an unknown RSL element or an unknown prohibited use makes a
document invalid. `http` URLs are accepted, although RSL asks for `https`.

The full text of RSL 1.0 (2025-12-10) was not available. This follows its opening, its errata to
2026-05-27, the opening of the 0.9 draft, and a third party's digest by section with errata to
2026-08-07. It is tested on the digest's examples, rewritten, as no independent evaluator was found.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from crawler.base.times import DAY
from crawler.rules.robots.path_patterns import PathTable, path_of
from crawler.rules.robots.usage_signals import Usage
from crawler.urls.normalization import absolute, host_of

MEDIA_TYPE = "application/rsl+xml"
MAX_BYTES = 2**20
MAX_DOCUMENTS = 10
"""For one page."""

_NAMESPACE = "{https://rslstandard.org/rsl}"
_MAX_NOTED = 2 * MAX_DOCUMENTS
_DEFAULT_MAX_AGE = 30  # days, §3.2
_CHILDREN = {
    "rsl": {"content"},
    "content": {"license", "alternate", "schema", "copyright", "terms"},
    "license": {"permits", "prohibits", "payment", "reporting", "legal"},
    "payment": {"standard", "custom", "amount", "accepts"},
}
# For each purpose, the terms that take it in, the narrowest first (§3.4.1.1).
_TERMS = {
    "search": ("search", "all"),
    "ai-input": ("ai-input", "ai-all", "all"),
    "ai-train": ("ai-train", "ai-all", "all"),
}
# Pages that are stored as input to a model are a retrieval database.
_INDEX, _NEEDS_INDEX = "ai-index", "ai-input"
_VOCABULARY = {_INDEX}.union(*_TERMS.values())
# Content-Usage's names for the same uses are a mistake whose meaning is plain.
_MISNAMED = {"train-ai": "ai-train", "ai-use": "ai-input"}
_EVERY_USER = {"commercial", "non-commercial"}
_FREE = ("free", "attribution")
_ZERO = re.compile(r"[0.]*")


class Via(StrEnum):
    """The ways in which a site ties a licence to a page (§4.2)."""

    ROBOTS = "robots.txt"
    HEADER = "header"
    LINK = "link"
    INLINE = "inline"


class Association(NamedTuple):
    """A licence that a site names for a page, and what came of reading it."""

    via: str
    url: str | None
    """None for one that is in the page itself."""
    whole: bool = True
    """False if it may be meant for a part of the page, or for others. Only its refusals count."""
    record: str | None = None
    """The document's record in the archive."""
    problem: str | None = None
    """Why it could not be read."""

    @property
    def name(self) -> str:
        return f"the licence {self.url}" if self.url else "the licence in the page"


class InvalidLicense(ValueError):
    """It is no RSL document, so that what it covers is unlicensed (§4.3)."""


class Answer(NamedTuple):
    allowed: bool
    why: str
    """A phrase whose subject is the licence: "prohibits ai-train"."""


@dataclass(frozen=True)
class _Offer:
    """One `<license>`."""

    permits: frozenset[str] | None
    prohibits: frozenset[str]
    condition: str | None
    """What it asks that we cannot give."""
    is_free: bool
    """It says so itself."""
    standard: str | None


@dataclass(frozen=True)
class _Rule:
    """One `<content>`."""

    host: str
    pattern: str
    """Empty for whatever the document is tied to."""
    answers: dict[str, Answer]
    standards: tuple[str, ...]
    """The well-known licences under which it gives every use freely."""


class Document:
    """One RSL document. Raises InvalidLicense."""

    def __init__(self, source: bytes | str) -> None:
        root = _root(source)
        days = root.get("max-age", "").strip()
        is_stated = re.fullmatch(r"[0-9]{1,6}", days)
        self.max_age = (max(int(days), 1) if is_stated else _DEFAULT_MAX_AGE) * DAY
        self._rules = [_rule(content) for content in _children(root, "content")]
        if not self._rules:
            raise InvalidLicense("it has no <content>")
        self._table = PathTable((rule.pattern, rule) for rule in self._rules)

    def rules_for(self, url: str, association: Association) -> Iterator[tuple[float, _Rule]]:
        """Each with how narrow it is. A rule for the page itself is narrower than any pattern."""
        host = _site(url)
        found = [rule for rule in self._table.matching(path_of(url)) if rule.host in ("", host)]
        if association.via == Via.INLINE and len(self._rules) == 1:
            # Its place gives its scope, and its URL may be that of an original elsewhere (§4.6.2).
            [rule] = self._rules
            if found or not all(answer.allowed for answer in rule.answers.values()):
                yield math.inf, rule if found else _refusals_of(rule)
            return
        for rule in found:
            is_the_page = not rule.pattern and association.via != Via.ROBOTS
            yield math.inf if is_the_page else max(len(rule.pattern.rstrip("*")), 1), rule


@dataclass(frozen=True, eq=False)
class Licensing:
    """What all the licences of one page come to."""

    associations: tuple[Association, ...] = ()
    answers: dict[str, Answer] = field(default_factory=dict)
    """By purpose. Here `why` is a whole clause, which names the licence."""
    urls: tuple[str, ...] = ()
    """Of the licences that cover the page."""
    problem: str | None = None
    """That one of them could not be read, and why."""

    @property
    def usage(self) -> Usage:
        return Usage(**{use.replace("-", "_"): said.allowed for use, said in self.answers.items()})

    def refusal(self, purpose: str | None) -> str | None:
        answer = self.answers.get(purpose or "")
        return answer.why if answer and not answer.allowed else None


UNSTATED = Licensing()


def licensing(url: str, found: Sequence[tuple[Association, Document | None]]) -> Licensing:
    """A document is None where its association has a `problem`. Every use is then refused."""
    said: dict[str, list[tuple[float, Answer]]] = {purpose: [] for purpose in _TERMS}
    urls: list[str | None] = []
    problem = None
    for association, document in found:
        if document is None:
            problem = problem or f"{association.name} could not be read: {association.problem}"
            urls.append(association.url)
            continue
        rules = list(document.rules_for(url, association))
        # Whomever a line in robots.txt is meant for, it is about the whole page.
        if rules and (association.whole or association.via == Via.ROBOTS):
            urls.append(association.url)
        if rules and association.whole:
            narrowest = max(rank for rank, _ in rules)
            urls += [each for rank, rule in rules if rank == narrowest for each in rule.standards]
        for purpose, answers in said.items():
            own = [(rank, rule.answers[purpose]) for rank, rule in rules if purpose in rule.answers]
            rank, answer = _deciding(own) if own else (0, None)
            if answer and (association.whole or not answer.allowed):
                answers.append((rank, answer._replace(why=f"{association.name} {answer.why}")))
    decided = {
        purpose: Answer(False, problem) if problem else _deciding(answers)[1]
        for purpose, answers in said.items()
        if answers or problem
    }
    # A page may hold any number inline, and they go into each of its receipts.
    associations = tuple(dict.fromkeys(association for association, _ in found))[:_MAX_NOTED]
    stated = tuple(dict.fromkeys(filter(None, urls)))[:_MAX_NOTED]
    return Licensing(associations, decided, stated, problem)


def read_inline(association: Association, source: str) -> tuple[Association, Document | None]:
    """Reads the text of a `<script>`, in the form that `licensing` takes."""
    try:
        return association, Document(source.strip().removeprefix("<![CDATA[").removesuffix("]]>"))
    except InvalidLicense as error:
        return association._replace(problem=str(error)), None


def _deciding(answers: Iterable[tuple[float, Answer]]) -> tuple[float, Answer]:
    return max(answers, key=lambda each: (each[0], not each[1].allowed))


def _refusals_of(rule: _Rule) -> _Rule:
    refusals = {purpose: answer for purpose, answer in rule.answers.items() if not answer.allowed}
    return _Rule(rule.host, rule.pattern, refusals, ())


def _root(source: bytes | str) -> Element:
    if len(source) > MAX_BYTES:
        raise InvalidLicense(f"it is over {MAX_BYTES // 2**20} MiB")
    try:
        root: Element = fromstring(source.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise InvalidLicense("it has a DOCTYPE, so it is a web page or unsafe XML") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InvalidLicense(f"it is not XML ({str(error)[:80]})") from None
    if root.tag != f"{_NAMESPACE}rsl":
        raise InvalidLicense("its root is not <rsl> in RSL's namespace")
    return root


def _children(parent: Element, name: str) -> list[Element]:
    """Other namespaces are ignored, but an unknown element of RSL's may be a misspelt refusal."""
    outer = parent.tag.removeprefix(_NAMESPACE)
    for child in parent:
        inner = child.tag.removeprefix(_NAMESPACE)
        if not inner.startswith("{") and (inner == child.tag or inner not in _CHILDREN[outer]):
            raise InvalidLicense(f"RSL has no <{inner[:40]}> in <{outer}>")
    return parent.findall(_NAMESPACE + name)


def _site(url: str) -> str:
    return host_of(url).removeprefix("www.")


def _rule(content: Element) -> _Rule:
    offers = [_offer(each) for each in _children(content, "license")]
    if not offers:
        raise InvalidLicense("a <content> has no <license>")
    # §3.3: a licence server must be asked even for what is free.
    needs_token = content.get("server", "").strip() or (
        content.get("encrypted", "").strip().lower() in ("true", "1")
    )
    answers = {}
    for purpose in _TERMS:
        answer = _answer(offers, purpose)
        if needs_token and (answer is None or answer.allowed):
            answer = Answer(False, f"needs a token from a licence server for {purpose}")
        if answer:
            answers[purpose] = answer
    is_open = len(answers) == len(_TERMS) and all(answer.allowed for answer in answers.values())
    standards = (offer.standard for offer in offers if is_open and not offer.condition)
    host, pattern = "", content.get("url", "").strip().partition("#")[0]
    if whole_url := re.match(r"(?:https?:)?//[^/?]*", pattern, re.IGNORECASE):
        host = _site(absolute(whole_url[0], "https://a/") or "")
        pattern = pattern[whole_url.end() :] or "/"
    if pattern and not pattern.startswith(("/", "*")):
        pattern = f"/{pattern}"
    return _Rule(host, pattern, answers, tuple(filter(None, standards)))


def _answer(offers: Sequence[_Offer], purpose: str) -> Answer | None:
    terms = _TERMS[purpose]
    for term in (*terms, _INDEX) if purpose == _NEEDS_INDEX else terms:
        if any(term in offer.prohibits for offer in offers):
            return Answer(False, f"prohibits {term}")
    # An offer that names the use comes before a wider one, and that before one that names none.
    naming = ([offer for offer in offers if term in (offer.permits or ())] for term in terms)
    covering = next(filter(None, naming), None) or [
        offer for offer in offers if offer.permits is None and (offer.is_free or offer.condition)
    ]
    if any(offer.condition is None for offer in covering):
        return Answer(True, f"permits {purpose}")
    if covering:
        return Answer(False, f"{covering[0].condition} for {purpose}")
    # §3.5: what is permitted is a closed list.
    is_closed = any(offer.permits is not None for offer in offers)
    return Answer(False, f"does not permit {purpose}") if is_closed else None


def _offer(element: Element) -> _Offer:
    permits, prohibits = _lists(element, "permits"), _lists(element, "prohibits")
    barred = prohibits.get("usage", frozenset())
    # A term with a prefix is an extension (§3.4.1).
    if unknown := sorted(term for term in barred - _VOCABULARY if ":" not in term):
        raise InvalidLicense(f"it prohibits {unknown[0][:40]!r}, which is no use that RSL knows")
    payments = _children(element, "payment")
    condition = None
    if not all(map(_is_free, payments)):
        condition = "asks for payment"
    elif _children(element, "reporting"):
        condition = "asks for reports"
    elif prohibits.get("user") or not permits.get("user", _EVERY_USER) >= _EVERY_USER:
        condition = "admits only some kinds of user"
    elif prohibits.get("geo") or "geo" in permits:
        condition = "admits only some countries"
    standard = element.findtext(f"{_NAMESPACE}payment/{_NAMESPACE}standard", "").strip()
    is_free = bool(payments) and condition is None
    return _Offer(permits.get("usage"), barred, condition, is_free, absolute(standard))


def _lists(offer: Element, name: str) -> dict[str, frozenset[str]]:
    """By `type`. The draft 0.9 had commas between the terms."""
    lists: dict[str, set[str]] = {}
    for element in _children(offer, name):
        if (kind := element.get("type", "").strip().lower()) not in ("usage", "user", "geo"):
            raise InvalidLicense(f"the type of a <{name}> is not usage, user or geo")
        if any(child.tag.startswith(_NAMESPACE) for child in element):
            raise InvalidLicense(f"a <{name}> holds elements in place of a list")
        terms = (element.text or "").lower().replace(",", " ").split()
        lists.setdefault(kind, set()).update(_MISNAMED.get(term, term) for term in terms)
    return {kind: frozenset(terms) for kind, terms in lists.items()}


def _is_free(payment: Element) -> bool:
    """One with no type is free only if it names no way to pay."""
    amounts = _children(payment, "amount")
    if (kind := payment.get("type")) is None:
        return not any(child.tag.startswith(_NAMESPACE) for child in payment)
    return kind.strip().lower() in _FREE and all(
        _ZERO.fullmatch((amount.text or "").strip()) for amount in amounts
    )
