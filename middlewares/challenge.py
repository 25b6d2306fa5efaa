"""Judges each response by its content, so that a challenge is never taken for a page."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response, TextResponse

from crawler import meta
from crawler.config import config_of
from crawler.errors import UserError
from crawler.extract.queries import check_selector, select
from crawler.frontier.visit import Visit, visit_of
from crawler.web.challenge import Answer, judge, judge_stand_in
from middlewares.decoding import header_values


class ChallengeMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._stats = crawler.stats
        self._expect = getattr(crawler.spider, "expect", None)
        own_floor = int(getattr(crawler.spider, "body_size_floor", 0))
        self._floor = max(config_of(crawler).body_size_floor, own_floor)
        try:
            check_selector("expect", self._expect or "*")
        except ValueError as error:
            raise UserError(f"the spider's {error}") from None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if visit.trouble is not None or (visit.replayed and visit.withheld and not response.body):
            return response
        # What a page ought to hold can be asked only of the drawn one.
        is_page = visit.ticket.counted and not visit.is_to_be_drawn(response)
        expected = self._expected(visit, response) if is_page else None
        headers = header_values(response)
        answer = Answer(
            request.url, response.status, headers, len(response.body), visit.page, expected
        )
        visit.judgement = (
            judge(answer, visit.host.memory, self._floor) if is_page else judge_stand_in(answer)
        )
        if visit.challenged:
            self._stats.inc_value("challenge/count")
        return response

    def _expected(self, visit: Visit, response: Response) -> bool | None:
        selector = visit.request.meta.get(meta.EXPECT, self._expect)
        if not selector or visit.page is None or not isinstance(response, TextResponse):
            return None
        # A page that only sends us on to another is judged when we get there.
        return (
            None
            if visit.page.refresh and not visit.page.visible_text[200:]
            else bool(select(response.selector, selector))
        )
