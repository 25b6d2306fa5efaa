"""Writes rows as an Excel workbook, through XlsxWriter."""

import logging
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any, BinaryIO

from xlsxwriter import Workbook

from crawler.base.errors import UserError
from crawler.base.terminal import count
from crawler.feeds.columns import as_type, type_of

logger = logging.getLogger(__name__)

# Excel's own limits. A number has 15 digits, and its calendar is wrong before March 1900.
_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT, _MAX_DIGITS = 1_048_576, 16_384, 32_767, 15
_FIRST_DAY = date(1900, 3, 1)
_WIDTH = 19


def write_xlsx(
    rows: Iterable[Mapping[str, Any]], names: list[str], types: Mapping[str, str], out: BinaryIO
) -> None:
    """Writes flattened rows. Those that a sheet has no room for go on in the next."""
    if len(names) > _MAX_COLUMNS:
        raise UserError(
            f"the items have {len(names):,} fields, and a sheet has {_MAX_COLUMNS:,} columns"
        )
    with Workbook(out, {"constant_memory": True, "use_zip64": True}) as book:
        sheets = _Sheets(book, names)
        for row in rows:
            sheets.add([_cell(name, row.get(name), types) for name in names])
    if sheets.cut:
        logger.warning(
            "%s cut to the %s characters that a cell holds.",
            count(sheets.cut, "text"),
            f"{_MAX_TEXT:,}",
        )


def _cell(name: str, value: Any, types: Mapping[str, str]) -> Any:
    """A value that a cell cannot hold exactly stays text."""
    if value is None:
        return None
    held = as_type(value, type_of(name, value, types))
    if type(held) in (int, Decimal) and len(Decimal(held).as_tuple().digits) > _MAX_DIGITS:
        return str(value)
    if isinstance(held, date) and held.toordinal() < _FIRST_DAY.toordinal():
        return value
    return held.replace(tzinfo=None) if isinstance(held, datetime) else held


class _Sheets:
    """Adds rows to a workbook, and begins a new sheet when one is full."""

    def __init__(self, book: Workbook, names: list[str]) -> None:
        self._book, self._names = book, names
        self._format = cache(lambda shown: book.add_format({"num_format": shown}))
        self.cut = 0
        self._begin()

    def add(self, cells: list[Any]) -> None:
        if self._row == _MAX_ROWS:
            self._begin()
        for column, value in enumerate(cells):
            self._write(column, value)
        self._row += 1

    def _begin(self) -> None:
        self._sheet, self._row = self._book.add_worksheet(), 0
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, max(len(self._names) - 1, 0), _WIDTH)
        self.add(self._names)

    def _write(self, column: int, value: Any) -> None:
        sheet, at = self._sheet, (self._row, column)
        if isinstance(value, str):
            self.cut += len(value) > _MAX_TEXT
            text = value[:_MAX_TEXT]
            if text.startswith("<r>"):
                # Given whole, it would be taken for the library's own markup.
                sheet.write_rich_string(*at, text[0], text[1], text[2:])
            else:
                sheet.write_string(*at, text)
        elif isinstance(value, date):
            shown = "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"
            sheet.write_datetime(*at, value, self._format(shown))
        elif isinstance(value, Decimal):
            places = len(f"{value:f}".partition(".")[2])
            sheet.write_number(*at, value, self._format(f"0.{'0' * places}".rstrip(".")))
        else:
            sheet.write(*at, value)
