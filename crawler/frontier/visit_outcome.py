"""What a finished visit comes to: its outcome, and its entry for the commit."""

import hashlib
from dataclasses import replace

from scrapy.exceptions import IgnoreRequest, StopDownload

from crawler.base import meta
from crawler.base.outcomes import GOOD, Cause, Outcome, Reason, Skip, outcome_of_status
from crawler.downloader.errors import ErrorKind
from crawler.frontier.visit import RequestSkipped, Visit
from crawler.redaction.known_secrets import KNOWN, LOST
from crawler.redaction.redact import redact_reason, redact_url
from crawler.rules.challenges.detection import PageKind
from crawler.rules.challenges.redirects import place_mark, place_of
from crawler.rules.changes.discontinued import says_discontinued
from crawler.rules.throttling.refusals import PAYMENT_OR_LAW, PRICE_HEADER, reason_of_status
from crawler.store.archive import warc
from crawler.store.values.entries import CommitEntry, Exchange, LastResponse
from crawler.urls.normalization import origin_of

SAVED_BY_LASTMOD = "lastmod"
_SKIPS = {ErrorKind.TOO_LARGE: Skip.SIZE, ErrorKind.UNWANTED_TYPE: Skip.TYPE}


def entry_for(visit: Visit, *, has_baseline: bool) -> CommitEntry:
    """No baseline speaks for a probe, or for a page from an old part of the archive."""
    queued, page = visit.queued, visit.queued.page
    entry = CommitEntry(
        visit.host.id,
        exchange=_exchange(visit),
        license_records=[each.record for each in visit.permission.licenses if each.record],
        items=visit.result.items,
        discovered=visit.result.discovered,
    )
    if page is None:
        return entry
    entry.page, entry.url_key, entry.listings = page.id, page.url_key, visit.result.listings
    entry.attempts, entry.not_before = queued.attempts, queued.not_before
    unlinked = meta.UNLINKED in visit.request.meta
    entry.outcome, reason = _outcome(
        visit,
        owes_record=page.had_record and has_baseline and not (unlinked or visit.result.dropped),
    )
    if entry.outcome is Outcome.INVALID and _is_discontinued(visit, page.had_record):
        entry.outcome, reason, entry.items = Outcome.GONE, Cause.DISCONTINUED, []
    # A host that begins to charge hides its links too, and its pages are there all the same.
    status = visit.download.response.status if visit.download.response else None
    if unlinked and entry.outcome is Outcome.REFUSED and status not in PAYMENT_OR_LAW:
        entry.outcome, reason = Outcome.GONE, f"no link leads to it, and it answers {reason}"
    entry.passed_over = visit.result.passed_over + (Reason(reason).kind is Skip.IGNORED)
    entry.scope = visit.result.scope and redact_url(visit.result.scope)
    # A redirect, or a challenge that we gave up on, never reaches the spider as a response.
    answer = visit.download.response or (
        visit.download.capture.received if visit.download.capture else None
    )
    entry.status = answer.status if answer else None
    entry.size = visit.download.body.length if visit.download.body else None
    entry.reason = Reason(redact_reason(reason)) if reason else None
    if entry.exchange and entry.reason_kind is Skip.ACTION:
        # Its cookie gave it away, and the archive keeps none.
        entry.exchange = replace(entry.exchange, ended=(entry.outcome, str(entry.reason)))
    entry.objection = visit.result.objection and redact_reason(visit.result.objection)
    if visit.replayed:
        return entry
    if visit.download.judgement.retract:
        entry.confirms = visit.download.judgement.template
    elif (
        entry.outcome in (*GOOD, Outcome.REDIRECT)
        and visit.skip_error is None
        and not page.volatile
    ):
        entry.provisional = (
            SAVED_BY_LASTMOD if visit.on_record else visit.download.judgement.template
        )
    if entry.outcome is Outcome.REDIRECT:
        entry.place = place_mark(place_of(visit.request.url))
        entry.bounces = page.bounces
    if (entry.outcome in GOOD or entry.reason_kind in (Skip.TYPE, Skip.VIEW)) and visit.online:
        entry.known = _known(visit)
    entry.private = visit.download.requester.private or page.known_privately
    # A refusal says nothing against the body that we have. Any other answer replaces it.
    entry.spoils_known = entry.exchange is not None and entry.exchange.final
    # Nor does a redirect to another spelling of this URL, such as one with a session id.
    entry.spoils_known &= not (
        visit.download.follow_up is not None
        and any(candidate.url_key == page.url_key for candidate in visit.result.discovered)
    )
    return entry


def _outcome(visit: Visit, *, owes_record: bool) -> tuple[Outcome, str | None]:
    if visit.download.retry is not None:
        return Outcome.PENDING, visit.download.retry.reason
    if visit.download.follow_up is not None:
        return Outcome.REDIRECT, Cause.REDIRECT.because(redact_url(visit.download.follow_up.url))
    if (response := visit.download.response) is None:
        return _outcome_of_error(visit)
    is_meant = visit.result.status_is_meant and (bool(visit.result.items) or not owes_record)
    if 300 <= response.status < 400 and "Location" in response.headers and not is_meant:
        return Outcome.REDIRECT, "not followed"
    sent = visit.request.headers
    if response.status == 304 and not ("If-None-Match" in sent or "If-Modified-Since" in sent):
        return Outcome.FAILED, "HTTP 304 to a request that was not conditional"
    outcome = Outcome.OK if is_meant else outcome_of_status(response.status)
    # Only the refusal of a guess that never worked says nothing about the pages of a sitemap.
    idle_guess = visit.request.meta.get(meta.GUESSED) and not visit.known
    if outcome is Outcome.REFUSED and visit.for_sitemap and not idle_guess:
        outcome = Outcome.FAILED
    if outcome not in GOOD:
        return outcome, reason_of_status(response.status, response.headers.get(PRICE_HEADER))
    if visit.result.invalid is not None:
        return Outcome.INVALID, visit.result.invalid
    if not visit.result.items and visit.result.skipped is not None:
        return Outcome.SKIPPED, visit.result.skipped
    if (
        not visit.result.items
        and owes_record
        and visit.download.judgement.kind is not PageKind.SHELL
    ):
        return Outcome.INVALID, "it gave a record in the baseline, and now gives none"
    if not visit.result.items and visit.download.judgement.kind is PageKind.SHELL:
        if visit.shell is not None:
            return Outcome.FAILED, "still an empty app shell after rendering"
        if owes_record:
            return Outcome.INVALID, f"it gave a record in the baseline, and now {Skip.RENDERING}"
        return Outcome.SKIPPED, Skip.RENDERING
    return Outcome.UNCHANGED if visit.download.unchanged else outcome, visit.result.gap


def _is_discontinued(visit: Visit, had_record: bool) -> bool:
    """For an invalid page. One that gives several items is a list, whatever one of them says."""
    given, page = visit.result.items, visit.download.page
    is_one_records = [item.valid for item in given] == [False] or (had_record and not given)
    return is_one_records and page is not None and says_discontinued(page)


def _outcome_of_error(visit: Visit) -> tuple[Outcome, str]:
    error = visit.download.exception
    if isinstance(error, RequestSkipped):
        return error.outcome, error.reason
    if isinstance(error, (IgnoreRequest, StopDownload)):
        return Outcome.SKIPPED, Skip.IGNORED.because(error) if str(error) else Skip.IGNORED
    if visit.download.error is not None and visit.download.error.fault in _SKIPS:
        return Outcome.SKIPPED, _SKIPS[visit.download.error.fault].because(visit.download.error)
    return Outcome.FAILED, str(visit.download.error or f"{type(error).__name__}: {error}")


def _exchange(visit: Visit) -> Exchange | None:
    if (capture := visit.download.capture) is None:
        return None
    request = visit.request
    if (
        isinstance(visit.download.exception, RequestSkipped)
        and visit.download.exception.reason.kind is Skip.USAGE
    ):
        capture = capture.without_body(visit.download.exception.reason)
    if not visit.download.screened and KNOWN:
        capture = _unscreened(capture, has_secrets=meta.SECRETS in request.meta)
    if visit.download.page is not None and 200 <= capture.received.status < 300:
        capture = replace(capture, identified_as="text/html")
    final = visit.download.final and not visit.download.challenged
    # Only a start URL needs its site's sitemaps when it is read again, and there may be many.
    start = visit.queued.page is not None and visit.queued.page.start
    permission = visit.permission if start else replace(visit.permission, sitemaps=())
    return Exchange(
        record=capture.record,
        source=visit.host.id.source,
        key=visit.archive_key,
        variant=visit.variant,
        url=redact_url(capture.sent.url),
        at=capture.at,
        status=capture.received.status,
        final=final,
        challenged=visit.download.challenged,
        latency=request.meta.get("download_latency") if visit.download.wire else None,
        gap=visit.host.record.pace.gap(visit.host.rules),
        asked=visit.download.asked,
        refers_to=capture.refers_to[0] if capture.refers_to else None,
        ended=_ended(visit) if capture.truncated and visit.download.response is None else None,
        permission=permission,
        # A receipt has that of the response that carried the body.
        user_agent=""
        if capture.refers_to
        else (request.headers.get("User-Agent") or b"").decode("latin-1"),
        data=warc.encode(capture if final else replace(capture, final=False)),
        requester=visit.download.requester,
    )


def _ended(visit: Visit) -> tuple[Outcome, str]:
    outcome, reason = _outcome_of_error(visit)
    return outcome, redact_reason(reason)


def _unscreened(capture: warc.Capture, *, has_secrets: bool) -> warc.Capture:
    """A body that is cut or was never decompressed may hold a secret that no search would find."""
    received = capture.received
    headers = [(name, KNOWN.conceal(value, {})) for name, value in received.headers]
    capture = replace(capture, received=replace(received, headers=headers))
    if received.body and (has_secrets or KNOWN.redact(received.body) != received.body):
        return capture.without_body(capture.note or "it may echo a secret")
    return capture


def _known(visit: Visit) -> LastResponse | None:
    response, receipt, body, page = (
        visit.download.response,
        visit.download.receipt,
        visit.download.body,
        visit.queued.page,
    )
    if not (response and receipt and body and page) or response.status != 200:
        return None
    if visit.request.method != "GET" or (
        visit.download.capture and visit.download.capture.truncated
    ):
        return None
    # Another handler's response may have attributes that the archive could not give back.
    if type(response).__module__.partition(".")[0] != "scrapy":
        return None
    # A 304 would be of no use, as the archive cannot give this body back.
    if visit.download.archived_body is not None and LOST in visit.download.archived_body:
        return None
    keys = b"".join(sorted(item.fields_hash for item in visit.result.items))
    return LastResponse(
        variant=visit.variant,
        record=receipt.record,
        etag=response.headers.get("ETag"),
        last_modified=response.headers.get("Last-Modified"),
        checked_at=receipt.checked_at,
        content_hash=body.content_hash,
        items_hash=hashlib.blake2b(keys, digest_size=16).digest() if keys else b"",
        lastmod=page.listed_lastmod,
    )


def keep_readings(visit: Visit, entry: CommitEntry) -> None:
    """Archives them with the exchange, unless an earlier one has them all. It comes last."""
    kept, exchange = visit.download.readings, entry.exchange
    if kept is None or entry.known is None or exchange is None or visit.download.withheld:
        return
    if kept.values.has_grown:
        fields = kept.values.encoded(kept.stamp, origin_of(visit.request.url), kept.text)
        # A secret may have been spelt with entities in the body.
        if KNOWN.redact(fields) == fields:
            data = exchange.data + warc.metadata(exchange.record, exchange.at, fields)
            entry.exchange, kept.record = replace(exchange, data=data), exchange.record
    entry.known = replace(entry.known, readings=kept.record)
