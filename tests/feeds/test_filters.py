"""An export's filters, and which member of a group they leave."""

import json
from pathlib import Path

import pytest

from crawler.base.errors import UserError
from tests.feeds.stored import document

LATER = "2026-04-01T23:59:59.999Z"


def titles(store, *options):
    store.export("-O", "out.jsonl", *options)
    return [json.loads(line)["title"] for line in Path("out.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "abcd"),
        ("--language en", "a"),
        ("--language EN-gb,de --language Norwegian", "abc"),
        ("--language ger", "b"),
        ("--min-confidence 0.6", "ab"),
        ("--min-confidence 0", "abcd"),
        ("--min-length 3", "cd"),
        ("--max-length 3", "abc"),
        ("--min-length 2 --max-length 2", "b"),
        ("--date-from 2020-02-29", "bc"),
        ("--date-to 2020-02", "ab"),
        ("--date-from 2019 --date-to 2019", "a"),
        ("--fetched-from 2026-04-01", "d"),
        ("--fetched-to 2026-04-01", "abcd"),
        ("--fetched-to 2026-03-10T12:00:00Z", "abc"),
        ("--fetched-to 2026-03-10T12:00:00+01:00", ""),
        ("--since 2026-03-11", "d"),
        ("--until 2026-03", "abc"),
        ("--purpose ai-train", "acd"),
        ("--purpose search", "abcd"),
        ("--exclude-training-barred", "abd"),
    ],
)
def test_a_filter_keeps_what_is_known_to_pass(store, options, expected):
    store.add_run(
        [
            document("a", text="x", language_confidence=0.9, date="2019-12-31", ai_train=True),
            document(
                "b",
                text="äö",
                language="de",
                language_confidence=0.6,
                date="2020-02-29",
                ai_train=False,
            ),
            document(
                "c",
                text="xyz",
                language="no",
                language_confidence=0.59,
                published="2020-03-01T00:30:00+02:00",
                barred=["GPTBot"],
            ),
            document("d", text="wxyz", language=None, fetched=LATER),
        ]
    )
    assert titles(store, *options.split()) == list(expected)


@pytest.mark.parametrize("scope", ["", "--history", "--run run1"])
@pytest.mark.parametrize(
    "options", ["--purpose ai-train", "--since 2026-04-01", "--language de", "--source b.test"]
)
def test_the_best_member_that_passes_comes_forward(store, scope, options):
    copy = {"source": "b.test", "fetched": LATER, "language": "de", "state": "copy", "group": "g"}
    store.add_run(
        [
            document("third", rank=3, **copy),
            document("first", rank=1, group="g", ai_train=False),
            document("second", rank=2, **copy),
            document("held", rank=0, **copy | {"state": "held"}),
        ]
    )
    assert titles(store, *scope.split()) == ["first"]
    assert titles(store, *scope.split(), *options.split()) == ["second"]


def test_a_record_refused_on_one_page_comes_from_another(store):
    store.add_run(
        [
            document("own page", identity="sku", ai_train=False),
            document("listing", identity="sku", rank=2, state="copy"),
        ]
    )
    assert titles(store) == ["own page"]
    assert titles(store, "--purpose", "ai-train") == ["listing"]


def test_an_older_version_does_not_stand_in_for_a_page_that_now_refuses(store):
    store.add_run([document("page", title="old")])
    store.add_run([document("page", title="new", ai_train=False, fetched=LATER)], job="another")
    assert titles(store) == ["new"]
    assert titles(store, "--purpose", "ai-train") == []


def test_many_rejections_are_all_counted_and_told(store, capsys):
    store.add_run(document(f"p{n}", language=["en", "de", None][n % 3]) for n in range(2400))
    assert titles(store, "--language", "en") == [f"p{n}" for n in range(0, 2400, 3)]
    told = capsys.readouterr().out
    assert "800 (--language)" in told
    assert "800 (no language)" in told


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--language en,xx", "'xx'"),
        ("--language ,", "--language"),
        ("--purpose training", "ai-train"),
        ("--purpose search --purpose ai-train", "only once"),
        ("--min-confidence 80", "0 to 1"),
        ("--min-confidence nan", "0 to 1"),
        ("--min-length=-1", "whole number"),
        ("--min-length 9 --max-length 8", "nothing can pass"),
        ("--date-from 03/04/2026", "2026-01-31"),
        ("--date-to 2026-13", "2026-01-31"),
        ("--date-from 2026 --date-to 2025", "nothing can pass"),
        ("--fetched-from 2026-01-02 --fetched-to 2026-01-01", "nothing can pass"),
        ("--until soon", "'soon'"),
        ("--shard-size 1000", "--shard-rows"),
        ("--shard-size 0MB", "256MB"),
        ("--shard-rows 0", "at least 1"),
        ("--format csv", "jsonl.gz"),
        ("-O corpus/all.csv", "inside"),
    ],
)
def test_a_bad_value_is_named_and_nothing_is_written(store, options, named):
    store.add_run([document("a")])
    with pytest.raises(UserError, match=named):
        store.export("-O", "corpus/", *options.split())
    assert not Path("corpus").exists()


@pytest.mark.parametrize("option", ["--shard-size=1MB", "--shard-rows=5", "--format=parquet"])
def test_an_option_for_folders_is_not_ignored_for_a_file(store, option):
    with pytest.raises(UserError, match="is for a folder"):
        store.export("-O", "out.jsonl", option)
