"""The policy as a crawl sees it. Each call with a `db` works within the caller's transaction."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
from sqlalchemy import Connection

from crawler.base.outcomes import Outcome
from crawler.base.times import MAX_SKEW
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import garbage_collection, seeding, update_graph
from crawler.policy.progress import PolicyProgress
from crawler.policy.selection import Selector, Survey
from crawler.policy.target_rate import Meter
from crawler.store.graph import batches
from crawler.store.graph.batches import IN_FLIGHT
from crawler.store.graph.graphs import amend_graph
from crawler.store.graph.records import FLIGHT, Array, as_kind, locate, places
from crawler.store.values.policy import Fetch, FetchList, Paces

_UNPACED = Paces()


class Policy:
    """Keeps a broad crawl's link graph up to date, and chooses the URLs to fetch from it."""

    def __init__(self, rules: PolicyRules, job: str, started_at: float) -> None:
        """`started_at` is the run's first start: seeds not fetched since then come first."""
        self._rules, self._job, self._started_at = rules, job, started_at
        self._selector = Selector(rules, started_at)
        self.graph = 0

    def seed(self, db: Connection, urls: Sequence[str], now: float) -> None:
        """The first call, with all the seeds. It finds what earlier runs learned from them."""
        self.graph = seeding.graph_for(db, self._job, urls, now)
        with self._progress(db) as progress:
            progress.settings = asdict(self._rules)
            self._selector.notice(seeding.plant(db, progress, urls, now))
            # A worker that joins a run shares its meter.
            if not self._started_at <= (progress.meter.at or 0.0) <= now + MAX_SKEW:
                progress.meter = Meter()
            if progress.answered_at > now + MAX_SKEW:
                progress.answered = progress.answered_at = 0.0
            progress.stir()

    def prepare(self, fetch: Fetch) -> None:
        """Works out the keys of its links ahead of `observe`, which holds the write lock.

        `locate` remembers them. One that it has forgotten by then is only worked out again.
        """
        for url in fetch.content.links if fetch.content and self.graph else ():
            locate(self.graph, url)

    def observe(self, db: Connection, fetches: Iterable[Fetch], now: float) -> None:
        ended = [fetch for fetch in fetches if fetch.outcome is not Outcome.PENDING]
        if not ended:
            return
        with self._progress(db) as progress:
            in_flight = batches.read(db, IN_FLIGHT, self._places(fetch.url for fetch in ended))
            batches.erase(db, IN_FLIGHT, in_flight)
            sent = self._places(fetch.url for fetch in ended if fetch.requests)
            generated_at = in_flight["generated_at"][np.isin(in_flight["key"], sent["key"])]
            latest = float(generated_at.max()) if len(generated_at) else None
            if latest and latest > progress.answered:
                progress.answered, progress.answered_at = latest, now
            # A redirect's target is awaited, but was never generated.
            expected = int(np.count_nonzero(in_flight["generated_at"]))
            requests = sum(fetch.requests for fetch in ended)
            progress.meter.came_back(expected, requests, max(now - latest, 0) if latest else None)
            self._selector.notice(update_graph.learn(db, ended, self._rules, progress, now))
            self._await_redirects(db, ended, now)
            progress.stir()

    def select(self, db: Connection, now: float, room: int, paces: Paces = _UNPACED) -> FetchList:
        """At most `room` URLs, best first."""
        return self.select_from(db, self.survey(db, now, room), paces)

    def survey(self, db: Connection, now: float, room: int) -> Survey:
        """The first half of `select`, and the longer. It only reads, so it needs no write lock."""
        return self._selector.survey(db, PolicyProgress.load(db, self.graph), now, room)

    def select_from(self, db: Connection, survey: Survey, paces: Paces = _UNPACED) -> FetchList:
        with self._progress(db) as progress:
            return self._selector.select(db, progress, survey, paces)

    def expired(self, db: Connection, urls: Iterable[str]) -> None:
        """These were handed out and will not be fetched: they go back to the pool."""
        with self._progress(db) as progress:
            in_flight = batches.read(db, IN_FLIGHT, self._places(urls))
            batches.erase(db, IN_FLIGHT, in_flight)
            progress.expired += len(in_flight)

    def set_aside(self, db: Connection, urls: Iterable[str]) -> None:
        """This run may not fetch these. That says nothing of them, so a later run finds them
        as they were."""
        with self._progress(db) as progress:
            wanted = self._places(urls)
            in_flight = batches.read(db, IN_FLIGHT, wanted)
            batches.erase(db, IN_FLIGHT, in_flight)
            progress.meter.came_back(int(np.count_nonzero(in_flight["generated_at"])), 0, None)
            known = batches.RowBatch(db, batches.URLS, wanted)
            known["aside_for"][:] = int(self._started_at)
            known.save()

    def recall(self, db: Connection) -> None:
        """Takes back all that is out, as when a run ends or a new one replaces it."""
        batches.erase(db, IN_FLIGHT, batches.read_graph(db, IN_FLIGHT, self.graph))

    def collect(self, db: Connection, now: float, used_bytes: int = 0) -> int:
        """One step of garbage collection. Returns how many URLs went.

        `used_bytes` is what the whole database holds. The policy makes do with what the rest
        leaves of the bound, but keeps a quarter of the bound in any case.
        """
        amend_graph(db, self.graph, used_at=now)
        used_bytes -= garbage_collection.drop_abandoned(db, self._rules, now, used_bytes)
        with self._progress(db) as progress:
            bound, others = self._rules.max_bytes, max(used_bytes - progress.size, 0)
            allowed = max(bound - others, bound // 4) if bound else None
            return garbage_collection.collect(db, self._rules, progress, now, allowed)

    def _await_redirects(self, db: Connection, fetches: list[Fetch], now: float) -> None:
        """A target that the frontier is about to fetch is not handed out as well."""
        followed = [f for f in fetches if f.redirect and f.followed]
        known = batches.read(db, batches.URLS, self._places(f.redirect or "" for f in followed))
        respelled = np.isin(known["key"], self._places(f.url for f in followed)["key"])
        awaited = (known["fetched_at"] == 0) | (respelled & (known["fetched_at"] < now))
        in_flight = as_kind(known[awaited], FLIGHT)
        in_flight["expires_at"] = now + self._rules.time_to_live
        batches.write(db, IN_FLIGHT, in_flight)

    def _places(self, urls: Iterable[str]) -> Array:
        return places(list({found[0] for url in urls if (found := locate(self.graph, url))}))

    @contextmanager
    def _progress(self, db: Connection) -> Iterator[PolicyProgress]:
        progress = PolicyProgress.load(db, self.graph)
        yield progress
        progress.save(db)
