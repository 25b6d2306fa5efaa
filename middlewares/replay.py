"""Lets the archive stand in for the site: 304s, `lastmod`, `reparse` and HTTPCACHE_ENABLED."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from crawler.base import meta
from crawler.base.outcomes import Outcome, Skip
from crawler.base_spiders.walk import Walk
from crawler.conf.config import Replay, config_of
from crawler.downloader.http_exchange import response_class
from crawler.frontier.download import Receipt, Retry
from crawler.frontier.robots_cache import imported_permission
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.middlewares.base import Middleware
from crawler.rules.cache.requesters import Asking, Claim, Sessions
from crawler.run.lifecycle import lifecycle_of
from crawler.scrapy_internals.http import fields_of
from crawler.store.archive.audience import Audience
from crawler.store.archive.lookup import Archived, Wanted
from crawler.store.archive.readings import StoredReadings, readings_of
from crawler.store.archive.segments import Unreadable, warn_of_damage
from crawler.store.archive.warc import keeps_headers
from crawler.store.files.outages import StoreOutage
from crawler.store.runs.jobs import Mode
from crawler.store.values.entries import LastResponse
from crawler.store.values.permission import Permission, Verdict

_T = TypeVar("_T")

_VALIDATORS = ("If-None-Match", "If-Modified-Since")
# RFC 9111 section 3.2: a 304 updates the stored headers, but for those that describe the body.
_OF_THE_BODY = (b"Content-Length", b"Content-Encoding", b"Content-Type", b"Transfer-Encoding")
# Placeholders and the stand-ins of `secret()` go on after the word, and are restored or kept.
_GONE = re.compile(rb"REDACTED(?![-.])")


class ReplayMiddleware(Middleware):
    """Answers a request from the archive, or makes it conditional and fills in a 304.

    It lies beyond every middleware that adds cookies or credentials, so it sees who is asking, and
    uses an archived response only for the same requester (`crawler.rules.cache.requesters`). It
    reads RUN_MODE and the HTTPCACHE_* settings.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._config = config_of(crawler)
        self._run = lifecycle_of(crawler)
        self._sessions = Sessions()
        self._claims: WeakKeyDictionary[Visit, Claim] = WeakKeyDictionary()
        self._replayed_sessions: dict[tuple[str, object], frozenset[str]] = {}
        """By source and cookie jar, once its sign-in has been replayed."""
        self._posted: set[tuple[str, object]] = set()
        """Those whose sign-in was a POST. A later request no longer changes their session."""
        self._restore(self._run.session.keep("sign-ins", self._saved, self._restore))
        self._never_cached = {
            int(s) for s in crawler.settings.getlist("HTTPCACHE_IGNORE_HTTP_CODES")
        }

    async def process_request(self, request: Request) -> Request | Response | None:
        visit = self.visit_of(request)
        headers, jar = fields_of(request.headers), request.meta.get("cookiejar")
        secrets = request.meta.get(meta.SECRETS, ())
        asking = Asking(request.method, request.url, headers, request.body, jar, secrets)
        claim = self._claims[visit] = self._sessions.claim(asking, leaves=not visit.replayed)
        visit.download.requester = claim.requester
        if (earlier := visit.earlier_answer) and self._config.replay is not Replay.ONLY:
            return await self._again(visit, *earlier)
        if visit.replayed:
            return await self._replay(visit, claim)
        if (known := _known_to(visit, claim)) is None:
            return _ask_again_in_full(visit) if visit.on_record else None
        if visit.on_record:
            if (archived := await self._read(visit, known, claim)) is None:
                return _ask_again_in_full(visit)
            visit.download.unchanged = True
            return _response(visit, replace(archived, checked_at=known.checked_at))
        visit.download.last_response = known
        # A spider that sends validators of its own wants to see the 304.
        if not any(name in request.headers for name in _VALIDATORS):
            for name, value in zip(_VALIDATORS, (known.etag, known.last_modified), strict=True):
                if value:
                    request.headers[name], visit.download.conditional = value, True
        return None

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        visit = self.visit_of(request)
        if (claim := self._claims.get(visit)) is None or visit.download.captured is None:
            return response
        headers = fields_of(response.headers)
        if not visit.download.keeps_cookies:
            headers.pop(b"Set-Cookie", None)
        requester = self._sessions.answered(claim, response.status, headers)
        repeatable = requester.repeatable and keeps_headers(
            visit.download.captured.received.headers
        )
        visit.download.requester = replace(requester, repeatable=repeatable)
        if not visit.download.conditional:
            return response
        # They were for this URL alone, and must not go on with a redirect.
        for name in _VALIDATORS:
            request.headers.pop(name, None)
        if response.status != 304 or visit.known is None:
            return response
        if (archived := await self._read(visit, visit.known, claim)) is None:
            return _ask_again_in_full(visit)
        visit.download.captured = replace(
            visit.download.captured,
            received=replace(visit.download.captured.received, body=archived.received.body),
            refers_to=(archived.record, archived.fetched_at),
            payload_digest=archived.payload_digest,
        )
        visit.download.unchanged = True
        stored = _response(visit, replace(archived, checked_at=visit.download.captured.at))
        stored.headers.update({n: v for n, v in response.headers.items() if n not in _OF_THE_BODY})
        return stored

    def _saved(self) -> object:
        return self._sessions.state

    def _restore(self, saved: dict[str, dict[str, dict[str, str]]] | None) -> None:
        self._sessions.state = saved or {}

    async def _read(self, visit: Visit, known: LastResponse, claim: Claim) -> Archived | None:
        """None unless the archive can give the spider all that the site gave this requester.

        The page's readings are fetched in the same call, as they mostly lie beside its body.
        """
        run, page = self._run, visit.queued.page

        def read() -> tuple[Archived, StoredReadings | None]:
            archived = run.archive.read(known.record, visit.known_exchange)
            if not (page and self._config.reuse_readings):
                return archived, None
            return archived, readings_of(page, run.archive, self._config.folder, archived)

        try:
            archived, visit.download.stored_readings = await self._from_archive(read)
        except Unreadable:
            return None
        return archived if claim.matches(archived.requester) and _is_whole(archived) else None

    async def _from_archive(self, read: Callable[..., _T], *where: Any) -> _T:
        try:
            return await self._run.store.read(read, *where)
        except StoreOutage as outage:
            # It is no fault of the page's, which must stay pending.
            self._run.stopper.crash(outage)
            raise
        except Unreadable as error:
            if error.path:
                warn_of_damage(str(error))
            raise

    async def _latest(self, visit: Visit, claim: Claim) -> Archived | None:
        config, request, source = self._config, visit.request, visit.host.id.source
        session = (source, claim.asking.jar)
        audience = Audience(
            self._run.id,
            claim,
            online=self._is_a_cache(visit),
            sessions=self._replayed_sessions.get(session),
            looks_around=config.run_mode is Mode.PROBE and not config.job_arguments,
        )
        before = config.reparse_before or math.inf
        page = visit.queued.page.key if visit.queued.page else b""
        lookup = visit.lookup(offline=not audience.online)
        wanted = Wanted(
            source, visit.archive_key, visit.variant, request.url, before, page, audience, lookup
        )
        archived = await self._from_archive(self._run.archive.latest, wanted)
        # The archive has no cookies, so a replayed sign-in leads to the session that it led to.
        if archived and archived.own and not audience.online and session not in self._posted:
            if request.method not in ("GET", "HEAD"):
                self._posted.add(session)
            elif not self._signed_in_by_get(visit, archived):
                return archived
            sessions = await self._from_archive(self._run.archive.sessions_with, archived.record)
            self._replayed_sessions[session] = sessions
        return archived

    def _signed_in_by_get(self, visit: Visit, archived: Archived) -> bool:
        """Whether a credential, or a query of the user's choosing, had the site set a cookie."""
        page = visit.queued.page
        chosen = not isinstance(self.crawler.spider, Walk) or (page is not None and page.start)
        says_who = archived.requester.credentials or (chosen and "?" in visit.request.url)
        return bool(says_who) and not archived.requester.repeatable

    async def _again(
        self, visit: Visit, record: str, at: float, unchanged: bool
    ) -> Request | Response:
        """The run has had this answer to this very request, so it is the requester's own."""
        try:
            archived = await self._from_archive(self._run.archive.read, record)
        except Unreadable:
            return _ask_again_in_full(visit)
        visit.download.unchanged = unchanged
        return _as_it_ended(visit, replace(archived, checked_at=at))

    async def _replay(self, visit: Visit, claim: Claim) -> Request | Response:
        source = visit.host.id.source
        try:
            archived = await self._latest(visit, claim)
        except Unreadable as error:
            if self._is_a_cache(visit):
                return _ask_again_in_full(visit)
            raise RequestSkipped(Outcome.FAILED, f"the archive is damaged: {error}") from None
        if self._is_a_cache(visit):
            will_do = self._will_do(archived)
            self.crawler.stats.inc_value("httpcache/hit" if will_do else "httpcache/miss")
            if not will_do:
                return _ask_again_in_full(visit)
        # The redirects and sitemaps of other sources may lead to one that was asked for.
        chosen = self._config.reparse_sources
        leads_on = not visit.queued.counted or (archived and 300 <= archived.received.status < 400)
        if chosen and source not in chosen and not leads_on:
            raise RequestSkipped(Outcome.SKIPPED, Skip.SCOPE.because("outside --source"))
        if archived is None:
            raise RequestSkipped(Outcome.SKIPPED, Skip.NOT_ARCHIVED)
        if archived.imported:
            # The newer response may be another job's, or retention may have dropped it.
            confirmed_at = visit.queued.page and visit.queued.page.confirmed_at
            if (confirmed_at or 0) > archived.checked_at and not self._config.historic:
                older = Skip.NOT_ARCHIVED.because("the imported copy is older than its items")
                raise RequestSkipped(Outcome.SKIPPED, older)
            archived = replace(archived, permission=self._permission_for(visit, archived))
        return _as_it_ended(visit, archived)

    def _is_a_cache(self, visit: Visit) -> bool:
        """Whether the site is asked if the archive has no good answer."""
        return self._config.replay is Replay.FIRST and meta.FROM_ARCHIVE not in visit.request.meta

    def _permission_for(self, visit: Visit, archived: Archived) -> Permission:
        """An imported page is not used if its robots.txt of that day would have kept us out."""
        permission = imported_permission(archived, visit.request.url, self._config.robots_token)
        if permission.verdict is not Verdict.DISALLOWED:
            return permission
        if self._config.robotstxt_obey and not visit.request.meta.get("dont_obey_robotstxt"):
            visit.permission = permission
            raise RequestSkipped(Outcome.DISALLOWED, f"robots.txt says {permission.rule}")
        return replace(permission, verdict=Verdict.IGNORED)

    def _will_do(self, archived: Archived | None) -> bool:
        """By the rules of Scrapy's HTTP cache, except that a refusal is never replayed."""
        if archived is None or not archived.final or archived.ended or archived.permission.withheld:
            return False
        if not _is_whole(archived):
            return False
        max_age = self._config.httpcache_expiration_secs or math.inf
        fresh = time.time() - archived.checked_at <= max_age
        return fresh and archived.received.status not in self._never_cached


def _known_to(visit: Visit, claim: Claim) -> LastResponse | None:
    """The last good answer to the request, unless it is known to have been for someone else."""
    if (page := visit.queued.page) is None or visit.known is None:
        return None
    if page.known_for is None:
        return None if claim.requester.private else visit.known
    return visit.known if page.known_for.repeatable and claim.matches(page.known_for) else None


def _as_it_ended(visit: Visit, archived: Archived) -> Response:
    visit.permission = permission = archived.permission
    if archived.ended is not None and not permission.links:
        raise RequestSkipped(*archived.ended)
    if permission.withheld:
        # Only its status and its links are left.
        headers = [(b"Content-Type", b"text/html")]
        archived = replace(archived, received=replace(archived.received, headers=headers, body=b""))
    return _response(visit, archived)


def _is_whole(archived: Archived) -> bool:
    """Whether it has all the headers that a spider may need of the response."""
    kept = (value for name, value in archived.received.headers if name.lower() != b"set-cookie")
    return archived.requester.repeatable and not any(map(_GONE.search, kept))


def _ask_again_in_full(visit: Visit) -> Request:
    visit.queued.trusts_archive = visit.download.final = False
    return visit.again(Retry(time.time(), None, charged=False))


def _response(visit: Visit, archived: Archived) -> Response:
    received, url = archived.received, visit.request.url.partition("#")[0]
    headers = Headers()
    for name, value in received.headers:
        # What was redacted is of no use, and must not replace a live cookie.
        if name.lower() != b"set-cookie":
            headers.appendlist(name, value)
    visit.download.receipt = Receipt(
        archived.record,
        archived.fetched_at,
        archived.checked_at,
        archived.user_agent,
        archived.imported,
    )
    kind = response_class(headers, url, received.body)
    return kind(
        url, status=received.status, headers=headers, body=received.body, flags=["archived"]
    )
