"""Hands out the best of some candidates, as far as quotas and paces allow."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from crawler.policy import scan
from crawler.policy import target_rate as rate
from crawler.policy.progress import Progress
from crawler.policy.scoring import quotas
from crawler.policy.scoring.boosts import Evidence
from crawler.store.graph import batches
from crawler.store.graph.batches import HOSTS, LOANS, SOURCES, URLS, Sheet
from crawler.store.graph.records import LOAN, Array, as_kind, hashed
from crawler.store.values.policy import Paces, Pick

_LIMITS = ("source", "host", "address", "sponsor")
_MOST_PARTS = 8


@dataclass(frozen=True)
class Candidates:
    """URLs that are worth fetching and not on loan."""

    seen: Evidence
    rows: Array
    """Of `seen.urls`, best first."""
    weights: Array


class Lending:
    """Serves one call. The numbers that it passes around are positions among the candidates."""

    def __init__(
        self, db: Connection, progress: Progress, candidates: Candidates, loans: Array, paces: Paces
    ) -> None:
        self._db, self._progress, self._loans, self._paces = db, progress, loans, paces
        self._candidates, self._seen = candidates, candidates.seen
        seen, rows = candidates.seen, candidates.rows
        source_at = seen.source_at[rows]
        # For each limit: what each candidate counts against, and the room that is left there.
        self._ids = {
            "source": seen.urls["source"][rows],
            "host": seen.urls["host"][rows],
            "address": np.zeros(len(rows), "i8"),
            "sponsor": _probation(seen)[source_at],
        }
        self._room = {limit: np.full(len(rows), np.inf) for limit in _LIMITS}
        self._used: dict[str, Counter[int]] = {limit: Counter() for limit in _LIMITS}
        lent = _count_in(seen.sources["source"], loans["source"])
        quota = quotas.of_sources(seen.trash, seen.rules) - self._taken(seen.sources, lent)
        slow = np.minimum(quota, quotas.at_once(seen.sources, seen.trash, seen.rules) - lent)
        self._room["source"] = np.where(seen.owed[rows], quota[source_at], slow[source_at])
        on_trial = self._ids["sponsor"] != 0
        siblings = _count_in(self._ids["sponsor"][on_trial], loans["sponsor"])
        first_looks = quotas.first_looks(scan.sponsors(db, seen.sources))
        self._room["sponsor"][on_trial] = first_looks[source_at[on_trial]] - siblings

    def lend(self, want: int) -> tuple[list[Pick], Array]:
        """The picks, and their positions."""
        progress = self._progress
        allowed = np.array(self._reserve(int(want * rate.RESERVE)), int)
        if want:
            progress.cramped = len(allowed) < int(want * rate.RESERVE)
        weights = self._candidates.weights[allowed]
        # With no rate to keep up, a batch is not filled with what is far worse than the last.
        needed = want if self._seen.rules.target_rate else 1
        progress.threshold = rate.next_threshold(progress.threshold, weights.tolist(), needed)
        chosen = allowed[weights >= progress.threshold][:want]
        return self._record(chosen) if len(chosen) else [], chosen

    def _reserve(self, size: int) -> list[int]:
        """The best that fit every limit together. Hosts are read only as they are reached."""
        allowed: list[int] = []
        waiting = (self._room["source"] > 0) & (self._room["sponsor"] > 0)
        for _ in range(_MOST_PARTS):
            if len(allowed) >= size or not waiting.any():
                break
            part = np.flatnonzero(waiting)[: max(2 * size, 256)]
            waiting[part] = False
            self._read_hosts(part)
            full = self._allow(part, allowed, size)
            for limit, ids in full.items():
                waiting &= ~np.isin(self._ids[limit], list(ids))
        return allowed

    def _allow(self, part: Array, allowed: list[int], size: int) -> dict[str, set[int]]:
        """Adds to `allowed`, and returns what it found to be full."""
        full: dict[str, set[int]] = {limit: set() for limit in _LIMITS}
        ids = np.column_stack([self._ids[limit][part] for limit in _LIMITS]).tolist()
        rooms = np.column_stack([self._room[limit][part] for limit in _LIMITS]).tolist()
        for at, its_ids, its_rooms in zip(part.tolist(), ids, rooms, strict=True):
            for limit, id, room in zip(_LIMITS, its_ids, its_rooms, strict=True):
                if self._used[limit][id] >= room:
                    full[limit].add(id)
                    full["host"].add(its_ids[1])
                    break
            else:
                for limit, id in zip(_LIMITS, its_ids, strict=True):
                    self._used[limit][id] += 1
                allowed.append(at)
                if len(allowed) == size:
                    break
        return full

    def _read_hosts(self, part: Array) -> None:
        seen, rules, loans = self._seen, self._seen.rules, self._loans
        urls = seen.urls.take(self._candidates.rows[part])
        hosts = Sheet(self._db, HOSTS, urls)
        host_at, ids = hosts.at(urls), hosts["host"].tolist()
        source_at = np.searchsorted(seen.sources["source"], hosts["source"])
        quota = quotas.of_hosts(hosts.rows, seen.sources[source_at], seen.trash[source_at], rules)
        names = batches.read_text(self._db, HOSTS, hosts.rows, "name")
        pace = quotas.within_pace(np.array([self._paces.host(names[id]) for id in ids]), rules)
        pace[[self._paces.is_postponed(names[id]) for id in ids]] = 0
        lent = _count_in(hosts["host"], loans["host"])
        room = np.minimum(quota - self._taken(hosts.rows, lent), pace - lent)
        self._room["host"][part] = room[host_at]

        known = batches.read_text(self._db, HOSTS, hosts.rows, "address")
        addresses = np.array([hashed(known[id]) if id in known else 0 for id in ids], "i8")
        gaps = np.array([self._paces.address(known[id]) if id in known else 0.0 for id in ids])
        room = quotas.within_pace(gaps, rules) - _count_in(addresses, loans["address"])
        self._ids["address"][part], self._room["address"][part] = addresses[host_at], room[host_at]

    def _taken(self, rows: Array, lent: Array) -> Array:
        """What is still out from the last pass counts in this one."""
        taken = np.where(rows["pass_number"] == self._progress.pass_number, rows["taken"], 0)
        return np.asarray(np.maximum(taken, lent))

    def _record(self, chosen: Array) -> list[Pick]:
        db, progress, seen = self._db, self._progress, self._seen
        rows, target = self._candidates.rows[chosen], seen.rules.target_rate
        urls = seen.urls.take(rows)
        loans = as_kind(urls, LOAN)
        loans["lent_at"] = seen.now
        if target:
            loans["lent_at"] = [progress.meter.spend(target) for _ in chosen]
        loans["expires_at"] = loans["lent_at"] + seen.rules.time_to_live
        for limit in ("address", "sponsor"):
            loans[limit] = self._ids[limit][chosen]
        batches.write(db, LOANS, loans)
        for by, sheet in (("host", Sheet(db, HOSTS, urls)), ("source", Sheet(db, SOURCES, urls))):
            sheet["taken"][:] = self._taken(sheet.rows, self._lent_before(sheet, by))
            sheet["pass_number"][:] = progress.pass_number
            sheet.add("taken", sheet.at(urls))
            sheet.save()
        names = batches.read_text(db, URLS, urls, "url")
        weights = self._candidates.weights[chosen]
        columns = (weights, loans["lent_at"], loans["expires_at"], seen.new[rows], urls["seed"])
        values = zip(urls["key"].tolist(), *(column.tolist() for column in columns), strict=True)
        return [Pick(names[key], *rest) for key, *rest in values]

    def _lent_before(self, sheet: Sheet, by: str) -> Array:
        return _count_in(sheet[by], self._loans[by])


def _count_in(ids: Array, among: Array) -> Array:
    among = np.sort(among)
    return np.asarray(np.searchsorted(among, ids, "right") - np.searchsorted(among, ids))


def _probation(seen: Evidence) -> Array:
    """For each source that is unseen and known only by a breeding source's word, that source."""
    sources = seen.sources
    doubtful = (sources["fetched"] == 0) & (sources["vouchers"] == 0) & ~sources["seeded"]
    return np.where(doubtful & (seen.rules.strength("slow_start") > 0), sources["sponsor"], 0)
