"""Takes an unfinished run back to its start, keeping the answers that it has had.

Its pages stay as rows that nothing has requested. Each is queued again when the spider asks for it,
and is then answered from the archive. Its items stay until their page gives others, since a project
that remembers what it has seen will not give them again.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import Connection, delete, exists, select, update

from crawler.base.outcomes import Outcome, Skip
from crawler.store.db.bulk import update_rows
from crawler.store.db.database import chunks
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
REWOUND = "rewound"
"""Among the counters of a run that has been."""
# In place of a publication's number: of an earlier pass, and of one by other code.
_EARLIER, _BY_OLD_CODE = -1, -2
_CANNOT_MEND = (
    "the code has changed, and the project's own filter kept earlier items from being read again: "
    "clear what that remembers, and `reparse`"
)


class ResumePolicy(Protocol):
    code: str
    """A digest of the user's code."""

    def must_rewind(self, run: Run, *, code_changed: bool) -> bool: ...


def rewind_if_due(db: Connection, run: Run, policy: ResumePolicy, *, resumed: bool) -> None:
    this = runs.c.id == run.id
    changed = db.scalar(select(runs.c.code).where(this)) not in (None, policy.code)
    db.execute(update(runs).where(this).values(code=policy.code))
    if resumed and policy.must_rewind(run, code_changed=changed):
        _rewind(db, run, code_changed=changed)


def _rewind(db: Connection, run: Run, *, code_changed: bool) -> None:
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
    mine, held = items.c.run == run.id, items.c.state == ItemState.HELD
    released = items.c.state.in_(RELEASED)
    db.execute(delete(items).where(mine, ~released, ~held | items.c.page.is_(None)))
    db.execute(update(items).where(mine, released).values(state=ItemState.SUPERSEDED))
    marked = update(items).where(mine, held)
    db.execute(marked.where(items.c.publication.is_(None)).values(publication=_EARLIER))
    if code_changed:
        db.execute(marked.values(publication=_BY_OLD_CODE))
    unjudged = {"passed": None, "gates": None, "ripe": False, "fetched": 0, "ledger": None}
    db.execute(update(run_sources).where(run_sources.c.run == run.id).values(**unjudged))
    db.execute(update(run_hosts).where(run_hosts.c.run == run.id).values(waiting=False))
    session = {k: v for k, v in json.loads(run.session or "{}").items() if k not in _OF_THE_SPIDER}
    counters = {name: n for name, n in run.counters.items() if name not in _COUNTED_AGAIN}
    counters[REWOUND] = 1
    this = update(runs).where(runs.c.id == run.id)
    db.execute(this.values(queued=0, session=json.dumps(session), counters=json.dumps(counters)))


def drop_earlier_items(db: Connection, run: int, source: str, ids: Sequence[int]) -> None:
    """Of these pages, which have now given others."""
    earlier = delete(items).where(items.c.run == run, items.c.source == source)
    for part in chunks(ids):
        db.execute(earlier.where(items.c.publication < 0, items.c.page.in_(part)))


def drop_unasked(db: Connection, run: Run) -> None:
    """At a run's end: what only an earlier pass had, but for items that would be lost."""
    if REWOUND not in run.counters:
        return
    mine, ours, new = items.c.run == run.id, pages.c.run == run.id, items.alias("new")
    given = select(new.c.fields_hash).where(new.c.run == run.id, new.c.publication.is_(None))
    db.execute(delete(items).where(mine, items.c.publication < 0, items.c.fields_hash.in_(given)))
    stale = mine & (items.c.publication == _BY_OLD_CODE)
    if db.scalar(select(exists().where(ours, pages.c.passed_over > 0))):
        theirs = pages.c.id.in_(select(items.c.page).where(stale))
        db.execute(update(pages).where(ours, theirs).values(objection=_CANNOT_MEND))
    else:
        db.execute(delete(items).where(stale))
    unasked = ours & (pages.c.outcome == Outcome.SKIPPED) & has_reason(Skip.NOT_REPEATED)
    kept = pages.c.id.in_(select(items.c.page).where(mine, items.c.publication < 0))
    db.execute(update(pages).where(unasked, kept).values(outcome=Outcome.OK, reason=None))
    db.execute(delete(pages).where(unasked, pages.c.strikes == 0))
