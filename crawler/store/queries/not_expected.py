"""Counts what a source's baseline had and a run was not to find, so that it is no loss."""

from collections import Counter

from sqlalchemy import BigInteger, Connection, Text, bindparam, select

from crawler.base.outcomes import Cause, Skip
from crawler.store.dataset.run_items import run_items
from crawler.store.db.schema import has_reason, pages
from crawler.store.queries.trap_cuts import behind_cuts
from crawler.store.runs.baselines import baseline_run
from crawler.store.values.entries import ItemState

# More than these are as likely to be a fault of the site's, and count as any loss does.
_MAX_DISCONTINUED = 3

_RUN, _SOURCE = bindparam("run", type_=BigInteger), bindparam("source", type_=Text)
_TONIGHT = select(
    pages.c.url_key, has_reason(Skip.TRAP), has_reason(Cause.DISCONTINUED), has_reason(Skip.USAGE)
).where(pages.c.run == _RUN, pages.c.source == _SOURCE)
_then = run_items(baseline_run(_RUN, _SOURCE), [_SOURCE]).c
_GAVE = select(pages.c.id, pages.c.url, _then.url_key, _then.group_key).where(
    pages.c.id == _then.page, _then.state != ItemState.INVALID
)
_BASELINE_PAGES = (
    select(*pages.c["id", "parent", "start", "url_key"])
    .where(pages.c.run == baseline_run(_RUN, _SOURCE), pages.c.source == _SOURCE)
    .order_by(pages.c.id)
)


def not_expected(db: Connection, run: int, source: str) -> tuple[int, int]:
    """The baseline's pages that are cut as a trap, no longer listed, said to be discontinued, or
    refused for our purpose; and the items that only they gave.
    """
    tonight = db.execute(_TONIGHT, which := {"run": run, "source": source}).all()
    tried = {key for key, is_a_trap, _, _ in tonight if not is_a_trap}
    discontinued = {key for key, _, is_discontinued, _ in tonight if is_discontinued}
    # To hold a source for these would keep what its site has refused in the dataset.
    refused = {key for key, _, _, is_refused in tonight if is_refused}
    gave = db.execute(_GAVE, which).all()
    if sum(row.url_key in discontinued for row in gave) <= _MAX_DISCONTINUED:
        tried -= discontinued
    is_cut = behind_cuts(db, run, source)
    unlisted = _unlisted(db, run, source, tried | discontinued, Counter(row.id for row in gave))
    tried, withdrawn = tried - refused, discontinued | refused
    excused = [
        row
        for row in gave
        if row.url_key not in tried
        and (row.url_key in withdrawn or row.id in unlisted or is_cut(row.url))
    ]
    shared = {row.group_key for row in gave if row.url_key in tried}
    return len({row.id for row in excused}), len({row.group_key for row in excused} - shared)


def _unlisted(
    db: Connection, run: int, source: str, tried: set[bytes], items: Counter[int]
) -> set[int]:
    """The baseline's pages that were reached from a start URL which this run does not have.

    If it has none of them, they may only be spelt anew each night. Then a start URL speaks for no
    more than one item of its own.
    """
    rows = db.execute(_BASELINE_PAGES, {"run": run, "source": source}).all()
    starts = [row for row in rows if row.start and row.parent is None]
    dropped = {row.id for row in starts if row.url_key not in tried}
    if len(dropped) == len(starts):
        return {id for id in dropped if items[id] == 1}
    for row in rows:
        if row.parent in dropped:
            dropped.add(row.id)
    return dropped
