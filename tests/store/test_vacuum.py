"""A wipe takes every stale copy of a deleted row out of SQLite's files, and nothing else."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from crawler.base.errors import UserError
from crawler.store.db import sqlite as module
from crawler.store.db.database import Database


def churn(database):
    """Rows that come out of order move between pages. Returns those that are kept."""
    chance = random.Random(0)
    with database.write() as db:
        db.exec_driver_sql("CREATE TABLE t (id INTEGER PRIMARY KEY, word TEXT, rest BLOB)")
        for id in chance.sample(range(3000), 3000):
            word = "quince" if id // 20 % 3 == 0 else "medlar"
            rest = chance.randbytes(9000 if id % 100 == 1 else chance.randrange(200))
            db.exec_driver_sql("INSERT INTO t VALUES (?, ?, ?)", (id, word, rest))
        db.exec_driver_sql("DELETE FROM t WHERE word = 'quince'")
        return db.exec_driver_sql("SELECT * FROM t").all()


def stored(folder):
    return b"".join(file.read_bytes() for file in folder.glob("state.sqlite*"))


@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL", "INCREMENTAL"])
def test_a_wipe_takes_deleted_rows_and_gives_their_space_back(tmp_path, auto_vacuum):
    path = tmp_path / "state.sqlite"
    with closing(sqlite3.connect(path)) as outside:
        outside.executescript(f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")
    with closing(Database(path)) as database:
        kept = churn(database)
        assert database.scrub()
        size = path.stat().st_size
        assert database.wipe()
        assert path.stat().st_size < size
        assert database.faults() == []
        with database.write() as db:
            assert db.exec_driver_sql("SELECT * FROM t").all() == kept
            db.exec_driver_sql("UPDATE t SET word = 'damson'")
    assert b"quince" not in stored(tmp_path)


def test_a_reader_puts_a_wipe_off_and_keeps_its_snapshot(tmp_path):
    with closing(Database(tmp_path / "state.sqlite")) as database:
        kept = churn(database)
        with database.read() as db:
            db.exec_driver_sql("SELECT count(*) FROM t").all()
            assert not database.wipe(0)
            assert db.exec_driver_sql("SELECT * FROM t").all() == kept
        assert database.wipe(0)
    assert b"quince" not in stored(tmp_path)


def test_a_large_file_is_not_worth_wiping_again_for_half_a_day(tmp_path, monkeypatch):
    (tmp_path / "locks").mkdir()
    with closing(Database(tmp_path / "state.sqlite")) as database:
        assert database.wipe()
        assert database.is_wipe_affordable()
        monkeypatch.setattr(module, "_ALWAYS_VACUUMED_BYTES", 1)
        assert not database.is_wipe_affordable()
        then = (mark := tmp_path / "locks" / "vacuumed").stat().st_mtime - 13 * 3600
        os.utime(mark, (then, then))
        assert database.is_wipe_affordable()


def test_an_sqlite_without_returning_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(UserError, match=r"needs 3\.35"):
        Database(tmp_path / "state.sqlite")
    assert not list(tmp_path.iterdir())
