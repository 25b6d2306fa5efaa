"""The rewrites of files and reports that an erasure still owes, which outlive a kill."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import (
    ColumnElement,
    Connection,
    delete,
    func,
    select,
)

from crawler.store.db.bulk import upsert
from crawler.store.db.schema import (
    files,
    pending_rewrites,
    run_sources,
    runs,
)

NO_RUN = 0

_WIPE = ""


def note_pending(db: Connection, places: Iterable[tuple[int, str]], *, wipe: bool = False) -> None:
    """A place is a run and a source. With NO_RUN, only the source's files are to be rewritten."""
    last_file = db.scalar(select(func.max(files.c.id))) or 0
    places = {*places, (NO_RUN, _WIPE)} if wipe else places
    upsert(
        db,
        pending_rewrites,
        [{"run": run, "source": source, "last_file": last_file} for run, source in places],
    )


def has_pending(db: Connection) -> bool:
    return db.execute(select(pending_rewrites).limit(1)).first() is not None


def pending_files(db: Connection) -> tuple[dict[str, int], bool]:
    """By source the last file that may hold erased data, and whether the state is to be wiped."""
    query = select(pending_rewrites.c.source, func.max(pending_rewrites.c.last_file)).group_by(
        pending_rewrites.c.source
    )
    sources = dict(db.execute(query).all())
    return sources, sources.pop(_WIPE, None) is not None


def pending_reports(db: Connection) -> dict[int, set[str]]:
    """By run, the sources that its profiles, its run.json and its report must forget."""
    by_run = defaultdict(set)
    for row in db.execute(select(pending_rewrites).join(runs, runs.c.id == pending_rewrites.c.run)):
        by_run[row.run].add(row.source)
    return by_run


def clear_pending(db: Connection, *, only_the_wipe: bool = False) -> None:
    db.execute(
        delete(pending_rewrites).filter_by(source=_WIPE)
        if only_the_wipe
        else delete(pending_rewrites)
    )


def sources_in_use(
    db: Connection, live: Mapping[str, int], worker: str | None, run: int, among: Sequence[str]
) -> set[str]:
    """Those that another worker may be writing to. `live` has the run of each living worker."""
    theirs: ColumnElement[bool] = run_sources.c.run.in_(set(live.values()) - {run})
    if any(id == run and name != worker for name, id in live.items()):
        theirs |= (run_sources.c.run == run) & run_sources.c.worker.is_distinct_from(worker)
    return set(
        db.scalars(select(run_sources.c.source).where(theirs, run_sources.c.source.in_(among)))
    )
