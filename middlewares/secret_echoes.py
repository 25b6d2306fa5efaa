"""Gives the spider a response with its secrets, and the archive the same response without."""

import hashlib
import re
import time
from dataclasses import replace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from crawler.base import meta
from crawler.conf.config import Replay, config_of
from crawler.frontier.download import Retry
from crawler.frontier.supplied_secrets import SUPPLIED, learn_from_headers
from crawler.frontier.visit import Visit
from crawler.middlewares.base import Middleware
from crawler.redaction.credentials import is_password_name
from crawler.redaction.issued_tokens import issued_in_body, issued_in_url, sessions_in_links
from crawler.redaction.known_secrets import KNOWN, LOST
from crawler.redaction.named_values import REDACTED
from crawler.redaction.redact import is_login
from crawler.run.lifecycle import lifecycle_of
from crawler.store.archive.warc import REWRITTEN, rewritten

_PLACEHOLDER = re.compile(rb"REDACTED-\w*-")


class ConcealMiddleware(Middleware):
    """Takes secrets out of the copy that is archived. It comes after the body is decompressed."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        KNOWN.adopt(lifecycle_of(crawler).session.keep("secrets", KNOWN.saved, KNOWN.adopt))
        if crawler.spider is not None:
            SUPPLIED.begin(crawler.spider)

    def process_response(self, request: Request, response: Response) -> Response:
        visit = self.visit_of(request)
        visit.download.screened = True
        if KNOWN and visit.download.page is not None and response.status == 200:
            SUPPLIED.withdraw_shown(request.url, visit.download.page)
        if visit.download.captured is not None and not visit.download.captured.refers_to:
            _learn_what_is_issued(visit, response)
            if KNOWN:
                _conceal_body(visit, response.body)
        if KNOWN and (capture := visit.download.captured) is not None:
            sent = request.meta.get(meta.SECRETS, {})
            headers = [(n, KNOWN.conceal(value, sent)) for n, value in capture.received.headers]
            visit.download.captured = replace(
                capture, received=replace(capture.received, headers=headers)
            )
        # The receipt must be one that the archive confirms.
        if (
            archived := visit.download.archived_body
        ) is not None and visit.download.body is not None:
            digest = f"sha256:{hashlib.sha256(archived).hexdigest()}"
            visit.download.body = replace(
                visit.download.body, content_hash=digest, length=len(archived)
            )
        return response


class RestoreMiddleware(Middleware):
    """Puts today's secrets back into a response that comes from the archive."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._offline = config_of(crawler).replay is Replay.ONLY

    def process_request(self, request: Request) -> None:
        # Another process may have queued it.
        for value, name in request.meta.get(meta.SECRETS, {}).items():
            KNOWN.add(value, name)
        if (given := self.visit_of(request).queued.request) is not None:
            learn_from_headers(request, given)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        if "archived" not in response.flags:
            return response
        in_body = REWRITTEN in response.headers and _PLACEHOLDER.search(response.body)
        pairs = [(name, value) for name, values in response.headers.items() for value in values]
        if not in_body and not any(_PLACEHOLDER.search(value) for _, value in pairs):
            return response
        visit, sent = self.visit_of(request), request.meta.get(meta.SECRETS, {})
        body = KNOWN.restore(response.body, sent) if in_body else response.body
        pairs = [(name, KNOWN.restore(value, sent)) for name, value in pairs if name != REWRITTEN]
        lost = (in_body and LOST in body) or any(LOST in value for _, value in pairs)
        if lost and not self._offline:
            visit.queued.trusts_archive = visit.download.final = False
            return visit.again(Retry(time.time(), None, charged=False))
        headers = Headers()
        for name, value in pairs:
            headers.appendlist(name, value.replace(LOST, REDACTED.encode()))
        if in_body:
            visit.download.archived_body, body = (
                response.body,
                body.replace(LOST, REDACTED.encode()),
            )
            headers["Content-Length"] = len(body)
        return response.replace(headers=headers, body=body)


def _learn_what_is_issued(visit: Visit, response: Response) -> None:
    request, headers = visit.request, response.headers
    location = b"" if response.status < 300 else headers.get("Location") or b""
    found = issued_in_url(location.decode("latin-1"), logs_in=_logs_in(request)) if location else []
    if visit.download.page is None and response.body:
        posted = request.method != "GET"

        found += issued_in_body(response.body, posted=posted, logs_in=_logs_in(request))
    if b"Set-Cookie" in headers or b"Cookie" in request.headers:
        cookies = [cookie.partition(b";")[0] for cookie in headers.getlist("Set-Cookie")]
        cookies += (request.headers.get("Cookie") or b"").split(b";")
        for text in (response.body, location):
            found += sessions_in_links(cookies, text)
    for field in found:
        KNOWN.add(field.value, field.name, issued=True)


def _logs_in(request: Request) -> bool:
    has_secret = meta.SECRETS in request.meta
    if request.method == "GET":
        return has_secret and is_login(request.url, request.body)
    names = request.meta[meta.SECRETS].values() if has_secret else ()
    return is_login(request.url, request.body) or any(map(is_password_name, names))


def _conceal_body(visit: Visit, body: bytes) -> None:
    assert visit.download.captured is not None
    received = visit.download.captured.received
    concealed = KNOWN.conceal(body, visit.request.meta.get(meta.SECRETS, {}))
    # A body that held no secret is archived as it came, compression included.
    if concealed != body:
        headers = rewritten(received.headers, len(concealed))
        visit.download.captured = replace(
            visit.download.captured, received=replace(received, headers=headers, body=concealed)
        )
        visit.download.archived_body = concealed
    elif not body and received.body and meta.SECRETS in visit.request.meta:
        # It could not be decompressed, and so not searched.
        visit.download.screened = False
