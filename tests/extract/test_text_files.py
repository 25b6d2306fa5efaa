from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.bylines import Byline
from crawler.extract.documents import Document
from crawler.extract.text_files import read_text_file
from crawler.rules.text_types import looks_like_text, may_be_prose

URL = "https://a.test/dir/file"


def markdown(text):
    return read_text_file(text, URL, markdown=True)


@pytest.mark.parametrize(
    "front",
    [
        "---\ntitle: 'Mills: a tour'\nauthor: Ada, Bo\ndate: 2020-03-04\n---",
        '\ufeff---\r\nTitle: "Mills: a tour"\r\nauthors:\r\n- Ada\r\n- Bo\r\n'
        "date: 4 March 2020\r\n...",
        "---\ntitle: >\n  Mills:\n  a tour\nauthor:\n  - name: Ada\n  - name: Bo\n"
        "date: 2020-03-04\n---",
        '+++\ntitle = "Mills: a tour"\nauthors = ["Ada", "Bo"]\ndate = 2020-03-04\n+++',
    ],
)
def test_front_matter_is_read_and_left_out_of_the_text(front):
    file = markdown(f"{front}\n\n# Other\n\n    code\n")
    assert (file.title, file.text) == ("Mills: a tour", "# Other\n\n    code")
    assert file.byline == Byline("Ada, Bo", date(2020, 3, 4))


@pytest.mark.parametrize(
    ("text", "is_markdown", "title"),
    [
        ("```sh\n# comment\n```\n# The *old* [mill](x) ![b](c) #", True, "The old mill"),
        ("# C#", True, "C#"),
        ("Mills\n=====\ntext", True, "Mills"),
        ("---\nA rule, and no front matter\n---\n## Part", True, None),
        ("Mills\n-----\ntext", False, "Mills"),
        ("Title: Mills\nAuthor: Ada\n\ntext", False, "Mills"),
        ("# not a heading here\ntext", False, None),
    ],
)
def test_a_title_is_one_that_is_marked_as_such(text, is_markdown, title):
    file = read_text_file(text, URL, markdown=is_markdown)
    assert (file.title, file.text) == (title, text)


def test_markdown_links_are_read_outside_code_and_images():
    text = """[a](a.md "A") [b](<b c.md>) [![i](i.png)](/c#x) [d](d_(1).md) [top](#top) `[x](x)`
[e]: ../e.md
[^note]: words
<https://a.test/f> <a href="g">g</a> [m](mailto:a@b.test)
~~~
[y](y)
~~~"""
    paths = ["dir/a.md", "dir/b%20c.md", "c", "dir/d_(1).md", "e.md", "f", "dir/g"]
    assert markdown(text).links == [f"https://a.test/{path}" for path in paths]
    assert read_text_file(text, URL, markdown=False).links == []


@pytest.mark.parametrize(
    "text",
    [
        *(" \n", "a\0b", "#!/bin/sh\nls", '{"a": 1}', '[{"a": 1}]', "<?xml version='1.0'?><a/>"),
        *("https://a.test/1\nhttps://a.test/2", "User-agent: *\nDisallow: /", "%PDF-1.4"),
    ],
)
def test_what_is_for_programs_is_no_text(text):
    assert markdown(text) is None


@pytest.mark.parametrize(
    ("path", "prose", "followed"),
    [
        *((path, True, True) for path in ("a.txt", "README.MD?x=1", "a.markdown")),
        *((path, True, False) for path in ("LICENSE", "notes/", "NEWS-1.2", "_src/a.rst.txt")),
        *((path, False, False) for path in ("robots.txt", "sitemap-2.txt", "a.py", "a.c.txt")),
        *((path, False, False) for path in ("Makefile", "CMakeLists.txt", ".well-known/a.txt")),
    ],
)
def test_a_name_tells_prose_from_files_for_programs(path, prose, followed):
    url = f"https://a.test/{path}"
    assert (may_be_prose(url), looks_like_text(url)) == (prose, followed)


PIECES = ["---\n", "title:", "author: ", "date:", "lang: ", "\n", " ", "- ", "# ", *"[]()<>`'\"|=x"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_a_valid_document_or_none(text):
    if file := markdown(text):
        assert Document.of_text(file, URL).text in text
