"""Takes in what a batch of fetches showed."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from crawler.base.outcomes import Outcome
from crawler.base.times import MAX_SKEW
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import backlinks
from crawler.policy.backlinks import Outlinks
from crawler.policy.progress import PolicyProgress
from crawler.policy.reputation import Reputation
from crawler.policy.scan import trash_of
from crawler.policy.scoring import freshness, semantic
from crawler.policy.working_set import WorkingSet
from crawler.store.graph import batches
from crawler.store.graph.batches import PAGES
from crawler.store.graph.records import (
    LINK,
    PAGE,
    TERMS,
    Array,
    FetchState,
    GraphKey,
    Names,
    as_kind,
    is_followable,
    locate,
    places,
)
from crawler.store.values.policy import Fetch, PageContent

_STANDINGS = {
    Outcome.OK: FetchState.GOOD,
    Outcome.UNCHANGED: FetchState.GOOD,
    Outcome.DUPLICATE: FetchState.DUPLICATE,
    Outcome.REDIRECT: FetchState.REDIRECT,
    Outcome.GONE: FetchState.GONE,
    Outcome.FAILED: FetchState.FAILING,
    Outcome.INVALID: FetchState.FAILING,
    Outcome.CHALLENGE: FetchState.BARRED,
    Outcome.REFUSED: FetchState.BARRED,
    Outcome.DISALLOWED: FetchState.BARRED,
    Outcome.SKIPPED: FetchState.BARRED,
}
_ALIVE = (FetchState.GOOD, FetchState.DUPLICATE)
_SOURCE_FADE = 0.995


def learn(
    db: Connection,
    fetches: Sequence[Fetch],
    rules: PolicyRules,
    progress: PolicyProgress,
    now: float,
) -> Array:
    """Returns the URLs that it touched."""
    named: dict[GraphKey, Names] = {}
    latest: dict[GraphKey, Fetch] = {}
    for fetch in fetches:
        if found := locate(progress.graph, fetch.url):
            named[found[0]], latest[found[0]] = found[1], fetch
    targets = {place: _targets(progress.graph, place, f, named) for place, f in latest.items()}
    # A redirect that only respells its URL says nothing of the page, whose own fetch follows.
    respelled = {p: f for p, f in latest.items() if f.redirect and _is_at(progress.graph, p, f)}
    latest = {p: f for p, f in latest.items() if not (p in respelled and f.followed)}
    fetched = places(list(latest))
    old = Outlinks.stored(db, fetched)
    working = WorkingSet(db, progress, now, old.links, named)
    reputation = Reputation(working, rules)
    stored = old.by_key()
    kept: dict[GraphKey, tuple[Array, Array]] = {}
    first_read: dict[GraphKey, Fetch] = {}
    rows = zip(working.urls.at(fetched), working.sources.at(fetched), strict=True)
    _count_first_fetches(working, fetched, list(latest.values()))
    for (place, fetch), (url_at, source_at) in zip(latest.items(), rows, strict=True):
        url, source = working.urls.rows[url_at], working.sources.rows[source_at]
        if fetch.content and not url["linking"] and not url["good_at"]:
            first_read[place] = fetch
        _note(url, source, fetch, progress, now)
        if fetch.content or fetch.redirect:
            terms = np.frombuffer(fetch.content.terms if fetch.content else bytes(TERMS), "i1")
            kept[place] = terms, as_kind(places(targets[place]), LINK)
        elif place.key in stored and url["standing"] != FetchState.GONE:
            kept[place] = stored[place.key]
    new = Outlinks.of(as_kind(places(list(kept)), PAGE), [pair[1] for pair in kept.values()])
    new.pages["terms"] = np.array([pair[0] for pair in kept.values()]).reshape(-1, TERMS)
    reputation.note_pages(new, first_read)
    trash = trash_of(db, working.sources.rows, rules)
    reputation.note_referrals(new, trash, [latest[place].address for place in kept])
    due = backlinks.due_from(working, new.pages, trash)
    backlinks.withdraw(working, old)
    batches.erase(db, PAGES, old.pages[~np.isin(old.pages["key"], new.pages["key"])])
    backlinks.credit(working, new, due)
    _view(working, new)
    working.save()
    reputation.tell_sponsors()
    addresses = {(p.source, p.host): f.address for p, f in latest.items() if f.address}
    batches.write_addresses(db, addresses)
    return working.urls.rows


def _is_at(graph: int, place: GraphKey, fetch: Fetch) -> bool:
    found = locate(graph, fetch.redirect or "")
    return found is not None and found[0] == place


def _targets(
    graph: int, page: GraphKey, fetch: Fetch, named: dict[GraphKey, Names]
) -> list[GraphKey]:
    """The distinct other pages that it leads to, which are added to `named`."""
    urls = [fetch.redirect] if fetch.redirect else fetch.content.links if fetch.content else ()
    targets = {}
    for url in urls:
        if is_followable(url) and (found := locate(graph, url)) and found[0] != page:
            targets[found[0]] = named.setdefault(*found)
    return list(targets)


def _count_first_fetches(working: WorkingSet, fetched: Array, fetches: list[Fetch]) -> None:
    first = working.urls["standing"][working.urls.at(fetched)] == FetchState.NEW
    good = np.array([_STANDINGS[f.outcome] <= FetchState.REDIRECT for f in fetches], bool)
    for batch in (working.hosts, working.sources):
        batch.add("fetched", batch.at(fetched), first)
        batch.add("good", batch.at(fetched), first & good)
    working.progress.fetched += int(first.sum())


def _note(url: Array, source: Array, fetch: Fetch, progress: PolicyProgress, now: float) -> None:
    standing = _STANDINGS[fetch.outcome]
    if standing in _ALIVE:
        amount = _compare(url, fetch.content) if fetch.content else 0.0
        if 0 < url["good_at"] <= now + MAX_SKEW:
            interval = max(now - float(url["good_at"]), 1e-3)
            freshness.note(url, amount, interval)
            freshness.note(source, amount, interval, _SOURCE_FADE)
            progress.changed += amount > 0
        url["good_at"] = now
    elif standing is FetchState.BARRED:
        # A refusal is an answer, and not an error to be tried again soon.
        url["good_at"] = 0
    failed = standing > FetchState.REDIRECT
    url["failures"] = min(int(url["failures"]) + 1, 255) if failed else 0
    url["standing"], url["status"] = standing, min(fetch.status or 0, 999)
    url["fetched_at"] = source["fetched_at"] = now


def _compare(url: Array, content: PageContent) -> float:
    sketch = np.frombuffer(content.sketch, "u1")
    amount = freshness.amount_of_change(url, content.digest, sketch)
    url["digest"], url["sketch"], url["closeness"] = content.digest, sketch, content.closeness
    return amount


def _view(working: WorkingSet, new: Outlinks) -> None:
    urls = working.urls
    at, page = urls.at(new.links), urls.at(new.pages)[new.page_at]
    seen = (at >= 0) & (urls["standing"][page] <= FetchState.REDIRECT)
    urls["viewed_at"][at[seen]] = working.now
    unread = seen & (urls["standing"][at] == FetchState.NEW)
    np.maximum.at(urls["closeness"], at[unread], semantic.HEARSAY * urls["closeness"][page[unread]])
