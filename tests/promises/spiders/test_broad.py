"""`broad`, over a made-up web behind a loopback proxy."""

import csv
import json
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.harness import wait_until
from tests.sites import error, page, page_hits, plain, prose, redirect
from tests.small_web import SmallWeb, fetches

pytestmark = pytest.mark.slow


def start(mannerly, proxy, seeds=("http://site-0.test/",), **keywords):
    return mannerly.start("broad", urls=list(seeds), env={"http_proxy": proxy.url}, **keywords)


def crawl(*arguments, **keywords):
    return start(*arguments, **keywords).wait(500)


def dataset(mannerly):
    assert mannerly.run("export", "broad", "-O", "all.jsonl").code == 0
    rows = [json.loads(line) for line in (mannerly.folder / "all.jsonl").read_text().splitlines()]
    assert len({row["url"] for row in rows}) == len(rows)
    return {row["url"]: row for row in rows}


@pytest.fixture(scope="module")
def thousand_pages(serve, new_mannerly):
    web, mannerly = SmallWeb(), new_mannerly()
    proxy = serve(web)
    seeds = [f"http://{site}/" for site in web.sites[:3]]
    return web, proxy, mannerly, crawl(mannerly, proxy, seeds, CLOSESPIDER_PAGECOUNT=1000)


def test_a_thousand_pages_find_nine_in_ten_sites_and_give_farms_under_a_twentieth(thousand_pages):
    web, proxy, _, result = thousand_pages
    hosts = [hit.host for hit in proxy.log if hit.path != "/robots.txt"]
    assert (result.code, result.run["status"]) == (0, "partial")
    assert 1000 <= len(hosts) <= 1020
    assert len(set(hosts[:1000]) & set(web.sites)) >= 54
    assert 0 < sum(map(web.is_farm, hosts)) < 50
    assert len(result.rows) == result.run["items"] > 900


def test_the_report_has_the_rate_and_the_top_and_trashiest_domains(thousand_pages):
    _, _, _, result = thousand_pages
    report = (result.data / "runs" / result.run_id / "report.html").read_text()
    top, trashiest = report.split("Top domains")[1].split("</section>")[0].split("Trashiest")
    assert "site-" in top
    assert "farm-" in trashiest.split("<tr><td>")[1]
    assert result.run["policy"]["new"] >= 1000
    assert f"<b>{result.run['policy']['new']:,}</b> new" in report


def test_explain_gives_the_weight_factor_by_factor(thousand_pages):
    _, _, mannerly, _ = thousand_pages
    weighed = json.loads(mannerly.run("explain", "http://www.farm-0.test/", "--json").stdout)
    product = 1.0
    for factor in weighed["policy"]["factors"].values():
        product *= factor
    assert product == pytest.approx(weighed["policy"]["score"]["weight"], rel=1e-4)
    told = mannerly.run("explain", "http://site-1.test/story-1").stdout
    assert "Its weight is" in told
    assert "authority" in told


def test_the_link_graph_and_the_scores_can_be_exported(thousand_pages):
    web, _, mannerly, _ = thousand_pages
    tables = {}
    for table in ("links", "urls", "domains"):
        assert mannerly.run("graph", table, "-O", f"{table}.csv").code == 0
        with (mannerly.folder / f"{table}.csv").open(encoding="utf-8-sig") as file:
            tables[table] = list(csv.DictReader(file))
    front = "http://site-0.test/"
    targets = {row["target"] for row in tables["links"] if row["origin"] == front}
    assert targets == set(web.links[front]) - {front}
    assert targets <= {row["url"] for row in tables["urls"]}
    assert web.is_farm(max(tables["domains"], key=lambda row: float(row["trash"]))["source"])


def test_it_refuses_to_start_without_a_contact(mannerly, serve):
    proxy = serve(SmallWeb())
    result = crawl(mannerly, proxy, CONTACT_URL=None)
    assert (result.code, proxy.log) == (2, [])
    assert "CONTACT_URL" in result.stderr
    assert len(result.stderr.strip().splitlines()) == 1


def test_it_ends_when_nothing_is_worth_fetching_and_can_be_reparsed_and_forgotten(mannerly, serve):
    web = SmallWeb(sites=4, pages=10, farms=0)
    proxy = serve(web)
    result = crawl(mannerly, proxy)
    assert (result.code, result.run["status"]) == (0, "passed")
    assert fetches(proxy.log) == Counter(list(web.links))
    assert {row["url"] for row in result.rows} == set(web.links)

    asked = len(proxy.log)
    again = mannerly.run("reparse", "broad", "-a", "urls=urls.txt")
    assert (again.code, again.run["items"], len(proxy.log)) == (0, 40, asked)
    assert dataset(mannerly).keys() == web.links.keys()

    assert mannerly.run("forget", "site-2.test", "--yes").code == 0
    assert mannerly.run("graph", "urls", "-O", "urls.jsonl").code == 0
    assert "site-2" not in (mannerly.folder / "urls.jsonl").read_text()
    assert crawl(mannerly, proxy, POLICY_MIN_REVISIT=0.1).code == 0
    assert "site-2.test" not in {hit.host for hit in proxy.log[asked:]}
    assert mannerly.run("verify").code == 0


def test_each_run_goes_on_from_the_last(mannerly, serve):
    web = SmallWeb(sites=10, pages=20, farms=0)
    proxy = serve(web)
    crawl(mannerly, proxy, CLOSESPIDER_PAGECOUNT=60)
    first, asked = fetches(proxy.log), len(proxy.log)
    result = crawl(mannerly, proxy)
    second = fetches(proxy.log[asked:])
    assert result.code == 0
    assert first.keys() | second.keys() == web.links.keys()
    assert len(first.keys() & second.keys()) <= 5
    assert dataset(mannerly).keys() == web.links.keys()


def test_a_killed_run_loses_nothing(mannerly, serve):
    web = SmallWeb(sites=10, pages=20, farms=0)
    proxy = serve(web)
    process = start(mannerly, proxy, DOWNLOAD_DELAY=0.1)
    wait_until(lambda: len(proxy.log) > 90)
    process.kill()
    result = crawl(mannerly, proxy)
    assert result.code == 0
    assert sorted(row["url"] for row in result.rows) == sorted(web.links)
    assert mannerly.run("verify").code == 0


def test_redirects_are_followed_and_what_is_ruled_out_is_never_asked_for(mannerly, serve):
    links = ["http://b.test/old", "http://denied.test/", "http://b.test/x.zip", "/?token=s3cr3t"]
    closed = page("New", links=["/hidden"], head='<meta name="robots" content="nofollow">')
    pages = {"a.test/": page("A", links=links), "b.test/old": redirect("http://c.test/new")}
    proxy = serve(pages | {"c.test/new": closed})
    result = crawl(mannerly, proxy, ["http://a.test/"], DENY_DOMAINS="denied.test")
    # A token that a site prints in a link is no secret of the user's.
    asked = ["http://a.test/", "http://a.test/?token=s3cr3t", *links[:1], "http://c.test/new"]
    assert fetches(proxy.log) == Counter(asked)
    assert result.pages == {"ok": 2, "redirect": 1, "gone": 1}


def test_what_one_run_rules_out_it_leaves_as_it_was_for_the_next(mannerly, serve):
    others = ["http://b.test/", "http://denied.test/", "http://c.test/1", "http://c.test/2"]
    pages = {"a.test/": page("A", links=["/list"]), "a.test/list": page("List", links=others)}
    proxy = serve(pages | {url.removeprefix("http://"): page(url) for url in others})

    def asked_for(**keywords):
        before = len(proxy.log)
        assert crawl(mannerly, proxy, ["http://a.test/"], **keywords).code == 0
        return fetches(proxy.log[before:]).keys() - {"http://a.test/"}

    assert asked_for(CLOSESPIDER_PAGECOUNT=2) == {"http://a.test/list"}
    assert not asked_for(follow=0)
    narrowed = asked_for(deny=r"b\.test", max_pages=1, DENY_DOMAINS="denied.test")
    assert narrowed in ({"http://c.test/1"}, {"http://c.test/2"})
    assert asked_for(topic="ladder") == set(others) - narrowed
    assert "topic" in mannerly.run("explain", "http://b.test/").stdout


def test_hosts_that_ask_for_a_very_long_wait_do_not_keep_a_run_going(mannerly, serve):
    pages = {
        "a.test/": page("A", links=["http://slow.test/", "http://busy.test/"]),
        "slow.test/robots.txt": plain("User-agent: *\nCrawl-delay: 86400\n"),
        "busy.test/": error(429, {"Retry-After": "86400"}),
    }
    proxy = serve(pages)
    result = start(mannerly, proxy, ["http://a.test/"]).wait(45)
    assert result.run["run_again_at"]
    assert fetches(proxy.log) == Counter(["http://a.test/", "http://busy.test/"])


def test_with_a_target_rate_it_runs_on_at_that_rate_and_publishes_as_it_goes(mannerly, serve):
    # So many sites that most pages bring a robots.txt with them, which must not count.
    proxy = serve(SmallWeb(sites=400, pages=4, farms=0))
    seeds = [f"http://site-{number}.test/" for number in range(30)]
    process = start(mannerly, proxy, seeds, POLICY_TARGET_RATE=10, CLOSESPIDER_TIMEOUT=35)
    wait_until(lambda: list(mannerly.data.glob("items/**/*.jsonl.gz")))
    published_at = time.time()
    result = process.wait()
    began = proxy.log[0].arrived
    assert published_at < proxy.log[-1].arrived - 10
    assert 170 <= sum(began + 8 <= hit.arrived < began + 28 for hit in page_hits(proxy)) <= 225
    assert (result.code, result.run["policy"]["target_rate"]) == (0, 10)
    assert "pages a second against a target of 10" in result.output


def test_a_page_that_is_fetched_again_stands_once_and_a_bound_takes_no_receipt(mannerly, serve):
    web = SmallWeb(sites=2, pages=4, farms=0)
    proxy = serve(web)
    settings = {"POLICY_MIN_REVISIT": 0.5, "POLICY_MAX_BYTES": 1000, "POLICY_TARGET_RATE": 20}
    changed, gone = "http://site-0.test/", "http://site-1.test/story-2"
    process = start(mannerly, proxy, CLOSESPIDER_TIMEOUT=20, **settings)
    wait_until(lambda: list(mannerly.data.glob("items/**/*.jsonl.gz")))
    web.texts |= {changed: prose("the news", 12), gone: None}
    result = process.wait()
    assert result.code == 0
    assert result.run["policy"]["recrawled"] > 0
    assert sum(result.pages.values()) >= fetches(proxy.log).total() - 2
    assert "over POLICY_MAX_BYTES" in result.stderr
    rows = dataset(mannerly)
    assert web.texts[changed] in rows[changed]["text"]
    assert gone not in rows
    assert sorted(row["url"] for row in result.rows) == sorted(rows)
    assert mannerly.run("verify").code == 0
    with closing(sqlite3.connect(mannerly.data / "state.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM items").fetchone()[0] == len(rows)
