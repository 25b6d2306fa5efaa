"""Every way of packing gives the same records, and damage costs nothing that precedes it."""

import gzip
import random
import zipfile

import pytest

from crawler.importing.warc_files import Damage, WarcRecord, parse_digest, read_file
from tests.sites import prose
from tests.warcs import by_record, digest, record

BLOCKS = [prose(n, sentences=1 + 60 * (n % 4)).encode() for n in range(12)]
RECORDS = [record("resource", f"http://a.test/{n}", block) for n, block in enumerate(BLOCKS)]
UNCHECKED = [record("resource", "http://a.test/", b, {"WARC-Block-Digest": None}) for b in BLOCKS]
PACKINGS = {
    "by record": by_record,
    "as a whole": lambda records: gzip.compress(b"".join(records)),
    "uncompressed": b"".join,
}


@pytest.fixture
def read(tmp_path):
    def blocks_and_damage(data, max_block=2**20):
        (tmp_path / "a").write_bytes(data)
        found = list(read_file(tmp_path / "a", max_block))
        blocks = [each.block for each in found if isinstance(each, WarcRecord)]
        return blocks, [each.what for each in found if isinstance(each, Damage)]

    return blocks_and_damage


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
def test_any_packing_gives_every_record(read, pack):
    assert read(pack(RECORDS)) == (BLOCKS, [])


def test_gzip_members_may_end_anywhere_and_be_followed_by_padding(read):
    data = b"".join(RECORDS)
    members = by_record(data[at : at + 777] for at in range(0, len(data), 777))
    assert read(members + bytes(20_000)) == (BLOCKS, [])


def test_a_wacz_gives_the_records_of_all_its_warc_files(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.wacz", "w") as package:
        package.writestr("archive/a.warc.gz", by_record(RECORDS[:5]))
        package.writestr("indexes/index.cdx.gz", gzip.compress(b"test,a)/ 2020"))
        package.writestr("archive/b.warc", b"".join(RECORDS[5:]), zipfile.ZIP_DEFLATED)
    assert read((tmp_path / "a.wacz").read_bytes()) == (BLOCKS, [])


def test_so_does_a_wacz_of_wacz_files(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.wacz", "w") as outer:
        for name, records in (("a.wacz", RECORDS[:5]), ("b.wacz", RECORDS[5:])):
            with zipfile.ZipFile(tmp_path / name, "w") as package:
                package.writestr("archive/a.warc.gz", by_record(records))
            outer.write(tmp_path / name, name)
    assert read((tmp_path / "all.wacz").read_bytes()) == (BLOCKS, [])


@pytest.mark.parametrize("records", [RECORDS, UNCHECKED], ids=["digests", "none"])
@pytest.mark.parametrize("name", ["by record", "uncompressed"])
def test_a_cut_costs_only_the_record_that_it_goes_through(read, name, records):
    pack, chance = PACKINGS[name], random.Random(1)
    for _ in range(40):
        whole = chance.randrange(1, len(records))
        last = pack(records[whole : whole + 1])
        blocks, damage = read(pack(records[:whole]) + last[: chance.randrange(1, len(last) - 30)])
        assert (blocks, damage) == (
            BLOCKS[:whole],
            [f"it is cut short after {whole} record{'s' * (whole > 1)}. No record follows"],
        )


@pytest.mark.parametrize("records", [RECORDS, UNCHECKED], ids=["digests", "none"])
def test_a_changed_byte_costs_its_own_gzip_member_alone(read, records):
    members, chance = list(map(gzip.compress, records)), random.Random(2)
    for _ in range(150):
        which = chance.randrange(len(members))
        bad = bytearray(members[which])
        bad[chance.randrange(10, len(bad) - 9)] ^= 1 << chance.randrange(8)
        blocks, damage = read(b"".join([*members[:which], bad, *members[which + 1 :]]))
        assert (blocks, bool(damage)) in [
            (BLOCKS[:which] + BLOCKS[which + 1 :], True),
            # The bit was one that deflate does not use.
            (BLOCKS, False),
        ]


def test_a_garbled_start_costs_the_first_gzip_member_alone(read):
    first = gzip.compress(RECORDS[0], compresslevel=0).replace(b"WARC/", b"WBRC/", 1)
    blocks, damage = read(first + by_record(RECORDS[1:]))
    assert (blocks, len(damage)) == (BLOCKS[1:], 1)


def test_corruption_of_a_whole_gzip_file_spares_what_precedes_it(read):
    data = bytearray(PACKINGS["as a whole"](RECORDS))
    data[-300:-250] = b"\xff" * 50
    blocks, damage = read(bytes(data))
    assert (blocks, bool(damage)) == (BLOCKS[:11], True)


def test_an_uncompressed_file_is_read_on_after_a_changed_body_and_after_a_hole(read):
    records = list(RECORDS)
    records[2] = records[2].replace(b"The", b"Teh")
    records[6] = records[6][:900]
    blocks, damage = read(b"".join(records))
    assert blocks == [block for n, block in enumerate(BLOCKS) if n not in (2, 6)]
    assert ["digest" in what for what in damage] == [True, False]


def test_only_the_start_of_a_block_over_the_limit_is_held(read):
    blocks, damage = read(by_record([record("resource", "urn:a", bytes(2**23)), RECORDS[0]]))
    assert (len(blocks[0]), blocks[1:], damage) == (2**18, BLOCKS[:1], [])


@pytest.mark.parametrize(
    ("data", "what"),
    [
        (b"", "it is empty"),
        (b"<html>" + RECORDS[0], "it is not a WARC or WACZ file"),
        (gzip.compress(b"filedesc://old.arc", mtime=0), "it is not a WARC or WACZ file"),
        (b"PK\x03\x04 and no more", "it is a cut or corrupt WACZ file"),
    ],
)
def test_another_kind_of_file_is_named_as_such(read, data, what):
    blocks, [damage] = read(data)
    assert (blocks, damage[: len(what)]) == ([], what)


def test_a_digest_is_the_same_in_base_32_and_hexadecimal():
    assert parse_digest(digest("")) == parse_digest(
        "SHA-1:da39a3ee5e6b4b0d3255bfef95601890afd80709"
    )
    assert parse_digest("crc32:1234") == parse_digest("sha1:zz") == parse_digest("") == ("", b"")
