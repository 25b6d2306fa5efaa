"""A trap costs under 150 requests by the server's log, and an honest site loses nothing."""

import calendar
import json
import shlex
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from crawler.demo.server import Reply
from tests import plain_trap_sites
from tests.harness import wait_until
from tests.promises.provenance.test_forget import traces
from tests.sites import error, hub, numbered, page, page_hits, prose, redirect
from tests.trap_sites import HONEST, TRAPS

pytestmark = pytest.mark.slow

SOME = ["calendar in the path", "branching path", "soft 404", "one page with the time"]
CHAIN = "archive of one sentence a page"


def site(answer, delay=0):
    def reply(hit):
        if hit.path in ("/robots.txt", "/sitemap.xml", "/sitemap_index.xml"):
            return error(404)
        html = answer(hit.path)
        etag = f'"{hash(html)}"'
        if hit.headers.get("If-None-Match") == etag:
            return Reply("", 304, {"ETag": etag})
        return replace(
            Reply(html, headers={"ETag": etag, "Content-Type": "text/html"}), delay=delay
        )

    return reply


def copies(how_many, first=0):
    """One page behind many URLs, which may be followed by as many honest ones."""
    paths = numbered(how_many + first)
    same = dict.fromkeys(paths[:how_many], page("The same"))
    return hub("Copies", paths) | same


@pytest.fixture(scope="module")
def crawled(serve, new_mannerly):
    sites = {name: site(TRAPS[name], 0.005) for name in SOME}
    hosts = serve.hosts(**sites, chain=site(HONEST[CHAIN][0]))
    mannerly = new_mannerly()
    return (
        mannerly,
        hosts,
        mannerly.crawl("site", urls=hosts.urls, CONCURRENT_REQUESTS_PER_DOMAIN=16),
    )


@pytest.mark.parametrize("name", SOME)
def test_a_trap_costs_under_150_requests_with_many_at_once(crawled, name):
    assert 50 < len(crawled[1][name].log) < 150


def test_an_honest_chain_is_followed_to_its_end(crawled):
    _, hosts, _ = crawled
    assert len({hit.path for hit in page_hits(hosts.chain)}) == 301


def test_cut_urls_are_skipped_and_fail_nothing(crawled):
    _, hosts, result = crawled
    assert (result.code, result.run["sources"]["failed"]) == (0, 0)
    cut = sum(trap["cut"] for trap in result.run["traps"])
    assert result.run["skipped"] == {"trap": cut}
    assert sum(result.pages.values()) - cut == sum(len(page_hits(server)) for server in hosts)


def test_the_summary_the_report_and_explain_name_what_was_cut(crawled):
    mannerly, hosts, result = crawled
    server = hosts["one page with the time"]
    pattern = f"{server.url.removeprefix('http://')}/view?x=*"
    [trap] = [trap for trap in result.run["traps"] if trap["pattern"] == pattern]
    assert trap["cut"] == 1001 - len(page_hits(server))
    top = result.run["traps"][0]
    assert f"{top['pattern']}: {top['cut']:,} URLs cut after {top['fetched']} " in result.output
    assert shlex.quote(f"TRAPS_ALLOW={top['allow']}") in result.output
    report = (result.data / "runs" / result.run_id / "report.html").read_text("utf-8")
    assert all(trap[key] in report for key in ("pattern", "example", "allow"))
    told = mannerly.run("explain", trap["example"]).stdout
    assert f"cut as a trap, since pages like {trap['pattern']}" in told
    assert "TRAPS_ALLOW=" in told


@pytest.mark.parametrize(("traps", "at_once"), [(TRAPS, 8), (plain_trap_sites.TRAPS, 1)])
def test_every_kind_of_trap_is_cut(serve, mannerly, traps, at_once):
    hosts = serve.hosts(**{name: site(answer) for name, answer in traps.items()})
    result = mannerly.crawl(
        "site", urls=hosts.urls, CONCURRENT_REQUESTS_PER_DOMAIN=at_once, timeout=500
    )
    costs = {name: len(hosts[name].log) for name in traps}
    assert {name: cost for name, cost in costs.items() if cost >= 150} == {}
    assert result.code == 0


def test_no_kind_of_honest_site_loses_a_page(serve, mannerly):
    hosts = serve.hosts(**{name: site(answer) for name, (answer, _) in HONEST.items()})
    result = mannerly.crawl("site", urls=hosts.urls, CONCURRENT_REQUESTS_PER_DOMAIN=8, timeout=500)
    assert result.run["traps"] == []
    assert {name: len(page_hits(hosts[name])) for name in HONEST} == {
        name: pages for name, (_, pages) in HONEST.items()
    }


def test_a_mirror_a_night_of_304s_and_a_reparse_lose_nothing(serve, mannerly):
    chain = site(HONEST[CHAIN][0])
    hosts = serve.hosts(original=chain, mirror=chain, trap=site(TRAPS["calendar by offset"]))
    first, second = (mannerly.crawl("site", urls=hosts.urls) for _ in range(2))
    for server in (hosts.original, hosts.mirror):
        assert [hit.status for hit in page_hits(server)] == [200] * 301 + [304] * 301
    again = mannerly.run("reparse", "site", "-a", "urls=urls.txt")
    for result in (second, again):
        assert (result.code, result.run["items"]) == (0, first.run["items"])
        assert result.pages["skipped"] == 2
    # A reparse meets them in another order, and may only find that one is not archived.
    assert second.run["skipped"] == first.run["skipped"] == {"trap": 2}


@pytest.mark.parametrize("name", ["calendar by offset", "one page, numbered"])
def test_kills_give_a_trap_no_fresh_budget_and_cost_an_honest_chain_nothing(serve, mannerly, name):
    hosts = serve.hosts(trap=site(TRAPS[name], 0.05), chain=site(HONEST[CHAIN][0], 0.01))
    for hits in (30, 55, 70):
        process = mannerly.start("site", urls=hosts.urls)
        wait_until(lambda: len(hosts.trap.log) >= hits or not process.running)  # noqa: B023
        process.kill()
    assert mannerly.crawl("site", urls=hosts.urls).code == 0
    assert len(hosts.trap.log) < 150
    assert len({hit.path for hit in page_hits(hosts.trap)}) < 110
    assert len({hit.path for hit in page_hits(hosts.chain)}) == 301


def test_cut_urls_take_no_turn_and_come_back_when_a_probe_finds_news(serve, mannerly):
    server = serve(copies(1000, 200))
    result = mannerly.crawl("site", url=f"{server.url}/", DOWNLOAD_DELAY=0.02)
    assert set(numbered(1200)[1000:]) <= {hit.path for hit in server.log}
    assert result.run["skipped"]["trap"] > 750
    assert result.run["elapsed"] < 1200 * 0.02


@pytest.mark.parametrize("how", ["TRAPS_ALLOW", "TRAPS_ENABLED", "listed"])
def test_the_user_has_the_last_word(serve, mannerly, how):
    server = serve(copies(200))
    urls = [f"{server.url}/"]
    [trap] = mannerly.crawl("site", urls=urls).run["traps"]
    settings = {"TRAPS_ALLOW": {how: trap["allow"]}, "TRAPS_ENABLED": {how: 0}}.get(how, {})
    urls += [server.url + path for path in numbered(200) if how == "listed"]
    result = mannerly.crawl("site", urls=urls, **settings)
    assert (sum(result.pages.values()), result.run["skipped"]) == (201, {})


def test_redirects_are_a_trap_only_if_they_lead_to_one_page(serve, mannerly):
    old = numbered(300)
    moved = {path: redirect(f"/new{path}" if n % 3 else "/") for n, path in enumerate(old)}
    hosts = serve.hosts(
        trap=hub("Trap", old) | dict.fromkeys(old, redirect("/")),
        moved=hub("Moved", [f"/new{path}" for path in old]) | {"/": page("Moved", old)} | moved,
    )
    result = mannerly.crawl("site", urls=hosts.urls)
    assert len(hosts.trap.log) < 150
    assert len(result.rows_from(hosts.moved)) == 201


def test_broad_cuts_a_trap_though_its_links_go_by_way_of_the_policy(serve, mannerly):
    trap, honest = site(TRAPS["endless list"]), site(hub("Honest", numbered(200)).get)
    proxy = serve(lambda hit: (trap if hit.host == "trap.test" else honest)(hit))
    seeds, env = ["http://trap.test/", "http://honest.test/"], {"http_proxy": proxy.url}
    result = mannerly.crawl("broad", urls=seeds, env=env, CLOSESPIDER_PAGECOUNT=400, timeout=500)
    costs = Counter(hit.host for hit in page_hits(proxy))
    assert [trap["source"] for trap in result.run["traps"]] == ["trap.test"]
    assert costs["trap.test"] < 150
    assert costs["honest.test"] == 201


def months_then_a_story(path):
    """A long calendar that does end, with an honest page that only its last month links to."""
    if path == "/":
        return page("Front", ["/whats-on/0", *numbered(20)])
    if not path.startswith("/whats-on/"):
        return page(path)
    year, month = divmod(number := int(path[10:]), 12)
    onward = f"/whats-on/{number + 1}" if number < 299 else "/story"
    return page(f"{calendar.month_name[month + 1]} {2000 + year}", [onward], "No events.")


def test_a_cut_removes_nothing_and_fails_no_later_night(serve, mannerly):
    url = f"{serve(site(months_then_a_story)).url}/"
    whole = mannerly.crawl("site", url=url, TRAPS_ENABLED=0)
    cut = mannerly.crawl("site", url=url)
    assert (whole.code, cut.code) == (0, 0)
    assert cut.run["items"] < whole.run["items"] / 2
    found = json.loads(mannerly.run("diff", "--json").stdout)
    assert found["removed"] == []
    assert len(found["not_checked"]) == whole.run["items"] - cut.run["items"]
    assert mannerly.crawl("site", url=url).code == 0
    mannerly.run("export", "site", "-O", "all.jsonl")
    assert len((mannerly.folder / "all.jsonl").read_bytes().splitlines()) == whole.run["items"]


def test_a_site_that_breaks_into_one_page_is_cut_and_still_fails(serve, mannerly):
    pages = hub("Copies", numbered(200))
    url = f"{serve(site(pages.get)).url}/"
    assert mannerly.crawl("site", url=url).code == 0
    # A short one would be a stand-in.
    pages |= dict.fromkeys(numbered(200), page("The same", text=prose("same", 30)))
    result = mannerly.crawl("site", url=url)
    assert result.run["traps"]
    assert result.code == 3
    assert "items" in {gate["name"] for gate in result.run["gates"] if not gate["passed"]}


@pytest.mark.parametrize("how", ["domain", "url", "date"])
def test_what_is_forgotten_is_left_in_no_budget_and_no_report(serve, mannerly, how):
    def answer(path):
        if path == "/":
            return page("Front", ["/people", "/about"])
        if path in ("/people", "/about"):
            return page(path, ["/zanzibar/jane/profile"] if path == "/people" else [])
        return page("/about", [] if path[1:].isdigit() else [f"/{n}" for n in range(200)])

    server = serve(site(answer))
    result = mannerly.crawl("site", url=f"{server.url}/")
    assert result.run["traps"]
    assert traces(result.data, "zanzibar")
    what = {
        "domain": [urlsplit(server.url).hostname],
        "url": ["--url", f"{server.url}/zanzibar/jane/profile"],
        "date": ["--before", datetime.now(UTC).isoformat()],
    }
    assert mannerly.run("forget", *what[how], "--yes").code == 0
    # The link to it on a page that stays is outside the promise.
    assert [
        name for name in traces(result.data, "zanzibar") if how != "url" or "warc" not in str(name)
    ] == []
    if how != "url":
        assert not traces(result.data, result.run["traps"][0]["pattern"])


SPIDER = """
    import scrapy

    class Mine(scrapy.Spider):
        name = "mine"
        start_urls = ["{url}/"]
        {line}

        def parse(self, response):
            yield {item}
            yield from response.follow_all(css="a")
"""


@pytest.mark.parametrize(
    ("line", "item", "is_cut"),
    [
        ("", '{"same": 1}', False),
        ("cut_traps = True", '{"same": 1}', True),
        ("cut_traps = True", '{"url": response.url}', False),
    ],
)
def test_a_users_spider_is_cut_only_if_it_asks_and_its_items_repeat(
    serve, mannerly, line, item, is_cut
):
    server = serve(copies(200))
    mannerly.spider(SPIDER.format(url=server.url, line=line, item=item))
    assert mannerly.crawl("mine").code == 0
    assert (len(page_hits(server)) < 150) if is_cut else (len(page_hits(server)) == 201)


def test_an_index_whose_first_pages_are_all_under_way_at_once_loses_nothing(serve, mannerly):
    answer, pages = HONEST["index by year, month and day"]
    hosts = serve.hosts(**{f"late{n}": site(answer, delay=0.01 * n) for n in (1, 2, 3)})
    mannerly.crawl("site", urls=hosts.urls, CONCURRENT_REQUESTS_PER_DOMAIN=8, timeout=500)
    assert [len(page_hits(server)) for server in hosts] == [pages] * 3
