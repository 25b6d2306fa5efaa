"""The requests by which a spider came to a URL."""

import json
from dataclasses import dataclass

from sqlalchemy import select

from crawler.redaction.redact import (
    redact_given_url,
)
from crawler.store.db.database import Database
from crawler.store.db.schema import pages, runs
from crawler.store.runs.jobs import Mode
from crawler.store.values.entries import UNLINKED
from crawler.urls.normalization import host_of, request_key, twin_key
from crawler.urls.public_suffixes import source_of

_RUNS_SEARCHED = 50


@dataclass(frozen=True)
class ClickPath:
    """How a run came to a page."""

    arguments: dict[str, str]
    url_keys: frozenset[bytes]
    """Of the page, and of each one that led to it."""
    forms: frozenset[str]
    """The URLs of the POSTs that led to it, whose bodies may hold a token that is new each time."""


def click_path_to(
    database: Database, spider: str, url: str, given: dict[str, str]
) -> ClickPath | None:
    """Finds how the spider's newest run came to the URL, preferring one with these arguments."""
    own = select(runs).where(runs.c.spider == spider, runs.c.mode != Mode.PROBE)
    # By its text too, for a POST, or a URL in which a key is only shown as redacted.
    key = request_key("GET", url)
    same = pages.c.url_key.in_([key, twin_key(key)]) | pages.c.url.in_([url, redact_given_url(url)])
    step = select(pages.c.url, pages.c.url_key, pages.c.parent, pages.c.handler)
    with database.read() as db:
        newest = db.execute(own.order_by(runs.c.id.desc()).limit(_RUNS_SEARCHED)).all()
        for run in sorted(
            newest, key=lambda r: len(given.items() - json.loads(r.arguments).items())
        ):
            in_run = (pages.c.run == run.id) & (pages.c.source == source_of(host_of(url)))
            keys: set[bytes] = set()
            forms = set()
            row = db.execute(
                step.where(in_run, same).order_by(pages.c.url_key != key, pages.c.id)
            ).first()
            while row is not None and row.handler != UNLINKED:
                if keys and row.url_key != request_key("GET", row.url):
                    forms.add(row.url)
                keys.add(row.url_key)
                row = db.execute(step.where(pages.c.id == row.parent)).first()
            # No link led to a page that was asked for because the dataset has it.
            if keys and row is None:
                return ClickPath(json.loads(run.arguments), frozenset(keys), frozenset(forms))
    return None
