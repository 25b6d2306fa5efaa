"""Every format keeps a record's values exactly, and CSV holds no formula."""

import csv
import json

import pyarrow.parquet as pq
import pytest

from tests.sites import page

SPIDER = """
    from datetime import date
    from decimal import Decimal
    from crawler import *

    class Part(Record):
        sku: Key[str] = css(".sku")
        name: str = css(".name")
        price: Money | None = css(".price")
        change: Decimal | None = css(".change")
        made: date | None = css(".made")
        weight: Quantity | None = css(".weight")
        origin: Country | None = css(".origin")

    class Parts(ListingSpider):
        name = "parts"
        rows = ".part"
        record = Part
        date_order = "DMY"
        decimal_separator = ","
"""
FORMULAS = ['=HYPERLINK("http://x.example")', "+1+cmd", "-2+3", "@SUM(A1)"]
FIRST = {
    "sku": "007",
    "name": 'Öl, "fein"',
    "price": "12.345.678.901.234.567,10 €",
    "change": "-0,10",
    "made": "03/04/2026",
    "weight": "250 g",
    "origin": "Deutschland",
}


@pytest.fixture(scope="module")
def folder(serve, new_mannerly):
    parts = [FIRST, *({"sku": f"f{n}", "name": text} for n, text in enumerate(FORMULAS))]
    cells = ["".join(f'<p class="{k}">{v}</p>' for k, v in part.items()) for part in parts]
    site = serve({"/": page("Parts", extra="".join(f'<div class="part">{c}</div>' for c in cells))})
    mannerly = new_mannerly()
    mannerly.spider(SPIDER)
    assert mannerly.crawl("parts", "-O", "out.csv", "-O", "out.parquet", url=site.url).code == 0
    return mannerly


def read(file):
    if file.suffix == ".parquet":
        rows = pq.read_table(file).to_pylist()
    else:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            rows = list(csv.DictReader(lines) if file.suffix == ".csv" else map(json.loads, lines))
    return {row["sku"]: row for row in rows}


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_jsonl_and_parquet_keep_exact_values(folder, name):
    rows = read(folder.folder / name)
    row = rows["007"]
    assert row["price"] == {"amount": "12345678901234567.10", "currency": "EUR"}
    assert (row["change"], row["made"], row["origin"]) == ("-0.10", "2026-04-03", "DE")
    assert row["weight"] == {"text": "250 g", "value": "0.25", "unit": "kg"}
    assert [rows[f"f{n}"]["name"] for n in range(4)] == FORMULAS
    assert rows["f0"]["price"] is None


def test_csv_keeps_exact_values_and_leaves_an_absent_one_empty(folder):
    rows = read(folder.folder / "out.csv")
    cells = [rows["007"][name] for name in ("name", "price.amount", "change")]
    assert cells == ['Öl, "fein"', "12345678901234567.10", "-0.10"]
    assert rows["f0"]["price.amount"] == ""


def test_a_sites_text_is_no_formula_in_csv(folder):
    rows = read(folder.folder / "out.csv")
    assert [rows[f"f{n}"]["name"] for n in range(4)] == [f"'{text}" for text in FORMULAS]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_gives_what_the_feed_gave(folder, suffix):
    assert folder.run("export", "parts", "-O", f"again.{suffix}").code == 0
    assert read(folder.folder / f"again.{suffix}") == read(folder.folder / f"out.{suffix}")
