"""A bad response costs one page, which gets its outcome and reason, and never the run."""

import gzip
import sqlite3
import time
from contextlib import closing
from functools import cache
from itertools import chain, repeat

import pytest

from tests.sites import Reply, hub, numbered, page, prose, redirect

MIB = 2**20
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
OPENING = page("Opening").encode()


def outcomes(result):
    """Each URL's outcome and reason."""
    with closing(sqlite3.connect(result.data / "state.sqlite")) as db:
        rows = db.execute("SELECT url, outcome, reason FROM pages").fetchall()
    return {url: (outcome, reason or "") for url, outcome, reason in rows}


def flood(head, mib=200):
    return lambda _: chain([head], repeat(b"a" * 2**16, mib * 16))


def drip(head, piece):
    def answer(_):
        yield head
        for _ in range(600):
            yield piece
            time.sleep(0.1)

    return answer


def zipped(body):
    return Reply(body, headers={"Content-Encoding": "gzip"})


@cache
def bomb():
    """A gibibyte in a megabyte."""
    return gzip.compress(OPENING + b" " * (16 * MIB)) * 64


def with_head(lines, title, end=b"\r\n"):
    return end.join([b"HTTP/1.1 200 OK", *lines, b"", page(title).encode()])


# The answer, its outcome, and words from its reason.
BAD = {
    "declared too large": (
        flood(HEAD + b"Content-Length: %d\r\n\r\n" % (200 * MIB)),
        "skipped",
        "size",
    ),
    "endless": (flood(HEAD + b"\r\n"), "skipped", "size"),
    "compression bomb": (lambda _: zipped(bomb()), "skipped", "size"),
    "html over 15 MiB": (
        lambda _: zipped(gzip.compress(OPENING + b" " * (16 * MIB))),
        "skipped",
        "size",
    ),
    "a million tags": (page("Tags", extra="<b>" * 1_000_000), "skipped", "tags"),
    "unwanted type": (
        flood(b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n", 60),
        "skipped",
        "type",
    ),
    "dripping": (drip(HEAD + b"\r\n", b"a"), "failed", "of the body came"),
    "slow and endless": (drip(HEAD + b"\r\n", b"a" * 4000), "failed", "not complete"),
    "dripping head": (drip(HEAD + b"X-Slow: ", b"a"), "failed", "no answer"),
    "cut": (HEAD + b"Content-Length: 9000\r\n\r\n" + OPENING, "failed", "of 9,000 bytes"),
    "cut chunks": (CHUNKED + b"fff\r\n" + OPENING, "failed", "cut"),
    "cut gzip": (zipped(gzip.compress(OPENING)[:200]), "failed", "compressed"),
    "redirect loop": (redirect("/bad"), "failed", "loop"),
    "redirect to nowhere": (redirect("http://[broken/"), "failed", "redirect"),
    "endless head": (flood(HEAD + b"X-Long: ", 8), "failed", "head"),
    "not http": (b"220 village mail ready\r\n" * 40, "failed", "not HTTP"),
}
# A browser shows all of these.
ODD = {
    "nested divs": lambda title: page(title, extra="<div>" * 100_000),
    "nested bold": lambda title: page(title, extra="<b>" * 100_000),
    "long header": lambda title: with_head([b"X-Policy: " + b"a" * 100_000], title),
    "many headers": lambda title: with_head([b"X-%d: a" % n for n in range(2000)], title),
    "no colon": lambda title: with_head([b"no colon here", b"Content-Type: text/html"], title),
    "odd name": lambda title: with_head([b"X Odd\xe9 : \xff\x00", b": empty"], title),
    "folded": lambda title: with_head([b"Content-Type: text/html;", b"\tcharset=utf-8"], title),
    "bare newlines": lambda title: with_head([b"Content-Type: text/html"], title, b"\n"),
    "wordy length": lambda title: with_head([b"Content-Length: plenty"], title),
    "odd cookie": lambda title: with_head([b"Set-Cookie: \xff=\xfe; Expires=x; Max-Age=y"], title),
    "early hints": lambda title: b"HTTP/1.1 103 Early Hints\r\n\r\n" + with_head([], title),
    "unknown coding": lambda title: with_head([b"Content-Encoding: utf-8"], title),
}
BROKEN_LINKS = ["http://[", "http://", "//", "http://127.0.0.1:port/", "http://127.0.0.1:99999/"]
BROKEN_LINKS += ["javascript:go(", "mailto:", "http://a b.localhost/", "/%", "/" + "long" * 5000]


def around(name, answer):
    return hub(name, ["/before", "/bad", "/after"]) | {"/bad": answer}


def entities(declarations, use):
    def answer(hit):
        origin = f"http://{hit.headers['Host']}"
        entries = f"<url><loc>{origin}/listed</loc></url><url><loc>{origin}/{use}</loc></url>"
        body = f"<!DOCTYPE urlset [{declarations.format(origin)}]><urlset>{entries}</urlset>"
        return Reply(body, headers={"Content-Type": "application/xml"})

    return {"/": page(f"Entities {use}"), "/listed": page(f"Listed {use}"), "/sitemap.xml": answer}


@pytest.fixture(scope="module")
def hosts(serve, tmp_path_factory):
    secret = tmp_path_factory.mktemp("local") / "secret.txt"
    secret.write_text("hidden-words")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    outside = f'<!ENTITY file SYSTEM "{secret.as_uri()}"><!ENTITY web SYSTEM "{{}}/entity">'
    return serve.hosts(
        **{name: around(name, answer) for name, (answer, *_) in BAD.items()},
        **{name: around(name, answer(f"Odd {name}")) for name, answer in ODD.items()},
        links={"/": page("Links", links=[*BROKEN_LINKS, "/after"]), "/after": page("After links")},
        onward=around("onward", redirect("/p1"))
        | {path: redirect(f"/p{n + 2}") for n, path in enumerate(numbered(100))},
        laughs=entities(f'<!ENTITY e0 "ha">{laughs}', "&e9;"),
        outside=entities(outside, "&file;&web;"),
    )


@pytest.fixture(scope="module")
def result(hosts, new_mannerly):
    return new_mannerly().crawl(
        "site", urls=hosts.urls, DRIP_WINDOW=2, DOWNLOAD_TIMEOUT=6, RETRY_TIMES=0
    )


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_response_gets_its_outcome_and_reason_and_costs_one_page(hosts, result, kind):
    outcome, reason = outcomes(result)[f"{hosts[kind].url}/bad"]
    assert outcome == BAD[kind][1]
    assert BAD[kind][2] in reason
    assert set(result.rows_from(hosts[kind])) == {"/", "/before", "/after"}


@pytest.mark.parametrize("kind", ODD)
def test_a_page_with_odd_headers_is_kept_where_a_browser_would_show_it(hosts, result, kind):
    rows = result.rows_from(hosts[kind])
    assert set(rows) == {"/", "/before", "/bad", "/after"}
    assert rows["/bad"]["title"] == f"Odd {kind}"


def test_the_run_passes_under_600_mb_with_a_clean_archive(result):
    assert (result.code, result.held) == (0, [])
    assert "pending" not in result.pages
    assert "Traceback" not in result.output
    assert result.peak_mb < 600
    assert result.warcio_check().returncode == 0


@pytest.mark.parametrize("kind", ["declared too large", "unwanted type"])
def test_a_file_that_is_too_large_or_unwanted_is_abandoned_at_its_headers(hosts, result, kind):
    (hit,) = hosts[kind].hits("/bad")
    # The sockets' buffers take a few megabytes that nobody reads.
    assert hit.sent < 20 * MIB


def test_an_endless_body_is_abandoned_at_the_limit(hosts, result):
    (hit,) = hosts.endless.hits("/bad")
    assert hit.sent < 100 * MIB


def test_html_over_the_limit_is_still_archived(hosts, result):
    (record,) = result.responses(f"{hosts['html over 15 MiB'].url}/bad")
    assert len(gzip.decompress(record.payload)) > 15 * MIB


def test_redirects_that_never_end_are_given_up(hosts, result):
    mine = [end for url, end in outcomes(result).items() if url.startswith(f"{hosts.onward.url}/")]
    assert ("failed", "too many redirects") in mine
    assert len(hosts.onward.log) < 30


def test_broken_links_cost_neither_their_page_nor_the_links_after_them(hosts, result):
    assert set(result.rows_from(hosts.links)) == {"/", "/after"}


def test_xml_entities_are_neither_expanded_nor_fetched(hosts, result):
    assert "/listed" in result.rows_from(hosts.laughs)
    assert "/listed" in result.rows_from(hosts.outside)
    assert not [path for path in hosts.laughs.paths if "haha" in path]
    assert not [path for path in hosts.outside.paths if "hidden" in path or path == "/entity"]


def test_a_callback_that_raises_or_panics_costs_its_own_page(serve, mannerly):
    paths = ["/raises", "/panics", "/recurses", "/after"]
    hosts = serve.hosts(**{path: hub(path, [path, "/good"]) for path in paths})
    mannerly.spider(f"""
        import scrapy

        class PanicException(BaseException):
            pass

        def descend():
            descend()

        class Fragile(scrapy.Spider):
            name = "fragile"
            start_urls = {hosts.urls!r}

            def parse(self, response):
                if response.url.endswith("/raises"):
                    raise KeyError("price")
                if response.url.endswith("/panics"):
                    raise PanicException("index out of bounds")
                if response.url.endswith("/recurses"):
                    descend()
                yield {{"title": response.css("h1::text").get()}}
                yield from response.follow_all(css="a")
    """)
    result = mannerly.crawl("fragile")
    assert (result.code, result.pages, len(result.rows)) == (0, {"ok": 9, "invalid": 3}, 9)
    for path, error in zip(paths, ["KeyError", "PanicException", "RecursionError"], strict=False):
        assert error in outcomes(result)[hosts[path].url + path][1]
        assert result.responses(hosts[path].url + path)


def filled(title, piece):
    """Just under the limit for HTML."""
    body = page(title, extra=piece * (int(14.5 * MIB) // len(piece)))
    return zipped(gzip.compress(body.encode(), 1))


HEAVY = {
    "bombs": (24, lambda name: zipped(bomb())),
    "endless bodies": (12, lambda name: flood(HEAD + b"\r\n")),
    "inflating to just under the limit": (12, lambda name: zipped(bomb()[: len(bomb()) // 64 * 3])),
    "long prose": (8, lambda name: filled(name, f"<p>{prose(name)}</p>\n")),
    "tables": (2, lambda name: filled(name, "<table><tr><td>12</td><td>ab</td></tr></table>")),
    "tiny tags": (2, lambda name: filled(name, "<p>a")),
}


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("kind", HEAVY)
def test_many_heavy_responses_at_once_stay_under_600_mb(serve, mannerly, kind):
    how_many, answer = HEAVY[kind]
    names = [f"{kind} {number}" for number in range(how_many)]
    hosts = serve.hosts(**{name: around(name, answer(name)) for name in names})
    result = mannerly.crawl("site", urls=hosts.urls, timeout=300)
    assert result.code == 0
    assert all({"/", "/before", "/after"} <= set(result.rows_from(server)) for server in hosts)
    assert result.peak_mb < 600


WITHOUT_A_COLLECTOR = """
    import gc, weakref
    from crawler.spiders.site import SiteSpider

    class Weighing(SiteSpider):
        name = "weighing"
        responses = weakref.WeakSet()

        def parse(self, response):
            gc.disable()
            self.responses.add(response)
            return super().parse(response)

        def closed(self, reason):
            print("responses alive:", len(self.responses))
"""


def test_a_finished_pages_body_is_freed_without_the_garbage_collector(serve, mannerly):
    mannerly.spider(WITHOUT_A_COLLECTOR)
    result = mannerly.crawl("weighing", url=serve(hub("Light", numbered(20))).url)
    assert result.pages == {"ok": 21}
    assert "responses alive: 0" in result.stdout
