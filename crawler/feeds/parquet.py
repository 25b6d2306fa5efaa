"""Writes rows as Parquet, with one schema that fits them all."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

# A shape is None (only nulls so far), a scalar's type, [shape] for a list, {name: shape} for an
# object, or _MIXED for values that no one type holds exactly. Those are written as JSON text.
Shape = Any
_MIXED = object()
_LARGE_INT = object()
_SCALARS = {bool: pa.bool_(), int: pa.int64(), _LARGE_INT: pa.int64(), float: pa.float64()}
_ROWS_AT_ONCE = 2000


def write_parquet(rows: Iterable[dict[str, Any]], out: BinaryIO) -> None:
    shape: dict[str, Shape] = {}
    for row in rows:
        shape = _widened(shape, row)
    schema = pa.schema([(name, _arrow(member)) for name, member in shape.items()])
    remaining = iter(rows)
    with pq.ParquetWriter(out, schema, compression="zstd") as writer:
        while batch := [_fitted(shape, row) for row in islice(remaining, _ROWS_AT_ONCE)]:
            writer.write_table(pa.Table.from_pylist(batch, schema))


def _widened(shape: Shape, value: Any) -> Shape:
    if value is None or shape is _MIXED:
        return shape
    if isinstance(value, dict) and isinstance(shape, dict | None):
        shape = shape or {}
        return shape | {name: _widened(shape.get(name), member) for name, member in value.items()}
    if isinstance(value, list) and isinstance(shape, list | None):
        inner = shape[0] if shape else None
        for member in value:
            inner = _widened(inner, member)
        return [inner]
    if isinstance(value, dict | list) or isinstance(shape, dict | list):
        return _MIXED
    kind: Any = type(value)
    if kind is int and abs(value) > 2**53:
        kind = _LARGE_INT if abs(value) < 2**63 else _MIXED
    kinds = {kind, shape} - {None}
    if len(kinds) > 1:
        kinds.discard(int if kinds & {float, _LARGE_INT} else None)
    return kinds.pop() if len(kinds) == 1 else _MIXED


def _arrow(shape: Shape) -> Any:
    if isinstance(shape, dict):
        return (
            pa.struct([(name, _arrow(member)) for name, member in shape.items()])
            if shape
            else pa.string()
        )
    return (
        pa.list_(_arrow(shape[0])) if isinstance(shape, list) else _SCALARS.get(shape, pa.string())
    )


def _fitted(shape: Shape, value: Any) -> Any:
    if value is None:
        return None
    if shape is _MIXED or shape == {}:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(shape, dict):
        return {name: _fitted(shape[name], member) for name, member in value.items()}
    return [_fitted(shape[0], member) for member in value] if isinstance(shape, list) else value
