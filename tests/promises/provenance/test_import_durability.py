"""`import` survives damaged files, kills and large files, and restores a lost state."""

import gzip
import random
import shutil

import pytest

from tests import warcs
from tests.harness import wait_until
from tests.promises.provenance.old_site import (
    READ,
    ROBOTS,
    SITE,
    at,
    first_file,
    second_file,
    titles,
    verified,
)
from tests.shops import Shop, prices, product
from tests.sites import Reply, page, plain, redirect
from tests.warcs import (
    LATER,
    exchange,
    imported,
    record,
    reparsed,
    response,
    revisit,
    write,
)


@pytest.mark.slow
def test_records_with_any_bytes_in_them_are_all_counted(mannerly):
    chance, records = random.Random(3), []
    odd = [b"", b"\0", b"\xff\xfe", b":", b"%", b" ", b"-1", b"9" * 30, b"\xc3\xa9", b"\r", b"<"]
    for whole in (first_file() + second_file()) * 12:
        head, _, block = whole.removesuffix(b"\r\n\r\n").partition(b"\r\n\r\n")
        lines = [
            line for line in head.split(b"\r\n")[1:] if line[:8] not in (b"WARC-Blo", b"Content-")
        ]
        parts = [bytearray(b"\r\n".join(lines)), bytearray(block)]
        for _ in range(2):
            part = chance.choice(parts)
            place = 1 + chance.randrange(min(len(part), 300) + 1)
            if b"\n" not in part[place - 1 : place + 2]:
                part[place : place + 1] = chance.choice(odd)
        records.append(
            b"WARC/1.0\r\n%b\r\nContent-Length: %d\r\n\r\n%b\r\n\r\n"
            % (parts[0], len(parts[1]), parts[1])
        )
    told = imported(mannerly, write(mannerly.folder / "a.warc.gz", records), code=3)
    assert (sum(told["records"].values()), told["damage"]) == (len(records), 0)


@pytest.mark.slow
def test_damage_is_told_and_the_rest_is_taken(mannerly):
    members = [gzip.compress(response(at(f"p{n}"), page(f"p{n}"))) for n in range(5)]
    members[1] = members[1][:200] + bytes(20) + members[1][220:]
    (mannerly.folder / "a.warc.gz").write_bytes(b"".join(members)[:-100])
    (mannerly.folder / "notes.txt").write_text("Not an archive")
    result = mannerly.run("import", "a.warc.gz", "notes.txt")
    assert result.code == 3
    assert [each.url for each in result.warc if each.type == "response"] == [
        at(f"p{n}") for n in (0, 2, 3)
    ]
    for words in (
        "3 imported",
        "2 damaged",
        "Reading went on",
        "cut short after 3 records",
        "notes.txt: it is not",
    ):
        assert words in result.stdout
    for name, words in (("notes.txt", "not a WARC or WACZ file"), ("none.warc", "does not exist")):
        refused = mannerly.run("import", name)
        assert (refused.code, words in refused.stderr, refused.stderr.count("\n")) == (2, True, 1)


def check_kills(mannerly, sealed, kills, **settings):
    """Kills an import whenever it has sealed one more file, and then lets it finish."""
    urls = [f"https://many.test/p{n}" for n in range(1200)]
    records = [revisit(url, page(url)) for url in urls[8::80]]
    records += [each for url in urls for each in exchange(url, page(url))]
    file, settings = (
        write(mannerly.folder / "a.warc.gz", records),
        settings | {"SPOOL_MAX_BYTES": 1},
    )
    for files in range(1, kills + 1):
        process = mannerly.begin("import", file, **settings)
        wait_until(lambda files=files, process=process: sealed() >= files or not process.running)
        process.kill()
        assert process.wait().code == -9
    told = imported(mannerly, file, **settings)["records"]
    assert (told["imported"] + told["present"], told["present"] > 0) == (1215, True)
    rows = reparsed(mannerly, "site", f"url={urls[8]}", "follow=0", **settings).rows
    assert [row["provenance"]["checked_at"][:19] for row in rows] == [LATER[:19]]
    assert verified(mannerly, **settings) == (1, 0, {})


def answers_in(result):
    return sorted(
        (each.type, each.url) for each in result.warc if each.type in ("response", "revisit")
    )


@pytest.mark.slow
def test_a_killed_import_is_finished_by_the_same_command_with_no_doubles(mannerly):
    check_kills(mannerly, lambda: len(list(mannerly.data.glob("warc/*/*/*.warc.gz"))), 2)
    found = answers_in(mannerly.run("runs"))
    assert len(found) == len(set(found)) == 1215


@pytest.mark.servers
def test_it_is_the_same_with_postgresql_and_s3(mannerly, cluster):
    files = cluster.folder(mannerly.data).files
    check_kills(mannerly, lambda: len(list(files.under("warc"))), 1, **cluster.keywords)
    first = write(mannerly.folder / "first.warc.gz", second_file() + first_file())
    imported(mannerly, first, "--for", "site", "-a", f"url={SITE}/", **cluster.keywords)
    result = reparsed(mannerly, "site", f"url={SITE}/", MIN_SUCCESS_RATE=0.9, **cluster.keywords)
    assert titles(result) == sorted(["Home", "member", "bearer", *READ])
    cluster.download(mannerly.data)
    found = [each for each in answers_in(result) if each[1][-1].isdigit()]
    assert len(found) == len(set(found)) == 1215


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(mannerly):
    block = warcs.http(bytes(2**20), headers={"Content-Type": "video/mp4"})
    with gzip.open(mannerly.folder / "a.warc.gz", "wb", compresslevel=1) as file:
        for number in range(300):
            file.write(record("response", at(f"v{number}"), block, {"WARC-Block-Digest": None}))
    result = mannerly.run("import", "a.warc.gz")
    assert ("300 imported" in result.stdout, result.peak_mb < 220) == (True, True)


@pytest.mark.slow
def test_the_archive_alone_brings_back_a_folder_whose_state_is_lost(mannerly, serve):
    shop = Shop(serve, 4)
    shop.pages |= {
        "/robots.txt": plain(ROBOTS),
        "/old": redirect("/t0"),
        "/t3": Reply(product(3, "3.00")),
    }
    mannerly.crawl("products", url=shop.url)
    shop.pages["/t1"] = product(1, "25.00")
    before = mannerly.crawl("products", url=shop.url)
    shutil.move(mannerly.data, lost := mannerly.folder / "lost")
    (lost / "state.sqlite").unlink()
    assert "mannerly import" in mannerly.run("runs", DATA_DIR=lost).stderr
    hits = len(shop.server.log)
    assert set(imported(mannerly, lost / "warc")["records"]) == {"imported", "request", "other"}
    after = reparsed(mannerly, "products", f"url={shop.url}")
    same = ("warc_record", "robots_record", "robots_verdict", "content_hash", "fetched_at", "usage")

    def kept(result):
        return {
            row["sku"]: [row["price"], *map(row["provenance"].get, same)] for row in result.rows
        }

    assert (len(after.rows), kept(after), len(shop.server.log)) == (4, kept(before), hits)
    assert verified(mannerly) == (4, 0, {})
    assert prices(mannerly.crawl("products", url=shop.url).rows) == prices(before.rows)
