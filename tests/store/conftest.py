"""A real state database of each kind: SQLite with a folder, and PostgreSQL with a bucket."""

from contextlib import closing

import pytest

from crawler.store.db.database import Database
from crawler.store.files.data_folder import Folder


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.servers)])
def folder(request, tmp_path):
    if request.param == "sqlite":
        return Folder(tmp_path)
    return request.getfixturevalue("cluster").folder(tmp_path)


@pytest.fixture
def database(folder):
    with closing(Database(folder.state)) as opened:
        yield opened


@pytest.fixture
def db(database):
    with database.write() as connection:
        yield connection
