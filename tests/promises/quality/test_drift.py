"""Wrong data is loud: a night that is unlike its baseline is held back."""

import json
import random
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.harness import wait_until
from tests.sites import error, page, plain, redirect

SPIDER = """
    import json
    import scrapy
    from crawler import Key, Record

    class Tool(Record):
        sku: Key[str]

    class Shop(scrapy.Spider):
        name = "shop"

        async def start(self):
            for url in open(self.urls).read().split():
                yield scrapy.Request(url)

        def parse(self, response):
            for row in json.loads(response.css("pre::text").get("[]")):
                yield Tool(**row) if "sku" in row else row
            yield from response.follow_all(css="nav a")
"""


def listing(title, rows):
    return page(title, extra=f"<pre>{json.dumps(rows)}</pre>")


def shop(change=lambda n, row: row, items=120):
    """Three items to a page. `change` makes a bad night of it."""
    dice = random.Random(1)
    rows = [
        change(
            n, {"name": f"Tool {n}", "price": round(dice.uniform(5, 50), 2), "brand": f"B{n % 7}"}
        )
        for n in range(items)
    ]
    pages = {f"/p{n}": listing(f"p{n}", rows[n : n + 3]) for n in range(0, items, 3)}
    return {"/": page("front", links=pages)} | pages


def in_cents(_, row):
    return row | {"price": round(row["price"] * 100, 2)}


def keyed(lost=0):
    pages = {f"/t{n}": listing(f"t{n}", [] if n < lost else [{"sku": f"s{n}"}]) for n in range(6)}
    return {"/": page("front", links=pages)} | pages


def become(site, pages):
    site.clear()
    site.update(pages)


def failures(result, server):
    source = server.url.split("/")[2].partition(":")[0]
    gates = result.run["gates"]
    return " ".join(g["message"] for g in gates if g["source"] == source and not g["passed"])


def published(result, server):
    return [row for row in result.rows if row["provenance"]["final_url"].startswith(server.url)]


def stored(result, column):
    query = f"SELECT source, {column} FROM run_sources JOIN runs ON id = run WHERE name = ?"
    with closing(sqlite3.connect(result.data / "state.sqlite")) as db:
        return dict(db.execute(query, [result.run_id]))


@pytest.fixture(scope="module")
def nights(serve, new_mannerly):
    sites = {name: shop() for name in ("steady", "cents", "emptied", "halved")}
    sites |= {name: shop(items=3) for name in ("forbidden", "vanished", "bare", "dropped")}
    sites |= {"recordless": keyed(), "forgiven": keyed()}
    sites["steady"] |= {"/": page("front", links=[*sites["steady"], "/old"]), "/old": redirect("/")}
    hosts, mannerly = serve.hosts(**sites), new_mannerly()
    mannerly.spider(SPIDER)
    first = mannerly.crawl("shop", urls=hosts.urls)
    become(sites["cents"], shop(in_cents))
    become(sites["emptied"], shop(lambda n, row: row | {"brand": None} if n % 4 == 0 else row))
    become(sites["halved"], shop(items=60))
    become(sites["vanished"], {})
    become(sites["bare"], shop(items=0))
    become(sites["recordless"], keyed(lost=2))
    become(sites["forgiven"], keyed(lost=1))
    sites["forbidden"]["/robots.txt"] = plain("User-agent: *\nDisallow: /\n")
    with closing(sqlite3.connect(mannerly.data / "state.sqlite")) as db, db:
        db.execute("UPDATE robots SET fetched_at = fetched_at - 2 * 86400")
    urls = [url for url in hosts.urls if not url.startswith(hosts.dropped.url)]
    second = mannerly.crawl("shop", urls=urls)
    return SimpleNamespace(hosts=hosts, mannerly=mannerly, urls=urls, first=first, second=second)


def test_the_first_night_passes_and_stores_each_sources_profile(nights):
    assert nights.first.code == 0
    profile = json.loads(stored(nights.first, "profile")["127.0.0.2"])
    assert (profile["items"], profile["sampled"], profile["requests"]) == (120, 120, 42)
    assert profile["statuses"] == {"200": 41, "302": 1}
    assert profile["redirect_examples"] == [f"{nights.hosts.steady.url}/old"]
    assert profile["sizes"]["count"] == 41
    assert set(profile["fields"]) == {"name", "price", "brand"}


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("cents", "price"),
        ("emptied", "brand"),
        ("halved", "120"),
        ("forbidden", "1 disallowed"),
        ("vanished", "1 gone"),
        ("bare", "gave no item"),
        ("bare", "items fell from 3 to 0; see http"),
        ("recordless", "2 invalid"),
    ],
)
def test_a_source_that_went_wrong_fails_says_why_and_publishes_nothing(nights, name, told):
    assert nights.second.code == 3
    assert told in failures(nights.second, nights.hosts[name])
    assert not published(nights.second, nights.hosts[name])


def test_its_items_are_held_while_the_sound_sources_are_published(nights):
    assert len(published(nights.second, nights.hosts.steady)) == 120
    assert len(nights.second.held) == 120 + 120 + 60 + 4


def test_a_catalogue_that_shrank_names_pages_that_are_missing(nights):
    assert f"{nights.hosts.halved.url}/p6" in failures(nights.second, nights.hosts.halved)


def test_neither_a_source_taken_off_the_list_nor_one_lost_record_is_a_failure(nights):
    assert nights.second.run["sources"] == {"passed": 2, "failed": 7}
    assert len(published(nights.second, nights.hosts.forgiven)) == 5
    assert nights.second.pages["invalid"] == 3


@pytest.mark.slow
def test_a_failed_night_never_becomes_the_baseline(nights):
    third = nights.mannerly.crawl("shop", urls=nights.urls)
    assert third.run["sources"] == {"passed": 2, "failed": 7}
    # The forgiven page gave no record in its new baseline, so it owes none.
    assert third.pages["invalid"] == 2


@pytest.mark.slow
def test_a_partial_run_is_no_baseline_even_for_a_source_that_it_finished(serve, mannerly):
    def once_the_other_is_published(_):
        wait_until(lambda: any(mannerly.data.glob("items/**/*.gz")))
        return page("late", links=["/more"])

    site = shop()
    hosts = serve.hosts(quick=site, slow={"/": once_the_other_is_published})
    mannerly.spider(SPIDER)
    partial = mannerly.crawl("shop", urls=hosts.urls, CLOSESPIDER_PAGECOUNT=42)
    assert (partial.run["status"], len(partial.rows)) == ("partial", 120)
    become(site, shop(in_cents))
    assert mannerly.crawl("shop", urls=hosts.urls[:1]).code == 0


@pytest.mark.slow
def test_accepting_a_night_of_refusals_keeps_the_baseline(serve, mannerly):
    site = shop(items=60)
    urls = [f"{serve(site).url}/"]
    mannerly.spider(SPIDER)
    assert mannerly.crawl("shop", urls=urls).code == 0
    site.update({path: error(403) for path in site if path != "/"})
    assert mannerly.crawl("shop", urls=urls).code == 3
    assert mannerly.run("accept", "last").code == 0
    become(site, shop(in_cents, items=60))
    assert mannerly.crawl("shop", urls=urls).code == 3


@pytest.mark.slow
def test_an_old_part_of_the_archive_is_neither_compared_nor_a_baseline(serve, mannerly):
    site = shop()
    urls = [f"{serve(site).url}/"]
    mannerly.spider(SPIDER)
    then = mannerly.crawl("shop", urls=urls).run["ended_at"]
    become(site, shop(in_cents))
    assert mannerly.crawl("shop", urls=urls).code == 3
    assert mannerly.run("accept", "last").code == 0
    old = mannerly.run("reparse", "shop", "-a", "urls=urls.txt", "--before", then)
    assert (old.code, old.run["items"]) == (0, 120)
    assert mannerly.crawl("shop", urls=urls).code == 0


@pytest.mark.slow
def test_a_run_with_no_items_fails_unless_the_rules_allow_it(serve, mannerly):
    urls = [f"{serve(shop(items=0)).url}/"]
    mannerly.spider(SPIDER)
    result = mannerly.crawl("shop", urls=urls)
    assert result.code == 3
    assert 'gates = {"items": False}' in result.stderr
    mannerly.spider(SPIDER + '\n        gates = {"items": False}\n')
    assert mannerly.crawl("shop", urls=urls).code == 0


@pytest.mark.slow
def test_a_wrong_rule_is_refused_before_any_request(serve, mannerly):
    server = serve(shop())
    mannerly.spider(SPIDER + '\n        gates = {"nonsense": 1}\n')
    result = mannerly.crawl("shop", urls=[f"{server.url}/"])
    assert (result.code, server.log, result.run) == (2, [], None)
    assert "nonsense" in result.stderr
