"""Decides when a response has taken too long, with one timer for the whole of it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from crawler.downloader.errors import DownloadError, ErrorKind

DRIP_BYTES = 1500

_STALL = 0.5
_CATCH_UP = 0.05


class Watchdog:
    """Counts only the time in which we were willing to read."""

    def __init__(
        self, started: float, timeout: float, window: float, bark: Callable[[DownloadError], None]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._timeout = timeout
        self._deadline = started + timeout
        self._window = window
        self._bark: Callable[[DownloadError], None] | None = bark
        self._window_ends: float | None = None
        self._arrived = 0
        self._paused_at = 0.0
        self._arm()

    def body_began(self) -> None:
        self._window_ends = self._loop.time() + self._window
        self._arrived = 0

    def count(self, size: int) -> None:
        self._arrived += size

    def pause(self) -> None:
        self._paused_at = self._loop.time()
        self._timer.cancel()

    def resume(self) -> None:
        paused = self._loop.time() - self._paused_at
        self._deadline += paused
        if self._window_ends is not None:
            self._window_ends += paused
        self._arm()

    def stop(self) -> None:
        self._timer.cancel()
        self._bark = None

    def _arm(self) -> None:
        # Before the head, look in once a window, so that the body needs no timer of its own.
        due = min(self._deadline, self._window_ends or self._loop.time() + self._window)
        self._timer = self._loop.call_at(due, self._wake, due)

    def _wake(self, due: float) -> None:
        if self._loop.time() - due > _STALL:
            # This process was busy, so let it read what is waiting before it blames the server.
            self._timer = self._loop.call_later(_CATCH_UP, self._judge)
        else:
            self._judge()

    def _judge(self) -> None:
        download_error = self._download_error(self._loop.time())
        if download_error is None:
            self._arm()
        elif self._bark:
            self._bark(download_error)

    def _download_error(self, now: float) -> DownloadError | None:
        if now >= self._deadline:
            if self._window_ends is None:
                return DownloadError(ErrorKind.TIMEOUT, f"no answer in {self._timeout:g} s")
            return DownloadError(
                ErrorKind.DRIPPING, f"the body was not complete in {self._timeout:g} s"
            )
        if self._window_ends is not None and now >= self._window_ends:
            if self._arrived < DRIP_BYTES:
                reason = f"under {DRIP_BYTES:,} bytes of the body came in {self._window:g} s"
                return DownloadError(ErrorKind.DRIPPING, reason)
            self.body_began()
        return None
