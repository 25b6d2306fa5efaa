"""Each boost, and its setting."""

import math

import pytest

from crawler.base.errors import UserError
from crawler.base.outcomes import Outcome
from crawler.base.times import DAY
from crawler.conf.policy_settings import STRENGTHS, PolicyRules
from crawler.policy.scoring.boosts import BOOSTS
from crawler.store.values.policy import Fetch
from tests.policy.driver import SEED, page, prose, site, started

A, B = "http://a.test/0", "http://b.test/0"


# Each of these sets the scene so that its rule favours A over B.


def domain_quality(crawl):
    crawl.observe(*(page(url, language=None) for url in site("b", 5, 1)))


def first_look(crawl):
    crawl.observe(*map(page, site("b", 20, 1)))


def seed(crawl):
    crawl.observe(page(B))
    crawl.seeds = [SEED, A]


def new_viewed(crawl):
    crawl.observe(page("http://c.test/", [A]), after=30 * DAY)


def status(crawl):
    crawl.observe(page(A), Fetch(B, Outcome.GONE, 404))


def pending_error(crawl):
    crawl.observe(page(A))
    crawl.observe(Fetch(A, Outcome.FAILED, 503), Fetch(B, Outcome.FAILED, 503))


def known_viewed(crawl):
    crawl.observe(page(A), page(B))
    crawl.observe(page("http://c.test/", [A]))


def long_unfetched(crawl):
    crawl.observe(page(A))
    crawl.observe(page(B), after=100 * DAY)


def change(crawl):
    for day in range(4):
        crawl.observe(page(A, text=prose(day)), page(B), after=DAY)


SCENES = [
    domain_quality,
    first_look,
    seed,
    new_viewed,
    status,
    pending_error,
    known_viewed,
    long_unfetched,
    change,
]


def test_every_boost_has_a_scene_and_a_setting():
    assert {scene.__name__ for scene in SCENES} == set(BOOSTS) <= set(STRENGTHS)


@pytest.mark.parametrize("scene", SCENES)
def test_a_boost_favours_what_it_should_as_strongly_as_its_setting_says(db, scene):
    crawl, rule = started(db, [A, B]), scene.__name__
    scene(crawl)
    crawl.now += 3600

    def advantage(strength):
        later = crawl.again(PolicyRules(strengths={rule: strength}))
        return later.factor(A, rule) / later.factor(B, rule)

    assert advantage(1) > 1.15
    assert advantage(2) == pytest.approx(advantage(1) ** 2, rel=1e-4)
    assert advantage(0) == 1
    known = crawl.explain(A)
    assert math.prod(known.factors.values()) == pytest.approx(known.score.weight, rel=1e-4)


@pytest.mark.parametrize(
    "rules",
    [
        {"strengths": {"autority": 1}},
        {"strengths": {"seed": -1}},
        {"strengths": {"seed": "1"}},
        {"strengths": {"seed": math.nan}},
    ],
)
def test_a_wrong_strength_is_refused(rules):
    with pytest.raises(UserError, match="the policy"):
        PolicyRules(**rules)


def test_a_source_in_an_unwanted_language_is_of_lower_quality(db):
    crawl = started(db, [A, B], languages=("de",))
    crawl.observe(*(page(url, language="de") for url in site("a", 8, 1)))
    crawl.observe(*(page(url, language="fr") for url in site("b", 8, 1)))
    assert crawl.factor(A, "domain_quality") == 1
    assert crawl.factor(B, "domain_quality") < 0.3


def test_a_free_name_on_a_platform_or_a_crowd_of_unknown_hosts_is_of_lower_quality(db):
    free, british = "http://someone.github.io/", "http://someone.co.uk/"
    crawl = started(db, [free, british, B])
    crawl.observe(page(B, [f"http://h{n}.b.test/" for n in range(150)]))
    assert crawl.factor(british, "domain_quality") == 1
    assert crawl.factor(free, "domain_quality") < 0.8
    assert crawl.factor("http://h0.b.test/", "domain_quality") < 0.8


def test_each_run_fetches_its_seeds_first_and_nothing_else_that_is_fresh(db):
    crawl = started(db, [A])
    crawl.observe(page(A))
    assert crawl.select() == []
    assert crawl.again(after=1).run(lambda url: Fetch(url, Outcome.UNCHANGED, 304)) == [SEED]


def waits(crawl, url, answer, times):
    """How long the policy waits before each further try."""
    found = []
    for _ in range(times):
        crawl.observe(answer)
        found.append(crawl.explain(url).due_at - crawl.now)
        crawl.now += found[-1]
    return found


def test_a_pending_error_is_retried_soon_until_it_is_believed(db):
    crawl = started(db, [A, B])
    crawl.observe(page(A))
    assert waits(crawl, B, Fetch(B, Outcome.FAILED, 503), 1) == [1800]
    crawl.observe(page(A))
    *soon, believed = waits(crawl, A, Fetch(A, Outcome.FAILED, 503), 6)
    assert soon == [10, 30, 90, 270, 810]
    assert believed > DAY


def test_a_pending_error_is_handed_out_again_and_success_resolves_it(db):
    crawl = started(db, [A])
    crawl.observe(page(A, [B]), page(B))
    crawl.observe(Fetch(A, Outcome.FAILED, 503))
    assert crawl.explain(B).score.backlinks == 1
    crawl.now += 10
    assert crawl.select() == [A]
    crawl.observe(page(A, [B]))
    crawl.now += 600
    assert crawl.select() == []


def test_a_page_that_went_missing_is_checked_once_more_and_a_refusal_is_not(db):
    crawl = started(db, [A, B])
    crawl.observe(page(A), page(B))
    assert waits(crawl, A, Fetch(A, Outcome.GONE, 404), 2) == [10, 14 * DAY]
    assert waits(crawl, B, Fetch(B, Outcome.REFUSED, 403), 1) == [7 * DAY]
