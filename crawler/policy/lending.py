"""Hands out the best of some candidates, as far as quotas and paces allow."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
from sqlalchemy import Connection

from crawler.policy import quotas, rate, sheets
from crawler.policy.boosts import Evidence
from crawler.policy.progress import Progress
from crawler.policy.records import LOAN, Array, as_kind, hashed
from crawler.policy.sheets import HOSTS, LOANS, SOURCES, URLS, Sheet
from crawler.policy.values import Paces, Pick


@dataclass(frozen=True)
class Candidates:
    """URLs that are worth fetching and not on loan."""

    seen: Evidence
    rows: Array
    """Of `seen.urls`, best first."""
    weights: Array


def rank_within(groups: Array) -> Array:
    """How many earlier entries are of the same group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return ranks


def _count_in(ids: Array, among: Array) -> Array:
    among = np.sort(among)
    return np.asarray(np.searchsorted(among, ids, "right") - np.searchsorted(among, ids))


class Lending:
    def __init__(self, db: Connection, progress: Progress, loans: Array, paces: Paces) -> None:
        self._db, self._progress, self._loans, self._paces = db, progress, loans, paces

    def lend(self, candidates: Candidates, want: int) -> tuple[list[Pick], Array]:
        """The picks, and the weights and places of the next best."""
        seen, progress = candidates.seen, self._progress
        reserve = int(want * rate.RESERVE)
        order = self._within_source_room(candidates)
        allowed: list[tuple[int, int]] = []
        used: Counter[tuple[str, int]] = Counter()
        spent = np.zeros(len(order), bool)
        while len(allowed) < reserve and not spent.all():
            part = np.flatnonzero(~spent)[: max(2 * reserve, 256)]
            spent[part] = True
            allowed += self._allow(candidates, order[part], used, reserve - len(allowed))
            full = [host for kind, host in used if kind == "full"]
            spent |= np.isin(seen.urls["host"][candidates.rows[order]], full)
        at = np.array([at for at, _ in allowed], int)
        weights = candidates.weights[at]
        if want:
            enough = float(weights[:want][-1]) if len(at) else 0.0
            ample = float(weights[-1]) if len(at) else 0.0
            progress.threshold = rate.next_threshold(progress.threshold, enough, ample)
        chosen = np.flatnonzero(weights >= progress.threshold)[:want]
        addresses = np.array([address for _, address in allowed], "i8")[chosen]
        picks = self._record(seen, candidates.rows[at[chosen]], weights[chosen], addresses)
        return picks, at[chosen]

    def _within_source_room(self, candidates: Candidates) -> Array:
        """Drops, in bulk, what lies far past its source's limit."""
        seen = candidates.seen
        source_at = seen.source_at[candidates.rows]
        lent = _count_in(seen.sources["source"], self._loans["source"])
        room = quotas.of_sources(seen.trash, seen.rules) - self._taken(seen.sources, lent)
        slow_start = quotas.at_once(seen.sources, seen.trash, seen.rules) - lent
        self._room, self._slow_start = room, slow_start
        owed = seen.owed[candidates.rows]
        return np.flatnonzero((room[source_at] > 0) & (owed | (slow_start[source_at] > 0)))

    def _taken(self, rows: Array, lent: Array) -> Array:
        """What is still out from the last pass counts in this one."""
        taken = np.where(rows["pass_number"] == self._progress.pass_number, rows["taken"], 0)
        return np.asarray(np.maximum(taken, lent))

    def _allow(
        self, candidates: Candidates, part: Array, used: Counter[tuple[str, int]], most: int
    ) -> list[tuple[int, int]]:
        """Those that fit every limit, each with its address. `used` counts them."""
        seen, rules, loans = candidates.seen, candidates.seen.rules, self._loans
        rows = candidates.rows[part]
        urls, source_at = seen.urls.take(rows), seen.source_at[rows]
        hosts = Sheet(self._db, HOSTS, urls)
        names = sheets.read_text(self._db, HOSTS, hosts.rows, "name")
        addresses = sheets.read_text(self._db, HOSTS, hosts.rows, "address")
        of_host = np.searchsorted(seen.sources["source"], hosts["source"])
        lent = _count_in(hosts["host"], loans["host"])
        quota = quotas.of_hosts(hosts.rows, seen.sources[of_host], seen.trash[of_host], rules)
        pace = [
            quotas.within_pace(self._paces.host(names[h]), rules) for h in hosts["host"].tolist()
        ]
        host_room = np.minimum(quota - self._taken(hosts.rows, lent), pace - lent)
        on_address, on_sponsor = (Counter(loans[by].tolist()) for by in ("address", "sponsor"))

        @cache
        def address_room(address: str | None) -> tuple[int, float]:
            if address is None:
                return 0, np.inf
            room = quotas.within_pace(self._paces.address(address), rules)
            return hashed(address), room - on_address[hashed(address)]

        source_room = np.where(
            seen.owed[rows],
            self._room[source_at],
            np.minimum(self._room, self._slow_start)[source_at],
        )
        columns = (
            part,
            urls["source"],
            source_room,
            urls["host"],
            host_room[hosts.at(urls)],
            _probation(seen)[source_at],
        )
        allowed = []
        for at, source, for_source, host, for_host, sponsor in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            address, for_address = address_room(addresses.get(host))
            for_sponsor = quotas.UNSEEN_SIBLINGS - on_sponsor[sponsor] if sponsor else np.inf
            limits = {
                ("source", source): for_source,
                ("host", host): for_host,
                ("address", address): for_address,
                ("sponsor", sponsor): for_sponsor,
            }
            if all(used[limit] < room for limit, room in limits.items()):
                used.update(limits.keys())
                allowed.append((at, address))
                if len(allowed) == most:
                    break
            else:
                used["full", host] = 1
        return allowed

    def _record(self, seen: Evidence, rows: Array, weights: Array, addresses: Array) -> list[Pick]:
        db, progress, rules = self._db, self._progress, seen.rules
        urls = seen.urls.take(rows)
        target = rules.target_rate
        slots = [progress.meter.spend(target) if target else seen.now for _ in rows]
        loans = as_kind(urls, LOAN)
        loans["lent_at"], loans["address"] = slots, addresses
        loans["expires_at"] = loans["lent_at"] + rules.time_to_live
        loans["sponsor"] = _probation(seen)[seen.source_at[rows]]
        sheets.write(db, LOANS, loans)
        for kind in (HOSTS, SOURCES):
            sheet = Sheet(db, kind, urls)
            sheet["taken"][sheet["pass_number"] != progress.pass_number] = 0
            sheet["pass_number"][:] = progress.pass_number
            sheet.add("taken", sheet.at(urls))
            sheet.save()
        names = sheets.read_text(db, URLS, urls, "url")
        columns = (urls["key"], weights, loans["lent_at"], loans["expires_at"])
        return [
            Pick(names[key], *rest)
            for key, *rest in zip(
                *(c.tolist() for c in (*columns, seen.new[rows], urls["seed"])), strict=True
            )
        ]


def _probation(seen: Evidence) -> Array:
    """For each source that is unseen and known only by a breeding source's word, that source."""
    sources = seen.sources
    doubtful = (sources["fetched"] == 0) & (sources["vouchers"] == 0) & ~sources["seeded"]
    return np.where(doubtful & (seen.rules.strength("slow_start") > 0), sources["sponsor"], 0)
