"""Judges whether an answer is the page that was asked for, or a challenge in its place.

A vendor's refusal header always makes a challenge. So do a vendor's marks on a page with little
text, a body under a floor that the user has raised, and an `expect` selector that matches nothing.
Otherwise a page that matches `expect` is no challenge.

With no `expect`, only a page with little text can be one. It is a challenge if it has a refusal's
wording or script, if it is tiny and shows no content, if it is far smaller than the site's pages
and has other signs, or if its suspect template answers three URLs. The first two of those URLs are
then fetched again. An empty app shell is no challenge.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from crawler.extract.page import MAX_HTML_BYTES, Page
from crawler.rules.challenges import generic_signs, refusal_phrases, vendor_marks
from crawler.rules.challenges.page_features import Features
from crawler.rules.challenges.site_memory import SiteMemory

DEFAULT_FLOOR = 256

# The learned floor is this many times under the size of the site's usual pages.
_FAR_SMALLER = 8
_FRAGMENT_READ = 2000
_WHOLE_PAGE = re.compile(rb"<(?:!doctype|html|head|body|title|meta|script|iframe|form)\b")
_BODILESS = frozenset({204, 205, 304})


class PageKind(StrEnum):
    PAGE = "page"
    CHALLENGE = "challenge"
    STAND_IN = "stand-in"
    """A notice, such as one of maintenance, that is no refusal."""
    SHELL = "shell"
    """An empty app shell: it needs rendering, and is no refusal."""


@dataclass(frozen=True)
class PageVerdict:
    kind: PageKind
    reason: str = ""
    template: str | None = None
    """The fingerprint of a page that may prove to be a challenge, and of the one that proves it."""
    retract: bool = False
    """Whether the earlier pages with this `template` were challenges, and need fetching again."""


@dataclass(frozen=True)
class SeenResponse:
    url: str
    status: int
    headers: Mapping[str, Sequence[str]]
    """By lower-case name."""
    size: int
    """Of the body in bytes, after undoing `Content-Encoding`."""
    page: Page | None
    """None where the body is not HTML, or was not asked for."""
    expected: bool | None = None
    """Whether the spider's `expect` selector matched; None if it has none."""


_PAGE = PageVerdict(PageKind.PAGE)


def judge(answer: SeenResponse, memory: SiteMemory, floor: int = DEFAULT_FLOOR) -> PageVerdict:
    """Judges an answer of any status, and teaches `memory` what it shows about its host."""
    page = _features(answer)
    if reason := _vendor(answer, page):
        return _challenge(reason)
    if page is None:
        return _PAGE
    if not 200 <= answer.status < 300:
        return _general(answer, page)
    if floor > DEFAULT_FLOOR and answer.size < floor:
        return _challenge(f"{answer.size} bytes, under the floor of {floor}")
    if answer.expected is False:
        return _challenge("the spider's expect selector matched nothing")
    judgement = _PAGE
    if not answer.expected and page.is_sparse:
        judgement = _judge_sparse(answer, page, memory, floor)
    if judgement == _PAGE:
        memory.note_page(answer.url, answer.size)
    return judgement


def is_fragment(page: Page | None) -> bool:
    """Whether it is a piece of text or markup such as a script asks for, and refuses nothing."""
    if page is None or not page.html.strip() or _WHOLE_PAGE.search(page.lowered):
        return False
    said = refusal_phrases.plain(page.html[:_FRAGMENT_READ])
    kinds = (refusal_phrases.WAIT, refusal_phrases.DENIED, refusal_phrases.CHECKPOINT)
    clauses = refusal_phrases.clauses(re.sub(r"<[^<>]*>", "|", said))
    refuses = any(kind.fullmatch(clause) for kind in kinds for clause in clauses)
    return not (
        refuses or refusal_phrases.HUMAN_CHECK.search(said) or refusal_phrases.BLOCKED.search(said)
    )


def judge_alone(answer: SeenResponse) -> PageVerdict:
    """Judges what came in place of robots.txt or a sitemap, by the answer alone."""
    page = _features(answer)
    if reason := _vendor(answer, page):
        return _challenge(reason)
    return _PAGE if page is None else _general(answer, page)


def _judge_sparse(
    answer: SeenResponse, page: Features, memory: SiteMemory, floor: int
) -> PageVerdict:
    if reason := generic_signs.refusal(page, answer.status):
        return _challenge(reason)
    if generic_signs.is_shell(page):
        return PageVerdict(PageKind.SHELL, "an empty app shell: it needs rendering")
    if answer.size < floor and not generic_signs.shows_content(page):
        return _challenge(f"{answer.size} bytes with no content, under the floor of {floor}")
    usual = memory.usual_size
    far_smaller = usual is not None and answer.size * _FAR_SMALLER < usual
    if far_smaller and generic_signs.is_suspect_if_small(page):
        return _challenge(f"{answer.size} bytes with no content, where {usual} is usual")
    template = generic_signs.template(page, far_smaller)
    if template is None:
        return _PAGE
    reason = "one template answers many URLs"
    if memory.is_proven(template):
        return _challenge(reason)
    memory.note_template(template, answer.url)
    if memory.is_proven(template):
        return PageVerdict(PageKind.CHALLENGE, reason, template, retract=True)
    return PageVerdict(PageKind.PAGE, template=template)


def _features(answer: SeenResponse) -> Features | None:
    if answer.page is None or answer.status in _BODILESS or answer.size > MAX_HTML_BYTES:
        return None
    return Features(answer.page)


def _vendor(answer: SeenResponse, page: Features | None) -> str | None:
    return vendor_marks.in_headers(answer.status, answer.headers) or (
        vendor_marks.in_page(page) if page is not None and page.is_sparse else None
    )


def _general(answer: SeenResponse, page: Features) -> PageVerdict:
    reason = generic_signs.refusal(page, answer.status) if page.is_sparse else None
    return _challenge(reason) if reason else _PAGE


def _challenge(reason: str) -> PageVerdict:
    return PageVerdict(PageKind.CHALLENGE, reason)
