"""Times `diff`, `report`, `explain` and `runs` on two nights between which every record changed.

    python benchmarks/history.py [--records 100000] [--folder DIR]

The nights, of a page a record, are put straight into the store, with no archive and no profile.
A folder that has them is used again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import Process
from pathlib import Path

from sqlalchemy import select, update

from crawler.base.outcomes import Outcome
from crawler.base.times import iso
from crawler.gates.run_result import RunResult
from crawler.gates.run_status import FINISHED
from crawler.store.archive.segments import pack
from crawler.store.dataset.item_files import write_files
from crawler.store.dataset.publishing import publish
from crawler.store.db.schema import pages, run_sources
from crawler.store.files.data_folder import Folder
from crawler.store.refill import RefillRequest
from crawler.store.runs.jobs import Job, Mode, Resume, close_run
from crawler.store.values.entries import (
    Batch,
    CommitEntry,
    DiscoveredRequest,
    HostId,
    Item,
    line_digest,
)
from crawler.store.worker import StoreLimits, Worker
from crawler.urls.normalization import request_key

MANNERLY = Path(sys.executable).with_name("mannerly")
HOST = HostId("shop.test", "shop.test")
PAGES_A_COMMIT = 5000


def item(url: str, run: str, night: int, number: int) -> Item:
    """Its provenance is as long as a real one."""
    fields = {"sku": f"T{number}", "name": f"Tool {number}", "price": 1000 + number % 9000 + night}
    stamp, record = iso(time.time()), f"<urn:uuid:{os.urandom(18).hex()}>"
    provenance = {
        **dict.fromkeys(("requested_url", "final_url", "canonical_url"), url),
        **dict.fromkeys(("fetched_at", "checked_at"), stamp),
        **dict.fromkeys(("warc_record", "robots_record"), record),
        **dict.fromkeys(("encoding", "robots_verdict", "robots_rule", "robots_token"), "unknown"),
        "status": 200,
        "content_type": "text/html; charset=utf-8",
        "content_hash": f"sha256:{os.urandom(32).hex()}",
        "content_length": 20_000,
        "usage": {"search": None, "ai_input": None, "ai_train": None},
        "source": HOST.source,
        "run": run,
        "user_agent": "Mannerly/1.0 (+https://crawler.example/contact)",
        "schema": "Tool/1",
        "extractor": "0" * 16,
    }
    line = json.dumps(fields | {"provenance": provenance}).encode() + b"\n"
    key, fields_hash = line_digest(url.encode()), line_digest(repr(fields).encode())
    return Item(key, None, 1, True, time.time(), fields_hash, line_digest(line), pack(line))


def store_night(folder: Folder, night: int, records: int) -> None:
    limits = StoreLimits(0, 0, 2**40, 1e9)
    worker = Worker(folder, Job("tools", {}), Mode.CRAWL, Resume.NEVER, limits)
    database, run = worker.database, worker.run
    for first in range(0, records, PAGES_A_COMMIT):
        numbers = range(first, min(records, first + PAGES_A_COMMIT))
        keys = {(url := f"https://shop.test/{n}"): request_key("GET", url) for n in numbers}
        discovered = [DiscoveredRequest(HOST, key, key, url, None) for url, key in keys.items()]
        worker.commit(Batch(discovered=discovered), RefillRequest())
        with database.read() as db:
            newest = select(pages.c.id, pages.c.url).order_by(pages.c.id.desc())
            rows = db.execute(newest.limit(len(discovered))).all()[::-1]
        entries = [
            CommitEntry(HOST, page, keys[url], Outcome.OK, status=200, size=20_000)
            for page, url in rows
        ]
        for number, entry, row in zip(numbers, entries, rows, strict=True):
            entry.items.append(item(row.url, run.name, night, number))
        worker.commit(Batch(entries=entries), RefillRequest())
    with database.write() as db:
        publish(db, run, HOST.source, complete=True, historic=False)
        verdict = {"passed": True, "whole": True, "complete": True, "gates": "[]"}
        db.execute(update(run_sources).filter_by(run=run.id).values(verdict))
    write_files(database, folder, run, worker.scratch)
    run_result = RunResult.begin(run, {}, FINISHED, worker.elapsed, time.time())
    with database.write() as db:
        run_result.count(db, run.id, 0)
        close_run(db, run.id, run_result.status)
    run_result.write(folder)
    worker.leave()
    worker.close()


def measure(folder: Path, *arguments: str, label: str | None = None) -> Path:
    """Returns the file that holds what the command printed."""
    output, began = folder / "output", time.monotonic()
    with output.open("wb") as file:
        child = subprocess.Popen([MANNERLY, *arguments], cwd=folder, stdout=file)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{label or ' '.join(arguments):<12} {time.monotonic() - began:6.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:5.1f} s of CPU, {peak:4.0f} MB, exit {child.returncode}",
        flush=True,
    )
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        if not (folder / "data").exists():
            # In processes of their own: on Linux a child's peak memory starts from its parent's.
            for night in (1, 2):
                filling = Process(
                    target=store_night, args=(Folder(folder / "data"), night, options.records)
                )
                filling.start()
                filling.join()
        measure(folder, "runs")
        measure(folder, "report")
        measure(folder, "diff")
        with measure(folder, "diff", "--json").open() as printed:
            _, counts, _, _, first = (printed.readline() for _ in range(5))
        url = json.loads(first.rstrip(",\n"))["url"]
        measure(folder, "explain", url, label="explain")
        print(counts.strip(",\n"))


if __name__ == "__main__":
    main()
