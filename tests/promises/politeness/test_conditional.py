"""A second night asks only whether a page has changed, and still gives its items and links."""

import hashlib
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from crawler.store.archive.lookup import INDEXED, Archive
from crawler.store.db.database import Database
from crawler.store.db.schema import exchanges, files
from crawler.store.files.data_folder import Folder
from crawler.store.values.queued import IndexedExchange
from tests.sites import Reply, error, page, redirect

MONDAY = "Mon, 02 Mar 2020 10:00:00 GMT"
SPIDER = """
    import scrapy

    class Titles(scrapy.Spider):
        name = "titles"
        start_urls = {urls!r}

        def parse(self, response):
            if response.url.endswith("/raises") and {night} == 1:
                raise RuntimeError("a bug that is mended by the second night")
            yield {{"title": response.css("h1::text").get(), "code": {night}}}
            yield from response.follow_all(css="a")
            if response.url.endswith("/form"):
                yield response.follow("/search", method="POST", body="q=boats")
"""


def tagged(html):
    """Answers 304 to the ETag that it gave."""
    headers = {"ETag": f'"{hashlib.sha256(html.encode()).hexdigest()[:12]}"'}
    return lambda hit: Reply(
        html, 304 if hit.headers["If-None-Match"] == headers["ETag"] else 200, headers
    )


def dated(html):
    return lambda hit: Reply(
        html, 304 if hit.headers["If-Modified-Since"] == MONDAY else 200, {"Last-Modified": MONDAY}
    )


def is_conditional(hit):
    return "If-None-Match" in hit.headers or "If-Modified-Since" in hit.headers


@pytest.fixture(scope="module")
def nights(serve, new_mannerly):
    steady = {
        "/dated": dated(page("Dated", links=["/deep"])),
        "/bare": page("Bare"),
        "/edited": tagged(page("Before")),
        "/moved": tagged(page("Moving")),
        "/form": tagged(page("Form")),
    }
    steady |= {
        "/": tagged(page("Steady", links=steady)),
        "/deep": tagged(page("Deep")),
        "/search": tagged(page("Found")),
        "/landed": tagged(page("Landed")),
    }
    mended = {
        "/raises": tagged(page("Raises")),
        "/missing": error(404, {"ETag": '"missing"', "Last-Modified": MONDAY}),
        "/cut": b'HTTP/1.1 200 OK\r\nETag: "cut"\r\nContent-Length: 9000\r\n\r\n<html><h1>Cu',
    }
    shaky = {"/dropped": tagged(page("Dropped")), "/busy": tagged(page("Busy"))}
    shaky["/"] = page("Shaky", links=shaky)
    mended["/"] = page("Mended", links=mended)
    hosts = serve.hosts(
        steady=steady,
        mended=mended,
        shaky=shaky,
        erased={"/": tagged(page("Erased"))},
        damaged={"/": tagged(page("Damaged"))},
    )
    mannerly = new_mannerly()

    def night(number):
        for server in hosts:
            server.log.clear()
        mannerly.spider(SPIDER.format(urls=hosts.urls, night=number))
        return mannerly.crawl("titles", RETRY_TIMES=1, env={"PYTHONDONTWRITEBYTECODE": "1"})

    first = night(1)
    first_log = [hit for server in hosts for hit in server.log]
    steady |= {"/edited": tagged(page("After")), "/moved": redirect("/landed")}
    mended |= {"/missing": tagged(page("Back")), "/cut": tagged(page("Whole"))}
    # The first answer of each list was the first night's.
    for path, download_error in {"/dropped": b"HTTP/1.1 20", "/busy": error(500)}.items():
        shaky[path] = [shaky[path], download_error, shaky[path]]
    shutil.rmtree(mannerly.data / "warc" / f"source={hosts.erased.address}")
    spoilt = list(mannerly.data.glob(f"warc/source={hosts.damaged.address}/*/*.warc.gz"))
    for file in spoilt:
        file.write_bytes(bytes(file.stat().st_size))
    second = night(2)
    for file in spoilt:
        file.unlink()
    logs = {name: list(server.log) for name, server in vars(hosts).items()}
    third = night(3)
    return SimpleNamespace(
        hosts=hosts, first=first, second=second, third=third, first_log=first_log, logs=logs
    )


def asked(nights, host, path):
    """The second night's requests for one page."""
    return [hit for hit in nights.logs[host] if hit.path == path]


def test_the_first_night_sends_no_validators(nights):
    assert len(nights.first_log) > 10
    assert not any(map(is_conditional, nights.first_log))


@pytest.mark.parametrize("path", ["/", "/dated"])
def test_an_etag_or_a_date_is_sent_back_and_saves_the_body(nights, path):
    assert [(hit.status, hit.sent) for hit in asked(nights, "steady", path)] == [(304, 0)]


def test_a_304_is_counted_as_unchanged(nights):
    not_modified = [hit for log in nights.logs.values() for hit in log if hit.status == 304]
    assert nights.second.code == 0
    # The one left over is for the damaged body, which was then downloaded.
    assert nights.second.pages["unchanged"] == len(not_modified) - 1 == 6


def test_the_archived_body_goes_through_todays_spider_and_its_links_are_followed(nights):
    rows = nights.second.rows_from(nights.hosts.steady)
    assert [(rows[path]["title"], rows[path]["code"]) for path in ("/", "/dated", "/deep")] == [
        ("Steady", 2),
        ("Dated", 2),
        ("Deep", 2),
    ]


@pytest.mark.parametrize("night", ["second", "third"])
def test_a_304_keeps_the_receipt_of_the_body_and_updates_checked_at(nights, night):
    old, new = (
        result.rows_from(nights.hosts.steady)["/dated"]["provenance"]
        for result in (nights.first, getattr(nights, night))
    )
    kept = ("fetched_at", "status", "content_type", "content_hash", "warc_record")
    assert [new[key] for key in kept] == [old[key] for key in kept]
    assert new["checked_at"] > old["checked_at"]
    assert new["run"] != old["run"]


def test_each_304_is_a_revisit_record_that_refers_to_the_body(nights):
    url = f"{nights.hosts.steady.url}/dated"
    (body,) = nights.third.responses(url)
    revisits = [r for r in nights.third.warc if r.type == "revisit" and r.url == url]
    assert [r.warc_headers["WARC-Refers-To"] for r in revisits] == [body.id] * 2
    assert all(r.warc_headers["Mannerly-Head"].startswith("HTTP/1.1 304") for r in revisits)
    assert revisits[0].warc_headers["WARC-Profile"].endswith("server-not-modified")
    assert nights.third.warcio_check().returncode == 0


def test_a_changed_page_is_downloaded_and_its_new_etag_is_used_the_night_after(nights):
    steady = nights.hosts.steady
    assert [hit.status for hit in asked(nights, "steady", "/edited")] == [200]
    assert [hit.status for hit in steady.hits("/edited")] == [304]
    assert nights.third.rows_from(steady)["/edited"]["title"] == "After"


@pytest.mark.parametrize("path", ["/bare", "/search", "/landed"])
def test_no_validator_goes_with_an_unmarked_page_a_post_or_a_redirect(nights, path):
    assert [is_conditional(hit) for hit in asked(nights, "steady", path)] == [False]


@pytest.mark.parametrize("path", ["/raises", "/missing", "/cut"])
def test_no_validator_comes_from_a_body_that_was_not_good(nights, path):
    assert [is_conditional(hit) for hit in asked(nights, "mended", path)] == [False]
    assert path in nights.second.rows_from(nights.hosts.mended)


def test_no_validator_comes_from_a_body_that_is_no_longer_archived(nights):
    assert [is_conditional(hit) for hit in asked(nights, "erased", "/")] == [False]
    assert nights.second.rows_from(nights.hosts.erased)["/"]["title"] == "Erased"


def test_a_body_is_found_though_it_has_moved_since_its_page_was_queued(nights):
    folder = Folder(nights.third.data)
    with closing(Database(folder.state)) as database:
        archive = Archive(database, folder)
        with database.read() as db:
            bodies = select(*INDEXED).where(
                exchanges.c.file == files.c.id, exchanges.c.status == 200
            )
            steady = bodies.where(exchanges.c.source == nights.hosts.steady.address).limit(2)
            one, other = map(IndexedExchange._make, db.execute(steady))
        for stale in (one._replace(path="warc/gone.warc.gz"), other._replace(record=one.record)):
            assert archive.read(one.record, stale) == archive.read(one.record)


def test_a_page_whose_archived_body_is_damaged_is_downloaded_again(nights):
    assert asked(nights, "damaged", "/")[-1].status == 200
    assert nights.second.rows_from(nights.hosts.damaged)["/"]["title"] == "Damaged"


@pytest.mark.parametrize("path", ["/dropped", "/busy"])
def test_a_304_that_answers_a_retry_still_gives_the_item(nights, path):
    assert [hit.status == 304 for hit in asked(nights, "shaky", path)] == [False, True]
    assert path in nights.second.rows_from(nights.hosts.shaky)
