"""A folder and a bucket keep files alike."""

import pickle
import random
from contextlib import closing

import pytest

from crawler.store.crash_recovery import recover
from crawler.store.files.data_folder import warc_path
from crawler.store.files.disk import Disk

PATH = warc_path("bücher & co.test", "2026-01-31", "a")


@pytest.fixture
def files(folder):
    folder.spool.mkdir()
    return folder.files


def test_a_file_is_read_back_in_any_order(files):
    chance = random.Random(1)
    data = chance.randbytes(600_000)
    with files.replacing(PATH) as file:
        file.write(data)
    opened = files.open(PATH)
    for position in (*range(0, 700_000, 50_000), *chance.sample(range(600_000), 10)):
        assert opened.read(position, 70_000) == data[position : position + 70_000]
    opened.close()
    assert dict(files.under("warc")) == {PATH: files.size_of(PATH)} == {PATH: 600_000}
    assert files.folders_in("warc") == [PATH.rsplit("/", 2)[0]]


def read_alone(files, position, length):
    with closing(files.open(PATH)) as opened:
        return opened.read(position, length)


def test_a_new_reader_gets_nothing_of_a_file_that_has_been_replaced_or_deleted(files):
    for data in (b"old", b"new"):
        with files.replacing(PATH) as file:
            file.write(data)
        assert read_alone(files, 0, 3) == data
    files.delete(PATH)
    with pytest.raises(FileNotFoundError):
        read_alone(files, 0, 3)


@pytest.mark.servers
def test_neighbouring_records_cost_a_bucket_few_requests_though_each_has_its_own_reader(
    cluster, tmp_path
):
    files, data, asked = cluster.folder(tmp_path).files, random.Random(1).randbytes(10**6), []
    with files.replacing(PATH) as file:
        file.write(data)
    files._s3._client.meta.events.register("before-send.s3.GetObject", lambda **_: asked.append(1))
    assert b"".join(read_alone(files, at, 10_000) for at in range(0, 10**6, 10_000)) == data
    assert len(asked) == 3


def test_a_failed_write_leaves_the_old_file(files):
    with files.replacing(PATH) as file:
        file.write(b"old")
    with pytest.raises(ZeroDivisionError), files.replacing(PATH) as file:
        file.write(b"new" * (1 // 0))
    assert files.read(PATH) == b"old"


def test_a_missing_file_is_told_from_an_outage(files):
    files.delete(PATH)
    assert files.size_of(PATH) == 0
    with pytest.raises(FileNotFoundError):
        files.open(PATH).read(0, 1)


def test_another_process_reads_all_of_a_spool_that_is_synced(folder, files):
    spool = files.new_spool("spool/a.spool")
    elsewhere = pickle.loads(pickle.dumps(folder)).files
    for number, piece in enumerate((b"one ", b"two ", b"six "), 1):
        spool.write(piece)
        spool.sync()
        assert elsewhere.size_of("spool/a.spool") == 4 * number
    opened = elsewhere.open("spool/a.spool")
    assert opened.read(2, 8) == b"e two si"
    opened.close()
    spool.close()
    elsewhere.delete("spool/a.spool")
    assert not list(files.under("spool"))


def test_many_staged_files_all_arrive_and_a_fence_stops_any(folder, tmp_path):
    def fenced():
        raise RuntimeError

    def write(check, paths):
        staged = folder.files.staging(tmp_path / "scratch.part", check)
        try:
            for path in paths:
                with staged.replacing(path) as file:
                    file.write(path.encode())
            staged.finish()
        finally:
            staged.discard()

    paths = [warc_path(f"site{number}.test", "2026-01-31", "a") for number in range(70)]
    with pytest.raises(RuntimeError):
        write(fenced, paths)
    assert list(folder.files.under("warc")) == []
    write(lambda: None, paths)
    assert [folder.files.read(path).decode() for path in paths] == paths
    assert list(tmp_path.glob("*.part")) == []


def test_recovery_removes_the_copies_that_a_killed_recovery_has_left(database, folder):
    folder.spool.mkdir(exist_ok=True)
    for number in range(2):
        (folder.spool / f"recovery.{number}.part").write_text("A site's words")
    recover(database, folder)
    assert list(folder.spool.iterdir()) == []


def test_short_records_are_read_back_in_any_order_and_as_a_spool_grows(files):
    chance, spool, data = random.Random(1), files.new_spool("spool/a.spool"), b""
    opened = files.open("spool/a.spool")
    for _ in range(3):
        spool.write(piece := chance.randbytes(10_000))
        spool.sync()
        data += piece
        for position in (*chance.sample(range(len(data)), 30), *range(0, len(data), 700)):
            assert opened.read(position, 700) == data[position : position + 700]
    opened.close()
    spool.close()


def test_a_staged_file_takes_nothing_from_a_part_that_was_left_behind(tmp_path):
    (left := tmp_path / "scratch.0.part").write_text("longer than the new one")
    left.chmod(0o666)
    staged = Disk(tmp_path).staging(tmp_path / "scratch.part", lambda: None)
    with staged.replacing(PATH) as file:
        file.write(b"new")
    staged.finish()
    assert (tmp_path / PATH).read_bytes() == b"new"
    assert (tmp_path / PATH).stat().st_mode & 0o777 == 0o600
