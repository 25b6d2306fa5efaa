"""The fingerprint follows what code does, and a change of it can be named."""

import importlib.util
import itertools
import sys

import pytest

from crawler.extract.fingerprint import changes, describe_code, fingerprint

SOURCE = """
import scrapy

def tidy(text):
    return text.strip()

class Shop(scrapy.Spider):
    name = "shop"
    start_urls = ["https://shop.test/"]
    next_page = "a.next"
    api_key = "hunter2-hunter2"

    def parse(self, response):
        yield {"title": tidy(response.css("h1::text").get())}

class Other(scrapy.Spider):
    name = "other"
    next_page = "a.more"
"""
_numbers = itertools.count()


@pytest.fixture
def described(tmp_path, monkeypatch):
    def describe(source):
        path = tmp_path / f"shop{next(_numbers)}.py"
        path.write_text(source, "utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, module)
        spec.loader.exec_module(module)
        return describe_code(module.Shop, dict)

    return describe


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('    next_page = "a.next"', "    # Paging.\n    next_page = (\n'a.next')", []),
        ("response):\n", "response):\n        'Reads a page.'\n", []),
        ("shop.test", "store.test", []),
        ("a.more", "a.older", []),
        ("a.next", "li.next", ["Shop.next_page was changed from 'a.next' to 'li.next'"]),
        ("h1::text", "h2::text", ["Shop.parse() was changed"]),
        ("strip", "lower", ["tidy() was changed"]),
        ('    next_page = "a.next"\n', "", ["Shop.next_page was removed"]),
    ],
)
def test_only_a_change_to_the_spiders_extraction_counts_and_is_named(described, old, new, told):
    assert old in SOURCE
    before, after = described(SOURCE), described(SOURCE.replace(old, new))
    assert changes(before, after) == told
    assert (fingerprint(before) == fingerprint(after)) == (not told)


def test_a_key_in_the_code_is_not_stored(described):
    assert "hunter2" not in str(described(SOURCE))
