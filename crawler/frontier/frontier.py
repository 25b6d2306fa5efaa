"""Follows each request from the spider to its host's queue, and each visit to the commit."""

import logging
import time
from collections.abc import Callable

from scrapy import Request, Spider
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler.base import meta
from crawler.base.outcomes import Outcome, Reason
from crawler.base.user_folder import can_be_repaired
from crawler.conf.config import Config
from crawler.frontier import sample_watch
from crawler.frontier.active_hosts import ActiveHosts
from crawler.frontier.commit_buffer import CommitBuffer
from crawler.frontier.dispatcher import Dispatcher
from crawler.frontier.download import Retry
from crawler.frontier.dupefilter import NOWHERE, Discovery, serialize
from crawler.frontier.host import Host
from crawler.frontier.host_feedback import count_refusal, feed_breaker, spot_check
from crawler.frontier.license_cache import LicenseCache
from crawler.frontier.out_of_band import OutOfBandRequests
from crawler.frontier.parse_slots import ParseSlots
from crawler.frontier.queue_entry import QueueEntry
from crawler.frontier.ready_queue import is_slow
from crawler.frontier.render_requests import spider_renders
from crawler.frontier.request_serializer import RequestSerializer
from crawler.frontier.robots_and_limits import Admission
from crawler.frontier.robots_cache import RobotsCache
from crawler.frontier.trap_watch import TrapWatch
from crawler.frontier.visit import Visit, current_visit
from crawler.frontier.visit_outcome import entry_for, keep_readings
from crawler.rules.throttling.ip_backoff import IpBackoff, IpBackoffs
from crawler.rules.throttling.network_outage import OutageDetector
from crawler.store.refill import Refill, RefillRequest
from crawler.store.runs.bans import Bans
from crawler.store.runs.jobs import Mode
from crawler.store.values.entries import (
    Batch,
    CommitEntry,
    DiscoveredRequest,
    HostId,
    Item,
    RobotsCopy,
)

logger = logging.getLogger(__name__)

_CRASHES_TO_MENTION = 3


class Frontier:
    """The in-memory side of the crawl's queue, which joins the other parts of this package.

    The scheduler puts requests in with `enqueue` and takes them out with `next_request`.
    `EngineHooks` reports each download and each finished callback, and `CommitLoop` stores the
    finished pages and refills the queues. It runs on Scrapy's event loop, and never waits on a
    commit.
    """

    def __init__(
        self,
        config: Config,
        spider: Spider,
        bans: Bans,
        run_began_at: float,
        nudge: Callable[[], None],
        settled: Callable[[Visit, CommitEntry], None],
        reading: Callable[[set[int], bool], None],
    ) -> None:
        """`nudge` has the engine ask for requests. The other two are told what happens."""
        self._mode = config.run_mode
        self._stops_early, self._may_be_repaired = config.stop_early, can_be_repaired(spider)
        self._historic = config.historic
        self._nudge, self._settled, self._note_reading = nudge, settled, reading
        self.buffer = CommitBuffer()
        self.ip_backoffs = IpBackoffs()
        self.outage = OutageDetector()
        self.parse_slots = ParseSlots()
        self._serializer = RequestSerializer(spider, in_memory=self._mode is Mode.PROBE)
        self.shared = self._serializer.shared
        self._discovery = Discovery(self._serializer, bans, spider)
        self.out_of_band = OutOfBandRequests(self._queue_out_of_band)
        self._robots = RobotsCache(
            config.robots_token, config.download_timeout, self.fetch, self._keep, self._wake
        )
        self.licenses = LicenseCache(config, run_began_at, self.fetch, self._wake)
        self.active = ActiveHosts(
            config.pace, self._robots.adopt, self._wake, config.lease_seconds, config.retry
        )
        self._admission = Admission(
            config,
            self._robots,
            self.licenses,
            bans,
            max_pages=getattr(spider, "pages_per_source", None),
            trusts_lastmod=getattr(spider, "trust_lastmod", False),
            renders=spider_renders(spider),
        )
        self._traps = TrapWatch(config, spider)
        self._dispatcher = Dispatcher(
            config,
            self._serializer,
            self._admission,
            self.ip_backoffs,
            self.outage,
            self._traps,
            self._unfit,
        )
        self.slot_lent = self._dispatcher.slot_lent
        self.progress = 0
        """It grows whenever a download or a callback gets on."""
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

    def ask(self, batch: Batch, now: float, *, closing: bool) -> RefillRequest:
        serialize(batch.discovered)
        return self.active.ask(batch, now, self._dispatcher.backlog, closing=closing)

    @property
    def busy(self) -> bool:
        hosts = self.active.hosts.values()
        return not self.buffer.empty or any(host.busy for host in hosts)

    def enqueue(self, request: Request) -> bool:
        listed = request.meta.pop(meta.START, False)
        parent = None if listed else current_visit()
        listed |= self._mode is Mode.PROBE and parent is None
        if (candidate := self._discovery.make(request, parent, listed=listed)) is None:
            return False
        if parent is not None and parent.queued.page is not None:
            parent.result.discovered.append(candidate)
        else:
            self.buffer.batch.discovered.append(candidate)
            self.buffer.grew(1)
            self._hurry_for([candidate])
        return candidate.skipped is None

    def add_item(self, item: Item) -> None:
        """An item of the current page, or of none."""
        if (visit := current_visit()) is not None and visit.queued.page is not None:
            visit.result.items.append(item)
        else:
            self.buffer.add(CommitEntry(NOWHERE, items=[item]))

    def back_off_ip(self, backoff: IpBackoff) -> None:
        self.ip_backoffs.add([backoff])
        self.buffer.batch.ip_backoffs.append(backoff)

    async def fetch(self, request: Request) -> Visit:
        return await self.out_of_band.fetch(request)

    async def fetch_for_download(self, waiting: Visit, request: Request) -> Visit:
        """For a downloader middleware, whose own request holds a slot that this one may need."""
        # It cannot wait for a robots.txt that waits for it.
        if waiting.for_robots:
            request.meta["dont_obey_robotstxt"] = True
        async with self.slot_lent(waiting):
            return await self.fetch(request)

    def ration(self, requests: int, seconds: float) -> None:
        """Hands out no more than these for this long, to leave the processor to other work."""
        self._ration = (requests, time.time() + seconds)

    def receive(self, refill: Refill, asked_at: float, min_success: float | None) -> None:
        """Takes the store's answer to a commit. `min_success` is None until start() has ended."""
        now = time.time()
        self.ip_backoffs.add(refill.ip_backoffs)
        self.ip_backoffs.expire(now)
        self.active.receive(refill, asked_at, now)
        if min_success is not None:
            self.active.weigh(refill, min_success)
        for candidate in refill.already_known:
            if candidate.request is not None:
                self._serializer.forget(candidate.request)
        self.buffer.taken()

    def next_request(self, *, out_of_band_only: bool) -> Request | None:
        now = time.time()
        if now > self.active.leases_good_until or self.out_of_band.abandoned:
            return None
        left, until = self._ration
        if out_of_band_only or self.buffer.full(now) or (left <= 0 and now < until):
            hosts = self.out_of_band.hosts if self.out_of_band.pressing else []
            served = (self._dispatcher.serve(host, now, out_of_band_only=True) for host in hosts)
            visit = next(filter(None, served), None)
        else:
            visit = self._dispatcher.next_visit(now, slow_only=self.parse_slots.crowded)
        if visit is None:
            return None
        self._ration = (left - 1, until)
        host, queued = visit.host, visit.queued
        if queued.counted and not queued.fetched and visit.skip_error is None:
            self._counting.add(visit)
            host.source.fetched = (host.source.fetched or 0) + 1
            host.source.undecided += 1
        self.open[visit.request] = visit
        self.active.touch(host)
        if self.active.is_hungry(host):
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
        if (page := visit.queued.page) is None:
            return
        if page.crash_count >= _CRASHES_TO_MENTION:
            logger.warning(
                "%d processes have died while reading %s. It is read again, since a kill from "
                "outside is no fault of a page's. To leave it out: mannerly forget --url URL",
                page.crash_count,
                visit.request.url,
            )
        self._reading.add(page.id)
        self._note_reading(self._reading, page.crash_count > 0)

    async def take_parse_slot(self, visit: Visit, size: int = 0) -> None:
        """`size`, of its body, is needed only the first time."""
        self.progress += 1
        if visit.parse_slot is None:
            visit.parse_slot = self.parse_slots.new(size, pressing=is_slow(visit.host))
        await self.parse_slots.take(visit.parse_slot)

    def landed(self, visit: Visit, result: Request | Response | BaseException) -> bool:
        """Takes what the downloader gave. Says whether the engine is to go on with it."""
        host, queued = visit.host, visit.queued
        self.progress += 1
        self._dispatcher.landed(visit)
        if visit.download.wire is not None and visit.download.wire.sent_at is not None:
            host.record.pace.sent(visit.download.wire.sent_at)
        host.dirty |= visit.online
        if isinstance(result, Response):
            visit.download.response = result
        elif isinstance(result, BaseException):
            visit.download.exception = result
        elif visit.download.retry is None:
            self._follow(visit, result)
        if visit in self._counting:
            self._count(visit)
        return not (visit.abandoned or visit.download.retry or queued.out_of_band)

    def finished(self, visit: Visit) -> None:
        """The callback and all its items are done."""
        host, queued = visit.host, visit.queued
        if not visit.abandoned:
            self._commit(visit)
        if queued.page is not None and queued.page.id in self._reading:
            self._left_mid_page |= visit.abandoned
            self._reading.remove(queued.page.id)
            self._note_reading(self._reading, False)
        if visit.parse_slot is not None:
            self.parse_slots.give_back(visit.parse_slot)
        visit.done.set()
        del self.open[visit.request]
        self._dispatcher.finished(visit)
        self.active.touch(host)
        if queued.out_of_band is not None:
            self.out_of_band.finished(visit, queued.out_of_band)
        visit.release()
        if not self.open and not self._any_queued():
            self.buffer.hurry()

    def abandon(self) -> None:
        """Gives up what is still being downloaded or awaited. Those pages stay pending."""
        self.out_of_band.abandon()
        for visit in self.open.values():
            if visit.download.task is not None and not visit.download.task.done():
                visit.abandoned = True
                visit.download.task.cancel()

    def _any_queued(self) -> bool:
        return any(host.held for host in self.active.hosts.values())

    def _wake(self, host: Host) -> None:
        self._dispatcher.wake(host)
        self._nudge()

    def _keep(self, copy: RobotsCopy) -> None:
        self.buffer.batch.robots.append(copy)
        self.buffer.grew()
        if (host := self.active.hosts.get(copy.host)) and host.crawl_delay:
            self.buffer.hurry()

    def _queue_out_of_band(self, id: HostId, queued: QueueEntry) -> Host:
        host = self.active.host(id)
        host.queue.put(queued)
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
            visit.queued.request, visit.download.final = request, False
            visit.download.retry = Retry(
                time.time(), "a middleware asked for it again", charged=False
            )
        else:
            visit.download.follow_up = request

    def _count(self, visit: Visit) -> None:
        source = visit.host.source
        source.undecided -= 1
        if visit.download.follow_up is None:
            visit.queued.fetched = True
        else:
            source.fetched = (source.fetched or 0) - 1
        if self._admission.capped(source):
            for host in source.hosts:
                self._dispatcher.wake(host)

    def _commit(self, visit: Visit) -> None:
        host, queued, retry = visit.host, visit.queued, visit.download.retry
        host.queue.prefer_fresh = retry is not None and queued.attempts > 0
        if retry is not None:
            queued.attempts += retry.charged
            queued.not_before, queued.reason = retry.not_before, retry.reason or queued.reason
            host.queue.put(queued)
        serialize(visit.result.discovered)
        entry = entry_for(visit, has_baseline=not self._historic and self._mode is not Mode.PROBE)
        entry.fetched = visit in self._counting and queued.fetched
        self._counting.discard(visit)
        spot_check(visit, entry, time.time())
        sample_watch.settle(visit, entry)
        self._traps.settle(visit, entry)
        keep_readings(visit, entry)
        if self._stops_early:
            count_refusal(visit)
        if self._stops_early and feed_breaker(visit, entry, may_be_repaired=self._may_be_repaired):
            self.buffer.hurry()
        if retry is None:
            self._release(host, queued)
            host.stale |= (
                queued.page is not None
                and visit.for_sitemap
                and bool(entry.discovered or entry.listings)
            )
        entry.suspect = suspect = queued.page is not None and queued.page.crash_count > 0
        self.buffer.add(entry)
        if (
            retry
            or visit.download.asked
            or suspect
            or host.stale
            or host.source.yielding
            or entry.confirms
        ):
            self.buffer.hurry()
        self._hurry_for(entry.discovered)
        # Nothing can be said of a page that has yet to be rendered.
        if retry is None or queued.shell is None:
            self._settled(visit, entry)

    def _hurry_for(self, discovered: list[DiscoveredRequest]) -> None:
        """Commits early if a host would otherwise stand idle for want of these."""
        for id in {candidate.host for candidate in discovered if candidate.skipped is None}:
            host = self.active.hosts.get(id)
            if host is None or host.queue.fresh <= 2 * host.base_rules.concurrency:
                self.buffer.hurry()
                return

    def _release(self, host: Host, queued: QueueEntry) -> None:
        if queued.page is not None:
            host.held.discard(queued.page.id)
            self._serializer.forget(queued.page.request)

    def _unfit(self, host: Host, queued: QueueEntry, reason: str) -> None:
        assert queued.page is not None
        host.held.discard(queued.page.id)
        self.buffer.add(
            CommitEntry(
                host.id, queued.page.id, queued.page.url_key, Outcome.FAILED, Reason(reason)
            )
        )
        self.buffer.hurry()
