import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.base.errors import UserError
from crawler.inputs.text_file import text_lines
from crawler.inputs.typed_urls import start_url
from crawler.inputs.url_lists import BadLine, read_urls

A, B, C = "https://a.example/x", "https://b.example/", "https://c.example/z"
QUICK = settings(derandomize=True, deadline=None, max_examples=150)


def read(content, name="urls.txt"):
    data = content.encode() if isinstance(content, str) else content
    return list(read_urls(text_lines(data, name), name))


def outline(content, name="urls.txt"):
    """The URLs, with the numbers of the bad lines between them."""
    return [found.number if isinstance(found, BadLine) else found for found in read(content, name)]


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("HTTPS://A.Example/Path#top", "https://a.example/Path"),
        ("\xa0a.example\u200b ", "https://a.example/"),
        ("a.example:8443/x?y=1", "https://a.example:8443/x?y=1"),
        ("//a.example/x", A),
        (f"<{A}>", A),
        ("bücher.example", "https://xn--bcher-kva.example/"),
        ("пример.рф", "https://xn--e1afmkfd.xn--p1ai/"),
        ("localhost:8000", "http://localhost:8000/"),
        ("192.0.2.1/x", "http://192.0.2.1/x"),
        ("[::1]:8000", "http://[::1]:8000/"),
        ("http://intranet", "http://intranet/"),
        ("https://ann:pw@a.example", "https://ann:pw@a.example/"),
        ("ann:pw@a.example", "https://ann:pw@a.example/"),
        ("https://a.example/annual report.pdf", "https://a.example/annual%20report.pdf"),
    ],
)
def test_a_typed_url_is_completed(text, url):
    assert start_url(text) == url


@pytest.mark.parametrize(
    "text",
    [
        *("", "shop", "3.14", "e.g.", "urls.txt", "/x", "ann@a.example", "mailto:ann@a.example"),
        *("htp://a.example", "ftp://a.example", "http:/a.example", "https//a.example", "https://"),
        *("https://https://a.example", "https://a..example", "https://a.example,shop"),
        *("a.example:99999", f"{A} {B}", f"{A} my shop", f"{A}\0", f"{A}\ud800"),
    ],
    ids=ascii,
)
def test_anything_else_is_no_url(text):
    assert start_url(text) is None


@pytest.mark.parametrize("name", ["urls.txt", "urls.csv"])
@pytest.mark.parametrize(
    "text",
    [
        f"{A}\r{B}",
        f"\n# shops\n\xa0{A}\t\n\n,,\n// more\n; and more\n{B}  # the second\n\x1a",
        f'"{A}"\n"{B}"\n',
        f"{A};;\n{B};;\n",
        "URL\na.example/x\nb.example\n",
        f"Shops to watch, May 2024\n\nurl\n{A}\n{B}\n",
        f"shops.csv\n```\n{A}\n{B}\n```\n",
        f"name,shop.url\n#1 Shop,{A}\nBob,{B}\n",
        f"Links from https://c.example\n{A}\n{B}\n",
        f"url,name\n{A},Ann\n{B},Bob\n",
        f"url,name\n{A},Ann\n\ufeffurl,name\n{B}\n",
        f"Shops;;\n;;\nNr;Adresse;Preis\n1;{A};1,50\n2;{B};2,50\n",
        f'sep=:\nname:url\nAnn:"{A}"\nBob:"{B}"\n',
        f"Ann\t{A}\nBob\t{B}\n",
        f"Ann | {A}\nBob | {B}\n",
        f"{A}, Ann's shop\n{B}, Bob's shop\n",
        "1,a.example/x\n2,b.example\n",
        f"#,url\n#1,{A}\n#2,{B}\n",
        f"Image URL,Product URL\n{C},{A}\n{C},{B}\n",
        f"referrer,link\n{C},{A}\n{C},{B}\n",
        f"# referrer,url\n{C},{A}\n{C},{B}\n",
        f"Ann.example,{A},ann@a.example\nBob.example,{B},bob@b.example\n",
        f'note,url\n"first, and\n\n# ""best""\n{C}",{A}\n5" nails,{B}\n',
    ],
    ids=ascii,
)
def test_lists_and_tables_give_their_urls(text, name):
    assert read(text, name) == [A, B]


@pytest.mark.parametrize("name", ["urls.txt", "urls.csv"])
@pytest.mark.parametrize(
    "urls",
    [
        [f"{A},1"],
        [f"{A},1", B, f"{C};2"],
        [f"{A}?ids=1,2", f"{C}?ids=3,4"],
        [f"{A};jsessionid=1", f"{C};jsessionid=2"],
        [f"{A}?from={B},{C}", f"{C}?from={B},{A}"],
        [f"{B}@48.1,11.5,9z", f"{B}@52.5,13.4,9z"],
    ],
)
@pytest.mark.parametrize("heading", ["", "url\n", "Shops, sorted\n"])
def test_a_plain_list_is_not_split_at_the_commas_in_its_urls(urls, name, heading):
    assert read(heading + "\n".join(urls), name) == urls


def test_with_no_other_sign_the_file_name_tells_a_table_from_a_list():
    text = f"{A},ann\n{C},bob\n"
    assert read(text, "urls.csv") == [A, C]
    assert read(text, "urls.txt") == text.split()


@pytest.mark.parametrize(
    "codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_any_usual_encoding_is_read(codec):
    text = f"Name;Adresse\r\nAnn;{A}\r\nMüller;bücher.example/thé\r\n"
    assert read(text.encode(codec)) == [A, "https://xn--bcher-kva.example/th%C3%A9"]


@pytest.mark.parametrize(
    ("url", "codec"),
    [
        *((f"{B}{word}", "cp1252") for word in ["café", "größe", "año", "crème-brûlée", "på-øl"]),
        ("https://müller.example/", "cp1252"),
        ("https://пример.example/каталог/новые-книги", "cp1251"),
        (f"{B}książki/średniowiecze-i-współczesność", "cp1250"),
        (f"{B}新しい本の一覧を表示する", "cp932"),
    ],
)
def test_a_code_page_is_found_however_late_it_shows(url, codec):
    assert read(f"# {'-' * 40_000}\n".encode() * 2 + url.encode(codec)) == [start_url(url)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"htp://a.example\n{B}", [1, B]),
        (f"http//a.example\n{B}", [1, B]),
        (f"www,a,example\n{B}", [1, B]),
        (f"url\nshop\n{B}", [2, B]),
        (f"{A}\r\n\r\nshop\r\n{B}", [A, 3, B]),
        (f"url,logo\nshop,{C}", [2]),
        ("shop\nstore", [1, 2]),
        (f"Ann,htp://a.example\nBob,{B}", [1, B]),
        (f"name,url\nAnn,\nBob,{B}\nCy", [2, B, 4]),
        (f"name,url\nAnn,{A},2\nBob,{B}\nCy,{C}", [2, B, C]),
        (f'name,url\n"Ann,{A}\nBob,{B}\n"Cy",{C}', [2, B, C]),
        (f'name,url\n"Ann\nLee",{A}\nBob,shop', [A, 4]),
        (f"{A}\n{A}{'x' * 200_000}\n{B}", [A, 2, B]),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_line_is_numbered_and_costs_no_other(text, expected):
    assert outline(text) == expected


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("htp://a.example", "'htp://a.example'"),
        ("htp://ann:se@cr/et@a.example", "'htp://***@a.example'"),
        ("ann:secret@a.example//x y", "'***@a.example//x y'"),
        ("\x1b[31mred", r"'\x1b[31mred'"),
        ("x" * 500, repr("x" * 77 + "...")),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_line_is_shown_safely(line, shown):
    assert read(f"{A}\n{line}")[1] == BadLine(2, f"urls.txt line 2: {shown} is not an http(s) URL")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04\x14\0", "is a spreadsheet"),
        (gzip.compress(A.encode(), mtime=0), "is a gzip archive"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is a binary file"),
        (f'["{A}"]', "JSON"),
        ("", "has no URLs"),
        ("# none yet\nname,url\n", "has no URLs"),
        (f"{A},{B}\n{C},{B}\n", "columns 1 and 2 both hold URLs"),
        (f"old url,new url\n{A},{B}\n", "columns 1 and 2 both hold URLs"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_an_unusable_file_is_refused_before_any_url(content, message):
    with pytest.raises(UserError, match=f"^urls.txt.*{message}"):
        read(content)


@QUICK
@given(st.text("ab1-.", min_size=1, max_size=6), st.text("/./.%2eE?'^~a,@", max_size=8))
def test_the_short_cut_for_finished_urls_agrees_with_the_parser(host, path):
    url = f"https://{host}.example/{path}"
    assert start_url(url) == start_url(url.replace("https", "HTTPS"))


@QUICK
@given(
    st.lists(st.text('ab ,;|"\né', max_size=8), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_whatever_a_csv_writer_saves_is_read_back(notes, separator, quoting, url_first):
    urls = [f"{A},{number};v" for number in range(len(notes))]
    rows = [("url", "note"), *zip(urls, notes, strict=True)]
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=separator, quoting=quoting)
    writer.writerows(row if url_first else row[::-1] for row in rows)
    assert read(saved.getvalue(), "urls.csv") == urls


@QUICK
@given(
    st.lists(
        st.sampled_from([A.encode(), b"url", b"sep=", *(bytes([b]) for b in b',;\t"\n\r #\xe9')])
        | st.binary(max_size=3)
    ).map(b"".join)
)
def test_any_bytes_give_urls_bad_lines_or_one_clear_error(content):
    try:
        found = read(content)
    except UserError:
        return
    assert all(isinstance(each, BadLine) or start_url(each) == each for each in found)
