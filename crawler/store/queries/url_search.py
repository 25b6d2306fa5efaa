"""Finds the runs and the pages that had a URL."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, func, select

from crawler.base.outcomes import Outcome
from crawler.redaction.redact import redact_url
from crawler.store.archive.keys import archive_key
from crawler.store.db.database import storable
from crawler.store.db.schema import exchanges, pages, run_sources, runs
from crawler.store.runs.jobs import Mode
from crawler.urls.normalization import host_of, request_key, route_of, salted, twin_key
from crawler.urls.public_suffixes import source_of

RUNS_SHOWN = 3
_MAX_PAGES = 5


def _runs_on(source: str) -> Any:
    crawled = select(run_sources.c.run).filter_by(run=runs.c.id, source=source).exists()
    return select(runs.c.id).where(runs.c.mode != Mode.PROBE, crawled)


def exchanges_of(url: str) -> Any:
    key = archive_key("GET", url, b"", "")
    return (exchanges.c.source == source_of(host_of(url))) & (exchanges.c.key == key)


def runs_with(db: Connection, url: str) -> list[int]:
    """Returns the newest runs that had the URL, by indexes alone, as there may be thousands."""
    source, key = source_of(host_of(url)), request_key("GET", url)
    queued = select(pages.c.id).filter_by(run=runs.c.id, source=source)
    queued = queued.where(pages.c.key.in_([key, salted(key, "skipped")]))
    fetched = select(exchanges.c.run).where(exchanges_of(url), exchanges.c.page.is_not(None))
    query = _runs_on(source).where(queued.exists() | runs.c.id.in_(fetched))
    return list(db.scalars(query.order_by(runs.c.id.desc()).limit(RUNS_SHOWN)))


def pages_with(db: Connection, run: int, url: str) -> list[Row[Any]]:
    """Returns a run's pages for the URL. The one that says most comes last."""
    in_run = select(pages).filter_by(run=run, source=source_of(host_of(url)))
    aside = pages.c.outcome.in_([Outcome.SKIPPED, Outcome.REDIRECT]) | ~pages.c.counted
    # The second finds a POST, and a URL given as we show it, with its secret taken out.
    key = request_key("GET", url)
    for same in (
        *([pages.c.url_key == salted(key, route)] if (route := route_of(url)) else []),
        pages.c.url_key == key,
        pages.c.url == storable(redact_url(url)),
        pages.c.url_key == twin_key(key),
    ):
        query = in_run.where(same).order_by(aside, pages.c.id.desc()).limit(_MAX_PAGES)
        if rows := db.execute(query).all():
            return list(reversed(rows))
    return []


def last_run_on(db: Connection, source: str) -> int | None:
    last: int | None = db.scalar(_runs_on(source).order_by(runs.c.id.desc()).limit(1))
    return last


def had_host(db: Connection, run: int, host: str) -> bool:
    query = select(pages.c.id).filter_by(run=run, source=source_of(host), host=host)
    return db.scalar(query.limit(1)) is not None


def scopes_of(db: Connection, run: int, source: str) -> Iterable[str]:
    """A walk's folders. A listed URL that never came to be read stands for its own directory."""
    query = select(func.coalesce(pages.c.scope, pages.c.url)).where(
        pages.c.run == run, pages.c.source == source
    )
    return db.scalars(query.where(pages.c.start, pages.c.outcome != Outcome.REDIRECT))
