"""Carries an erasure through. If it is killed, whichever command comes next finishes it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from crawler.base.errors import UserError
from crawler.base.times import DAY
from crawler.erasure.reports import redo_profiles, redo_run_result
from crawler.store import crash_recovery
from crawler.store.cluster.membership import living
from crawler.store.dataset.item_files import write_files
from crawler.store.db.database import Database
from crawler.store.erasure.files import tidy_files
from crawler.store.erasure.pending import (
    NO_RUN,
    clear_pending,
    has_pending,
    note_pending,
    pending_files,
    pending_reports,
    sources_in_use,
)
from crawler.store.erasure.rows import erase_rows
from crawler.store.erasure.superseded import drop_superseded
from crawler.store.erasure.targets import (
    Extent,
    Older,
    SomeUrls,
    Target,
    WholeSource,
    older,
)
from crawler.store.files.atomic import clear_scratch
from crawler.store.files.data_folder import Folder
from crawler.store.queries.changes import runs_charting
from crawler.store.queries.items import runs_writing_files
from crawler.store.queries.policy_counts import has_graphs
from crawler.store.runs.jobs import Run, load_run

logger = logging.getLogger(__name__)

_WAIT_FOR_READERS = 30.0
# In place of a source, for a run that keeps its own data but whose charts show erased values.
_ONLY_ITS_REPORT = ""
_READER = (
    "another program is reading state.sqlite, so erased rows may linger in it: close that program"
)


class Unfinished(Exception):
    """The rows are erased, but some of their bytes remain. The message says what to do."""


class Eraser:
    """Runs the steps of `forget` and of retention.

    It first deletes the rows and notes the pending rewrites, in one transaction. Then it rewrites
    the archive, the item files and the reports. `store.erasure` has the SQL.
    """

    def __init__(
        self, database: Database, folder: Folder, max_failed_sources: float, worker: str = ""
    ) -> None:
        """`worker` is this process's, if it has one."""
        self._database, self._folder, self._worker = database, folder, worker
        self._max_failed_sources = max_failed_sources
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
            self._rewrite(_WAIT_FOR_READERS, wipe=True, at_any_cost=True)

    def expire(self, days: float, now: float, *, keeps_items: bool = False) -> Extent:
        extent = Extent()
        with self._database.locked("start"):
            with self._database.write() as db:
                target = older(
                    now - days * DAY, set(self._live(db).values()), keeps_items=keeps_items
                )
                extent.add(db, target)
                erase(db, target)
            self._try_rewriting(wipe=True)
        return extent

    def drop_superseded(self, run: Run, sources: Sequence[str]) -> None:
        """For the run's own worker, when it has nothing to seal. Others' sources are spared."""
        with self._database.locked("start"):
            with self._database.write() as db:
                spared = sources_in_use(db, self._live(db), self._worker, run.id, sources)
                free = (source for source in sources if source not in spared)
                note_pending(
                    db, {(NO_RUN, s) for s in free if drop_superseded(db, self._folder, run, s)}
                )
            self._try_rewriting(timeout=0)

    def finish(self) -> None:
        """What an erasure that was killed or hindered has left undone."""
        with self._database.read() as db:
            if not has_pending(db):
                return
        with self._database.locked("start"):
            self._try_rewriting(wipe=True)

    def _live(self, db: Connection) -> dict[str, int]:
        return {row.name: row.run for row in living(db, self._folder)}

    def _try_rewriting(self, timeout: float = 2.0, *, wipe: bool = False) -> None:
        """For a command that has other work, which an unfinished erasure must not stop."""
        try:
            self._rewrite(timeout, wipe=wipe)
        except Unfinished as problem:
            logger.warning("An erasure is unfinished: %s.", problem)

    def _rewrite(self, timeout: float, *, wipe: bool, at_any_cost: bool = False) -> None:
        """Rewrites the files and reports, and wipes the state. What cannot be done stays noted."""
        database, folder = self._database, self._folder
        with database.read() as db:
            sources, owes_wipe = pending_files(db)
            if not (sources or owes_wipe):
                return
            by_run = pending_reports(db)
            others = {run for name, run in self._live(db).items() if name != self._worker}
            owing = [load_run(db, run) for run in runs_writing_files(db) - others]
        for run in owing:
            write_files(database, folder, run, self._scratch)
        left = {
            source: tidy_files(database, folder, source, last_file, self._scratch, alone=not others)
            for source, last_file in sources.items()
        }
        self.unknown_files = [path for each in left.values() for path in each.unknown]
        for id, names in by_run.items():
            names.discard(_ONLY_ITS_REPORT)
            with database.write() as db:
                redo_profiles(db, folder, id, names)
            with database.read() as db:
                redo_run_result(db, folder, load_run(db, id), names, self._max_failed_sources)
        clear_scratch(self._scratch)
        undone = {(NO_RUN, source) for source, each in left.items() if each.denied}
        with database.write() as db:
            clear_pending(db)
            note_pending(db, undone, wipe=owes_wipe or wipe)
        if wipe and not others and (at_any_cost or database.is_wipe_affordable()):
            self._wipe(timeout)
        else:
            # A wipe would hold up a running job, so a later command does it.
            database.scrub(timeout if sources else 0)
        if denied := [folder.files.shown(path) for each in left.values() for path in each.denied]:
            raise Unfinished(
                f"there is no permission to read {', '.join(denied)}, where erased records lie "
                "among others: give that permission, or delete what cannot be read"
            )

    def _wipe(self, timeout: float) -> None:
        try:
            if not self._database.wipe(timeout):
                raise Unfinished(_READER)
        except OperationalError as error:
            raise Unfinished(
                f"state.sqlite could not be rebuilt ({error.orig}), so erased rows may linger in "
                "it: make room for one copy of it there, and for one in the temporary folder"
            ) from None
        with self._database.write() as db:
            clear_pending(db, only_the_wipe=True)


def erase(db: Connection, target: Target) -> None:
    """Deletes the target's rows, and what the crawl policy learned from them."""
    if isinstance(target, Older) and (charting := runs_charting(db, target.items)):
        note_pending(db, {(run, _ONLY_ITS_REPORT) for run in charting})
    erase_rows(db, target)
    if isinstance(target, Older) or not has_graphs(db):
        return
    from crawler.policy.forgetting import forget_source, forget_urls

    if isinstance(target, WholeSource):
        forget_source(db, target.source)
    elif isinstance(target, SomeUrls):
        forget_urls(db, target.source, target.url_keys)
