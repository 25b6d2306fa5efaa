"""Answers or refuses each request of one page in the browser, and judges what it went without."""

import asyncio
import inspect
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from playwright.async_api import Error, Route
from playwright.async_api import Request as Asked
from scrapy import Request

from crawler.base import meta
from crawler.base.outcomes import Outcome, Reason, Skip
from crawler.frontier.dupefilter import host_id
from crawler.frontier.queue_entry import Shell
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.rendering.subresources import Loss, Resource, Resources, for_browser
from crawler.urls.normalization import origin_of

_SHARED, _DATA = ("script", "stylesheet"), ("xhr", "fetch")
# Ordinary pages carry these too, and to run one would be to take its test.
_BOT_CHECKS = re.compile(
    r"/cdn-cgi/challenge-platform/|/recaptcha/|/_Incapsula_Resource|^https?://([^/]*\.)?"
    r"(challenges\.cloudflare\.com|hcaptcha\.com|awswaf\.com|captcha-delivery\.com|datadome\.co)/"
)
# Our own middlewares set these, or nobody is to.
_NOT_THE_BROWSERS = re.compile(
    r"user-agent|cookie|host|connection|content-length|accept-encoding|(sec|if|proxy)-.*"
)
_INHERITED = ("cookiejar", "dont_merge_cookies", "proxy", "download_timeout", "dont_cache")
# A page that polls would otherwise never be quiet.
_MAX_REPEATS = 3


class Traffic:
    """The requests of one page in the browser. `route` is Playwright's handler for them."""

    def __init__(
        self,
        visit: Visit,
        shell: Shell,
        resources: Resources,
        max_requests: int,
        unwanted: Callable[[Asked], Any] | None,
    ) -> None:
        self._visit, self._shell, self._resources = visit, shell, resources
        self._max_requests, self._unwanted = max_requests, unwanted
        self._origin = origin_of(visit.request.url)
        self._opened = self._closed = False
        self._asked: Counter[tuple[str, str, bytes | None]] = Counter()
        self._tasks: set[asyncio.Task[Resource]] = set()
        self._losses: list[tuple[int, str, Loss]] = []
        self._left: RequestSkipped | None = None
        self.events = 0
        """Grows whenever a request begins or ends."""

    @property
    def waiting(self) -> bool:
        """Whether the page waits for us, and so for a host's turn or its answer."""
        return bool(self._tasks)

    @property
    def has_failed(self) -> bool:
        return self.verdict(expected=True) is not None

    @property
    def lacks(self) -> list[str]:
        return [f"{url} ({loss.reason})" for _, url, loss in self._losses]

    def verdict(self, *, expected: bool | None) -> RequestSkipped | None:
        """Why the page is not whole. `expected` is whether `expect` matched, if there is one."""
        if self._left is not None or not self._losses:
            return self._left
        # A loss weighs one for being the site's own, and one for being a fault. Trackers are
        # mostly forbidden to robots, so the lightest counts only if the page is plainly short.
        weight, url, loss = max(self._losses, key=lambda each: each[0])
        if weight < {False: 0, None: 1, True: 2}[expected]:
            return None
        if loss.outcome is Outcome.SKIPPED:
            return RequestSkipped(
                loss.outcome, Skip.USAGE.because(f"the page needs {url}, which is refused")
            )
        return RequestSkipped(loss.outcome, f"the page needs {url}: {loss.reason}")

    def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()

    async def route(self, route: Route) -> None:
        # The page may be closed at any moment, and then nobody waits for an answer.
        with suppress(Error):
            asked = route.request
            if asked.is_navigation_request() and asked.frame.parent_frame is None:
                await self._navigate(route)
            elif await self._is_wanted(asked) and (got := await self._get(asked)) and got.status:
                # Playwright would otherwise let every origin read an answer that names none.
                headers = {"access-control-allow-origin": "none"} | got.headers
                await route.fulfill(status=got.status, headers=headers, body=got.body)
            else:
                await route.abort("blockedbyclient")

    async def _navigate(self, route: Route) -> None:
        if not self._opened:
            self._opened, shell = True, self._shell
            headers = for_browser(shell.headers)
            headers["content-type"] = f"{shell.media_type}; charset={shell.encoding}"
            await route.fulfill(status=shell.status, headers=headers, body=shell.body)
            return
        # Going on, with what a script has worked out, is how a challenge is solved.
        url = route.request.url
        if url == self._visit.request.url.partition("#")[0]:
            self._left = RequestSkipped(Outcome.CHALLENGE, "the page reloads itself in a browser")
        else:
            self._left = RequestSkipped(Outcome.FAILED, f"the page sends the browser on to {url}")
        await route.fulfill(status=204)

    async def _is_wanted(self, asked: Asked) -> bool:
        if asked.resource_type not in _SHARED + _DATA or _BOT_CHECKS.search(asked.url):
            return False
        unwanted = self._unwanted and self._unwanted(asked)
        return not (await unwanted if inspect.isawaitable(unwanted) else unwanted)

    async def _get(self, asked: Asked) -> Resource | None:
        same = (asked.method, asked.url, asked.post_data_buffer)
        if self._closed or self._asked[same] >= _MAX_REPEATS:
            return None
        if self._asked.total() >= self._max_requests:
            reason = f"it is over RENDER_MAX_REQUESTS ({self._max_requests})"
            self._lose(asked, Loss(Outcome.FAILED, reason, False), own=True)
            return None
        self._asked[same] += 1
        own = host_id(asked.url).source == self._visit.host.id.source
        task = asyncio.create_task(self._fetch(asked, own=own))
        self._tasks.add(task)
        self.events += 1
        await asyncio.wait([task])
        self._tasks.remove(task)
        self.events += 1
        if task.cancelled():
            return None
        if (resource := task.result()).loss is not None:
            self._lose(asked, resource.loss, own=own)
        return resource

    async def _fetch(self, asked: Asked, *, own: bool) -> Resource:
        try:
            request = self._request(asked, own=own)
        except ValueError as error:
            return Resource(asked.url, loss=Loss(Outcome.FAILED, str(error), False))
        if asked.resource_type in _SHARED:
            return await self._resources.shared(request)
        resource = await self._resources.get(request)
        # The browser does not see redirects, so it cannot keep another origin's data from the page.
        moved = origin_of(resource.url) not in (origin_of(request.url), self._origin)
        readers = resource.headers.get("access-control-allow-origin")
        if moved and resource.status and readers not in ("*", self._origin):
            loss = Loss(
                Outcome.FAILED, "it redirects to an origin that the page may not read", False
            )
            return replace(resource, status=None, loss=loss)
        return resource

    def _request(self, asked: Asked, *, own: bool) -> Request:
        page = self._visit.request
        headers: dict[str, Any] = {
            name: value
            for name, value in asked.headers.items()
            if not _NOT_THE_BROWSERS.fullmatch(name)
        }
        headers["user-agent"] = page.headers.get("User-Agent")
        if origin_of(asked.url) == self._origin and "Authorization" in page.headers:
            headers.setdefault("authorization", page.headers["Authorization"])
        # As the spider gave it: the copy that is under way has been through the middlewares.
        given = (self._visit.queued.request or page).meta
        values = {key: given[key] for key in _INHERITED if key in given}
        values[meta.FOR_BROWSER] = self._shell.record if asked.resource_type in _DATA else None
        if not own:
            values |= {"dont_merge_cookies": True, "max_retry_times": 1}
        body = asked.post_data_buffer
        return Request(asked.url, method=asked.method, headers=headers, body=body, meta=values)

    def _lose(self, asked: Asked, loss: Loss, *, own: bool) -> None:
        # The user has chosen to do without a denied host, even one of the site's own.
        own &= Reason(loss.reason).kind is not Skip.DENIED
        # A script can go on asking for ever, and a lost style takes nothing from the text.
        if asked.resource_type != "stylesheet" and len(self._losses) <= self._max_requests:
            self._losses.append((own + loss.broke, asked.url[:200], loss))
