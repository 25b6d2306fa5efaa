"""How much of a run each appended feed has been given."""

from pathlib import Path

from sqlalchemy import (
    Connection,
    select,
)

from crawler.store.db.bulk import upsert
from crawler.store.db.database import storable
from crawler.store.db.schema import (
    feeds,
    runs,
)


def feed_progress(db: Connection, run: int, feed: Path) -> tuple[int, int]:
    """The last publication that is in the feed, and the run's newest. Needs a write transaction."""
    key = {"run": run, "path": storable(str(feed))}
    newest = db.execute(select(runs.c.publications).where(runs.c.id == run)).scalar_one()
    row = db.execute(select(feeds).filter_by(**key)).first()
    done = row.publication if row else 0
    # If the staged file has gone, it was renamed: those items are in the feed.
    if row and row.staged_path and not Path(row.staged_path).exists():
        done = row.staged_publication
    upsert(db, feeds, [{**key, "publication": done, "staged_path": None}])
    return done, newest


def note_staged(db: Connection, run: int, feed: Path, publication: int, staged: Path) -> None:
    """A file with the items up to that publication is about to be renamed to the feed."""
    row = {"run": run, "path": storable(str(feed)), "staged_path": str(staged)}
    upsert(db, feeds, [{**row, "staged_publication": publication}])
