"""A run ends with a few plain lines that say what happened and what to do."""

from pathlib import Path

import pytest

from crawler.base.outcomes import Status
from crawler.gates.run_result import RunResult
from crawler.gates.source_gates import Gate
from crawler.gates.summary import accept_command, summary
from crawler.store.files.data_folder import Folder
from crawler.store.queries.tallies import Problem


def lines(status, ending="finished", **fields):
    run_result = RunResult(Status(status), "r1", "site", {}, "crawl", "", "", 12, ending, **fields)
    return summary(run_result, Folder(Path("data")))


def test_a_good_run_says_what_it_got_and_where_that_is():
    assert lines("passed", pages={"ok": 1200, "gone": 0}, items=1, feeds={"out.csv": 1}) == [
        "Run passed after 12 s.",
        "  URLs    1,200: 1,200 ok",
        "  Items   1 published",
        "  Feed    out.csv (1 item)",
        "  Data    data, with this run in runs/r1/run.json",
    ]


@pytest.mark.parametrize(
    ("status", "ending", "fields", "told"),
    [
        ("passed", "finished", {"sources": {"passed": 60, "failed": 2}}, "2 sources failed"),
        ("partial", "closespider_timeout", {}, "closespider_timeout"),
        ("failed", "finished", {"sources": {"passed": 2, "failed": 1}}, "1 of 3 sources"),
        ("blocked", "finished", {}, "no source gave a page"),
        ("crashed", "crashed", {"error": "disk full"}, "disk full. Run the same command"),
        ("interrupted", "shutdown", {}, "again to resume"),
        ("interrupted", "offline", {}, "our own network"),
        ("interrupted", "postponed", {"run_again_at": "noon"}, "again after noon"),
    ],
)
def test_the_first_line_says_why(status, ending, fields, told):
    assert told in lines(status, ending, **fields)[0]


def test_held_items_are_pointed_to():
    text = "\n".join(lines("interrupted", items_held=2, held_feeds={"out.held.csv": 2}))
    assert "out.held.csv (2 items, not published)" in text


def test_many_troubles_in_a_sites_own_words_stay_few_short_and_printable():
    found = lines(
        "blocked",
        gates=[Gate("success", False, f"s{n} failed", f"s{n}") for n in range(100)],
        problems=[Problem("failed", "\x1b[2J\n" + "x" * 9000, 2, "y" * 9000)] * 20,
    )
    assert len(found) <= 12
    assert all(line.isprintable() and len(line) < 500 for line in found)


def test_the_report_is_named_only_if_it_was_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "report.html" not in "".join(lines("passed"))
    Path("data/runs/r1").mkdir(parents=True)
    Path("data/runs/r1/report.html").touch()
    assert lines("passed")[-1] == "  Report  data/runs/r1/report.html"


def test_a_failed_run_gives_the_command_that_accepts_it():
    assert lines("failed", sources={"passed": 0, "failed": 1})[-1].endswith("mannerly accept r1")


def test_the_accept_command_names_a_data_folder_that_is_not_the_default():
    assert (
        accept_command("r1", Folder(Path("my data"))) == "mannerly accept r1 -s 'DATA_DIR=my data'"
    )
