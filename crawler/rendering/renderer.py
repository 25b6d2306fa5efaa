"""Has scrapy-playwright render a response that we already hold, and waits until it is whole."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from parsel import Selector
from playwright.async_api import Page
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object
from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler  # type: ignore[import-untyped]
from scrapy_playwright.page import PageMethod  # type: ignore[import-untyped]

from crawler.base import meta
from crawler.base.outcomes import Outcome, Skip
from crawler.conf.config import config_of
from crawler.extract.html.css_or_xpath import select
from crawler.extract.page import MAX_HTML_BYTES
from crawler.frontier.queue_entry import Shell
from crawler.frontier.render_requests import STEPS, steps_of
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.rendering.browser import BrowserDied, Chromium
from crawler.rendering.interception import Traffic
from crawler.rendering.subresources import Resources
from crawler.run.scheduler import frontier_of

_QUIET = 0.5
_TICK = 0.1
# In spells of quiet: how long a page may go on changing, and how long `expect` is waited for.
_RESTLESS, _EXPECTING = 4, 20
_HANDED_ON = ("playwright_page_event_handlers", "playwright_page_goto_kwargs")
# Writes each open shadow tree as a <template shadowrootmode>. It gives null if there is none.
_WITH_SHADOW_TREES = """() => {
    const trees = [document], root = document.documentElement;
    for (const tree of trees)
        for (const element of tree.querySelectorAll("*"))
            if (element.shadowRoot) trees.push(element.shadowRoot);
    if (trees.length === 1 || !root.getHTML) return null;
    const start = root.cloneNode(false).outerHTML.replace(/<\\/html>$/, "");
    return `<!DOCTYPE html>${start}${root.getHTML({shadowRoots: trees.slice(1)})}</html>`;
}"""


@dataclass(frozen=True, slots=True)
class RenderedPage:
    html: bytes
    """In UTF-8."""
    browser: str
    lacks: list[str]
    """Scripts and data that it was rendered without."""


class _Finished(Exception):
    """Ends the handler's work: it would read the page once more, and fail on half an emoji."""


class Renderer:
    """Owns the browser. Reads RENDER_TIMEOUT and RENDER_MAX_REQUESTS.

    Every request that a page makes goes through the frontier, and so obeys robots.txt and the pace.
    """

    def __init__(self, crawler: Crawler, options: dict[str, Any]) -> None:
        self._config = config_of(crawler)
        self._expect = getattr(crawler.spider, "expect", None)
        self._resources = Resources(frontier_of(crawler).fetch)
        # It is always handed a page, so it never starts a browser of its own.
        self._handler = ScrapyPlaywrightDownloadHandler(crawler)
        self._handler.config.target_closed_max_retries = 0
        self._chromium = Chromium(self._handler.config, options)

    async def render(self, visit: Visit, shell: Shell) -> RenderedPage:
        """Raises RequestSkipped for a page that is not whole."""
        try:
            try:
                return await self._attempt(visit, shell)
            except BrowserDied:
                return await self._attempt(visit, shell)
        except RequestSkipped:
            raise
        except Exception as error:
            what = "died" if isinstance(error, BrowserDied) else "failed"
            why = str(error).strip().partition("\n")[0] or type(error).__name__
            raise RequestSkipped(Outcome.FAILED, f"the browser {what}: {why}") from None

    async def close(self) -> None:
        await self._chromium.close()

    async def _attempt(self, visit: Visit, shell: Shell) -> RenderedPage:
        request, limit = visit.request, self._config.render_max_requests
        traffic = Traffic(visit, shell, self._resources, limit, self._handler.abort_request)
        expect = request.meta.get(meta.EXPECT, self._expect)
        user_agent = (request.headers.get("User-Agent") or b"").decode("latin-1")
        options = request.meta.get("playwright_context_kwargs") or {}
        async with self._chromium.page(user_agent, options) as page:
            work = asyncio.create_task(self._html(page, request, traffic, expect))
            try:
                await self._watch(work, traffic)
            finally:
                traffic.close()
                work.cancel()
            # A step that failed did so most likely for want of what was lost.
            if work.exception() and (ended := traffic.verdict(expected=None)):
                raise ended
            html = work.result()
        if len(html) > MAX_HTML_BYTES:
            too_big = f"rendered HTML over {MAX_HTML_BYTES // 2**20} MiB"
            raise RequestSkipped(Outcome.SKIPPED, Skip.SIZE.because(too_big))
        if ended := traffic.verdict(expected=_matches(html, expect) if expect else None):
            raise ended
        return RenderedPage(html.encode(errors="replace"), self._chromium.name, traffic.lacks)

    async def _watch(self, work: asyncio.Task[str], traffic: Traffic) -> None:
        """The clock stands while the page waits for us. Each such wait has limits of its own."""
        left = limit = self._config.render_timeout
        while not (await asyncio.wait([work], timeout=_TICK))[0]:
            left -= 0 if traffic.waiting else _TICK
            if left <= 0 or traffic.has_failed:
                late = f"the page was not rendered within RENDER_TIMEOUT ({limit:g} s)"
                raise traffic.verdict(expected=None) or RequestSkipped(Outcome.FAILED, late)

    async def _html(
        self, page: Page, request: Request, traffic: Traffic, expect: str | None
    ) -> str:
        rendered: list[str] = []
        faults: list[Exception] = []

        async def begin(page: Page, _: Request) -> None:
            # The route that is added last is asked first, so the handler's own never is.
            await page.route("**", traffic.route)
            try:
                if callback := request.meta.get("playwright_page_init_callback"):
                    await load_object(callback)(page, request)
            except Exception as error:
                # The handler would log it, and render the page all the same.
                faults.append(error)

        async def finish(page: Page) -> None:
            rendered.append(await _settled(page, traffic, expect, self._config.render_timeout))
            raise _Finished

        # A step that clicks or scrolls needs the page's data to be in.
        if steps := steps_of(request):
            steps.insert(0, PageMethod(_settled, traffic, None, self._config.render_timeout))
        values = {key: request.meta[key] for key in _HANDED_ON if key in request.meta} | {
            "playwright": True,
            "playwright_page": page,
            "playwright_include_page": True,
            "playwright_page_init_callback": begin,
            STEPS: [*steps, PageMethod(finish)],
        }
        with suppress(_Finished):
            await self._handler.download_request(Request(request.url, meta=values))
        if faults:
            raise faults[0]
        return rendered[0]


async def _settled(page: Page, traffic: Traffic, expect: str | None, limit: float) -> str:
    """The page's HTML, once nothing more is asked for or changes, and `expect` is there."""
    html, quiet = await _content(page), 0
    # Half the time limit at most, so that a selector that never matches is reported as that.
    max_quiet = min(_EXPECTING, limit / 2 / _QUIET)
    while True:
        events, before = traffic.events, html
        await asyncio.sleep(_QUIET)
        if traffic.waiting:
            continue
        html = await _content(page)
        quiet = quiet + 1 if traffic.events == events else 0
        if not quiet or (html != before and quiet < _RESTLESS):
            continue
        if not expect or quiet >= max_quiet or len(html) > MAX_HTML_BYTES or _matches(html, expect):
            return html


async def _content(page: Page) -> str:
    return await page.evaluate(_WITH_SHADOW_TREES) or await page.content()


def _matches(html: str, selector: str) -> bool:
    return bool(select(Selector(body=html.encode(errors="replace"), type="html"), selector))
