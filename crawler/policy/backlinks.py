"""Keeps each URL's backlinks and authority equal to the sum of the links that are stored.

A page's row says what each of its links was credited. To change a page is to take that back and
credit anew, so authority converges page by page, with no job that needs the whole graph.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from crawler.conf.policy_settings import PolicyRules
from crawler.policy.progress import PolicyProgress
from crawler.policy.scan import trash_of
from crawler.policy.scoring import authority, semantic
from crawler.policy.working_set import PAGE_BYTES, SLACK, WorkingSet
from crawler.store.graph import batches
from crawler.store.graph.batches import PAGES, RowBatch
from crawler.store.graph.records import LINK, PLACE, Array, as_kind


@dataclass(frozen=True)
class Outlinks:
    pages: Array
    links: Array
    page_at: Array
    """For each link, its row of `pages`. It never falls."""

    @classmethod
    def of(cls, pages: Array, lists: list[Array]) -> "Outlinks":
        page_at = np.repeat(np.arange(len(lists)), [len(links) for links in lists])
        return cls(pages, batches.join(lists, LINK), page_at.astype(int))

    @classmethod
    def stored(cls, db: Connection, urls: Array) -> "Outlinks":
        return cls.of(*batches.read_links(db, urls))

    def lists(self) -> list[Array]:
        ends = np.searchsorted(self.page_at, np.arange(len(self.pages) + 1)).tolist()
        return [self.links[ends[n] : ends[n + 1]] for n in range(len(self.pages))]

    def by_key(self) -> Mapping[int, tuple[Array, Array]]:
        pairs = zip(self.pages["terms"], self.lists(), strict=True)
        return dict(zip(self.pages["key"].tolist(), pairs, strict=True))

    @property
    def external(self) -> Array:
        return np.asarray(self.links["source"] != self.pages["source"][self.page_at])

    def sizes(self) -> Array:
        counts = np.bincount(self.page_at, minlength=len(self.pages))
        return np.asarray(PAGE_BYTES + (SLACK * LINK.itemsize * counts).astype(int))


def withdraw(working: WorkingSet, old: Outlinks) -> None:
    """Takes back what the pages' links were credited. Their rows are the caller's to replace."""
    urls = working.urls
    at = urls.at(old.links)
    if len(urls.rows):
        # A URL that was collected and found again has had nothing from this page.
        at[urls["born"][at] > old.pages["credited_at"][old.page_at]] = -1
    _book(working, old, at, -1)
    unlinked = urls["backlinks"] == 0
    urls["authority"][unlinked] = urls["semantic"][unlinked] = 0
    own = urls.at(old.pages)
    urls["linking"][own[own >= 0]] = False


def credit(working: WorkingSet, new: Outlinks, due: Array) -> None:
    """Shares out what is `due` from each page among its links, and stores them."""
    urls, at = working.urls, working.urls.at(new.links)
    new.links["authority"] = authority.shared_out(due, new.page_at, new.external)
    likeness = semantic.likeness(new.pages["terms"][new.page_at], _terms(working, new, at))
    new.links["semantic"] = new.links["authority"] * likeness
    # Never before a target was born, even if the clock has been set back.
    new.pages["credited_at"] = urls["born"].max(initial=working.now)
    _book(working, new, at, 1)
    own = urls.at(new.pages)
    urls["passed"][own], urls["linking"][own] = due, True
    batches.write_links(working.db, new.pages, new.lists())


def recredit(
    db: Connection, pages: Array, rules: PolicyRules, progress: PolicyProgress, now: float
) -> Array:
    """Brings the links of these pages up to date. Returns the URLs that it touched."""
    stored = Outlinks.stored(db, pages)
    known = batches.join([as_kind(stored.pages, PLACE), as_kind(stored.links, PLACE)], PLACE)
    working = WorkingSet(db, progress, now, known)
    due = due_from(working, stored.pages, trash_of(db, working.sources.rows, rules))
    withdraw(working, stored)
    credit(working, stored, due)
    working.save()
    return working.urls.rows


def due_from(working: WorkingSet, pages: Array, trash: Array) -> Array:
    own = working.urls.rows.take(working.urls.at(pages))
    return authority.to_pass_on(own, trash[working.sources.at(pages)])


def _book(working: WorkingSet, some: Outlinks, at: Array, sign: int) -> None:
    urls, links, external = working.urls, some.links, some.external & (at >= 0)
    urls.add("backlinks", at, sign)
    urls.add("outside", at[external], sign)
    urls.add("authority", at, sign * links["authority"])
    urls.add("semantic", at, sign * links["semantic"])
    targets = working.sources.at(links)[external]
    working.sources.add("authority", targets, sign * links["authority"][external])
    sizes = sign * some.sizes()
    urls.add("size", urls.at(some.pages), sizes)
    working.progress.size += int(sizes.sum())


def _terms(working: WorkingSet, new: Outlinks, at: Array) -> Array:
    """The term vector of each link's target, or until that is fetched, of its source."""
    source_at = working.sources.at(new.links)
    terms = working.sources["terms"][source_at] * (source_at >= 0)[:, None]
    fetched = RowBatch(working.db, PAGES, new.links[(at >= 0) & (working.urls["good_at"][at] > 0)])
    own = fetched.at(new.links)
    terms[own >= 0] = fetched["terms"][own[own >= 0]]
    return np.asarray(terms)
