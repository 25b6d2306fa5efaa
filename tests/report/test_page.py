"""The report says what the store knows, the verdict first."""

from types import SimpleNamespace

import pytest
from parsel import Selector
from sqlalchemy import update

from crawler.gates.run_result import RunResult
from crawler.report.charts import histogram
from crawler.report.trends import percent
from crawler.run import shutdown
from crawler.store.db.schema import exchanges, run_sources
from crawler.store.queries.past_runs import find_run
from crawler.store.queries.traffic import size_class
from crawler.store.runs.versions import note_versions
from crawler.store.values.entries import Extractor
from tests.report.made_up import HOSTILE, hostile_night, products


def read(path):
    return Selector(path.read_text("utf-8"))


def texts(page, css):
    return [each.xpath("normalize-space()").get() for each in page.css(css)]


def test_a_failed_run_begins_with_its_gate_and_the_accept_command(store):
    path = store.night({"a.test": products(3)}, {"a.test": "a.test: brand emptied"})
    first = texts(read(path), "main > :first-child")[0]
    assert first.startswith("Run failed")
    assert "a.test: brand emptied" in first
    assert f"mannerly accept {path.parent.name}" in first


def test_a_good_run_offers_nothing_to_accept_and_leaves_no_scratch_file(store):
    path = store.night({"a.test": products(3)})
    assert "mannerly accept" not in path.read_text("utf-8")
    assert sorted(file.name for file in path.parent.iterdir()) == ["report.html", "run.json"]


def test_an_accepted_source_keeps_its_gate_and_is_not_offered_again(store):
    def accept(db, run):
        db.execute(update(run_sources).values(accepted=True))

    path = store.night({"a.test": products(3)}, {"a.test": "emptied"}, before_report=accept)
    [verdict] = texts(read(path), "#verdict")
    assert "emptied" in verdict
    assert "Accepted since" in verdict
    assert "mannerly accept" not in verdict


def test_a_run_with_nothing_in_it_has_a_report(store):
    assert "no source gave a page" in texts(read(store.night({})), "h1")[0]


def test_fill_rates_and_sizes_stand_against_the_baseline_and_not_a_failed_run(store):
    baseline = store.night({"a.test": products(4)}).parent.name
    store.night({"a.test": products(4, brand=None)}, {"a.test": "emptied"}, size=10**6)
    rows = products(1) + products(3, brand=None)
    page = read(store.night({"a.test": rows}, {"a.test": "emptied"}, size=500))
    assert texts(page, ".fell") == ["brand100% → 25%"]
    assert baseline in texts(page, "#fill")[0]
    assert "4 KiB to 5.66 KiB: 0 (baseline 3)" in texts(page, "#sizes title")
    assert "MiB" not in texts(page, "#sizes")[0]


def test_trends_mark_the_run_in_which_the_extractor_changed(store):
    for selector, how_many in [("h1", 5), ("h1", 6), ("h2", 2)]:
        used = [Extractor("Book", "1", selector, {"title": selector})]
        path = store.night(
            {"a.test": products(how_many)},
            before_report=lambda db, run, used=used: note_versions(db, run, used, 0),
        )
    chart = read(path).css("#trends figure")[0]
    assert [title.rpartition(" ")[2] for title in texts(chart, "title")] == ["5", "6", "2"]
    assert chart.css(".change::attr(x1)").getall() == chart.css("circle::attr(cx)").getall()[-1:]


def test_the_host_that_pushed_back_comes_before_a_busier_one(store):
    def limit(db, run):
        db.execute(update(exchanges).filter_by(host="b.test").values(status=429, asked=30, gap=4))

    page = read(store.night({"a.test": products(5), "b.test": products(1)}, before_report=limit))
    expected = ["b.test", "1", "80 ms", "4.0 s", "4.0 s", "1", "–", "–", "30 s"]
    assert texts(page, "#pace td")[:9] == expected


def test_invalid_items_are_grouped_by_reason_whatever_the_value(store):
    rows = [{"invalid": f"price: '{text}' is no amount"} for text in "abc"]
    page = read(store.night({"a.test": [*rows, {"invalid": "name is missing"}]}))
    assert texts(page, "#invalid .reason > b") == ["3", "1"]


def test_a_small_failed_source_is_among_the_samples(store):
    sources = {"big.test": products(200), "small.test": products(1, note="Accept our cookies")}
    page = read(store.night(sources, {"small.test": "odd"}))
    assert "Accept our cookies" in texts(page, "blockquote")[0]
    assert len(page.css("blockquote")) == 8


def test_a_sites_text_stays_text_and_only_http_is_linked(store):
    page = read(hostile_night(store))
    assert not page.css("script, img")
    for section in ("#verdict", "#invalid", "#samples"):
        assert HOSTILE in texts(page, section)[0]
    assert "\u202e" not in page.get()
    links = [link.attrib for link in page.css("a:not([href^='#'])")]
    assert {"href": "https://evil.test/a", "rel": "noreferrer"} in links
    assert all(link["href"].startswith("http") and link["rel"] == "noreferrer" for link in links)


def test_among_many_sources_the_failed_come_first_and_every_one_is_named(store):
    sources = {f"s{n}.test": products(1) for n in range(300)}
    page = read(store.night(sources, {"s299.test": "emptied"}))
    [listing] = texts(page, "#sources")
    assert texts(page, "#sources td")[0] == "s299.test"
    assert all(name in listing for name in sources)
    assert len(page.css("#fill details")) == 20


def test_a_report_that_cannot_be_written_is_logged_and_changes_nothing(store, caplog):
    path = store.night({"a.test": products(1)})
    path.unlink()
    path.mkdir()
    with store.database.read() as db:
        run = find_run(db, "last")
    worker = SimpleNamespace(database=store.database, folder=store.folder, run=run)
    run_result = RunResult.begin(run, {}, "finished", 1, 1)
    before = run_result.to_json()
    shutdown._write_report(worker, run_result)
    assert "The report could not be written" in caplog.text
    assert run_result.to_json() == before


@pytest.mark.parametrize("size", [0, 1, 1023, 1024, 2**26])
def test_any_body_size_has_a_bar(size):
    assert [bar.height for bar in histogram({size_class(size): 7}, {}) if bar.height] == [100]


def test_a_rate_is_never_rounded_to_all_or_to_nothing():
    assert [percent(n) for n in (0, 1e-6, 0.99999, 1)] == ["0%", "0.1%", "99.9%", "100%"]
