"""Takes a redirect for a challenge, once it is known to lead to one."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.frontier.visit import Visit
from crawler.middlewares.base import Middleware
from crawler.rules.challenges.detection import Judgement, Kind
from crawler.rules.challenges.redirects import Gateways, place_mark, place_of
from crawler.run.lifecycle import lifecycle_of
from crawler.urls.normalization import absolute


class GatewaysMiddleware(Middleware):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        saved = lifecycle_of(crawler).session.keep("gateways", lambda: self._gateways.known)
        self._gateways: Gateways = Gateways(saved or ())

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        if not visit.ticket.counted:
            return response
        if 300 <= response.status < 400 and not visit.download.challenged:
            self._redirected(visit, response)
        elif visit.download.challenged or 200 <= response.status < 300:
            self._answered(visit)
        return response

    def _redirected(self, visit: Visit, response: Response) -> None:
        location, url = response.headers.get("Location"), visit.request.url
        target = location and absolute(location.decode(errors="replace"), url)
        if not target or (place := self._gateways.redirected(url, target)) is None:
            return
        if self._gateways.is_gateway(place):
            reason = "it redirects to a challenge"
            visit.download.judgement = Judgement(
                Kind.CHALLENGE, reason, place_mark(place), retract=True
            )
        else:
            visit.download.judgement = Judgement(Kind.PAGE, template=place_mark(place))
            visit.download.worth_a_look = self._gateways.is_worth_a_look(place)

    def _answered(self, visit: Visit) -> None:
        place = place_of(visit.request.url)
        self._gateways.answered(place, challenged=visit.download.challenged)
        if self._gateways.is_gateway(place):
            # The pages that led here were settled as redirects, and are now asked for again.
            reason = visit.download.judgement.reason
            visit.download.judgement = Judgement(
                Kind.CHALLENGE, reason, place_mark(place), retract=True
            )
