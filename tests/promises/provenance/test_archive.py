"""Every exchange is in the WARC archive as it was received, without its secrets."""

import gzip
from collections import Counter

import pytest

from tests.sites import Reply, error, hub, page, plain, redirect

SECRETS = {"authorization": "token-7c1f9e", "cookie": "visitor-52ab80", "set": "session-e4d613"}
ZIPPED = gzip.compress(page("Zipped").encode())
CHUNKED = page("Chunked").encode()
BINARY = bytes(range(256)) * 8
SPIDER = """
    import scrapy

    class Everything(scrapy.Spider):
        name = "everything"
        start_urls = {urls!r}

        def parse(self, response):
            if response.url.endswith("/raises"):
                raise RuntimeError("a bug in the spider")
            if response.url.endswith("/binary"):
                return
            yield {{"title": response.css("h1::text").get()}}
            yield from response.follow_all(css="a")
            if response.url.endswith("/login"):
                yield response.follow(
                    "/account",
                    method="POST",
                    body="show=orders",
                    headers={{"Authorization": "Bearer {authorization}"}},
                    cookies={{"visitor": "{cookie}"}},
                )
"""


def in_chunks(body):
    yield b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n"
    yield b"Connection: close\r\n\r\n"
    for chunk in (body[:300], body[300:], b""):
        yield b"%x\r\n%s\r\n" % (len(chunk), chunk)


@pytest.fixture(scope="module")
def hosts(serve):
    odd = {
        "/zipped": Reply(ZIPPED, headers={"Content-Encoding": "gzip", "X-Served-By": "attic"}),
        "/chunked": lambda _: in_chunks(CHUNKED),
        "/binary": Reply(BINARY, headers={"Content-Type": "application/octet-stream"}),
        "/moved": redirect("/landed", 301),
        "/missing": error(404),
        "/refused": error(403),
        "/flaky": [error(500), page("Flaky")],
        "/raises": page("Raises"),
        "/login": Reply(page("Login"), headers={"Set-Cookie": f"session={SECRETS['set']}"}),
    }
    unlinked = {"/landed": page("Landed"), "/account": page("Account")}
    return serve.hosts(
        odd=hub("Odd", odd) | odd | unlinked | {"/robots.txt": plain("User-agent: *\nAllow: /\n")},
        other=hub("Other", ["/a"]),
    )


@pytest.fixture(scope="module")
def result(hosts, new_mannerly):
    mannerly = new_mannerly()
    mannerly.spider(SPIDER.format(urls=hosts.urls, **SECRETS))
    return mannerly.crawl("everything")


def test_every_answer_is_archived_once_even_in_a_run_that_fails(hosts, result):
    served = Counter((s.url + hit.path, hit.status or 200) for s in hosts for hit in s.log)
    archived = Counter((r.url, r.status) for r in result.warc if r.type == "response")
    assert {status for _, status in served} == {200, 301, 403, 404, 500}
    assert archived == served
    assert result.code == 3


def test_every_request_is_archived_with_its_headers_and_body(hosts, result):
    requests = [record for record in result.warc if record.type == "request"]
    assert Counter(r.url for r in requests) == Counter(s.url + p for s in hosts for p in s.paths)
    [post] = [record for record in requests if record.url.endswith("/account")]
    assert post.payload == b"show=orders"
    assert post.headers["user-agent"] == hosts.odd.hits("/account")[0].headers["User-Agent"]


def test_a_compressed_body_is_kept_as_it_came(hosts, result):
    [record] = result.responses(f"{hosts.odd.url}/zipped")
    assert record.payload == ZIPPED
    assert (record.headers["content-encoding"], record.headers["x-served-by"]) == ("gzip", "attic")


def test_a_chunked_body_is_kept_whole_and_no_longer_claims_to_be_chunked(hosts, result):
    [record] = result.responses(f"{hosts.odd.url}/chunked")
    assert record.payload == CHUNKED
    assert "transfer-encoding" not in record.headers


def test_a_body_is_kept_whether_or_not_it_parses(hosts, result):
    assert result.responses(f"{hosts.odd.url}/binary")[0].payload == BINARY
    assert result.responses(f"{hosts.odd.url}/raises")[0].payload == page("Raises").encode()


def test_files_are_parted_by_source_and_by_utc_day(hosts, result):
    for server in hosts:
        [record] = result.responses(f"{server.url}/")
        day = record.warc_headers["WARC-Date"][:10]
        folder = result.data / "warc" / f"source={server.address}" / f"date={day}"
        assert record.file.parent == folder


def test_secrets_reach_the_site_but_not_the_archive(hosts, result):
    sent = str(hosts.odd.hits("/account")[0].headers)
    archived = b"".join(gzip.decompress(file.read_bytes()) for file in result.warc_files)
    for secret in SECRETS.values():
        assert secret in sent
        assert secret.encode() not in archived
    [post] = [r for r in result.warc if r.type == "request" and r.url.endswith("/account")]
    assert "REDACTED" in post.headers["authorization"]
    assert "REDACTED" in post.headers["cookie"]
    assert "REDACTED" in result.responses(f"{hosts.odd.url}/login")[0].headers["set-cookie"]


def test_warcio_finds_every_digest_right(result):
    checked = result.warcio_check()
    assert checked.returncode == 0, checked.stdout
    assert "digest pass" in checked.stdout
