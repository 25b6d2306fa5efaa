"""A real state database in a folder of its own."""

from contextlib import closing

import pytest

from crawler.store.database import Database
from crawler.store.folder import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def database(folder):
    with closing(Database(folder.state)) as opened:
        yield opened


@pytest.fixture
def db(database):
    with database.write() as connection:
        yield connection
