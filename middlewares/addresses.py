"""Resolves a host, and lets the connection go only to addresses that may be fetched."""

import time
from functools import partial
from ipaddress import ip_address

from scrapy import Request
from scrapy.crawler import Crawler

from crawler.base.meta import WIRE
from crawler.base.outcomes import Outcome, Skip
from crawler.base_spiders.walk import Walk
from crawler.conf.config import config_of
from crawler.downloader.handler import resolver_of
from crawler.downloader.wire import Wire
from crawler.frontier.active_hosts import ActiveHosts
from crawler.frontier.download import Retry
from crawler.frontier.host import Host
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.middlewares.base import Middleware
from crawler.urls.ip_addresses import is_private, literal


class AddressMiddleware(Middleware):
    """Resolves the host, and refuses a private address unless the user listed that host.

    Reads ALLOWED_NETWORKS. It comes after `ProxyMiddleware`, since a proxy resolves names itself,
    and leaves the addresses in a `Wire`, to which alone the download handler may connect.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._networks = config_of(crawler).allowed_networks
        self._resolver = resolver_of(crawler)

    async def process_request(self, request: Request) -> Request | None:
        visit = self.visit_of(request)
        name = visit.host.id.name
        spider = self.crawler.spider
        is_walked = visit.queued.counted and isinstance(spider, Walk)
        wants = partial(spider.wants_body, request) if is_walked else None  # type: ignore[union-attr]
        active = self.frontier.active
        wire = Wire(wants=wants, may_send=partial(_may_send, active, visit.host))
        visit.download.proxied = bool(request.meta.get("proxy"))
        if visit.download.proxied:
            # The proxy resolves names. Only what is private on its face can be judged here.
            visit.host.record.address = None
            if literal(name) or f".{name}".endswith(".localhost"):
                self._permitted(visit, await self._resolver.resolve(name))
        else:
            wire.addresses = self._permitted(visit, await self._resolver.resolve(name))
            visit.host.record.address = wire.addresses[0]
            # The scheduler could not know of this pause before the address was known.
            until = self.frontier.ip_backoffs.paused_until(wire.addresses[0])
            if until > (now := time.time()):
                return visit.again(Retry(now, None, charged=False))
        visit.download.wire = request.meta[WIRE] = wire
        return None

    def _permitted(self, visit: Visit, addresses: tuple[str, ...]) -> tuple[str, ...]:
        permitted = addresses if visit.host.listed else tuple(filter(self._is_open, addresses))
        if not permitted:
            raise RequestSkipped(Outcome.SKIPPED, Skip.PRIVATE.because(addresses[0]))
        return permitted

    def _is_open(self, text: str) -> bool:
        address = ip_address(text)
        return not is_private(address) or any(address in network for network in self._networks)


def _may_send(active: ActiveHosts, host: Host) -> bool:
    return active.may_send(host, time.time())
