"""Quotas, the size of a batch, and its expiry."""

from collections import Counter

import numpy as np

from crawler.conf.policy_settings import PolicyRules
from crawler.policy import scan
from crawler.policy.scoring import quotas
from crawler.store.graph.records import HOST, SOURCE
from crawler.store.values.policy import Paces
from crawler.urls.normalization import host_of
from tests.policy.driver import page, site, started

# A rate that holds nothing back, so that only the limit under test does.
AMPLE = {"target_rate": 1000, "strengths": {"slow_start": 0}}


def by_host(urls):
    return Counter(host_of(url).removesuffix(".test") for url in urls)


def test_a_host_gets_its_quota_in_each_pass(db):
    crawl = started(db, site("a", 20) + site("b", 20) + site("c", 2), host_quota=5, **AMPLE)
    first = crawl.select()
    assert by_host(first) == {"a": 5, "b": 5, "c": 2}
    assert crawl.select() == []
    crawl.observe(*map(page, first))
    assert by_host(crawl.select()) == {"a": 5, "b": 5}


def test_a_quota_lasts_for_a_whole_pass_of_many_steps_and_workers(db, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK", 8)
    crawl = started(db, site("a", 100), domain_quota=5, **AMPLE)
    taken = Counter()
    for worker in [crawl, crawl.again()] * 5:
        worker.now = crawl.now
        urls = [url for url in worker.select(room=3) if "//a." in url]
        taken[worker.last.pass_number] += len(urls)
        crawl.observe(*map(page, urls), after=0.1)
    assert taken == {1: 5, 2: 5}


def test_a_domains_quota_is_shared_partly_equally_and_partly_by_size(db):
    crawl = started(db, site("big.a", 180) + site("small.a", 20), domain_quota=40, **AMPLE)
    assert by_host(crawl.select()) == {"big.a": 28, "small.a": 12}


def test_a_host_whose_pages_fail_gets_less_and_trash_lowers_both_quotas():
    rules, hosts, sources = PolicyRules(), np.zeros(2, HOST), np.zeros(2, SOURCE)
    hosts["urls"], hosts["fetched"], hosts["good"] = 100, 50, [50, 5]
    sources["urls"], sources["fetched"], sources["good"], sources["hosts"] = 2000, 100, 55, 20
    sound, failing = quotas.of_hosts(hosts, sources, np.zeros(2), rules)
    assert sound > 2 * failing > rules.domain_quota / 20
    assert (quotas.of_hosts(hosts, sources, np.full(2, 0.5), rules) < [sound, failing]).all()
    assert quotas.of_sources(np.array([0, 0.5, 1]), rules).tolist() == [100_000, 25_000, 1]


def test_a_batch_is_what_the_hosts_pace_allows_within_its_time_to_live(db):
    crawl = started(db, site("slow", 30) + site("quick", 30), time_to_live=4, **AMPLE)
    crawl.paces = Paces(host={"slow.test": 30.0, "quick.test": 0.25}.get)
    assert by_host(crawl.select()) == {"slow": 1, "quick": 9}
    assert crawl.select() == []


def test_hosts_on_one_address_share_its_pace(db):
    crawl = started(db, [url for name in "abc" for url in site(name, 11)], **AMPLE)
    addresses = {"a": "192.0.2.1", "b": "192.0.2.1", "c": None}
    crawl.observe(*(page(f"http://{name}.test/0", address=at) for name, at in addresses.items()))
    crawl.paces = Paces(address=lambda _: 1.0)
    counts = by_host(crawl.select())
    assert (counts["a"] + counts["b"], counts["c"]) == (5, 10)


def test_a_source_is_lent_more_as_it_shows_more(db):
    crawl, sizes = started(db, site("a", 100), target_rate=1000), []
    for _ in range(4):
        urls = crawl.select()
        sizes.append(len(urls))
        crawl.observe(*map(page, urls))
    assert sizes == [2, 4, 8, 16]


def test_what_is_out_is_not_handed_out_again_until_it_expires(db):
    crawl = started(db, site("a", 1))
    assert crawl.select() == site("a", 1)
    crawl.now += 59
    assert crawl.select() == []
    assert not crawl.last.exhausted
    crawl.now += 1
    assert crawl.select() == site("a", 1)
    assert crawl.progress.expired == 1


def test_what_the_frontier_gives_back_or_a_run_leaves_is_in_the_pool_at_once(db):
    crawl = started(db, site("a", 1))
    crawl.policy.expired(db, crawl.select())
    assert crawl.select() == site("a", 1)
    crawl.policy.recall(db)
    assert crawl.select() == site("a", 1)
