"""Keeps the counts from which a source's trash score and quality are worked out."""

from collections.abc import Mapping, Sequence

import numpy as np

from crawler.base.outcomes import Outcome
from crawler.conf.policy_settings import PolicyRules
from crawler.policy.backlinks import Outlinks
from crawler.policy.scan import sponsor_keys
from crawler.policy.scoring import semantic, trash
from crawler.policy.working_set import REFERRAL_BYTES, WorkingSet
from crawler.store.graph import batches
from crawler.store.graph.batches import REFERRALS, SOURCES, RowBatch
from crawler.store.graph.records import REFERRAL, Array, GraphKey, hashed
from crawler.store.values.policy import Fetch


class Reputation:
    """Made before a batch changes the working set."""

    def __init__(self, working: WorkingSet, rules: PolicyRules) -> None:
        self._ledger, self._rules = working, rules
        self._looked = working.sources["pages"] > 0
        self._bred = trash.breeds(working.sources.rows)

    def note_pages(self, new: Outlinks, first_read: Mapping[GraphKey, Fetch]) -> None:
        """A page counts once, when it is first read."""
        hosts, sources = self._ledger.hosts, self._ledger.sources
        fetches = [first_read.get(key) for key in new.pages[["source", "host", "key"]].tolist()]
        own = np.where([fetch is not None for fetch in fetches], sources.at(new.pages), -1)
        own = own.astype(int)

        def a_page(which: Array) -> Array:
            return np.bincount(new.page_at, which, len(new.pages))

        stranger = self._first_mention(new, sources, "source")
        new_host = self._first_mention(new, hosts, "host") & ~stranger
        host = hosts.at(new.links)
        obscure = (hosts["fetched"][host] == 0) & ~hosts["vouched"][host] & ~stranger
        # Farms name each other's hosts. An honest page that names a platform's is no farm.
        sources.add("growth", own, a_page(new_host) > 0)
        growing = sources["growth"] > 0.5 * sources["pages"]
        of_a_farm = ~new.external | (growing & (sources["hosts"] > 3))[sources.at(new.links)]
        links = a_page(np.ones(len(new.links)))
        sources.add("links", own, links)
        sources.add("external", own, a_page(new.external & ~of_a_farm))
        sources.add("strangers", own, a_page(stranger))
        named = a_page(new_host & of_a_farm), a_page(obscure & of_a_farm)
        sources.add("sprawl", own, trash.sprawl(*named, links, sources["hosts"][own]))
        for at, terms, fetch in zip(own, new.pages["terms"], fetches, strict=True):
            if fetch is not None:
                self._note_text(sources.rows[at], terms, fetch)
        self._note_sponsors(new, stranger)

    def note_referrals(self, new: Outlinks, scores: Array, addresses: Sequence[str | None]) -> None:
        working, hosts, sources = self._ledger, self._ledger.hosts, self._ledger.sources
        external = new.external & (sources.at(new.links) >= 0)
        links, page_at = new.links[external], new.page_at[external]
        respectable = (scores < trash.SUSPECT) & ~trash.breeds(sources.rows)
        vouches = respectable[sources.at(new.pages)][page_at]
        vouched = np.unique(hosts.at(links[vouches]))
        vouched = vouched[vouched >= 0]
        sources.add("vouched_hosts", sources.at(hosts.rows[vouched]), ~hosts["vouched"][vouched])
        hosts["vouched"][vouched] = True

        pairs = np.zeros(len(links), REFERRAL)
        pairs["source"], pairs["target"] = new.pages["source"][page_at], links["source"]
        first = np.unique(_pair_ids(pairs), return_index=True)[1]
        pairs, page_at = pairs[first], page_at[first]
        pairs["vouches"] = vouches[first]
        pairs["located"] = [addresses[at] is not None for at in page_at]
        stored = batches.read(working.db, REFERRALS, pairs)
        fresh = ~np.isin(_pair_ids(pairs), _pair_ids(stored))
        doubted = np.isin(_pair_ids(pairs), _pair_ids(stored[~stored["vouches"]]))
        pairs["located"] &= fresh
        pairs["located"] |= np.isin(_pair_ids(pairs), _pair_ids(stored[stored["located"]]))
        target = sources.find(pairs["target"])
        for at, page in zip(target[fresh], page_at[fresh], strict=True):
            if (address := addresses[page]) is not None:
                if sources["located"][at] < trash.MAX_LOCATED:
                    sources["addresses"][at] |= _bit(address)
                sources["located"][at] += 1
        sources.add("referrers", target, fresh)
        sources.add("vouchers", target, pairs["vouches"] & (fresh | doubted))
        batches.write(working.db, REFERRALS, pairs[fresh | doubted & pairs["vouches"]])
        working.progress.size += REFERRAL_BYTES * int(fresh.sum())

    def tell_sponsors(self) -> None:
        """Once the working set is saved: each sponsor learns what became of those that it named."""
        rows = self._ledger.sources.rows
        looked = (rows["pages"] > 0).astype(int) - self._looked
        bred = trash.breeds(rows).astype(int) - self._bred
        news = (rows["sponsor"] != 0) & ((looked != 0) | (bred != 0))
        if news.any():
            sponsors = RowBatch(self._ledger.db, SOURCES, sponsor_keys(rows[news]))
            at = sponsors.find(rows["sponsor"][news])
            sponsors.add("looked", at, looked[news])
            sponsors.add("bred", at, bred[news])
            sponsors.save()

    def _note_text(self, source: Array, terms: Array, fetch: Fetch) -> None:
        language = fetch.content.language if fetch.content else None
        source["pages"] += 1
        source["duplicates"] += fetch.outcome is Outcome.DUPLICATE
        source["terms"] = semantic.blend(source["terms"], terms, int(source["pages"]))
        if language is None:
            source["wordless"] += 1
        else:
            source["languages"] |= _bit(language)
            source["foreign"] += language not in (self._rules.languages or (language,))

    def _note_sponsors(self, new: Outlinks, stranger: Array) -> None:
        sources = self._ledger.sources
        sponsor = sources.at(new.pages)[new.page_at[stranger]]
        breeding = trash.breeds(sources.rows)[sponsor]
        sponsor, named = sponsor[breeding], sources.at(new.links[stranger])[breeding]
        sources["sponsor"][named] = sources["source"][sponsor]
        sources["generation"][named] = sources["generation"][sponsor] + 1

    @staticmethod
    def _first_mention(new: Outlinks, batch: RowBatch, field: str) -> Array:
        """Which links are the first ever to their source or host."""
        at = batch.at(new.links)
        first = np.zeros(len(at), bool)
        first[np.unique(new.links[field], return_index=True)[1]] = True
        own = new.links[field] == new.pages[field][new.page_at]
        return np.asarray(first & (at >= 0) & batch.created[at] & ~own)


def _pair_ids(pairs: Array) -> Array:
    return np.asarray(pairs["source"] * 0x2545F4914F6CDD1D ^ pairs["target"])


def _bit(name: str) -> np.uint64:
    return np.uint64(1 << hashed(name) % 64)
