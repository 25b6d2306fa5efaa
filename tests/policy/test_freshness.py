"""The tendency to change."""

import random

import numpy as np
import pytest

from crawler.base.outcomes import Outcome
from crawler.base.times import DAY
from crawler.extract.page import Page
from crawler.policy.scoring import freshness
from crawler.store.graph.records import URL
from crawler.store.values.policy import Fetch
from tests.policy.driver import page, prose, site, started

A, B = "http://a.test/", "http://b.test/"
ARTICLE = "The harbour was rebuilt after the storm, and the boats came back in spring. " * 6


def test_a_rotating_advert_is_no_change(db):
    def read(url, article, advert):
        html = f"""<title>News</title><nav><a href=/>Home</a></nav>
            <article><h1>News</h1><p>{article}</p><p>{ARTICLE}</p></article>
            <aside class=advert><a href=/buy>{advert}</a></aside><footer>{advert}</footer>"""
        return page(url, text=Page(html, url).main_text)

    crawl = started(db, [A, B])
    for day in range(4):
        crawl.observe(read(A, ARTICLE, prose(day)), read(B, prose(day), "Buy"), after=DAY)
    assert crawl.progress.changed == 3
    assert crawl.explain(A).score.changes_a_day < freshness.USUAL_RATE * DAY
    assert crawl.explain(B).score.changes_a_day > 0.3


def test_a_date_or_a_counter_in_the_text_is_only_a_slight_change(db):
    crawl = started(db, [A, B])
    for day in range(5):
        counted = page(A, text=f"{prose('fixed', 400)} {day} views")
        crawl.observe(counted, page(B, text=prose(day, 400)), after=DAY)
    rates = [crawl.explain(url).score.changes_a_day for url in (A, B)]
    assert rates[0] < rates[1] / 4


def test_a_page_that_never_changes_is_put_back_further_each_time(db):
    crawl, waits = started(db, [A]), []
    crawl.observe(page(A))
    for _ in range(8):
        waits.append(crawl.explain(A).due_at - crawl.now)
        crawl.observe(Fetch(A, Outcome.UNCHANGED, 304), after=waits[-1])
    assert waits == sorted(waits)
    assert waits[0] < DAY
    assert waits[-1] == pytest.approx(90 * DAY)


def test_at_a_target_rate_a_page_that_changes_is_recrawled_first_even_within_minutes(db):
    urls = site("a", 5)
    crawl = started(db, urls, target_rate=1)
    for step in range(3):
        crawl.observe(page(urls[0], text=prose(step)), *map(page, urls[1:]), after=15)
    crawl.now += 15
    assert all(crawl.weight(urls[0]) > 10 * crawl.weight(url) for url in urls[1:])


def test_no_page_is_fetched_again_within_the_least_interval(db):
    crawl = started(db, [], target_rate=100, min_revisit=30)
    crawl.now += 29
    assert crawl.select() == []
    crawl.now += 1
    assert len(crawl.select()) == 1


@pytest.mark.parametrize("days", [0.7, 3, 10])
def test_daily_checks_find_the_rate_of_random_changes(days):
    chance, history = random.Random(1), np.zeros(1, URL)
    for _ in range(400):
        freshness.note(history, chance.expovariate(1 / days) < 1, DAY, fade=1)
    found = freshness.change_rate(history, freshness.USUAL_RATE)[0]
    assert found * days * DAY == pytest.approx(1, rel=0.25)


def test_a_page_that_would_be_stale_again_at_once_gains_less_than_a_weekly_one():
    hourly, weekly, yearly = freshness.gain(1 / np.array([3600, 7 * DAY, 365 * DAY]), 5 * DAY)
    assert weekly > 10 * max(hourly, yearly)
