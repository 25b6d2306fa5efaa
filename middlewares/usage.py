"""Reads what a page may be used for, and keeps nothing that is refused for our PURPOSE."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.config import Config, config_of
from crawler.frontier.visit import Dismissed, visit_of
from crawler.outcomes import Outcome, Skip
from crawler.web.usage import page_usage
from middlewares.decoding import header_values


class UsageMiddleware:
    def __init__(self, config: Config) -> None:
        self._token, self._purpose = config.bot_name, config.purpose

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(config_of(crawler))

    def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if visit.ticket.counted:
            metas = visit.page.metas if visit.page else ()
            said = page_usage(header_values(response), metas, self._token)
            visit.usage = visit.permission.usage.merge(said)
            if 200 <= response.status < 300 and visit.usage.refuses(self._purpose):
                raise Dismissed(
                    Outcome.SKIPPED, Skip.USAGE.because(f"the page refuses {self._purpose}")
                )
        return response
