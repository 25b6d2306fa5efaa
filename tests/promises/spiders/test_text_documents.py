"""Plain text and Markdown are documents for `site`, and for no other walk."""

import pytest

from tests.sites import Reply, page, plain, prose

LONG = prose("Long", 4000)
GUIDE = f"""---
title: The guide
author: Ada
date: 2020-03-04
---
{prose("Guide")} See [more](more.md), [a page](deep.html) and [outside](../outside.md).
"""


def typed(body, media):
    return Reply(body, headers={"Content-Type": media})


FILES = {
    "/docs/guide.md": plain(GUIDE),
    "/docs/notes.txt": typed(f"Café. {prose('Notes')}".encode("cp1252"), "text/plain"),
    "/docs/long.md": typed(LONG, "application/octet-stream"),
    "/docs/tool.py": plain("import sys\n"),
    "/docs/broken.md": typed(b"\x89PNG\0\0\0", "application/octet-stream"),
    "/docs/pages.txt": plain("http://127.0.0.1/docs/\n"),
    "/docs/robots.txt": plain("User-agent: *\n"),
}
PAGES = FILES | {
    "/docs/": page("Docs", links=FILES),
    "/docs/more.md": typed(f"# More\n\n{prose('More')}", "text/markdown"),
    "/docs/deep.html": page("Deep"),
    "/outside.md": plain(prose("Outside")),
}


@pytest.fixture(scope="module")
def site(serve):
    return serve(PAGES)


@pytest.fixture(scope="module")
def rows(site, new_mannerly):
    result = new_mannerly().crawl("site", url=f"{site.url}/docs/")
    assert result.code == 0
    return {path.removeprefix("/docs/"): row for path, row in result.rows_from(site).items()}


def test_prose_becomes_documents_and_nothing_else_does(rows):
    assert set(rows) == {"", "guide.md", "notes.txt", "long.md", "more.md", "deep.html"}


def test_front_matter_fills_the_fields(rows):
    row = rows["guide.md"]
    assert (row["title"], row["author"], row["date"]) == ("The guide", "Ada", "2020-03-04")
    assert (row["language"], row["text"]) == ("en", GUIDE.split("---")[2].strip())


def test_a_text_is_whole_whatever_its_size_or_encoding(rows):
    assert rows["long.md"]["text"] == LONG.strip()
    assert rows["notes.txt"]["text"].startswith("Café.")


def test_links_out_of_scope_and_to_files_for_programs_are_not_followed(site, rows):
    assert site.hits("/docs/more.md")
    assert not site.hits("/outside.md")
    assert not site.hits("/docs/robots.txt")


@pytest.mark.slow
def test_products_follows_no_link_to_a_text(serve, mannerly):
    shop = serve(PAGES)
    mannerly.crawl("products", url=f"{shop.url}/docs/")
    assert shop.hits("/docs/")
    assert not shop.hits("/docs/guide.md")


@pytest.mark.slow
def test_the_choice_of_main_text_shows_in_the_receipt(serve, mannerly, rows):
    other = serve(PAGES)
    result = mannerly.crawl("site", url=f"{other.url}/docs/deep.html", MAIN_TEXT="trafilatura")
    row = result.rows_from(other)["/docs/deep.html"]
    assert prose("Deep") in row["text"]
    assert row["provenance"]["extractor"] != rows["deep.html"]["provenance"]["extractor"]
