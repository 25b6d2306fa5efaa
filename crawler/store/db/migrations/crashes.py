"""Adds the evidence against a poison page. The crash counts of format 1 are no evidence."""

from sqlalchemy import BigInteger, Column, Connection, text

from crawler.store.db.migrations.columns import add_column
from crawler.store.db.migrations.format1 import Text


def add_crash_evidence(db: Connection) -> None:
    add_column(db, "pages", Column("crashes", BigInteger, nullable=False, server_default=text("0")))
    add_column(db, "pages", Column("crash_cause", Text))
