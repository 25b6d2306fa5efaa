"""Tries again later, within the limits of attempts and of time."""

import random
import time

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import load_object
from scrapy.utils.response import response_status_message

from crawler.base import meta
from crawler.base.outcomes import Cause, Outcome, Skip
from crawler.conf.config import config_of
from crawler.conf.scrapy_components import RETRY, ComponentUse, choice_of
from crawler.downloader.errors import ErrorKind
from crawler.frontier.download import Retry
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.middlewares.base import Middleware
from crawler.rules.retries import IDEMPOTENT

# The most retries that these are worth. Some never heal, and a drip costs long each time.
_MAX_REPEATS_RETRIED = 20
_FEWER = {
    ErrorKind.CERTIFICATE: 0,
    ErrorKind.TOO_LARGE: 0,
    ErrorKind.UNWANTED_TYPE: 0,
    ErrorKind.DRIPPING: 1,
    ErrorKind.MALFORMED: 1,
}


class RetryMiddleware(Middleware):
    """Has the scheduler queue a request again after an error, a challenge or a stand-in.

    It replaces Scrapy's, and reads the RETRY_* settings. `rules.retries` gives the waits. It sees a
    response after `ThrottleMiddleware`, which has read any Retry-After. A retry waits in its host's
    queue, where it holds no slot and outlives a kill.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        config = config_of(crawler)
        self._rules, self._statuses = config.retry, config.retry_http_codes
        self._stats = crawler.stats
        self._is_replaced = choice_of(crawler.settings, RETRY) is not ComponentUse.AS_USUAL
        listed = crawler.settings.getlist("RETRY_EXCEPTIONS")
        self._exceptions = tuple(load_object(kind) for kind in listed)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        visit, status = self.visit_of(request), response.status
        if skipped := request.meta.get(meta.PEEK):
            raise RequestSkipped(Outcome.SKIPPED, skipped)
        if visit.download.challenged:
            return self._retry_or_end(
                visit, Outcome.CHALLENGE, Cause.CHALLENGE.because(visit.download.judgement.reason)
            )
        if (outcome := visit.download.stand_in_ends) is not None:
            return self._stand_in(visit, outcome)
        if visit.download.error is not None:
            return self._retry_or_end(visit, Outcome.FAILED, visit.download.error.reason)
        # RFC 9309 section 2.3.1.4: until robots.txt is had, the site is closed.
        if status in self._statuses or (visit.for_robots and (status == 429 or status >= 500)):
            return self._retry(visit, f"HTTP {status}") or response
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        visit = self.visit_of(request)
        if visit.download.error is not None:
            return self._retry(visit, visit.download.error.reason)
        if isinstance(exception, self._exceptions):
            return self._retry(visit, f"{type(exception).__name__}: {exception}")
        return None

    def _stand_in(self, visit: Visit, outcome: Outcome) -> Request:
        what = visit.download.judgement.reason
        reason = (Skip.STAND_IN if outcome is Outcome.SKIPPED else Cause.STAND_IN).because(what)
        visit.host.stand_ins.repeats += outcome is Outcome.SKIPPED
        in_vain = outcome is Outcome.SKIPPED and visit.host.stand_ins.repeats > _MAX_REPEATS_RETRIED
        if (outcome is Outcome.GONE or in_vain) and not visit.on_record:
            raise RequestSkipped(outcome, reason)
        return self._retry_or_end(visit, outcome, reason)

    def _retry_or_end(self, visit: Visit, outcome: Outcome, reason: str) -> Request:
        if (again := self._retry(visit, reason)) is None:
            raise RequestSkipped(outcome, reason)
        return again

    def _retry(self, visit: Visit, reason: str) -> Request | None:
        visit.download.final = False
        queued, now = visit.queued, time.time()
        if visit.on_record and not visit.replayed:
            # A sitemap's date has vouched for an answer that is no page.
            queued.trusts_archive = False
            return visit.again(Retry(now, None, charged=False))
        if not visit.online or not _may_repeat(visit):
            return None
        very_long = (
            visit.download.asked is not None and visit.download.asked > self._rules.max_elapsed
        )
        if very_long and queued.attempts < self._limit(visit):
            # The run stops for this, and the URL waits for it to be resumed.
            return visit.again(Retry(now, reason))
        queued.failing_since = queued.failing_since or visit.began_at
        wait = visit.download.asked or self._rules.backoff(queued.attempts + 1, random.random())
        # A wait that the host asks for at the first failure is within the limit, as seen above.
        too_late = now + wait - queued.failing_since > self._rules.max_elapsed
        if queued.attempts >= self._limit(visit) or (
            too_late and (queued.attempts or not visit.download.asked)
        ):
            self._stats.inc_value("retry/max_reached")
            return None
        self._stats.inc_value("retry/count")
        self._stats.inc_value(f"retry/reason_count/{_as_scrapy_counts(visit, reason)}")
        # A challenge may be the answer to a stale body that a 304 brought back.
        queued.trusts_archive &= not visit.download.unchanged
        return visit.again(Retry(now + wait, reason))

    def _limit(self, visit: Visit) -> int:
        own = visit.request.meta.get("max_retry_times")
        limit = self._rules.times if own is None else int(own)
        # The project's own middleware has seen the response first, and has given up.
        if self._is_replaced and not visit.for_terms:
            return 0
        unpromising = visit.is_doubted or visit.download.stand_in_ends is Outcome.SKIPPED
        if unpromising or visit.request.meta.get(meta.GUESSED):
            limit = min(limit, 1)
        return (
            min(limit, _FEWER.get(visit.download.error.fault, limit))
            if visit.download.error
            else limit
        )


def _as_scrapy_counts(visit: Visit, reason: str) -> str:
    if visit.download.error is not None:
        return str(visit.download.error.fault)
    status = reason.removeprefix("HTTP ")
    return response_status_message(status) if status.isdecimal() else reason.partition(":")[0]


def _may_repeat(visit: Visit) -> bool:
    request = visit.request
    if request.meta.get("dont_retry"):
        return False
    never_sent = visit.download.error is not None and (
        visit.download.wire is None or visit.download.wire.sent_at is None
    )
    return bool(request.meta.get(meta.IDEMPOTENT, request.method in IDEMPOTENT or never_sent))
