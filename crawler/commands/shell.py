"""`shell`: Scrapy's own, which changes no job's history."""

import argparse

from scrapy.commands import shell
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_f_from_coro_f
from twisted.internet.threads import blockingCallFromThread

from crawler.command_line import Probing, plain_errors


class Command(Probing, shell.Command):
    _running: Crawler | None = None

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        try:
            with plain_errors():
                super().run(args, opts)
        finally:
            self._close()

    def _init_with_reactor(self, crawler: Crawler) -> None:
        super()._init_with_reactor(crawler)
        self._running = crawler

    def _close(self) -> None:
        """Scrapy would just exit, with the last exchanges not yet in the archive."""
        from twisted.internet import reactor

        if self._running is not None and self._running.engine.spider is not None:
            close = deferred_f_from_coro_f(self._running.engine.close_spider_async)
            blockingCallFromThread(reactor, close, reason="finished")  # type: ignore[arg-type]
