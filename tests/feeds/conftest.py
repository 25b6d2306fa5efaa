"""A store to export from, with the test's own folder as the current one."""

import pytest

from tests.feeds.stored import open_store


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_store(tmp_path / "data") as opened:
        yield opened
