"""Brings a table in SQLite or PostgreSQL up to date with an export, in one transaction.

Each row has its record's `_id` and a `_digest` of what it says, so only what has changed is
written.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import (
    DOUBLE_PRECISION,
    URL,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Date,
    DateTime,
    Double,
    MetaData,
    Numeric,
    Table,
    Text,
    bindparam,
    create_engine,
    delete,
    func,
    insert,
    inspect,
    make_url,
    select,
    update,
)
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.types import TypeEngine

from crawler.base.errors import UserError
from crawler.base.extras import require
from crawler.feeds.columns import ColumnType, as_type, column_types, parents_of
from crawler.redaction.redact import without_password
from crawler.store.values.item_lines import CITED

Records = Callable[[], Iterable[tuple[str, dict[str, Any]]]]
"""Gives each row's id and its flattened values, the same each time."""

_ID, _DIGEST = "_id", "_digest"
_SERVER = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_FILE = re.compile(r"(?:sqlite:///(.+))|(.+\.(?:sqlite3?|db))", re.IGNORECASE)
_MAX_NAME, _MAX_COLUMNS, _ROWS_AT_ONCE = 63, 1000, 500
_COMPARED = tuple(
    f"provenance.{key}" for key in (*CITED, "first_seen", "last_seen", "body_dropped")
)
_SQL_TYPES: dict[ColumnType | None, TypeEngine[Any]] = {
    ColumnType.BOOL: Boolean(),
    ColumnType.INT: BigInteger(),
    ColumnType.FLOAT: Double().with_variant(DOUBLE_PRECISION(), "postgresql"),
    # SQLite has no exact numbers but whole ones.
    ColumnType.DECIMAL: Numeric().with_variant(Text(), "sqlite"),
    ColumnType.DATE: Date(),
    ColumnType.LOCAL_TIME: DateTime(),
    ColumnType.TIME: DateTime(timezone=True),
    ColumnType.TEXT: Text(),
    None: Text(),
}


@dataclass(frozen=True)
class Destination:
    url: URL
    shown: str
    table: str

    @classmethod
    def of(cls, output: str, table: str) -> "Destination | None":
        """Reads a value of -O. Returns None if it names no database."""
        if found := _SERVER.match(output):
            require("cluster", "-O postgresql://")
            try:
                url = make_url("postgresql+psycopg://" + output[found.end() :])
            except (ArgumentError, ValueError):
                raise UserError("-O should be like postgresql://user@host/database") from None
            return cls(url, without_password(output), table)
        if found := _FILE.fullmatch(output):
            path = Path(found[1] or found[2]).expanduser().resolve()
            return cls(URL.create("sqlite", database=str(path)), output, table)
        return None


@dataclass
class Applied:
    rows: int = 0
    added: int = 0
    changed: int = 0
    deleted: int = 0


def update_table(
    to: Destination, records: Records, types: Mapping[str, str], may_delete: Callable[[], bool]
) -> Applied:
    """Adds, changes and deletes rows until the table holds just the records.

    `may_delete` is asked once they are all read, since only then is any damage known.
    """
    columns = column_types((row for _, row in records()), types)
    if len(columns) > _MAX_COLUMNS:
        raise UserError(
            f"the items have {len(columns):,} fields, and a table may have {_MAX_COLUMNS:,}"
        )
    with _transaction(to) as db:
        table, names, reshaped = _table(db, to, columns)
        stored = dict(db.execute(select(table.c[_ID], table.c[_DIGEST])).all())
        applied, rest = Applied(), iter(records())
        while part := list(islice(rest, _ROWS_AT_ONCE)):
            new: list[dict[str, Any]] = []
            changed: list[dict[str, Any]] = []
            for id, row in part:
                digest, old = _digest(row), stored.pop(id, None)
                if digest != old or reshaped:
                    values = {
                        column: _value(db, row.get(name), columns[name])
                        for name, column in names.items()
                    }
                    row = dict.fromkeys(table.c.keys()) | values | {_ID: id, _DIGEST: digest}
                    (new if old is None else changed).append(row)
                    applied.changed += old not in (None, digest)
            _write(db, table, new, changed)
            applied.rows, applied.added = applied.rows + len(part), applied.added + len(new)
        if stored and may_delete():
            db.execute(
                delete(table).where(table.c[_ID] == bindparam("id")), [{"id": id} for id in stored]
            )
            applied.deleted = len(stored)
    return applied


@contextmanager
def _transaction(to: Destination) -> Iterator[Connection]:
    """Opens a transaction that other exports to the same table wait for."""
    is_a_file = to.url.drivername == "sqlite"
    if is_a_file:
        Path(str(to.url.database)).parent.mkdir(parents=True, exist_ok=True)
    waits = {"timeout": 60} if is_a_file else {"connect_timeout": 20}
    engine = create_engine(to.url, connect_args=waits, hide_parameters=True)
    try:
        with engine.begin() as db:
            if is_a_file:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                db.execute(select(func.pg_advisory_xact_lock(func.hashtext(to.table))))
            yield db
    except DBAPIError as error:
        why = str(error.orig).strip().partition("\n")[0]
        raise UserError(f"{to.shown} is left as it was: {why}") from None
    finally:
        engine.dispose()


def _table(
    db: Connection, to: Destination, columns: Mapping[str, ColumnType | None]
) -> tuple[Table, dict[str, str], bool]:
    """Creates the table, or the columns that it lacks.

    Returns the table, the column of each field, and whether any column is new.
    """
    if len(to.table.encode()) > _MAX_NAME or not to.table.isprintable() or not to.table:
        raise UserError(f"{to.table!r} cannot be a table's name: give another with --table")
    if not inspect(db).has_table(to.table):
        own = (Column(_ID, Text, primary_key=True), Column(_DIGEST, Text, nullable=False))
        Table(to.table, MetaData(), *own).create(db)
    there = {each["name"]: each["type"] for each in inspect(db).get_columns(to.table)}
    if not {_ID, _DIGEST} <= there.keys():
        raise UserError(
            f"the table {to.table!r} in {to.shown} is no export's: name another with --table"
        )
    names, reshaped = _column_names(columns, there), False
    quoted = db.dialect.identifier_preparer.quote_identifier
    alter = f"ALTER TABLE {quoted(to.table)}"
    for name, column in names.items():
        wanted = _SQL_TYPES[columns[name]]
        if column in there and (
            columns[name] is None or there[column].compile(db.dialect) == wanted.compile(db.dialect)
        ):
            continue
        if column in there:
            db.exec_driver_sql(f"{alter} DROP COLUMN {quoted(column)}")
        db.exec_driver_sql(f"{alter} ADD COLUMN {quoted(column)} {wanted.compile(db.dialect)}")
        reshaped = True
    return Table(to.table, MetaData(), autoload_with=db, resolve_fks=False), names, reshaped


def _column_names(columns: Mapping[str, ColumnType | None], there: Iterable[str]) -> dict[str, str]:
    """`price.amount` is `price_amount`. A name that is too long, or taken, ends in a digest."""
    parents = parents_of(columns)
    names: dict[str, str] = {}
    taken = {_ID, _DIGEST}
    for name in sorted(
        columns, key=lambda name: (not name.isidentifier(), name != name.lower(), name)
    ):
        column = re.sub(r"\W", "_", name).lower()
        if columns[name] is None and (
            name in parents or any(c.startswith(f"{column}_") for c in there if column not in there)
        ):
            continue
        if not column or column in taken or len(column.encode()) > _MAX_NAME:
            start = column.encode()[: _MAX_NAME - 9].decode(errors="ignore")
            column = f"{start}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        taken.add(names.setdefault(name, column))
    in_order = sorted(columns, key=lambda name: name.startswith("provenance."))
    return {name: names[name] for name in in_order if name in names}


def _digest(row: Mapping[str, Any]) -> str:
    """Hashes a row, less the parts of its provenance that change whenever it is checked."""
    said = {
        n: v for n, v in row.items() if not n.startswith("provenance.") or n.startswith(_COMPARED)
    }
    return hashlib.blake2b(json.dumps(said, sort_keys=True).encode(), digest_size=8).hexdigest()


def _value(db: Connection, value: Any, kind: ColumnType | None) -> Any:
    held = as_type(value, kind)
    if db.dialect.name == "sqlite":
        return f"{held:f}" if kind is ColumnType.DECIMAL and held is not None else held
    # PostgreSQL's text cannot hold it.
    return held.replace("\0", "\ufffd") if isinstance(held, str) else held


def _write(
    db: Connection, table: Table, new: list[dict[str, Any]], changed: list[dict[str, Any]]
) -> None:
    if new:
        db.execute(insert(table), new)
    if changed:
        one = update(table).where(table.c[_ID] == bindparam("Old"))
        db.execute(one, [row | {"Old": row[_ID]} for row in changed])
