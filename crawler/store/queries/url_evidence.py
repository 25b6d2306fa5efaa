"""What the store holds on one URL in one run."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, and_, select

from crawler.base.outcomes import Cause, Outcome, Reason
from crawler.base.times import iso
from crawler.redaction.redact import redact_text
from crawler.store.archive.segments import SegmentReader, Unreadable, placed
from crawler.store.dataset.run_items import run_items
from crawler.store.db.schema import exchanges, files, items, pages, run_sources
from crawler.store.queries.trap_cuts import override, pattern_in
from crawler.store.values.entries import UNLINKED, ItemState
from crawler.store.values.permission import Permission

_MAX_ITEMS = 20
_MAX_EXCHANGES = 20

_MEANINGS = {
    Outcome.OK: "It was fetched and read",
    Outcome.UNCHANGED: "It had not changed, so its archived body was read again",
    Outcome.REDIRECT: "It redirects",
    Outcome.DUPLICATE: "It was read, but the run had all its items already",
    Outcome.DISALLOWED: "It was not fetched, as the site forbids it",
    Outcome.GONE: "The site says that it does not exist",
    Outcome.REFUSED: "The site refused us",
    Outcome.CHALLENGE: "The site answered with a challenge, which we never solve",
    Outcome.FAILED: "We gave up on it",
    Outcome.INVALID: "It was fetched, but what it gave is invalid",
    Outcome.SKIPPED: "It was left out",
    Outcome.PENDING: "It is queued, and the run has not finished with it",
}


@dataclass(frozen=True)
class ExchangeEvidence:
    at: str
    status: int
    challenge: bool
    retry_after: float | None
    robots_verdict: str
    robots_rule: str | None
    warc_record: str
    file: str
    rsl: list[dict[str, Any]]
    """The licences that it was judged by, as in `provenance.rsl`."""
    imported: bool


@dataclass(frozen=True)
class ItemEvidence:
    state: str
    why: str | None
    copy_of: str | None
    in_dataset: bool
    fields: dict[str, Any]


@dataclass(frozen=True)
class PageEvidence:
    url: str
    outcome: str
    reason: str | None
    meaning: str
    attempts: int
    retry_at: str | None
    start_url: bool
    linked_from: str | None
    redirected_from: str | None
    redirects_to: str | None
    exchanges: list[ExchangeEvidence]
    item_counts: dict[str, int]
    items: list[ItemEvidence]
    """The first few, those that were not published first."""


def page_evidence(db: Connection, reader: SegmentReader, page: Row[Any]) -> PageEvidence:
    parent = db.execute(select(pages).where(pages.c.id == page.parent)).first()
    came_from = parent.url if parent else None
    redirected = parent is not None and parent.outcome == Outcome.REDIRECT
    reason = Reason(page.reason)
    meaning = _MEANINGS[page.outcome]
    if page.outcome == Outcome.SKIPPED and (pattern := pattern_in(reason)):
        meaning = (
            f"It was cut as a trap, since pages like {pattern} had stopped bringing new text. "
            f"To fetch it, crawl with {override(pattern)}"
        )
    elif reason and page.outcome == Outcome.DUPLICATE:
        meaning = f"It was {reason}"
    elif reason:
        meaning += f" {reason}" if reason.redirect_target else f": {reason}"
    if page.handler == UNLINKED:
        meaning += ". No link led to it: it was asked for as it was in the dataset or imported"
    waits = page.outcome == Outcome.PENDING and page.not_before
    its = run_items(page.run, [page.source]).c
    answers = exchange_evidence(db, _of_page(exchanges, page))
    return PageEvidence(
        url=page.url,
        outcome=page.outcome,
        reason=page.reason,
        meaning=meaning,
        attempts=max(len(answers), _attempts(page)),
        retry_at=iso(page.not_before) if waits else None,
        start_url=page.start and not redirected,
        linked_from=None if redirected else came_from,
        redirected_from=came_from if redirected else None,
        redirects_to=reason.redirect_target if page.outcome == Outcome.REDIRECT else None,
        exchanges=answers,
        item_counts=dict(Counter(db.scalars(select(its.state).where(its.page == page.id)))),
        items=_items(db, reader, page),
    )


def exchange_evidence(db: Connection, which: ColumnElement[bool]) -> list[ExchangeEvidence]:
    """Returns the newest few exchanges that meet the condition, oldest first."""
    query = select(exchanges, files.c.path).join(files, files.c.id == exchanges.c.file).where(which)
    found = []
    for row in db.execute(query.order_by(exchanges.c.id.desc()).limit(_MAX_EXCHANGES)):
        permission = Permission.from_json(row.permission)
        answer = (iso(row.at), row.status, row.challenged, row.asked)
        robots, rsl = (permission.verdict, permission.rule), permission.licenses
        licenses = [each._asdict() for each in rsl]
        where, imported = (row.record, row.path), row.imported_for is not None
        found.append(ExchangeEvidence(*answer, *robots, *where, licenses, imported))
    return found[::-1]


def _attempts(page: Row[Any]) -> int:
    """The store counts only those that led to a retry."""
    ended_by_one = (
        page.outcome != Outcome.PENDING and Reason(page.reason).kind is not Cause.LEFT_ALONE
    )
    return int(page.attempts + 1 if page.attempts and ended_by_one else page.attempts)


def _of_page(table: Table, page: Row[Any]) -> ColumnElement[bool]:
    return and_(table.c.run == page.run, table.c.source == page.source, table.c.page == page.id)


def _items(db: Connection, reader: SegmentReader, page: Row[Any]) -> list[ItemEvidence]:
    its = (then := run_items(page.run, [page.source])).c
    query = (
        placed(items, *its["state", "group_key", "in_dataset", "held_for"])
        .join(then, its.id == items.c.id)
        .where(its.page == page.id)
        .order_by(its.state != ItemState.INVALID, its.state, its.id)
    )
    found = []
    for row in db.execute(query.limit(_MAX_ITEMS)).all():
        try:
            fields = json.loads(reader.unpacked(row))
        except Unreadable as error:
            found.append(ItemEvidence(row.state, str(error), None, row.in_dataset, {}))
            continue
        del fields["provenance"]
        why = copy_of = None
        if row.state == ItemState.INVALID:
            why, fields = redact_text(fields["invalid"]), fields["item"]
        else:
            why = (row.held_for or _why_held(db, page)) if row.state == ItemState.HELD else None
            copy_of = None if row.state == ItemState.PUBLISHED else _original(db, page.run, row)
        found.append(ItemEvidence(row.state, why, copy_of, row.in_dataset, fields))
    return found


def _why_held(db: Connection, page: Row[Any]) -> str:
    gates = db.scalar(select(run_sources.c.gates).filter_by(run=page.run, source=page.source))
    failed = [gate for gate in json.loads(gates or "[]") if not gate["passed"]]
    told = "; ".join(f"gate {gate['name']} failed: {gate['message']}" for gate in failed)
    return told or "the run stopped before its source was gated, or is still going"


def _original(db: Connection, run: int, item: Row[Any]) -> str | None:
    """The URL of the member that is exported, or would be, unless that is this one."""
    its = (then := run_items(run)).c
    first = db.execute(
        select(its.id, pages.c.url)
        .outerjoin_from(then, pages, pages.c.id == its.page)
        .where(its.group_key == item.group_key, its.state != ItemState.INVALID)
        .order_by(its.state != ItemState.PUBLISHED, its.rank, its.version)
        .limit(1)
    ).one()
    return None if first.id == item.id else first.url
