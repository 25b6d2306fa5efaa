"""Follows a run in progress: logs its first few bad pages, and counts what is done."""

import logging
from collections import Counter, deque
from collections.abc import Mapping

from crawler.base.outcomes import BAD, GOOD, Outcome
from crawler.base.times import span
from crawler.frontier.frontier import Frontier
from crawler.frontier.visit import Visit
from crawler.monitoring.host_waits import Waits
from crawler.monitoring.snapshot import Snapshot
from crawler.store.values.entries import CommitEntry

logger = logging.getLogger(__name__)

_MAX_TOLD = 5
_LONG_WAIT = 10.0
_RATE_WINDOW = 60.0
_DONE = "done:"


class RunProgress:
    """Counts a run's finished URLs by outcome, across resumes and workers."""

    def __init__(
        self, counters: Mapping[str, int], now: float, *, probing: bool, debugging: bool
    ) -> None:
        self._debugging = debugging
        # A probe ends with no summary, so the log must say why it got no page.
        self._told = frozenset(Outcome) - GOOD - {Outcome.REDIRECT} if probing else BAD
        self._before = {str(outcome): counters.get(_DONE + outcome, 0) for outcome in Outcome}
        self._seen: Counter[str] = Counter()
        self._by_others: Counter[str] = Counter()
        self._samples = deque([(now, 0)])
        self._waits = Waits()

    @property
    def counters(self) -> dict[str, int]:
        """To be stored with the run, and given back when it resumes."""
        return {_DONE + outcome: number for outcome, number in self._pages.items()}

    @property
    def _pages(self) -> Counter[str]:
        return self._seen + Counter(self._before)

    def hear(self, ours: Mapping[str, int], of_all: Mapping[str, int]) -> None:
        names = {str(outcome): _DONE + outcome for outcome in Outcome}
        self._by_others = Counter({o: of_all.get(n, 0) - ours.get(n, 0) for o, n in names.items()})

    def settled(self, visit: Visit, entry: CommitEntry) -> None:
        if visit.download.asked and visit.download.asked >= _LONG_WAIT:
            logger.info("%s asked us to wait %s.", visit.host.id.name, span(visit.download.asked))
            if visit.download.retry is not None:
                self._waits.asked(visit.host.id, visit.host.record.pace.paused_until)
        level = logging.DEBUG
        if visit.queued.counted and entry.outcome is not Outcome.PENDING:
            self._seen[entry.outcome] += 1
            if entry.outcome in self._told and self._seen[entry.outcome] <= _MAX_TOLD:
                level = logging.WARNING
        if entry.page is not None and (self._debugging or level > logging.DEBUG):
            reason = (entry.reason or "").removeprefix(f"{entry.outcome}: ")
            logger.log(
                level,
                "%s: %s%s",
                entry.outcome,
                visit.request.url,
                reason and f" ({reason[:300]!r})",
            )

    def snapshot(self, frontier: Frontier, queued: int, now: float) -> Snapshot:
        waits = self._waits.among(
            frontier.active.hosts, frontier.ip_backoffs, frontier.outage.since, now
        )
        return Snapshot(self._pages + self._by_others, queued, self._rate(now), waits)

    def _rate(self, now: float) -> float:
        samples, done = self._samples, (self._seen + self._by_others).total()
        while len(samples) > 1 and now - samples[1][0] >= _RATE_WINDOW:
            samples.popleft()
        then, done_then = samples[0]
        samples.append((now, done))
        return (done - done_then) / (now - then) if now > then else 0.0
