"""Takes a redirect for a challenge or a stand-in, once it is known to lead to one."""

from dataclasses import replace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.base import meta
from crawler.base.outcomes import Outcome
from crawler.frontier.visit import Visit
from crawler.middlewares.base import Middleware
from crawler.rules.challenges.detection import PageKind, PageVerdict
from crawler.rules.challenges.redirects import ChallengeRedirects, place_mark, place_of
from crawler.run.lifecycle import lifecycle_of
from crawler.urls.normalization import location_url


class ChallengeRedirectMiddleware(Middleware):
    """Marks a redirect as a challenge if its target has proved to be one.

    A page that has a version in the dataset and now redirects to a stand-in is one too, so that the
    version stays. It sees a response after `ChallengeMiddleware`, and before the retries and the
    redirects. The known targets are saved with the run's session.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        saved = lifecycle_of(crawler).session.keep("gateways", lambda: self._redirects.known)
        self._redirects: ChallengeRedirects = ChallengeRedirects(saved or ())
        self._stand_ins: dict[str, str] = {}
        """What answers at each place that a page was redirected to."""

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        if not visit.queued.counted:
            return response
        if 300 <= response.status < 400 and not visit.download.challenged:
            self._redirected(visit, response)
        elif visit.download.challenged or 200 <= response.status < 300:
            self._answered(visit)
        elif response.status >= 500 and meta.DISPLACES in request.meta:
            self._note_stand_in(visit, f"a page that answers HTTP {response.status}")
        return response

    def _redirected(self, visit: Visit, response: Response) -> None:
        location, url = response.headers.get("Location"), visit.request.url
        target = location and location_url(location, url)
        if not target or (place := self._redirects.redirected(url, target)) is None:
            return
        if self._redirects.leads_to_challenge(place):
            reason = "it redirects to a challenge"
            visit.download.judgement = PageVerdict(
                PageKind.CHALLENGE, reason, place_mark(place), retract=True
            )
        elif visit.has_recent_items and (notice := self._stand_ins.get(place)):
            visit.download.judgement = PageVerdict(PageKind.STAND_IN, f"it redirects to {notice}")
            visit.download.stand_in_ends = Outcome.FAILED
        else:
            visit.download.judgement = PageVerdict(PageKind.PAGE, template=place_mark(place))
            # The target decides whether the page's version goes, even if it is out of scope.
            is_passing = visit.has_recent_items and response.status not in (301, 308)
            visit.download.worth_a_look = is_passing or self._redirects.is_worth_a_look(place)
            if is_passing:
                visit.request.meta[meta.DISPLACES] = True

    def _answered(self, visit: Visit) -> None:
        place = place_of(visit.request.url)
        self._redirects.answered(place, challenged=visit.download.challenged)
        if visit.download.stand_in_ends is None:
            self._stand_ins.pop(place, None)
        elif self._redirects.was_led_to(place):
            self._note_stand_in(visit, visit.download.judgement.reason)
        if self._redirects.leads_to_challenge(place):
            # The pages that led here were settled as redirects, and are now asked for again.
            reason = visit.download.judgement.reason
            visit.download.judgement = PageVerdict(
                PageKind.CHALLENGE, reason, place_mark(place), retract=True
            )

    def _note_stand_in(self, visit: Visit, what: str) -> None:
        """The pages that led here were settled as redirects, and are now asked for again."""
        if (place := place_of(visit.request.url)) not in self._stand_ins:
            self._stand_ins[place] = what
            visit.download.judgement = replace(
                visit.download.judgement, template=place_mark(place), retract=True
            )
