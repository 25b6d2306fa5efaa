"""Requests that are no pages of the run, and whose answers are awaited."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

from scrapy import Request

from crawler.base import meta
from crawler.base.outcomes import Outcome, Skip
from crawler.frontier.discovery import NOWHERE, host_id, with_login_as_header
from crawler.frontier.dispatcher import dismiss_errands
from crawler.frontier.host import Host
from crawler.frontier.queue_entry import Errand, Ticket
from crawler.frontier.supplied_secrets import SUPPLIED
from crawler.frontier.visit import Dismissed, Visit, current_visit
from crawler.store.values.entries import HostId


class Errands:
    def __init__(self, queue: Callable[[HostId, Ticket], Host]) -> None:
        self._queue = queue
        self._hosts: Counter[Host] = Counter()
        self._awaited = 0
        self.abandoned = False

    @property
    def pressing(self) -> bool:
        """Whether a callback or a pipeline awaits one. robots.txt alone can wait its turn."""
        return self._awaited > 0

    @property
    def hosts(self) -> list[Host]:
        return list(self._hosts)

    async def fetch(self, request: Request) -> Visit:
        """Runs one in its host's turn, with any retries and redirects."""
        errand = Errand(asyncio.get_running_loop().create_future())
        awaited = meta.ROBOTS not in request.meta
        if awaited and meta.FOR_BROWSER not in request.meta:
            SUPPLIED.learn(request, current_visit(), is_users=False)
        self._awaited += awaited
        try:
            self._send(errand, request)
            return await errand.done
        finally:
            self._awaited -= awaited

    def finished(self, visit: Visit, errand: Errand) -> None:
        """One attempt at it is over."""
        if errand.done.done():
            return
        if visit.abandoned or (visit.download.retry is None and visit.download.follow_up is None):
            errand.done.set_result(visit)
        elif visit.download.follow_up is not None:
            self._send(errand, visit.download.follow_up)
        elif self.abandoned:
            self._dismiss(visit.host)

    def abandon(self) -> None:
        self.abandoned = True
        for host in self.hosts:
            self._dismiss(host)

    def _send(self, errand: Errand, request: Request) -> None:
        request = with_login_as_header(request)
        if (id := host_id(request.url)) is NOWHERE:
            why = Skip.SCOPE.because("not an http(s) URL")
            errand.done.set_exception(Dismissed(Outcome.SKIPPED, why))
            return
        host = self._queue(id, Ticket(errand=errand, request=request))
        self._hosts[host] += 1
        errand.done.add_done_callback(lambda _: self._over(host))
        if self.abandoned:
            self._dismiss(host)

    def _over(self, host: Host) -> None:
        self._hosts[host] -= 1
        if not self._hosts[host]:
            del self._hosts[host]

    def _dismiss(self, host: Host) -> None:
        why = Dismissed(Outcome.PENDING, "the crawl is stopping")
        dismiss_errands(host, why, time.time(), abandoned=True)
