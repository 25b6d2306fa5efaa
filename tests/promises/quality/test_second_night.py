"""Coming back to the unchanged Python documentation behind nginx costs no page body."""

import json
from types import SimpleNamespace

import pytest

pytestmark = [pytest.mark.servers, pytest.mark.timeout(900)]


def contents(rows):
    """Each item with its receipt, but for what says when it was last seen."""
    when = {"run": None, "checked_at": None}
    return {row["url"]: row | {"provenance": row["provenance"] | when} for row in rows}


@pytest.fixture(scope="module")
def nights(python_docs, new_mannerly):
    mannerly, url = new_mannerly(), f"{python_docs.url}/"
    first = mannerly.crawl("site", url=url, timeout=300)
    earlier = len(python_docs.log)
    second = mannerly.crawl("site", url=url, timeout=300)
    log = python_docs.log[earlier:]
    return SimpleNamespace(mannerly=mannerly, url=url, first=first, second=second, log=log)


def test_the_second_night_downloads_no_page_body(nights):
    assert sum(served.status == 304 for served in nights.log) > 500
    # A linked script is no page. It is abandoned at its headers, so it leaves no validator.
    sent = [served.path for served in nights.log if served.status == 200]
    assert [path for path in sent if not path.endswith(".py")] == []


def test_the_second_night_yields_the_same_items(nights):
    assert (nights.second.code, len(nights.second.rows)) == (0, len(nights.first.rows))
    assert len(nights.first.rows) > 500
    assert contents(nights.second.rows) == contents(nights.first.rows)


def test_reparse_makes_no_request_and_yields_the_same_items(python_docs, nights):
    before = len(python_docs.log)
    arguments = ("reparse", "site", "-a", f"url={nights.url}", "-O", "again.jsonl")
    result = nights.mannerly.run(*arguments, timeout=300)
    lines = (nights.mannerly.folder / "again.jsonl").read_bytes().splitlines()
    assert (result.code, len(python_docs.log)) == (0, before)
    assert contents(map(json.loads, lines)) == contents(nights.first.rows)


def test_verify_finds_every_item_in_the_archive(nights):
    result = nights.mannerly.run("verify", "--json", timeout=300)
    report = json.loads(result.stdout)
    assert (result.code, report["mismatches"]) == (0, 0)
    assert 500 < report["items"] + report["duplicates"] < 600
