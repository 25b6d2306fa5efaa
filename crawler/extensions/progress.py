"""The log of a run in progress: its first few bad pages, and a plain line now and then."""

import logging
from collections import Counter

from crawler.frontier.visit import Visit
from crawler.outcomes import BAD, GOOD, Outcome
from crawler.store.entries import Entry
from crawler.times import span

logger = logging.getLogger(__name__)

_MOST_TOLD = 5
_LONG_WAIT = 10.0


class Progress:
    def __init__(self, interval: float, now: float, *, probing: bool) -> None:
        # A probe ends with no summary, so the log must say why it got no page.
        self._told = frozenset(Outcome) - GOOD - {Outcome.REDIRECT} if probing else BAD
        self._interval = interval
        self._told_at = now
        self._done = self._done_when_told = 0
        self._seen: Counter[Outcome] = Counter()

    def settled(self, visit: Visit, entry: Entry) -> None:
        if visit.asked and visit.asked >= _LONG_WAIT:
            logger.info("%s asked us to wait %s.", visit.host.id.name, span(visit.asked))
        level = logging.DEBUG
        if visit.ticket.counted and entry.outcome is not Outcome.PENDING:
            self._done += 1
            self._seen[entry.outcome] += 1
            if entry.outcome in self._told and self._seen[entry.outcome] <= _MOST_TOLD:
                level = logging.WARNING
        if entry.page is not None:
            reason = (entry.reason or "").removeprefix(f"{entry.outcome}: ")
            logger.log(
                level,
                "%s: %s%s",
                entry.outcome,
                visit.request.url,
                reason and f" ({reason[:300]!r})",
            )

    def tick(self, queued: int, now: float) -> None:
        if self._interval and now - self._told_at >= self._interval:
            rate = (self._done - self._done_when_told) / (now - self._told_at)
            logger.info(
                "%s URLs done (%.1f a second), %s queued.", f"{self._done:,}", rate, f"{queued:,}"
            )
            self._told_at, self._done_when_told = now, self._done
