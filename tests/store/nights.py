"""Takes made-up nights through the store's own commit, gates and files, with no crawl."""

import json
import time
from contextlib import closing
from types import SimpleNamespace

from sqlalchemy import select

from crawler.base.outcomes import GOOD, Outcome, Reason
from crawler.base.times import iso
from crawler.extract.documents import Document
from crawler.gates.gating import Gating
from crawler.gates.judging import Standards
from crawler.gates.run_result import RunResult
from crawler.gates.run_status import FINISHED
from crawler.gates.thresholds import GateRules
from crawler.history.change_rows import ChangeRows
from crawler.pipelines.dedupe import DedupePipeline
from crawler.pipelines.draft import Draft
from crawler.pipelines.write import item_of_draft
from crawler.store.dataset.export_filter import filtered
from crawler.store.dataset.stored_items import ItemFilter
from crawler.store.db.database import Database
from crawler.store.db.schema import pages
from crawler.store.refill import RefillRequest
from crawler.store.runs.jobs import Job, Mode, Resume, begin_ending, close_run
from crawler.store.values.entries import Batch, CommitEntry, DiscoveredRequest, HostId
from crawler.store.worker import StoreLimits, Worker
from crawler.urls.normalization import host_of, request_key

SPIDER = "shops"
PAGES_A_COMMIT = 5000
_STANDARDS = Standards(GateRules(), 0.5, historic=False, needs_items=False, only_sources=())


def night(folder, answers, *, job="", mode=Mode.CRAWL, checked_at=None):
    """`answers` has, by URL, the page's rows or its outcome. Returns the run's result and its rows.

    A row with `sku` is a record, one with `text` a document, and any other has no key.
    """
    limits = StoreLimits(0, 0, 2**40, 1e9)
    with closing(Worker(folder, Job(SPIDER, {"job": job}), mode, Resume.NEVER, limits)) as worker:
        run, urls = worker.run, list(answers)
        for start in range(0, len(urls), PAGES_A_COMMIT):
            some = {url: answers[url] for url in urls[start : start + PAGES_A_COMMIT]}
            _commit(worker, some, checked_at or time.time())
        with worker.database.write() as db:
            begin_ending(db, run.id, FINISHED)
        Gating(worker, _STANDARDS).all_sources(finished=True)
        worker.hand_in("closing")
        result = RunResult.begin(run, {}, FINISHED, worker.elapsed, time.time())
        with worker.database.write() as db:
            result.count(db, run.id, 0)
            close_run(db, run.id, result.status)
        result.write(folder)
        worker.leave()
        worker.database.trim()
    return SimpleNamespace(id=run.id, result=result)


def exported(folder, **scope):
    """By id."""
    wanted = ItemFilter(SPIDER, **scope)
    with closing(Database(folder.state)) as database, filtered(database, folder, wanted) as lines:
        return {id: json.loads(line) for id, line in lines.with_ids()}


def changes(folder, after=0):
    with closing(Database(folder.state)) as database, database.read() as db:
        return list(map(json.loads, ChangeRows(db, folder, SPIDER, after)))


def applied(table, rows):
    for row in rows:
        if row["op"] == "upsert":
            table[row["id"]] = row["item"]
        else:
            table.pop(row["id"], None)
    return table


def _commit(worker, answers, now):
    hosts = {url: HostId(host_of(url), host_of(url)) for url in answers}
    keys = {url: request_key("GET", url) for url in answers}
    found = [DiscoveredRequest(hosts[url], key, key, url, None) for url, key in keys.items()]
    worker.commit(Batch(discovered=found), RefillRequest())
    with worker.database.read() as db:
        newest = select(pages.c.url, pages.c.id).order_by(pages.c.id.desc()).limit(len(answers))
        ids = dict(db.execute(newest).all())
    entries = []
    for url, answer in answers.items():
        outcome = answer if isinstance(answer, Outcome) else Outcome.OK
        entry = CommitEntry(
            hosts[url], ids[url], keys[url], outcome, Reason(""), status=200, size=20_000
        )
        entry.fetched = True
        entry.items = [
            _item(worker.run.name, url, row, now) for row in (answer if outcome in GOOD else ())
        ]
        entries.append(entry)
    worker.commit(Batch(entries=entries), RefillRequest())


def _item(run, url, row, now):
    provenance = {
        **dict.fromkeys(("requested_url", "final_url"), url),
        **dict.fromkeys(("canonical_url", "warc_record", "robots_record", "content_type")),
        **dict.fromkeys(("fetched_at", "checked_at"), iso(now)),
        "usage": {},
        "usage_directives": [],
        "training_crawlers_barred": [],
        "license": [],
        "source": host_of(url),
        "run": run,
    }
    item = Document.model_construct(url=url, **row) if "text" in row else row
    fields = {"url": url, **row} if "text" in row else row
    draft = Draft(item, provenance, request_key("GET", url), now, fields, key=row.get("sku"))
    return item_of_draft(DedupePipeline(SPIDER).process_item(draft))
