"""`explain` says why a URL was or was not fetched, kept or scheduled, with the evidence."""

import gzip
import json
import time

import pytest
from sqlalchemy import update

from crawler.base.errors import UserError
from crawler.base.times import iso
from crawler.rules.throttling.host_delay import Pace
from crawler.store.db.schema import hosts, pages, runs
from crawler.store.values.entries import HostRecord
from tests.promises.provenance.test_history import altered, command, two_nights


@pytest.fixture
def nights(tmp_path_factory):
    return two_nights(tmp_path_factory.getbasetemp())


def newest_page(nights, url):
    return command(nights.data, "explain", url, "--json")["runs"][0]["pages"][-1]


def test_a_page_is_found_by_its_normalised_url_in_the_newest_runs(nights):
    found = command(nights.data, "explain", f"{nights.steady}/saw/?utm_source=x#top", "--json")
    assert found["outcome"] == "ok"
    assert [run["run"] for run in found["runs"]] == [nights.second.run_id, nights.first.run_id]
    assert [run["pages"][0]["items"][0]["in_dataset"] for run in found["runs"]] == [True, False]


def test_each_exchange_is_shown_with_its_place_in_the_archive(nights):
    page = newest_page(nights, f"{nights.steady}/saw")
    assert (page["attempts"], page["linked_from"]) == (2, f"{nights.steady}/")
    assert [(e["status"], e["retry_after"]) for e in page["exchanges"]] == [(429, 1), (200, None)]
    for exchange in page["exchanges"]:
        archived = gzip.decompress((nights.data / exchange["file"]).read_bytes())
        assert exchange["warc_record"].encode() in archived


@pytest.mark.parametrize(
    ("site", "path", "words"),
    [
        ("steady", "/", ["It is a start URL."]),
        ("steady", "/private", ["disallowed", "Disallow: /private", "Linked from"]),
        ("steady", "/moved", ["It redirects to {url}/pair"]),
        ("steady", "/doc-long-name", ["not exported, a copy of {url}/doc\n"]),
        ("steady", "/many", ["25 items in all: 25 published"]),
        ("steady", "/orphan", ["did not have it", "since replaced or removed"]),
        ("steady", "/private/x", ["No run has had this URL.", "disallows it (Disallow: /private)"]),
        ("steady", "/robots.txt", ["in the archive", "HTTP 200"]),
        ("shaky", "/down", ["We gave up on it", "2 attempts", "HTTP 500"]),
        ("shaky", "/held", ["held: gate success failed"]),
        ("shaky", "/bad", ['price="free": invalid: price']),
    ],
)
def test_the_text_gives_the_reason_in_plain_words(nights, site, path, words):
    url = getattr(nights, site)
    text = command(nights.data, "explain", url + path)
    assert [word for word in words if word.format(url=url) not in text] == []


def test_a_url_on_a_site_that_no_run_crawled_says_so(nights):
    found = command(nights.data, "explain", "http://127.0.0.99/", "--json")
    assert (found["outcome"], found["runs"], found["robots"]) == (None, [], None)
    assert found["notes"] == ["No run has crawled 127.0.0.99."]


def test_a_url_that_a_walk_left_out_says_what_kept_it_out(nights, tmp_path):
    data = altered(
        nights,
        tmp_path,
        update(runs).values(spider="site", arguments=json.dumps({"deny": "old"})),
        update(pages).where(pages.c.start).values(url=f"{nights.steady}/shop/"),
    )
    words = ("outside the job's directory", "deny=old")
    outside, inside = (
        command(data, "explain", nights.steady + path) for path in ("/old.pdf", "/shop/new")
    )
    assert [(word in outside, word in inside) for word in words] == [(True, False)] * 2


def test_a_host_that_asked_for_a_wait_is_due_when_that_ends(nights, tmp_path):
    until = time.time() + 3600
    record = HostRecord(Pace(paused_until=until, asked_until=until)).to_json()
    data = altered(nights, tmp_path, update(hosts).values(record=record))
    assert f"next due at {iso(until)}" in command(data, "explain", nights.steady)
    assert "due now" in command(nights.data, "explain", "http://127.0.0.3:1/")


def test_a_sites_text_cannot_steer_the_terminal(nights, tmp_path):
    data = altered(nights, tmp_path, update(pages).values(reason="\x1b[2Jwiped"))
    assert "\\x1b[2Jwiped" in command(data, "explain", nights.steady)


def test_what_is_not_a_url_is_an_error(nights):
    with pytest.raises(UserError, match="not an http"):
        command(nights.data, "explain", "shop.example/saw")
