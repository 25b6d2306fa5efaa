"""The stored queue takes each request once, gives the best first, and keeps its count."""

import pytest
from sqlalchemy import insert, select, update

from crawler.base.outcomes import Outcome, Skip
from crawler.store.db.schema import exchanges, files, pages, urls
from crawler.store.queue_heads import queue_heads
from crawler.store.redoing import FinishedPages
from crawler.store.refill import Want
from crawler.store.request_queue import Queue
from crawler.store.runs.jobs import Job, Mode, Resume, open_run
from crawler.store.values.entries import DiscoveredRequest, HostId

HOST = HostId("a.test", "www.a.test")


def candidate(name, **fields):
    url = fields.pop("url", f"http://www.a.test/{name}")
    return DiscoveredRequest(HOST, name.encode(), name.encode(), url, name, **fields)


def head(queue, held=(), limit=2000, size=0):
    return queue_heads(queue._db, queue._run, {HOST: Want(held, limit)}, lambda _: size)[HOST].pages


def waiting(queue):
    return [page.request for page in head(queue)]


def new_queue(db, folder, spider):
    run, _ = open_run(db, folder, Job(spider, {}), Mode.CRAWL, Resume.AUTO, 60, 0)
    return Queue(db, run.id)


def finish_all(db, queue):
    queue.settled(db.execute(update(pages).values(outcome=Outcome.OK, attempts=3)).rowcount)


@pytest.fixture
def queue(db, folder):
    return new_queue(db, folder, "shop")


def test_a_request_is_queued_once_within_and_across_batches(queue):
    discovered = [candidate(str(number)) for number in range(1100)]
    assert queue.add([*discovered, candidate("0")]) == [candidate("0")]
    assert queue.add(discovered) == discovered
    assert queue.size() == len(waiting(queue)) == 1100


def test_each_run_has_its_own_queue(db, folder, queue):
    queue.add([candidate("a"), candidate("b")])
    other = new_queue(db, folder, "other")
    other.add([candidate("a")])
    assert (waiting(other), other.size()) == (["a"], 1)


def test_pages_come_by_priority_then_age_without_those_held(queue):
    queue.add(
        [
            candidate("low", priority=-(10**30)),
            candidate("a"),
            candidate("b"),
            candidate("top", priority=10**30),
        ]
    )
    assert waiting(queue) == ["top", "a", "b", "low"]
    held = [page.id for page in head(queue, limit=2)]
    assert [page.request for page in head(queue, held, limit=1)] == ["b"]


@pytest.mark.parametrize(("handler", "size"), [("parse", 1), ("parse_item", 2)])
def test_a_link_to_a_start_url_is_new_only_for_another_callback(queue, handler, size):
    for _ in range(2):
        queue.add([candidate("a", handler="parse", forced=True), candidate("a", handler=handler)])
    assert queue.size() == size


def test_a_skipped_lead_is_recorded_whatever_its_text_but_not_queued(db, queue):
    queue.add([candidate("a", url="http://a.test/\0\ud800", skipped="scope: \0\ud800")])
    assert (queue.size(), queue.with_pending([HOST])) == (0, set())
    assert db.scalars(select(pages.c.outcome)).all() == [Outcome.SKIPPED]


def test_a_redirect_back_into_its_own_chain_reopens_the_page(db, queue):
    queue.add([candidate("a"), candidate("b")])
    finish_all(db, queue)
    assert queue.add([candidate("a", reopens=True)]) == []
    assert (waiting(queue), queue.size()) == (["a"], 1)


def test_redoing_starts_a_page_afresh_and_counts_it_once(db, queue):
    queue.add([candidate("a"), candidate("b")])
    finish_all(db, queue)
    for _ in range(2):
        FinishedPages(db, queue._run).redo(pages.c.key == b"b")
    assert [(page.request, page.attempts) for page in head(queue)] == [("b", 0)]
    assert queue.size() == 1


@pytest.mark.parametrize(("bound", "kept"), [(0, 5), (5, 5), (4, 4), (3, 3), (2, 2), (1, 1)])
def test_the_bound_drops_the_least_valuable_and_counts_them(db, queue, bound, kept):
    best_first = ["start", "old", "new", "deep", "low"]
    discovered = [
        candidate("low", priority=-1),
        candidate("deep", depth=5),
        candidate("old"),
        candidate("new"),
    ]
    queue.add([*discovered, candidate("start", start=True, priority=-9)])
    queue.trim(bound)
    assert (set(waiting(queue)), queue.size()) == (set(best_first[:kept]), kept)
    assert db.scalars(select(pages.c.reason)).all().count(Skip.FRONTIER_FULL) == 5 - kept


@pytest.mark.parametrize(("size", "etag"), [(150, b"v1"), (149, None), (0, None)])
def test_validators_come_only_with_a_body_that_is_still_archived(db, queue, size, etag):
    queue.add([candidate("a")])
    db.execute(insert(files).values(id=1, path="a.warc.gz"))
    exchange = dict.fromkeys(("url", "permission", "user_agent"), "") | {"key": b"", "variant": b""}
    exchange |= {"at": 0, "status": 200, "file": 1, "position": 100, "length": 50}
    exchange |= {"run": 1, "host": HOST.name, "gap": 0}
    db.execute(insert(exchanges).values(record="r", checked_at=0, source=HOST.source, **exchange))
    db.execute(insert(urls).values(source=HOST.source, url_key=b"a", record="r", etag=b"v1"))
    known = head(queue, size=size)[0].known
    assert (known and known.etag) == etag
