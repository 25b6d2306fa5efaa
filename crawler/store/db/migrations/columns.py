"""Adds a column to a table, which SQLAlchemy has no statement for."""

from typing import Any

from sqlalchemy import Column, Connection
from sqlalchemy.schema import CreateColumn


def add_column(db: Connection, table: str, column: Column[Any]) -> None:
    """A column that is not nullable needs a `server_default`. For text, use `format1.Text`."""
    definition = CreateColumn(column).compile(dialect=db.dialect)
    db.exec_driver_sql(f"ALTER TABLE {table} ADD COLUMN {definition}")
