"""Has a browser draw the pages that ask for it, once they have been fetched as any other."""

import time
from typing import TYPE_CHECKING, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawler.config import Replay, config_of
from crawler.errors import UserError
from crawler.extensions.run import lifecycle_of
from crawler.frontier.ticket import AWAITS_BROWSER, Shell
from crawler.frontier.visit import Dismissed, Retry, visit_of
from crawler.outcomes import Outcome
from crawler.rendering.choice import request_renders, spider_renders
from crawler.rendering.launch import check_handlers, launch_options
from crawler.store.warc import Drawn
from crawler.terminal import count
from crawler.web.secrets import redact_text

if TYPE_CHECKING:
    from crawler.rendering.renderer import Renderer

# These are true of the response that was sent, and not of what was drawn from it.
_OF_THE_SHELL = ("Content-Length", "Transfer-Encoding", "ETag", "Last-Modified", "Set-Cookie")


class ShellMiddleware:
    """Sends a page round again with its response, when that is no challenge and no redirect."""

    def process_request(self, request: Request) -> None:
        visit = visit_of(request)
        if visit.renders and request.meta.get("playwright_include_page"):
            raise Dismissed(
                Outcome.FAILED,
                "playwright_include_page is not supported, as a live page cannot be archived: "
                "use playwright_page_methods",
            )
        if visit.ticket.errand and request_renders(request, False):
            raise Dismissed(Outcome.FAILED, "only a request that the spider yields is rendered")

    def process_response(self, request: Request, response: Response) -> Request | Response:
        visit = visit_of(request)
        visit.ticket.shell = None
        if visit.withheld:
            return response
        if not visit.is_to_be_drawn(response) or visit.receipt is None or visit.body is None:
            return response
        visit.ticket.shell = Shell(
            response.status,
            response.headers,
            response.body,
            visit.body.media_type,
            visit.body.encoding or "utf-8",
            visit.receipt.record,
        )
        return visit.again(Retry(time.time(), AWAITS_BROWSER, charged=False))


class RenderMiddleware:
    """It lies beyond the replay, so a page that the archive holds needs no browser."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._renderer: Renderer | None = None
        self._lacking = 0
        self._note: int | None = None
        check_handlers(crawler.settings)
        if spider_renders(crawler.spider) and config_of(crawler).replay is Replay.NEVER:
            launch_options(crawler.settings)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> Request | Response | None:
        visit = visit_of(request)
        if (shell := visit.shell) is None:
            return None
        visit.ticket.shell = None
        try:
            drawing = await self._started().draw(visit, shell)
        except Dismissed:
            # A signal may have ended the browser too. Neither that nor a wait is the page's fault.
            if not self._crawler.engine.running or visit.host.postponed_until is not None:
                return visit.again(Retry(time.time(), AWAITS_BROWSER, charged=False))
            raise
        self._crawler.stats.inc_value("render/count")
        if drawing.lacks:
            self._tell(drawing.lacks[0])
        visit.drawn = Drawn(shell.record, drawing.browser)
        headers = shell.headers.copy()
        for name in _OF_THE_SHELL:
            headers.pop(name, None)
        headers["Content-Type"] = "text/html; charset=utf-8"
        url = request.url.partition("#")[0]
        return HtmlResponse(url, shell.status, headers, drawing.html, flags=["rendered"])

    def _started(self) -> "Renderer":
        if self._renderer is None:
            try:
                options = launch_options(self._crawler.settings)
            except UserError as error:
                raise Dismissed(Outcome.FAILED, str(error)) from None
            from crawler.rendering.renderer import Renderer

            self._renderer = Renderer(self._crawler, options)
        return self._renderer

    def _tell(self, example: str) -> None:
        notes = lifecycle_of(self._crawler).notes
        if self._note is None:
            self._note = len(notes)
            notes.append("")
        self._lacking += 1
        notes[self._note] = (
            f"{count(self._lacking, 'page')} had to be drawn without a script or data, "
            f"such as {redact_text(example)}."
        )

    async def _close(self) -> None:
        if self._renderer is not None:
            await self._renderer.close()
