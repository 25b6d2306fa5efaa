"""Has a browser render the pages that ask for it, once they have been fetched as any other."""

import time
from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawler.base.errors import UserError
from crawler.base.outcomes import Cause, Outcome
from crawler.base.terminal import count
from crawler.conf.config import Replay, config_of
from crawler.frontier.download import Retry
from crawler.frontier.queue_entry import Shell
from crawler.frontier.render_requests import request_renders, spider_renders, steps_of
from crawler.frontier.visit import RequestSkipped
from crawler.middlewares.base import Middleware
from crawler.redaction.redact import redact_text
from crawler.rendering.launch import launch_options
from crawler.run.lifecycle import lifecycle_of
from crawler.store.archive.warc import RenderedFrom

if TYPE_CHECKING:
    from crawler.rendering.renderer import Renderer

# These are true of the response that was sent, and not of what was rendered from it.
_OF_THE_SHELL = ("Content-Length", "Transfer-Encoding", "ETag", "Last-Modified", "Set-Cookie")


class ShellMiddleware(Middleware):
    """Queues a fetched page again, this time for the browser, if the page is to be rendered.

    It sees a response after the redirects and the challenge check, so only a real page gets there.
    `RenderMiddleware` answers the second request.
    """

    def process_request(self, request: Request) -> None:
        visit = self.visit_of(request)
        if visit.renders and request.meta.get("playwright_include_page"):
            raise RequestSkipped(
                Outcome.FAILED,
                "playwright_include_page is not supported, as a live page cannot be archived: "
                "use playwright_page_methods",
            )
        if visit.queued.out_of_band and request_renders(request, False):
            raise RequestSkipped(
                Outcome.FAILED, "only a request that the spider yields is rendered"
            )

    def process_response(self, request: Request, response: Response) -> Request | Response:
        visit = self.visit_of(request)
        visit.queued.shell = None
        if visit.download.withheld:
            return response
        if (
            not visit.is_to_be_rendered(response)
            or visit.download.receipt is None
            or visit.download.body is None
        ):
            return response
        visit.queued.shell = Shell(
            response.status,
            response.headers,
            response.body,
            visit.download.body.media_type,
            visit.download.body.encoding or "utf-8",
            visit.download.receipt.record,
        )
        return visit.again(Retry(time.time(), Cause.AWAITS_BROWSER, charged=False))


class RenderMiddleware(Middleware):
    """Answers the request that `ShellMiddleware` queued with the page as the browser renders it.

    `crawler.rendering` reads the RENDER_* settings. It comes after `ReplayMiddleware`, so a page
    that the archive holds needs no browser.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._renderer: Renderer | None = None
        self._lacking = 0
        self._note: int | None = None
        if spider_renders(crawler.spider) and config_of(crawler).replay is Replay.NEVER:
            launch_options(crawler.settings)
        crawler.signals.connect(self._close, signals.spider_closed)

    async def process_request(self, request: Request) -> Request | Response | None:
        visit = self.visit_of(request)
        if (shell := visit.shell) is None:
            return None
        visit.queued.shell = None
        try:
            rendering = await self._started().render(visit, shell)
        except RequestSkipped:
            # A signal may have ended the browser too. Neither that nor a wait is the page's fault.
            if not self.crawler.engine.running or visit.host.postponed_until is not None:
                return visit.again(Retry(time.time(), Cause.AWAITS_BROWSER, charged=False))
            raise
        self.crawler.stats.inc_value("render/count")
        if rendering.lacks:
            self._tell(rendering.lacks[0])
        key = None if steps_of(request) else visit.archive_key
        visit.download.rendered = RenderedFrom(shell.record, rendering.browser, key)
        headers = shell.headers.copy()
        for name in _OF_THE_SHELL:
            headers.pop(name, None)
        headers["Content-Type"] = "text/html; charset=utf-8"
        url = request.url.partition("#")[0]
        return HtmlResponse(url, shell.status, headers, rendering.html, flags=["rendered"])

    def _started(self) -> "Renderer":
        if self._renderer is None:
            try:
                options = launch_options(self.crawler.settings)
            except UserError as error:
                raise RequestSkipped(Outcome.FAILED, str(error)) from None
            from crawler.rendering.renderer import Renderer

            self._renderer = Renderer(self.crawler, options)
        return self._renderer

    def _tell(self, example: str) -> None:
        notes = lifecycle_of(self.crawler).notes
        if self._note is None:
            self._note = len(notes)
            notes.append("")
        self._lacking += 1
        notes[self._note] = (
            f"{count(self._lacking, 'page')} had to be rendered without a script or data, "
            f"such as {redact_text(example)}."
        )

    async def _close(self) -> None:
        if self._renderer is not None:
            await self._renderer.close()
