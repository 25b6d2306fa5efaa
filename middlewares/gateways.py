"""Takes a redirect for a challenge, once it is known to lead to one."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.extensions.run import lifecycle_of
from crawler.frontier.visit import Visit, visit_of
from crawler.web.challenge import Judgement, Kind
from crawler.web.gateways import Gateways, place_mark, place_of
from crawler.web.urls import absolute


class GatewaysMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        saved = lifecycle_of(crawler).session.keep("gateways", lambda: self._gateways.known)
        self._gateways: Gateways = Gateways(saved or ())

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = visit_of(request)
        if not visit.ticket.counted:
            return response
        if 300 <= response.status < 400 and not visit.challenged:
            self._redirected(visit, response)
        elif visit.challenged or 200 <= response.status < 300:
            self._answered(visit)
        return response

    def _redirected(self, visit: Visit, response: Response) -> None:
        location, url = response.headers.get("Location"), visit.request.url
        target = location and absolute(location.decode(errors="replace"), url)
        if not target or (place := self._gateways.redirected(url, target)) is None:
            return
        if self._gateways.is_gateway(place):
            reason = "it redirects to a challenge"
            visit.judgement = Judgement(Kind.CHALLENGE, reason, place_mark(place), retract=True)
        else:
            visit.judgement = Judgement(Kind.PAGE, template=place_mark(place))
            visit.worth_a_look = self._gateways.is_worth_a_look(place)

    def _answered(self, visit: Visit) -> None:
        place = place_of(visit.request.url)
        self._gateways.answered(place, challenged=visit.challenged)
        if self._gateways.is_gateway(place):
            # The pages that led here were settled as redirects, and are now asked for again.
            reason = visit.judgement.reason
            visit.judgement = Judgement(Kind.CHALLENGE, reason, place_mark(place), retract=True)
