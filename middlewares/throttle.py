"""Tells the host's record what each request met. That record alone says when it is next due."""

import logging
import random
import time

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from crawler.base import meta
from crawler.base.outcomes import Outcome
from crawler.conf.config import config_of
from crawler.downloader.errors import ErrorKind
from crawler.frontier.download import Retry
from crawler.frontier.visit import Visit
from crawler.middlewares.base import Middleware
from crawler.rules.retries import http_date, retry_after
from crawler.rules.throttling.ip_backoff import IpBackoff
from crawler.rules.throttling.network_outage import FIRST_WAIT

logger = logging.getLogger(__name__)

_SOUNDS_LIKE_US = {ErrorKind.NO_ROUTE, ErrorKind.DNS_TEMPORARY, ErrorKind.LOCAL}
_NOT_REACHED = _SOUNDS_LIKE_US | {ErrorKind.DNS, ErrorKind.NO_CONNECTION, ErrorKind.PROXY}
_NOT_THE_HOSTS_FAULT = {ErrorKind.TOO_LARGE, ErrorKind.UNWANTED_TYPE}


class ThrottleMiddleware(Middleware):
    """Updates a host's delay and circuit breaker from each response or download error.

    It replaces AutoThrottle, and obeys Retry-After. The arithmetic is in `rules.throttling`, and
    the waiting is the scheduler's. It needs the verdict of `ChallengeMiddleware`, and comes before
    `RetryMiddleware` on a response's way.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._retry = config_of(crawler).retry

    def process_response(self, request: Request, response: Response) -> Response:
        visit, status, now = self.visit_of(request), response.status, time.time()
        if visit.download.wire is None:
            return response
        host, pace = visit.host, visit.host.record.pace
        self._reached(visit)
        broken = visit.download.error or visit.download.stand_in_ends is Outcome.FAILED
        good = (200 <= status < 300 or status == 304) and not (visit.download.challenged or broken)
        pace.answered(host.rules, request.meta.get("download_latency", 0.0), good=good)
        if not good:
            self._obey_retry_after(visit, response.headers, now)
        if status == 429:
            self._rate_limited(visit, now)
        if visit.download.challenged:
            host.breaker.challenged()
        # A page that fails again speaks of itself, and slows its host no further.
        first = not visit.queued.attempts
        if status == 429 or visit.download.challenged:
            if first or not pace.slowdown:
                pace.refused(host.rules)
        elif status >= 500 or status == 408 or broken:
            self._erred(visit, now)
        elif not 300 <= status < 400:
            host.breaker.answered()
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        visit, now = self.visit_of(request), time.time()
        if visit.download.error is None:
            return None
        host, fault = visit.host, visit.download.error.fault
        if fault is ErrorKind.LAPSED:
            return visit.again(Retry(now, None, charged=False))
        if (head := visit.download.wire.head if visit.download.wire else None) is not None:
            # The body failed, but what the head asked of us still holds.
            self._reached(visit)
            if head.status >= 300:
                self._obey_retry_after(visit, Headers(head.headers), now)
            if head.status == 429:
                self._rate_limited(visit, now)
                host.record.pace.refused(host.rules)
        elif self._is_our_outage(visit, fault, now):
            return visit.again(Retry(now, None, charged=False))
        elif fault in _NOT_REACHED and self.frontier.outage.in_doubt(host.id.name, now):
            host.record.pace.pause(now + FIRST_WAIT)
            return visit.again(Retry(now, None, charged=False))
        else:
            host.breaker.silent = True
        if fault in _NOT_REACHED:
            host.breaker.could_not_connect(self._retry)
            host.record.pace.pause(now + self._backoff(host.breaker.unreachable))
        elif fault not in _NOT_THE_HOSTS_FAULT:
            self._erred(visit, now)
        return None

    def _reached(self, visit: Visit) -> None:
        host, outage = visit.host, self.frontier.outage
        if outage.since is not None:
            logger.info("The network is back.")
        outage.answered(host.id.name)
        host.record.answered, host.breaker.silent, host.breaker.unreachable = True, False, 0

    def _is_our_outage(self, visit: Visit, fault: ErrorKind, now: float) -> bool:
        outage = self.frontier.outage
        if fault not in _NOT_REACHED:
            return outage.since is not None and visit.request.method in ("GET", "HEAD")
        plainly = fault in _SOUNDS_LIKE_US and visit.host.record.answered
        was_online = outage.since is None
        ours = outage.is_ours(visit.host.id.name, now, plainly_ours=plainly)
        if ours and was_online:
            logger.warning("Our own network seems to be down (%s): pausing.", visit.download.error)
        return ours

    def _obey_retry_after(self, visit: Visit, headers: Headers, now: float) -> None:
        values = [value.decode("latin-1") for value in headers.getlist("Retry-After")]
        date = (headers.get("Date") or b"").decode("latin-1")
        waits = [wait for value in values if (wait := retry_after(value, date, now))]
        if waits:
            visit.download.asked = max(waits)
            visit.host.record.pace.told_to_wait(
                now, visit.download.asked, random.random(), http_date(date)
            )

    def _rate_limited(self, visit: Visit, now: float) -> None:
        host = visit.host
        host.breaker.rate_limits += 1
        host.breaker.erred(self._retry, now)
        wait = visit.download.asked or self._backoff(host.breaker.rate_limits)
        host.record.pace.pause(now + wait)
        if host.record.address is not None and not visit.download.proxied:
            self.frontier.back_off_ip(IpBackoff(host.record.address, host.id.name, now, wait))

    def _erred(self, visit: Visit, now: float) -> None:
        host = visit.host
        host.breaker.erred(self._retry, now)
        if not visit.queued.attempts and not visit.request.meta.get(meta.GUESSED):
            host.record.pace.erred(host.rules)

    def _backoff(self, failures: int) -> float:
        return self._retry.backoff(min(failures, max(self._retry.times, 1)), random.random())
