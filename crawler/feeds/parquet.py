"""Writes rows as Parquet, with one schema that fits them all."""

from collections.abc import Iterable
from contextlib import closing
from functools import reduce
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from crawler.feeds.schema_inference import BLANK, Shape, ValueType, fitted, settled, widened

_SCALARS = {
    ValueType.BOOL: pa.bool_(),
    ValueType.INT: pa.int64(),
    ValueType.LARGE_INT: pa.int64(),
    ValueType.FLOAT: pa.float64(),
}
_ROWS_AT_ONCE = 5000
_BYTES_AT_ONCE = 16 * 2**20
_FOOTER_BYTES_A_COLUMN = 200


def write_parquet(rows: Iterable[dict[str, Any]], out: BinaryIO, blank: Any = BLANK) -> None:
    shape = settled(reduce(widened, rows, None), blank)
    with closing(ParquetFile(out, shape)) as file:
        for row in rows:
            file.add(file.encoded(row))


class ParquetFile:
    """Holds one row group in memory, which long documents keep short."""

    def __init__(self, out: BinaryIO, shape: Shape) -> None:
        self._out, self._shape = out, shape if isinstance(shape, dict) else {}
        self._schema = pa.schema([(name, _arrow(member)) for name, member in self._shape.items()])
        self._writer = pq.ParquetWriter(out, self._schema, compression="zstd")
        self._rows: list[Any] = []
        self._waiting = 0
        self._footer = self._footer_a_group = _columns(shape) * _FOOTER_BYTES_A_COLUMN

    @property
    def size(self) -> int:
        """About what it would take if it ended now, and what is waiting did not compress."""
        return self._out.tell() + self._waiting + self._footer

    def encoded(self, row: dict[str, Any]) -> tuple[Any, int]:
        values = fitted(self._shape, row)
        return values, _weight(values)

    def add(self, encoded: tuple[Any, int]) -> None:
        self._rows.append(encoded[0])
        self._waiting += encoded[1]
        if len(self._rows) >= _ROWS_AT_ONCE or self._waiting >= _BYTES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if self._rows:
            rows, self._rows, self._waiting = self._rows, [], 0
            self._writer.write_table(pa.Table.from_pylist(rows, self._schema))
            self._footer += self._footer_a_group

    def close(self) -> None:
        with self._writer:
            self.flush()


def _arrow(shape: Shape) -> Any:
    if isinstance(shape, dict):
        return pa.struct([(name, _arrow(member)) for name, member in shape.items()])
    return (
        pa.list_(_arrow(shape[0])) if isinstance(shape, list) else _SCALARS.get(shape, pa.string())
    )


def _columns(shape: Shape) -> int:
    if isinstance(shape, dict):
        return sum(map(_columns, shape.values()))
    return _columns(shape[0]) if isinstance(shape, list) else 1


def _weight(value: Any) -> int:
    if isinstance(value, str):
        return 4 + len(value if value.isascii() else value.encode(errors="replace"))
    if isinstance(value, dict):
        return sum(map(_weight, value.values()))
    return sum(map(_weight, value)) if isinstance(value, list) else 8
