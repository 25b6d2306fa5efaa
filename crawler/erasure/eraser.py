"""Carries an erasure through. If it is killed, whichever command comes next finishes it."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, Connection, delete, func, select, text
from sqlalchemy.exc import OperationalError

from crawler.base.errors import UserError
from crawler.base.times import DAY
from crawler.erasure.files import tidy_files
from crawler.erasure.reports import redo_account, redo_profiles
from crawler.erasure.rows import NO_RUN, erase_rows, note_chores
from crawler.erasure.superseded import drop_superseded
from crawler.erasure.targets import Extent, older
from crawler.store import crash_recovery
from crawler.store.cluster.membership import living
from crawler.store.dataset.item_files import write_files
from crawler.store.db.database import Database
from crawler.store.db.schema import chores, run_sources, runs
from crawler.store.files.atomic import clear_scratch
from crawler.store.files.data_folder import Folder
from crawler.store.runs.jobs import Run, load_run

logger = logging.getLogger(__name__)

_WAIT_FOR_READERS = 30.0
# The chore that is left when only the state database has yet to be wiped.
_WIPE = (NO_RUN, "")
_READER = (
    "another program is reading state.sqlite, so erased rows may linger in it: close that program"
)


class Unfinished(Exception):
    """The rows are erased, but some of their bytes remain. The message says what to do."""


class Eraser:
    def __init__(
        self, database: Database, folder: Folder, most_failed_sources: float, worker: str = ""
    ) -> None:
        """`worker` is this process's, if it has one."""
        self._database, self._folder, self._worker = database, folder, worker
        self._most_failed_sources = most_failed_sources
        self._scratch = crash_recovery.scratch_file(folder, "erasure")
        self.unknown_files: list[str] = []
        """Those that were left under an erased source, because the state does not know them."""

    @contextmanager
    def alone(self) -> Iterator[Connection]:
        """A transaction to erase rows in. No job runs or starts until the files have followed.

        It waits for a backup, whose snapshot would keep the erased rows in the database's log.
        Raises Unfinished.
        """
        with self._database.locked("backup"), self._database.locked("start"):
            crash_recovery.recover(self._database, self._folder)
            with self._database.write() as db:
                if running := self._live(db):
                    name = load_run(db, min(running.values())).name
                    raise UserError(
                        f"run {name} is still going in {self._folder.shown}: stop it with Ctrl-C, "
                        "forget, and resume it"
                    )
                yield db
            self._do_chores(_WAIT_FOR_READERS, wipe=True, at_any_cost=True)

    def expire(self, days: float, now: float) -> Extent:
        extent = Extent()
        with self._database.locked("start"):
            with self._database.write() as db:
                target = older(now - days * DAY, set(self._live(db).values()))
                extent.add(db, target)
                erase_rows(db, target)
            self._try_chores(wipe=True)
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
            self._try_chores(patience=0)

    def finish(self) -> None:
        """What an erasure that was killed or hindered has left undone."""
        with self._database.read() as db:
            if db.execute(select(chores).limit(1)).first() is None:
                return
        with self._database.locked("start"):
            self._try_chores(wipe=True)

    def _live(self, db: Connection) -> dict[str, int]:
        return {row.name: row.run for row in living(db, self._folder)}

    def _try_chores(self, patience: float = 2.0, *, wipe: bool = False) -> None:
        """For a command that has other work, which an unfinished erasure must not stop."""
        try:
            self._do_chores(patience, wipe=wipe)
        except Unfinished as problem:
            logger.warning("An erasure is unfinished: %s.", problem)

    def _do_chores(self, patience: float, *, wipe: bool, at_any_cost: bool = False) -> None:
        """Rewrites the files and reports, and wipes the state. What cannot be done stays noted."""
        database, folder = self._database, self._folder
        by_run = defaultdict(set)
        with database.read() as db:
            shelves = select(chores.c.source, func.max(chores.c.last_file))
            sources = dict(db.execute(shelves.group_by(chores.c.source)).tuples().all())
            if not sources:
                return
            owes_wipe = sources.pop(_WIPE[1], None) is not None or wipe
            for row in db.execute(select(chores).join(runs, runs.c.id == chores.c.run)):
                by_run[row.run].add(row.source)
            others = {run for name, run in self._live(db).items() if name != self._worker}
            unfiled = select(run_sources.c.run).where(text("unfiled IS NOT NULL")).distinct()
            owing = [load_run(db, run) for run in set(db.scalars(unfiled)) - others]
        for run in owing:
            write_files(database, folder, run, self._scratch)
        left = {
            source: tidy_files(database, folder, source, last_file, self._scratch, alone=not others)
            for source, last_file in sources.items()
        }
        self.unknown_files = [path for each in left.values() for path in each.unknown]
        for id, names in by_run.items():
            with database.write() as db:
                redo_profiles(db, folder, id, names)
            with database.read() as db:
                redo_account(db, folder, load_run(db, id), names, self._most_failed_sources)
        clear_scratch(self._scratch)
        undone = {(NO_RUN, source) for source, each in left.items() if each.denied}
        with database.write() as db:
            db.execute(delete(chores))
            note_chores(db, undone | {_WIPE} if owes_wipe else undone)
        if wipe and not others and (at_any_cost or database.is_wipe_affordable()):
            self._wipe(patience)
        else:
            # A wipe would hold up a running job, so a later command does it.
            database.scrub(patience if sources else 0)
        if denied := [folder.files.shown(path) for each in left.values() for path in each.denied]:
            raise Unfinished(
                f"there is no permission to read {', '.join(denied)}, where erased records lie "
                "among others: give that permission, or delete what cannot be read"
            )

    def _wipe(self, patience: float) -> None:
        try:
            if not self._database.wipe(patience):
                raise Unfinished(_READER)
        except OperationalError as error:
            raise Unfinished(
                f"state.sqlite could not be rebuilt ({error.orig}), so erased rows may linger in "
                "it: make room for one copy of it there, and for one in the temporary folder"
            ) from None
        with self._database.write() as db:
            db.execute(delete(chores).where(chores.c.source == _WIPE[1]))
