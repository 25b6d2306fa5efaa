"""The step from format 1 to format 2."""

from collections.abc import Callable

from sqlalchemy import Connection

from crawler.store.db.migrations import requesters
from crawler.store.db.migrations.crashes import add_crash_evidence
from crawler.store.db.migrations.extractor_parts import drop_built_in_parts
from crawler.store.db.migrations.type_tags import tag_types

CHANGES: list[Callable[[Connection], None]] = [
    tag_types,
    drop_built_in_parts,
    requesters.upgrade,
    add_crash_evidence,
]


def upgrade(db: Connection) -> None:
    for change in CHANGES:
        change(db)
