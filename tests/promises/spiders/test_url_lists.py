"""`-a urls=FILE` takes a list as people save it, and names the lines that it cannot use."""

import pytest

from tests.sites import Reply, error, page, page_hits

SAVED = {
    "excel on windows": (
        "cp1252",
        "Fournisseurs à vérifier;;\r\nNom;Adresse;Prix\r\n;;\r\n"
        'Café;{url}/café;1,50\r\n"Thé; vert";{url}/b;2,00\r\n',
    ),
    "unicode text": ("utf-16", "name\turl\r\nCafé\t{url}/café\r\n\r\nTea\t{url}/b\r\n"),
    "csv with a bom": ("utf-8-sig", 'url,note\n{url}/café,"one, two"\n# resting\n"{url}/b",\n'),
}


@pytest.fixture
def server(serve):
    return serve(lambda hit: error(404) if hit.path == "/robots.txt" else Reply(page(hit.path)))


def crawl(mannerly, data):
    (mannerly.folder / "list.csv").write_bytes(data)
    return mannerly.crawl("site", urls="list.csv", follow=0, RETRY_TIMES=0)


@pytest.mark.parametrize("kind", SAVED)
def test_a_table_is_read_as_it_was_saved(server, mannerly, kind):
    codec, text = SAVED[kind]
    result = crawl(mannerly, text.format(url=server.url).encode(codec))
    assert (result.code, result.pages) == (0, {"ok": 2})
    assert sorted(hit.path for hit in page_hits(server)) == ["/b", "/caf%C3%A9"]
    assert "list.csv line" not in result.output


def test_bad_lines_are_reported_by_number_and_the_rest_is_crawled(serve, server, mannerly):
    closed = serve.refusing().replace("http://127.0.0.1", "shop.localhost")
    lines = [
        "# My shops",
        f"  {server.url}/a  # the first",
        "",
        "htp://typo.localhost/",
        f"127.0.0.1:{server.port}/bare",
        f"{server.url}/a",
        "ftp://files.localhost/",
        closed,
    ]
    result = crawl(mannerly, "\n".join(lines).encode())
    assert sorted(hit.path for hit in page_hits(server)) == ["/a", "/bare"]
    assert "list.csv line 4: 'htp://typo.localhost/'" in result.output
    assert "list.csv line 7: 'ftp://files.localhost/'" in result.output
    assert result.output.count("list.csv line") == 2
    assert [problem["example"] for problem in result.run["problems"]] == [f"https://{closed}/"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"# none yet\n\n", "no URLs"),
        (b"PK\x03\x04\x14\x00", "CSV"),
        (b"htp://a.localhost", "line 1"),
    ],
)
def test_a_list_with_nothing_to_crawl_is_exit_2_with_one_line(mannerly, data, words):
    result = crawl(mannerly, data)
    assert (result.code, result.run, len(result.output.splitlines())) == (2, None, 1)
    assert "list.csv" in result.output
    assert words in result.output
