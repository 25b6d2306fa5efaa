"""Authority, semantic value and the topic."""

import math

import pytest

from crawler.base.outcomes import Outcome
from crawler.policy.page_content import read_content
from crawler.store.values.policy import Fetch
from tests.policy.driver import SEED, page, prose, site, started


def authority(crawl, url):
    return crawl.explain(url).score.authority


def settle(crawl, steps):
    for _ in range(steps):
        crawl.select(room=0)


def test_authority_flows_from_the_seeds_and_is_shared_among_links(db):
    crawl = started(db, site("a", 2))
    crawl.observe(page("http://a.test/0", site("b", 1)), page("http://c.test/", site("d", 1)))
    assert authority(crawl, "http://a.test/0") == pytest.approx(0.85 / 2)
    assert authority(crawl, "http://b.test/0") == pytest.approx(0.85**2 / 2)
    assert authority(crawl, "http://d.test/0") == pytest.approx(0)


def test_authority_that_comes_later_is_passed_on_without_a_fetch(db):
    crawl = started(db, site("a", 10))
    crawl.observe(page("http://a.test/0", site("b", 1)))
    crawl.observe(page(SEED, site("a", 1)))
    settle(crawl, 1)
    assert authority(crawl, "http://b.test/0") == pytest.approx(0.85**2)


def test_a_redirect_passes_on_nearly_all_and_its_target_is_not_handed_out_too(db):
    crawl = started(db, site("a", 1))
    crawl.observe(Fetch("http://a.test/0", Outcome.REDIRECT, 301, redirect="http://b.test/"))
    assert authority(crawl, "http://b.test/") == pytest.approx(0.85 * 0.95)
    assert crawl.select() == []


def test_a_farms_own_links_cannot_lift_it_above_a_page_that_others_cite(db):
    """Even with the trash score off."""
    farm, citing = site("farm", 100), [f"http://s{n}.test/" for n in range(5)]
    crawl = started(db, citing, strengths={"trash": 0})
    crawl.observe(page(citing[0], ["http://cited.test/", farm[0]]))
    crawl.observe(*(page(url, ["http://cited.test/"]) for url in citing[1:]))
    given = authority(crawl, farm[0])
    crawl.observe(page(farm[0], farm[1:]), *(page(url, farm[:1]) for url in farm[1:]))
    settle(crawl, 6)
    assert crawl.explain(farm[0]).score.backlinks == 100
    assert given < authority(crawl, farm[0]) < given / (1 - 0.85**2)
    assert crawl.factor(farm[0], "authority") < crawl.factor("http://cited.test/", "authority") / 10


def test_links_from_a_farms_other_domains_do_not_count_as_backlinks(db):
    crawl = started(db, ["http://a.test/", "http://b.test/"])
    allies = [f"http://ally{n}.test/" for n in range(20)]
    crawl.observe(
        *(
            page(url, ["http://a.test/", *(f"http://{n}x{url[7:]}" for n in "abcd")])
            for url in allies
        )
    )
    assert crawl.explain("http://a.test/").score.backlinks == 21
    assert crawl.factor("http://a.test/", "authority") < 4 * crawl.factor(
        "http://b.test/", "authority"
    )


def test_a_link_counts_more_between_pages_about_the_same_thing(db):
    crawl = started(db, site("a", 1))
    like, unlike = "http://like.test/", "http://unlike.test/"
    crawl.observe(page(like, text=prose(1, 300, "bees")), page(unlike, text=prose(2, 300, "tax")))
    crawl.observe(page("http://a.test/0", [like, unlike, f"{like}new"], prose(3, 300, "bees")))
    assert crawl.factor(like, "semantic") > 1.4 * crawl.factor(unlike, "semantic")
    assert crawl.factor(f"{like}new", "semantic") > 1.4 * crawl.factor(unlike, "semantic")


def test_links_from_a_page_on_the_topic_come_first(db):
    topic = "Beekeeping honey"
    crawl = started(db, site("a", 2), topic=topic)
    crawl.observe(
        page("http://a.test/0", site("tax", 1), "Forms and taxes, and more forms.", topic=topic),
        page("http://a.test/1", site("bees", 1), "A beekeeper's honey is HONEY.", topic=topic),
    )
    assert crawl.select()[0] == "http://bees.test/0"
    assert crawl.weight("http://bees.test/0") > 4 * crawl.weight("http://tax.test/0")


@pytest.mark.parametrize(
    ("topic", "near", "far"),
    [("养蜂", "他喜欢养蜂和种花", "今天的天气很好"), ("пчёлы", "Пчёлы дают мёд", "Идёт дождь")],
)
def test_a_topic_may_be_in_any_script(topic, near, far):
    assert read_content(near, [], topic=topic).closeness > 0.4
    assert read_content(far, [], topic=topic).closeness == 0


@pytest.mark.parametrize("text", ["", " ", "a", "\ud800", "🐝" * 9, "word " * 10_000], ids=len)
def test_any_text_gives_a_finite_weight(db, text):
    crawl = started(db, site("a", 1), topic="?")
    crawl.observe(page("http://a.test/0", site("b", 1), text, topic="?"))
    assert 0 < crawl.weight("http://b.test/0") < math.inf
