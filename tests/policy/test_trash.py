"""The signs of a farm, one at a time. Whole farms are in test_farms.py."""

import pytest

from crawler.base.outcomes import Outcome
from crawler.base.times import DAY
from tests.policy.driver import SEED, page, site, started

HOME = "http://x.test/0"
OUT = ["http://elsewhere.test/"]


def signs(crawl):
    return crawl.explain(HOME).source.signs


def refer(crawl, address):
    crawl.observe(*(page(f"http://r{n}.test/", [HOME], address=address(n)) for n in range(30)))


def sprawl(crawl):
    for n in range(8):
        hosts = [f"http://h{n}-{m}.x.test/" for m in range(6)]
        crawl.observe(page(f"http://h{n - 1}-0.x.test/" if n else HOME, hosts))


def test_many_referrers_on_one_address_are_a_sign(db):
    crawl = started(db, [HOME])
    refer(crawl, lambda _: "192.0.2.1")
    assert signs(crawl) == {"referrers on few addresses": pytest.approx(0.6, abs=0.03)}


@pytest.mark.parametrize("address", [lambda n: f"192.0.2.{n}", lambda _: None])
def test_distinct_addresses_and_unknown_ones_are_no_sign(db, address):
    crawl = started(db, [HOME])
    refer(crawl, address)
    assert crawl.explain(HOME).source.referrers == 31
    assert signs(crawl) == {}


def test_hundreds_of_links_a_page_are_a_sign(db):
    crawl = started(db, [HOME])
    crawl.observe(*(page(url, site("x", 400) + site("y", 100)) for url in site("x", 4)))
    assert list(signs(crawl)) == ["links a page"]


def test_linking_to_nobody_else_is_a_weak_sign(db):
    crawl = started(db, [HOME])
    crawl.observe(*(page(url, site("x", 50)) for url in site("x", 25)))
    assert signs(crawl) == {"only internal links": pytest.approx(0.2)}


def test_duplicates_are_a_sign(db):
    crawl = started(db, [HOME])
    crawl.observe(*(page(url, OUT, outcome=Outcome.DUPLICATE) for url in site("x", 30)))
    assert list(signs(crawl)) == ["duplicates"]
    assert crawl.explain(HOME).source.trash > 0.7


def test_endless_hosts_condemn_a_source_until_it_gets_another_look(db):
    crawl = started(db, [HOME])
    sprawl(crawl)
    assert signs(crawl)["endless hosts"] > 0.75
    assert crawl.select() == []
    assert "link farm" in crawl.explain("http://h7-1.x.test/").verdict
    crawl.now += 7 * DAY
    assert len([url for url in crawl.run(page, steps=2) if "x.test" in url]) == 1


def test_a_seed_is_fetched_whatever_its_score(db):
    crawl = started(db, [HOME])
    sprawl(crawl)
    crawl.seeds = [SEED, HOME]
    assert HOME in crawl.again(after=1).select()


def test_a_platform_whose_directory_lists_many_hosts_is_no_farm(db):
    crawl = started(db, [HOME])
    blogs = [f"http://blog{n}.x.test/" for n in range(200)]
    crawl.observe(page(HOME, blogs))
    assert crawl.select()
    crawl.observe(*(page(blog, [HOME, f"{blog}a", f"{blog}b", *OUT]) for blog in blogs[:10]))
    assert crawl.explain(HOME).source.trash == 0


@pytest.mark.parametrize("strength", [0, 1])
def test_trash_lowers_weights_and_the_authority_that_is_passed_on(db, strength):
    crawl = started(db, [HOME], strengths={"trash": strength})
    crawl.observe(page(HOME, OUT))
    refer(crawl, lambda _: "192.0.2.1")
    crawl.select(room=0)
    clean = 1 - crawl.explain(HOME).source.trash
    assert (clean < 0.5) if strength else (clean == 1)
    assert crawl.factor(HOME, "trash") == pytest.approx(clean**3)
    assert crawl.explain(OUT[0]).score.authority == pytest.approx(0.85**2 * clean)
