"""Fetches what a page asks for, by the way that every request takes."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from scrapy import Request
from scrapy.http import Headers

from crawler.base.outcomes import Outcome, Skip, outcome_of_status
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.rules.throttling.refusals import PRICE_HEADER, reason_of_status

_MAX_BYTES = 32 * 2**20
_MAX_FILES = 2000
_MAX_AGE = 3600.0
# These describe the transfer, or would have the browser leave the page or save it.
_NOT_PASSED_ON = frozenset(
    {"content-length", "transfer-encoding", "connection", "content-disposition", "refresh"}
)


@dataclass(frozen=True, slots=True)
class Loss:
    """Why a page did not get what it asked for."""

    outcome: Outcome
    reason: str
    broke: bool
    """The site failed or challenged us, where otherwise it or our own rules said no."""


@dataclass(frozen=True, slots=True)
class Resource:
    url: str
    """After redirects."""
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    loss: Loss | None = None


def for_browser(headers: Headers) -> dict[str, str]:
    """Converts headers for Playwright: one value a name, with cookies on lines of their own."""
    return {
        name: ("\n" if name == "set-cookie" else ", ").join(v.decode("latin-1") for v in values)
        for raw, values in headers.items()
        if (name := raw.decode("latin-1").lower()) not in _NOT_PASSED_ON
    }


class Resources:
    """Fetches a page's scripts, styles and data through the frontier."""

    def __init__(self, fetch: Callable[[Request], Awaitable[Visit]]) -> None:
        self._fetch = fetch
        self._kept: OrderedDict[str, tuple[float, Resource]] = OrderedDict()
        self._size = 0
        self._under_way: dict[str, asyncio.Task[Resource]] = {}

    async def get(self, request: Request) -> Resource:
        try:
            visit = await self._fetch(request)
        except RequestSkipped as error:
            return Resource(request.url, loss=_loss_of(error))
        url = visit.request.url
        if (response := visit.download.response) is None:
            if isinstance(visit.download.exception, RequestSkipped):
                return Resource(url, loss=_loss_of(visit.download.exception))
            return Resource(
                url,
                loss=Loss(
                    Outcome.FAILED, str(visit.download.error or visit.download.exception), True
                ),
            )
        status, loss = response.status, None
        if status >= 400:
            # What is gone is a part of the page, and not the page.
            refused = outcome_of_status(status) is Outcome.REFUSED
            outcome = Outcome.REFUSED if refused else Outcome.FAILED
            reason = reason_of_status(status, response.headers.get(PRICE_HEADER))
            loss = Loss(outcome, reason, status >= 500 or status in (408, 429))
        elif status >= 300:
            return Resource(url, loss=Loss(Outcome.FAILED, f"HTTP {status}", True))
        return Resource(url, status, for_browser(response.headers), response.body, loss)

    async def shared(self, request: Request) -> Resource:
        """Gets a script or a style through a cache, as a site's pages mostly share them."""
        login = request.headers.get("Authorization")
        sender = (request.headers.get("Origin"), request.meta.get("cookiejar"), login)
        key = ascii((request.url, sender))
        if key in self._kept and time.time() - self._kept[key][0] < _MAX_AGE:
            self._kept.move_to_end(key)
            return self._kept[key][1]
        if key not in self._under_way:
            self._under_way[key] = asyncio.create_task(self._get_and_keep(key, request))
        # Another page may wait for it still, when this one has gone.
        return await asyncio.shield(self._under_way[key])

    async def _get_and_keep(self, key: str, request: Request) -> Resource:
        try:
            resource = await self.get(request)
        finally:
            del self._under_way[key]
        broke = resource.loss is not None and resource.loss.broke
        if not broke and "no-store" not in resource.headers.get("cache-control", "").lower():
            if key in self._kept:
                self._size -= len(self._kept.pop(key)[1].body)
            self._kept[key] = (time.time(), resource)
            self._size += len(resource.body)
            while self._size > _MAX_BYTES or len(self._kept) > _MAX_FILES:
                self._size -= len(self._kept.popitem(last=False)[1][1].body)
        return resource


def _loss_of(error: RequestSkipped) -> Loss:
    if error.outcome in (Outcome.DISALLOWED, Outcome.CHALLENGE):
        return Loss(error.outcome, error.reason, error.outcome is Outcome.CHALLENGE)
    if error.reason.kind is Skip.USAGE:
        return Loss(Outcome.SKIPPED, error.reason, False)
    return Loss(Outcome.FAILED, error.reason, error.outcome is not Outcome.SKIPPED)
