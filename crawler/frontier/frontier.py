"""Follows each request from the spider to its host's queue, and each visit to the journal."""

import logging
import time
from collections.abc import Callable

from scrapy import Request, Spider
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler.base import meta
from crawler.base.outcomes import Outcome, Reason
from crawler.conf.config import Config
from crawler.frontier.active_hosts import Roster
from crawler.frontier.admission import Clearance
from crawler.frontier.commit_buffer import Buffer
from crawler.frontier.discovery import NOWHERE, LeadMaker
from crawler.frontier.dispatcher import Dispatcher
from crawler.frontier.download import Retry
from crawler.frontier.host import Host
from crawler.frontier.out_of_band import Errands
from crawler.frontier.parse_slots import Turns
from crawler.frontier.queue_entry import Ticket
from crawler.frontier.ready_queue import is_slow
from crawler.frontier.render_requests import spider_renders
from crawler.frontier.request_serializer import Freezer
from crawler.frontier.robots_cache import Permits
from crawler.frontier.trap_watch import TrapWatch
from crawler.frontier.visit import Visit, current_visit
from crawler.frontier.visit_outcome import entry_for, spot_check, try_patience
from crawler.rules.throttling.ip_backoff import Complaint, Neighbours
from crawler.rules.throttling.network_outage import Outage
from crawler.store.refill import Ask, Supply
from crawler.store.runs.bans import Bans
from crawler.store.runs.jobs import Mode
from crawler.store.values.entries import Batch, Entry, HostId, Item, Lead, RobotsCopy

logger = logging.getLogger(__name__)

_STRIKES_TO_MENTION = 3


class Frontier:
    """The reactor's side of the frontier. Nothing here waits on the store."""

    def __init__(
        self,
        config: Config,
        spider: Spider,
        bans: Bans,
        nudge: Callable[[], None],
        settled: Callable[[Visit, Entry], None],
        reading: Callable[[set[int], bool], None],
    ) -> None:
        """`nudge` has the engine ask for requests. The other two are told what happens."""
        self._mode = config.run_mode
        self._stops_early = config.stop_early
        self._historic = config.historic
        self._nudge, self._settled, self._note_reading = nudge, settled, reading
        self.buffer = Buffer()
        self.neighbours = Neighbours()
        self.outage = Outage()
        self.turns = Turns()
        self._freezer = Freezer(spider, in_memory=self._mode is Mode.PROBE)
        self.shared = self._freezer.shared
        self._leads = LeadMaker(self._freezer, bans)
        self.errands = Errands(self._queue_errand)
        self._permits = Permits(
            config.bot_name, config.download_timeout, self.fetch, self._keep, self._wake
        )
        self.roster = Roster(
            config.pace, self._permits.adopt, self._wake, config.lease_seconds, config.retry
        )
        self._clearance = Clearance(
            config,
            self._permits,
            bans,
            max_pages=getattr(spider, "pages_per_source", None),
            trusts_lastmod=getattr(spider, "trust_lastmod", False),
            renders=spider_renders(spider),
        )
        self._traps = TrapWatch(config, spider)
        self._dispatcher = Dispatcher(
            config,
            self._freezer,
            self._clearance,
            self.neighbours,
            self.outage,
            self._traps,
            self._unfit,
        )
        self.open: dict[Request, Visit] = {}
        self._left_mid_page = False
        self._counting: set[Visit] = set()
        self._reading: set[int] = set()
        self._ration = (0, 0.0)

    @property
    def mid_page(self) -> bool:
        """Whether a callback may have done things that no entry holds yet."""
        return bool(self._reading) or self._left_mid_page

    @property
    def next_time(self) -> float | None:
        """When a host that now waits should be looked at."""
        return self._dispatcher.next_time

    def ask(self, batch: Batch, now: float, *, closing: bool) -> Ask:
        return self.roster.ask(batch, now, self._dispatcher.backlog, closing=closing)

    @property
    def busy(self) -> bool:
        hosts = self.roster.hosts.values()
        return not self.buffer.empty or any(host.busy for host in hosts)

    def enqueue(self, request: Request) -> bool:
        listed = request.meta.pop(meta.START, False)
        parent = None if listed else current_visit()
        listed |= self._mode is Mode.PROBE and parent is None
        if (lead := self._leads.make(request, parent, listed=listed)) is None:
            return False
        if parent is not None and parent.ticket.page is not None:
            parent.result.leads.append(lead)
        else:
            self.buffer.batch.leads.append(lead)
            self.buffer.grew(1)
            self._hurry_for([lead])
        return lead.skipped is None

    def add_item(self, item: Item) -> None:
        """An item of the current page, or of none."""
        if (visit := current_visit()) is not None and visit.ticket.page is not None:
            visit.result.items.append(item)
        else:
            self.buffer.add(Entry(NOWHERE, items=[item]))

    def complain(self, complaint: Complaint) -> None:
        self.neighbours.add([complaint])
        self.buffer.batch.complaints.append(complaint)

    async def fetch(self, request: Request) -> Visit:
        return await self.errands.fetch(request)

    def ration(self, requests: int, seconds: float) -> None:
        """Hands out no more than these for this long, to leave the processor to other work."""
        self._ration = (requests, time.time() + seconds)

    def receive(self, supply: Supply, asked_at: float, least_success: float | None) -> None:
        """Takes the store's answer to a commit. `least_success` is None until start() has ended."""
        now = time.time()
        self.neighbours.add(supply.complaints)
        self.neighbours.expire(now)
        self.roster.receive(supply, asked_at, now)
        if least_success is not None:
            self.roster.weigh(supply, least_success)
        for lead in supply.known_leads:
            if lead.request is not None:
                self._freezer.forget(lead.request)
        self.buffer.taken()

    def next_request(self, *, errands_only: bool) -> Request | None:
        now = time.time()
        if now > self.roster.leases_good_until or self.errands.abandoned:
            return None
        left, until = self._ration
        if errands_only or self.buffer.full(now) or (left <= 0 and now < until):
            hosts = self.errands.hosts if self.errands.pressing else []
            served = (self._dispatcher.serve(host, now, errands_only=True) for host in hosts)
            visit = next(filter(None, served), None)
        else:
            visit = self._dispatcher.next_visit(now, slow_only=self.turns.crowded)
        if visit is None:
            return None
        self._ration = (left - 1, until)
        host, ticket = visit.host, visit.ticket
        if ticket.counted and not ticket.fetched and visit.dismissal is None:
            self._counting.add(visit)
            host.source.fetched = (host.source.fetched or 0) + 1
            host.source.undecided += 1
        self.open[visit.request] = visit
        self.roster.touch(host)
        if self.roster.is_hungry(host):
            self.buffer.hurry()
        return visit.request

    def visit_of(self, request: Request) -> Visit:
        """Of a request that `next_request` has handed out."""
        try:
            return self.open[request]
        except KeyError:
            raise IgnoreRequest(
                "this request did not pass the scheduler: use engine.crawl or engine.download_async"
            ) from None

    def reading(self, visit: Visit) -> None:
        """From here on, a page could be the death of the process."""
        if (page := visit.ticket.page) is None:
            return
        if page.strikes >= _STRIKES_TO_MENTION:
            logger.warning(
                "%d processes have died while reading %s. It is read again, since a kill from "
                "outside is no fault of a page's. To leave it out: mannerly forget --url URL",
                page.strikes,
                visit.request.url,
            )
        self._reading.add(page.id)
        self._note_reading(self._reading, page.strikes > 0)

    async def take_turn(self, visit: Visit, size: int = 0) -> None:
        """`size`, of its body, is needed only the first time."""
        if visit.turn is None:
            visit.turn = self.turns.new(size, pressing=is_slow(visit.host))
        await self.turns.take(visit.turn)

    def landed(self, visit: Visit, result: Request | Response | BaseException) -> bool:
        """Takes what the downloader gave. Says whether the engine is to go on with it."""
        host, ticket = visit.host, visit.ticket
        self._dispatcher.landed(visit)
        if visit.download.wire is not None and visit.download.wire.sent_at is not None:
            host.record.pace.sent(visit.download.wire.sent_at)
        host.dirty |= visit.online
        if isinstance(result, Response):
            visit.download.response = result
        elif isinstance(result, BaseException):
            visit.download.error = result
        elif visit.download.retry is None:
            self._follow(visit, result)
        if visit in self._counting:
            self._count(visit)
        return not (visit.abandoned or visit.download.retry or ticket.errand)

    def finished(self, visit: Visit) -> None:
        """The callback and all its items are done."""
        host, ticket = visit.host, visit.ticket
        if not visit.abandoned:
            self._commit(visit)
        if ticket.page is not None and ticket.page.id in self._reading:
            self._left_mid_page |= visit.abandoned
            self._reading.remove(ticket.page.id)
            self._note_reading(self._reading, False)
        if visit.turn is not None:
            self.turns.give_back(visit.turn)
        visit.done.set()
        del self.open[visit.request]
        self._dispatcher.finished(visit)
        self.roster.touch(host)
        if ticket.errand is not None:
            self.errands.finished(visit, ticket.errand)
        visit.download.release()
        if not self.open and not self._any_tickets():
            self.buffer.hurry()

    def abandon(self) -> None:
        """Gives up what is still being downloaded or awaited. Those pages stay pending."""
        self.errands.abandon()
        for visit in self.open.values():
            if visit.download.task is not None and not visit.download.task.done():
                visit.abandoned = True
                visit.download.task.cancel()

    def _any_tickets(self) -> bool:
        return any(host.held for host in self.roster.hosts.values())

    def _wake(self, host: Host) -> None:
        self._dispatcher.wake(host)
        self._nudge()

    def _keep(self, copy: RobotsCopy) -> None:
        self.buffer.batch.robots.append(copy)
        self.buffer.grew()
        if (host := self.roster.hosts.get(copy.host)) and host.crawl_delay:
            self.buffer.hurry()

    def _queue_errand(self, id: HostId, ticket: Ticket) -> Host:
        host = self.roster.host(id)
        host.tickets.put(ticket)
        if not host.arrived:
            self.buffer.hurry()
        self._wake(host)
        return host

    def _follow(self, visit: Visit, request: Request) -> None:
        """A middleware gave a request in place of a response."""
        old = visit.request
        same = (request.method, request.url, request.body) == (old.method, old.url, old.body)
        if same and request.meta.get("redirect_times") == old.meta.get("redirect_times"):
            # The retry of a middleware that is not ours, which keeps its own count.
            visit.ticket.request = request
            visit.download.retry = Retry(
                time.time(), "a middleware asked for it again", charged=False
            )
        else:
            visit.download.follow_up = request

    def _count(self, visit: Visit) -> None:
        source = visit.host.source
        source.undecided -= 1
        if visit.download.follow_up is None:
            visit.ticket.fetched = True
        else:
            source.fetched = (source.fetched or 0) - 1
        if self._clearance.capped(source):
            for host in source.hosts:
                self._dispatcher.wake(host)

    def _commit(self, visit: Visit) -> None:
        host, ticket, retry = visit.host, visit.ticket, visit.download.retry
        host.tickets.prefer_fresh = retry is not None and ticket.attempts > 0
        if retry is not None:
            ticket.attempts += retry.charged
            ticket.not_before, ticket.reason = retry.not_before, retry.reason or ticket.reason
            host.tickets.put(ticket)
        entry = entry_for(visit, has_baseline=not self._historic and self._mode is not Mode.PROBE)
        entry.fetched = visit in self._counting and ticket.fetched
        self._counting.discard(visit)
        spot_check(visit, entry, time.time())
        self._traps.settle(visit, entry)
        if self._stops_early and try_patience(visit, entry):
            self.buffer.hurry()
        if retry is None:
            self._release(host, ticket)
            host.stale |= (
                ticket.page is not None
                and visit.for_sitemap
                and bool(entry.leads or entry.listings)
            )
        entry.suspect = suspect = ticket.page is not None and ticket.page.strikes > 0
        self.buffer.add(entry)
        if (
            retry
            or visit.download.asked
            or suspect
            or host.stale
            or host.source.yielding
            or entry.bears_out
        ):
            self.buffer.hurry()
        self._hurry_for(entry.leads)
        # Nothing can be said of a page that has yet to be drawn.
        if retry is None or ticket.shell is None:
            self._settled(visit, entry)

    def _hurry_for(self, leads: list[Lead]) -> None:
        """Commits early if a host would otherwise stand idle for want of these."""
        for id in {lead.host for lead in leads if lead.skipped is None}:
            host = self.roster.hosts.get(id)
            if host is None or host.tickets.fresh <= 2 * host.base_rules.concurrency:
                self.buffer.hurry()
                return

    def _release(self, host: Host, ticket: Ticket) -> None:
        if ticket.page is not None:
            host.held.discard(ticket.page.id)
            self._freezer.forget(ticket.page.request)

    def _unfit(self, host: Host, ticket: Ticket, reason: str) -> None:
        assert ticket.page is not None
        host.held.discard(ticket.page.id)
        self.buffer.add(
            Entry(host.id, ticket.page.id, ticket.page.url_key, Outcome.FAILED, Reason(reason))
        )
        self.buffer.hurry()
