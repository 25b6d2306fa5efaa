"""Measures `forget` for one source of 1,000 documents, in corpora of two sizes.

    python -m benchmarks.forget [--documents 20000 200000]

The store is filled through its own code, with the source's pages spread among all the others.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import select

from benchmarks.dedupe import WORDS, document
from crawler.base.outcomes import Outcome
from crawler.gates.run_result import RunResult
from crawler.gates.run_status import FINISHED
from crawler.report.page import write_report
from crawler.rules.cache.requesters import UNSEEN
from crawler.store.archive.segments import pack
from crawler.store.dataset.change_feed import note_changes
from crawler.store.dataset.item_files import write_files
from crawler.store.dataset.publishing import publish
from crawler.store.db.schema import pages
from crawler.store.files.data_folder import Folder
from crawler.store.refill import RefillRequest
from crawler.store.runs.jobs import Job, Mode, Resume, close_run
from crawler.store.values.entries import Batch, CommitEntry, DiscoveredRequest, Exchange, HostId
from crawler.store.values.permission import Permission
from crawler.store.worker import StoreLimits, Worker

MANNERLY = Path(sys.executable).with_name("mannerly")
A_SOURCE = A_COMMIT = 1000
MARK = "a-page-of-the-forgotten"


def candidate(number: int, sources: int) -> DiscoveredRequest:
    source = f"site{number % sources}.test"
    url = f"https://{source}/{'a-page' if number % sources else MARK}/{number}"
    key = random.randbytes(16)
    return DiscoveredRequest(
        HostId(source, source), key, key, url, "x" * random.randrange(100, 400)
    )


def entry(number: int, page: int, candidate: DiscoveredRequest) -> CommitEntry:
    said = (candidate.url, time.time(), 200, True, False, 0.1, 0.1, None, None, None)
    whose = (f"<{random.randbytes(16).hex()}>", candidate.host.source, candidate.key, b"")
    data = pack(candidate.url.encode())
    exchange = Exchange(*whose, *said, Permission("no_rules"), "", data, UNSEEN)
    items = document(number, random.choices(WORDS, k=30)).items
    return CommitEntry(
        candidate.host, page, candidate.key, Outcome.OK, exchange=exchange, items=items
    )


def fill(folder: Folder, documents: int) -> None:
    sources = documents // A_SOURCE
    worker = Worker(
        folder, Job("site", {}), Mode.CRAWL, Resume.NEVER, StoreLimits(0, 0, 2**40, 1e9)
    )
    database, run = worker.database, worker.run
    for first in range(0, documents, A_COMMIT):
        numbers = range(first, first + A_COMMIT)
        discovered = [candidate(number, sources) for number in numbers]
        worker.commit(Batch(discovered=discovered), RefillRequest())
        with database.read() as db:
            ids = db.scalars(select(pages.c.id).order_by(pages.c.id.desc()).limit(A_COMMIT)).all()
        worker.commit(
            Batch(entries=list(map(entry, numbers, ids[::-1], discovered))), RefillRequest()
        )
    with database.write() as db:
        for number in range(sources):
            publish(db, run, f"site{number}.test", complete=True, historic=False)
        note_changes(db, run.spider, [f"site{number}.test" for number in range(sources)], run.id)
    write_files(database, folder, run, worker.scratch)
    run_result = RunResult.begin(run, {}, FINISHED, worker.elapsed, time.time())
    with database.write() as db:
        run_result.count(db, run.id, 0)
        close_run(db, run.id, run_result.status)
        write_report(db, folder, run, run_result)
    run_result.write(folder)
    worker.leave()
    worker.close()


def seconds(folder: Folder, *arguments: str) -> float:
    """Of CPU time."""
    began = os.times()
    command = [MANNERLY, "forget", *arguments, "-s", f"DATA_DIR={folder.root}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(began[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, nargs="+", default=[20_000, 200_000])
    for documents in parser.parse_args().documents:
        with tempfile.TemporaryDirectory() as path:
            fill(folder := Folder(Path(path)), documents)
            idle, busy = seconds(folder, "--list"), seconds(folder, "site0.test", "--yes")
            left = (state := folder.state.read_bytes()).count(MARK.encode())
            print(
                f"{documents:,} documents: {busy:.2f} CPU s, of which {idle:.2f} to start; "
                f"{left} of its URLs are left in {len(state) / 1e6:.0f} MB of state.sqlite"
            )


if __name__ == "__main__":
    main()
