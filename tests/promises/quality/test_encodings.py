"""A page's text comes out right whatever its encoding, and provenance says which was used."""

import json
import sys

import pytest

from tests.sites import Reply, hub, page, prose

FRENCH = "Le garçon a préféré déjeuner près de la fenêtre, où l'été paraît déjà très agréable."
PRICED = "The “best” kettle in the village costs €20 — and the baker’s wife says it is worth it."
RUSSIAN = "Старый мельник каждое утро выходил к реке и долго смотрел, как вода крутит колесо."
JAPANESE = "村の古い水車小屋では、毎朝おじいさんが川の流れを眺めながらお茶を飲んでいます。"
CHINESE = "村里的老磨坊主每天早上都到河边去，看着河水慢慢地推动水车，然后回家喝茶。"
# The text, its codec, the header's label, the meta tag's label, and the encoding to be reported.
CASES = {
    "bom-over-header": (FRENCH, "utf-8-sig", "windows-1251", "koi8-r", "utf-8"),
    "utf-16-bom": (RUSSIAN, "utf-16", "utf-8", None, f"utf-16{sys.byteorder[0]}e"),
    "header-over-meta": (RUSSIAN, "koi8-r", "koi8-r", "windows-1251", "koi8-r"),
    "meta": (RUSSIAN, "cp1251", None, "windows-1251", "windows-1251"),
    "meta-after-unknown-label": (RUSSIAN, "koi8-r", "no-such-label", "koi8-r", "koi8-r"),
    "latin-1-means-windows": (PRICED, "cp1252", "ISO-8859-1", None, "windows-1252"),
    "label-alias": (JAPANESE, "shift_jis", "x-sjis", None, "shift_jis"),
    "gb2312-means-gbk": (f"{CHINESE}镕", "gbk", "gb2312", None, "gbk"),
    "meta-utf-16-means-utf-8": (FRENCH, "utf-8", None, "utf-16", "utf-8"),
    "undeclared-utf-8": (JAPANESE, "utf-8", None, None, "utf-8"),
    "undeclared-cyrillic": (RUSSIAN, "cp1251", None, None, "windows-1251"),
    "undeclared-japanese": (JAPANESE, "shift_jis", None, None, "shift_jis"),
    "falsely-utf-8": (FRENCH, "cp1252", "utf-8", "utf-8", "windows-1252"),
    "falsely-latin-1": (FRENCH, "utf-8", "iso-8859-1", "iso-8859-1", "utf-8"),
}
SPIDER = """
    import scrapy

    class Texts(scrapy.Spider):
        name = "texts"
        start_urls = {urls!r}

        def parse(self, response):
            yield {{"text": response.css("article p::text").get()}}
"""


def encoded(name):
    text, codec, header, meta, _ = CASES[name]
    html = page(name, text=f"{name}: {text * 3}", extra=f"<p>{prose(name, 2)}</p>")
    html = html.replace('<meta charset="utf-8">', f'<meta charset="{meta}">' if meta else "")
    content_type = f"text/html; charset={header}" if header else "text/html"
    return Reply(html.encode(codec), headers={"Content-Type": content_type})


@pytest.fixture(scope="module")
def server(serve):
    pages = {f"/{name}": encoded(name) for name in CASES}
    return serve(hub("Encodings", pages) | pages)


@pytest.fixture(scope="module", params=["site", "texts"])
def crawled(request, server, new_mannerly):
    """The built-in walk reads its own tree; a plain spider reads `response.text`."""
    mannerly = new_mannerly()
    mannerly.spider(SPIDER.format(urls=[f"{server.url}/{name}" for name in CASES]))
    arguments = {"url": f"{server.url}/"} if request.param == "site" else {}
    return mannerly.crawl(request.param, **arguments)


@pytest.mark.parametrize("name", CASES)
def test_the_text_is_right_and_provenance_names_the_encoding(server, crawled, name):
    row = crawled.rows_from(server)[f"/{name}"]
    assert CASES[name][0] in row["text"]
    assert row["provenance"]["encoding"] == CASES[name][-1]
    assert "\\ufffd" not in json.dumps(row)


def test_the_archive_keeps_the_bytes_as_they_came(server, crawled):
    for name in CASES:
        assert [r.payload for r in crawled.responses(f"{server.url}/{name}")] == [
            encoded(name).body
        ]
