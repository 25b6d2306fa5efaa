"""Each origin's robots.txt: fetches it, keeps it, and answers from it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from scrapy import Request

from crawler import meta
from crawler.frontier.host import Host
from crawler.frontier.visit import Dismissed, Visit
from crawler.outcomes import Outcome, Skip
from crawler.store.entries import RobotsCopy
from crawler.store.permission import Permission
from crawler.web import robots
from crawler.web.robots import Access, Robots
from crawler.web.urls import absolute, origin_of

logger = logging.getLogger(__name__)

IGNORED = Permission("ignored")
# robots.txt is small, and is our first word with a host: one that hangs must not hold a slot long.
_TIMEOUT = 15.0


class Postponed(Dismissed):
    """The host asked for a longer wait than a run sits out."""

    def __init__(self, until: float) -> None:
        super().__init__(Outcome.PENDING, "the host asked for a wait over RETRY_MAX_ELAPSED")
        self.until = until


@dataclass(frozen=True, slots=True)
class Permit:
    fetched_at: float
    record: str | None = None
    rules: Robots | None = None
    closed: tuple[Outcome, str] | None = None
    """What becomes of the origin's URLs, when its robots.txt could not be had."""

    def ask(self, url: str, token: str) -> Permission:
        if self.rules is None:
            return Permission("no_rules", record=self.record, token=token)
        decision = self.rules.decide(url)
        verdict = "allowed" if decision.allowed else "disallowed"
        usage, sitemaps = self.rules.usage(url), self.rules.sitemaps
        return Permission(verdict, decision.rule, self.record, usage, sitemaps, token)


class Permits:
    def __init__(
        self,
        token: str,
        timeout: float,
        fetch: Callable[[Request], Awaitable[Visit]],
        keep: Callable[[RobotsCopy], None],
        wake: Callable[[Host], None],
    ) -> None:
        self._token, self._timeout = token, min(timeout, _TIMEOUT)
        self._fetch, self._keep, self._wake = fetch, keep, wake
        self._tasks: set[asyncio.Task[None]] = set()

    def of(self, host: Host, url: str, now: float) -> Permit | None:
        """None until the robots.txt is in. The host is woken then."""
        origin = origin_of(url)
        permit = host.permits.get(origin)
        if origin not in host.permits or (permit and now - permit.fetched_at > robots.MAX_AGE):
            permit = host.permits[origin] = None
            task = asyncio.create_task(self._renew(host, origin))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return permit

    def adopt(self, host: Host, copy: RobotsCopy) -> None:
        """Takes a stored copy, unless a newer one is here or on its way."""
        if copy.origin in host.permits:
            permit = host.permits[copy.origin]
            if permit is None or permit.fetched_at >= copy.fetched_at:
                return
        rules = None if copy.body is None else Robots(copy.body, self._token)
        host.permits[copy.origin] = Permit(copy.fetched_at, copy.record, rules)
        in_force = [permit.rules for permit in host.permits.values() if permit and permit.rules]
        host.crawl_delay = max((rules.crawl_delay or 0.0 for rules in in_force), default=0.0)

    async def _renew(self, host: Host, origin: str) -> None:
        try:
            visit = await self._follow(f"{origin}/robots.txt")
        except Exception as error:
            logger.exception("Could not read %s/robots.txt", origin)
            self._close(host, origin, Outcome.FAILED, f"robots.txt is unreadable: {error!r}")
        else:
            self._read(host, origin, visit)
        host.tickets.unpark()
        self._wake(host)

    async def _follow(self, url: str) -> Visit:
        """Redirects are followed here, so that no spider's settings can stop them."""
        for _ in range(robots.MAX_REDIRECTS + 1):
            flags = {meta.ROBOTS: True, "dont_redirect": True, "download_timeout": self._timeout}
            visit = await self._fetch(
                Request(url, headers={"Accept": "text/plain, */*;q=0.8"}, meta=flags)
            )
            response = visit.response
            if response is None or response.status not in (301, 302, 303, 307, 308):
                break
            location = response.headers.get("Location")
            if not location or not (target := absolute(location.decode(errors="replace"), url)):
                break
            url = target
        return visit

    def _read(self, host: Host, origin: str, visit: Visit) -> None:
        response, error = visit.response, visit.error
        if isinstance(error, Postponed) or visit.abandoned:
            del host.permits[origin]
            if isinstance(error, Postponed):
                host.postponed_until = error.until
        elif response is None or visit.receipt is None:
            reason = str(visit.trouble or error)
            if reason.startswith(Skip.PRIVATE) and visit.host is host:
                self._close(host, origin, Outcome.SKIPPED, reason)
            else:
                self._close(host, origin, Outcome.FAILED, f"robots.txt is unreachable: {reason}")
        elif (access := robots.access(response.status, response.body)) is Access.CLOSED:
            reason = f"robots.txt is unreachable: HTTP {response.status}"
            self._close(host, origin, Outcome.FAILED, reason)
        else:
            # One byte more than is read shows that the last line may be cut.
            body = response.body[: robots.MAX_BYTES + 1] if access is Access.RULES else None
            copy = RobotsCopy(host.id, origin, visit.receipt.fetched_at, visit.receipt.record, body)
            del host.permits[origin]
            self.adopt(host, copy)
            self._keep(copy)

    def _close(self, host: Host, origin: str, outcome: Outcome, reason: str) -> None:
        host.permits[origin] = Permit(time.time(), closed=(outcome, reason))
