"""The ways in which a JSON API is paged."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jmespath

from crawler.urls.normalization import absolute, link_in_header


@dataclass(frozen=True)
class ApiPage:
    url: str
    data: Any
    records: int
    links: list[str]
    """The values of its Link headers."""


@dataclass(frozen=True)
class Paging:
    """A position is the value of `parameter` for a page or, with no parameter, its whole URL."""

    parameter: str | None = None
    first: int | None = None
    path: str | None = None
    marks_its_end: ClassVar[bool] = False
    """The API says when there is no more, so an empty page need not be the last."""

    def after(self, position: Any, page: ApiPage) -> Any:
        """The next page's position, or None if there is none. ValueError if it is unreadable."""
        return None


class _ByNumber(Paging):
    def after(self, position: Any, page: ApiPage) -> int:
        return int(position) + 1


class _ByOffset(Paging):
    def after(self, position: Any, page: ApiPage) -> int:
        # By what came, since a server may give fewer than the limit that was asked for.
        return int(position) + page.records


class _ByCursor(Paging):
    marks_its_end = True

    def after(self, position: Any, page: ApiPage) -> str | int | None:
        cursor = jmespath.search(self.path or "", page.data)
        if cursor is None or cursor is False or cursor == "":
            return None
        if isinstance(cursor, bool | dict | list):
            raise ValueError(f"{self.path!r} leads to {cursor!r:.40}, which is no cursor")
        return cursor if isinstance(cursor, int) else str(cursor)


class _ByLink(Paging):
    marks_its_end = True

    def after(self, position: Any, page: ApiPage) -> str | None:
        if self.path is None:
            return link_in_header(page.links, page.url, "next")
        target = jmespath.search(self.path, page.data)
        if not target:
            return None
        if not isinstance(target, str) or (url := absolute(target, page.url)) is None:
            raise ValueError(f"{self.path!r} leads to {target!r:.40}, which is no http(s) URL")
        return url


def by_number(parameter: str = "page", *, first: int = 1) -> Paging:
    return _ByNumber(parameter, first)


def by_offset(parameter: str = "offset", *, first: int = 0) -> Paging:
    return _ByOffset(parameter, first)


def by_cursor(parameter: str, path: str) -> Paging:
    """`path` is where a page gives the cursor of the next."""
    jmespath.compile(path)
    return _ByCursor(parameter, path=path)


def by_link(path: str | None = None) -> Paging:
    """By the `Link` header's rel=next, or by the URL that a page gives at `path`."""
    if path is not None:
        jmespath.compile(path)
    return _ByLink(path=path)
