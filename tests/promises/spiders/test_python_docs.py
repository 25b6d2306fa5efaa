"""A real site behind a real server: Debian's Python documentation, served by nginx."""

import hashlib
from collections import Counter

import pytest

pytestmark = [pytest.mark.servers, pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def result(python_docs, new_mannerly):
    return new_mannerly().crawl("site", url=f"{python_docs.url}/", timeout=300)


def file_behind(url, docs):
    file = docs.root / url.removeprefix(f"{docs.url}/").partition("?")[0]
    return file / "index.html" if file.is_dir() else file


def test_its_500_odd_pages_are_published_once_each(python_docs, result):
    files = [file_behind(row["url"], python_docs) for row in result.rows]
    assert (result.code, result.run["status"]) == (0, "passed")
    assert len(files) == len(set(files))
    assert sum(file.suffix == ".html" for file in files) > 500


def test_no_page_is_taken_for_a_challenge_or_asked_for_twice(python_docs, result):
    assert not {"challenge", "failed", "invalid", "pending"} & set(result.pages)
    assert max(Counter(served.path for served in python_docs.log).values()) == 1


def test_every_receipt_matches_the_file_on_disk_and_the_archive(python_docs, result):
    records = {record.id: record for record in result.warc}
    assert result.rows
    for row in result.rows:
        receipt = row["provenance"]
        body = file_behind(receipt["final_url"], python_docs).read_bytes()
        record = records[receipt["warc_record"]]
        assert receipt["content_hash"] == f"sha256:{hashlib.sha256(body).hexdigest()}"
        assert receipt["content_length"] == len(body)
        assert (record.url, record.payload) == (receipt["final_url"], body)
        assert (receipt["status"], receipt["robots_verdict"]) == (200, "no_rules")
        assert receipt["source"] == "127.0.0.1"


def test_a_page_comes_out_as_readable_text(python_docs, result):
    row = result.rows_from(python_docs)["/library/json.html"]
    assert row["title"].startswith("json")
    assert row["language"] == "en"
    assert "json.dumps" in row["text"]
    assert "<span" not in row["text"]
    # Debian's build states a file: URL here.
    assert row["provenance"]["canonical_url"] is None


def test_no_page_has_the_menus_or_the_footer_in_its_text(result):
    assert result.rows
    for row in result.rows:
        assert row["text"]
        assert "Previous topic" not in row["text"]
        assert "non-profit corporation" not in row["text"]


def test_it_takes_under_400_mb(result):
    assert result.rows
    assert result.peak_mb < 400


def test_warcio_finds_every_digest_right(result):
    checked = result.warcio_check()
    assert checked.returncode == 0, checked.stdout[-2000:]
    assert checked.stdout.count("digest pass") > 500
