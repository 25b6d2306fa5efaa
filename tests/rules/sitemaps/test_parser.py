import gzip
import tracemalloc
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.rules.sitemaps import parser
from crawler.rules.sitemaps.lastmod import lastmod_end
from crawler.rules.sitemaps.loose_xml import tags
from crawler.rules.sitemaps.parser import MAX_URLS, Sitemap, SitemapEntry
from tests.public_data import cases

SITE = "https://shop.example"
A, B = f"{SITE}/a", f"{SITE}/b"
BOTH = f"<urlset><url><loc>{A}</loc></url><url><loc>{B}</loc></url></urlset>"
QUICK = settings(derandomize=True, deadline=None, max_examples=150)


def read(body):
    sitemap = Sitemap(body.encode() if isinstance(body, str) else body, f"{SITE}/sitemap.xml")
    return sitemap.kind, [entry.url for entry in sitemap], sitemap.problem


def entries(text):
    return list(Sitemap(text.encode(), f"{SITE}/sitemap.xml"))


def test_every_public_sitemap_is_read_right():
    for case in cases("sitemaps"):
        kind, urls, problem = read(case["bytes"])
        assert (kind, urls) == (case["kind"], case["urls"]), case["file"]
        assert bool(problem) == ("truncated" in case["file"]), case["file"]


URLSETS = {
    "gzip": gzip.compress(BOTH.encode()),
    "double gzip": gzip.compress(gzip.compress(BOTH.encode())),
    "UTF-16": BOTH.encode("utf-16"),
    "UTF-16 with no BOM": BOTH.encode("utf-16-be"),
    "false UTF-16": f'<?xml version="1.0" encoding="UTF-16"?>{BOTH}',
    "many blank lines": "\ufeff" + "\r\n" * 100_000 + BOTH,
    "a script's warning": f"<br />\n<b>Warning</b>: no such key<br />\n{BOTH}",
    "upper case": BOTH.replace("url", "URL").replace("loc", "Loc"),
    "prefixes": BOTH.replace("<", "<s:").replace("<s:/", "</s:"),
    "no end tags": f"<urlset><url><loc>{A}<url><loc>{B}</urlset>",
    "no url tags": f"<urlset><loc>{A}</loc><loc>{B}</loc></urlset>",
    "empty entries": BOTH.replace("<url>", "<url/><url><loc/></url><url><loc> </loc></url><url>"),
    "comments": BOTH.replace("<url>", f"<!-- <url><loc>{SITE}/old</loc></url> --><url>"),
    "a bracket in an attribute": BOTH.replace("<loc>", '<loc note="a>b">'),
    "two files joined": BOTH.replace("</url><url>", "</url></urlset><urlset><url>"),
    "relative": BOTH.replace(SITE, ""),
    "no scheme": BOTH.replace("https://", ""),
    "junk": BOTH.replace("<url>", "<url><loc>not a url</loc><loc>ftp://a.example/</loc>"),
    "images": BOTH.replace("<url>", "<url><image:image><image:loc>/i</image:loc></image:image>"),
    "images with no prefix": BOTH.replace("</url>", "<image><loc>/i</loc></image></url>"),
    "images with another prefix": BOTH.replace(
        "<urlset>", '<urlset xmlns:i="http://www.google.com/schemas/sitemap-image/1.1">'
    ).replace("</url>", "<i:loc>/i</i:loc></url>"),
    "entities": '<!DOCTYPE urlset [<!ENTITY x SYSTEM "secret.txt"><!ENTITY y "&x;&x;">]>'
    + BOTH.replace("<url>", f"<url><loc>{SITE}/&y;</loc></url><url>"),
}


@pytest.mark.parametrize("name", URLSETS)
def test_a_urlset_is_read_however_it_is_written(name):
    assert read(URLSETS[name]) == ("urlset", [A, B], None)


@pytest.mark.parametrize(
    ("loc", "path"),
    [
        (b"/?a=1&amp;b=2", "/?a=1&b=2"),
        (b"/?a=1&copy=2&b", "/?a=1&copy=2&b"),
        (b"/?a=1&#38;b=&#x32;", "/?a=1&b=2"),
        (b"/<![CDATA[?a=&amp;]]>", "/?a=&amp;"),
        ("/thé".encode(), "/th%C3%A9"),
        (b"/th\xe9", "/th%E9"),
    ],
)
def test_escapes_are_undone_once(loc, path):
    assert read(b"<urlset><url><loc>" + loc + b"</loc></url></urlset>")[1] == [SITE + path]


@pytest.mark.parametrize("codec", ["latin-1", "utf-8"])
def test_a_declared_encoding_is_used_unless_the_file_is_utf8(codec):
    text = '<?xml version="1.0" encoding="ISO-8859-1"?><urlset><loc>/thé</loc></urlset>'
    assert read(text.encode(codec))[1] == [f"{SITE}/th%C3%A9"]


def test_each_lastmod_stays_with_its_own_url():
    assert entries(
        f"<sitemapindex><sitemap><lastmod> 2024-05-06 </lastmod><loc>{A}</loc></sitemap>"
        f"<sitemap><lastmod>2020</lastmod></sitemap><sitemap><loc>{B}</loc></sitemap>"
    ) == [SitemapEntry(A, "2024-05-06", True), SitemapEntry(B, None, True)]


def test_an_rss_item_gives_its_own_link_and_date():
    assert entries(
        f"<rss><channel><link>{SITE}</link><item><guid>{SITE}/?p=1</guid><link>/a</link>"
        "<description><![CDATA[<link>/no</link>]]></description><pubDate>1 May 2024</pubDate>"
        f"</item><item><guid>17</guid></item><item><guid>{B}</guid></item></channel></rss>"
    ) == [SitemapEntry(A, "1 May 2024", False), SitemapEntry(B, None, False)]


def test_an_atom_entry_gives_its_alternate_link_and_update():
    assert entries(
        '<feed xml:base="/blog/"><link href="/"/><entry><source><link href="/no"/>'
        '<updated>2001</updated></source><link rel="edit" href="/edit"/><link href="a"/>'
        "<published>2023</published><updated>2024</updated></entry></feed>"
    ) == [SitemapEntry(f"{SITE}/blog/a", "2024", False)]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_text_sitemap_gives_its_lines_that_are_urls(codec, ending):
    text = ending.join([f" {A} ", "", "# pages", "/relative", B])
    assert read(text.encode(codec)) == ("text", [A, B], None)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"Not found",
        b"\x89PNG\r\n\x1a\n\0\0",
        f"User-agent: *\nSitemap: {A}\n",
        f"<!doctype html><html><body>\n{A}\n{BOTH}",
        f"<Error><Code>NoSuchKey</Code>\n{A}\n</Error>",
    ],
)
def test_other_files_are_no_sitemaps(body):
    assert read(body) == (None, [], None)


@pytest.mark.parametrize(
    "body",
    [
        BOTH.encode(),
        f"<rss><item><link>{A}</link></item><item><link><![CDATA[{B}]]></link></rss>".encode(),
        gzip.compress(BOTH.encode())[:-8],
        gzip.compress(f"{A}\n{B}\n".encode())[:-8],
    ],
    ids=["xml", "rss", "gzipped xml", "gzipped text"],
)
def test_a_file_cut_anywhere_says_so_and_gives_no_cut_url(body):
    for size in range(len(body)):
        kind, urls, problem = read(body[:size])
        assert urls == [A, B][: len(urls)]
        assert problem or kind is None
    assert urls[:1] == [A]


@pytest.mark.parametrize(("count", "problem"), [(MAX_URLS, False), (MAX_URLS + 1, True)])
def test_reading_stops_after_the_most_urls(count, problem):
    _, urls, said = read("".join(f"{SITE}/{number}\n" for number in range(count)))
    assert (len(urls), bool(said)) == (MAX_URLS, problem)


@pytest.mark.parametrize("opening", ["", "<!--", "<loc>", "<loc><![CDATA[", '<a b="'])
def test_a_gzip_bomb_is_read_to_the_limit_in_little_memory(opening, monkeypatch):
    monkeypatch.setattr(parser, "MAX_BYTES", 4 * 2**20)
    body = gzip.compress(f"<urlset><loc>{A}</loc>{opening}".encode() + b"x" * 5 * 2**20, 1)
    tracemalloc.start()
    found = read(body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ("urlset", [A], "it is over 4 MiB")
    assert peak < 2 * 2**20


@pytest.mark.parametrize(
    ("start", "junk"), [(f"<urlset><loc>{A}</loc>", "<a>"), (f"{A}\n", "http://[\n")]
)
def test_a_long_run_with_no_url_ends_the_reading(start, junk):
    _, urls, problem = read(start + junk * 60_000)
    assert urls == [A]
    assert "too many" in problem


FRAGMENTS = st.lists(
    st.sampled_from(
        [
            *("<urlset>", "<rss>", "<feed>", "<item>", "<url>", "<loc>", "</loc>", "<link>"),
            *("<!--", "-->", "<![CDATA[", "]]>", "<link href='", "<", ">", "'", "\n", "\0", "é"),
            *(A, "&", "&#xD800;", "&#9999999;", "&amp;"),
        ]
    ),
    max_size=30,
).map("".join)


@QUICK
@given(FRAGMENTS)
def test_where_the_pieces_end_makes_no_difference(text):
    assert list(tags(text)) == list(tags([text]))


@QUICK
@given(FRAGMENTS.map(str.encode) | st.binary().map(b"\x1f\x8b".__add__))
def test_any_bytes_give_only_http_urls(body):
    assert all(url.startswith(("http://", "https://")) for url in read(body)[1])


@pytest.mark.parametrize(
    ("lastmod", "end"),
    [
        ("2024", "2025-01-01T12:00Z"),
        ("2024-12", "2025-01-01T12:00Z"),
        ("2024-02", "2024-03-01T12:00Z"),
        (" 2024-02-28 ", "2024-02-29T12:00Z"),
        ("2024-02-28+02:00", "2024-02-28T22:00Z"),
        ("2024-02-28-05:00", "2024-02-29T05:00Z"),
        ("2024-02-28T10:30+01:00", "2024-02-28T09:31Z"),
        ("2024-02-28T10:30:15.25Z", "2024-02-28T10:30:16Z"),
        ("2024-02-28T10:30:15-0330", "2024-02-28T14:00:16Z"),
        ("2024-02-28 10:30:15", "2024-02-28T22:30:16Z"),
        ("Wed, 28 Feb 2024 10:30:15 GMT", "2024-02-28T10:30:16Z"),
    ],
)
def test_a_lastmod_ends_when_the_period_it_names_does(lastmod, end):
    assert lastmod_end(lastmod) == datetime.fromisoformat(end).timestamp()


@pytest.mark.parametrize(
    "lastmod", ["", "today", "01/02/2024", "2024-02-30", "0000-00-00", "9999", "2024-01-01+99"]
)
def test_an_unreadable_lastmod_has_no_end(lastmod):
    assert lastmod_end(lastmod) is None
