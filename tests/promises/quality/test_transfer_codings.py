"""A body in a transfer coding is read, or its page fails: it is never taken for text as it is."""

import gzip
import json
import zlib

import brotli
import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.promises.durability.test_bad_responses import outcomes
from tests.sites import hub, numbered, page

TE = "Transfer-Encoding: "


def chunks(data):
    pieces = [data[start : start + 100] for start in range(0, len(data), 100)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def answer(name, fields, *steps):
    body = page(name).encode()
    for step in steps:
        body = step(body)
    head = ["HTTP/1.1 200 OK", "Content-Type: text/html", "Connection: close", *fields]
    return "\r\n".join(head).encode() + b"\r\n\r\n" + body


READ = {
    "gzip": ([TE + "gzip, chunked"], gzip.compress, chunks),
    "x-gzip": ([TE + "x-gzip,chunked"], gzip.compress, chunks),
    "deflate": ([TE + "deflate, chunked"], zlib.compress, chunks),
    "case": (["transfer-encoding: GZip ;a=1 , Chunked"], gzip.compress, chunks),
    "two-headers": ([TE + "gzip", TE + "chunked"], gzip.compress, chunks),
    "alone": ([TE + "gzip"], gzip.compress),
    "with-a-length": ([TE + "gzip", "Content-Length: 9"], gzip.compress),
    "identity": ([TE + "gzip, chunked", "Content-Encoding: identity"], gzip.compress, chunks),
    "stacked": (
        [TE + "gzip, chunked", "Content-Encoding: br"],
        *(brotli.compress, gzip.compress, chunks),
    ),
}
LOST = {
    "unknown": ("failed", [TE + "rot13, chunked"], zlib.compress, chunks),
    "compress": ("failed", [TE + "compress"], zlib.compress),
    "cut": ("failed", [TE + "gzip"], gzip.compress, lambda data: data[:200]),
    "chunked-first": ("failed", [TE + "chunked, gzip"], chunks, gzip.compress),
    "bomb": ("skipped", [TE + "gzip, chunked"], lambda data: data * 2000, gzip.compress, chunks),
}


@pytest.fixture(scope="module")
def site(serve):
    pages = {f"/{name}": answer(name, *how) for name, how in READ.items()}
    pages |= {f"/{name}": answer(name, *how) for name, (_, *how) in LOST.items()}
    # The plain pages keep the share of failures within the gates.
    return serve(hub("Codings", [*numbered(120), *pages]) | pages)


@pytest.fixture(scope="module")
def folder(new_mannerly):
    return new_mannerly()


@pytest.fixture(scope="module")
def result(site, folder):
    return folder.crawl("site", url=site.url, RETRY_TIMES=0, DOWNLOAD_MAXSIZE=500_000)


@pytest.mark.parametrize("name", READ)
def test_the_page_is_read(site, result, name):
    assert result.rows_from(site)[f"/{name}"]["title"] == name


@pytest.mark.parametrize("name", LOST)
def test_a_page_that_cannot_be_read_is_counted_and_not_published(site, result, name):
    assert outcomes(result)[f"{site.url}/{name}"][0] == LOST[name][0]
    assert f"/{name}" not in result.rows_from(site)


def test_warcio_reads_the_pages_from_the_archive(site, result):
    assert result.warcio_check().returncode == 0
    read = {}
    for file in result.warc_files:
        with file.open("rb") as stream:
            for record in ArchiveIterator(stream):
                if record.rec_type == "response":
                    read[record.rec_headers["WARC-Target-URI"]] = record.content_stream().read()
    # warcio undoes one coding at most.
    for name in READ.keys() - {"stacked"}:
        assert read[f"{site.url}/{name}"] == page(name).encode()


@pytest.mark.slow
def test_verify_and_reparse_read_them_too(site, folder, result):
    assert (result.code, folder.run("verify").code) == (0, 0)
    again = folder.run("reparse", "site", "-a", f"url={site.url}", "-O", "again.json")
    titles = {row["title"] for row in json.loads((folder.folder / "again.json").read_text())}
    assert again.code == 0
    assert titles >= READ.keys()
