"""The store's fixtures."""

from tests.store.conftest import database, db, folder

__all__ = ["database", "db", "folder"]
