"""A state database in memory. Copying an empty one is far quicker than creating its tables."""

import pytest
from sqlalchemy import create_engine

from crawler.store.db.migrations import migrate


@pytest.fixture(scope="package")
def engine():
    return create_engine("sqlite://")


@pytest.fixture(scope="package")
def empty(engine):
    with engine.connect() as db:
        migrate(db)
        db.commit()
        return db.connection.serialize()


@pytest.fixture
def db(engine, empty):
    with engine.connect() as connection:
        connection.connection.deserialize(empty)
        yield connection
