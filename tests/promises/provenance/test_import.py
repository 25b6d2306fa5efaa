"""`import` takes other crawlers' WARC files, and `reparse` reads them with no earlier crawl."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests import warcs
from tests.promises.provenance.old_site import (
    KEY,
    PASSWORD,
    READ,
    ROBOTS,
    SESSION,
    SITE,
    TEXT,
    TOKEN,
    at,
    first_file,
    second_file,
    stored_bytes,
    titles,
    verified,
)
from tests.sites import page, prose
from tests.warcs import (
    LATER,
    THEN,
    imported,
    reparsed,
    response,
    revisit,
    write,
)


@pytest.fixture(scope="module")
def old(new_mannerly):
    mannerly = new_mannerly()
    first = write(mannerly.folder / "first.warc.gz", first_file())
    second = write(mannerly.folder / "second.warc.gz", second_file())
    told = [imported(mannerly, second), imported(mannerly, first)]
    result = reparsed(mannerly, "site", f"url={SITE}/", MIN_SUCCESS_RATE=0.9)
    receipts = {row["title"]: row["provenance"] for row in result.rows}
    return SimpleNamespace(mannerly=mannerly, told=told, result=result, receipts=receipts)


def test_every_record_is_counted(old):
    second, first = old.told
    assert second["records"] == {"imported": 1, "waiting": 5}
    assert first["records"] == {"imported": 31, "request": 26, "other": 4}
    assert sum(first["records"].values()) == len(first_file())
    assert first["others"] == {"warcinfo": 1, "dns": 1, "metadata": 1, "resource": 1}
    assert [first[key] for key in ("completed", "truncated", "private")] == [4, 2, 4]


def test_reparse_gives_each_whole_public_page_at_its_newest(old):
    assert old.result.code == 0
    assert titles(old.result) == sorted(["Home", *READ])
    assert all(prose(row["title"]) in row["text"] for row in old.result.rows)
    assert old.result.pages == {
        "ok": 17,
        "redirect": 1,
        "disallowed": 1,
        "gone": 1,
        "failed": 1,
        "skipped": 4,
    }


def test_a_receipt_says_that_it_was_imported_and_when_it_was_fetched(old):
    receipt = old.receipts["plain"]
    assert (receipt["imported"], receipt["user_agent"]) == (True, "Elsewhere/3.4")
    assert receipt["fetched_at"] == "2020-03-01T10:00:00.123Z"
    assert old.receipts["landed"]["requested_url"] == at("moved")


@pytest.mark.parametrize("name", ["same", "headless", "validated"])
def test_a_revisit_confirms_its_original(old, name):
    times = [old.receipts[name][key].replace(".000", "") for key in ("fetched_at", "checked_at")]
    assert times == [THEN, LATER]


def test_the_verdict_is_that_of_the_imported_robots_txt(old):
    receipt, [file] = old.receipts["plain"], old.result.responses(at("robots.txt"))
    assert (receipt["robots_verdict"], receipt["robots_record"]) == ("allowed", file.id)
    assert receipt["usage"]["ai_train"] is False


def test_verify_and_warcio_accept_it(old):
    assert verified(old.mannerly) == (17, 0, {})
    assert old.result.warcio_check().returncode == 0


def test_no_secret_of_a_request_is_stored(old):
    stored = stored_bytes(old.mannerly.data)
    assert [secret for secret in (TOKEN, SESSION, KEY, PASSWORD) if secret.encode() in stored] == []
    assert b"q=elm" in stored


def test_explain_shows_the_imported_exchange_of_a_reparsed_page(old):
    told = old.mannerly.run("explain", at("plain")).stdout
    assert f"HTTP 200, imported  {old.receipts['plain']['warc_record']}" in told


@pytest.mark.slow
def test_forget_erases_what_was_imported_and_keeps_it_out(mannerly):
    names = ("a.test/kept", "a.test/secret-page", "banned.test/", "denied.test/")
    records = [response(f"https://{name}", page(name)) for name in names]
    records += [response("https://a.test/ancient", page("ancient"), at="2001-01-01T00:00:00Z")]
    records += [revisit(f"https://{name}", "lost") for name in names[1:3]]
    records += [revisit("https://a.test/twin", page(names[1]))]
    file = write(mannerly.folder / "a.warc.gz", records)
    told = imported(mannerly, file, DENY_DOMAINS="denied.test")
    assert told["records"] == {"imported": 5, "waiting": 2, "denied": 1}
    for what in (["banned.test"], ["--url", f"https://{names[1]}"], ["--before", "2010-01-01"]):
        assert mannerly.run("forget", *what, "--yes").code == 0
    again = mannerly.run("import", file)
    assert all(words in again.stdout for words in ("1 imported", "2 present", "5 forgotten"))
    left = again.warc
    assert {each.url for each in left if each.type == "response"} == {
        f"https://{name}" for name in ("a.test/kept", "a.test/twin", "denied.test/")
    }
    with closing(sqlite3.connect(mannerly.data / "state.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM waiting_revisits").fetchone() == (0,)


@pytest.mark.slow
def test_retention_keeps_an_old_body_and_its_robots_txt_for_a_recent_revisit(mannerly):
    records = [response(at(name), page(name)) for name in ("same", "plain")]
    records += [response(at("robots.txt"), ROBOTS, headers=TEXT)]
    records += [revisit(at("same"), page("same"), at=warcs.now())]
    records += [revisit(at("robots.txt"), ROBOTS, head=False, at=warcs.now())]
    assert (
        imported(mannerly, write(mannerly.folder / "a.warc.gz", records), RETENTION_DAYS=30)[
            "expired"
        ]
        == 3
    )
    result = reparsed(mannerly, "site", f"url={at('same')}", "follow=0", RETENTION_DAYS=30)
    assert [row["provenance"]["robots_verdict"] for row in result.rows] == ["allowed"]
    assert (result.responses(at("plain")), verified(mannerly)) == ([], (1, 0, {}))
