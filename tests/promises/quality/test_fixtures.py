"""Fixtures and the archive let a spider be worked on without the site."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tests.harness import BIN, TIMEOUT
from tests.sites import page, plain, redirect

SPIDER = """
    from crawler import Key, ListingSpider, Money, Record, css

    class Tool(Record):
        name: Key[str] = css("h1")
        price: Money = css(".now")
        shelf: str | None = css(".shelf")

    class Tools(ListingSpider):
        name = "tools"
        detail_links = "nav a"
        record = Tool

        def detail_request(self, url):
            return super().detail_request(url, shelf=self.start_urls[0])
"""


@pytest.fixture(scope="module")
def saved(serve, new_mannerly):
    site = serve(
        {
            "/?token=hunter2hunter2": page("Tools", links=["/old"]),
            "/old": redirect("/saw"),
            "/saw": page("Saw", extra='<p class="now">£9.50</p><p class="was">£12.00</p>'),
        }
    )
    mannerly = new_mannerly()
    mannerly.spider(
        SPIDER.replace("record =", f"start_urls = ['{site.url}/?token=hunter2hunter2']; record =")
    )
    assert mannerly.crawl("tools").code == 0
    site.log.clear()
    assert mannerly.run("fixture", "tools", f"{site.url}/saw").code == 0
    [folder] = mannerly.folder.glob("fixtures/tools/*")
    return SimpleNamespace(site=site, mannerly=mannerly, folder=folder)


@pytest.fixture
def changed(saved, mannerly):
    """The fixture alone, with no archive, and a spider that now reads the old price."""
    shutil.copytree(saved.mannerly.folder / "fixtures", mannerly.folder / "fixtures")
    mannerly.spider(SPIDER.replace(".now", ".was"))
    return mannerly


def test_a_fixture_holds_the_page_and_what_the_spiders_own_way_to_it_gives(saved):
    [item] = json.loads((saved.folder / "expected.json").read_bytes())["items"]
    assert item == {
        "name": "Saw",
        "price": {"amount": "9.50", "currency": "GBP"},
        "shelf": f"{saved.site.url}/?token=REDACTED",
    }
    assert "£9.50" in (saved.folder / "response.html").read_text("utf-8")
    assert not any(b"hunter2" in file.read_bytes() for file in saved.folder.iterdir())
    assert saved.site.log == []


def test_check_shows_the_field_that_differs(saved, changed):
    result = changed.run("check")
    assert result.code == 3
    assert result.stdout.splitlines()[1:] == [
        '    item 1, price.amount: expected "9.50", got "12.00"',
        "1 fixture, 1 failed.",
    ]
    assert saved.site.log == []
    assert not changed.data.exists()


@pytest.mark.slow
def test_the_pytest_line_fails_on_a_difference_until_it_is_accepted(changed):
    (changed.folder / "test_it.py").write_text(
        "from crawler import fixture_tests\ntest_fixtures = fixture_tests()\n"
    )

    def run_pytest():
        return subprocess.run(
            [BIN / "pytest"], cwd=changed.folder, capture_output=True, text=True, timeout=TIMEOUT
        ).stdout

    assert 'price.amount: expected "9.50", got "12.00"' in run_pytest()
    assert changed.run("check", "--update").code == 0
    assert "1 passed" in run_pytest()


@pytest.mark.slow
def test_check_fails_on_a_spider_that_raises_and_on_a_damaged_fixture(changed):
    [folder] = changed.folder.glob("fixtures/tools/*")
    shutil.copytree(folder, folder.with_name("damaged"))
    (folder.with_name("damaged") / "expected.json").write_text("{")
    changed.spider(SPIDER + "\n        def read(self, response, **values): return 1 / 0\n")
    result = changed.run("check")
    assert result.code == 3
    assert "ZeroDivisionError" in result.stdout
    assert "expected.json cannot be read" in result.stdout


@pytest.mark.slow
def test_shell_and_parse_work_on_the_archived_copy(saved):
    run, url = saved.mannerly.run, f"{saved.site.url}/saw"
    shell = run("shell", "--archived", url, "-c", "response.css('.was::text').get()")
    parse = run("parse", "--archived", "--spider", "tools", "-c", "parse_detail", url)
    assert shell.stdout.strip() == "£12.00"
    assert (parse.code, "9.50" in parse.stdout) == (0, True)
    assert "Deprecat" not in parse.output
    assert saved.site.log == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["fixture", "tools"],
        ["shell", "--archived", "-c", "response.text"],
        ["parse", "--archived", "--spider", "tools"],
    ],
)
def test_a_page_that_is_not_archived_is_said_to_be_so_and_is_not_fetched(saved, command):
    result = saved.mannerly.run(*command, f"{saved.site.url}/axe")
    assert result.code != 0
    assert "archive" in result.stderr
    assert "Traceback" not in result.stderr
    assert saved.site.log == []


@pytest.mark.slow
def test_the_shell_does_not_wait_for_a_page_once_its_crawl_has_ended(serve, mannerly):
    site = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 30"), "/": page("Late")})
    result = mannerly.run(
        "shell", site.url, "-c", "response.text", CLOSESPIDER_TIMEOUT=1, timeout=25
    )
    assert result.code == 5
    assert "was not fetched" in result.stderr
