import pytest
import webencodings
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.html.encoding import decode, is_html, media_type
from tests.public_data import cases

FRENCH = "Le café près de la rivière ferme très tôt en été, et nous dînons à côté de l’église."
GERMAN = "Die Bäckerei an der großen Straße öffnet früh und verkauft süße Brötchen für Gäste."
POLISH = "Wczoraj poszliśmy nad rzekę, żeby zobaczyć, jak słońce zachodzi za świętą górą i łąką."
RUSSIAN = "Вчера мы долго гуляли по старому городу, а потом пили чай и говорили о новых книгах."
JAPANESE = "昨日は友達と一緒に図書館へ行って、新しい本をたくさん借りてきました。"
CHINESE = "我们昨天下午去了市中心的图书馆，借了很多关于中国历史和文化的新书。"
KOREAN = "어제는 친구와 함께 도서관에 가서 새로운 책을 많이 빌려 왔습니다."
QUICK = settings(derandomize=True, deadline=None, max_examples=300)


def test_every_public_case_is_right():
    for case in cases("encodings"):
        assert decode(case["bytes"], "text/html").encoding == case["encoding"], case["id"]


@pytest.mark.parametrize(
    ("body", "content_type", "encoding"),
    [
        (b"plain", None, "windows-1252"),
        (b"", "text/html", "windows-1252"),
        (b"plain", 'text/html;CHARSET="Latin1"', "windows-1252"),
        (b"<meta charset=koi8-r>", "text/html; charset=sjis", "shift_jis"),
        (b"<meta charset=koi8-r>", "text/html; charset=bogus", "koi8-r"),
        (b"<meta charset=koi8-r>\xc4\xc1", "text/html; charset=utf-8", "koi8-r"),
        (b"<meta charset=koi8-r>", "text/plain", "windows-1252"),
        (b"<p>x</p>" * 5000 + b"<META CHARSET=KOI8-R>", "text/html", "koi8-r"),
        (b" " * 2000 + b"<script>'<meta charset=koi8-r>'</script>", "text/html", "windows-1252"),
        (b"<!--><meta/charset=koi8-r>", "text/html", "koi8-r"),
        (b"<p>x</p><meta", "text/html", "windows-1252"),
        (b"\xef\xbb\xbfx", "text/html; charset=koi8-r", "utf-8"),
        (b"<?xml version='1.0' encoding='KOI8-R'?><a/>", "application/rss+xml", "koi8-r"),
        (b"<a/>", "text/xml", "utf-8"),
        (b"{}", "application/ld+json", "utf-8"),
        (b"<p>x</p>", "text/html; charset=utf-16", "windows-1252"),
        (b"<p>x</p>", "text/html; charset=utf-7", "windows-1252"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_the_first_declaration_that_holds_up_decides(body, content_type, encoding):
    assert decode(body, content_type).encoding == encoding


@pytest.mark.parametrize("content_type", ["text/html", "text/html; charset=utf-8"])
@pytest.mark.parametrize("script", ["", "var x = 1;\n" * 30_000], ids=["short", "long"])
@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("café", "cp1252"),
        ("£5", "cp1252"),
        (FRENCH, "cp1252"),
        (GERMAN, "cp1252"),
        (POLISH, "cp1250"),
        (POLISH, "iso8859-2"),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        (JAPANESE, "cp932"),
        (JAPANESE, "euc-jp"),
        (KOREAN, "cp949"),
        (CHINESE, "gbk"),
        (CHINESE, "utf-8"),
        (FRENCH, "utf-16"),
        (FRENCH, "utf-16-le"),
        ("plain", "utf-16-be"),
    ],
    ids=lambda value: value[:9],
)
def test_an_undeclared_or_mislabelled_page_is_detected(text, codec, script, content_type):
    page = f"<html><script>{script}</script><p>{text}</p></html>"
    assert decode(page.encode(codec), content_type).text[-150:] == page[-150:]


@pytest.mark.parametrize("label", ["iso-8859-1", "us-ascii", "windows-1251", "gbk", "shift_jis"])
def test_utf8_under_an_older_label_is_utf8(label):
    assert decode(RUSSIAN.encode(), f"text/html; charset={label}").text == RUSSIAN


@pytest.mark.parametrize("content_type", [None, "text/html; charset=utf-8"])
@pytest.mark.parametrize(
    "body", [FRENCH.encode() + b"\xa0 fin", JAPANESE.encode()[:-1], b"caf\xc3\xa9 \xff!"]
)
def test_utf8_with_a_stray_byte_or_a_cut_end_stays_utf8(body, content_type):
    decoded = decode(body, content_type)
    assert (decoded.encoding, decoded.text.count("\ufffd")) == ("utf-8", 1)


@pytest.mark.parametrize(
    ("text", "label", "codec"),
    [
        ("“€5”", "iso-8859-1", "cp1252"),
        ("①髙", "shift_jis", "cp932"),
        ("€𠀀", "gb2312", "gb18030"),
        ("똠", "euc-kr", "cp949"),
        ("茅", "gbk", "gbk"),
        (JAPANESE, "iso-2022-jp", "iso2022_jp"),
        (JAPANESE, "utf-16le", "utf-16-le"),
    ],
)
def test_a_label_means_what_it_means_to_a_browser(text, label, codec):
    assert decode(text.encode(codec), f"text/plain; charset={label}").text == text


FRAGMENTS = st.sampled_from(
    [b"\xff\xfe", b"\xef\xbb\xbf", b"<meta charset=", b"gbk>", b"<!--", b"\x1b$B", b"\x1b", b'"']
)


@pytest.mark.slow
@QUICK
@given(
    st.lists(FRAGMENTS | st.binary(max_size=20)).map(b"".join),
    st.none()
    | st.text()
    | st.sampled_from(sorted(webencodings.LABELS)).map("text/html; charset={}".format),
)
def test_any_body_decodes_and_its_codec_gives_the_same_text(body, content_type):
    decoded = decode(body, content_type)
    assert body.decode(decoded.codec, "replace") == decoded.text
    assert decoded.encoding in webencodings.LABELS.values()
    decoded.text.encode()


@pytest.mark.parametrize(
    ("content_type", "body", "media"),
    [
        (" Text/HTML ; charset=utf-8", b"", "text/html"),
        ("text/html, text/html", b"", "text/html"),
        ("text/plain", b"<html>", "text/plain"),
        ("application/octet-stream", b"<html>", "application/octet-stream"),
        (None, b"\xef\xbb\xbf\n<!DOCTYPE html>", "text/html"),
        (None, "<html>".encode("utf-16"), "text/html"),
        ("", b"<P>Hello", "text/html"),
        ("*/*", b"<?xml version='1.0'?><html lang='en'>", "text/html"),
        ("charset=utf-8", b"<?xml version='1.0'?><urlset>", "text/xml"),
        ("unknown/unknown", b"%PDF-1.7", "application/pdf"),
        (None, b"Hello", "text/plain"),
        (None, b"\0\1\2", "application/octet-stream"),
    ],
)
def test_the_type_is_sniffed_only_where_the_header_gives_none(content_type, body, media):
    assert media_type(content_type, body) == media


def test_xhtml_is_html_and_other_xml_is_not():
    assert is_html("text/html")
    assert is_html("application/xhtml+xml")
    assert not is_html("text/xml")
