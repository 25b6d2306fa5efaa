"""Real wikis and generated manuals give the pages that they have, each once, and little else."""

from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.real_software import GENERATORS, documentation, dokuwiki, mediawiki

pytestmark = [pytest.mark.servers, pytest.mark.timeout(400)]


def two_nights(mannerly, server, start):
    """The first night's result, and what each night asked for."""
    first = mannerly.crawl("site", url=server.url + start)
    asked = server.log
    second = mannerly.crawl("site", url=server.url + start)
    assert (first.code, second.code) == (0, 0)
    assert sorted(row["url"] for row in second.rows) == sorted(row["url"] for row in first.rows)
    assert not {"challenge", "failed", "invalid", "refused"} & set(first.pages)
    assert first.run["traps"] == []
    return first, asked, server.log[len(asked) :]


def check_pages(found, pages, asked):
    real = [name for name in found if name in pages]
    assert sorted(real) == sorted(pages)
    assert len(found) - len(real) <= len(pages) / 10
    assert len(asked) == len({served.path for served in asked})


@pytest.mark.parametrize(("short_urls", "start"), [(False, "/"), (True, "/wiki/Main_Page")])
def test_mediawiki(mannerly, tmp_path_factory, short_urls, start):
    with mediawiki(tmp_path_factory.mktemp("mediawiki"), short_urls=short_urls) as wiki:
        result, asked, again = two_nights(mannerly, wiki, start)
    titles = [unquote(urlsplit(row["url"]).path).split("/", 2)[2] for row in result.rows]
    check_pages([title.replace("_", " ") for title in titles], wiki.pages, asked)
    assert [served.path for served in asked if "action=" in served.path] == []
    assert len(asked) <= 1.3 * len(wiki.pages)
    assert sum(served.status == 304 for served in again) >= len(wiki.pages)
    assert 200 not in {served.status for served in again}


def test_dokuwiki(mannerly, tmp_path_factory):
    """It sends no validators, so its second night cannot be one of 304s."""
    with dokuwiki(tmp_path_factory.mktemp("dokuwiki")) as wiki:
        result, asked, _ = two_nights(mannerly, wiki, "/")
    queries = [parse_qs(urlsplit(row["url"]).query) for row in result.rows]
    names = [query.get("id", ["start"])[0] if set(query) <= {"id"} else None for query in queries]
    check_pages(names, wiki.pages, asked)
    assert [s.path for s in asked if "do=" in s.path and "do=index" not in s.path][1:] == []


# What a generator writes for its own scripts or for old links, and nothing leads to.
NO_PAGES = ("search/", "overview-summary.html", "help.html", "settings.html", "src/")
STARTS = {"rustdoc": "/docs/village", "javadoc": "/docs/index.html", "doxygen": "/docs"}


@pytest.mark.parametrize("generator", GENERATORS)
def test_generated_documentation(mannerly, tmp_path_factory, generator):
    with documentation(generator, tmp_path_factory.mktemp(generator)) as server:
        result, asked, again = two_nights(mannerly, server, STARTS[generator])
    root = server.root / "docs"
    files = {str(file.relative_to(root)) for file in root.rglob("*.html")}
    paths = [row["url"].removeprefix(f"{server.url}/docs/") for row in result.rows]
    found = [f"{path}index.html" if path[-1:] in ("", "/") else path for path in paths]
    check_pages(found, {file for file in files if not file.startswith(NO_PAGES)}, asked)
    assert 200 not in {served.status for served in again}
