"""Why a URL was or was not fetched, kept or scheduled."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from crawler.base.errors import UserError
from crawler.base.outcomes import Status
from crawler.base.spider_arguments import NO
from crawler.base.times import iso
from crawler.redaction.redact import redact_text, redact_url
from crawler.rules.robots.robots_txt import Robots
from crawler.rules.scope import Scope
from crawler.rules.throttling.host_delay import PaceRules
from crawler.store.archive.segments import reading
from crawler.store.files.data_folder import Folder
from crawler.store.queries.hosts import host_record, robots_copy
from crawler.store.queries.past_runs import ACCEPTED, PastRun, past_runs
from crawler.store.queries.policy_counts import has_graphs
from crawler.store.queries.trap_cuts import traps
from crawler.store.queries.url_evidence import (
    ExchangeEvidence,
    PageEvidence,
    exchange_evidence,
    page_evidence,
)
from crawler.store.queries.url_search import (
    RUNS_SHOWN,
    exchanges_of,
    had_host,
    last_run_on,
    pages_with,
    runs_with,
    scopes_of,
)
from crawler.store.runs.bans import bans
from crawler.store.values.permission import Verdict
from crawler.urls.normalization import absolute, host_of, normalise, route_of
from crawler.urls.public_suffixes import source_of

if TYPE_CHECKING:
    from crawler.policy.inspection import ScoreExplanation

_WALKS = ("site", "products")


@dataclass(frozen=True)
class RunEvidence:
    run: str
    spider: str
    status: str
    pages: list[PageEvidence]
    """Several, where another spelling redirected to it or it was asked for again."""


@dataclass(frozen=True)
class RobotsEvidence:
    verdict: str
    rule: str | None
    crawl_delay: float | None
    fetched_at: str
    warc_record: str


@dataclass(frozen=True)
class HostEvidence:
    name: str
    gap: float
    next_due: str
    waiting: bool
    asked_until: str | None
    """The end of a wait that the host asked for, while that lasts."""


@dataclass(frozen=True)
class UrlExplanation:
    url: str
    normalised: str
    source: str
    outcome: str | None
    """In the newest run that had it."""
    reason: str | None
    runs: list[RunEvidence]
    """Newest first."""
    notes: list[str]
    """What may have kept it out of the last run on its source."""
    other_exchanges: list[ExchangeEvidence]
    """If no run above fetched it itself, as with robots.txt, `fetch` and an imported page."""
    robots: RobotsEvidence | None
    host: HostEvidence | None
    policy: "ScoreExplanation | None"
    """How `broad` weighs it, if it knows it."""


def checked_url(text: str) -> str:
    if (url := absolute(text)) is None:
        raise UserError(f"{redact_text(text)!r} is not an http(s) URL")
    return url + route_of(text)


def explain(
    db: Connection,
    folder: Folder,
    url: str,
    *,
    token: str,
    pace: PaceRules,
    now: float,
) -> UrlExplanation:
    """Gathers all that is stored about a URL. Its rules are read by today's `token` and `pace`."""
    source = source_of(host_of(url))
    last = last_run_on(db, source)
    # A request that has a body, or was never sent, may have a key that no index leads to.
    candidates = sorted({*runs_with(db, url), *([] if last is None else [last])}, reverse=True)
    had = {run: rows for run in candidates if (rows := pages_with(db, run, url))}
    with reading(folder) as reader:
        found = []
        for run, rows in list(had.items())[:RUNS_SHOWN]:
            [past] = past_runs(db, folder, run=run)
            evidence = [page_evidence(db, reader, row) for row in rows]
            found.append(RunEvidence(past.run, past.spider, past.status, evidence))
    newest = found[0].pages[-1] if found else None
    is_fetched = any(page.exchanges for run in found for page in run.pages)
    rules, weighed = _robots(db, url, token), _weighed(db, url, now)
    return UrlExplanation(
        url=redact_url(url),
        normalised=redact_url(normalise(url)),
        source=source,
        outcome=newest.outcome if newest else None,
        reason=newest.reason if newest else None,
        runs=found,
        notes=[] if last in had or weighed else _notes(db, folder, url, last),
        other_exchanges=[] if is_fetched else exchange_evidence(db, exchanges_of(url)),
        robots=rules,
        host=_host(db, url, pace, rules, now),
        policy=weighed,
    )


def _weighed(db: Connection, url: str, now: float) -> "ScoreExplanation | None":
    if not has_graphs(db):
        return None
    # It loads numpy, which is not needed without a graph.
    from crawler.policy import inspection

    found = inspection.explain(db, url, now)
    return found and replace(found, score=replace(found.score, url=redact_url(found.score.url)))


def _notes(db: Connection, folder: Folder, url: str, last: int | None) -> list[str]:
    host = host_of(url)
    source = source_of(host)
    if bans(db).cover(source, url):
        return ["It has been forgotten, and is not crawled until `mannerly forget --lift`."]
    if last is None:
        return [f"No run has crawled {source}."]
    [run] = past_runs(db, folder, run=last)
    notes = [f"The last run on {source} is {run.run} ({run.spider}), which did not have it."]
    if not had_host(db, last, host):
        notes.append(f"That run had no URL on the host {host}.")
    if run.spider in _WALKS:
        scope = Scope()
        for folder_url in scopes_of(db, last, source):
            scope.add(folder_url)
        notes += _left_by_the_walk(url, run, scope)
    if run.status not in (Status.PASSED, Status.FAILED, ACCEPTED):
        notes.append(f"That run may not have come to it: its status is {run.status}.")
    notes += [
        f"That run cut {trap.pattern} as a trap, and saw nothing that only those pages link to."
        for trap in traps(db, last, source)
        if _matches(trap.allow, url)
    ]
    notes += [
        f"A run had {redact_url(other)}, which counts as another URL."
        for other in _near_spellings(url)
        if runs_with(db, other)
    ]
    if len(notes) == 1:
        notes.append("No page that it read links there, or the spider did not follow the link.")
    return notes


def _left_by_the_walk(url: str, run: PastRun, scope: Scope) -> list[str]:
    notes = []
    if url not in scope:
        notes.append("It is outside the job's directory.")
    if run.arguments.get("follow", "").lower() in NO:
        notes.append("The job follows no links.")
    for name, stops_a_match in (("deny", True), ("allow", False)):
        if (pattern := run.arguments.get(name)) and _matches(pattern, url) is stops_a_match:
            notes.append(f"The job's {name}={pattern} leaves it out.")
    return notes


def _matches(pattern: str, url: str) -> bool | None:
    """Whether the URL matches. None if taking a secret out of the pattern has broken it."""
    try:
        return re.search(pattern, url) is not None
    except re.error:
        return None


def _near_spellings(url: str) -> list[str]:
    rest = url.partition("://")[2].removeprefix("www.")
    near = (f"{scheme}://{www}{rest}" for scheme in ("https", "http") for www in ("", "www."))
    return [other for other in near if other != url and absolute(other)]


def _robots(db: Connection, url: str, token: str) -> RobotsEvidence | None:
    if (row := robots_copy(db, url)) is None:
        return None
    if row.body is None:
        return RobotsEvidence(Verdict.NO_RULES, None, None, iso(row.fetched_at), row.record)
    rules = Robots(row.body, token)
    decision = rules.decide(url)
    verdict = Verdict.ALLOWED if decision.allowed else Verdict.DISALLOWED
    return RobotsEvidence(
        verdict, decision.rule, rules.crawl_delay, iso(row.fetched_at), row.record
    )


def _host(
    db: Connection, url: str, rules: PaceRules, robots_txt: RobotsEvidence | None, now: float
) -> HostEvidence | None:
    host = host_of(url)
    record = host_record(db, host)
    if record is None:
        return None
    if robots_txt and robots_txt.crawl_delay:
        rules = replace(rules, floor=max(rules.floor, robots_txt.crawl_delay))
    pace = record.pace
    pace.rested(now)
    due = max(now, pace.due(rules))
    asked = _shown(pace.asked_until) if pace.asked_until > now else None
    return HostEvidence(host, round(pace.gap(rules), 3), _shown(due), due > now, asked)


def _shown(moment: float) -> str:
    """A site may ask for a wait that outlasts the calendar."""
    try:
        return iso(moment)
    except (ValueError, OverflowError, OSError):
        return "never"
