"""Ends a process's part in a run: gates, sealing, feeds, the report and, last, run.json."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from crawler.base.outcomes import Status
from crawler.feeds.delivery import ReaderGone, deliver_held, deliver_published
from crawler.feeds.feed_options import Feed
from crawler.gates.gating import Gating
from crawler.gates.run_result import Account
from crawler.gates.run_status import CRASHED, FINISHED, is_resumable
from crawler.report.page import write_report
from crawler.run.crashes import describe
from crawler.run.policy_passes import Passes
from crawler.run.worker_processes import Mates
from crawler.run.worker_shutdown import Part, ending_of_all, wind_down
from crawler.store.cluster.membership import Stage, living
from crawler.store.cluster.worker_group import Evicted
from crawler.store.dataset.item_files import write_files
from crawler.store.db.database import Database
from crawler.store.files.data_folder import Folder
from crawler.store.files.outages import Outage
from crawler.store.runs.jobs import (
    Mode,
    Run,
    begin_ending,
    close_run,
    final_status,
    has_ended,
    load_run,
)
from crawler.store.worker import Worker

logger = logging.getLogger(__name__)


def conclude(
    worker: Worker,
    gating: Gating | Passes,
    feeds: Sequence[Feed],
    account: Account,
    most_failed_sources: float,
    mates: Mates | None,
    *,
    started: bool,
) -> Part:
    """Fills in the account. Every step can be repeated, so the process may die at any of them."""

    def end() -> Part:
        part = wind_down(worker, gating, account.ending, mates, started=started)
        if part is Part.CLOSES:
            account.ending = ending_of_all(worker, account.ending)
            _publish(worker, gating, account.ending, started=started)
            if worker.run.mode is not Mode.PROBE:
                _close(worker, gating, feeds, account, most_failed_sources)
            return part
        worker.hand_in(Stage.CLOSING if part is Part.HEARS else Stage.DONE)
        if part is Part.HEARS:
            _hear(worker, feeds, account)
        elif mates is not None:
            with worker.database.read() as db:
                account.count(db, worker.run.id, most_failed_sources)
            account.notes.append("Only this worker has stopped. The run goes on with the others.")
        return part

    part = Part.CLOSES
    try:
        if account.ending != CRASHED:
            part = worker.patiently(end)
    except Exception as error:
        account.ending, account.error = CRASHED, describe(error)
    if mates is not None:
        mates.kill()
    if account.ending == CRASHED:
        return _record_crash(worker, account, most_failed_sources) if mates else Part.LEAVES
    # run.json has ended the run already, and the next start would see to the rest.
    with suppress(DBAPIError, OSError, Evicted):
        if part is not Part.LEAVES and not account.status.resumable:
            with worker.database.write() as db:
                close_run(db, worker.run.id, account.status)
        worker.leave()
    return part


def _hear(worker: Worker, feeds: Sequence[Feed], account: Account) -> None:
    """A command gets the feeds that it asked for, whichever worker has ended the run."""
    told = Account.read(worker.folder, worker.run.name)
    if account.scrapyd_job is None:
        written = {Path(name).expanduser().resolve() for name in told.feeds}
        ours = [f for f in feeds if not (f.append and f.is_file and f.path in written)]
        write_feeds(worker.database, worker.folder, worker.run, ours, account)
        if account.feeds or account.held_feeds:
            told.feeds |= account.feeds
            told.held_feeds |= account.held_feeds
            told.write(worker.folder)
    vars(account).update(vars(told))


def _publish(worker: Worker, gating: Gating | Passes, ending: str, *, started: bool) -> None:
    worker.finish_sealing()
    # Some that no worker has now may be owed their files.
    write_files(worker.database, worker.folder, worker.run, worker.scratch)
    if worker.run.mode is Mode.PROBE:
        pass
    elif not is_resumable(ending):
        with worker.database.write() as db:
            begin_ending(db, worker.run.id, ending)
        gating.all_sources(finished=ending == FINISHED)
    elif started:
        while gating.ripe_sources():
            pass
    write_files(worker.database, worker.folder, worker.run, worker.scratch)
    worker.hand_in(Stage.CLOSING)


def _close(
    worker: Worker,
    gating: Gating | Passes,
    feeds: Sequence[Feed],
    account: Account,
    most_failed_sources: float,
) -> None:
    with worker.database.read() as db:
        account.count(db, worker.run.id, most_failed_sources)
        account.elapsed = round(max(account.elapsed, load_run(db, worker.run.id).elapsed), 3)
        account.count_damage(db, worker.folder, worker.run.id)
    if isinstance(gating, Passes) and (excess := gating.excess()):
        account.notes.append(
            f"The database is {excess / 1e6:,.1f} MB over POLICY_MAX_BYTES: published "
            "items and their receipts are never dropped. Raise it, or set RETENTION_DAYS."
        )
    write_feeds(worker.database, worker.folder, worker.run, feeds, account)
    account.notes[:] = dict.fromkeys(account.notes)
    if not account.status.resumable:
        worker.database.scrub()
    worker.database.check_fence()
    _write_report(worker, account)
    worker.database.check_fence()
    account.write(worker.folder)


def write_feeds(
    database: Database, folder: Folder, run: Run, feeds: Sequence[Feed], account: Account
) -> None:
    store = (database, folder, run)
    for feed in feeds:
        if not feed.is_file and feed.name in account.feeds:
            # It was sent before an outage.
            continue
        try:
            number = deliver_published(*store, feed)
        except ReaderGone:
            account.notes.append(
                f"The reader of {feed.name} closed it early. Nothing is lost: "
                f"`export {run.spider} --run {run.name}` gives the items."
            )
            continue
        if number:
            account.feeds[feed.name] = number
        elif feed.is_file and not account.items:
            account.notes.append(f"{feed.name} is left as it was, as nothing was published.")
        if (held := feed.held) and (number := deliver_held(*store, held)):
            account.held_feeds[held.name] = number


def _write_report(worker: Worker, account: Account) -> None:
    """The run's data and verdict do not depend on it."""
    try:
        with worker.database.read() as db:
            write_report(db, worker.folder, worker.run, account)
    except Exception as error:
        if isinstance(error, Outage) and account.ending != CRASHED:
            raise
        why = describe(error)
        # The summary is about to name what crashed the run.
        cause = "" if why == account.error else f": {why}"
        logger.warning("The report could not be written%s.", cause)


def _record_crash(worker: Worker, account: Account, most_failed_sources: float) -> Part:
    """Does what it still can: the disk may be full. The run's other workers may go on."""
    if worker.run.mode is Mode.PROBE:
        return Part.CLOSES
    alone = not worker.joined
    with suppress(DBAPIError, OSError), worker.database.read() as db:
        account.count(db, worker.run.id, most_failed_sources)
        on_it = {row.name for row in living(db, worker.folder) if row.run == worker.run.id}
        alone = on_it == {worker.name} and not has_ended(db, worker.folder, worker.run)
    account.status = Status.CRASHED
    # Cut off from the database, it cannot know of the others, but may still see their verdict.
    with suppress(OSError):
        alone &= final_status(worker.folder, worker.run.name) is None
    if not alone:
        return Part.LEAVES
    _write_report(worker, account)
    with suppress(OSError):
        account.write(worker.folder)
    return Part.CLOSES
