"""Items name their schema and extractor, and the history says when and how those changed."""

import pytest

from tests.sites import page

pytestmark = pytest.mark.slow

SPIDER = """
    from crawler import Key, ListingSpider, Record, css

    class Note(Record, version=1):
        title: Key[str] = css("h1")

    class Notes(ListingSpider):
        name = "notes"
        record = Note
"""


@pytest.fixture(scope="module")
def runs(serve, new_mannerly):
    site, mannerly = serve({"/": page("Frost")}), new_mannerly()
    commented = SPIDER.replace('css("h1")', "css( 'h1' )  # the heading")
    selected = SPIDER.replace('"h1"', '"title"')
    results = []
    for source in (SPIDER, commented, selected, selected.replace("version=1", "version=2")):
        mannerly.spider(source)
        results.append(mannerly.crawl("notes", url=site.url, env={"PYTHONDONTWRITEBYTECODE": "1"}))
    return results


def test_an_item_names_its_schema_and_a_fingerprint_that_ignores_layout(runs):
    stamps = [result.rows[0]["provenance"] for result in runs]
    assert [stamp["schema"] for stamp in stamps] == ["Note/1"] * 3 + ["Note/2"]
    assert stamps[0]["extractor"] == stamps[1]["extractor"] != stamps[2]["extractor"]


def test_the_history_has_the_run_and_date_of_each_change(runs):
    history, changed = runs[-1].run["versions"], [runs[0], *runs[2:]]
    assert [version["run"] for version in history] == [result.run_id for result in changed]
    for version, result in zip(history, changed, strict=True):
        assert result.run["started_at"] <= version["since"] <= result.run["ended_at"]


def test_the_history_says_what_changed(runs):
    assert [version["changes"] for version in runs[-1].run["versions"]] == [
        [],
        ["Note.title was changed from Key[str] = css('h1') to Key[str] = css('title')"],
        ["the schema version went from 1 to 2"],
    ]
