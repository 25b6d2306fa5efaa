"""Learns from each response which of its site's query parameters choose no page."""

from scrapy import Request
from scrapy.http import HtmlResponse, Response

from crawler.base_spiders.walk import Walk
from crawler.extract.page import Page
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

    async def process_response(self, request: Request, response: Response) -> Response:
        visit, headers = self.visit_of(request), response.headers
        if b"Set-Cookie" in headers:
            note_session_ids(session_cookie_values(headers.getlist("Set-Cookie")), request.url)
        if visit.queued.page is None or request.method != "GET":
            return response
        parameters, page = visit.host.parameters, visit.download.page
        if 300 <= response.status < 400 and (location := headers.get("Location")):
            if target := location_url(location, request.url):
                note_session_ids(parameters.redirected(request.url, target), request.url)
        elif page and response.status == 200 and visit.download.judgement.kind is PageKind.PAGE:
            parameters.read(page, max(len(self.frontier.active.hosts), 1))
            ids = parameters.session_ids(page)
            suspect, parameters.suspect = parameters.suspect, None
            if suspect and isinstance(self.crawler.spider, Walk) and not visit.replayed:
                pair, url = suspect
                asked = Request(url, meta={"dont_merge_cookies": True, "max_retry_times": 0})
                answer = (await self.frontier.fetch_for_download(visit, asked)).download.response
                if isinstance(answer, HtmlResponse):
                    parameters.answered(pair, Page(answer.text, answer.url).links)
                ids = parameters.session_ids(page)
            note_session_ids(ids, request.url)
        return response
