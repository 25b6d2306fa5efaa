"""Hands out a request only when its host is due, so that no request waits in a download slot."""

import asyncio
import heapq
import itertools
import random
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from crawler.conf.config import Config
from crawler.frontier import sample_watch
from crawler.frontier.host import Host
from crawler.frontier.named_slots import NamedSlots
from crawler.frontier.queue_entry import QueueEntry
from crawler.frontier.ready_queue import ReadyQueue
from crawler.frontier.request_serializer import RequestSerializer, copy_of
from crawler.frontier.robots_and_limits import Admission
from crawler.frontier.robots_cache import IGNORED, Postponed
from crawler.frontier.trap_watch import TrapWatch
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.rules.throttling.ip_backoff import IpBackoffs
from crawler.rules.throttling.network_outage import OutageDetector
from crawler.store.values.tagged_json import Unstorable

_POLL = 0.01
# Hosts whose last request got no answer may hold this share of the download slots.
_SHARE_OF_THE_SILENT = 0.5
# Pages in the browser at once. They wait for their host's turns, so one host may not have them all.
_MAX_RENDERING, _MAX_RENDERING_PER_HOST = 4, 2


class Dispatcher:
    """Picks the next request: from a host whose delay has passed, and if `Admission` agrees.

    It makes the `Visit`. Reads CONCURRENT_REQUESTS and RETRY_MAX_ELAPSED. The delays come from each
    host's `Pace`.
    """

    def __init__(
        self,
        config: Config,
        serializer: RequestSerializer,
        admission: Admission,
        ip_backoffs: IpBackoffs,
        outage: OutageDetector,
        traps: TrapWatch,
        unfit: Callable[[Host, QueueEntry, str], None],
    ) -> None:
        self._serializer, self._admission, self._unfit = serializer, admission, unfit
        self._neighbours, self._outage, self._traps = ip_backoffs, outage, traps
        self._max_wait = config.retry_max_elapsed
        self._max_silent = config.concurrent_requests * _SHARE_OF_THE_SILENT or float("inf")
        self._named_slots = NamedSlots(config)
        self._ready = ReadyQueue()
        self._timers: list[tuple[float, int, Host]] = []
        self._order = itertools.count()
        self._pages_open = 0
        self._alone: Visit | None = None
        """A page that may have crashed an earlier process. No other is open beside it."""
        self._making_room = False
        self._stalled: OrderedDict[Host, None] = OrderedDict()
        self._silent: set[Visit] = set()
        """Downloads from hosts that did not answer last time, which get only some of the slots."""
        self._silent_waiting: OrderedDict[Host, None] = OrderedDict()
        self._in_browser: set[Visit] = set()
        self._browser_waiting: dict[Host, bool] = {}
        """With whether the host's page is fetched already."""
        self._probes: dict[Host, Visit] = {}
        """Pages that test whether a part that answered 402 or 451 is still closed."""

    @property
    def next_time(self) -> float | None:
        return self._timers[0][0] if self._timers else None

    @property
    def backlog(self) -> int:
        return len(self._ready)

    def wake(self, host: Host) -> None:
        """Something has changed that may let the host go."""
        self._ready.join(host)

    def next_visit(self, now: float, *, slow_only: bool) -> Visit | None:
        while self._timers and self._timers[0][0] <= now:
            at, _, sleeper = heapq.heappop(self._timers)
            if sleeper.wake_at == at:
                sleeper.wake_at = None
                self.wake(sleeper)
        while (host := self._ready.next(slow_only=slow_only)) is not None:
            if (visit := self.serve(host, now)) is not None:
                self.wake(host)
                return visit
        return None

    def serve(self, host: Host, now: float, *, out_of_band_only: bool = False) -> Visit | None:
        if (
            not host.arrived
            or host.source.yielding
            or host.downloading >= host.base_rules.concurrency
        ):
            return None
        if host.postponed_until is not None:
            skip_out_of_band(host, Postponed(host.postponed_until), now)
            return None
        if self._alone is not None or self._making_room:
            self._stalled[host] = None
            out_of_band_only = True
        # What a sitemap says may save the requests that are next in line.
        out_of_band_only |= bool(host.open_sitemaps or host.stale or host.reloading or host.lent)
        if host.breaker.ran_out:
            host.queue.stop_waiting()
        while (queued := host.queue.take(now, out_of_band_only=out_of_band_only)) is not None:
            if (visit := self._clear(host, queued, now)) is None:
                continue
            awaits_sample = sample_watch.consider(visit)
            case = self._traps.consider(visit)
            if awaits_sample or (case is not None and case.waits) or self._must_wait(visit, now):
                host.queue.put(queued)
                return None
            if case is not None:
                self._traps.opened(visit, case)
            return self._open(visit, now)
        if (at := host.queue.next_time(out_of_band_only=out_of_band_only)) is not None:
            self._sleep(host, at, now)
        return None

    @asynccontextmanager
    async def slot_lent(self, visit: Visit) -> AsyncIterator[None]:
        """While a download waits for an out-of-band request, which may need the same host.

        If it has yet to be sent, it then waits for the host's pace once more.
        """
        host, visit.lends_slot = visit.host, visit.lends_slot + 1
        if visit.lends_slot == 1 and visit.online:
            host.downloading, host.lent = host.downloading - 1, host.lent + 1
            # It may have left well after it was handed out, and the next gap counts from then.
            if (wire := visit.download.wire) is not None and wire.sent_at is not None:
                host.record.pace.sent(wire.sent_at)
            self.wake(host)
        try:
            yield
            if visit.lends_slot == 1 and visit.online and visit.download.wire is None:
                await self._turn_of(host)
        finally:
            visit.lends_slot -= 1
            if visit.lends_slot == 0 and visit.online:
                host.downloading, host.lent = host.downloading + 1, host.lent - 1
                self.wake(host)

    async def _turn_of(self, host: Host) -> None:
        pace = host.record.pace
        while (
            wait := pace.due(host.rules) - time.time()
        ) > 0 or host.downloading >= host.base_rules.concurrency:
            await asyncio.sleep(max(wait, _POLL))
        pace.sent(time.time())

    def landed(self, visit: Visit) -> None:
        """The visit has left the downloader."""
        host = visit.host
        visit.has_landed = True
        host.downloading -= visit.online
        self.wake(host)
        if visit in self._silent:
            self._silent.remove(visit)
            for other in self._silent_waiting:
                self.wake(other)
            self._silent_waiting.clear()
        if visit in self._in_browser:
            self._in_browser.remove(visit)
            waiting, self._browser_waiting = self._browser_waiting, {}
            # Those that hold a response go first, so that responses do not pile up.
            for other in sorted(waiting, key=lambda other: not waiting[other]):
                self.wake(other)

    def finished(self, visit: Visit) -> None:
        host = visit.host
        host.open -= 1
        self._traps.finished(visit)
        if self._probes.get(host) is visit:
            del self._probes[host]
        self.wake(host)
        if visit.queued.page is None:
            return
        host.open_sitemaps -= visit.for_sitemap
        host.open_samples -= visit.queued.is_sample
        self._pages_open -= 1
        if not self._pages_open and (self._alone or self._making_room):
            self._alone, self._making_room = None, False
            self._ready.put_first(list(self._stalled))
            self._stalled.clear()

    def _clear(self, host: Host, queued: QueueEntry, now: float) -> Visit | None:
        if queued.out_of_band is not None and queued.out_of_band.done.cancelled():
            return None
        if queued.request is None and queued.page is not None:
            try:
                queued.request, queued.chain = self._serializer.deserialize(queued.page.request)
            except Unstorable as error:
                self._unfit(host, queued, f"its stored request no longer fits the spider: {error}")
                return None
        assert queued.request is not None
        visit = self._admission.visit(host, queued, queued.request, now)
        if visit is None:
            host.queue.park(queued)
        return visit

    def _must_wait(self, visit: Visit, now: float) -> bool:
        host, queued = visit.host, visit.queued
        if host.source.undecided and self._admission.at_cap(host, queued):
            return True
        if host in self._probes and _is_in_closed_part(visit):
            return True
        if visit.renders and (visit.online or visit.in_browser) and self._browser_is_full(host):
            self._browser_waiting[host] = visit.in_browser
            return True
        if visit.online and self._host_must_wait(host, now):
            return True
        if visit.online and (due := self._named_slots.due(visit, now)) > now:
            self._sleep(host, due, now)
            return True
        # A page that was being read when a process died is read alone, to see if it was the cause.
        if (
            visit.skip_error is None
            and queued.page
            and queued.page.crash_count
            and self._pages_open
        ):
            self._making_room = True
            self._stalled[host] = None
            self._stalled.move_to_end(host, last=False)
            return True
        return False

    def _browser_is_full(self, host: Host) -> bool:
        own = sum(visit.host is host for visit in self._in_browser)
        return len(self._in_browser) >= _MAX_RENDERING or own >= _MAX_RENDERING_PER_HOST

    def _host_must_wait(self, host: Host, now: float) -> bool:
        pace, address = host.record.pace, host.record.address
        host.dirty |= pace.rewind(now)
        shared_pause = self._neighbours.paused_until(address)
        asked = max(pace.asked_until, pace.sent_at + host.crawl_delay, shared_pause)
        if asked - now > self._max_wait:
            # The next look at it skips its out-of-band requests, with the one that is being put
            # back.
            host.postponed_until = asked
            self.wake(host)
            return True
        crowded = self._neighbours.crowded(address, host.id.name, now)
        due = max(pace.due(host.rules, crowded=crowded), shared_pause, self._outage.paused_until)
        if due > now:
            self._sleep(host, due, now)
            return True
        if host.breaker.silent and len(self._silent) >= self._max_silent:
            self._silent_waiting[host] = None
            return True
        return False

    def _open(self, visit: Visit, now: float) -> Visit:
        host, queued = visit.host, visit.queued
        visit.request = copy_of(visit.request)
        if queued.attempts:
            visit.request.meta["retry_times"] = queued.attempts
        host.open += 1
        if _is_in_closed_part(visit):
            if visit.online:
                host.breaker.page_refusals.probed()
                self._probes[host] = visit
            else:
                host.breaker.page_refusals.skipped += 1
        if queued.page is not None:
            self._pages_open += 1
            host.open_sitemaps += visit.for_sitemap
            host.open_samples += queued.is_sample
            if queued.page.crash_count:
                self._alone = visit
        if visit.in_browser:
            self._in_browser.add(visit)
        if visit.online:
            host.downloading += 1
            host.source.served = host.dirty = True
            host.record.pace.sent(now)
            self._named_slots.sent(visit, now)
            host.record.pace.draw(random.random())
            if host.breaker.silent:
                self._silent.add(visit)
        return visit

    def _sleep(self, host: Host, until: float, now: float) -> None:
        if host.wake_at is None or until < host.wake_at or host.wake_at <= now:
            host.wake_at = until
            heapq.heappush(self._timers, (until, next(self._order), host))


def _is_in_closed_part(visit: Visit) -> bool:
    """Whether it is a page that a run of 402s or 451s has closed."""
    refusals = visit.host.breaker.page_refusals
    return visit.queued.counted and refusals.why_closed(visit.request.url) is not None


def skip_out_of_band(
    host: Host, why: RequestSkipped, now: float, *, abandoned: bool = False
) -> None:
    for queued in host.queue.drop_out_of_band():
        if queued.out_of_band and queued.request and not queued.out_of_band.done.done():
            visit = Visit(queued, host, queued.request, now, IGNORED, abandoned=abandoned)
            visit.download.exception = why
            queued.out_of_band.done.set_result(visit)
