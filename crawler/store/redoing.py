"""Queues finished pages again: provisional ones that proved wrong, and those lost in a crash."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, select, update

from crawler.base.outcomes import Outcome
from crawler.store.db.bulk import joined
from crawler.store.db.database import chunks
from crawler.store.db.schema import exchanges, items, pages, run_sources, urls
from crawler.store.request_queue import Queue
from crawler.store.values.entries import PROVISIONAL_STAND_IN, PROVISIONAL_TRAP, HostId, ItemState

_MAX_REDONE, _MAX_CUTS_UNDONE = 3, 20
_WITH_MARK = (
    "SELECT column2, column3 FROM ({}) AS given WHERE (SELECT id FROM pages "
    "WHERE run = column1 AND host = column2 AND doubt = column3 LIMIT 1) IS NOT NULL"
)


class FinishedPages:
    """The pages of one run that have an outcome, which may have to be taken back."""

    def __init__(self, db: Connection, run: int) -> None:
        self._db, self._run = db, run

    def confirm(self, marks: Sequence[tuple[HostId, str]]) -> None:
        """Most often no page has them, so that is asked first, for all at once."""
        rows = [{"run": self._run, "host": host.name, "doubt": doubt} for host, doubt in marks]
        had = set(map(tuple, joined(self._db, pages, _WITH_MARK, rows)))
        for host, doubt in marks:
            if (host.name, doubt) in had:
                self._confirm(host, doubt)

    def _confirm(self, host: HostId, doubt: str) -> None:
        """Redoes the host's pages that have this mark, or fails those that keep having it."""
        provisional = (
            (pages.c.run == self._run) & (pages.c.host == host.name) & (pages.c.doubt == doubt)
        )
        fetched = not doubt.startswith(PROVISIONAL_TRAP)
        if doubt.startswith(PROVISIONAL_STAND_IN):
            self._disown_answers(host.source, provisional)
        limit = _MAX_REDONE if fetched else _MAX_CUTS_UNDONE
        self.redo(provisional & (pages.c.redone < limit), fetched=fetched)
        reason = "it keeps being sent round through another URL"
        circling = update(pages).where(provisional, pages.c.outcome == Outcome.REDIRECT)
        self._db.execute(circling.values(outcome=Outcome.FAILED, reason=reason, doubt=None))

    def _disown_answers(self, source: str, which: ColumnElement[bool]) -> None:
        """What these pages answered is not their last good response, nor the site's last word."""
        for part in chunks(self._db.scalars(select(pages.c.id).where(which)).all()):
            keys = select(pages.c.url_key).where(pages.c.id.in_(part))
            known = (urls.c.source == source) & urls.c.url_key.in_(keys)
            self._db.execute(update(urls).where(known).values(record=None))
            theirs = update(exchanges).where(
                exchanges.c.run == self._run, exchanges.c.source == source
            )
            self._db.execute(theirs.where(exchanges.c.page.in_(part)).values(final=False))

    def redo(self, which: ColumnElement[bool], *, fetched: bool = True) -> None:
        """Makes finished pages pending again, and takes back their unpublished items."""
        done = (pages.c.outcome != Outcome.PENDING) & pages.c.request.is_not(None)
        rows = self._db.execute(
            update(pages)
            .where(pages.c.run == self._run, which, done)
            .values(
                outcome=Outcome.PENDING,
                reason=None,
                attempts=0,
                doubt=None,
                redone=pages.c.redone + 1,
            )
            .returning(pages.c.id, pages.c.source, pages.c.host)
        ).all()
        by_source = defaultdict(list)
        for row in rows:
            by_source[row.source].append(row.id)
        for source, ids in by_source.items() if fetched else ():
            self.withdraw_items(source, ids)
            self._db.execute(
                update(run_sources)
                .where(run_sources.c.run == self._run, run_sources.c.source == source)
                .values(fetched=run_sources.c.fetched - len(ids))
            )
        Queue(self._db, self._run).waiting([HostId(row.source, row.host) for row in rows])

    def withdraw_items(self, source: str, ids: Sequence[int]) -> None:
        for part in chunks(ids):
            self._db.execute(
                delete(items).where(
                    items.c.run == self._run,
                    items.c.source == source,
                    items.c.state.in_([ItemState.HELD, ItemState.INVALID]),
                    items.c.page.in_(part),
                )
            )
