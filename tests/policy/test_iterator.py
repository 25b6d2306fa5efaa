"""What is known, and the scan over it."""

import pytest

from crawler.base.outcomes import Outcome
from crawler.conf.policy_settings import PolicyRules
from crawler.policy import scan
from crawler.store.values.policy import Fetch, Paces
from tests.policy.driver import SEED, START, Crawl, page, site, started


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(scan, "BLOCK", 8)


def test_a_url_has_its_backlinks_last_view_last_fetch_and_status(db):
    crawl = started(db, site("a", 2))
    crawl.observe(Fetch("http://a.test/0", Outcome.GONE, 410), after=10)
    crawl.observe(page("http://a.test/1", ["http://a.test/0", "http://a.test/0#again"]), after=10)
    known = crawl.explain("http://a.test/0")
    assert (known.score.backlinks, known.score.status) == (2, 410)
    assert (known.score.fetched_at, known.score.viewed_at) == (START + 11, START + 21)
    assert (known.source.urls, known.source.fetched, known.source.referrers) == (2, 2, 1)


def test_a_link_that_is_taken_off_a_page_no_longer_counts(db):
    crawl = started(db, site("a", 2))
    crawl.observe(page(SEED, site("a", 1)))
    score = crawl.explain("http://a.test/1").score
    assert (score.backlinks, score.authority) == (0, 0)
    assert crawl.select() == ["http://a.test/0"]


def test_what_is_no_web_address_is_passed_over(db):
    crawl = started(db, ["mailto:a@a.test", "http://", "http://a.test/\n", "http://a.test/" * 200])
    crawl.observe(Fetch("ftp://a.test/", Outcome.FAILED))
    assert crawl.progress.urls == 1


def test_blocks_hold_4096_urls_and_keep_a_source_together(db):
    crawl = started(db, [url for name in "abc" for url in site(name, 1400)])
    blocks = list(scan.blocks(db, crawl.policy.graph))
    assert [len(block) for block in blocks] == [4096, 4201 - 4096]
    sources = [source for block in blocks for source in block["source"].tolist()]
    assert sources == sorted(sources)


def test_a_new_process_resumes_the_pass_where_the_last_stopped(db, small_blocks, monkeypatch):
    crawl = started(db, site("a", 50) + site("b", 49))
    scanned, read = [], scan.next_block

    def watched(*arguments):
        block, cursor = read(*arguments)
        scanned.extend(block["key"].tolist())
        return block, cursor

    monkeypatch.setattr(scan, "next_block", watched)
    ended = []
    for _ in range(5):
        crawl = crawl.again(after=1)
        crawl.select(room=0)
        ended.append(crawl.last.pass_ended)
    assert ended == [False, False, False, False, True]
    assert len(scanned) == len(set(scanned)) == 100
    assert crawl.progress.pass_number == 2


def test_a_fresh_crawl_never_idles(db):
    crawl = Crawl(db, site("a", 1))
    for number in range(5):
        assert crawl.select() == site("a", 1, number)
        assert crawl.last.pass_ended
        crawl.observe(page(f"http://a.test/{number}", site("a", 1, number + 1)), after=0)


def test_a_crawl_is_exhausted_only_after_a_whole_scan_finds_nothing(db, small_blocks, monkeypatch):
    monkeypatch.setattr("crawler.policy.selection._MAX_NEWS", 0)
    urls = site("a", 60)
    crawl = started(db, urls)
    crawl.observe(*map(page, urls[1:]))
    assert crawl.run(page) == urls[:1]
    assert crawl.last.exhausted
    assert crawl.last.next_at > crawl.now


def test_the_scan_of_one_huge_source_does_not_idle_the_others(db, small_blocks, monkeypatch):
    monkeypatch.setattr("crawler.policy.selection._MAX_NEWS", 0)
    crawl = started(db, [url for name in "abcd" for url in site(name, 200)])
    crawl.paces = Paces(host=lambda _: 60.0)
    for _ in range(3):
        urls = crawl.select(room=8)
        crawl.observe(*map(page, urls))
    assert len(urls) == 4


def test_another_list_of_seeds_starts_afresh_and_an_edited_one_goes_on(db):
    started(db, site("a", 1))
    other = Crawl(db, ["http://other.test/"], PolicyRules(), START + 5, job="other")
    assert other.select() == ["http://other.test/"]
    edited = Crawl(db, [SEED, "http://more.test/"], PolicyRules(), START + 9, job="renamed")
    assert set(edited.run(lambda url: Fetch(url, Outcome.UNCHANGED))) == {
        SEED,
        "http://more.test/",
        "http://a.test/0",
    }
