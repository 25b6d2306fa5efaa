"""DuckDB and Hugging Face `datasets` load an export as it is, offline."""

import json
from datetime import date
from pathlib import Path

import pytest

from tests.feeds.stored import document

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("kind", ["parquet", "jsonl", "jsonl.gz"])]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("huggingface")))
        for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
            patch.setenv(name, "1")
        module = pytest.importorskip("datasets")
        assert module.config.HF_HUB_OFFLINE
        yield module


def duck(kind, columns="*"):
    config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    reader = "read_parquet" if kind == "parquet" else "read_json"
    with pytest.importorskip("duckdb").connect(config=config) as db:
        return db.sql(f"SELECT {columns} FROM {reader}('corpus/*.{kind}')").fetchall()


def every_way(datasets, kind):
    by_pattern = {"path": "parquet" if kind == "parquet" else "json"}
    by_pattern["data_files"] = str(Path(f"corpus/*.{kind}").absolute())
    for how in ({"path": "corpus"}, by_pattern):
        for streaming in (False, True):
            yield list(datasets.load_dataset(**how, split="train", streaming=streaming))


def by_title(rows):
    return {row["title"]: row for row in rows}


def test_columns_that_are_empty_in_the_first_shards_load(store, datasets, kind):
    """There are more shards than DuckDB samples."""
    early = [document(f"p{n}", language=None, code="2020-01-02", size=1) for n in range(160)]
    late = [
        document("by", author="Åsa", language="no", language_confidence=0.123456789012345),
        document("barred", barred=["GPTBot"], ai_train=False, code="A1", size=0.5),
        document("nested", parts=[{"n": 1}, {"tags": [["a"]]}], price={"amount": "1.50"}, odd={}),
    ]
    store.add_run(early + late)
    store.export("-O", "corpus/", "--format", kind, "--shard-rows", 4)
    for rows in every_way(datasets, kind):
        found = by_title(rows)
        assert len(rows) == len(found) == 163
        assert found["by"].items() >= late[0].items()
        assert found["barred"].items() >= late[1].items()
        assert found["nested"]["parts"] == [{"n": 1, "tags": None}, {"n": None, "tags": [["a"]]}]
        assert found["p159"]["provenance"] == early[159]["provenance"]
    columns = "title, author, provenance.training_crawlers_barred, provenance.usage.ai_train, code"
    rows = duck(kind, columns)
    assert len(rows) == 163
    assert {row[0]: row[1:] for row in rows if row[0] in ("by", "barred")} == {
        "by": ("Åsa", [], None, None),
        "barred": (None, ["GPTBot"], False, "A1"),
    }


def test_a_date_stays_that_day(store, datasets, kind):
    store.add_run(document(f"p{n}", date="2020-01-02" if n > 4 else None) for n in range(9))
    store.export("-O", "corpus/", "--format", kind, "--shard-rows", 2)
    days = [by_title(rows)["p8"]["date"] for rows in every_way(datasets, kind)]
    assert days[:2] == ["2020-01-02" if kind == "parquet" else date(2020, 1, 2)] * 2
    assert {str(day)[:10] for day in days} == {"2020-01-02"}
    assert {str(day) for (day,) in duck(kind, "date")} == {"2020-01-02", "None"}


def test_a_second_export_is_not_hidden_by_the_cache_of_the_first(store, datasets, kind):
    store.add_run([document("a", source="a.test"), document("b", source="b.test")])
    for name in "ab":
        store.export("-O", "corpus/", "--format", kind, "--source", f"{name}.test")
        assert [list(by_title(rows)) for rows in every_way(datasets, kind)] == [[name]] * 4


def test_the_card_is_not_taken_for_data(store, datasets, kind):
    store.add_run([document("a")])
    store.export("-O", "corpus/", "--format", kind)
    builder = "parquet" if kind == "parquet" else "json"
    loaded = datasets.load_dataset(builder, data_dir=str(Path("corpus").absolute()))
    assert json.dumps(list(loaded["train"])) == json.dumps([document("a")])


def test_an_empty_export_gives_no_rows(store, datasets, kind):
    """Without streaming, `datasets` refuses any split that has no rows."""
    store.add_run([document("a")])
    store.export("-O", "corpus/", "--format", kind, "--language", "de")
    stream = datasets.load_dataset("corpus", split="train", streaming=True)
    assert list(stream) == []
    assert {"url", "text", "provenance"} <= set(stream.features)
    assert duck(kind, "text, provenance.source" if kind == "parquet" else "*") == []


def test_long_documents_load(store, datasets, kind):
    """In JSONL, as long as the export lets pass without a warning."""
    length = 12_000_000 if kind == "parquet" else 990_000
    store.add_run([document("a", text="x" * length), document("b", text="y", author="Åsa")])
    store.export("-O", "corpus/", "--format", kind)
    for rows in every_way(datasets, kind):
        assert sorted(len(row["text"]) for row in rows) == [1, length]
    assert sorted(duck(kind, "length(text)")) == [(1,), (length,)]
