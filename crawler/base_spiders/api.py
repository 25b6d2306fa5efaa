"""A site whose records come from a paged JSON endpoint."""

import hashlib
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from scrapy import Request
from scrapy.http import Response, TextResponse
from twisted.python.failure import Failure
from w3lib.url import add_or_replace_parameters, url_query_parameter

from crawler.base import meta
from crawler.base_spiders.declared import DeclaredSpider
from crawler.frontier.visit import fail_source, this_visit
from crawler.redaction.api_keys import variables_in
from crawler.redaction.named_values import REDACTED
from crawler.rules.api_pagination import ApiPage, Paging
from crawler.urls.normalization import host_of, normalise

_RECENT_PAGES = 20
# A filtered scan may give many empty pages, and a change feed gives them for ever.
_MAX_EMPTY_PAGES = 100


@dataclass(frozen=True)
class Trail:
    """How far one start URL has been paged. It travels with the request, so it is never stale."""

    start: str
    position: Any = None
    pages: int = 0
    records: int = 0
    total: int | None = None
    empty: int = 0
    """How many of the latest pages had no record."""
    last_page: frozenset[str] = frozenset()
    """Its records' hashes: a list that shifts while it is paged repeats some of them."""
    recent: tuple[str, ...] = ()
    milestones: tuple[str, ...] = ()
    """Pages 1, 2, 4, 8 and so on. With them a circle of any length is noticed (Brent)."""


class ApiSpider(DeclaredSpider):
    records: str | None = None
    """The path to a page's list of records; None if the page is that list."""
    total: str | None = None
    """The path to the number of records that there are in all."""
    paging: Paging = Paging()
    params: Mapping[str, Any] = {}
    headers: Mapping[str, str] = {}
    body: Mapping[str, Any] | None = None
    """Sent as JSON by POST. The paging parameter then goes in it."""

    def check_declaration(self) -> None:
        super().check_declaration()
        if self.record is None and not self.overrides("parse", "parse_row", "read"):
            self.without_record()
        if not isinstance(self.paging, Paging):
            raise ValueError("paging should be by_number(), by_offset(), by_cursor() or by_link()")
        for name, value in self.params.items():
            if value is None or isinstance(value, list | tuple | set | dict):
                raise ValueError(f"params[{name!r}] should be one value: put more in the start URL")
        for name in ("records", "total"):
            try:
                jmespath.compile(getattr(self, name) or "@")
            except JMESPathError:
                raise ValueError(f"{name}={getattr(self, name)!r} is no path into JSON") from None

    async def start(self) -> AsyncIterator[Any]:
        for url in self.start_urls:
            yield self.page_request(self._first_trail(url))

    def _first_trail(self, url: str) -> Trail:
        given = self.paging.parameter and url_query_parameter(url, self.paging.parameter)
        return Trail(url, given or self.paging.first)

    def page_request(self, trail: Trail) -> Request:
        parameter, position = self.paging.parameter, trail.position
        url = position if parameter is None and position else trail.start
        paged = {parameter: position} if parameter and position is not None else {}
        # A link to the next page may leave the key out, or lead to a host that must not get it.
        own = host_of(url) == host_of(trail.start)
        query = self._lacking(url, trail.start) if own else {}
        headers = {"Accept": "application/json", **(self.headers if own else {})}
        options: dict[str, Any] = {}
        if self.body is None:
            query |= paged
        else:
            headers["Content-Type"] = "application/json"
            options = {"method": "POST", "body": json.dumps({**self.body, **paged})}
        if query:
            url = add_or_replace_parameters(url, {name: _text(v) for name, v in query.items()})
        return Request(
            url,
            errback=self._page_failed,
            headers=headers,
            # Paging only reads, whatever its method.
            meta={meta.TRAIL: trail, meta.IDEMPOTENT: True},
            # Each page gives one more, and circles are noticed here, so that the total is checked.
            dont_filter=True,
            **options,
        )

    def _lacking(self, url: str, start: str) -> dict[str, Any]:
        """The parameters that a link leaves out, or that the archive has redacted in it."""
        keys = {k: v for k, v in parse_qsl(urlsplit(start).query) if variables_in(v)}
        wanted = {**self.params, **keys}
        return {k: v for k, v in wanted.items() if url_query_parameter(url, k) in (None, REDACTED)}

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        trail: Trail = response.meta.get(meta.TRAIL) or self._first_trail(response.url)
        try:
            data = _json_of(response)
            rows, total = self.rows_of(data, first=not trail.pages), self._total_of(data)
        except ValueError as error:
            this_visit().result.invalid = str(error)
            fail_source(f"paging stopped at {response.url}: {error}")
            return
        hashes = [_hash(row) for row in rows]
        mark = _hash(hashes) if rows else _hash(normalise(response.url) + repr(trail.position))
        if mark in trail.recent or mark in trail.milestones:
            self._check_total(trail, "a page came a second time")
            return
        links = [value.decode(errors="replace") for value in response.headers.getlist("Link")]
        page = ApiPage(response.url, data, len(rows), links)
        onward = self._onward(_advanced(trail, hashes, mark, total), page)
        yield from self.parse_rows(response, ({} if row is None else row for row in rows), onward)

    def _onward(self, trail: Trail, page: ApiPage) -> Iterator[Request]:
        try:
            position = self.paging.after(trail.position, page)
        except ValueError as error:
            fail_source(f"paging stopped at {page.url}: {error}")
            return
        has_all = trail.total is not None and trail.records >= trail.total
        if position is None or (not self.paging.marks_its_end and (has_all or trail.empty)):
            self._check_total(trail, "there was no further page")
        elif trail.empty and (has_all or position == trail.position):
            self._check_total(trail, "the pages were empty")
        elif trail.empty >= _MAX_EMPTY_PAGES:
            fail_source(f"paging stopped at {page.url}: {trail.empty} pages in a row were empty")
        else:
            yield self.page_request(replace(trail, position=position))

    def rows_of(self, data: Any, *, first: bool) -> list[Any]:
        rows = jmespath.search(self.records, data) if self.records else data
        # Past the last page, many APIs leave the list out.
        if rows is None and not first:
            return []
        if not isinstance(rows, list):
            keys = f"; the page has {', '.join(list(data)[:10])}" if isinstance(data, dict) else ""
            raise ValueError(f"records = {self.records!r} does not lead to a list{keys}")
        return rows

    def _total_of(self, data: Any) -> int | None:
        total = jmespath.search(self.total, data) if self.total else None
        if total is not None and not str(total).isdecimal():
            raise ValueError(f"total = {self.total!r} leads to {total!r:.40}, which is no count")
        return None if total is None else int(total)

    def _check_total(self, trail: Trail, why: str) -> None:
        if self.total and trail.total is None:
            fail_source(f"no page of {trail.start} has a total at {self.total!r}")
        elif trail.total is not None and trail.records < trail.total:
            came = f"{trail.records:,} of a stated total of {trail.total:,} records"
            fail_source(f"{trail.start} gave {came}, and then {why}")

    def _page_failed(self, failure: Failure) -> None:
        """Each page leads to all the rest, so none is the one that is forgiven."""
        visit = this_visit()
        trail: Trail = visit.request.meta[meta.TRAIL]
        past_the_end = visit.download.response is not None and visit.download.response.status in (
            404,
            410,
        )
        if past_the_end and trail.pages and not self.paging.marks_its_end:
            self._check_total(trail, "there was no further page")
        elif why := visit.failure:
            fail_source(f"paging stopped at {visit.request.url}: {why}")


def _text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _json_of(response: Response) -> Any:
    text = (
        response.text
        if isinstance(response, TextResponse)
        else response.body.decode(errors="replace")
    )
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=lambda name: None)
    except (ValueError, RecursionError) as error:
        what = "HTML" if text.lstrip().startswith("<") else f"something else ({error})"
        raise ValueError(f"JSON was expected, but {what} came") from None


def _advanced(trail: Trail, hashes: list[str], mark: str, total: int | None) -> Trail:
    pages = trail.pages + 1
    return replace(
        trail,
        pages=pages,
        records=trail.records + sum(each not in trail.last_page for each in hashes),
        total=trail.total if total is None else total,
        empty=0 if hashes else trail.empty + 1,
        last_page=frozenset(hashes),
        recent=(*trail.recent[1 - _RECENT_PAGES :], mark),
        milestones=(*trail.milestones, mark) if pages.bit_count() == 1 else trail.milestones,
    )


def _hash(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
