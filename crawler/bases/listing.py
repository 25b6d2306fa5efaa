"""A site whose records are on a paged list, or on the pages that it links to."""

from collections.abc import Iterator
from typing import Any

from scrapy import Request
from scrapy.http import Response, TextResponse

from crawler.bases.declared import DeclaredSpider
from crawler.extract.queries import select
from crawler.frontier.visit import this_visit
from crawler.web.challenge import Kind


class ListingSpider(DeclaredSpider):
    next_page: str | None = None
    detail_links: str | None = None
    rows: str | None = None
    """Matches each record that is on the list itself."""

    selectors = ("next_page", "detail_links", "rows")

    def check_declaration(self) -> None:
        super().check_declaration()
        if self.rows and self.detail_links and not self.overrides("parse", "parse_row"):
            raise ValueError("give `rows` or `detail_links`, or override parse_row to use both")
        if self.record is None and not self.overrides("parse", "parse_row", "parse_detail", "read"):
            self.without_record()

    def without_record(self) -> None:
        raise ValueError("it needs a `record`, the class of what it reads")

    def parse(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        """Reads a page of the list. With neither `rows` nor `detail_links`, that is one record."""
        if not (self.rows or self.detail_links or self.overrides("detail_requests")):
            yield from self.parse_detail(response, **kwargs) or ()
        else:
            yield from self._parse_list(response)
        yield from self.next_requests(response)

    def parse_row(self, response: Response, row: Any) -> Iterator[Any]:
        yield self.read(response, row)

    def detail_requests(self, response: Response) -> Iterator[Request]:
        links = self.links(response, self.detail_links) if self.detail_links else []
        yield from filter(None, map(self.detail_request, links))

    def next_requests(self, response: Response) -> Iterator[Request]:
        for url in self.links(response, self.next_page) if self.next_page else ():
            yield Request(url)

    def _parse_list(self, response: Response) -> Iterator[Any]:
        visit, found = this_visit(), 0
        if self.rows and isinstance(response, TextResponse):
            for row in select(response.selector, self.rows):
                found += 1
                yield from self.parse_row(response, row) or ()
        else:
            for request in self.detail_requests(response):
                found += 1
                yield request
        # A list may well end on an empty page, but it does not begin with one.
        first = visit.ticket.page is not None and visit.ticket.page.start
        if first and not found and visit.judgement.kind is not Kind.SHELL:
            name = "rows" if self.rows else "detail_links"
            visit.invalid = f"{name} = {getattr(self, name)!r} matched nothing"
