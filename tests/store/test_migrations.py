"""A database is brought up to date once, wholly or not at all."""

import pytest
from sqlalchemy import insert, inspect, select

from crawler.errors import UserError
from crawler.store import schema
from crawler.store.migrations import STEPS, migrate


def add_table(db):
    db.exec_driver_sql("CREATE TABLE later (x INTEGER)")


def test_a_new_database_has_every_table(db):
    assert set(inspect(db).get_table_names()) == set(schema.metadata.tables)


def test_a_new_step_runs_once(db, monkeypatch):
    monkeypatch.setattr("crawler.store.migrations.STEPS", [*STEPS, add_table])
    migrate(db)
    migrate(db)
    assert inspect(db).has_table("later")
    assert db.scalars(select(schema.migrations)).all() == list(range(1, len(STEPS) + 2))


def test_a_failed_step_leaves_the_old_format(database, monkeypatch):
    monkeypatch.setattr("crawler.store.migrations.STEPS", [*STEPS, add_table, lambda _: 1 / 0])
    with pytest.raises(ZeroDivisionError), database.write() as db:
        migrate(db)
    with database.read() as db:
        assert not inspect(db).has_table("later")
        assert max(db.scalars(select(schema.migrations))) == len(STEPS)


def test_another_programs_table_is_not_taken_for_ours(database):
    def begin_beside_it(db):
        schema.metadata.drop_all(db)
        db.exec_driver_sql("CREATE TABLE notes (theirs TEXT)")
        migrate(db)

    with pytest.raises(UserError, match="notes"), database.write() as db:
        begin_beside_it(db)


def test_a_newer_format_is_refused(db):
    db.execute(insert(schema.migrations).values(number=99))
    with pytest.raises(UserError, match=r"format 99.*upgrade"):
        migrate(db)
