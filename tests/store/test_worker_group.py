"""Several workers of one run: who gets in, who gets which source, and who takes over."""

from contextlib import ExitStack, closing

import pytest
from sqlalchemy import select

from crawler.base.errors import UserError
from crawler.store.cluster.membership import Stage
from crawler.store.cluster.worker_group import Evicted, JoinRequest
from crawler.store.crash_recovery import hand_over
from crawler.store.db import schema
from crawler.store.refill import RefillRequest
from crawler.store.runs.jobs import Job, Mode, Resume
from crawler.store.values.entries import Batch, CommitEntry, DiscoveredRequest, HostId, Item
from crawler.store.worker import StoreLimits, Worker

LIMITS = StoreLimits(3600, 0, 2**30, 3600)


@pytest.fixture
def hire(folder):
    with ExitStack() as workers:
        yield lambda join_request: workers.enter_context(
            closing(Worker(folder, Job("shop", {}), Mode.CRAWL, Resume.AUTO, LIMITS, join_request))
        )


def discovered(*hosts):
    return [
        DiscoveredRequest(
            HostId(host.partition(".")[2], host),
            host.encode(),
            host.encode(),
            f"http://{host}/",
            "{}",
            "parse",
        )
        for host in hosts
    ]


def claims(worker, *hosts, load=0):
    refill = worker.commit(
        Batch(discovered=discovered(*hosts)), RefillRequest(vacancies=100, load=load)
    )
    return {host.name for host in refill.claimed}


SHOPS = [f"www.shop{number}" for number in range(6)]


def test_another_group_is_refused_while_the_job_runs_unless_it_joins(hire):
    first = hire(JoinRequest("ours"))
    with pytest.raises(UserError, match="already running"):
        hire(JoinRequest("theirs"))
    assert (
        hire(JoinRequest("ours")).run.id == hire(JoinRequest(joins_any=True)).run.id == first.run.id
    )


def test_sources_are_kept_back_for_workers_that_have_yet_to_come(hire):
    first = claims(hire(JoinRequest("ours", 3)), *SHOPS)
    second, third = (claims(hire(JoinRequest("ours", 3))) for _ in range(2))
    assert [len(first), len(second), len(third)] == [2, 2, 2]
    assert first | second | third == set(SHOPS)


def test_every_host_of_a_source_goes_to_the_worker_that_has_it(hire):
    first, second = hire(JoinRequest("ours")), hire(JoinRequest("ours"))
    assert claims(first, "www.shop") == {"www.shop"}
    assert claims(second, "blog.shop") == set()
    assert claims(first, load=1) == {"blog.shop"}


def test_an_idle_worker_stays_while_another_has_work(hire):
    first, second = hire(JoinRequest("ours")), hire(JoinRequest("ours"))
    assert second.commit(Batch(), RefillRequest()).next_wake is None
    claims(first, "www.shop")
    assert second.commit(Batch(), RefillRequest()).next_wake is not None


def test_a_dead_workers_sources_are_taken_over_at_once(hire):
    first, second = hire(JoinRequest("ours")), hire(JoinRequest("ours"))
    claims(first, "www.shop")
    first.close()
    assert claims(second) == {"www.shop"}


def test_a_silent_worker_is_evicted_only_by_one_that_has_been_listening(hire):
    first, second = hire(JoinRequest("ours")), hire(JoinRequest("ours"))
    claims(first, "www.shop")
    with second.database.write() as db:
        late = db.scalar(select(schema.workers.c.heartbeat).filter_by(name=first.name)) + 1000
        assert second.look_round(db, late).gone == []
        looks = [second.look_round(db, late + step).gone for step in (25, 50, 75)]
    assert looks == [[], [], [first.name]]
    assert claims(second) == {"www.shop"}
    with pytest.raises(Evicted):
        claims(first, "www.other")


def test_an_evicted_worker_puts_no_more_files_in_place(hire, folder):
    first, second = hire(JoinRequest("ours")), hire(JoinRequest("ours"))
    item = Item(b"one", None, 0, True, 0, b"", b"", b"a line")
    first.commit(Batch(entries=[CommitEntry(HostId("-", "-"), items=[item])]), RefillRequest())
    with second.database.write() as db:
        hand_over(db, folder, first.name, first.run.id, second.name)
    with pytest.raises(Evicted):
        first.seal_some()
    assert not list(folder.files.under("held"))


def test_one_worker_closes_the_run_once_the_others_have_handed_in(hire):
    first, second = hire(JoinRequest("ours")), hire(JoinRequest("ours"))

    def closes(worker):
        with worker.database.write() as db:
            return worker.look_round(db, worker.run.started_at).take_closing()

    assert not closes(first)
    first.hand_in(Stage.DONE)
    assert closes(second)
    assert not closes(first)


def test_counters_add_up_over_the_workers(hire):
    first, second = hire(JoinRequest("ours")), hire(JoinRequest("ours"))
    for worker, pages in ((first, 3), (second, 4), (first, 5)):
        batch = Batch(counters={"pages": pages, "last": pages}, levels={"last"})
        totals = worker.commit(batch, RefillRequest()).counters
    assert totals == {"pages": 9, "last": 5}
