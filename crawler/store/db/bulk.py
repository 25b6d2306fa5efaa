"""Reads and writes many rows in one statement.

The driver lets go of the interpreter at every step of a statement, and has to win it back from
a busy reactor. A statement for each row would make a commit tens of times slower.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    CursorResult,
    Table,
    any_,
    bindparam,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from crawler.store.db.database import is_server

Rows = Sequence[Mapping[str, Any]]

# The driver keeps each statement that it has prepared, and a long one takes megabytes.
_MAX_ROWS = 128
_MAX_ROWS_ON_A_SERVER = 10_000
_ARRAYS = {int: "bigint", float: "float8", bool: "boolean", str: "text", bytes: "bytea"}


def insert_rows(db: Connection, table: Table, rows: Rows) -> None:
    if rows:
        _run(db, table, f"INSERT INTO {table.name} ({_names(rows[0])}) {{}}", rows)


def upsert(db: Connection, table: Table, rows: Rows) -> None:
    """Inserts the rows, or where one exists, updates the columns given. The last one wins."""
    if not rows:
        return
    keys = [column.name for column in table.primary_key]
    rows = list({tuple(row[key] for key in keys): row for row in rows}.values())
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in rows[0] if name not in keys)
    conflict = (
        f"ON CONFLICT ({_names(keys)}) DO {f'UPDATE SET {changes}' if changes else 'NOTHING'}"
    )
    _run(db, table, f"INSERT INTO {table.name} ({_names(rows[0])}) {{}} {conflict}", rows)


def run_over(db: Connection, table: Table, statement: str, rows: Rows) -> None:
    """Runs a write that has `{}` where the rows go. Their columns are the table's."""
    if rows:
        _run(db, table, statement, rows)


def update_rows(
    db: Connection, table: Table, rows: Rows, *, add: bool = False, by: str = ""
) -> None:
    """Each row names its primary key, or else `by`, once. With `add`, its values are added on."""
    if not rows:
        return
    given = _given(rows)
    keys = [by] if by else [column.name for column in table.primary_key]
    changes = ", ".join(
        f'"{name}" = ' + (f'"{name}" + {value}' if add else value)
        for name, value in given.items()
        if name not in keys
    )
    match = " AND ".join(f'{table.name}."{key}" = {given[key]}' for key in keys)
    _run(db, table, f"UPDATE {table.name} SET {changes} FROM ({{}}) AS given WHERE {match}", rows)


def matching(db: Connection, table: Table, rows: Rows, *columns: str) -> list[Any]:
    """The stored rows that equal any of these in the columns that these name."""
    if not rows:
        return []
    match = " AND ".join(f'{table.name}."{name}" = {value}' for name, value in _given(rows).items())
    query = f"SELECT {_names(columns)} FROM ({{}}) AS given CROSS JOIN {table.name} WHERE {match}"
    return joined(db, table, query, rows)


def joined(db: Connection, table: Table, query: str, rows: Rows) -> list[Any]:
    """Runs a query that has `{}` where the rows go. Their columns are the table's."""
    parts = _statements(db, table, query, rows) if rows else ()
    return [found for sql, values in parts for found in db.exec_driver_sql(sql, values)]


def delete_rows(db: Connection, table: Table, rows: Rows) -> None:
    """Those that equal any of these in the columns that these name."""
    if rows:
        given = f"SELECT {', '.join(_given(rows).values())} FROM ({{}}) AS given"
        _run(db, table, f"DELETE FROM {table.name} WHERE ({_names(rows[0])}) IN ({given})", rows)


def execute(db: Connection, sql: str, values: tuple[Any, ...]) -> CursorResult[Any]:
    """Runs SQL that has a `?` for each value, whichever mark the driver wants."""
    if db.dialect.paramstyle != "qmark":
        sql = sql.replace("%", "%%").replace("?", "%s")
    return db.exec_driver_sql(sql, values)


def is_among(id: ColumnElement[int], name: str) -> ColumnElement[bool]:
    """Whether the id is in the list that the statement is given under this name.

    A server gets it as one array. It then plans the statement once, and looks up each id's rows
    where for a long IN list it would go through whole tables.
    """
    return _IsAmong(id, bindparam(name, type_=ARRAY(BigInteger))).as_comparison(1, 2)


class _IsAmong(FunctionElement[bool]):
    inherit_cache = True


@compiles(_IsAmong)
def _sql_of(element: _IsAmong, compiler: SQLCompiler, **options: Any) -> str:
    id, ids = cast(Any, element.clauses)
    in_sqlite = compiler.dialect.name == "sqlite"
    condition = id.in_(bindparam(ids.key, expanding=True)) if in_sqlite else id == any_(ids)
    return compiler.process(condition, **options)


def text_joiner(db: Connection) -> str:
    """The aggregate function that joins texts with a separator, in the order of a subquery."""
    return "string_agg" if is_server(db) else "group_concat"


def _run(db: Connection, table: Table, template: str, rows: Rows) -> None:
    verb, _, rest = template.partition(" ")
    if verb != "DELETE" and not is_server(db):
        # An error ends the whole transaction, so SQLite need not copy each page that a statement
        # changes to a temporary file, from which to undo that statement alone.
        template = f"{verb} OR FAIL {rest}"
    for sql, values in _statements(db, table, template, rows):
        db.exec_driver_sql(sql, values)


def _statements(
    db: Connection, table: Table, template: str, rows: Rows
) -> Iterator[tuple[str, tuple[Any, ...]]]:
    return _as_arrays(table, template, rows) if is_server(db) else _as_values(template, rows)


def _as_arrays(table: Table, template: str, rows: Rows) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """An array for each column: one statement for any number of rows, with types for nulls too."""
    kinds = {name: table.c[name].type.python_type for name in rows[0]}
    arrays = ", ".join(f"%b::{_ARRAYS[kind]}[]" for kind in kinds.values())
    names = ", ".join(f"column{number}" for number in range(1, len(kinds) + 1))
    sql = template.format(f"SELECT * FROM unnest({arrays}) AS arrays({names})")
    for start in range(0, len(rows), _MAX_ROWS_ON_A_SERVER):
        part = rows[start : start + _MAX_ROWS_ON_A_SERVER]
        yield (
            sql,
            tuple(
                [None if row[name] is None else kind(row[name]) for row in part]
                for name, kind in kinds.items()
            ),
        )


def _as_values(template: str, rows: Rows) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """In powers of two, so that there are few distinct statements for the driver to prepare."""
    names = list(rows[0])
    marks = f"({', '.join('?' * len(names))})"
    start = 0
    while start < len(rows):
        size = min(_MAX_ROWS, 1 << (len(rows) - start).bit_length() - 1)
        values = tuple([row[name] for row in rows[start : start + size] for name in names])
        yield template.format("VALUES " + ", ".join([marks] * size)), values
        start += size


def _given(rows: Rows) -> dict[str, str]:
    return {name: f"given.column{number}" for number, name in enumerate(rows[0], 1)}


def _names(names: Any) -> str:
    return ", ".join(f'"{name}"' for name in names)
