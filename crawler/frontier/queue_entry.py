"""A request while it waits for its host."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from scrapy import Request
from scrapy.http import Headers

from crawler.base import meta
from crawler.base.outcomes import Cause, Reason
from crawler.base.times import MAX_SKEW
from crawler.rules.retries import RetryRules
from crawler.store.values.queued import Queued

if TYPE_CHECKING:
    from crawler.frontier.visit import Visit


class Hop(NamedTuple):
    """An earlier request of a redirect chain."""

    url: str
    method: str
    key: bytes
    url_key: bytes


@dataclass(eq=False, slots=True)
class OutOfBandRequest:
    """A request that is no page of the run, and whose answer somebody awaits.

    These are robots.txt and whatever comes through `engine.download_async`.
    """

    done: asyncio.Future[Visit]


@dataclass(frozen=True, slots=True)
class Shell:
    """The site's answer for a page that is to be rendered, without its Content-Encoding."""

    status: int
    headers: Headers
    body: bytes
    media_type: str
    encoding: str
    record: str


@dataclass(eq=False, slots=True)
class QueueEntry:
    """Either a stored page or an out-of-band request."""

    page: Queued | None = None
    out_of_band: OutOfBandRequest | None = None
    request: Request | None = None
    """Never handed out itself, so that each attempt starts afresh. Read when first needed."""
    chain: tuple[Hop, ...] = ()
    attempts: int = 0
    not_before: float = 0.0
    failing_since: float | None = None
    reason: str | None = None
    """Why the last attempt failed."""
    fetched: bool = False
    trusts_archive: bool = True
    spot_check: bool = False
    shell: Shell | None = None

    @classmethod
    def of(cls, page: Queued, now: float, retry: RetryRules) -> QueueEntry:
        # A longer wait is a wrong clock's, or a Retry-After, which the host's pace enforces.
        longest = MAX_SKEW + (retry.backoff(page.attempts, luck=1) if page.attempts else 0.0)
        return cls(
            page,
            attempts=page.attempts,
            not_before=page.not_before if now < page.not_before <= now + longest else 0.0,
            reason=page.reason,
            fetched=page.attempts > 0 or Reason(page.reason).kind is Cause.AWAITS_BROWSER,
        )

    @property
    def counted(self) -> bool:
        return self.page is not None and self.page.counted

    @property
    def is_sample(self) -> bool:
        return self.request is not None and meta.SAMPLE in self.request.meta
