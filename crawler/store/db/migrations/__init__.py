"""Brings a state database up to this release's format.

A new database goes through the same steps as an old one. All steps run in one transaction, so a
kill leaves the old format or the new one. A step imports neither the live schema nor live rules:
those will change, and the step must not.
"""

import logging
from collections.abc import Callable

from sqlalchemy import Connection, func, insert, inspect, select

from crawler.base.errors import UserError
from crawler.store.db import (
    policy_schema,  # noqa: F401 (it adds its tables to the metadata)
    schema,
)
from crawler.store.db.migrations import format1, format2
from crawler.store.db.migrations.older_workers import exclude_older_workers

logger = logging.getLogger(__name__)

# Step n leads from format n - 1 to format n. A released step never changes.
STEPS: list[Callable[[Connection], None]] = [format1.create, format2.upgrade]


def format_of(db: Connection) -> int:
    """0 for an empty database."""
    if not inspect(db).has_table(schema.migrations.name):
        return 0
    return db.scalar(select(func.max(schema.migrations.c.number))) or 0


def migrate(db: Connection) -> None:
    schema.migrations.create(db, checkfirst=True)
    found = format_of(db)
    if found > len(STEPS):
        raise UserError(
            f"the data folder is in format {found}, and this Mannerly reads up to "
            f"format {len(STEPS)}: upgrade Mannerly"
        )
    ours = set(schema.metadata.tables) - {schema.migrations.name}
    if not found and (taken := ours.intersection(inspect(db).get_table_names())):
        raise UserError(
            f"the state database has another program's table {min(taken)!r}: name an empty one"
        )
    if 0 < found < len(STEPS):
        exclude_older_workers(db)
        logger.warning(
            "Converting the state from format %d to %d, which older versions cannot open.",
            found,
            len(STEPS),
        )
    for number, step in enumerate(STEPS[found:], start=found + 1):
        step(db)
        db.execute(insert(schema.migrations).values(number=number))
