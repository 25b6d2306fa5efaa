"""robots.txt is read first and obeyed, by RFC 9309."""

import sqlite3
from contextlib import closing

import pytest

from tests.sites import TOLERANCE, Reply, error, gaps, hub, page, page_hits, plain, redirect

RETRY_TIMES = 2
CRAWL_DELAY = 0.4
RULES = "User-agent: *\nDisallow: /closed\n"
CHALLENGE = (
    "<html><head><title>Just a moment...</title></head><body>"
    "<noscript>Enable JavaScript and cookies to continue</noscript>"
    "<script>window._cf_chl_opt = {};</script></body></html>"
)


def comments(kib):
    return ("#" * 63 + "\n") * 16 * kib


# Each of these closes /closed and nothing else.
OBEYED = {
    "plain": plain(RULES),
    "byte_order_mark": plain(f"\ufeff{RULES}"),
    "served_as_html": RULES,
    "own_group": plain("User-agent: *\nDisallow: /\n\nUser-agent: mANNERLY\nDisallow: /closed\n"),
    "part_of_our_name": plain(f"User-agent: Manner\nDisallow: /\n\n{RULES}"),
    "longer_than_our_name": plain(f"User-agent: MannerlyBot\nDisallow: /\n\n{RULES}"),
    "longest_match": plain("User-agent: *\nDisallow: /\nAllow: /$\nAllow: /op*n\n"),
    "just_inside_500_kib": plain(f"User-agent: *\n{comments(495)}Disallow: /closed\n"),
    "rules_past_500_kib": plain(f"{RULES}{comments(600)}Disallow: /open\n"),
    "recovers": [error(503), plain(RULES)],
}
NO_RULES = {
    "404_with_rules_in_it": plain("User-agent: *\nDisallow: /\n", 404),
    "401": error(401),
    "403": error(403),
    "ordinary_page": page("Not a robots file"),
}
UNREACHABLE = {
    "429": error(429),
    "500": error(500),
    "503": error(503),
    "dropped_connection": b"",
    "challenge": CHALLENGE,
    "challenge_as_403": Reply(CHALLENGE, 403, {"cf-mitigated": "challenge"}),
}


def guarded(name, robots):
    return hub(name, ["/open", "/closed"]) | {"/robots.txt": robots}


def asked(server):
    return {hit.path for hit in page_hits(server)}


@pytest.fixture(scope="module")
def hosts(serve):
    hops = {f"/hop{n}": redirect(f"/hop{n + 1}") for n in range(1, 30)}
    return serve.hosts(
        **{
            name: guarded(name, robots)
            for name, robots in (OBEYED | NO_RULES | UNREACHABLE).items()
        },
        five_hops=guarded("Five hops", redirect("/hop1")) | hops | {"/hop5": plain(RULES)},
        many_hops=guarded("Many hops", redirect("/hop1")) | hops,
        slow=guarded("Slow", plain(RULES, delay=0.5)),
        detour=guarded("Detour", plain(RULES))
        | {"/open": redirect("/step"), "/step": redirect("/closed/inner")},
        delayed=guarded("Delayed", plain(f"User-agent: *\nCrawl-delay: {CRAWL_DELAY}\n")),
    )


@pytest.fixture(scope="module")
def other_port(serve, hosts):
    return serve(guarded("Port", plain("User-agent: *\nDisallow: /open\n")), hosts.plain.address)


@pytest.fixture(scope="module")
def signpost(serve, hosts):
    return serve({"/": redirect(f"{hosts.slow.url}/closed/from-afar")})


@pytest.fixture(scope="module")
def result(hosts, other_port, signpost, new_mannerly):
    racing = [f"{hosts.slow.url}/open", f"{hosts.slow.url}/closed"]
    urls = [*hosts.urls, *racing, other_port.url, signpost.url]
    return new_mannerly().crawl(
        "site", urls=urls, RETRY_TIMES=RETRY_TIMES, CONCURRENT_REQUESTS_PER_DOMAIN=4
    )


@pytest.mark.parametrize("name", [*OBEYED, "five_hops", "slow"])
def test_what_the_rules_close_is_never_asked_for_and_the_rest_is(hosts, result, name):
    assert "/closed" not in hosts[name].paths
    assert {"/", "/open"} <= asked(hosts[name])


@pytest.mark.parametrize("name", NO_RULES)
def test_a_site_with_no_robots_txt_is_open(hosts, result, name):
    assert asked(hosts[name]) == {"/", "/open", "/closed"}
    assert len(hosts[name].hits("/robots.txt")) == 1


@pytest.mark.parametrize("name", UNREACHABLE)
def test_an_unreachable_robots_txt_is_retried_and_the_site_stays_closed(hosts, result, name):
    assert hosts[name].paths == ["/robots.txt"] * (1 + RETRY_TIMES)


def test_a_url_behind_an_unreachable_robots_txt_has_failed(result):
    assert result.pages["failed"] >= len(UNREACHABLE)
    assert "pending" not in result.pages


def test_a_site_stays_closed_until_its_robots_txt_recovers(hosts, result):
    assert hosts.recovers.paths[:2] == ["/robots.txt", "/robots.txt"]


def test_no_more_than_five_redirects_are_followed(hosts, result):
    assert "/hop5" in hosts.many_hops.paths
    assert "/hop6" not in hosts.many_hops.paths


def test_no_request_races_robots_txt(hosts, result):
    robots, *others = hosts.slow.log
    assert robots.path == "/robots.txt"
    assert "/robots.txt" not in [hit.path for hit in others]
    assert min(hit.arrived for hit in others) >= robots.finished


def test_each_port_of_a_host_has_its_own_rules(other_port, result):
    assert asked(other_port) == {"/", "/closed"}


def test_each_hop_of_a_redirect_is_checked(hosts, result):
    assert asked(hosts.detour) == {"/", "/open", "/step"}


def test_a_hop_to_another_host_is_checked_against_that_hosts_rules(hosts, signpost, result):
    assert "/" in signpost.paths
    assert "/closed/from-afar" not in hosts.slow.paths


def test_crawl_delay_spaces_every_request_even_when_several_may_run_at_once(hosts, result):
    assert len(asked(hosts.delayed)) == 3
    assert min(gaps(hosts.delayed.log)) >= CRAWL_DELAY - TOLERANCE


def test_a_row_names_the_verdict_and_the_deciding_line(hosts, result):
    ruled = result.rows_from(hosts.longest_match)["/open"]["provenance"]
    assert (ruled["robots_verdict"], ruled["robots_rule"]) == ("allowed", "Allow: /op*n")
    unruled = result.rows_from(hosts["404_with_rules_in_it"])["/open"]["provenance"]
    assert (unruled["robots_verdict"], unruled["robots_rule"]) == ("no_rules", None)


@pytest.mark.slow
def test_robots_txt_is_remembered_between_runs_for_a_day_and_no_longer(serve, mannerly):
    def age(hours):
        with closing(sqlite3.connect(mannerly.data / "state.sqlite")) as state, state:
            state.execute("UPDATE robots SET fetched_at = fetched_at - ?", [hours * 3600])

    server = serve(guarded("Daily", [plain(RULES), plain("User-agent: *\nDisallow: /open\n")]))
    assert mannerly.crawl("site", url=server.url).pages == {"ok": 2, "disallowed": 1}

    age(23)
    server.log.clear()
    mannerly.crawl("site", url=server.url)
    assert "/robots.txt" not in server.paths
    assert asked(server) == {"/", "/open"}

    age(2)
    server.log.clear()
    mannerly.crawl("site", url=server.url)
    assert server.paths[0] == "/robots.txt"
    assert asked(server) == {"/", "/closed"}


def test_turning_robots_off_shows_in_every_row(serve, mannerly):
    server = serve(guarded("Ignored", plain(RULES)))
    result = mannerly.crawl("site", url=server.url, ROBOTSTXT_OBEY=False)
    assert "/closed" in server.paths
    assert [row["provenance"]["robots_verdict"] for row in result.rows] == ["ignored"] * 3
