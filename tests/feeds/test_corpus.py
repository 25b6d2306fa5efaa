"""A folder of shards: how it is cut, what its card says, and how it is replaced."""

import gzip
import json
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml
from markdown_it import MarkdownIt

from crawler.base.errors import UserError
from crawler.feeds import corpus, folder_swap
from crawler.feeds.data_card import FACTS
from tests.feeds.stored import document
from tests.sites import prose

FORMATS = ["parquet", "jsonl", "jsonl.gz"]
CORPUS = Path("corpus")


def rows_of(path):
    if path.suffix == ".parquet":
        return pq.ParquetFile(path).read(use_threads=False).to_pylist()
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.decode().splitlines()]


def shards():
    return sorted(CORPUS.glob("part-*"))


def facts():
    return json.loads((CORPUS / FACTS).read_bytes())


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def snapshot(folder=CORPUS):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", FORMATS)
def test_shards_by_rows_hold_every_item_once(store, kind):
    documents = [document(f"p{n}", text=f"one\u2028line {n}") for n in range(10)]
    store.add_run(documents)
    store.export("-O", "corpus", "--format", kind, "--shard-rows", 4)
    assert [path.name for path in shards()] == [f"part-0000{n}.{kind}" for n in range(3)]
    assert [rows_of(path) for path in shards()] == [documents[:4], documents[4:8], documents[8:]]


@pytest.mark.parametrize("kind", FORMATS)
def test_shards_by_size_are_nearly_full_and_never_over(store, kind):
    store.add_run(document(f"p{n}", text=prose(n, 10) + os.urandom(500).hex()) for n in range(600))
    store.export("-O", f"corpus/:{kind}", "--shard-size", "150 kB")
    *full, last = [path.stat().st_size for path in shards()]
    assert full
    assert all(100_000 < size <= 150_000 for size in full)
    assert last <= 150_000
    assert sum(len(rows_of(path)) for path in shards()) == 600


def test_a_document_larger_than_a_shard_gets_one_of_its_own(store):
    store.add_run([document("a"), document("b", text="long " * 2000), document("c")])
    store.export("-O", "corpus/", "--format", "jsonl", "--shard-size", "2KB")
    assert [[row["title"] for row in rows_of(path)] for path in shards()] == [["a"], ["b"], ["c"]]


def test_the_card_counts_what_is_there_and_what_was_dropped(store):
    store.add_run(
        [
            document("a", date="2020-01-02", ai_train=True, text="four"),
            document("refused", group="g", ai_train=False),
            document("mirror", group="g", rank=2, source="b.test", barred=["CCBot"], text="five!"),
            document("again", group="g", rank=3),
            document("no", language="no", date="2021-05-06", text="tre"),
            document("french", language="fr"),
            document("elsewhere", source="c.test"),
        ]
    )
    options = "--purpose ai-train --language en,no --min-length 1 --source a.test --source b.test"
    store.export("-O", "corpus/", *options.split())
    card = facts()
    assert (card["items"], card["characters"]) == (3, 12)
    assert card["sources"] == {"count": 2, "largest": {"a.test": 2, "b.test": 1}}
    assert card["dates"]["stated"] == {"items": 2, "first": "2020-01-02", "last": "2021-05-06"}
    permissions = card["permissions"]
    assert permissions["usage"]["ai_train"] == {"allowed": 1, "refused": 0, "not_stated": 2}
    assert permissions["training_crawlers_barred"] == {"items": 1, "names": {"CCBot": 1}}
    assert card["filters"]["--language"] == "en,no"
    assert card["dropped"] == {
        "filters": {"--source": 1, "--purpose": 1, "--language": 1, "--min-length": 0},
        "duplicates": 1,
        "replaced_by_a_duplicate": 1,
    }
    _, header, text = (CORPUS / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(header)["language"] == ["en", "no"]
    assert "| `--purpose` | 1 |" in text


def test_the_card_counts_each_url_once_by_the_runs_behind_the_dataset(store):
    lost = [
        ("a.test", "cal", "skipped", "trap: /cal/*"),
        ("a.test", "pdf", "skipped", "type: application/pdf"),
        ("shut.test", "", "disallowed"),
    ]
    store.add_run([document("a", state="invalid")], [("a.test", "long ago", "gone")])
    store.add_run([document("a"), document("b")], lost)
    store.add_run([document("a")], [*lost, ("a.test", "b", "failed")])
    store.add_run([document("held", state="held")], lost)
    store.export("-O", "corpus/")
    assert facts()["crawl"]["pages"] == {"ok": 1, "failed": 1, "skipped": 2, "disallowed": 1}
    assert facts()["crawl"]["skipped"] == {"trap": 1, "type": 1}


def test_the_card_stays_short_and_a_sites_words_stay_text(store):
    hostile = "x`|\n# [a](http://b.test) <script>\\|---\x1b"
    many = [document("a", source=f"s{n}.test") for n in range(1500)]
    odd = document("a", source="!" + hostile, barred=[hostile], language=hostile, **{hostile: 1})
    store.add_run([*many, odd], [("s1.test", "b", "skipped", hostile)])
    store.export("-O", "corpus/")
    _, header, text = (CORPUS / "README.md").read_text().split("---\n", 2)
    assert hostile in [each["name"] for each in yaml.safe_load(header)["dataset_info"]["features"]]
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert html.count("<td><code>x\\x60") + html.count("<td><code>!x\\x60") == 3
    assert not any(mark in html for mark in ("<script", "<a ", "\x1b"))
    assert "| 1,481 more | 1,481 |" in text
    assert len(text) < 4000


@pytest.mark.parametrize("swaps", [True, False])
def test_a_new_export_leaves_nothing_of_the_old(store, monkeypatch, swaps):
    if not swaps:
        monkeypatch.setattr(folder_swap, "_exchange", lambda *_: False)
    store.add_run(document(f"p{n}") for n in range(5))
    store.export("-O", "corpus/", "--shard-rows", 1)
    store.export("-O", "corpus", "--format", "jsonl")
    assert names_in(CORPUS) == [".mannerly", "README.md", "part-00000.jsonl"]
    assert names_in(Path()) == ["corpus", "data"]


@pytest.mark.parametrize(
    "name",
    ["notes.txt", "part-00007.parquet", "part-00000.parquet", "README.md", ".mannerly/x", ".git/a"],
)
@pytest.mark.parametrize("exported", [True, False])
def test_a_folder_with_anything_of_the_users_is_refused_and_untouched(store, name, exported):
    store.add_run([document("a")])
    if exported:
        store.export("-O", "corpus/")
    (CORPUS / name).parent.mkdir(parents=True, exist_ok=True)
    (CORPUS / name).write_text("mine")
    before = snapshot()
    with pytest.raises(UserError, match=name.partition("/")[0]):
        store.export("-O", "corpus/")
    assert snapshot() == before


def test_a_file_that_arrives_during_the_export_is_kept(store, monkeypatch):
    store.add_run([document("a")])
    CORPUS.mkdir()
    monkeypatch.setattr(corpus, "sync", lambda _: (CORPUS / "late").write_text("mine"))
    with pytest.raises(UserError, match="late"):
        store.export("-O", "corpus/")
    assert snapshot() == {CORPUS / "late": b"mine"}


def test_the_current_folder_and_a_file_are_not_replaced(store, monkeypatch):
    store.add_run([document("a")])
    Path("file").write_text("mine")
    with pytest.raises(UserError, match="is a file"):
        store.export("-O", "file/")
    CORPUS.mkdir()
    monkeypatch.chdir(CORPUS)
    with pytest.raises(UserError, match="current folder"):
        store.export("-O", ".")


def killed_at(step, store):
    """Exports in a child, which dies before that step of its writing. False if there is none."""
    if not (child := os.fork()):
        steps = count()

        def dying(original):
            def wrapper(*args, **kwargs):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return original(*args, **kwargs)

            return wrapper

        try:
            for name in ("fsync", "replace", "unlink", "rmdir", "mkdir"):
                setattr(os, name, dying(getattr(os, name)))
            store.export("-O", "corpus/", "--format", "jsonl", "--shard-rows", 2)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_export_or_the_new(store):
    store.add_run(document(f"p{n}") for n in range(4))
    seen = set()
    for step in count():
        store.export("-O", "corpus/", "--format", "jsonl", "--shard-rows", 1)
        assert names_in(Path()) == ["corpus", "data"]
        store.close()
        if not killed_at(step, store):
            break
        assert [path.name for path in shards()] == [shard["name"] for shard in facts()["shards"]]
        assert sum(len(rows_of(path)) for path in shards()) == 4
        seen.add(len(shards()))
    assert seen == {4, 2}


def test_without_a_swap_an_export_that_was_moved_aside_is_put_back(tmp_path):
    (tmp_path / "new.old").mkdir()
    (tmp_path / "new.old" / "shard").touch()
    (tmp_path / "new.part").mkdir()
    with (
        pytest.raises(shutil.Error),
        folder_swap.replacing_folder(tmp_path / "corpus", tmp_path / "new.part"),
    ):
        raise shutil.Error
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "corpus", tmp_path / "corpus" / "shard"]


@pytest.mark.parametrize(
    ("arguments", "made", "is_folder"),
    [
        ("corpus", "corpus", True),
        ("deep/er/v1.2/", "deep/er/v1.2", True),
        ("v1.2 --shard-rows 5", "v1.2", True),
        ("%(name)s/", "site", True),
        ("corpus:jsonl", "corpus", False),
        ("all.jsonl --format jsonl", "all.jsonl", False),
    ],
)
def test_a_name_without_a_format_is_a_folder(store, arguments, made, is_folder):
    store.add_run([document("a")])
    store.export("-O", *arguments.split())
    assert (Path(made) / "README.md" if is_folder else Path(made)).is_file()


@pytest.mark.parametrize("kind", FORMATS)
def test_a_line_too_long_for_a_loader_is_exported_with_a_warning(store, capsys, kind):
    store.add_run([document("a"), document("b", text="ö" * 500_000)])
    store.export("-O", "corpus/", "--format", kind)
    assert sum(len(rows_of(path)) for path in shards()) == 2
    for told in (capsys.readouterr().err, (CORPUS / "README.md").read_text()):
        assert ("1 line of over 1 MB" in told) == (kind != "parquet")
