"""Writes lines of JSON in a feed's format."""

import codecs
import csv
import io
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from scrapy.utils.misc import load_object

from crawler.base.errors import UserError
from crawler.feeds.feed_options import Feed
from crawler.feeds.schema_inference import BLANK

Row = dict[str, Any]

# What a spreadsheet would run (OWASP's list), unless it is just a number.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]+)*")
_MAX_CELL = 2**31 - 1


def write(feed: Feed, lines: Iterable[bytes], out: BinaryIO, old: Path | None = None) -> int:
    """Writes what `old` holds and then the lines, which may be read twice. Counts the lines."""
    rows = _Rows(lines, feed)
    if feed.format == "jsonl":
        _json_lines(feed, rows, out, old)
    elif feed.format == "json":
        _json(feed, rows, out, old)
    elif feed.format == "csv":
        _csv(feed, rows, out, old)
    elif feed.format == "parquet":
        from crawler.feeds.parquet import write_parquet

        write_parquet(rows, out, chosen(BLANK, feed))
    else:
        exporter = load_object(feed.format)(out, encoding=feed.encoding, **feed.options)
        exporter.start_exporting()
        for row in rows:
            exporter.export_item(row)
        exporter.finish_exporting()
    return rows.count


class _Rows:
    def __init__(self, lines: Iterable[bytes], feed: Feed) -> None:
        self._lines, self._feed = lines, feed
        self.count = 0

    def __iter__(self) -> Iterator[Row]:
        return (chosen(json.loads(line), self._feed) for line in self._counted())

    def as_json(self) -> Iterator[bytes]:
        """JSON is UTF-8. For any other encoding it is escaped to ASCII, which all can read."""
        utf8 = codecs.lookup(self._feed.encoding).name.startswith("utf-8")
        if utf8 and self._feed.fields is None:
            return self._counted()
        return (json.dumps(row, ensure_ascii=not utf8).encode() + b"\n" for row in self)

    def _counted(self) -> Iterator[bytes]:
        self.count = 0
        for line in self._lines:
            self.count += 1
            yield line


def chosen(row: Row, feed: Feed) -> Row:
    """The row with the fields that the feed asks for."""
    if feed.fields is None:
        return row
    flat = {**_flattened(row), **row}
    return {shown: flat.get(name) for name, shown in feed.fields.items()}


def _json_lines(feed: Feed, rows: _Rows, out: BinaryIO, old: Path | None) -> None:
    if old is not None:
        with old.open("rb") as file:
            shutil.copyfileobj(file, out)
            file.seek(-1, io.SEEK_END)
            out.write(b"" if file.read() == b"\n" else b"\n")
    out.writelines(rows.as_json())


def _json(feed: Feed, rows: _Rows, out: BinaryIO, old: Path | None) -> None:
    start = old.read_bytes().rstrip() if old is not None else b"[]"
    if not (start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[") and start.endswith(b"]")):
        raise UserError(f"feed {feed.name!r} does not hold a JSON list, so nothing can be added")
    start = start[:-1].rstrip()
    out.write(start)
    separator = b"\n" if start.endswith(b"[") else b",\n"
    for line in rows.as_json():
        out.write(separator + line.rstrip(b"\n"))
        separator = b",\n"
    out.write(b"\n]\n")


def _csv(feed: Feed, rows: _Rows, out: BinaryIO, old: Path | None) -> None:
    dialect = {"delimiter": feed.options.get("delimiter", ",")}
    columns = _columns(rows, feed)
    text = io.TextIOWrapper(out, feed.encoding, errors="backslashreplace", newline="")
    writer = csv.writer(text, **dialect)
    earlier = _earlier_rows(feed, old, dialect) if old is not None else iter(())
    header: list[str] = next(earlier, [])
    header += [shown for shown in columns if shown not in header]
    writer.writerow(header)
    writer.writerows(cells + [""] * (len(header) - len(cells)) for cells in earlier if cells)
    for row in rows:
        flat = _flattened(row)
        writer.writerow(_cell(flat.get(columns[h])) if h in columns else "" for h in header)
    text.flush()
    text.detach()


def _columns(rows: Iterable[Row], feed: Feed) -> dict[str, str]:
    """Each column's heading with its flattened name: as the user listed, or provenance last."""
    filled: dict[str, bool] = {}
    for row in rows:
        for name, value in _flattened(row).items():
            filled[name] = filled.get(name, False) or value is not None
    parents = {name[:dot] for name in filled for dot, letter in enumerate(name) if letter == "."}
    # A row without a price must not add a column `price` beside `price.amount`.
    names = [name for name in filled if filled[name] or name not in parents]
    if feed.fields is None:
        names.sort(key=lambda name: name.startswith("provenance."))
    else:
        names = [
            name
            for shown in feed.fields.values()
            for name in names or [shown]
            if name == shown or name.startswith(f"{shown}.")
        ]
    return {_cell(name): name for name in names}


def _earlier_rows(feed: Feed, path: Path, dialect: dict[str, Any]) -> Iterator[list[str]]:
    csv.field_size_limit(_MAX_CELL)
    encoding = "utf-8-sig" if codecs.lookup(feed.encoding).name == "utf-8" else feed.encoding
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from csv.reader(file, **dialect)
    except (UnicodeError, csv.Error) as error:
        raise UserError(
            f"feed {feed.name!r} is not {feed.encoding} CSV, so nothing can be added ({error})"
        ) from None


def _flattened(row: Row, prefix: str = "") -> Row:
    flat: Row = {}
    for name, value in row.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.") or {prefix + name: None}
        else:
            flat[prefix + name] = value
    return flat


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
