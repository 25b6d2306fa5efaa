"""The scopes of a walk's listed URLs, and what the user is told about them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import commonpath, dirname
from typing import Any

from crawler.base.terminal import count
from crawler.redaction.redact import redact_url
from crawler.rules.scope import ENTRIES, Scope, directory, looks_like_a_file
from crawler.urls.normalization import host_of, origin_of
from crawler.urls.public_suffixes import source_of

logger = logging.getLogger(__name__)

_MAX_TOLD, _MAX_WATCHED, _MAX_WARNINGS = 5, 1000, 3
# A walk has ended at once if it found no more pages than this, with so many links just outside.
_FEW_INSIDE, _MANY_OUTSIDE = 2, 5


@dataclass
class _Outlook:
    outside: int
    wider: str
    inside: int = 0


class WalkScopes:
    """A link is followed if it lies in the scope of any listed URL of its source."""

    def __init__(self, state: dict[str, Any]) -> None:
        """`state` is the spider's, which outlives the process."""
        self._state = state
        self._all = Scope()
        for url in state.get("scopes", ()):
            self._all.add(url)
        self._first: dict[str, str] = {}
        self._told: set[str] = set()
        self._narrow: dict[str, _Outlook] = {}

    def __contains__(self, url: str) -> bool:
        return url in self._all

    def add(self, scope: str) -> None:
        self._all.add(scope)
        if (first := self._first.setdefault(source_of_url(scope), scope)) != scope:
            # A request carries only its own scope, so a source's others must outlive the process.
            self._state.setdefault("scopes", set()).update((first, scope))
        if len(self._told) <= _MAX_TOLD and scope not in self._told:
            self._told.add(scope)
            more = len(self._told) > _MAX_TOLD
            logger.info("Scope: %s", "and so on, for each listed URL" if more else _in_words(scope))

    def is_inside(self, url: str, scope: str) -> bool:
        if url in directory(scope):
            return True
        return url in self._all and source_of_url(url) == source_of_url(scope)

    def watch(self, scope: str, links: Sequence[str]) -> None:
        """Takes a listed page's links, in case the walk finds next to nothing in its scope."""
        site = directory(f"{origin_of(scope)}/")
        outside = [
            u for u in links if u in site and u not in self._all and not looks_like_a_file(u)
        ]
        if len(outside) >= _MANY_OUTSIDE and len(self._narrow) < _MAX_WATCHED:
            self._narrow[scope] = _Outlook(len(outside), _common_folder(scope, outside))

    def found_page(self, scope: str) -> None:
        if (outlook := self._narrow.get(scope)) is not None:
            outlook.inside += 1
            if outlook.inside > _FEW_INSIDE:
                del self._narrow[scope]

    def warnings(self) -> list[str]:
        """For the end of the walk. Each is given once."""
        narrow, self._narrow = self._narrow, {}
        return [
            f"The crawl ended at once in its scope, {redact_url(scope)}, and "
            f"{count(outlook.outside, 'link')} of its start page lead just outside. To follow "
            f"them, start at {redact_url(outlook.wider)}"
            for scope, outlook in narrow.items()
            if outlook.wider not in self._all
        ][:_MAX_WARNINGS]


def source_of_url(url: str) -> str:
    return source_of(host_of(url))


def _common_folder(scope: str, urls: Sequence[str]) -> str:
    """A link to the front page says nothing of where the others lie."""
    paths = ("/" + url.partition("?")[0].split("/", 3)[3] for url in (scope, *urls))
    common = commonpath([dirname(path) for path in paths if path != "/"])
    return f"{origin_of(scope)}{common.rstrip('/')}/"


def _in_words(scope: str) -> str:
    shown = redact_url(scope.removesuffix(ENTRIES))
    return (
        f"the pages that {shown} lists" if scope.endswith(ENTRIES) else f"the pages under {shown}"
    )
