"""Writes lines of JSON in a feed's format, through Scrapy's exporters and post-processing."""

import codecs
import csv
import io
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, cast

from scrapy.exporters import CsvItemExporter, JsonItemExporter, JsonLinesItemExporter
from scrapy.extensions.postprocessing import PostProcessingManager
from scrapy.utils.misc import build_from_crawler, load_object

from crawler.base.errors import UserError
from crawler.extract.values.field_types import with_types
from crawler.feeds.columns import parents_of
from crawler.feeds.feed_options import Feed
from crawler.feeds.item_classes import declared_fields
from crawler.feeds.schema_inference import BLANK
from crawler.rules.changes.fields import flattened
from crawler.store.values.item_lines import without_provenance

Row = dict[str, Any]

# What a spreadsheet would run (OWASP's list), unless it is just a number.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]+)*")
_MAX_CELL = 2**31 - 1
_DIALECT = {name for name in dir(csv.excel) if not name.startswith("_")} | {"dialect"}


def write(feed: Feed, lines: Iterable[bytes], out: BinaryIO, old: Path | None = None) -> int:
    """Writes what `old` holds and then the lines, which may be read twice. Counts the lines."""
    rows, plugins = _Rows(lines, feed), feed.options.get("postprocessing")
    has_headings = feed.format == "csv" and _kwargs(feed).get("include_headers_line", True)
    if old is not None and (plugins or not (feed.format == "json" or has_headings)):
        with old.open("rb") as file:
            shutil.copyfileobj(file, out)
            file.seek(-1, io.SEEK_END)
            if feed.format == "jsonl" and not plugins and file.read() != b"\n":
                out.write(b"\n")
        old = None
    if plugins:
        kept = cast("BinaryIO", _KeptOpen(out))
        with closing(PostProcessingManager(list(plugins), kept, dict(feed.options))) as processed:
            _write(feed, rows, cast("BinaryIO", processed), None)
    else:
        _write(feed, rows, out, old)
    return rows.count


class _KeptOpen:
    """A file that ignores `close`, which some plugins call before we have synced it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, "flush" if name == "close" else name)


class _Rows:
    def __init__(self, lines: Iterable[bytes], feed: Feed) -> None:
        self._lines, self._feed = lines, feed
        self.count = 0

    def __iter__(self) -> Iterator[Row]:
        return (chosen(row, self._feed) for row in self.whole())

    def whole(self) -> Iterator[Row]:
        """Yields each row, with flattened names such as `price.amount` too if `fields` is set."""
        for row in map(json.loads, self.lines()):
            yield row if self._feed.fields is None else flattened(row) | row

    def lines(self) -> Iterator[bytes]:
        self.count = 0
        for line in self._lines:
            self.count += 1
            yield line if self._feed.provenance else without_provenance(line)


def chosen(row: Row, feed: Feed) -> Row:
    """The row with the fields that the feed asks for."""
    if feed.fields is None:
        return row
    flat = {**flattened(row), **row}
    return {shown: flat.get(name) for name, shown in feed.fields.items()}


def _write(feed: Feed, rows: _Rows, out: BinaryIO, old: Path | None) -> None:
    is_utf8 = codecs.lookup(feed.encoding).name.startswith("utf-8")
    if feed.format == "jsonl" and is_utf8 and feed.fields is None and not _kwargs(feed):
        out.writelines(rows.lines())
    elif feed.format in ("jsonl", "json"):
        kind = JsonItemExporter if feed.format == "json" else JsonLinesItemExporter
        # JSON is UTF-8. For any other encoding it is escaped to ASCII, which all can read.
        exporter = _exporter(kind, feed, out, encoding="utf-8" if is_utf8 else None)
        if old is not None:
            start = _open_list(feed, old)
            out.write(start)
            exporter.first_item = start.endswith(b"[")
        _export(exporter, rows.whole(), started=old is not None)
    elif feed.format == "csv":
        _csv(feed, rows, out, old)
    elif feed.format == "xlsx":
        from crawler.feeds.xlsx import write_xlsx

        write_xlsx(map(flattened, rows), list(_columns(rows, feed).values()), feed.types, out)
    elif feed.format == "parquet":
        from crawler.feeds.parquet import write_parquet

        write_parquet(rows, out, chosen(BLANK, feed))
    else:
        whole = (with_types(row, feed.types) for row in rows.whole())
        _export(_exporter(load_object(feed.format), feed, out), whole)


def _kwargs(feed: Feed) -> dict[str, Any]:
    return dict(feed.options.get("item_export_kwargs", {}))


def _exporter(kind: Any, feed: Feed, out: BinaryIO, **ours: Any) -> Any:
    usual = {
        "fields_to_export": feed.options.get("fields", feed.fields),
        "encoding": feed.encoding,
        "indent": feed.options.get("indent", 0),
    }
    kwargs = usual | ours | _kwargs(feed)
    if feed.crawler is None:
        return kind(out, **kwargs)
    return build_from_crawler(kind, feed.crawler, out, **kwargs)


def _export(exporter: Any, rows: Iterable[Row], *, started: bool = False) -> None:
    if not started:
        exporter.start_exporting()
    for row in rows:
        exporter.export_item(row)
    exporter.finish_exporting()


def _open_list(feed: Feed, old: Path) -> bytes:
    start = old.read_bytes().rstrip()
    if not (start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[") and start.endswith(b"]")):
        raise UserError(f"feed {feed.name!r} does not hold a JSON list, so nothing can be added")
    return start[:-1].rstrip()


def _csv(feed: Feed, rows: _Rows, out: BinaryIO, old: Path | None) -> None:
    """Scrapy's exporter is told every column beforehand, where it would take the first row's."""
    kwargs, columns = _kwargs(feed), _columns(rows, feed)
    dialect = {name: value for name, value in kwargs.items() if name in _DIALECT}
    earlier = _earlier_rows(feed, old, dialect) if old is not None else iter(())
    header: list[str] = next(earlier, [])
    header += [shown for shown in columns if shown not in header]
    joint = kwargs.get("join_multivalued")
    places = [str(place) for place in range(len(header))]
    exporter = _exporter(
        CsvItemExporter,
        feed,
        out,
        fields_to_export=dict(zip(places, header, strict=True)),
        errors="backslashreplace",
    )
    new = (
        [_cell(flat.get(columns[h]), joint) if h in columns else "" for h in header]
        for flat in map(flattened, rows)
    )
    if header and kwargs.get("include_headers_line", True):
        exporter.include_headers_line = False
        exporter.csv_writer.writerow(header)
    # A row of the old file may be longer than its heading.
    exporter.csv_writer.writerows(row + [""] * (len(header) - len(row)) for row in earlier if row)
    _export(exporter, (dict(zip(places, cells, strict=True)) for cells in new))


def _columns(rows: Iterable[Row], feed: Feed) -> dict[str, str]:
    """Each column's heading with its flattened name: as the user listed, or provenance last."""
    filled: dict[str, bool] = {}
    for row in rows:
        if feed.crawler and feed.fields is None and "provenance" in row:
            filled |= {name: filled.get(name, False) for name in declared_fields(row)}
        for name, value in flattened(row).items():
            filled[name] = filled.get(name, False) or value is not None
    parents = parents_of(filled)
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


def _cell(value: Any, joint: str | None = None) -> Any:
    if value is None or type(value) in (int, float):
        return "" if value is None else value
    if joint is not None and isinstance(value, list) and all(isinstance(v, str) for v in value):
        value = joint.join(value)
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
