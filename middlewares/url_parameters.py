"""Learns from each response which of its site's query parameters choose no page."""

from scrapy import Request
from scrapy.http import Response

from crawler.middlewares.base import Middleware
from crawler.redaction.issued_tokens import session_cookie_values
from crawler.rules.challenges.detection import PageKind
from crawler.urls.normalization import location_url
from crawler.urls.parameters import note_session_ids


class UrlParametersMiddleware(Middleware):
    """Notes the session ids that a response shows, before its links are given their keys.

    The rules are in `rules.links.parameters`. It sees only what has passed as a real page, so it
    comes after the middlewares that judge challenges and stand-ins, and before the redirects.
    """

    def process_response(self, request: Request, response: Response) -> Response:
        visit, headers = self.visit_of(request), response.headers
        if b"Set-Cookie" in headers:
            note_session_ids(session_cookie_values(headers.getlist("Set-Cookie")))
        if visit.queued.page is None or request.method != "GET":
            return response
        parameters, page = visit.host.parameters, visit.download.page
        if 300 <= response.status < 400 and (location := headers.get("Location")):
            if target := location_url(location, request.url):
                note_session_ids(parameters.redirected(request.url, target))
        elif page and response.status == 200 and visit.download.judgement.kind is PageKind.PAGE:
            parameters.read(page)
            note_session_ids(parameters.session_ids(page))
        return response
