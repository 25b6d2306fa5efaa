"""A run accounts for every URL, says how it went, and publishes only what passed."""

import signal

import pytest

from tests.harness import wait_until
from tests.sites import Reply, chain, error, hub, numbered, page, page_hits, plain, redirect, slowly

CHALLENGE = Reply("<html><script>location.reload()</script></html>")


def failed_gates(result):
    return [gate for gate in result.run["gates"] if not gate["passed"]]


class TestARunThatPasses:
    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, serve, new_mannerly):
        odd = {
            "/copy": page("Sound /p1"),
            "/moved": redirect("/landed"),
            "/closed": page("Closed"),
            "/missing": error(404),
            "/refused": error(403),
            "/wall": CHALLENGE,
            "/broken": error(500),
            "/picture": Reply(
                b"\x89PNG\r\n\x1a\n" + bytes(500), 200, {"Content-Type": "image/png"}
            ),
        }
        rules = plain("User-agent: *\nDisallow: /closed\n")
        pages = hub("Sound", [*numbered(110), *odd]) | odd
        server = serve(pages | {"/landed": page("Landed"), "/robots.txt": rules})
        return new_mannerly().crawl("site", url=server.url, RETRY_TIMES=1)

    def test_every_url_ends_in_exactly_one_outcome(self, result):
        once = "duplicate redirect disallowed gone refused challenge failed skipped"
        assert result.pages == {"ok": 112} | dict.fromkeys(once.split(), 1)

    def test_three_bad_pages_in_116_are_within_the_gate(self, result):
        assert (result.code, result.run["status"]) == (0, "passed")
        assert result.run["gates"]
        assert all(gate["name"] and gate["message"] for gate in result.run["gates"])
        assert not failed_gates(result)

    def test_the_record_of_the_run_agrees_with_the_feed(self, result):
        assert result.run["items"] == len(result.rows) == 112
        assert result.run["workers"] == 1
        assert result.held == []

    def test_the_summary_is_a_few_plain_lines(self, result):
        assert len(result.output.splitlines()) <= 20
        assert all(word in result.stderr for word in ("passed", "112", "out.jsonl"))
        assert not any(word in result.output for word in ("Traceback", "downloader/", "Enabled"))


class TestARunWithABadSource:
    @pytest.fixture(scope="class")
    @classmethod
    def hosts(cls, serve):
        return serve.hosts(
            good=hub("Good", numbered(2)),
            one_bad_page=hub("One bad page", numbered(2)) | {"/p1": error(403)},
            bad=hub("Bad", numbered(4)) | {"/p1": error(403), "/p2": error(403)},
            empty={"/": error(403)},
            closed={"/robots.txt": plain("User-agent: *\nDisallow: /\n")},
        )

    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, hosts, new_mannerly):
        return new_mannerly().crawl("site", urls=hosts.urls)

    def test_it_fails_and_names_the_sources_at_fault(self, hosts, result):
        assert (result.code, result.run["status"]) == (3, "failed")
        named = {server for server in hosts if server.address in str(failed_gates(result))}
        assert named == {hosts.bad, hosts.empty}
        assert hosts.bad.address in result.stderr

    def test_a_source_that_forbids_us_fails_nothing_but_is_named(self, hosts, result):
        assert f"{hosts.closed.address} gave no page: 1 disallowed" in result.stderr

    def test_the_other_sources_are_published_even_with_one_bad_page(self, hosts, result):
        expected = [hosts.good.address] * 3 + [hosts.one_bad_page.address] * 2
        for rows in (result.rows, result.items):
            assert sorted(row["provenance"]["source"] for row in rows) == expected

    def test_its_items_are_held_beside_the_feed_and_the_summary_says_so(self, hosts, result):
        assert [row["provenance"]["source"] for row in result.held] == [hosts.bad.address] * 3
        assert "out.held.jsonl" in result.stderr


def test_a_run_that_gets_no_page_is_blocked_and_leaves_the_last_feed_alone(serve, mannerly):
    hosts = serve.hosts(
        forbidden={"/robots.txt": plain("User-agent: *\nDisallow: /\n")},
        unreachable={"/robots.txt": error(503)},
        walled={"/": CHALLENGE},
    )
    (mannerly.folder / "out.jsonl").write_text('{"from": "last night"}\n')
    result = mannerly.crawl("site", urls=[*hosts.urls, serve.refusing()], RETRY_TIMES=1)
    assert (result.code, result.run["status"]) == (5, "blocked")
    assert result.pages == {"disallowed": 1, "failed": 2, "challenge": 1}
    assert "robots.txt" in result.stderr
    assert (result.rows, result.items) == ([{"from": "last night"}], [])


@pytest.mark.slow
def test_a_host_that_asks_for_too_long_a_wait_interrupts_the_run(serve, mannerly):
    hosts = serve.hosts(
        busy=chain("Busy", ["/p1"]) | {"/p1": error(429, {"Retry-After": "7200"})},
        sleepy=hub("Sleepy") | {"/robots.txt": plain("User-agent: *\nCrawl-delay: 7200\n")},
        ready=hub("Ready", ["/p1"]),
    )
    result = mannerly.crawl("site", urls=hosts.urls)
    assert (result.code, result.run["status"]) == (4, "interrupted")
    assert "again" in result.stderr
    assert len(hosts.busy.hits("/p1")) == 1
    assert result.pages["pending"] >= 1
    assert {row["provenance"]["source"] for row in result.rows} == {hosts.ready.address}
    assert f"{hosts.busy.url}/" in [row["url"] for row in result.held]


@pytest.mark.slow
def test_a_signal_interrupts_a_run_and_the_same_command_finishes_it(serve, mannerly):
    server = serve(slowly(chain("Long", numbered(30)), 0.05))
    crawl = mannerly.start("site", url=server.url)
    wait_until(lambda: "/p3" in server.paths or not crawl.running)
    crawl.signal(signal.SIGINT)
    stopped = crawl.wait()
    assert (stopped.code, stopped.run["status"]) == (4, "interrupted")
    assert (stopped.rows, stopped.items) == ([], [])
    assert stopped.held
    assert "Traceback" not in stopped.output

    finished = mannerly.crawl("site", url=server.url)
    assert (finished.code, finished.run_id) == (0, stopped.run_id)
    assert len({row["url"] for row in finished.rows}) == len(finished.rows) == 31
    assert len(server.hits("/")) == 1


def test_a_run_ended_by_a_limit_is_partial_and_published(serve, mannerly):
    server = serve(slowly(chain("Limited", numbered(60)), 0.02))
    result = mannerly.crawl("site", url=server.url, CLOSESPIDER_ITEMCOUNT=5)
    assert (result.code, result.run["status"]) == (0, "partial")
    assert 5 <= len(result.rows) <= len(page_hits(server)) < 60
    assert len(result.items) == len(result.rows)


@pytest.mark.slow
def test_csv_has_a_flat_column_for_every_field_of_every_item(serve, mannerly):
    server = serve(hub("Table"))
    mannerly.spider(f"""
        import scrapy

        class Table(scrapy.Spider):
            name = "table"
            start_urls = ["{server.url}/"]

            def parse(self, response):
                yield {{"name": "Kettle", "price": {{"amount": "12.50", "currency": "GBP"}}}}
                yield {{"name": 'Café "jug", large', "colour": "blue"}}
    """)
    rows = {row["name"]: row for row in mannerly.crawl("table", feed="out.csv").rows}
    kettle, jug = rows["Kettle"], rows['Café "jug", large']
    assert (kettle["price.amount"], kettle["colour"]) == ("12.50", "")
    assert (jug["price.amount"], jug["colour"]) == ("", "blue")
    assert jug["provenance.final_url"] == f"{server.url}/"


@pytest.mark.parametrize(
    ("spider", "mistake", "named"),
    [
        ("site", {"RETRY_BACKOFF_BASE": "soon"}, "RETRY_BACKOFF_BASE"),
        ("site", {"RETRY_BACKOF_BASE": 1}, "RETRY_BACKOFF_BASE"),
        ("site", {"url": "htp://a.example"}, "htp://a.example"),
        ("site", {"deny": "(unclosed"}, "deny"),
        ("site", {"urls": "absent.txt"}, "absent.txt"),
        ("stie", {}, "stie"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(serve, mannerly, spider, mistake, named):
    server = serve(hub("Unvisited"))
    start = {} if "urls" in mistake else {"url": server.url}
    result = mannerly.crawl(spider, **start | mistake)
    assert result.code == 2
    [line] = result.output.strip().splitlines()
    assert named in line
    assert server.log == []
