"""Keeps one Chromium running, and gives each page a context of its own."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from playwright.async_api import Browser, Error, Page
from scrapy_playwright.handler import Config  # type: ignore[import-untyped]
from scrapy_playwright.provider import PlaywrightBrowserProvider  # type: ignore[import-untyped]

logger = logging.getLogger(__name__)

_CALL_TIMEOUT = 10.0
# These would pass by the interception of requests.
_WITHOUT = """
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"])
    delete globalThis[name];
globalThis.open = () => null;
"""


class BrowserDied(Exception):
    """It takes with it all the pages that were open, whichever of them was the cause."""


class Chromium:
    """Starts the browser when a page is first needed, and again after it has died."""

    def __init__(self, config: Config, options: dict[str, Any]) -> None:
        self._config = replace(config, launch_options=options)
        self._provider: PlaywrightBrowserProvider | None = None
        self._browser: Browser | None = None
        self._launching: asyncio.Task[Browser] | None = None
        self.name = "Chromium"

    @asynccontextmanager
    async def page(self, user_agent: str, options: dict[str, Any]) -> AsyncIterator[Page]:
        browser, context = await self._running(), None
        ours: dict[str, Any] = {
            "user_agent": user_agent,
            "service_workers": "block",
            "accept_downloads": False,
        }
        try:
            async with asyncio.timeout(6 * _CALL_TIMEOUT):
                context = await browser.new_context(**options | ours | {"proxy": None})
                await context.add_init_script(_WITHOUT)
                # The page's own route comes first, so this meets only pop-ups.
                await context.route("**", lambda route: route.abort())
                page = await context.new_page()
            # Playwright's clock would count the time for which we hold requests back.
            page.set_default_timeout(0)
            yield page
        except Exception as error:
            if context is None or not await _done(context.cookies()) or not browser.is_connected():
                self._give_up(browser)
                raise BrowserDied(str(error) or "it does not answer") from None
            raise
        finally:
            if context is not None and not await _done(context.close()):
                self._give_up(browser)

    async def close(self) -> None:
        if self._launching is not None:
            await asyncio.wait([self._launching])
        await self._stop()

    def _give_up(self, browser: Browser) -> None:
        if self._browser is browser:
            self._browser = None

    async def _running(self) -> Browser:
        if self._browser is not None and self._browser.is_connected():
            return self._browser
        if self._launching is None or self._launching.done():
            self._launching = asyncio.create_task(self._launch())
        # A launch that is cut short would leave a process that nobody knows of.
        return await asyncio.shield(self._launching)

    async def _launch(self) -> Browser:
        await self._stop()
        self._provider = provider = PlaywrightBrowserProvider(self._config)
        await provider.start()
        try:
            browser: Browser = await provider.launch_browser()
        except Error as error:
            if "sandbox" in str(error).lower() and self._config.launch_options["chromium_sandbox"]:
                raise Error(
                    "Chromium's sandbox does not work here: install chromium-sandbox, or do "
                    'without it by PLAYWRIGHT_LAUNCH_OPTIONS={"chromium_sandbox": false}'
                ) from None
            raise
        self._browser, self.name = browser, f"Chromium/{browser.version}"
        logger.debug("Started %s", self.name)
        return browser

    async def _stop(self) -> None:
        """Playwright's driver ends the browser as it goes, and does so too if we are killed."""
        provider, self._provider, self._browser = self._provider, None, None
        if provider is not None:
            await _done(provider.close())


async def _done(call: Awaitable[object]) -> bool:
    """Playwright raises a bare Exception when its driver has gone, and may never answer."""
    with suppress(Exception):
        async with asyncio.timeout(_CALL_TIMEOUT):
            await call
        return True
    return False
