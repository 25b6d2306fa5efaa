"""Garbage collection, and forgetting."""

import pytest
from sqlalchemy import func, select

from crawler.base.outcomes import Outcome
from crawler.base.times import DAY
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import forgetting, inspection, scan
from crawler.store.db import policy_schema as tables
from crawler.store.values.policy import Fetch
from crawler.urls.normalization import request_key
from tests.policy.driver import SEED, Crawl, page, site, started

A, B, C = (f"http://{name}.test/0" for name in "abc")


def collect(crawl, used_bytes=0):
    return crawl.policy.collect(crawl.db, crawl.now, used_bytes)


def names(db):
    columns = (tables.sources.c.name, tables.hosts.c.name, tables.urls.c.url)
    return " ".join(name for column in columns for name in db.scalars(select(column)))


def assert_the_books_balance(crawl):
    db, graph = crawl.db, crawl.policy.graph
    scores = list(inspection.url_scores(db, graph, crawl.now))
    edges = list(inspection.edges(db, graph))
    assert crawl.progress.urls == len(scores)
    assert sum(source.urls for source in inspection.source_scores(db, graph)) == len(scores)
    for score in scores:
        assert score.backlinks == sum(edge.target == score.url for edge in edges)


def test_an_orphan_expires_after_its_time_and_a_seed_never(db):
    crawl = started(db, [A, B], expire_after=DAY)
    crawl.observe(page(SEED, [B]))
    assert collect(crawl) == 0
    crawl.now += DAY + 1
    assert collect(crawl) == 1
    assert [crawl.knows(url) for url in (SEED, A, B)] == [True, False, True]
    assert "a.test" not in names(db)
    assert_the_books_balance(crawl)


def test_a_dead_url_is_remembered_for_as_long_as_links_to_it_are_seen(db):
    crawl = started(db, [A])
    crawl.observe(Fetch(A, Outcome.GONE, 404))
    crawl.observe(page(SEED, [A]), after=40 * DAY)
    assert collect(crawl) == 0
    crawl.now += 40 * DAY
    assert collect(crawl) == 1


def test_past_the_bound_the_least_valuable_go_and_seeds_and_loans_stay(db):
    obscure = site("b", 200, 1)
    crawl = started(db, [A, B, C], max_bytes=20_000)
    crawl.observe(page(A, [C]), page(B, obscure))
    generated = crawl.select()
    assert collect(crawl) > 100
    assert 15_000 < crawl.progress.size <= 20_000
    assert all(map(crawl.knows, [SEED, A, B, C, *generated]))
    assert collect(crawl) == 0
    assert_the_books_balance(crawl)


def test_the_policy_makes_room_for_the_rest_of_the_database_but_keeps_a_quarter(db):
    crawl = started(db, site("a", 200), max_bytes=100_000)
    assert collect(crawl, crawl.progress.size + 10_000) == 0
    assert collect(crawl, 10_000_000) > 0
    assert 18_000 < crawl.progress.size <= 25_000


def test_near_the_bound_what_was_learned_from_abandoned_seeds_goes_first(db):
    first = started(db, site("a", 100))
    crawl = Crawl(db, [B], PolicyRules(max_bytes=100_000), first.now + DAY, job="other")
    crawl.observe(page(B, site("c", 100)))
    collect(crawl, 85_001)
    crawl.now += 30 * DAY
    collect(crawl, 50_000)
    assert crawl.knows(A)
    assert collect(crawl, 100_000) == 0
    assert [crawl.knows(url) for url in (SEED, A, B)] == [False, False, True]
    assert "a.test" not in names(db)


def test_a_collected_url_that_is_found_again_starts_afresh(db):
    crawl = started(db, [A], max_bytes=1)
    assert collect(crawl) == 1
    crawl.observe(page(B, [A]))
    crawl.observe(page(SEED, []))
    assert crawl.explain(A).score.backlinks == 1
    assert_the_books_balance(crawl)


@pytest.mark.slow
def test_the_database_itself_stays_within_the_bound_on_an_endless_web(db, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK", 256)
    bound = 1_500_000
    crawl = Crawl(db, [site(f"s{n}", 1)[0] for n in range(20)], PolicyRules(max_bytes=bound))

    def used():
        pages, free, size = (
            db.exec_driver_sql(f"PRAGMA {name}").scalar()
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free) * size

    def web(url):
        root, _, number = url.rpartition("/")
        return page(url, [f"{root}/{20 * int(number) + n}" for n in range(1, 21)])

    sizes = []
    for _ in range(80):
        crawl.observe(*map(web, crawl.select(room=15)))
        collect(crawl, used())
        sizes.append(used())
    assert crawl.progress.collected > 10 * crawl.progress.urls
    assert 0.6 * bound < max(sizes) <= bound


def test_forgetting_a_source_erases_it_and_all_that_was_known_only_from_it(db):
    crawl = started(db, [A, B])
    crawl.observe(page(A, [B, C, "http://www.a.test/private"]))
    crawl.select()
    assert forgetting.forget_source(db, "a.test") == 2
    assert "a.test" not in names(db)
    assert not crawl.knows(C)
    known = crawl.explain(B)
    assert (known.score.backlinks, known.source.referrers) == (1, 1)
    assert known.score.authority == pytest.approx(0.85 / 2)
    assert db.scalar(select(func.count()).select_from(tables.pages)) == 1
    assert_the_books_balance(crawl)
    assert crawl.run(page, steps=2) == []


def test_forgetting_a_url_leaves_the_rest_of_its_source(db):
    crawl = started(db, site("a", 2))
    crawl.observe(page(A, [C]))
    assert forgetting.forget_urls(db, "a.test", [request_key("GET", A)]) == 1
    assert [crawl.knows(url) for url in (A, C, "http://a.test/1")] == [False, False, True]
    assert forgetting.forget_urls(db, "nowhere.test", [request_key("GET", A)]) == 0
    assert_the_books_balance(crawl)


def test_a_source_is_forgotten_by_every_job_even_if_it_is_a_seed(db):
    started(db, [A])
    other = Crawl(db, [A, B], job="other")
    assert forgetting.forget_source(db, "a.test") == 2
    assert other.select() == [B]
