import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract import page as page_module
from crawler.extract.bylines import read_byline
from crawler.extract.documents import Document
from crawler.extract.page import Page
from crawler.extract.text.plain_text import latin_letters, min_latin_letters, visible_text

URL = "https://a.test/dir/page"
PROSE = "The river runs past the old mill, and the children walk along it on their way to school. "


def page(html):
    return Page(html, URL)


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title> A\n\t b&amp;c </title>", "A b&c"),
        ("<title> </title>", None),
        ("<svg><title>Icon</title></svg>", None),
        ("<svg><title>Icon</title></svg><title>Late</title>", "Late"),
        ("\ufeff<title>Marked</title>", "Marked"),
    ],
)
def test_the_title_is_the_documents_own(html, title):
    assert page(html).title == title


@pytest.mark.parametrize(
    ("html", "canonical"),
    [
        ("<link rel=canonical href=../b>", "https://a.test/b"),
        ("<base href=//b.test/x/><link rel='alternate CANONICAL' href=y>", "https://b.test/x/y"),
        ("<link rel=canonical href='javascript:1'>", None),
        ("<link rel=canonical href=''>", None),
    ],
)
def test_the_canonical_is_an_absolute_web_address(html, canonical):
    assert page(html).canonical == canonical


@pytest.mark.parametrize(
    ("html", "paths"),
    [
        ("<a href=b></a><a href=/a></a><a href='b#x'></a><a href=./b></a>", ["dir/b", "a"]),
        ("<link rel=Next href=/2><link rel=icon href=/i><area href=/m>", ["2", "m"]),
        ("<iframe src=/f></iframe><img src=/i><a name=top></a><a href=#top></a><a href>", ["f"]),
        ("<frameset><frame src=/l><frame src=/r></frameset>", ["l", "r"]),
        ("<a href='http://['></a><a href=mailto:a@b></a><a href=' /ok '></a>", ["ok"]),
        ("<base href=/other/><a href=b></a>", ["other/b"]),
        ("<base href='http://['><a href=b></a>", ["dir/b"]),
        ("<!-- <a href=/c> --><script>'<a href=/s>'</script>", []),
    ],
)
def test_links_are_absolute_distinct_and_in_page_order(html, paths):
    assert page(html).links == [f"https://a.test/{path}" for path in paths]


def test_metas_have_lower_case_names():
    html = "<meta charset=utf-8><meta NAME=Robots content=NoIndex><meta name=empty>"
    assert page(html).metas == [("robots", "NoIndex")]


@pytest.mark.parametrize(
    ("content", "refresh"),
    [
        ("0; url=/b", (0, "https://a.test/b")),
        ("1.5,URL = 'b;c' x", (1.5, "https://a.test/dir/b;c")),
        ("3; /b", (3, "https://a.test/b")),
        ("30", (30, URL)),
        ("soon; url=/b", None),
        ("0; url=javascript:1", None),
    ],
)
def test_a_meta_refresh_is_read_as_a_browser_reads_it(content, refresh):
    assert page(f'<meta http-equiv=Refresh content="{content}">').refresh == refresh


@pytest.mark.parametrize("before", ["", "<p>", "<noscript><img src=x></noscript>"])
def test_a_refresh_for_browsers_without_scripts_is_ignored(before):
    meta = "<meta http-equiv=refresh content='0;url=/b'>"
    assert page(f"{before}<noscript>{meta}</noscript>").refresh is None


def test_main_text_leaves_out_what_surrounds_the_content():
    found = page(f"<nav><a href=/>Home</a></nav><main><p>{PROSE}<img alt=Mill><script>x</script>")
    assert found.main_text == PROSE.strip()
    assert found.visible_text.split() == ["Home", *PROSE.split()]


def test_main_text_is_the_visible_text_where_none_is_found():
    assert page("<nav>Only a menu</nav>").main_text == "Only a menu"


def test_reading_the_text_leaves_the_tree_whole():
    found = page(f"<nav><a href=/x>Home</a></nav><main>{PROSE}</main>")
    assert found.main_text
    assert found.links == ["https://a.test/x"]
    assert found.matches("nav > a")


@pytest.mark.parametrize(
    ("lang", "text", "language"),
    [
        ("", PROSE, "en"),
        (
            "en",
            "Der Fluss fließt an der alten Mühle vorbei, und die Kinder gehen zur Schule.",
            "de",
        ),
        ("", "这条河流过老磨坊，孩子们沿着它去上学。", "zh"),
        ("pt-BR", "Olá", "pt"),
        ("FR_ca", "", "fr"),
        ("{{lang}}", "Hi", None),
        ("", "12 345 678 90 12 345 678 90", None),
    ],
)
def test_the_language_is_the_texts_unless_that_cannot_tell(lang, text, language):
    assert Document.of(page(f"<html lang='{lang}'><p>{text}"), URL).language == language


def repeated(unit, times):
    return "".join(unit.replace("%", str(n)) for n in range(times))


@pytest.mark.parametrize(
    "unit",
    [
        *("<div>", "<DIV/>", "<b>", "<b id=%>", "<x-%>", "<ul><li>", "<table><td>", "<a><div>"),
        *("<span></div>", "<span><div></span>", "<dl><dd>", "<form><div></form>", "<blockquote>"),
    ],
)
def test_no_nesting_loses_the_text_or_the_links(unit):
    found = page(repeated(unit, 1500) + "<script>code</script><a href=/x>text</a>")
    assert (found.main_text.strip(), found.links) == ("text", ["https://a.test/x"])
    assert "text" in found.markdown


def test_the_limit_on_tags_is_exact(monkeypatch):
    monkeypatch.setattr(page_module, "MAX_TAGS", 50)
    assert page("<p>x</p>" * 50).main_text.count("x") == 50
    assert page("<p>x</p>" * 51).too_many_tags


FRAGMENTS = [
    *("\0", "\ud800", "<meta", "<frameset>", "<table>", "<svg>", "<title>", "<template>", "<!--"),
    *("<a href=", "<base href=", "<link rel=canonical href=", "<html lang=", "<select>", "<pre>"),
    *("<meta http-equiv=refresh content=", "<li>", "<ol>", "</p>", ">", "'", "0;", "&#xD800;", "é"),
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=20).map("".join))
def test_no_markup_makes_a_page_raise(html):
    found = page(html)
    assert all(link.startswith(("http://", "https://")) for link in found.links)
    read = (found.title, found.canonical, found.metas, found.refresh, Document.of(found, URL))
    f"{read}{found.main_text}{found.visible_text}{found.markdown}".encode()


def test_an_author_link_is_found_after_any_number_of_mentions():
    found = page(f"<p>{'author ' * 1000}<p><a rel=author href=/ada>Ada Lovelace</a>")
    assert read_byline(found).author == "Ada Lovelace"


@pytest.mark.parametrize(
    ("html", "least"),
    [
        ("<title>abc</title><p>one <b>two</b> 3</p>", 6),
        ("<p>one</p><script>many letters</script><a href='#x'>skip</a>", 3),
        ("<p>x<sup>abc</sup></p><figure>a <button>nested</button></figure>", -5),
        ("<frameset><frame src=a></frameset>", 0),
    ],
)
def test_the_quick_count_of_letters_is_never_more_than_a_page_shows(html, least):
    tree, skip = Page(html, "http://a.test/").tree, ["a[href^='#']"]
    assert min_latin_letters(tree, skip) == least <= latin_letters(visible_text(tree, skip))
