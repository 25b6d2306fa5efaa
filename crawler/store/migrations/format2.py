"""The step from format 1 to format 2. Each change is a function in a module of its own."""

from collections.abc import Callable

from sqlalchemy import Connection

CHANGES: list[Callable[[Connection], None]] = []


def upgrade(db: Connection) -> None:
    for change in CHANGES:
        change(db)
