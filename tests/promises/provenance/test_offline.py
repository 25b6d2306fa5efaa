"""`reparse`, `export` and `verify` work from the store alone, over two nights of a changing web."""

import csv
import gzip
import json
import shutil
import time
import zlib
from datetime import UTC, datetime
from types import SimpleNamespace

import pyarrow.parquet
import pytest

from tests.harness import CONTACT_URL
from tests.sites import Reply, error, hub, page, plain, redirect

SPIDER = """
    import scrapy

    class Titles(scrapy.Spider):
        name = "titles"

        async def start(self):
            yield scrapy.Request(self.url)

        def parse(self, response):
            yield {{"title": response.css("h1::text").get(){change}}}
            yield from response.follow_all(css="a")
            if response.url.endswith("/form"):
                for word in ("boats", "clocks"):
                    yield response.follow("/search", method="POST", body=word)
"""
FIRST_NIGHT = {"Town", "Town /same", "Town /edited", "Town /removed", "Farm /unlinked"}
FIRST_NIGHT |= {"Town /moved", "Town /down", "Farm", "Farm /a", "Closed", "Closed /a"}
SECOND_NIGHT = {"Town", "Town /same", "Edited", "Town /moved", "Added", "Farm", "Farm /a"}
NOT_CHECKED = {"Town /down", "Closed", "Closed /a"}


def titles(rows):
    return sorted(row["title"] for row in rows)


@pytest.fixture(scope="module")
def web(serve, new_mannerly):
    linked = ["/same", "/edited", "/removed", "/moved", "/down"]
    town, closed = hub("Town", linked), hub("Closed", ["/a"])
    signal = "User-agent: *\nContent-Signal: ai-train=no, search=yes\nAllow: /\n"
    farm = hub("Farm", ["/a", "/copy", "/unlinked"])
    farm |= {"/robots.txt": plain(signal), "/copy": page("Farm /a")}
    hosts = serve.hosts(town=town, farm=farm, closed=closed)
    mannerly = new_mannerly()
    first = mannerly.crawl("site", urls=hosts.urls)
    # Times are given to the second.
    time.sleep(1)
    midnight = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    town |= {
        "/": page("Town", links=[*linked, "/added"]),
        "/edited": page("Edited"),
        "/removed": error(410),
        "/moved": redirect("/new-home", 301),
        "/new-home": town["/moved"],
        "/down": error(500),
        "/added": page("Added"),
    }
    farm |= {"/": page("Farm", links=["/a", "/copy"]), "/unlinked": error(404)}
    closed |= {"/": error(500), "/a": error(500)}
    second = mannerly.crawl("site", urls=hosts.urls, RETRY_TIMES=0)
    return SimpleNamespace(
        hosts=hosts, folder=mannerly.folder, first=first, second=second, midnight=midnight
    )


@pytest.fixture
def copy(web, mannerly):
    """The folder after both nights, to change at will. No command may make a request."""
    for name in ("data", "urls.txt"):
        (shutil.copytree if name == "data" else shutil.copy)(
            web.folder / name, mannerly.folder / name
        )
    before = [len(server.log) for server in web.hosts]
    yield mannerly
    assert [len(server.log) for server in web.hosts] == before


def read(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def export(mannerly, *options):
    assert mannerly.run("export", "site", "-O", "all.jsonl", *options).code == 0
    return read(mannerly.folder / "all.jsonl")


def reparse(mannerly, *options):
    result = mannerly.run("reparse", "site", "-a", "urls=urls.txt", "-O", "again.jsonl", *options)
    return result, read(mannerly.folder / "again.jsonl")


def test_export_gives_the_newest_of_each_page_and_keeps_those_it_could_not_reach(web, copy):
    rows = export(copy)
    assert titles(web.first.rows) == sorted(FIRST_NIGHT)
    assert titles(rows) == sorted(SECOND_NIGHT | NOT_CHECKED)
    assert [row["url"] for row in rows if row["title"] == "Town /moved"] == [
        f"{web.hosts.town.url}/new-home"
    ]


def test_export_writes_the_same_rows_as_csv_and_as_parquet(copy):
    result = copy.run("export", "site", "-O", "all.csv", "-O", "all.parquet", "--json")
    with (copy.folder / "all.csv").open(encoding="utf-8-sig", newline="") as lines:
        flat = list(csv.DictReader(lines))
    table = pyarrow.parquet.read_table(copy.folder / "all.parquet").to_pylist()
    assert titles(flat) == titles(table) == sorted(SECOND_NIGHT | NOT_CHECKED)
    assert all(row["provenance.content_hash"].startswith("sha256:") for row in flat)
    assert json.loads(result.stdout)["items"] == len(flat)


def test_export_can_be_narrowed_to_a_source(web, copy):
    assert titles(export(copy, "--source", web.hosts.farm.address)) == ["Farm", "Farm /a"]


def test_export_since_leaves_out_what_was_last_seen_earlier(web, copy):
    assert titles(export(copy, "--since", web.midnight)) == sorted(SECOND_NIGHT)


def test_export_of_a_run_gives_what_that_run_published(web, copy):
    assert export(copy, "--run", web.first.run_id) == web.first.rows


def test_export_for_a_purpose_leaves_out_what_a_site_refuses(copy):
    kept = (SECOND_NIGHT | NOT_CHECKED) - {"Farm", "Farm /a"}
    assert titles(export(copy, "--purpose", "ai-train")) == sorted(kept)


def test_export_of_the_history_gives_every_version(copy):
    found = titles(export(copy, "--history"))
    assert set(found) == FIRST_NIGHT | SECOND_NIGHT
    assert found.count("Town /same") == 1


@pytest.mark.parametrize(("option", "value"), [("--run", "never"), ("--since", "teatime")])
def test_export_names_a_wrong_option_and_writes_nothing(copy, option, value):
    result = copy.run("export", "site", "-O", "all.jsonl", option, value)
    assert (result.code, len(result.output.splitlines())) == (2, 1)
    assert value in result.output
    assert not (copy.folder / "all.jsonl").exists()


def test_reparse_is_a_new_run_with_the_archives_receipts_and_leaves_the_dataset_whole(web, copy):
    result, rows = reparse(copy)
    receipts = {row["title"]: row["provenance"] for row in rows}
    assert result.run_id > web.second.run_id
    for row in web.second.rows:
        assert receipts[row["title"]] == row["provenance"] | {"run": result.run_id}
    assert titles(export(copy)) == sorted(SECOND_NIGHT | NOT_CHECKED)
    assert copy.run("verify").code == 0


@pytest.mark.slow
def test_reparse_of_one_source_leaves_the_others_as_they_were(web, copy):
    result, rows = reparse(copy, "--source", web.hosts.farm.address)
    assert (result.code, titles(rows)) == (0, ["Farm", "Farm /a"])
    assert titles(export(copy)) == sorted(SECOND_NIGHT | NOT_CHECKED)


@pytest.mark.slow
def test_reparse_before_a_time_reads_the_archive_as_it_was_then(web, copy):
    result, rows = reparse(copy, "--before", web.midnight)
    assert (result.code, titles(rows)) == (0, sorted(FIRST_NIGHT))
    assert titles(export(copy)) == sorted(SECOND_NIGHT | NOT_CHECKED)


@pytest.mark.slow
def test_reparse_uses_todays_code_and_waits_for_no_delay(serve, mannerly):
    server = serve(
        hub("Mill", ["/form", "/old", "/zipped"])
        | {
            "/old": redirect("/new"),
            "/new": page("New"),
            "/zipped": Reply(
                gzip.compress(page("Zipped").encode()), headers={"Content-Encoding": "gzip"}
            ),
            "/search": lambda hit: page(hit.body.decode()),
        }
    )
    mannerly.spider(SPIDER.format(change=""))
    first = mannerly.crawl("titles", url=f"{server.url}/")
    server.log.clear()
    mannerly.spider(SPIDER.format(change=".upper()"))
    arguments = ("reparse", "titles", "-a", f"url={server.url}/", "-O", "again.jsonl")
    # At this pace the pages would take longer than the harness waits.
    result = mannerly.run(*arguments, DOWNLOAD_DELAY=50, CONTACT_URL=CONTACT_URL)
    assert (result.code, server.log, len(first.rows)) == (0, [], 6)
    assert titles(read(mannerly.folder / "again.jsonl")) == sorted(
        title.upper() for title in titles(first.rows)
    )
    assert result.pages == first.pages


def test_verify_passes_an_untouched_store(web, copy):
    result = copy.run("verify", "--json")
    report = json.loads(result.stdout)
    assert (result.code, report["mismatches"]) == (0, 0)
    assert report["items"] + report["duplicates"] >= len(export(copy, "--history"))


def test_verify_counts_duplicates_apart_from_the_published_items(serve, mannerly):
    site = serve({"/": page("Home", ["/a", "/b"]), "/a": page("Same"), "/b": page("Same")})
    assert len(mannerly.crawl("site", url=site.url).rows) == 2
    assert "Checked 2 published items and 1 duplicate: all match" in mannerly.run("verify").stdout


def rewrite(file, old, new):
    """Changes the gzip members that hold `old`, and leaves every other byte alone."""
    rest, members = file.read_bytes(), []
    while rest:
        reader = zlib.decompressobj(wbits=31)
        content = reader.decompress(rest)
        member, rest = rest[: len(rest) - len(reader.unused_data)], reader.unused_data
        members.append(gzip.compress(content.replace(old, new)) if old in content else member)
    file.write_bytes(b"".join(members))


def add_an_item(file):
    file.write_bytes(file.read_bytes() + gzip.compress(b'{"title": "Forged"}\n'))


TAMPERING = {
    "a changed item": ("items", lambda file: rewrite(file, b"Farm /a", b"Barn /a")),
    "an added item": ("items", add_an_item),
    "a changed body": ("warc", lambda file: rewrite(file, b"Farm /a", b"Barn /a")),
    "a changed robots.txt": ("warc", lambda file: rewrite(file, b"\nAllow: /", b"\nAllow: ?")),
    "a missing archive": ("warc", lambda file: file.unlink()),
}


@pytest.mark.parametrize("how", TAMPERING)
def test_verify_exits_3_and_says_where_on_tampering(web, copy, how):
    shelf, tamper = TAMPERING[how]
    source = web.hosts.farm.address
    tamper(min(copy.data.glob(f"{shelf}/**/source={source}/*/*.gz")))
    result = copy.run("verify")
    assert result.code == 3
    assert source in result.stdout
    assert web.hosts.town.address not in result.stdout
    assert "Traceback" not in result.output
