"""An API is paged to its end or fails loudly, and its key is written down nowhere."""

import gzip
import json
import re
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from tests.ordeal import KILLED
from tests.sites import Reply, error, page, page_hits, redirect

# Its ends are the same however it is escaped, so they are what is searched for.
KEY = "k3y0pening/+=&cl0s1ngk3y"
TRACES = re.compile(rb"k3y0pening|cl0s1ngk3y")
ALL = ["0", "1", "2", "3", "4"]

SPIDER = """
    import os
    from crawler import *

    class Row(Record):
        id: Key[str] = json_path("id")
        price: Money = json_path("price", currency="EUR")
        note: str | None = json_path("note")

    class Api(ApiSpider):
        name = "api"
        start_urls = {urls}
        records = "items"
        record = Row
        {declared}

        def parse_row(self, response, row):
            if row["id"] == os.environ.get("DIE_AT"):
                os.kill(os.getpid(), 9)
            if "trap" in row:
                raise KeyError(row["trap"])
            yield self.read(response, row)
"""


def spider(urls, *declared):
    return SPIDER.format(urls=urls, declared="\n        ".join(declared))


def answer(start, size=2, headers=None, row=None, **more):
    rows = [{"id": each, "price": "PRICE", **(row or {})} for each in ALL[start : start + size]]
    text = json.dumps({"items": rows, **more}).replace('"PRICE"', "12345678901234567.10")
    return Reply(text, headers={"Content-Type": "application/json", **(headers or {})})


def api(respond):
    """`respond` gets the parameters, from the query or the body."""

    def site(hit):
        if hit.path == "/robots.txt":
            return error(404)
        given = dict(parse_qsl(urlsplit(hit.path).query)) | json.loads(hit.body or "{}")
        return respond(given)

    return site


def by_page(respond):
    return api(lambda given: respond(2 * (int(given["page"]) - 1)))


def ids(rows, server):
    return sorted(row["id"] for row in rows if row["provenance"]["source"] == server.address)


def failure(result, server):
    gates = [gate for gate in result.run["gates"] if gate["source"] == server.address]
    return " ".join(gate["message"] for gate in gates if not gate["passed"])


def files_with_the_key(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    read = {
        f: gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files
    }
    return {file.name: found[0] for file, data in read.items() if (found := around(data))}


def around(data):
    return [data[max(0, m.start() - 80) : m.end() + 40] for m in TRACES.finditer(data)]


@pytest.fixture(scope="module")
def numbered(serve, new_mannerly):
    hosts = serve.hosts(
        whole=by_page(lambda at: answer(at, total=5)),
        short=by_page(lambda at: answer(at, total=9)),
        stuck=by_page(lambda at: answer(0, total=5)),
        html=by_page(lambda at: Reply(page("Log in")) if at else answer(at, total=5)),
        broken=by_page(lambda at: error(500) if at else answer(at, total=5)),
        renamed=by_page(lambda at: answer(at, count=5)),
        raising=by_page(lambda at: answer(at, row={"trap": 1} if at == 2 else {}, total=5)),
    )
    mannerly = new_mannerly()
    mannerly.spider(spider(hosts.urls, "paging = by_number()", "total = 'total'"))
    return hosts, mannerly.crawl("api", RETRY_TIMES=1)


def test_numbered_pages_are_read_up_to_the_total(numbered):
    hosts, result = numbered
    assert ids(result.rows, hosts.whole) == ALL
    assert [hit.path for hit in page_hits(hosts.whole)] == ["/?page=1", "/?page=2", "/?page=3"]


def test_a_json_number_keeps_every_digit(numbered):
    assert {row["price"]["amount"] for row in numbered[1].rows} == {"12345678901234567.10"}


@pytest.mark.parametrize(
    ("host", "words"),
    [
        ("short", "5 of a stated total of 9"),
        ("stuck", "a page came a second time"),
        ("html", "paging stopped"),
        ("broken", "HTTP 500"),
        ("renamed", "has a total at 'total'"),
    ],
)
def test_an_api_that_is_not_read_to_its_end_publishes_nothing(numbered, host, words):
    hosts, result = numbered
    assert result.code == 3
    assert words in failure(result, hosts[host])
    assert not ids(result.rows, hosts[host])
    assert ids(result.held, hosts[host])


def test_a_row_that_raises_does_not_end_the_paging(numbered):
    hosts, result = numbered
    assert "4" in ids(result.rows + result.held, hosts.raising)


@pytest.mark.slow
def test_offsets_go_in_a_post_body_and_follow_what_came(serve, mannerly):
    hosts = serve.hosts(
        whole=api(lambda given: answer(given["offset"])),
        stuck=api(lambda given: answer(min(given["offset"], 3))),
    )
    mannerly.spider(spider(hosts.urls, "paging = by_offset()", "body = {'limit': 50}"))
    result = mannerly.crawl("api")
    assert result.code == 0
    assert ids(result.rows, hosts.whole) == ids(result.rows, hosts.stuck) == ALL
    assert [(hit.method, json.loads(hit.body)) for hit in page_hits(hosts.whole)] == [
        ("POST", {"limit": 50, "offset": offset}) for offset in (0, 2, 4, 5)
    ]


@pytest.mark.slow
def test_cursors_pass_an_empty_page_but_do_not_go_on_for_ever(serve, mannerly):
    steps = {None: answer(0, next="a b"), "a b": answer(9, next="c"), "c": answer(2, 3, next=None)}
    hosts = serve.hosts(
        whole=api(lambda given: steps[given.get("after")]),
        circle=api(
            lambda given: answer(
                2 if given.get("after") == "x" else 0, next="xy"[given.get("after") == "x"]
            )
        ),
        endless=api(lambda given: answer(9, next=int(given.get("after", 0)) + 1)),
    )
    mannerly.spider(spider(hosts.urls, "paging = by_cursor('after', 'next')"))
    result = mannerly.crawl("api")
    assert ids(result.rows, hosts.whole) == ALL
    assert ids(result.rows, hosts.circle) == ALL[:4]
    assert "100 pages in a row were empty" in failure(result, hosts.endless)


KEYED = (
    "paging = by_link()",
    "params = {'k': secret('SHOP_KEY'), 'api_key': secret('SHOP_KEY')}",
    "headers = {'Authorization': f\"Bearer {secret('SHOP_KEY')}\"}",
)


def echoing(given):
    if given.get("k") != KEY or given.get("api_key") != KEY:
        return error(401)
    at, encoded = int(given.get("at", 0)), quote(KEY, safe="")
    headers = {"X-Echo": KEY, "Set-Cookie": f"seen={KEY}", "Content-Encoding": "gzip"}
    if at < 4:
        headers["Link"] = f'</?at={at + 2}&k={encoded}&api_key={encoded}>; rel="next"'
    note = f"{KEY} {encoded.lower()} {quote(encoded)}"
    reply = answer(at, headers=headers, row={"note": note})
    return Reply(gzip.compress(reply.body.replace("+", "\\u002B").encode()), 200, reply.headers)


@pytest.fixture(scope="module")
def keyed(serve, new_mannerly):
    other = serve(api(lambda given: answer(0)), "127.0.0.20")
    hosts = serve.hosts(
        echo=api(echoing),
        refusing=api(lambda given: f"HTTP/1.1 400 Bad {KEY}\r\n\r\nbad key {KEY}".encode()),
        garbled=api(lambda given: f"{KEY} is no key of ours\r\n\r\n".encode()),
        mangled=api(lambda given: f"HTTP/1.1 200 OK\r\nContent-Length: {KEY}\r\n\r\n".encode()),
        cut=api(lambda given: f"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n{KEY}".encode()),
        moved=api(lambda given: redirect(f"{other.url}/?k={quote(KEY, safe='')}")),
    )
    mannerly = new_mannerly()
    mannerly.spider(spider(hosts.urls, *KEYED))
    result = mannerly.crawl(
        "api",
        env={"SHOP_KEY": KEY},
        LOG_LEVEL="DEBUG",
        RETRY_TIMES=1,
        ALLOWED_NETWORKS="127.0.0.20/32",
    )
    return SimpleNamespace(hosts=hosts, other=other, mannerly=mannerly, result=result)


def test_the_key_reaches_the_server_on_every_page_of_a_link_header(keyed):
    hits = page_hits(keyed.hosts.echo)
    assert ids(keyed.result.rows, keyed.hosts.echo) == ALL
    assert [hit.headers["Authorization"] for hit in hits] == [f"Bearer {KEY}"] * 3
    assert hits[-1].headers["Cookie"] == f"seen={KEY}"


def test_an_echoed_key_is_in_no_log_and_no_file(keyed):
    assert keyed.result.warc
    assert files_with_the_key(keyed.mannerly.folder) == {}


def test_a_redirect_does_not_take_the_key_to_another_host(keyed):
    assert not TRACES.search(str([(h.path, h.headers.items()) for h in keyed.other.log]).encode())
    assert page_hits(keyed.other)
    assert "127.0.0.20 gets no key" in keyed.result.stderr


@pytest.mark.slow
def test_reparse_fixture_check_and_verify_need_no_key(keyed):
    mannerly, echo = keyed.mannerly, keyed.hosts.echo
    asked = len(echo.log)
    url = keyed.result.rows_from(echo).popitem()[1]["provenance"]["final_url"]
    assert "gives 1 item " in mannerly.run("fixture", "api", url).stdout
    assert mannerly.run("check").code == 0
    assert mannerly.run("verify").code == 0
    mannerly.run("reparse", "api", "-O", "again.json")
    assert ids(json.loads((mannerly.folder / "again.json").read_bytes()), echo) == ALL
    assert len(echo.log) == asked
    assert files_with_the_key(mannerly.folder) == {}


@pytest.mark.slow
def test_a_missing_key_is_exit_2_before_any_request(serve, mannerly):
    site = serve({})
    mannerly.spider(spider([site.url], *KEYED))
    result = mannerly.crawl("api")
    assert (result.code, site.log) == (2, [])
    assert "SHOP_KEY" in result.stderr


@pytest.mark.slow
def test_a_killed_run_pages_on_with_its_key_and_its_count(serve, mannerly):
    site = serve(api(echoing))
    mannerly.spider(spider([f"{site.url}/"], *KEYED, "total = '`5`'"))
    killed = mannerly.crawl("api", env={"SHOP_KEY": KEY, "DIE_AT": "4"}, DOWNLOAD_DELAY=1.5)
    assert killed.code == KILLED
    assert files_with_the_key(mannerly.folder) == {}
    result = mannerly.crawl("api", env={"SHOP_KEY": KEY})
    assert result.code == 0
    assert ids(result.rows, site) == ALL
    assert sum("at=" not in hit.path for hit in page_hits(site)) == 1
