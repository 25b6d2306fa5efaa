"""Carries an erasure through. If it is killed, whichever command comes next finishes it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, Connection, delete, func, select, text

from crawler.erasure.files import tidy_files
from crawler.erasure.reports import redo_account, redo_profiles
from crawler.erasure.rows import NO_RUN, erase_rows, note_chores
from crawler.erasure.superseded import drop_superseded
from crawler.erasure.targets import Extent, older
from crawler.errors import UserError
from crawler.store import recovery
from crawler.store.database import Database
from crawler.store.durable import clear_scratch
from crawler.store.filing import write_files
from crawler.store.folder import Folder
from crawler.store.roll import living
from crawler.store.runs import Run, load_run
from crawler.store.schema import chores, run_sources, runs
from crawler.times import DAY

_WAIT_FOR_READERS = 30.0


class Eraser:
    def __init__(
        self, database: Database, folder: Folder, most_failed_sources: float, worker: str = ""
    ) -> None:
        """`worker` is this process's, if it has one."""
        self._database, self._folder, self._worker = database, folder, worker
        self._most_failed_sources = most_failed_sources
        self._scratch = recovery.scratch_file(folder, "erasure")

    @contextmanager
    def alone(self) -> Iterator[Connection]:
        """A transaction to erase rows in. No job runs or starts until the files have followed."""
        with self._database.locked("start"):
            recovery.recover(self._database, self._folder)
            with self._database.write() as db:
                if running := self._live(db):
                    name = load_run(db, min(running.values())).name
                    raise UserError(
                        f"run {name} is still going in {self._folder.shown}: stop it with Ctrl-C, "
                        "forget, and resume it"
                    )
                yield db
            if not self._do_chores(_WAIT_FOR_READERS, wipe=True):
                raise OSError(
                    "another program is reading state.sqlite, so erased rows may linger in its "
                    "log: close that program and run this again"
                )

    def expire(self, days: float, now: float) -> Extent:
        extent = Extent()
        with self._database.locked("start"):
            with self._database.write() as db:
                target = older(now - days * DAY, set(self._live(db).values()))
                extent.add(db, target)
                erase_rows(db, target)
            self._do_chores(wipe=True)
        return extent

    def drop_superseded(self, run: Run, sources: Sequence[str]) -> None:
        """For the run's own worker, when it has nothing to seal. Others' sources are spared."""
        with self._database.locked("start"):
            with self._database.write() as db:
                live = self._live(db)
                theirs: ColumnElement[bool] = run_sources.c.run.in_(set(live.values()) - {run.id})
                if any(id == run.id and name != self._worker for name, id in live.items()):
                    crewmates = run_sources.c.worker.is_distinct_from(self._worker)
                    theirs |= (run_sources.c.run == run.id) & crewmates
                theirs &= run_sources.c.source.in_(sources)
                spared = set(db.scalars(select(run_sources.c.source).where(theirs)))
                free = (source for source in sources if source not in spared)
                note_chores(
                    db, {(NO_RUN, s) for s in free if drop_superseded(db, self._folder, run, s)}
                )
            self._do_chores(patience=0)

    def finish(self) -> None:
        """What an erasure that was killed has left undone."""
        with self._database.read() as db:
            if db.execute(select(chores).limit(1)).first() is None:
                return
        with self._database.locked("start"):
            self._do_chores(wipe=True)

    def _live(self, db: Connection) -> dict[str, int]:
        return {row.name: row.run for row in living(db, self._folder)}

    def _do_chores(self, patience: float = 2.0, *, wipe: bool = False) -> bool:
        """Says whether they are all done."""
        database, folder = self._database, self._folder
        by_run = defaultdict(set)
        with database.read() as db:
            shelves = select(chores.c.source, func.max(chores.c.last_file))
            sources = db.execute(shelves.group_by(chores.c.source)).all()
            if not sources:
                return True
            for row in db.execute(select(chores).join(runs, runs.c.id == chores.c.run)):
                by_run[row.run].add(row.source)
            others = {run for name, run in self._live(db).items() if name != self._worker}
            unfiled = select(run_sources.c.run).where(text("unfiled IS NOT NULL")).distinct()
            owing = [load_run(db, run) for run in set(db.scalars(unfiled)) - others]
        for run in owing:
            write_files(database, folder, run, self._scratch)
        for source, last_file in sources:
            tidy_files(database, folder, source, last_file, self._scratch, alone=not others)
        for id, names in by_run.items():
            with database.write() as db:
                redo_profiles(db, folder, id, names)
            with database.read() as db:
                redo_account(db, folder, load_run(db, id), names, self._most_failed_sources)
        clear_scratch(self._scratch)
        # A running job empties the log when it ends, and must not be held up by a wipe.
        clean = database.wipe if wipe and not others else database.scrub
        if not clean(patience) and not others:
            return False
        with database.write() as db:
            db.execute(delete(chores))
        return True
