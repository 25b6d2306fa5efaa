"""What is read from markup by patterns is what the tree holds."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract import page as page_module
from crawler.extract.page import Page
from crawler.urls.normalization import absolute, absolutes

URL = "https://a.test/dir/page?q=1"
PIECES = [
    *(
        "<a href=/%>",
        "<A HREF='%?a=1&b=2#c'>",
        '<a title="x href=" href=" %\n">',
        "<a download href=%>",
    ),
    *(
        "<a href='%\"&lt;&nbsp;'>",
        "<a href=#%>",
        "<a name=%>",
        "<a data-href=%>",
        "<abbr href=%>",
        "</a>",
    ),
    *("<area href=%>", "<iframe src=%>", "</iframe>", "<link rel='prev NEXT' href=%>", "<p>text"),
    *("<link href=% rel=next>", "<link rel=nextish href=%>", "<LINK rel=canonical href=%>"),
    *("<META name=n content=%>", "<base href=/%/>", "<script>", "</script>", "<style>", "</style>"),
    *("<!--", "-->", "<textarea>", "</textarea>", "<noscript>", "</noscript>", "<xmp>", "</xmp>"),
    *(
        '<a href="/%">',
        "<table>",
        "<title>",
        "</title>",
        "</head>",
        "<body>",
        "<frameset>",
        "<frame src=%>",
    ),
    *("<img src=% <!-- old -->", "<br<script>", "<template>", "</template>", "<plaintext>"),
]
MARKUP = st.lists(st.sampled_from(PIECES), max_size=12).map(
    lambda pieces: "".join(piece.replace("%", f"p{n}") for n, piece in enumerate(pieces))
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(MARKUP)
def test_the_links_are_those_of_the_tree(html):
    page = Page(html, URL)
    elements = page.select("a[href], area[href], frame[src], iframe[src], link[rel~=next i][href]")
    hrefs = [each.getattr("src" if "frame" in each.tag else "href").strip() for each in elements]
    urls = [absolute(href, page.base) for href in hrefs if href.partition("#")[0]]
    assert page.links == list(dict.fromkeys(filter(None, urls)))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(MARKUP, st.sampled_from(["base", "link", "meta"]))
def test_a_rare_tag_is_found_outside_the_head_too(html, tag):
    page = Page(html + "<!---->" * page_module._TAGS_QUICK_TO_SEARCH, URL)
    assert page.select_rare(tag) == page.select(tag)


@pytest.mark.parametrize(
    "href",
    ["x", "../x", "/x", "//b.test", "?a", "x?a:b", "https:", "https:?a", "https:x", ".", "é"],
)
def test_a_remembered_link_is_resolved_against_each_page(href):
    for base in (URL, "https://a.test/dir/other", "http://a.test/", "https://a.test/dir/sub/"):
        assert absolutes([href], base) == list(filter(None, [absolute(href, base)]))


@pytest.mark.parametrize(
    "odd",
    [
        "<img src=a.png <!-- old -->",
        "<br<script>",
        '<script><!--\ndocument.write("<script src=x></script><style>");\n//--></script>',
        '<script><!-- <SCRIPT></script><a href="/unreal"> --></script>',
        "<script><!--><script></script>",
    ],
)
def test_odd_markup_hides_no_link_or_text_after_it(odd):
    words = "paragraph of the text, which is long enough to be read as one by anybody."
    page = Page(
        f"<h1>Title</h1><p>The first {words}</p>{odd}<p>The <a href=/x>last</a> {words}", URL
    )
    assert page.links == ["https://a.test/x"]
    assert page.main_text == f"Title\n\nThe first {words}\n\nThe last {words}"


def test_a_link_in_a_drawing_counts():
    assert Page('<svg><a xlink:href="/x"></a></svg>', URL).links == ["https://a.test/x"]


@pytest.mark.parametrize("opening", ["<plaintext>", "<xmp>", "<script><!--<script></script>"])
def test_text_that_only_looks_like_tags_is_not_read_as_tags(opening):
    page = Page(f"<p>Some words.{opening}{'<a ' * 15_000}", URL)
    assert not page.too_deep
    began = time.process_time()
    assert not page.links
    assert page.main_text
    assert time.process_time() - began < 1
