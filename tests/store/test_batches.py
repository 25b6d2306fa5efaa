"""Many sources are stored in the statements of one, and none of them affects another."""

import json
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import Engine, event, insert, select

from crawler.base.outcomes import Outcome
from crawler.extract.fingerprint import OF_THE_TEXT
from crawler.gates import gating
from crawler.store.dataset import removal
from crawler.store.dataset.change_feed import note_changes
from crawler.store.dataset.publishing import publish, supersede
from crawler.store.db.database import Database
from crawler.store.db.schema import extractors, files, items, pages, run_sources
from crawler.store.files.data_folder import Folder
from crawler.store.queue_heads import queue_heads
from crawler.store.refill import Want
from crawler.store.request_queue import Queue
from crawler.store.runs.jobs import Job, Mode, Resume, open_run
from crawler.store.runs.versions import reworded_sources
from crawler.store.values.entries import DiscoveredRequest, HostId, ItemState
from tests.store.nights import SPIDER, changes, exported, night


@contextmanager
def counting_statements():
    """Without the statements over given rows, which come in powers of two."""

    def note(_db, _cursor, sql, *_):
        if "VALUES (?" not in sql:
            sent.append(sql)

    sent = []
    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield sent
    finally:
        event.remove(Engine, "before_cursor_execute", note)


def shops(number, products=("a", "b")):
    return {
        f"http://shop{number}-{n}.test/{sku}": [{"sku": f"{number}-{n}{sku}", "name": sku}]
        for n in range(number)
        for sku in products
    }


def new_run(db, folder):
    return open_run(db, folder, Job(SPIDER, {}), Mode.CRAWL, Resume.NEVER, 60, 0)[0]


def add_page(db, run, source, url, **item):
    """With an item, unless nothing is said of one."""
    where = {"run": run.id, "source": source, "url_key": url}
    key = b"%d" % len(db.execute(select(pages.c.id)).all())
    page = insert(pages).values(host=source, key=key, url="", handler="", outcome=Outcome.OK)
    id = db.scalar(page.values(**where).returning(pages.c.id))
    if not db.execute(select(run_sources).filter_by(run=run.id, source=source)).first():
        db.execute(insert(run_sources).values(run=run.id, source=source))
    if item:
        blank = dict.fromkeys(("at", "checked_at", "file", "position", "length"), 0)
        blank |= {"fields_hash": b"", "digest": b"", "identity": url, "state": ItemState.HELD}
        db.execute(insert(items).values(spider=SPIDER, page=id, **where, **blank | item))


def test_two_nights_take_as_many_statements_for_many_sources_as_for_few(tmp_path):
    def count(number):
        for _ in ("new", "unchanged"):
            with counting_statements() as sent:
                night(folder, shops(number), job=str(number))
            yield len(sent)

    night(folder := Folder(tmp_path), shops(1))
    for few, many in zip(list(count(2)), list(count(24)), strict=True):
        assert many - few < 5


@pytest.mark.parametrize(("max_pages", "sizes"), [(5, [2, 2, 1]), (1, [1] * 5), (10, [5])])
def test_a_batch_of_large_sources_has_fewer_of_them(tmp_path, monkeypatch, max_pages, sizes):
    def noted(db, spider, sources, run):
        batches.append(len(sources))
        note_changes(db, spider, sources, run)

    batches = []
    monkeypatch.setattr(gating, "_MAX_PAGES", max_pages)
    monkeypatch.setattr(gating, "note_changes", noted)
    night(folder := Folder(tmp_path), shops(5))
    assert (batches, len(exported(folder))) == (sizes, 10)


def test_a_copy_that_is_published_before_its_original_is_not_counted_as_a_change(
    folder, monkeypatch
):
    monkeypatch.setattr(gating, "_MAX_PAGES", 1)
    urls = ("http://original.test/", "http://copy.test/")
    result = night(folder, {url: [{"text": "One text for both."}] for url in urls}).result
    assert [change["op"] for change in changes(folder)] == ["upsert", "delete", "upsert"]
    assert result.changes == {"added": 1, "changed": 0, "removed": 0}


def test_each_source_of_a_batch_has_files_of_its_own(folder):
    night(folder, shops(3))
    with closing(Database(folder.state)) as database, database.read() as db:
        query = select(items.c.source, files.c.path).where(files.c.id == items.c.file)
        paths = dict(db.execute(query).all())
    assert all(f"/source={source}/" in path for source, path in paths.items())
    assert len({path.rpartition("/")[2] for path in paths.values()}) == 3


@pytest.mark.parametrize("at_once", [1, 5, 1000])
def test_only_the_sources_that_were_seen_whole_lose_what_was_not_seen(folder, monkeypatch, at_once):
    monkeypatch.setattr(removal, "_ITEMS_AT_ONCE", at_once)
    night(folder, first := shops(4, "abcd"))
    night(folder, shops(4, "abc") | {"http://shop4-2.test/broken": Outcome.FAILED})
    kept = {url for url in first if not url.endswith("/d")} | {"http://shop4-2.test/d"}
    assert {row["provenance"]["final_url"] for row in exported(folder).values()} == kept


def test_a_page_of_one_source_removes_no_item_of_another(db, folder):
    first = new_run(db, folder)
    add_page(db, first, "a.test", b"shared", group_key=b"1")
    add_page(db, first, "b.test", b"other", group_key=b"2")
    publish(db, first, "a.test", "b.test", complete=False, historic=False)
    second = new_run(db, folder)
    add_page(db, second, "b.test", b"shared")
    publish(db, second, "a.test", "b.test", complete=False, historic=False)
    assert db.scalars(select(items.c.in_dataset)).all() == [True, True]


@pytest.mark.parametrize(("again", "exporter"), [("a", "b"), ("ab", "c"), ("abc", None)])
def test_a_copy_that_still_stands_takes_the_place_of_a_superseded_page(db, folder, again, exporter):
    run = new_run(db, folder)
    for source in "abc":
        add_page(db, run, source, source.encode(), group_key=b"copies")
    publish(db, run, *"cba", complete=False, historic=False)
    for source in again:
        add_page(db, run, source, source.encode())
    supersede(db, run, list("abc"))
    published = db.scalars(select(items.c.source).filter_by(state=ItemState.PUBLISHED)).all()
    superseded = db.scalars(select(items.c.source).filter_by(state=ItemState.SUPERSEDED))
    assert (published, sorted(superseded)) == ([exporter] if exporter else [], list(again))


def test_each_host_gets_the_head_that_it_wants(db, folder):
    run, hosts = new_run(db, folder), [HostId("a.test", f"{n}.a.test") for n in range(4)]
    keys = [(host, n, f"{host.name}/{n}".encode()) for n in range(20) for host in hosts[:3]]
    found = [DiscoveredRequest(host, key, key, "", str(n), priority=n) for host, n, key in keys]
    Queue(db, run.id).add(found)
    held = db.scalars(select(pages.c.id).where(pages.c.priority > 1)).all()
    wants = [Want((), 2), Want((), 20), Want(held, 1), Want((), 8)]
    heads = queue_heads(db, run.id, dict(zip(hosts, wants, strict=True)), len)
    assert [([page.priority for page in heads[h].pages], heads[h].more) for h in hosts] == [
        ([19, 18], True),
        (list(range(19, -1, -1)), False),
        ([1], True),
        ([], False),
    ]


def test_only_documents_whose_baseline_is_from_before_a_change_count_as_reworded(db, folder):
    def extractor(run, *told):
        row = dict.fromkeys(("model", "version", "fingerprint", "parts"), "") | {"at": 0}
        row |= {"spider": SPIDER, "run": run.name, "changes": json.dumps(told)}
        db.execute(insert(extractors), row)

    before, changed, tonight = (new_run(db, folder) for _ in range(3))
    for run, source in ((before, "old"), (before, "shop"), (changed, "recent")):
        db.execute(insert(run_sources).values(run=run.id, source=source, baseline=True))
    texts = {"old": b"text", "shop": None, "recent": b"text", "new": b"text"}
    for source, text in texts.items():
        add_page(db, tonight, source, b"url", group_key=b"", text_hash=text)
    extractor(tonight, "something else")
    assert reworded_sources(db, tonight, texts) == set()
    extractor(changed, *OF_THE_TEXT)
    assert reworded_sources(db, tonight, texts) == {"old"}
