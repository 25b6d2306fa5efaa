"""Whether a ticket may be sent at all, and whether it needs to be."""

import random
import time

from scrapy import Request

from crawler.base import meta
from crawler.base.outcomes import Cause, Outcome, Reason, Skip
from crawler.conf.config import Config, Replay
from crawler.frontier.host import Host, Source
from crawler.frontier.queue_entry import Ticket
from crawler.frontier.render_requests import request_renders
from crawler.frontier.robots_cache import IGNORED, Permits, stored_permission
from crawler.frontier.visit import Dismissed, Visit
from crawler.rules.robots.usage_signals import Usage, reservation
from crawler.rules.sitemaps.spot_checks import vouches
from crawler.store.runs.bans import Bans
from crawler.store.values.permission import Verdict

# One crash may be chance.
MAX_CRASHES = 2


class Clearance:
    def __init__(
        self,
        config: Config,
        permits: Permits,
        bans: Bans,
        *,
        max_pages: int | None,
        trusts_lastmod: bool,
        renders: bool,
    ) -> None:
        self._config = config
        self._permits = permits
        self._bans = bans
        self._max_pages = max_pages
        self._trusts_lastmod = trusts_lastmod
        self._renders = renders

    def capped(self, source: Source) -> bool:
        """Whether the source is at its `max_pages`, or was before its last page was settled."""
        return self._max_pages is not None and (source.fetched or 0) + 1 >= self._max_pages

    def at_cap(self, host: Host, ticket: Ticket) -> bool:
        if self._max_pages is None or ticket.page is None or ticket.fetched:
            return False
        return (host.source.fetched or 0) >= self._max_pages

    def visit(self, host: Host, ticket: Ticket, request: Request, now: float) -> Visit | None:
        """None if it has to wait for robots.txt or tdmrep.json."""
        dismissal = self._ban(host, request) or self._dismissal(host, ticket)
        visit = Visit(ticket, host, request, now, IGNORED, dismissal=dismissal)
        visit.renders = ticket.counted and request_renders(request, self._renders)
        if visit.dismissal is not None:
            return visit
        if self._config.replay is Replay.ONLY or self._tries_archive_first(ticket, request):
            visit.on_record = visit.replayed = True
            if self._config.purpose and visit.is_content:
                visit.dismissal = self._stored_refusal(visit)
            return visit
        is_robots_txt = visit.for_robots and meta.TDMREP not in request.meta
        exempt = is_robots_txt or request.meta.get("dont_obey_robotstxt")
        if self._config.robotstxt_obey and not exempt:
            if (permit := self._permits.of(host, request, now)) is None:
                return None
            visit.permission = permit.ask(request.url, self._config.bot_name)
            visit.dismissal = Dismissed(*permit.closed) if permit.closed else self._forbidden(visit)
        if self._config.purpose and visit.dismissal is None and visit.is_content:
            if (permit := self._permits.tdmrep_of(host, request, now)) is None:
                return None
            visit.permission = permit.add_reservation(visit.permission, request.url)
            visit.dismissal = self._refusal("tdmrep.json", reservation(visit.permission.reserved))
        visit.on_record = visit.dismissal is None and self._saved_by_lastmod(visit, now)
        return visit

    def _ban(self, host: Host, request: Request) -> Dismissed | None:
        """What the user has ruled out. Every request passes here before anything is asked for."""
        if domain := self._config.denied.covering(host.id.name):
            return Dismissed(Outcome.SKIPPED, Skip.DENIED.because(domain))
        if self._bans.cover(host.id.source, request.url):
            return Dismissed(Outcome.SKIPPED, Skip.FORGOTTEN)
        return None

    def _tries_archive_first(self, ticket: Ticket, request: Request) -> bool:
        if self._config.replay is not Replay.FIRST or meta.ROBOTS in request.meta:
            return False
        return ticket.trusts_archive and not ticket.attempts and not request.meta.get("dont_cache")

    def _dismissal(self, host: Host, ticket: Ticket) -> Dismissed | None:
        if self.at_cap(host, ticket):
            return Dismissed(Outcome.SKIPPED, Skip.MAX_PAGES)
        pick = ticket.request and ticket.request.meta.get(meta.PICK)
        if pick and pick.expires_at < time.time() and not (ticket.chain or ticket.fetched):
            return Dismissed(Outcome.SKIPPED, Skip.EXPIRED)
        if (page := ticket.page) is not None and page.crashes >= MAX_CRASHES:
            return Dismissed(Outcome.FAILED, f"the process died on reading it: {page.crash_cause}")
        if why := host.patience.ran_out:
            challenged = Reason(ticket.reason).kind is Cause.CHALLENGE
            outcome = Outcome.CHALLENGE if challenged else Outcome.FAILED
            return Dismissed(outcome, Cause.LEFT_ALONE.because(why))
        return None

    def _forbidden(self, visit: Visit) -> Dismissed | None:
        permission = visit.permission
        if permission.verdict == Verdict.DISALLOWED:
            return Dismissed(Outcome.DISALLOWED, f"robots.txt says {permission.rule}")
        return self._refusal("robots.txt", permission.usage) if visit.is_content else None

    def _stored_refusal(self, visit: Visit) -> Dismissed | None:
        """By the copies that we have, however old: a replay asks for nothing."""
        visit.permission = stored_permission(visit.host, visit.request.url, self._config.bot_name)
        return self._refusal("robots.txt", visit.permission.usage) or self._refusal(
            "tdmrep.json", reservation(visit.permission.reserved)
        )

    def _refusal(self, file: str, usage: Usage) -> Dismissed | None:
        if not usage.refuses(purpose := self._config.purpose):
            return None
        return Dismissed(Outcome.SKIPPED, Skip.USAGE.because(f"{file} refuses {purpose}"))

    def _saved_by_lastmod(self, visit: Visit, now: float) -> bool:
        ticket, known, host = visit.ticket, visit.known, visit.host
        if not self._trusts_lastmod or known is None or ticket.page is None or ticket.spot_check:
            return False
        # An old shell may name scripts that are gone, whatever the date of its text.
        if visit.renders:
            return False
        if not vouches(ticket.page.listed_lastmod, known.lastmod, known.checked_at, now):
            return False
        trusted = host.spot_checks.trusts(host.record.lastmod_lied_at, now, random.random())
        ticket.spot_check = not trusted
        return trusted
