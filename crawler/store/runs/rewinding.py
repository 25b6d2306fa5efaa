"""Takes an unfinished run back to its start, keeping the answers that it has had.

Its pages stay as rows that nothing has requested. Each is queued again when the spider asks for it,
and is then answered from the archive.
"""

import json
from collections import defaultdict

from sqlalchemy import Connection, delete, select, update

from crawler.base.outcomes import Outcome, Skip
from crawler.store.db.bulk import update_rows
from crawler.store.db.schema import (
    exchanges,
    has_reason,
    items,
    pages,
    run_hosts,
    run_sources,
    runs,
)
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import RELEASED, ItemState

# The session's cookies stay, since the archive has none.
_OF_THE_SPIDER = ("spider.state", "shared objects", "resume")
_COUNTED_AGAIN = ("pagecount", "itemcount", "errorcount", "pagecount_no_item")


def rewind(db: Connection, run: Run) -> None:
    answers: dict[int, dict[str, list[object]]] = defaultdict(dict)
    had = select(*exchanges.c["page", "key", "record", "refers_to", "at"]).where(
        exchanges.c.run == run.id, exchanges.c.final, exchanges.c.page.is_not(None)
    )
    for page, key, record, refers_to, at in db.execute(had.order_by(exchanges.c.id)):
        answers[page][key.hex()] = [refers_to or record, at, refers_to is not None]
    update_rows(db, pages, [{"id": page, "replay": json.dumps(a)} for page, a in answers.items()])
    unasked = {"outcome": Outcome.SKIPPED, "reason": Skip.NOT_REPEATED, "request": None}
    fresh = {"objection": None, "doubt": None, "passed_over": 0, "volatile": False, "redone": 0}
    db.execute(update(pages).where(pages.c.run == run.id).values(**unasked, **fresh))
    # What was published stays in the dataset until its source is published again.
    released = items.c.state.in_(RELEASED)
    db.execute(delete(items).where(items.c.run == run.id, ~released))
    db.execute(update(items).where(items.c.run == run.id).values(state=ItemState.SUPERSEDED))
    unjudged = {"passed": None, "gates": None, "ripe": False, "fetched": 0, "ledger": None}
    db.execute(update(run_sources).where(run_sources.c.run == run.id).values(**unjudged))
    db.execute(update(run_hosts).where(run_hosts.c.run == run.id).values(waiting=False))
    session = {k: v for k, v in json.loads(run.session or "{}").items() if k not in _OF_THE_SPIDER}
    counters = {name: n for name, n in run.counters.items() if name not in _COUNTED_AGAIN}
    this = update(runs).where(runs.c.id == run.id)
    db.execute(this.values(queued=0, session=json.dumps(session), counters=json.dumps(counters)))


def drop_unasked(db: Connection, run: int) -> None:
    """At a run's end: the pages that only its earlier pass had."""
    unasked = (pages.c.outcome == Outcome.SKIPPED) & has_reason(Skip.NOT_REPEATED)
    db.execute(delete(pages).where(pages.c.run == run, unasked, pages.c.strikes == 0))
