"""Reads what a page may be used for, and keeps nothing that is refused for our PURPOSE."""

from dataclasses import replace
from html import escape
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler import meta
from crawler.config import Config, config_of
from crawler.extract.page import Page
from crawler.frontier.visit import Dismissed, Visit, visit_of
from crawler.outcomes import Outcome, Skip
from crawler.web.secrets import redact_url
from crawler.web.usage import page_directives, page_usage
from middlewares.decoding import header_values
from spiders.walk import Walk

_UNREAD = Skip.USAGE.because("what it may be used for could not be read")


class UsageMiddleware:
    """Sees every answer, errors and those that are tried again included."""

    def __init__(self, config: Config) -> None:
        self._token, self._purpose = config.bot_name, config.purpose

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(config_of(crawler))

    def process_request(self, request: Request) -> None:
        """A body that is cut or too large never comes back here, and may hold a refusal."""
        if self._purpose and (visit := visit_of(request)).is_content:
            visit.withheld = _UNREAD

    def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if not visit.is_content:
            return response
        headers, metas = header_values(response), visit.page.metas if visit.page else ()
        said = page_usage(headers, metas, self._token, visit.permission.reserved)
        visit.usage = visit.permission.usage.merge(said)
        visit.directives = page_directives(headers, metas, self._token)
        if visit.unchanged:
            # A 304 may bring new headers, and `reparse` reads those that came with the body.
            visit.permission = replace(visit.permission, usage=visit.usage)
        if visit.permission.withheld:
            visit.withheld = visit.permission.withheld
        elif self._is_refused(visit, response):
            visit.withheld = Skip.USAGE.because(f"the page refuses {self._purpose}")
            onward = visit.page and visit.page.refresh
            links = (redact_url(onward[1]),) if onward else ()
            visit.permission = replace(visit.permission, withheld=visit.withheld, links=links)
        elif visit.trouble is None:
            visit.withheld = None
        return response

    def _is_refused(self, visit: Visit, response: Response) -> bool:
        # Sites keep their scripts and APIs out of search results so that only the pages show.
        part_of_a_page = self._purpose == "search" and meta.FOR_BROWSER in visit.request.meta
        redirects = 300 <= response.status < 400 and "Location" in response.headers
        return visit.usage.refuses(self._purpose) and not (part_of_a_page or redirects)


class RefusalMiddleware:
    """Ends a refused page. Only a walk gets to see it, for its links, which are no use of it.

    Another spider might carry the page's words along in a request, and into another page's item.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._walks = isinstance(crawler.spider, Walk)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if visit.withheld is None or not 200 <= response.status < 300:
            return response
        if not (self._walks and visit.ticket.counted):
            raise Dismissed(Outcome.SKIPPED, visit.withheld)
        if visit.replayed and not response.body:
            anchors = (f'<a href="{escape(link)}"></a>' for link in visit.permission.links)
            visit.page = Page("".join(anchors), response.url)
        return response
