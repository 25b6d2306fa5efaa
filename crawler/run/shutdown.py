"""Ends a process's part in a run: gates, sealing, feeds, the report and, last, run.json."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from crawler.base.errors import UserError
from crawler.base.outcomes import Outcome, Status
from crawler.feeds.delivery import ReaderGone, deliver_held, deliver_published
from crawler.feeds.feed_options import Feed
from crawler.feeds.scrapy_parts import announce_end
from crawler.gates.gating import Gating
from crawler.gates.run_result import RunResult
from crawler.gates.run_status import CRASHED, FINISHED, is_resumable
from crawler.repair.offer import offer
from crawler.report.page import write_report
from crawler.run.crash_message import describe
from crawler.run.policy_passes import PolicyPublisher
from crawler.run.worker_processes import WorkerProcesses
from crawler.run.worker_shutdown import Part, ending_of_all, wind_down
from crawler.store.cluster.membership import Stage, living
from crawler.store.cluster.worker_group import Evicted
from crawler.store.dataset.item_files import write_files
from crawler.store.db.database import Database
from crawler.store.files.data_folder import Folder
from crawler.store.files.outages import StoreOutage
from crawler.store.runs.jobs import (
    Mode,
    Run,
    begin_ending,
    close_run,
    final_status,
    has_ended,
    load_run,
)
from crawler.store.runs.rewinding import drop_unasked
from crawler.store.runs.versions import field_types_of
from crawler.store.worker import Worker

logger = logging.getLogger(__name__)


def conclude(
    worker: Worker,
    gating: Gating | PolicyPublisher,
    feeds: Sequence[Feed],
    run_result: RunResult,
    max_failed_sources: float,
    processes: WorkerProcesses | None,
    *,
    started: bool,
    spider: type,
) -> Part:
    """Fills in the run result. Every step can be repeated, so the process may die at any one."""

    def end() -> Part:
        part = wind_down(worker, gating, run_result.ending, processes, started=started)
        if part is Part.CLOSES:
            run_result.ending = ending_of_all(worker, run_result.ending)
            _publish(worker, gating, run_result.ending, started=started)
            if worker.run.mode is not Mode.PROBE:
                _close(worker, gating, feeds, run_result, max_failed_sources, spider)
            return part
        worker.hand_in(Stage.CLOSING if part is Part.HEARS else Stage.DONE)
        if part is Part.HEARS:
            _hear(worker, feeds, run_result)
        elif processes is not None:
            with worker.database.read() as db:
                run_result.count(db, worker.run.id, max_failed_sources)
            run_result.notes.append(
                "Only this worker has stopped. The run goes on with the others."
            )
        return part

    part = Part.CLOSES
    try:
        if run_result.ending != CRASHED:
            part = worker.despite_outages(end)
    except Exception as error:
        run_result.ending, run_result.error = CRASHED, describe(error)
    if processes is not None:
        processes.kill()
    if run_result.ending == CRASHED:
        return _record_crash(worker, run_result, max_failed_sources) if processes else Part.LEAVES
    # run.json has ended the run already, and the next start would see to the rest.
    with suppress(DBAPIError, OSError, Evicted):
        if part is not Part.LEAVES and not run_result.status.resumable:
            with worker.database.write() as db:
                close_run(db, worker.run.id, run_result.status)
        worker.leave()
        worker.database.trim()
    return part


def _hear(worker: Worker, feeds: Sequence[Feed], run_result: RunResult) -> None:
    """A command gets the feeds that it asked for, whichever worker has ended the run."""
    told = RunResult.read(worker.folder, worker.run.name)
    if run_result.scrapyd_job is None:
        written = {Path(name).expanduser().resolve() for name in told.feeds}
        ours = [f for f in feeds if not (f.append and f.is_file and f.path in written)]
        write_feeds(worker.database, worker.folder, worker.run, ours, run_result)
        if run_result.feeds or run_result.held_feeds:
            told.feeds |= run_result.feeds
            told.held_feeds |= run_result.held_feeds
            told.write(worker.folder)
    vars(run_result).update(vars(told))


def _publish(
    worker: Worker, gating: Gating | PolicyPublisher, ending: str, *, started: bool
) -> None:
    worker.finish_sealing()
    # Some that no worker has now may be owed their files.
    write_files(worker.database, worker.folder, worker.run, worker.scratch)
    if worker.run.mode is Mode.PROBE:
        pass
    elif not is_resumable(ending):
        with worker.database.write() as db:
            begin_ending(db, worker.run.id, ending)
            drop_unasked(db, worker.run)
        gating.all_sources(finished=ending == FINISHED)
    elif started:
        while gating.ripe_sources():
            pass
    write_files(worker.database, worker.folder, worker.run, worker.scratch)
    worker.hand_in(Stage.CLOSING)


def _close(
    worker: Worker,
    gating: Gating | PolicyPublisher,
    feeds: Sequence[Feed],
    run_result: RunResult,
    max_failed_sources: float,
    spider: type,
) -> None:
    with worker.database.read() as db:
        run_result.count(db, worker.run.id, max_failed_sources)
        run_result.elapsed = round(max(run_result.elapsed, load_run(db, worker.run.id).elapsed), 3)
        run_result.find_conflicts(db, worker.folder, worker.run.id)
        run_result.count_damage(db, worker.folder, worker.run.id)
        has_faults = run_result.sources["failed"] or run_result.pages[Outcome.INVALID]
        if has_faults and worker.run.mode is Mode.CRAWL and not run_result.status.resumable:
            run_result.notes += filter(None, [offer(spider, db, worker.folder, worker.run)])
    if isinstance(gating, PolicyPublisher) and (excess := gating.excess()):
        run_result.notes.append(
            f"The database is {excess / 1e6:,.1f} MB over POLICY_MAX_BYTES: published "
            "items and their receipts are never dropped. Raise it, or set RETENTION_DAYS."
        )
    write_feeds(worker.database, worker.folder, worker.run, feeds, run_result)
    run_result.notes[:] = dict.fromkeys(run_result.notes)
    if not run_result.status.resumable:
        worker.database.scrub()
    worker.database.check_fence()
    _write_report(worker, run_result)
    worker.database.check_fence()
    run_result.write(worker.folder)


def write_feeds(
    database: Database, folder: Folder, run: Run, feeds: Sequence[Feed], run_result: RunResult
) -> None:
    """A feed that cannot be stored does not keep the others from it. Raises its UserError."""
    store, failures = (database, folder, run), []
    # An empty feed is a result only if the run has one.
    has_result = run_result.status is Status.PASSED or bool(run_result.items)
    with database.read() as db:
        types = field_types_of(db, run.spider)
    for feed in (replace(feed, types=types) for feed in feeds):
        if not feed.is_file and feed.name in run_result.feeds:
            # It was sent before an outage.
            continue
        if (feed.remote or feed.batch) and run_result.status.resumable:
            run_result.notes.append(f"{feed.name} will be written when the run ends.")
            continue
        empty_too = has_result and feed.options.get("store_empty", True)
        try:
            written = deliver_published(*store, feed, even_if_empty=empty_too)
        except ReaderGone:
            run_result.notes.append(
                f"The reader of {feed.name} closed it early. Nothing is lost: "
                f"`export {run.spider} --run {run.name}` gives the items."
            )
            continue
        except UserError as error:
            failures.append(error)
            continue
        run_result.feeds |= written
        if not written and feed.is_file and not run_result.items:
            run_result.notes.append(f"{feed.name} is left as it was, as nothing was published.")
        if (held := feed.held) and (number := deliver_held(*store, held)):
            run_result.held_feeds[held.name] = number
    announce_end(feeds)
    if failures:
        raise failures[0]


def _write_report(worker: Worker, run_result: RunResult) -> None:
    """The run's data and verdict do not depend on it."""
    try:
        with worker.database.read() as db:
            write_report(db, worker.folder, worker.run, run_result)
    except Exception as error:
        if isinstance(error, StoreOutage) and run_result.ending != CRASHED:
            raise
        why = describe(error)
        # The summary is about to name what crashed the run.
        cause = "" if why == run_result.error else f": {why}"
        logger.warning("The report could not be written%s.", cause)


def _record_crash(worker: Worker, run_result: RunResult, max_failed_sources: float) -> Part:
    """Does what it still can: the disk may be full. The run's other workers may go on."""
    if worker.run.mode is Mode.PROBE:
        return Part.CLOSES
    alone = not worker.joined
    with suppress(DBAPIError, OSError), worker.database.read() as db:
        run_result.count(db, worker.run.id, max_failed_sources)
        on_it = {row.name for row in living(db, worker.folder) if row.run == worker.run.id}
        alone = on_it == {worker.name} and not has_ended(db, worker.folder, worker.run)
    run_result.status = Status.CRASHED
    # Cut off from the database, it cannot know of the others, but may still see their verdict.
    with suppress(OSError):
        alone &= final_status(worker.folder, worker.run.name) is None
    if not alone:
        return Part.LEAVES
    _write_report(worker, run_result)
    with suppress(OSError):
        run_result.write(worker.folder)
    return Part.CLOSES
