"""A damaged file costs only the records that are lost in it, is named, and stops no command."""

import gzip
import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.harness import wait_until
from tests.sites import hub, numbered, page, prose, slowly

PATHS = numbered(6)
slow = pytest.mark.slow


def flip(file):
    data = bytearray(file.read_bytes())
    data[len(data) * 2 // 3] ^= 0xFF
    file.write_bytes(data)


def cut(file):
    os.truncate(file, file.stat().st_size - 30)


def make_folder(file):
    file.unlink()
    file.mkdir()


# Each with how many of the file's seven pages it costs.
DAMAGE = {
    "cut short": (cut, 1),
    "a flipped byte": (flip, 1),
    "emptied": (lambda file: file.write_bytes(b""), 7),
    "missing": (Path.unlink, 7),
    "no file": (make_folder, 7),
}


def traces(data, text):
    """The files that hold the text, in any gzip member that can still be opened."""
    found = []
    for file in filter(Path.is_file, data.rglob("*")):
        parts = [content := file.read_bytes()]
        for start in (n for n in range(len(content)) if content.startswith(b"\x1f\x8b\x08", n)):
            with suppress(zlib.error):
                parts.append(zlib.decompressobj(31).decompress(content[start:]))
        if any(text.encode() in part for part in parts):
            found.append(file.name)
    return found


def site(word):
    pages = {path: page(path, text=f"{prose(word + path, 20)} {word}{path[1:]}") for path in PATHS}
    return pages | {"/": page(f"{word} front", links=PATHS)}


@pytest.fixture(scope="module")
def crawled(serve, new_mannerly):
    hosts, mannerly = serve.hosts(hurt=site("quince"), whole=site("medlar")), new_mannerly()
    assert mannerly.crawl("site", urls=hosts.urls).code == 0
    return SimpleNamespace(data=mannerly.data, hosts=hosts, hurt=hosts["hurt"])


@pytest.fixture
def copy(crawled, mannerly):
    shutil.copytree(crawled.data, mannerly.data)
    return mannerly


def file_of(copy, crawled, shelf):
    [file] = copy.data.glob(f"{shelf}/**/source={crawled.hurt.address}/*/*.gz")
    return file


def cases(quick):
    every = [(shelf, how) for shelf in ("warc", "items") for how in DAMAGE]
    return [pytest.param(*case, marks=() if case == quick else slow) for case in every]


@pytest.mark.parametrize(("shelf", "how"), cases(quick=("warc", "cut short")))
@pytest.mark.slow
def test_forget_erases_from_a_damaged_file_and_keeps_its_intact_records(copy, crawled, shelf, how):
    (damage, cost), file = DAMAGE[how], file_of(copy, crawled, shelf)
    damage(file)
    forgot = copy.run("forget", "--url", f"{crawled.hurt.url}/p1", "--yes")
    assert (forgot.code, file.name in forgot.stderr) == (0, True)
    assert traces(copy.data, "quincep1") == []
    for kept in filter(Path.is_file, copy.data.rglob("*.gz")):
        assert gzip.decompress(kept.read_bytes())
    verified = copy.run("verify", "--json")
    told = json.loads(verified.stdout)
    assert (verified.code, told["items"], told["mismatches"]) == (3, 13, min(cost, 6))
    assert [file.name in problem for problem in told["damaged"]] == [True]
    assert copy.run("forget", crawled.hurt.address, "--yes").code == 0
    assert traces(copy.data, "quince") == []
    assert copy.run("verify").code == 0


@pytest.mark.parametrize("how", [pytest.param(how, marks=slow) for how in DAMAGE])
def test_what_reads_a_damaged_item_file_gives_the_rest_and_says_so(copy, crawled, how):
    (damage, cost), file = DAMAGE[how], file_of(copy, crawled, "items")
    damage(file)
    for options in (
        ["-O", "a.csv"],
        ["-O", "b/", "--format", "jsonl"],
        ["-Oc.jl", "--min-length=1"],
    ):
        result = copy.run("export", "site", *options, "--json")
        told = json.loads(result.stdout)
        assert (result.code, told["items"], told["left_out"]) == (3, 14 - cost, {"damaged": cost})
        assert result.stderr.count(file.name) == 1
    assert copy.run("report").code == 0
    assert file.name in copy.run("explain", f"{crawled.hurt.url}/p6").stdout or damage is flip
    assert len(copy.crawl("site", urls=crawled.hosts.urls).rows) == 14
    assert copy.run("export", "site", "-O", "a.csv").code == 0


@slow
def test_diff_lists_the_records_that_it_can_read_and_says_that_some_are_lacking(serve, mannerly):
    pages = site("quince")
    server = serve(pages)
    mannerly.crawl("site", url=server.url)
    [file] = mannerly.data.glob("items/**/*.gz")
    pages |= site("quinces")
    mannerly.crawl("site", url=server.url)
    cut(file)
    result = mannerly.run("diff", "--json")
    assert (result.code, len(json.loads(result.stdout)["changed"])) == (3, 6)
    assert file.name in result.stderr


@slow
def test_a_duplicate_is_exported_in_the_place_of_a_lost_item(serve, mannerly):
    hosts = serve.hosts(one=site("quince"), other=site("quince"))
    assert len(mannerly.crawl("site", urls=hosts.urls).rows) == 7
    export = ("export", "site", "-O", "-:jsonl")
    # Which site is exported depends on which one answered first.
    lost = json.loads(mannerly.run(*export).stdout.splitlines()[0])["provenance"]["source"]
    for file in [*mannerly.data.glob("items/**/*.gz"), *mannerly.data.glob("aside/**/*.gz")]:
        if lost in str(file):
            file.unlink()
    result = mannerly.run(*export)
    assert (result.code, len(set(result.stdout.splitlines()))) == (3, 7)
    assert lost not in result.stdout


@slow
@pytest.mark.parametrize("how", DAMAGE)
def test_reparse_a_crawl_and_retention_go_on_past_a_damaged_archive(copy, crawled, how):
    (damage, cost), file = DAMAGE[how], file_of(copy, crawled, "warc")
    damage(file)
    (copy.folder / "urls.txt").write_text("\n".join(crawled.hosts.urls) + "\n")
    reparsed = copy.run("reparse", "site", "-a", "urls=urls.txt")
    assert (reparsed.pages["ok"], file.name in reparsed.output) == (14 - cost, True)
    result = copy.crawl("site", urls=crawled.hosts.urls)
    assert (result.code, len(result.rows)) == (0, 14)
    result = copy.crawl("site", urls=crawled.hosts.urls, RETENTION_DAYS=1e-7)
    assert (result.code, len(result.rows), file.is_file()) == (0, 14, False)
    assert copy.run("verify").code == 0


@slow
def test_new_items_do_not_lean_on_a_robots_txt_whose_record_is_lost(copy, crawled):
    (file := file_of(copy, crawled, "warc")).unlink()
    assert file.name in copy.crawl("site", urls=crawled.hosts.urls).output
    assert json.loads(copy.run("verify", "--json").stdout)["mismatches"] == 7


@slow
@pytest.mark.parametrize("how", DAMAGE)
def test_the_pages_in_a_killed_runs_damaged_spool_are_fetched_again(serve, mannerly, how):
    server = serve(slowly(hub("Spooled", numbered(40)), 0.1))
    process = mannerly.start("site", url=server.url)
    wait_until(lambda: server.hits("/p25"))
    process.kill()
    [spool] = mannerly.data.glob("spool/*.spool")
    DAMAGE[how][0](spool)
    result = mannerly.crawl("site", url=server.url)
    assert (result.code, len(result.rows), spool.name in result.output) == (0, 41, True)
    assert mannerly.run("verify").code == 0


@slow
def test_a_resumed_run_whose_sealed_items_were_damaged_publishes_the_rest_and_fails(
    serve, mannerly
):
    server = serve(slowly(hub("Sealed", numbered(40)), 0.1))
    process = mannerly.start("site", url=server.url)
    wait_until(lambda: server.hits("/p25"))
    process.kill()
    mannerly.run("runs")
    [file] = mannerly.data.glob("held/**/*.gz")
    cut(file)
    result = mannerly.crawl("site", url=server.url)
    assert (result.code, len(result.rows)) == (3, 40)
    assert file.name in result.run["notes"][0]


def hooked(mannerly, source):
    """The environment of a command that runs this code first."""
    (mannerly.folder / "hook").mkdir(exist_ok=True)
    (mannerly.folder / "hook" / "sitecustomize.py").write_text(source)
    return {"PYTHONPATH": str(mannerly.folder / "hook")}


# Permissions do not bind root, as whom these tests may run.
DENY = """
import sys
def deny(event, args):
    if event == "open" and str(args[0]) == {!r}:
        raise PermissionError(13, "Permission denied", args[0])
sys.addaudithook(deny)
"""


@slow
def test_a_file_that_may_not_be_read_is_kept_until_it_can_be_rewritten(copy, crawled):
    file = file_of(copy, crawled, "warc")
    env = hooked(copy, DENY.format(str(file)))
    result = copy.run("forget", "--url", f"{crawled.hurt.url}/p1", "--yes", env=env)
    assert (result.code, file.name in result.stderr) == (1, True)
    assert traces(copy.data, "quincep1") == [file.name]
    result = copy.run("export", "site", "-O", "-:jsonl", env=env)
    assert (result.code, len(result.stdout.splitlines())) == (0, 13)
    assert copy.run("verify").code == 0
    assert traces(copy.data, "quincep1") == []


# A disk that fills up while the database is rebuilt.
FULL = """
import resource, signal, sqlite3.dbapi2 as driver
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
connect = driver.connect
def limited(*args, **kwargs):
    connection = connect(*args, **kwargs)
    def limit(sql):
        size = 40_000 if sql == "VACUUM" else resource.RLIM_INFINITY
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    connection.set_trace_callback(limit)
    return connection
driver.connect = limited
"""


@slow
def test_a_disk_too_full_for_a_vacuum_stops_no_crawl_and_a_later_command_does_it(copy, crawled):
    env = hooked(copy, FULL)
    result = copy.run("forget", crawled.hurt.address, "--yes", env=env)
    assert (result.code, result.stderr.count("\n"), "make room" in result.stderr) == (1, 1, True)
    result = copy.crawl("site", url=crawled.hosts["whole"].url, env=env)
    assert (result.code, "erasure is unfinished" in result.output) == (0, True)
    assert copy.run("verify").code == 0
    with closing(sqlite3.connect(copy.data / "state.sqlite")) as db:
        assert db.execute("PRAGMA freelist_count").fetchone() == (0,)
    assert traces(copy.data, "quince") == []


def problems(mannerly, **keywords):
    findings = json.loads(mannerly.run("doctor", "--json", **keywords).stdout)["findings"]
    ours = (f for f in findings if f["check"] in ("sqlite", "state", "files"))
    return " ".join(f["message"] for f in ours if f["level"] != "ok")


@slow
def test_doctor_names_files_that_are_missing_of_the_wrong_length_or_unknown(copy, crawled):
    assert problems(copy) == ""
    warc, items = file_of(copy, crawled, "warc"), file_of(copy, crawled, "items")
    cut(warc)
    items.rename(items.with_name("mine.gz"))
    told = problems(copy)
    assert f"{warc.name} is cut short" in told
    assert f"{items.name} is missing" in told
    assert "mine.gz" in told


@pytest.mark.parametrize("start", [pytest.param(0, marks=slow), 40_960], ids=["header", "pages"])
@pytest.mark.slow
def test_a_malformed_database_is_one_line_and_a_problem_for_doctor(copy, crawled, start):
    state = copy.data / "state.sqlite"
    data = state.read_bytes()
    state.write_bytes(data[:start] + b"\xff" * (len(data) - start))
    assert "state.sqlite" in problems(copy)
    for result in (copy.run("runs"), copy.crawl("site", url=crawled.hurt.url)):
        assert (result.code, result.stderr.count("\n")) == (2, 1)
        assert "state.sqlite is damaged" in result.stderr


@slow
def test_doctor_finds_one_bad_page_that_no_command_has_met_yet(copy):
    with closing(sqlite3.connect(state := copy.data / "state.sqlite")) as db:
        [(root,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'items_by_age'")
    with state.open("r+b") as file:
        file.seek((root - 1) * 4096)
        file.write(bytes(4096))
    assert "malformed" in problems(copy)


@slow
def test_an_old_sqlite_is_one_line_and_a_problem_for_doctor(mannerly, crawled):
    env = hooked(mannerly, "import sqlite3; sqlite3.sqlite_version_info = (3, 34, 1)")
    assert "3.35" in problems(mannerly, env=env)
    result = mannerly.crawl("site", url=crawled.hurt.url, env=env)
    assert (result.code, result.stderr.count("\n"), "3.35" in result.stderr) == (2, 1, True)
    assert not mannerly.data.exists()
