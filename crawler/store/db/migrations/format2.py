"""The step from format 1 to format 2."""

from collections.abc import Callable

from sqlalchemy import Column, Connection

from crawler.store.db.migrations import requesters
from crawler.store.db.migrations.columns import add_column
from crawler.store.db.migrations.crashes import add_crash_evidence
from crawler.store.db.migrations.extractor_parts import drop_built_in_parts
from crawler.store.db.migrations.format1 import Text
from crawler.store.db.migrations.type_tags import tag_types
from crawler.store.db.migrations.url_keys import rekey

CHANGES: list[Callable[[Connection], None]] = [
    tag_types,
    drop_built_in_parts,
    rekey,
    requesters.upgrade,
    add_crash_evidence,
    lambda db: add_column(db, "pages", Column("scope", Text)),
]


def upgrade(db: Connection) -> None:
    for change in CHANGES:
        change(db)
