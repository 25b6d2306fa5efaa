"""Rows reach each feed format whole, and appending keeps what was there."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.base.errors import UserError
from crawler.feeds.feed_options import Feed
from crawler.feeds.formats import write


def written(kind, rows, old=None, **options):
    out = io.BytesIO()
    lines = [json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows]
    assert write(Feed("out", None, kind, **options), lines, out, old) == len(rows)
    return out.getvalue()


def table(rows, old=None, **options):
    return list(csv.reader(io.StringIO(written("csv", rows, old, **options).decode(), newline="")))


@pytest.fixture
def holding(tmp_path):
    def file(data):
        (tmp_path / "old").write_bytes(data)
        return tmp_path / "old"

    return file


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.text(), max_size=4), st.sampled_from(["utf-8", "ascii", "latin-1"]))
def test_any_text_reads_back_from_json_lines_json_and_csv(texts, encoding):
    rows = [{"text": f"a{text}"} for text in texts]
    assert json.loads(written("json", rows, encoding=encoding).decode(encoding)) == rows
    assert list(map(json.loads, written("jsonl", rows, encoding=encoding).splitlines())) == rows
    assert table(rows)[1:] == [[row["text"]] for row in rows]


def test_csv_has_a_flat_column_for_every_field_with_provenance_last():
    rows = [
        {"provenance": {"run": "r"}, "price": None},
        {"price": {"amount": "1.50"}, "tags": ["é"], "new": True},
    ]
    assert table(rows) == [
        ["price.amount", "tags", "new", "provenance.run"],
        ["", "", "", "r"],
        ["1.50", '["é"]', "true", ""],
    ]


@pytest.mark.parametrize("text", ["=1+1", " =1", "@A1", "+A1", "-1+1", "\tx", "＝1"])
def test_no_cell_or_heading_is_a_formula(text):
    assert table([{text: text}]) == [[f"'{text}"], [f"'{text}"]]


def test_a_negative_number_is_no_formula():
    assert table([{"a": "-1.50", "b": -2}])[1] == ["-1.50", "-2"]


def test_listed_fields_keep_their_order_and_their_headings():
    fields = {"provenance.run": "provenance.run", "price": "cost", "name": "Name"}
    rows = [{"name": "a", "other": 1}, {"price": {"amount": "1"}, "provenance": {"run": "r"}}]
    assert table(rows, fields=fields) == [
        ["provenance.run", "cost.amount", "Name"],
        ["", "", "a"],
        ["r", "1", ""],
    ]
    assert table([], fields=fields) == [list(fields.values())]


def test_csv_takes_a_delimiter_and_spells_out_what_its_encoding_lacks():
    data = written(
        "csv",
        [{"a": "é", "b": "日"}],
        encoding="latin-1",
        options={"item_export_kwargs": {"delimiter": ";"}},
    )
    assert data == b"a;b\r\n\xe9;\\u65e5\r\n"


def test_appending_to_csv_keeps_its_columns_and_adds_the_new(holding):
    old = holding(b'\xef\xbb\xbfb,gone\r\n"two\nlines",x\r\n\r\n')
    assert table([{"": 1, "b": 2}], old) == [
        ["b", "gone", ""],
        ["two\nlines", "x", ""],
        ["2", "", "1"],
    ]


@pytest.mark.parametrize("old", [b"[]", b" [\n]\n", b'[{"a": []}]\n', b"\xef\xbb\xbf[1]"])
def test_appending_to_json_leaves_one_list(holding, old):
    assert json.loads(written("json", [{"b": 1}], holding(old))) == [*json.loads(old), {"b": 1}]


@pytest.mark.parametrize("old", [b"{}", b"{}\n"])
def test_appending_to_json_lines_starts_a_new_line(holding, old):
    assert written("jsonl", [{"b": 1}], holding(old)) == b'{}\n{"b": 1}\n'


@pytest.mark.parametrize(
    ("kind", "old"), [("json", b"{}"), ("json", b"[1,"), ("json", b"see [1]"), ("csv", b"\xff")]
)
def test_a_file_in_another_format_is_not_appended_to(holding, kind, old):
    with pytest.raises(UserError, match="nothing can be added"):
        written(kind, [{"a": 1}], holding(old))


def test_other_formats_go_through_scrapys_exporters():
    assert b"<item><a>1</a></item>" in written("scrapy.exporters.XmlItemExporter", [{"a": 1}])
