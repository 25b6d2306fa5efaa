import random
from contextlib import closing

import pytest

from crawler.store import sqlite as module
from crawler.store.database import Database


def churn(database, seed):
    """Rows that come out of order move between pages."""
    chance = random.Random(seed)
    with database.write() as db:
        db.exec_driver_sql("CREATE TABLE t (id INTEGER PRIMARY KEY, word TEXT, rest BLOB)")
        for id in chance.sample(range(3000), 3000):
            word = "quince" if id // 20 % 3 == 0 else "medlar"
            rest = chance.randbytes(9000 if id % 100 == 1 else chance.randrange(200))
            db.exec_driver_sql("INSERT INTO t VALUES (?, ?, ?)", (id, word, rest))
        db.exec_driver_sql("DELETE FROM t WHERE word = 'quince'")
        return db.exec_driver_sql("SELECT * FROM t").all()


@pytest.mark.parametrize("most_pages", [module.MOST_PAGES, 1], ids=["in place", "too large"])
def test_a_wipe_takes_the_stale_copies_of_deleted_rows_and_nothing_else(
    tmp_path, monkeypatch, most_pages
):
    monkeypatch.setattr(module, "MOST_PAGES", most_pages)
    path = tmp_path / "state.sqlite"
    with closing(Database(path)) as database:
        kept = churn(database, seed=0)
        assert database.scrub()
        if b"quince" not in path.read_bytes():
            pytest.skip("this SQLite leaves no stale copies")
        assert database.wipe()
        with database.write() as db:
            assert db.exec_driver_sql("SELECT * FROM t").all() == kept
            assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            db.exec_driver_sql("UPDATE t SET word = 'damson'")
    assert b"quince" not in path.read_bytes()
