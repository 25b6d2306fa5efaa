"""A database is brought up to date once, wholly or not at all."""

import re
import sqlite3
from pathlib import Path

import pytest
from sqlalchemy import Column, create_engine, insert, inspect, select

from crawler.base.errors import UserError
from crawler.store.db import schema
from crawler.store.db.migrations import STEPS, format1, migrate
from crawler.store.db.migrations.columns import add_column

RELEASED = Path(__file__).parents[1] / "formats" / "1"


def add_table(db):
    db.exec_driver_sql("CREATE TABLE later (x INTEGER)")


def layout(db):
    """Every column, key and index as the database reports it. The columns' order is left out."""
    if db.dialect.name == "postgresql":
        queries = [
            "SELECT table_name, column_name, data_type, collation_name, column_default, "
            "is_nullable FROM information_schema.columns WHERE table_schema = 'public'",
            "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
            "SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint "
            "WHERE connamespace = 'public'::regnamespace",
        ]
    else:
        queries = [
            'SELECT t.name, c.name, c.type, c."notnull", c.dflt_value, c.pk '
            "FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
            "SELECT name, sql LIKE '%WITHOUT ROWID%', sql LIKE '%AUTOINCREMENT%' "
            "FROM sqlite_master WHERE type = 'table'",
            "SELECT i.name, i.tbl_name, i.sql, c.seqno, c.name "
            "FROM sqlite_master i, pragma_index_info(i.name) c WHERE i.type = 'index'",
        ]
    rows = (row for query in queries for row in db.exec_driver_sql(query))
    return {re.sub(r"\s+", " ", " ".join(map(str, row))) for row in rows}


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.servers)])
def layout_after(request):
    """Gives the layout of a new database, once each function has been called on it."""

    def build(*steps):
        url = "sqlite://"
        if request.param == "postgresql":
            url = request.getfixturevalue("postgres").new_database().replace(":", "+psycopg:", 1)
        engine = create_engine(url)
        with engine.begin() as db:
            for step in steps:
                step(db)
            found = layout(db)
        engine.dispose()
        return found

    return build


def as_released(db):
    script = (RELEASED / f"empty.{db.dialect.name}.sql").read_text()
    connection = db.connection.driver_connection
    if isinstance(connection, sqlite3.Connection):
        connection.executescript(script)
    else:
        connection.execute(script)


def test_step_1_makes_what_the_release_made(layout_after):
    assert layout_after(STEPS[0]) == layout_after(as_released)


def test_the_steps_lead_to_the_live_schema(layout_after):
    """If this fails, the schema was changed without a migration, or the other way round."""
    live = layout_after(schema.metadata.create_all)
    assert layout_after(migrate) == live
    assert layout_after(as_released, migrate) == live


def test_an_added_column_has_its_type_and_default(layout_after):
    def add(db):
        add_column(db, "runs", Column("order", format1.Text, nullable=False, server_default="a"))

    [added] = layout_after(migrate, add) - layout_after(migrate)
    assert added in ("runs order TEXT 1 'a' 0", "runs order text C 'a'::text NO")


def test_a_new_step_runs_once(db, monkeypatch):
    monkeypatch.setattr("crawler.store.db.migrations.STEPS", [*STEPS, add_table])
    migrate(db)
    migrate(db)
    assert inspect(db).has_table("later")
    assert db.scalars(select(schema.migrations)).all() == list(range(1, len(STEPS) + 2))


def test_a_failed_step_leaves_the_old_format(database, monkeypatch):
    monkeypatch.setattr("crawler.store.db.migrations.STEPS", [*STEPS, add_table, lambda _: 1 / 0])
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
