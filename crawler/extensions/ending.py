"""Ends a process's part in a run: gates, sealing, feeds, the report and, last, run.json."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.exc import DBAPIError

from crawler.errors import UserError
from crawler.feeds.delivery import deliver_held, deliver_published
from crawler.feeds.feed import Feed
from crawler.outcomes import Status
from crawler.quality.account import Account
from crawler.quality.gating import Gating
from crawler.quality.passes import Passes
from crawler.quality.verdict import CRASHED, FINISHED, is_resumable
from crawler.report.page import write_report
from crawler.store.runs import Mode, begin_ending, close_run
from crawler.store.worker import Worker
from crawler.web.secrets import redact_text

logger = logging.getLogger(__name__)


def describe(error: BaseException) -> str:
    """One line for a crash. Only a bug is worth a traceback as well."""
    if isinstance(error, DBAPIError):
        return f"the state database failed ({error.orig})"
    if isinstance(error, OSError):
        return f"the disk failed ({error})"
    if isinstance(error, UserError):
        return str(error)
    logger.error("This is a bug in Mannerly:", exc_info=error)
    return redact_text(f"a bug ({type(error).__name__}: {error})")


def conclude(
    worker: Worker,
    gating: Gating | Passes,
    feeds: Sequence[Feed],
    account: Account,
    most_failed_sources: float,
    *,
    started: bool,
) -> None:
    """Fills in the account. Every step can be repeated, so the process may die at any of them."""
    try:
        if account.ending != CRASHED:
            _publish(worker, gating, account.ending, started=started)
            if worker.run.mode is Mode.PROBE:
                return
            with worker.database.read() as db:
                account.count(db, worker.run.id, most_failed_sources)
            if isinstance(gating, Passes) and (excess := gating.excess()):
                account.notes.append(
                    f"The database is {excess / 1e6:,.1f} MB over POLICY_MAX_BYTES: published "
                    "items and their receipts are never dropped. Raise it, or set RETENTION_DAYS."
                )
            _write_feeds(worker, feeds, account)
            if not account.status.resumable:
                worker.database.scrub()
            _write_report(worker, account)
            account.write(worker.folder)
    except Exception as error:
        account.ending, account.error = CRASHED, describe(error)
    if account.ending == CRASHED:
        _record_crash(worker, account, most_failed_sources)
    elif not account.status.resumable:
        # run.json has ended the run already, and the job's next start would see to this.
        with suppress(DBAPIError), worker.database.write() as db:
            close_run(db, worker.run.id, account.status)


def _publish(worker: Worker, gating: Gating | Passes, ending: str, *, started: bool) -> None:
    worker.release_leases()
    worker.finish_sealing()
    if worker.run.mode is Mode.PROBE:
        pass
    elif not is_resumable(ending):
        with worker.database.write() as db:
            begin_ending(db, worker.run.id, ending)
        gating.all_sources(finished=ending == FINISHED)
    elif started:
        while gating.ripe_sources():
            pass
    worker.retire()


def _write_feeds(worker: Worker, feeds: Sequence[Feed], account: Account) -> None:
    store = (worker.database, worker.folder, worker.run)
    for feed in feeds:
        if number := deliver_published(*store, feed):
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
        why = describe(error)
        # The summary is about to name what crashed the run.
        cause = "" if why == account.error else f": {why}"
        logger.warning("The report could not be written%s.", cause)


def _record_crash(worker: Worker, account: Account, most_failed_sources: float) -> None:
    """Does what it still can: the disk may be full."""
    if worker.run.mode is Mode.PROBE:
        return
    with suppress(DBAPIError, OSError), worker.database.read() as db:
        account.count(db, worker.run.id, most_failed_sources)
    account.status = Status.CRASHED
    _write_report(worker, account)
    with suppress(OSError):
        account.write(worker.folder)
