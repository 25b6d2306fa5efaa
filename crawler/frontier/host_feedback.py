"""What a finished visit tells its host's circuit breaker, and its trust in sitemaps' `lastmod`."""

from crawler.base.outcomes import BAD, GOOD, Outcome, outcome_of_status
from crawler.frontier.visit import Visit
from crawler.frontier.visit_outcome import SAVED_BY_LASTMOD
from crawler.rules.throttling.refusals import PAYMENT_OR_LAW, PRICE_HEADER, reason_of_status
from crawler.store.values.entries import CommitEntry


def count_refusal(visit: Visit) -> None:
    """Tells the host of an answer that adds to a run of 402s and 451s, or ends one."""
    response, url = visit.download.response, visit.request.url
    if not visit.online or visit.for_robots:
        return
    refusals = visit.host.breaker.refusals(of_pages=visit.queued.counted)
    # A page that now waits for the browser was served, though this visit ends with no response.
    if visit.queued.shell is not None or (response and outcome_of_status(response.status) in GOOD):
        refusals.served(url)
    elif response and response.status in PAYMENT_OR_LAW and not visit.result.status_is_meant:
        refusals.refused(url, reason_of_status(response.status, response.headers.get(PRICE_HEADER)))


def feed_breaker(visit: Visit, entry: CommitEntry, *, may_be_repaired: bool) -> bool:
    """Tells the host how its page ended. Says whether its source's outlook is now wanted.

    Pages that a redesign has broken are all fetched, for `reparse` to publish after a `repair`.
    """
    breaker = visit.host.breaker
    if not visit.queued.counted or visit.skip_error is not None or visit.replayed:
        return False
    if entry.outcome in GOOD:
        breaker.good_page(gave_items=bool(entry.items))
    elif entry.outcome in BAD:
        had_record = visit.queued.page is not None and visit.queued.page.had_record
        if not (may_be_repaired and had_record and entry.outcome is Outcome.INVALID):
            breaker.bad_page()
    return breaker.wants_outlook


def spot_check(visit: Visit, entry: CommitEntry, now: float) -> None:
    """Compares a page that its sitemap called unchanged with what we had of it."""
    old, new, host = visit.known, entry.known, visit.host
    lied_at = host.record.lastmod_lied_at or 0
    if entry.provisional == SAVED_BY_LASTMOD and lied_at >= visit.began_at:
        entry.confirms = SAVED_BY_LASTMOD
    if not visit.queued.spot_check or old is None:
        return
    # Equal items will do: a rotating advert is no change.
    if new and (
        new.content_hash == old.content_hash
        or (new.items_hash and new.items_hash == old.items_hash)
    ):
        host.spot_checks.passed += 1
    elif new or entry.outcome in (Outcome.GONE, Outcome.REDIRECT):
        host.record.lastmod_lied_at, host.dirty = now, True
        entry.confirms = SAVED_BY_LASTMOD
