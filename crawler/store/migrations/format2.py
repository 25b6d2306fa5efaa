"""The step from format 1 to format 2. Each change is a function in a module of its own."""

from collections.abc import Callable

from sqlalchemy import Connection

from crawler.store.migrations import requesters

CHANGES: list[Callable[[Connection], None]] = [
    requesters.upgrade,
]


def upgrade(db: Connection) -> None:
    for change in CHANGES:
        change(db)
