"""Lets the archive stand in for the site: 304s, `lastmod`, `reparse` and HTTPCACHE_ENABLED."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from crawler.config import Replay, config_of
from crawler.extensions.run import lifecycle_of
from crawler.frontier.visit import Dismissed, Receipt, Retry, Visit, visit_of
from crawler.outcomes import Outcome, Skip
from crawler.store.archive import Archived
from crawler.store.outages import Outage
from crawler.store.shelves import Unreadable

_VALIDATORS = ("If-None-Match", "If-Modified-Since")
# RFC 9111 section 3.2: a 304 updates the stored headers, but for those that describe the body.
_OF_THE_BODY = (b"Content-Length", b"Content-Encoding", b"Content-Type", b"Transfer-Encoding")


class ReplayMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._config = config_of(crawler)
        self._run = lifecycle_of(crawler)
        self._never_cached = {
            int(s) for s in crawler.settings.getlist("HTTPCACHE_IGNORE_HTTP_CODES")
        }

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> Request | Response | None:
        visit = visit_of(request)
        if visit.replayed:
            return await self._replay(visit)
        if (known := visit.known) is None:
            return None
        if visit.on_record:
            archived = await self._read(known.record)
            if archived is None:
                return _ask_again_in_full(visit)
            visit.unchanged = True
            return _response(visit, replace(archived, checked_at=known.checked_at))
        # A spider that sends validators of its own wants to see the 304.
        if not any(name in request.headers for name in _VALIDATORS):
            for name, value in zip(_VALIDATORS, (known.etag, known.last_modified), strict=True):
                if value:
                    request.headers[name], visit.conditional = value, True
        return None

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        visit = visit_of(request)
        if not visit.conditional:
            return response
        # They were for this URL alone, and must not go on with a redirect.
        for name in _VALIDATORS:
            request.headers.pop(name, None)
        if response.status != 304 or visit.known is None or visit.captured is None:
            return response
        if (archived := await self._read(visit.known.record)) is None:
            return _ask_again_in_full(visit)
        visit.captured = replace(visit.captured, refers_to=(archived.record, archived.fetched_at))
        visit.unchanged = True
        stored = _response(visit, replace(archived, checked_at=visit.captured.at))
        stored.headers.update({n: v for n, v in response.headers.items() if n not in _OF_THE_BODY})
        return stored

    async def _read(self, record: str) -> Archived | None:
        try:
            return await self._from_archive(self._run.archive.read, record)
        except Unreadable:
            return None

    async def _from_archive(
        self, read: Callable[..., Archived | None], *where: Any
    ) -> Archived | None:
        try:
            return await self._run.in_store(read, *where)
        except Outage as outage:
            # It is no fault of the page's, which must stay pending.
            self._run.crash(outage)
            raise

    async def _replay(self, visit: Visit) -> Request | Response:
        request, source = visit.request, visit.host.id.source
        key = visit.archive_key
        before = self._config.reparse_before or math.inf
        page = visit.ticket.page.key if visit.ticket.page else b""
        try:
            archived = await self._from_archive(
                self._run.archive.latest, source, key, visit.variant, request.url, before, page
            )
        except Unreadable as error:
            if self._config.replay is Replay.FIRST:
                return _ask_again_in_full(visit)
            raise Dismissed(Outcome.FAILED, f"the archive is damaged: {error}") from None
        if self._config.replay is Replay.FIRST and not self._will_do(archived):
            return _ask_again_in_full(visit)
        # The redirects and sitemaps of other sources may lead to one that was asked for.
        chosen = self._config.reparse_sources
        leads_on = not visit.ticket.counted or (archived and 300 <= archived.received.status < 400)
        if chosen and source not in chosen and not leads_on:
            raise Dismissed(Outcome.SKIPPED, Skip.SCOPE.because("outside --source"))
        if archived is None:
            raise Dismissed(Outcome.SKIPPED, Skip.NOT_ARCHIVED)
        visit.permission = permission = archived.permission
        if archived.ended is not None and not permission.links:
            raise Dismissed(*archived.ended)
        if permission.withheld:
            # Only its status and its links are left.
            headers = [(b"Content-Type", b"text/html")]
            left = replace(archived.received, headers=headers, body=b"")
            archived = replace(archived, received=left)
        return _response(visit, archived)

    def _will_do(self, archived: Archived | None) -> bool:
        """By the rules of Scrapy's HTTP cache, except that a refusal is never replayed."""
        if archived is None or not archived.final or archived.ended or archived.permission.withheld:
            return False
        most_age = self._config.httpcache_expiration_secs or math.inf
        fresh = time.time() - archived.checked_at <= most_age
        return fresh and archived.received.status not in self._never_cached


def _ask_again_in_full(visit: Visit) -> Request:
    visit.ticket.trusts_archive = visit.final = False
    return visit.again(Retry(time.time(), None, charged=False))


def _response(visit: Visit, archived: Archived) -> Response:
    received, url = archived.received, visit.request.url.partition("#")[0]
    headers = Headers()
    for name, value in received.headers:
        # What was redacted is of no use, and must not replace a live cookie.
        if name.lower() not in (b"set-cookie", b"content-disposition"):
            headers.appendlist(name, value)
    visit.receipt = Receipt(
        archived.record, archived.fetched_at, archived.checked_at, archived.user_agent
    )
    kind = responsetypes.from_args(headers=headers, url=url, body=received.body)
    return kind(
        url, status=received.status, headers=headers, body=received.body, flags=["archived"]
    )
