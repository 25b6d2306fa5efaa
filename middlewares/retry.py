"""Tries again later, within the limits of attempts and of time."""

import random
import time
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object

from crawler import meta
from crawler.config import config_of
from crawler.frontier.visit import Dismissed, Retry, Visit, visit_of
from crawler.outcomes import CHALLENGED, Outcome
from crawler.transport.faults import Fault
from crawler.web.retry import IDEMPOTENT

# The most retries that these are worth. Some never heal, and a drip costs long each time.
_FEWER = {
    Fault.CERTIFICATE: 0,
    Fault.TOO_LARGE: 0,
    Fault.UNWANTED_TYPE: 0,
    Fault.DRIPPING: 1,
    Fault.MALFORMED: 1,
}


class RetryMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        config = config_of(crawler)
        self._rules, self._statuses = config.retry, config.retry_http_codes
        self._stats = crawler.stats
        listed = crawler.settings.getlist("RETRY_EXCEPTIONS")
        self._exceptions = tuple(load_object(kind) for kind in listed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        visit, status = visit_of(request), response.status
        if skipped := request.meta.get(meta.PEEK):
            raise Dismissed(Outcome.SKIPPED, skipped)
        if visit.challenged:
            return self._retry_or_end(visit, Outcome.CHALLENGE, CHALLENGED + visit.judgement.reason)
        if visit.trouble is not None:
            return self._retry_or_end(visit, Outcome.FAILED, visit.trouble.reason)
        # RFC 9309 section 2.3.1.4: until robots.txt is had, the site is closed.
        if status in self._statuses or (visit.for_robots and (status == 429 or status >= 500)):
            return self._retry(visit, f"HTTP {status}") or response
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        visit = visit_of(request)
        if visit.trouble is not None:
            return self._retry(visit, visit.trouble.reason)
        if isinstance(exception, self._exceptions):
            return self._retry(visit, f"{type(exception).__name__}: {exception}")
        return None

    def _retry_or_end(self, visit: Visit, outcome: Outcome, reason: str) -> Request:
        if (again := self._retry(visit, reason)) is None:
            raise Dismissed(outcome, reason)
        return again

    def _retry(self, visit: Visit, reason: str) -> Request | None:
        visit.final = False
        ticket, now = visit.ticket, time.time()
        if not visit.online or not _may_repeat(visit):
            return None
        very_long = visit.asked is not None and visit.asked > self._rules.max_elapsed
        if very_long and ticket.attempts < self._most(visit):
            # The run stops for this, and the URL waits for it to be resumed.
            return visit.again(Retry(now, reason))
        ticket.failing_since = ticket.failing_since or visit.began_at
        wait = visit.asked or self._rules.backoff(ticket.attempts + 1, random.random())
        # A wait that the host asks for at the first failure is within the limit, as seen above.
        too_late = now + wait - ticket.failing_since > self._rules.max_elapsed
        if ticket.attempts >= self._most(visit) or (
            too_late and (ticket.attempts or not visit.asked)
        ):
            self._stats.inc_value("retry/max_reached")
            return None
        self._stats.inc_value("retry/count")
        # A challenge may be the answer to a stale body that a 304 brought back.
        ticket.trusts_archive &= not visit.unchanged
        return visit.again(Retry(now + wait, reason))

    def _most(self, visit: Visit) -> int:
        own = visit.request.meta.get("max_retry_times")
        most = self._rules.times if own is None else int(own)
        if visit.request.meta.get(meta.GUESSED):
            most = min(most, 1)
        return min(most, _FEWER.get(visit.trouble.fault, most)) if visit.trouble else most


def _may_repeat(visit: Visit) -> bool:
    request = visit.request
    if request.meta.get("dont_retry"):
        return False
    never_sent = visit.trouble is not None and (visit.wire is None or visit.wire.sent_at is None)
    return bool(request.meta.get(meta.IDEMPOTENT, request.method in IDEMPOTENT or never_sent))
