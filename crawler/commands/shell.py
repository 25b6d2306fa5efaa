"""`shell`: Scrapy's own, which changes no job's history."""

import argparse
from typing import Any

from scrapy import Request, signals
from scrapy.commands import shell
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.defer import deferred_f_from_coro_f
from twisted.internet.defer import Deferred
from twisted.internet.threads import blockingCallFromThread

from crawler.base.errors import leave
from crawler.base.outcomes import Status
from crawler.cli.base_command import plain_errors
from crawler.cli.engine_command import Probing
from crawler.scrapy_internals.commands import ShellHooks


class Command(Probing, ShellHooks, shell.Command):
    _running: Crawler | None = None
    _needs_page = False
    _archived = False

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        self._needs_page, self._archived = bool(args and opts.code), opts.archived
        self._asked: list[Request] = []
        try:
            with plain_errors():
                super().run(args, opts)
        finally:
            self._close()

    def update_vars(self, vars: dict[str, Any]) -> None:
        """Exits if `-c` has no response, where it would end in a traceback about None."""
        needed, self._needs_page = self._needs_page, False
        if needed and vars["response"] is None:
            why = "is not in the archive" if self._archived else "was not fetched"
            leave(f"the page {why}", Status.BLOCKED.exit_code)

    def before_engine(self, crawler: Crawler) -> None:
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawler.signals.connect(self._scheduled, signals.request_scheduled)

    def after_engine(self, crawler: Crawler) -> None:
        self._running = crawler

    def _scheduled(self, request: Request) -> None:
        self._asked.append(request)

    def _closed(self, reason: str) -> None:
        """Scrapy's shell would wait for ever for a response that can no longer come."""
        for request in self._asked:
            waiting = getattr(request.errback, "__self__", None)
            if isinstance(waiting, Deferred) and not waiting.called:
                waiting.errback(IgnoreRequest(f"the crawl has ended ({reason})"))

    def _close(self) -> None:
        """Scrapy would just exit, with the last exchanges not yet in the archive."""
        from twisted.internet import reactor

        if self._running is not None and self._running.engine.spider is not None:
            close = deferred_f_from_coro_f(self._running.engine.close_spider_async)
            blockingCallFromThread(reactor, close, reason="finished")  # type: ignore[arg-type]
