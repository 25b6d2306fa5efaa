"""Counts how a source stands in the middle of a run."""

from sqlalchemy import Connection, func, select

from crawler.base.outcomes import BAD, GOOD, Outcome
from crawler.rules.throttling.circuit_breaker import Outlook, section_of
from crawler.store.db.schema import pages
from crawler.store.runs.baselines import baseline_run

_MOST_URLS_READ = 5000


def outlook_of(db: Connection, run: int, source: str) -> Outlook:
    mine = (pages.c.run == run) & (pages.c.source == source)
    by_outcome = select(pages.c.outcome, func.count()).where(mine, pages.c.counted)
    counts = {row[0]: row[1] for row in db.execute(by_outcome.group_by(pages.c.outcome))}
    good, bad, waiting = (
        sum(counts.get(outcome, 0) for outcome in kind) for kind in (GOOD, BAD, [Outcome.PENDING])
    )
    in_baseline = select(func.count()).where(
        pages.c.run == baseline_run(run, source),
        pages.c.source == source,
        pages.c.counted,
        pages.c.outcome.in_(GOOD | BAD),
    )
    urls = select(pages.c.url, pages.c.counted).where(mine).limit(_MOST_URLS_READ)
    bad_urls = db.scalars(urls.where(pages.c.counted, pages.c.outcome.in_(BAD)))
    sections = {section_of(url) for url in bad_urls}
    pending = db.execute(urls.where(pages.c.outcome == Outcome.PENDING)).all()
    return Outlook(
        bad=bad,
        waiting=waiting,
        expected=max(good + bad + waiting, db.execute(in_baseline).scalar_one()),
        bad_sections=len(sections),
        untried=any(not counted or section_of(url) not in sections for url, counted in pending),
    )
