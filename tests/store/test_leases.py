"""One worker at a time holds a source, and one that has lost it cannot write its hosts."""

import os

import pytest
from sqlalchemy import insert, select

from crawler.store.cluster.leases import LEASE_SECONDS, Grant, Leases
from crawler.store.db import schema
from crawler.store.files.locks import try_lock
from crawler.store.refill import Supplier
from crawler.store.values.entries import HostId

SHOP = "shop.test"
# After any server's start, before which no silence counts.
START = 4e9
LATE = START + LEASE_SECONDS


class Crew:
    """Workers a, b and c, alive by their real locks. Worker a holds the shop."""

    def __init__(self, db, folder):
        self._db, self._folder = db, folder
        self.locks = {name: try_lock(folder.lock(name)) for name in "abc"}
        db.execute(
            insert(schema.workers), [{"name": n, "run": 1, "heartbeat": START} for n in "abc"]
        )
        self("a").acquire([SHOP])

    def __call__(self, name, now=START):
        return Leases(self._db, self._folder, name, now)

    def kill(self, names):
        for name in names:
            os.close(self.locks.pop(name))

    def save(self, name, now=START):
        """Whose record of the shop stands after this worker has tried to write its own."""
        Supplier(self._db, self._folder, 1, name, now).save_hosts({HostId(SHOP, SHOP): name})
        return self._db.scalar(select(schema.hosts.c.record))


@pytest.fixture
def crew(db, folder):
    crew = Crew(db, folder)
    yield crew
    crew.kill(list(crew.locks))


def test_a_held_source_is_refused_and_its_holder_hears_of_the_wait(crew):
    assert crew("a").held() == {SHOP: False}
    assert crew("b").acquire([SHOP, "free.test"]) == {"free.test": Grant.CLEAN}
    assert crew("a").acquire([SHOP]) == {SHOP: Grant.CLEAN}
    assert crew("a").held() == {SHOP: True}


def test_a_released_source_goes_to_the_first_in_line(crew):
    crew("b").acquire([SHOP])
    crew("c").acquire([SHOP])
    crew("a").release([SHOP])
    assert crew("a").acquire([SHOP]) == crew("c").acquire([SHOP]) == {}
    assert crew("b").acquire([SHOP]) == {SHOP: Grant.CLEAN}


def test_a_dead_worker_loses_its_place_in_line(crew):
    crew("b").acquire([SHOP])
    crew.kill("b")
    assert crew("a").held() == {SHOP: False}
    crew("a").release([SHOP])
    assert crew("c").acquire([SHOP]) == {SHOP: Grant.CLEAN}


def test_only_the_holder_can_release(crew):
    crew("b").release([SHOP])
    assert crew("c").acquire([SHOP]) == {}


def test_a_dead_workers_source_is_taken_over_at_once(crew):
    crew.kill("a")
    assert crew("b").acquire([SHOP]) == {SHOP: Grant.TAKEN_OVER}
    assert crew("c").acquire([SHOP]) == {}


def test_a_silent_workers_source_is_taken_over_when_the_lease_runs_out(crew):
    assert crew("b", LATE - 1).acquire([SHOP]) == {}
    assert crew("b", LATE).acquire([SHOP]) == {SHOP: Grant.TAKEN_OVER}
    assert crew("a", LATE + 1).held() == {}


def test_a_heartbeat_renews_the_lease(crew):
    crew("a", LATE - 1)
    assert crew("b", LATE + 1).acquire([SHOP]) == {}


def test_more_sources_than_fit_one_statement_change_hands(crew):
    sources = [f"s{number}.test" for number in range(1200)]
    crew("b").acquire(sources)
    assert crew("c").acquire(sources) == {}
    crew("b").release(sources)
    assert set(crew("c").held()) == set(sources)


def test_only_the_holder_writes_a_sources_hosts(crew):
    assert [crew.save(name) for name in "bab"] == [None, "a", "a"]


def test_a_worker_that_is_alone_writes_its_hosts(crew):
    crew.kill("bc")
    assert crew.save("a") == "a"


@pytest.mark.parametrize("gone", ["", "bc"], ids=["successor alive", "successor gone"])
def test_a_worker_that_overslept_is_fenced_out(crew, gone):
    crew("b", LATE).acquire([SHOP])
    crew.save("b", LATE)
    crew.kill(gone)
    assert crew.save("a", LATE + 1) == "b"
