"""Takes in what a batch of fetches showed."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from crawler.base.outcomes import Outcome
from crawler.base.times import MAX_SKEW
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import backlinks
from crawler.policy.backlinks import Outlinks
from crawler.policy.progress import Progress
from crawler.policy.reputation import Reputation
from crawler.policy.scan import trash_of
from crawler.policy.scoring import freshness, semantic
from crawler.policy.working_set import Ledger
from crawler.store.graph import batches
from crawler.store.graph.batches import PAGES
from crawler.store.graph.records import (
    LINK,
    PAGE,
    TERMS,
    Array,
    Names,
    Place,
    Standing,
    as_kind,
    is_followable,
    locate,
    places,
)
from crawler.store.values.policy import Content, Fetch

_STANDINGS = {
    Outcome.OK: Standing.GOOD,
    Outcome.UNCHANGED: Standing.GOOD,
    Outcome.DUPLICATE: Standing.DUPLICATE,
    Outcome.REDIRECT: Standing.REDIRECT,
    Outcome.GONE: Standing.GONE,
    Outcome.FAILED: Standing.FAILING,
    Outcome.INVALID: Standing.FAILING,
    Outcome.CHALLENGE: Standing.BARRED,
    Outcome.REFUSED: Standing.BARRED,
    Outcome.DISALLOWED: Standing.BARRED,
    Outcome.SKIPPED: Standing.BARRED,
}
_ALIVE = (Standing.GOOD, Standing.DUPLICATE)
_SOURCE_FADE = 0.995


def learn(
    db: Connection, fetches: Sequence[Fetch], rules: PolicyRules, progress: Progress, now: float
) -> Array:
    """Returns the URLs that it touched."""
    named: dict[Place, Names] = {}
    latest: dict[Place, Fetch] = {}
    for fetch in fetches:
        if found := locate(progress.graph, fetch.url):
            named[found[0]], latest[found[0]] = found[1], fetch
    targets = {place: _targets(progress.graph, place, f, named) for place, f in latest.items()}
    # A redirect that only respells its URL says nothing of the page, whose own fetch follows.
    respelled = {p: f for p, f in latest.items() if f.redirect and _is_at(progress.graph, p, f)}
    latest = {p: f for p, f in latest.items() if not (p in respelled and f.followed)}
    fetched = places(list(latest))
    old = Outlinks.stored(db, fetched)
    ledger = Ledger(db, progress, now, old.links, named)
    reputation = Reputation(ledger, rules)
    stored = old.by_key()
    kept: dict[Place, tuple[Array, Array]] = {}
    first_read: dict[Place, Fetch] = {}
    rows = zip(ledger.urls.at(fetched), ledger.sources.at(fetched), strict=True)
    _count_first_fetches(ledger, fetched, list(latest.values()))
    for (place, fetch), (url_at, source_at) in zip(latest.items(), rows, strict=True):
        url, source = ledger.urls.rows[url_at], ledger.sources.rows[source_at]
        if fetch.content and not url["linking"] and not url["good_at"]:
            first_read[place] = fetch
        _note(url, source, fetch, progress, now)
        if fetch.content or fetch.redirect:
            terms = np.frombuffer(fetch.content.terms if fetch.content else bytes(TERMS), "i1")
            kept[place] = terms, as_kind(places(targets[place]), LINK)
        elif place.key in stored and url["standing"] != Standing.GONE:
            kept[place] = stored[place.key]
    new = Outlinks.of(as_kind(places(list(kept)), PAGE), [pair[1] for pair in kept.values()])
    new.pages["terms"] = np.array([pair[0] for pair in kept.values()]).reshape(-1, TERMS)
    reputation.note_pages(new, first_read)
    trash = trash_of(db, ledger.sources.rows, rules)
    reputation.note_referrals(new, trash, [latest[place].address for place in kept])
    due = backlinks.due_from(ledger, new.pages, trash)
    backlinks.withdraw(ledger, old)
    batches.erase(db, PAGES, old.pages[~np.isin(old.pages["key"], new.pages["key"])])
    backlinks.credit(ledger, new, due)
    _view(ledger, new)
    ledger.save()
    reputation.tell_sponsors()
    addresses = {(p.source, p.host): f.address for p, f in latest.items() if f.address}
    batches.write_addresses(db, addresses)
    return ledger.urls.rows


def _is_at(graph: int, place: Place, fetch: Fetch) -> bool:
    found = locate(graph, fetch.redirect or "")
    return found is not None and found[0] == place


def _targets(graph: int, page: Place, fetch: Fetch, named: dict[Place, Names]) -> list[Place]:
    """The distinct other pages that it leads to, which are added to `named`."""
    urls = [fetch.redirect] if fetch.redirect else fetch.content.links if fetch.content else ()
    targets = {}
    for url in urls:
        if is_followable(url) and (found := locate(graph, url)) and found[0] != page:
            targets[found[0]] = named.setdefault(*found)
    return list(targets)


def _count_first_fetches(ledger: Ledger, fetched: Array, fetches: list[Fetch]) -> None:
    first = ledger.urls["standing"][ledger.urls.at(fetched)] == Standing.NEW
    good = np.array([_STANDINGS[f.outcome] <= Standing.REDIRECT for f in fetches], bool)
    for sheet in (ledger.hosts, ledger.sources):
        sheet.add("fetched", sheet.at(fetched), first)
        sheet.add("good", sheet.at(fetched), first & good)
    ledger.progress.fetched += int(first.sum())


def _note(url: Array, source: Array, fetch: Fetch, progress: Progress, now: float) -> None:
    standing = _STANDINGS[fetch.outcome]
    if standing in _ALIVE:
        amount = _compare(url, fetch.content) if fetch.content else 0.0
        if 0 < url["good_at"] <= now + MAX_SKEW:
            interval = max(now - float(url["good_at"]), 1e-3)
            freshness.note(url, amount, interval)
            freshness.note(source, amount, interval, _SOURCE_FADE)
            progress.changed += amount > 0
        url["good_at"] = now
    elif standing is Standing.BARRED:
        # A refusal is an answer, and not an error to be tried again soon.
        url["good_at"] = 0
    failed = standing > Standing.REDIRECT
    url["failures"] = min(int(url["failures"]) + 1, 255) if failed else 0
    url["standing"], url["status"] = standing, min(fetch.status or 0, 999)
    url["fetched_at"] = source["fetched_at"] = now


def _compare(url: Array, content: Content) -> float:
    sketch = np.frombuffer(content.sketch, "u1")
    amount = freshness.amount_of_change(url, content.digest, sketch)
    url["digest"], url["sketch"], url["closeness"] = content.digest, sketch, content.closeness
    return amount


def _view(ledger: Ledger, new: Outlinks) -> None:
    urls = ledger.urls
    at, page = urls.at(new.links), urls.at(new.pages)[new.page_at]
    seen = (at >= 0) & (urls["standing"][page] <= Standing.REDIRECT)
    urls["viewed_at"][at[seen]] = ledger.now
    unread = seen & (urls["standing"][at] == Standing.NEW)
    np.maximum.at(urls["closeness"], at[unread], semantic.HEARSAY * urls["closeness"][page[unread]])
