"""What only a server does: lose a commit's answer, wait for a frozen client, plan by guesses."""

import threading
from contextlib import closing, suppress

import pytest
from sqlalchemy import insert, select

from crawler.store.database import Database
from crawler.store.outages import Outage
from crawler.store.publishing import publish
from crawler.store.runs import Mode, Run
from crawler.store.schema import erased_rules, runs

pytestmark = pytest.mark.servers


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def note(db, text):
    db.execute(insert(erased_rules).values(record=text))


def notes(database):
    with database.read() as db:
        return set(db.scalars(select(erased_rules.c.record)))


def test_a_commit_that_a_crash_lost_is_not_taken_for_another_workers(postgres, url):
    def commit_across_a_crash(ours):
        with ours.write() as db:
            db.exec_driver_sql("SELECT 1")
            postgres.stop()
            postgres.start()
            # The server gives out the numbers of transactions that it had not logged once more.
            with closing(Database(url)) as theirs, theirs.write() as other:
                note(other, "theirs")

    with closing(Database(url)) as ours, pytest.raises(Outage):
        commit_across_a_crash(ours)


def test_a_commit_whose_answer_is_lost_is_not_made_again(url, monkeypatch):
    with closing(Database(url)) as database:
        with database.write() as db:
            note(db, "once")

            def commit_and_lose_the_connection():
                db.exec_driver_sql("COMMIT")
                db.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

            monkeypatch.setattr(db, "commit", commit_and_lose_the_connection)
        assert notes(database) == {"once"}


def test_a_worker_that_freezes_while_rows_are_sent_to_it_loses_its_turn(url):
    def write(database):
        with database.write() as db:
            note(db, "awake")

    with closing(Database(url, 1.0)) as frozen, closing(Database(url)) as awake:
        other = threading.Thread(target=write, args=(awake,), daemon=True)
        with suppress(Outage), frozen.write() as db:
            many = b"SELECT repeat('x', 1000) FROM generate_series(1, 50000)"
            db.connection.driver_connection.pgconn.send_query(many)
            other.start()
            other.join(15)
            written = notes(awake)
            db.invalidate()
            raise Outage
    assert written == {"awake"}


def test_a_run_that_is_newer_than_the_statistics_is_published_in_linear_time(url):
    many = 500
    add_items = f"""
        INSERT INTO items (run, spider, source, url_key, identity, group_key, state, at, checked_at,
            fields_hash, digest, file, position, length)
        SELECT %s, 'shop', 'a.test', key, key, key, 'held', 0, 0, '', '', 1, 0, 1
        FROM generate_series(1, {many}) AS number, int4send(number) AS key
    """
    rows_read = "SELECT idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'items'"
    about = {"job": "job", "spider": "shop", "mode": Mode.CRAWL, "started_at": 0}
    with closing(Database(url)) as database, database.write() as db:
        for id in (1, 2, 3):
            db.exec_driver_sql("ANALYZE items")
            db.execute(insert(runs).values(id=id, name=str(id), arguments="", active_at=0, **about))
            db.exec_driver_sql(add_items, (id,))
            run = Run(id, str(id), **about, elapsed=0, counters={}, session=None, ending=None)
            before = db.exec_driver_sql(rows_read).scalar_one()
            publish(db, run, "a.test", complete=True, historic=False)
        assert many < db.exec_driver_sql(rows_read).scalar_one() - before < 20 * many
