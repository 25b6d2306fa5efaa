"""Format 2 records who asked for each exchange, and keeps a job's private validators apart."""

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, Table, insert, select

from crawler.store.db.migrations import format1
from crawler.store.db.migrations.columns import add_column


def upgrade(db: Connection) -> None:
    add_column(db, "exchanges", Column("requester", format1.Text))
    # SQLite cannot change a primary key, so the table is copied.
    db.exec_driver_sql("ALTER TABLE urls RENAME TO old_urls")
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("ALTER INDEX urls_pkey RENAME TO old_urls_pkey")
    old = format1.urls.to_metadata(MetaData(), name="old_urls")
    new = Table(
        "urls",
        MetaData(),
        *(Column(column.name, column.type) for column in old.c),
        Column("owner", format1.Text, server_default=""),
        PrimaryKeyConstraint("source", "url_key", "owner"),
        sqlite_with_rowid=False,
    )
    new.create(db)
    db.execute(insert(new).from_select(old.c.keys(), select(old)))
    old.drop(db)
